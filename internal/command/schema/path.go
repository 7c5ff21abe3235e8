package schema

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// A path leads from the top of an object to a value.
type path []step

// A step is a field's name, or a list's index in brackets.
type step struct {
	name    string
	isIndex bool
}

func (p path) field(name string) path { return append(slices.Clip(p), step{name: name}) }

func (p path) item(i int) path {
	return append(slices.Clip(p), step{name: "[" + strconv.Itoa(i) + "]", isIndex: true})
}

func (p path) withoutIndexes() path {
	return slices.DeleteFunc(slices.Clone(p), func(s step) bool { return s.isIndex })
}

// String is safe for a terminal.
func (p path) String() string {
	if len(p) == 0 {
		return "the object"
	}
	var b strings.Builder
	for i, s := range p {
		if i > 0 && !s.isIndex {
			b.WriteByte('.')
		}
		b.WriteString(text.Name(s.name))
	}
	return b.String()
}

// spelled is the path as --allow-field takes it.
func (p path) spelled() string {
	var b strings.Builder
	for _, s := range p {
		if !s.isIndex {
			b.WriteByte('.')
		}
		b.WriteString(s.name)
	}
	return b.String()
}

var pathStep = regexp.MustCompile(`\.[^.[]*|\[\d+\]`)

// IsAllowed reports whether a field is at or below one of --allow-field.
// The user may begin with a dot, leave out any index or write [] for it, and need not escape a key.
func IsAllowed(field string, allowed []string) bool {
	plain := func(s string) string { return "." + strings.TrimPrefix(strings.ReplaceAll(s, `\`, ""), ".") }
	return slices.ContainsFunc(allowed, func(written string) bool {
		rest := plain(written)
		for _, step := range pathStep.FindAllString(plain(field), -1) {
			after, found := strings.CutPrefix(rest, step)
			switch {
			case found:
				rest = after
			case step[0] == '[':
				rest = strings.TrimPrefix(rest, "[]")
			default:
				return false
			}
			if rest == "" {
				return true
			}
		}
		return false
	})
}
