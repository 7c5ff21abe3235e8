package preview

import (
	"fmt"
	"slices"
)

// One edit of a large shared source can change a million paths in all, so a diff lists only so many.
const (
	maxListed      = 1000
	maxListedBytes = 24 << 20
	// entryBytes is about what one takes in memory, besides its text.
	entryBytes = 400
)

// limit cuts the lists of a release whose effect is known, and notes what it has left out.
func (d *Differ) limit(r *Release) {
	before := len(r.Changes) + len(r.Overridden)
	r.Changes = fitting(d, r.Changes, func(c Change) int { return len(c.Path) + c.From.size() + c.To.size() })
	r.Overridden = fitting(d, r.Overridden, func(o Override) int { return len(o.Path) })
	if more := before - len(r.Changes) - len(r.Overridden); more > 0 {
		r.NotChecked = append(r.NotChecked, fmt.Sprintf("%d more paths of %s/%s: there are too many to list", more, r.Namespace, r.Name))
	}
}

func fitting[T any](d *Differ, all []T, size func(T) int) []T {
	for n, entry := range all {
		if n == maxListed || d.listedBytes.Add(int64(entryBytes+size(entry))) > maxListedBytes {
			return slices.Clone(all[:n])
		}
	}
	return all
}

func (v *Value) size() int {
	if v == nil {
		return 0
	}
	text, _ := v.Value.(string)
	return len(text)
}
