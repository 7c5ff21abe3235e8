package main

import (
	"fmt"
	"strings"

	"github.com/values-watcher/values-watcher/internal/command/preview"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

const (
	formatMarkdown = "markdown"
	// maxComment stays under the 65,536 characters that GitHub takes in a comment.
	maxComment         = 50_000
	maxLinesPerRelease = 20
	maxLine            = 400
)

// renderDiffMarkdown puts all text from the input or the cluster into code spans, where it can be no link, mention or markup.
func renderDiffMarkdown(p *page, diff preview.Diff) {
	p.line("**" + summaryOf(diff) + "**\n")
	bullets(p, "- **error**: ", unlistedFailures(diff), maxLinesPerRelease)
	// What is broken comes first, so that it is never in the part that is cut.
	left := len(diff.Releases)
	for _, effect := range []preview.Effect{preview.Invalid, preview.Missing, preview.Uninstall, preview.Unknown, preview.Upgrade, preview.None} {
		for _, r := range diff.Releases {
			if r.Effect == effect && p.Len() < maxComment {
				left--
				p.line(fmt.Sprintf("- %s: **%s**", codeSpan(r.Namespace+"/"+r.Name), r.Effect))
				bullets(p, "  - ", linesOf(r), maxLinesPerRelease)
			}
		}
	}
	if left > 0 {
		p.line(fmt.Sprintf("- and %d more releases", left))
	}
	if notes := notesOf(diff); len(notes) > 0 {
		p.line("\nNot checked:\n")
		bullets(p, "- ", notes, maxNotes)
	}
}

func bullets(p *page, prefix string, lines []string, most int) {
	for _, line := range lines[:min(len(lines), most)] {
		p.line(prefix + codeSpan(text.Shorten(line, maxLine)))
	}
	if len(lines) > most {
		p.line(fmt.Sprintf("%sand %d more", prefix, len(lines)-most))
	}
}

// codeSpan fences one line with more backticks than it has in a row.
func codeSpan(s string) string {
	fence := "`"
	for strings.Contains(s, fence) {
		fence += "`"
	}
	if len(fence) > 1 {
		s = " " + s + " "
	}
	return fence + s + fence
}
