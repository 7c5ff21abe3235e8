package schema

import (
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

// within reports whether p is at or below a path as a user writes it, who may leave out any index.
func (p path) within(written string) bool {
	rest := "." + strings.TrimPrefix(written, ".")
	for _, s := range p {
		if s.isIndex {
			rest = strings.TrimPrefix(strings.TrimPrefix(rest, s.name), "[]")
		} else {
			var found bool
			rest, found = strings.CutPrefix(rest, "."+s.name)
			if !found {
				return false
			}
		}
		if rest == "" {
			return true
		}
	}
	return false
}
