package source

import (
	"slices"
	"sync/atomic"

	"github.com/klauspost/compress/s2"
)

// Content is the data of one key. It prints and marshals as nothing, so that it cannot reach a log by accident.
//
// Content that a ContentCache has made can be dropped at any moment. Pin a view before reading its data.
type Content struct {
	// One of these is set, or neither if there is no content.
	pinned *packed
	slot   *slot
}

// slot is where a ContentCache keeps one content.
type slot struct {
	data atomic.Pointer[packed] // nil once dropped
	size int
	// older and newer link the current contents of a namespace, under the cache's lock.
	older, newer *slot
}

// packed is data that is compressed if it is shorter than size.
type packed struct {
	data *string // behind a pointer, fmt does not print it
	size int
}

// pack compresses a small content. It is kept for as long as its key is used, and read only at an edit.
// A large one stays as it is, since a merge would need memory for a second copy.
func pack(data string) *packed {
	if len(data) <= maxMarked {
		if short := s2.Encode(nil, []byte(data)); len(short) < len(data) {
			return &packed{new(string(short)), len(data)}
		}
	}
	return &packed{&data, len(data)}
}

func (p *packed) compressed() bool { return len(*p.data) != p.size }

func (p *packed) unpack() string {
	if !p.compressed() {
		return *p.data
	}
	data, _ := s2.Decode(nil, []byte(*p.data)) // pack has encoded it
	return string(data)
}

// NewContent wraps data for good.
func NewContent(data string) Content { return Content{pinned: &packed{&data, len(data)}} }

// Reveal returns the data, or "" if it has been dropped. The linter allows the call in few places.
func (c Content) Reveal() string {
	c = c.pin()
	if c.pinned == nil {
		return ""
	}
	return c.pinned.unpack()
}

// Size returns the length of the data, dropped or not.
func (c Content) Size() int {
	switch {
	case c.slot != nil:
		return c.slot.size
	case c.pinned != nil:
		return c.pinned.size
	}
	return 0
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
		if content.pinned != nil && content.pinned.compressed() {
			*content = NewContent(content.pinned.unpack()) // a merge reads it several times
		}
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
