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
	_, unread := errors.AsType[Unread](err)
	if unchecked || unread {
		return err.Error()
	}
	return text.WhyUnread(err)
}

// unreadNotes says of each unread key of the values why it is.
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
		notes = text.AddLines(notes, fmt.Sprintf("%s in %s: %s", what, text.Name(r.Namespace), WhyUnread(r.Err)))
	}
	return notes
}
