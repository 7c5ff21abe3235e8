package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/term"

	"github.com/values-watcher/values-watcher/internal/command/preview"
)

func renderDiff(p *page, diff preview.Diff) {
	looks := map[preview.Effect]style{preview.Upgrade: cyan, preview.Invalid: red, preview.Missing: red, preview.Uninstall: red, preview.Unknown: yellow}
	several := slices.ContainsFunc(diff.Releases, func(r preview.Release) bool { return r.Namespace != diff.Releases[0].Namespace })
	var rows [][]cell
	for _, r := range diff.Releases {
		name := r.Name
		if several {
			name = r.Namespace + "/" + name
		}
		rows = append(rows, withLines([]cell{{text: name}, {string(r.Effect), looks[r.Effect]}}, linesOf(r))...)
	}
	if len(rows) > 0 {
		p.table("", rows)
	}
	for _, failure := range unlistedFailures(diff) {
		p.line("error: " + failure)
	}
	p.line(summaryOf(diff))
}

// linesOf lists what a change does to a release. The shortest list comes first, so that a long one cannot bury the others.
func linesOf(r preview.Release) []string {
	var changes, overridden, message, ignored, objects, warnings []string
	for _, c := range r.Changes {
		changes = append(changes, showChange(c, maxValue))
	}
	for _, o := range r.Overridden {
		overridden = append(overridden, o.Path+" is overridden by "+o.By)
	}
	if r.Message != "" {
		message = []string{r.Message}
	}
	for _, key := range r.Ignored {
		line := key.Path + " is ignored by the chart"
		if key.Near != "" {
			line += "; did you mean " + key.Near + "?"
		}
		ignored = append(ignored, line)
	}
	for _, o := range r.Objects {
		switch line := fmt.Sprintf("%s/%s is %s", o.Kind, o.Name, o.Type); {
		case o.LosesData():
			objects = slices.Insert(objects, 0, line+", with its data")
		case o.RestartsPods:
			objects = append(objects, line+", and restarts its pods")
		default:
			objects = append(objects, line)
		}
	}
	for _, warning := range r.Warnings {
		warnings = append(warnings, "warning: "+warning)
	}
	lists := [][]string{changes, overridden, message, ignored, warnings, objects}
	slices.SortStableFunc(lists, func(a, b []string) int { return cmp.Compare(len(a), len(b)) })
	lines := slices.Concat(lists...)
	if place := r.Rollout; place.Order > 0 {
		lines = append(lines, fmt.Sprintf("number %d in the rollout %s", place.Order, place.Group))
	}
	if len(r.NotChecked) > 0 && r.Effect == preview.Unknown {
		lines = append(lines, "not checked: "+r.NotChecked[0])
	}
	return lines
}

// unlistedFailures returns the failures that are not the message of a release.
func unlistedFailures(diff preview.Diff) []string {
	return slices.DeleteFunc(slices.Clone(diff.Failures), func(failure string) bool {
		return slices.ContainsFunc(diff.Releases, func(r preview.Release) bool { return r.Message == failure })
	})
}

func summaryOf(diff preview.Diff) string {
	switch {
	case len(diff.Releases) > 0 && len(diff.Failures) > 0:
		return "Flux would refuse the change; " + countsOf(diff)
	case len(diff.Releases) > 0:
		return countsOf(diff)
	case len(diff.Failures) > 0:
		return "Flux would refuse the change"
	case len(diff.NotChecked) > 0:
		return "The input touches no HelmRelease that was checked, but a part of it was not"
	}
	return "The input touches no HelmRelease"
}

func countsOf(diff preview.Diff) string {
	count := map[preview.Effect]int{}
	for _, r := range diff.Releases {
		count[r.Effect]++
	}
	summary := fmt.Sprintf("%d of %d releases would upgrade", count[preview.Upgrade], len(diff.Releases))
	if broken := count[preview.Invalid] + count[preview.Missing]; broken > 0 {
		summary += fmt.Sprintf(", %d would have invalid or missing values", broken)
	}
	if count[preview.Uninstall] > 0 {
		summary += fmt.Sprintf(", %d would be uninstalled", count[preview.Uninstall])
	}
	if count[preview.Unknown] > 0 {
		summary += fmt.Sprintf(", %d not checked", count[preview.Unknown])
	}
	return summary
}

// notesOf lists each thing that was not checked, once.
func notesOf(diff preview.Diff) []string {
	var notes []string
	for _, r := range diff.Releases {
		notes = append(notes, r.NotChecked...)
	}
	slices.Sort(notes)
	return slices.Concat(diff.NotChecked, slices.DeleteFunc(slices.Compact(notes), func(note string) bool { return slices.Contains(diff.NotChecked, note) }))
}

// progressOn returns what counts the releases that are done, on one line of a terminal, and clears it after the last.
func progressOn(out io.Writer) func(done, total int) {
	file, isFile := out.(*os.File)
	if !isFile || !term.IsTerminal(int(file.Fd())) { //nolint:gosec // a descriptor fits an int
		return func(int, int) {}
	}
	return func(done, total int) {
		line := fmt.Sprintf("Checked %d of %d releases", done, total)
		if done == total {
			line = strings.Repeat(" ", len(line))
		}
		fmt.Fprint(out, line+"\r")
	}
}
