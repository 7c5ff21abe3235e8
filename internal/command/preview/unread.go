package preview

import (
	"errors"
	"fmt"
	"slices"

	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// Unchecked is the error of a key that the input of diff may edit, but whose content it does not give away.
type Unchecked string

func (u Unchecked) Error() string { return string(u) }

// Unread is the error of a key whose content is not known, and that the input leaves as it is.
type Unread string

func (u Unread) Error() string { return string(u) }

// WhyUnread puts the error of a read into words.
func WhyUnread(err error) string {
	_, unchecked := errors.AsType[Unchecked](err)
	if _, unread := errors.AsType[Unread](err); unchecked || unread {
		return err.Error()
	}
	return text.WhyUnread(err)
}

// unreadNotes says why each key of the values is unknown that is.
func unreadNotes(views ...source.View) []string {
	notes := []string{}
	for _, r := range slices.Concat(views...).With(source.Values) {
		if r.Last.Presence != source.Unread {
			continue
		}
		what := r.ID.String()
		if _, inInput := errors.AsType[Unchecked](r.Err); inInput {
			what = r.String()
		}
		notes = withLine(notes, fmt.Sprintf("%s in %s: %s", what, text.Name(r.Namespace), WhyUnread(r.Err)))
	}
	return notes
}

// withLine adds a text to a list as one printable line, unless it is there.
func withLine(lines []string, line string) []string {
	if line = text.Line(line); slices.Contains(lines, line) {
		return lines
	}
	return append(lines, line)
}
