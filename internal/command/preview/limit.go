package preview

import (
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// One edit of a large shared source can change a million paths in all, so a command lists only so many.
const (
	maxListed      = 1000
	maxListedBytes = 24 << 20
	// entryBytes is about what one takes in memory, besides its text.
	entryBytes = 400
	// leafBytes is the same for each step to a leaf inside an item of a list.
	leafBytes = 64
)

// listing counts the memory of what one command lists.
type listing struct{ bytes atomic.Int64 }

// limit cuts the lists of a release whose effect is known, and notes what it has left out.
func (d *Differ) limit(r *ReleaseReport) {
	before := len(r.Changes) + len(r.Overridden)
	r.Changes = fitting(&d.listed, r.Changes, PathReport.size)
	r.Overridden = fitting(&d.listed, r.Overridden, func(o OverrideReport) int { return len(o.Path) })
	r.NotChecked = noteMore(r.NotChecked, before-len(r.Changes)-len(r.Overridden), release.Key{Namespace: r.Namespace, Name: r.Name})

	unlisted := 0
	for i, o := range r.Objects {
		r.Objects[i].Fields = fitting(&d.listedFields, o.Fields, FieldReport.size)
		unlisted += len(o.Fields) - len(r.Objects[i].Fields)
	}
	if unlisted > 0 { // they were checked all the same
		r.noteHarmless(fmt.Sprintf("%d more fields of %s/%s: there are too many to list", unlisted, r.Namespace, r.Name))
	}
}

func noteMore(notes []string, more int, of release.Key) []string {
	if more == 0 {
		return notes
	}
	return append(notes, fmt.Sprintf("%d more paths of %s: there are too many to list", more, of))
}

// fitting returns the first entries of a list for which a command has room, and counts their memory.
func fitting[T any](l *listing, all []T, size func(T) int) []T {
	for n, entry := range all {
		if n == maxListed {
			return slices.Clone(all[:n])
		}
		total := l.bytes.Add(int64(entryBytes + size(entry)))
		if total > maxListedBytes {
			return slices.Clone(all[:n])
		}
	}
	return all
}

func (c PathReport) size() int { return len(c.Path) + c.From.size() + c.To.size() }

func (v *ValueReport) size() int {
	if v == nil {
		return 0
	}
	size := 0
	values.EachLeaf(map[string]any{"": v.Value}, func(steps []any, leaf any) {
		text, _ := leaf.(string)
		size += len(text) + leafBytes*(len(steps)-1)
	})
	return size
}
