package source

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"
)

// View is the readings of one release's uses, in the order of the uses.
type View []Reading

// Complete reports whether every key is known. A source that was missing and
// has had a watch event since is not: it may well be back.
func (v View) Complete() bool {
	return !slices.ContainsFunc(v, func(r Reading) bool {
		return r.Last.Presence == Unread || r.Last.Presence == ObjectMissing && r.Stale
	})
}

// Stale reports whether any source is waiting to be read again.
func (v View) Stale() bool {
	return slices.ContainsFunc(v, func(r Reading) bool { return r.Stale })
}

// With returns the readings of one role.
func (v View) With(role Role) View {
	var out View
	for _, r := range v {
		if r.Role == role {
			out = append(out, r)
		}
	}
	return out
}

// Fingerprint changes when the content or presence of a key in the role does.
func (v View) Fingerprint(role Role) uint64 {
	buf := make([]byte, 0, 64)
	for i := range v {
		if v[i].Role == role {
			buf = binary.BigEndian.AppendUint64(buf, v[i].Last.Hash)
		}
	}
	return xxhash.Sum64(buf)
}

// LastGone returns when the most recently deleted source went, or zero.
func (v View) LastGone() time.Time {
	var last time.Time
	for i := range v {
		if v[i].GoneAt.After(last) {
			last = v[i].GoneAt
		}
	}
	return last
}

// Names describes each key once, for a message.
func (v View) Names() []string {
	var names []string
	for _, r := range v {
		if name := r.String(); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// Marks remembers a view's hashes, to tell later which keys have changed.
type Marks []mark

type mark struct {
	use  Use
	hash uint64
}

// Marks returns the view's marks.
func (v View) Marks() Marks {
	marks := make(Marks, len(v))
	for i := range v {
		marks[i] = mark{v[i].Use, v[i].Last.Hash}
	}
	return marks
}

// Since returns the readings that differ from the marks. A use that has no
// mark is new, which is not a change.
func (v View) Since(marks Marks) View {
	var changed View
	for i, r := range v {
		if i >= len(marks) || marks[i].use != r.Use {
			i = slices.IndexFunc(marks, func(m mark) bool { return m.use == r.Use })
		}
		if i >= 0 && r.Last.Presence != Unread && marks[i].hash != r.Last.Hash {
			changed = append(changed, r)
		}
	}
	return changed
}

// SameUses reports whether the marks were made of the same uses as the view.
func (v View) SameUses(marks Marks) bool {
	return slices.EqualFunc(v, marks, func(r Reading, m mark) bool { return r.Use == m.use })
}
