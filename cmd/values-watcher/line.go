package main

import (
	"fmt"
	"slices"
)

// line is a line of a report. Its wording is ours, and its quotes are from the input or the cluster, so a format can keep those from being markup.
type line struct {
	// wording has a %s for each quote.
	wording string
	quotes  []string
	// depth is how far it is indented.
	depth int
}

func say(wording string, quotes ...string) line { return line{wording: wording, quotes: quotes} }

// andMore counts what is left out of a list.
func andMore(n int, what string) line { return say(fmt.Sprintf("and %d more%s", n, what)) }

func (l line) String() string { return l.spell(func(quote string) string { return quote }) }

func (l line) spell(wrap func(quote string) string) string {
	wrapped := make([]any, len(l.quotes))
	for i, quote := range l.quotes {
		wrapped[i] = wrap(quote)
	}
	return fmt.Sprintf(l.wording, wrapped...)
}

func (l line) equal(other line) bool {
	return l.wording == other.wording && l.depth == other.depth && slices.Equal(l.quotes, other.quotes)
}

// under returns a heading, with some lines indented below it.
func under(heading line, lines []line) []line {
	all := []line{heading}
	for _, l := range lines {
		l.depth++
		all = append(all, l)
	}
	return all
}
