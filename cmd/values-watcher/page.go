package main

import (
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"
)

// style is an SGR parameter.
type style string

const (
	plain  style = ""
	bold   style = "1"
	red    style = "31"
	yellow style = "33"
	cyan   style = "36"
)

const (
	// Prose is wrapped to the terminal, within these widths.
	minWidth, maxWidth = 40, 100
	columnGap          = 3
)

// page lays out text that is already printable.
type page struct {
	strings.Builder
	colour bool
	// width is 0 off a terminal, where a paragraph stays on one line for grep.
	width int
}

// terminalOf returns the descriptor of a writer, and whether that is a terminal.
func terminalOf(out io.Writer) (descriptor int, isTerminal bool) {
	file, isFile := out.(*os.File)
	if !isFile {
		return 0, false
	}
	descriptor = int(file.Fd()) //nolint:gosec // a descriptor fits an int
	return descriptor, term.IsTerminal(descriptor)
}

func newPage(out io.Writer) *page {
	terminal, isTerminal := terminalOf(out)
	if !isTerminal {
		return &page{}
	}
	p := &page{colour: os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb", width: maxWidth}
	width, _, err := term.GetSize(terminal)
	if err == nil && width > 0 {
		p.width = min(max(width, minWidth), maxWidth)
	}
	return p
}

func (p *page) paint(s string, look style) string {
	if !p.colour || look == plain || s == "" {
		return s
	}
	return "\x1b[" + string(look) + "m" + s + "\x1b[0m"
}

func (p *page) write(s string) { _, _ = p.WriteString(s) }

func (p *page) line(s string) { p.write(s + "\n") }

func (p *page) heading(s string) { p.line("\n" + p.paint(s, bold)) }

// paragraph writes prose, with indent before each line.
func (p *page) paragraph(indent, prose string) {
	line := ""
	for word := range strings.FieldsSeq(prose) {
		switch {
		case line == "":
			line = indent + word
		case p.width > 0 && utf8.RuneCountInString(line+word) >= p.width:
			p.line(line)
			line = indent + word
		default:
			line += " " + word
		}
	}
	if line != "" {
		p.line(line)
	}
}

type cell struct {
	text string
	look style
}

func cells(texts ...string) []cell {
	row := make([]cell, len(texts))
	for i, s := range texts {
		row[i].text = s
	}
	return row
}

// table aligns rows of equal length. text/tabwriter would count the colour codes.
func (p *page) table(indent string, rows [][]cell) {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, c := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(c.text))
		}
	}
	for _, row := range rows {
		line := indent
		for i, c := range row {
			line += p.paint(c.text, c.look) + strings.Repeat(" ", widths[i]-utf8.RuneCountInString(c.text)+columnGap)
		}
		p.line(strings.TrimRight(line, " "))
	}
}

func yesNo(b bool) string {
	if b {
		return "yes"
	}
	return "no"
}
