// Package text makes words that came from a cluster safe to show, in an event,
// a chat message or a terminal.
package text

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

// maxName is the longest name or key that Kubernetes accepts.
const maxName = 253

var (
	plainName = regexp.MustCompile(`^[A-Za-z0-9._/:\[\]-]+$`)
	// Events are forwarded to chat services, where <...> is a link or a mention.
	markup = strings.NewReplacer("<", `\x3c`, ">", `\x3e`)
)

// Name returns an ordinary name as it is, and anything else shortened and quoted.
func Name(s string) string {
	if len(s) <= maxName && plainName.MatchString(s) {
		return s
	}
	return markup.Replace(strconv.Quote(Shorten(s, maxName)))
}

// Line returns s on one line, with whatever a terminal would act on spelt out.
func Line(s string) string { return Spell(strings.Join(strings.Fields(s), " "), "") }

// AddLines appends the Line of each message, unless the list has it.
func AddLines(lines []string, messages ...string) []string {
	for _, message := range messages {
		if line := Line(message); !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	return lines
}

// Spell spells out whatever a terminal would act on, but for the characters in keep.
func Spell(s, keep string) string {
	var b strings.Builder
	for _, r := range s {
		if unicode.IsPrint(r) || strings.ContainsRune(keep, r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return b.String()
}

// Shorten cuts s to at most limit bytes, between characters, and marks the cut.
func Shorten(s string, limit int) string {
	const mark = "..."
	if len(s) <= limit {
		return s
	}
	if limit < len(mark) {
		return mark[:max(limit, 0)]
	}
	end := limit - len(mark)
	for end > 0 && !utf8.RuneStart(s[end]) {
		end--
	}
	return s[:end] + mark
}

// ShortenMiddle is Shorten for a message whose cause may stand at its end.
func ShortenMiddle(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	tail := len(s) - limit/2
	for tail < len(s) && !utf8.RuneStart(s[tail]) {
		tail++
	}
	return Shorten(s, limit-limit/2) + s[tail:]
}

// Clip returns a word that is only ever compared, or a hash of it if it is longer than any real one.
func Clip(word string) string {
	if len(word) <= maxName {
		return word
	}
	return fmt.Sprintf("(too long) %x", sha256.Sum256([]byte(word)))
}

// List joins the first few items and counts the rest.
func List(items []string) string {
	const shown = 5
	if len(items) <= shown {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:shown], ", "), len(items)-shown)
}

// Nearest returns the candidate that word most likely misspells, or "".
func Nearest(word string, candidates []string) string {
	best, bestDistance, length := "", min(2, len(word)/2)+1, utf8.RuneCountInString(word)
	for _, c := range candidates {
		// The distance is at least the difference in length, and costs the product of the lengths.
		gap := utf8.RuneCountInString(c) - length
		if gap > bestDistance || -gap > bestDistance {
			continue
		}
		d := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(c))
		winsTie := d == bestDistance && c < best // so the order of the candidates does not matter
		if d < bestDistance || winsTie {
			best, bestDistance = c, d
		}
	}
	return best
}
