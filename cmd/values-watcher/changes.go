package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/values-watcher/values-watcher/internal/command/preview"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// maxValue keeps a line readable; JSON and YAML have the whole value.
const maxValue = 100

var plainValue = regexp.MustCompile(`^\w[\w./:@+-]*$`)

// showValue quotes a string that could be taken for something else, so that 80 and "80" differ.
func showValue(v *preview.ValueReport, limit int) string {
	if v.Masked {
		return preview.Masked
	}
	s, _ := v.Value.(string)
	if len(s) <= limit && plainValue.MatchString(s) {
		var read any
		err := yaml.Unmarshal([]byte(s), &read)
		if err == nil && read == any(s) {
			return s
		}
	}
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v.Value) // it has come from JSON
	return text.Shorten(strings.TrimSpace(encoded.String()), limit)
}

// showChange cuts each value to a limit of bytes.
func showChange(c preview.PathReport, limit int) line {
	switch c.Type {
	case preview.Added:
		return say("%s: added %s", c.Path, showValue(c.To, limit))
	case preview.Removed:
		return say("%s: removed %s", c.Path, showValue(c.From, limit))
	}
	from, to := showValue(c.From, limit), showValue(c.To, limit)
	if from == to && !c.From.Masked {
		return say("%s: changed after its first line or so; -o yaml has both", c.Path)
	}
	return say("%s: %s -> %s", c.Path, from, to)
}

// withLines returns the rows for one item whose last column has several lines.
func withLines(first []cell, lines []string) (rows [][]cell) {
	if len(lines) == 0 {
		lines = []string{""}
	}
	for _, line := range lines {
		rows, first = append(rows, append(first, cell{text: line})), make([]cell, len(first))
	}
	return rows
}

// printNotChecked writes to standard error what JSON and YAML have in a field.
func (f *reportFlags) printNotChecked(out io.Writer, notes []string) {
	if f.output != "" || len(notes) == 0 {
		return
	}
	fmt.Fprintln(out, "\nNot checked:")
	for _, note := range notes[:min(len(notes), maxNotes)] {
		fmt.Fprintln(out, "  "+note)
	}
	if len(notes) > maxNotes {
		fmt.Fprintf(out, "  and %d more; -o json has them all\n", len(notes)-maxNotes)
	}
}
