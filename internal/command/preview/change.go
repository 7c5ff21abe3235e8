// Package preview says which values a change would alter, which a revision did,
// and where each comes from. It has no client. The JSON of its types is a
// promised interface: every field is always there, and no list is null.
package preview

import (
	"cmp"

	"github.com/values-watcher/values-watcher/internal/flux/text"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// ValueReport is one leaf of a release's values or of an object, or one item of a list.
type ValueReport struct {
	// Value is null if Masked.
	Value  any  `json:"value"`
	Masked bool `json:"masked"`
	// Origin is spec.values, a key of a source, or "" if it is not certain.
	Origin string `json:"origin"`
}

// Masked takes the place of a text that must not be shown.
const Masked = "(masked)"

// The types of a PathReport or an ObjectReport.
const (
	Added   = "added"
	Changed = "changed"
	Removed = "removed"
)

// PathReport is one path that differs. From is null if it is added, and To if it is removed.
type PathReport struct {
	Path string       `json:"path"`
	Type string       `json:"type"`
	From *ValueReport `json:"from"`
	To   *ValueReport `json:"to"`
}

func valueOf(v *values.Value) *ValueReport {
	if v == nil {
		return nil
	}
	return &ValueReport{Value: printable(v.Data), Masked: v.Masked, Origin: v.Origin}
}

// printable returns a copy of a node in which nothing is left that a terminal would act on.
func printable(node any) any {
	switch node := node.(type) {
	case string:
		return text.Spell(node, "\n\r\t") // every format escapes those three by itself
	case []any:
		list := make([]any, len(node))
		for i, item := range node {
			list[i] = printable(item)
		}
		return list
	case map[string]any:
		table := make(map[string]any, len(node))
		for key, below := range node {
			table[text.Spell(key, "")] = printable(below)
		}
		return table
	}
	return node
}

// PathReportOf describes a path that differs. Either value may be nil.
func PathReportOf(path string, from, to *ValueReport) PathReport {
	report := PathReport{Path: text.Spell(path, ""), Type: Changed, From: from, To: to}
	if from == nil {
		report.Type = Added
	} else if to == nil {
		report.Type = Removed
	}
	return report
}

func changesOf(found []values.LeafDiff) []PathReport {
	changes := make([]PathReport, len(found))
	for i, c := range found {
		changes[i] = PathReportOf(c.Path, valueOf(c.From), valueOf(c.To))
	}
	return changes
}

// cause words a fault without what it means for the watcher's triggers.
func cause(fault values.Result) string { return text.Line(cmp.Or(fault.Excess, fault.Message)) }
