package source

import (
	"slices"
	"sync/atomic"
)

// Content is the data of one key. It prints and marshals as nothing, so that it cannot reach a log by accident.
//
// Content that a Shelf has made can be dropped at any moment. Pin a view before reading its data.
type Content struct {
	// One of these is set, or neither if there is no content.
	pinned *string
	slot   *slot
}

// slot is where a Shelf keeps one content.
type slot struct {
	data atomic.Pointer[string] // nil once dropped
	size int
	// older and newer link the current contents of a namespace, under the shelf's lock.
	older, newer *slot
}

// NewContent wraps data for good.
func NewContent(data string) Content { return Content{pinned: &data} }

// Reveal returns the data, or "" if it has been dropped. The linter allows the call in few places.
func (c Content) Reveal() string {
	if c = c.pin(); c.pinned == nil {
		return ""
	}
	return *c.pinned
}

// Size returns the length of the data, dropped or not.
func (c Content) Size() int {
	if c.slot != nil {
		return c.slot.size
	}
	return len(c.Reveal())
}

// Dropped reports whether the data must be read again.
func (c Content) Dropped() bool { return c.pin().slot != nil }

func (c Content) pin() Content {
	if c.slot != nil {
		if data := c.slot.data.Load(); data != nil {
			return Content{pinned: data}
		}
	}
	return c
}

// Pinned returns a copy of the view whose content stays, and reports whether none had been dropped already.
func (v View) Pinned() (pinned View, whole bool) {
	pinned, whole = slices.Clone(v), true
	for i := range pinned {
		content := &pinned[i].Last.Content
		*content = content.pin()
		whole = whole && content.slot == nil
	}
	return pinned, whole
}

// WithoutContent returns a copy of the view that keeps no content alive.
func (v View) WithoutContent() View {
	bare := slices.Clone(v)
	for i := range bare {
		bare[i].Last.Content = Content{}
	}
	return bare
}

// Size returns the length of all the view's content.
func (v View) Size() (bytes int) {
	for i := range v {
		bytes += v[i].Last.Content.Size()
	}
	return bytes
}
