package main

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff/lcs"

	"github.com/values-watcher/values-watcher/internal/command/preview"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

const (
	// maxItem is maxValue for a whole item of a list.
	maxItem = 300
	// maxEditedLines is how many lines of one text are shown.
	maxEditedLines = 10
	// leadIn is how many bytes of a long line are shown before its first difference.
	leadIn = 30
)

var checksum = regexp.MustCompile(`^[0-9a-f]{40,}$`)

// linesOfChange shows a change of a value or a field. Of a long text, such as a file, it shows the lines that differ.
func linesOfChange(c preview.PathReport) []line {
	if c.Type != preview.Changed {
		return []line{showChange(c, maxItem)}
	}
	from, isText := c.From.Value.(string)
	to, staysText := c.To.Value.(string)
	hasLines := func(s string) bool { return strings.Contains(strings.TrimSpace(s), "\n") }
	switch {
	case !isText || !staysText:
	case strings.Contains(c.Path, "metadata.annotations.") && checksum.MatchString(from) && checksum.MatchString(to):
		return []line{say("%s: another checksum", c.Path)}
	case max(len(from), len(to)) > maxValue || hasLines(from) || hasLines(to):
		return under(say("%s:", c.Path), editedLines(strings.Split(from, "\n"), strings.Split(to, "\n")))
	}
	return []line{showChange(c, maxValue)}
}

func editedLines(before, after []string) (lines []line) {
	for _, edit := range lcs.DiffLines(before, after) {
		removed, added, skip := before[edit.Start:edit.End], after[edit.ReplStart:edit.ReplEnd], 0
		if len(removed) == 1 && len(added) == 1 && len(removed[0]) > maxItem {
			skip = max(commonStart(removed[0], added[0])-leadIn, 0)
		}
		for _, l := range removed {
			lines = append(lines, say("%s", "- "+excerpt(l, skip)))
		}
		for _, l := range added {
			lines = append(lines, say("%s", "+ "+excerpt(l, skip)))
		}
	}
	if len(lines) > maxEditedLines {
		return append(lines[:maxEditedLines], andMore(len(lines)-maxEditedLines, " lines"))
	}
	return lines
}

func commonStart(a, b string) (n int) {
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

// excerpt returns a line without its first bytes, and cut to a length that can be read.
func excerpt(l string, skip int) string {
	for skip > 0 && !utf8.RuneStart(l[skip]) {
		skip--
	}
	if skip > 0 {
		return "..." + text.Shorten(text.Spell(l[skip:], ""), maxValue)
	}
	return text.Shorten(text.Spell(l, ""), maxItem)
}
