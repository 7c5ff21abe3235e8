package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/values-watcher/values-watcher/internal/command/preview"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

const (
	formatMarkdown = "markdown"
	// maxComment stays under the 65,536 characters that GitHub takes in a comment.
	maxComment = 50_000
	// maxOpen is how many lines of one topic stand outside a fold, and maxNames how many releases of one entry.
	maxOpen, maxNames = 10, 5
	maxQuote          = 600
	// emptyFold is enough bytes for a fold that only counts its lines.
	emptyFold = 120
)

// renderDiffMarkdown puts all text from the input or the cluster into code spans, where it can be no link, mention or markup.
// The most urgent comes first, and the folds get only the room that the rest leaves.
func renderDiffMarkdown(p *page, diff preview.Diff) {
	p.line("**" + summaryOf(diff) + "**")
	var failures, notes []line
	for _, failure := range unlistedFailures(diff) {
		failures = append(failures, say("**error**: %s", failure))
	}
	for _, note := range notesOf(diff) {
		notes = append(notes, say("%s", note))
	}
	p.write(bullets(firstOf(failures, maxOpen)))

	entries, unchanged := entriesOf(diff)
	room, left := maxComment-p.Len(), len(diff.Releases)-unchanged
	var parts []markdownEntry
	folds := 0
	for _, e := range entries {
		part := markdownOf(e)
		needed := len(part.open) + len(part.folds)*emptyFold
		if needed > room {
			break
		}
		parts, room, folds, left = append(parts, part), room-needed, folds+len(part.folds), left-len(e.releases)
	}
	for _, part := range parts {
		p.write(part.open)
		for _, f := range part.folds {
			written := f.within(room / folds)
			p.write(written)
			room, folds = room+emptyFold-len(written), folds-1
		}
	}
	if left > 0 {
		p.line(fmt.Sprintf("\nand %d more releases", left))
	}
	if unchanged > 0 {
		p.line("\n" + countReleases(unchanged) + ": **" + string(preview.None) + "**")
	}
	if len(notes) > 0 {
		p.write("\nNot checked:\n" + bullets(firstOf(notes, maxNotes)))
	}
}

// markdownEntry is an entry, split into what is always seen and what is folded away.
type markdownEntry struct {
	open  string
	folds []fold
}

type fold struct {
	title string
	lines []line
}

func markdownOf(e *entry) (m markdownEntry) {
	names, s := e.names(true), e.story()
	var open, folded []line
	for _, lines := range s[:details] {
		shown := min(len(lines), maxOpen)
		for shown < len(lines) && lines[shown].depth > 0 { // a line stays with its heading
			shown++
		}
		open, folded = append(open, lines[:shown]...), append(folded, lines[shown:]...)
		if shown < len(lines) {
			open = append(open, andMore(len(lines)-shown, ", in the details"))
		}
	}
	folded = append(folded, s[details]...)
	if len(folded) > 0 {
		m.folds = append(m.folds, fold{"Details", folded})
	}
	heading := listOf(names)
	if len(names) > maxNames {
		heading = say(countReleases(len(names)))
		var lines []line
		for some := range slices.Chunk(names, 2*maxNames) {
			lines = append(lines, listOf(some))
		}
		m.folds = append(m.folds, fold{"The " + heading.wording, lines})
	}
	m.open = "\n" + heading.spell(codeSpan) + ": **" + string(e.effect()) + "**\n" + bullets(open)
	return m
}

func listOf(names []string) line {
	return say(strings.TrimPrefix(strings.Repeat(", %s", len(names)), ", "), names...)
}

// within writes a fold with as many of its lines as fit into some bytes.
func (f fold) within(room int) string {
	fitting := 0
	for _, l := range f.lines {
		room -= len(bullets([]line{l}))
		if room >= 0 {
			fitting++
		}
	}
	return "\n<details><summary>" + f.title + "</summary>\n" + bullets(firstOf(f.lines, fitting)) + "\n</details>\n"
}

// firstOf returns the first lines, and counts the rest.
func firstOf(lines []line, n int) []line {
	if len(lines) <= n {
		return lines
	}
	return append(slices.Clip(lines[:n]), andMore(len(lines)-n, "; -o json has all"))
}

// bullets writes a list, after an empty line.
func bullets(lines []line) string {
	if len(lines) == 0 {
		return ""
	}
	var list strings.Builder
	for _, l := range lines {
		l.wording = strings.ReplaceAll(l.wording, "->", "→")
		list.WriteString("\n" + strings.Repeat("  ", l.depth) + "- " + l.spell(func(quote string) string { return codeSpan(text.ShortenMiddle(quote, maxQuote)) }))
	}
	return list.String() + "\n"
}

// codeSpan fences one line with more backticks than it has in a row.
func codeSpan(s string) string {
	s, fence := cmp.Or(s, `""`), "`" // an empty span is none, and would leave the next one open
	for strings.Contains(s, fence) {
		fence += "`"
	}
	if len(fence) > 1 {
		s = " " + s + " "
	}
	return fence + s + fence
}
