package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/values-watcher/values-watcher/internal/command/preview"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

func renderDiff(p *page, diff preview.Diff) {
	looks := map[preview.Effect]style{preview.Upgrade: cyan, preview.Invalid: red, preview.Missing: red, preview.Uninstall: red, preview.Unknown: yellow}
	several := slices.ContainsFunc(diff.Releases, func(r preview.ReleaseReport) bool { return r.Namespace != diff.Releases[0].Namespace })
	for _, failure := range unlistedFailures(diff) {
		p.line("error: " + failure)
	}
	entries, unchanged := entriesOf(diff)
	var rows [][]cell
	for _, e := range entries {
		names, s := e.names(several), e.story()
		title, lines := names[0], []string(nil)
		if len(names) > 1 {
			title, lines = countReleases(len(names)), []string{text.List(names)}
		}
		for _, l := range slices.Concat(s[:]...) {
			lines = append(lines, strings.Repeat("  ", l.depth)+l.String())
		}
		rows = append(rows, withLines([]cell{{text: title}, {string(e.effect()), looks[e.effect()]}}, lines)...)
	}
	if unchanged > 0 {
		rows = append(rows, cells(countReleases(unchanged), string(preview.None), ""))
	}
	if len(rows) > 0 {
		p.table("", rows)
	}
	p.line(summaryOf(diff))
}

// unlistedFailures returns the failures that are not the message of a release.
func unlistedFailures(diff preview.Diff) []string {
	return slices.DeleteFunc(slices.Clone(diff.Failures), func(failure string) bool {
		return slices.ContainsFunc(diff.Releases, func(r preview.ReleaseReport) bool { return r.Message == failure })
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
	if _, isTerminal := terminalOf(out); !isTerminal {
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
