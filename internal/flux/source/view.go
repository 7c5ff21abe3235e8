package source

import (
	"encoding/binary"
	"hash/maphash"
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

// Failed reports whether the latest read of any source has failed.
func (v View) Failed() bool {
	return slices.ContainsFunc(v, func(r Reading) bool { return r.Err != nil })
}

// StaleSince returns the earliest sign of change that no read has covered, or zero.
func (v View) StaleSince() (first time.Time) {
	for i := range v {
		at := v[i].StaleSince
		if v[i].Stale && (first.IsZero() || at.Before(first)) {
			first = at
		}
	}
	return first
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
	seen := map[Use]bool{}
	for _, r := range v {
		if use := (Use{ID: r.ID, Key: r.Key}); !seen[use] {
			seen[use], names = true, append(names, use.String())
		}
	}
	return names
}

// Marks remembers a view, to tell later which keys have changed, and how.
type Marks []mark

type mark struct {
	// use is the hash of a Use, which is a tenth of its size, and hash that of the key.
	use, hash uint64
	// content is shared with the index, so it costs memory only between an edit and its trigger.
	content Content
}

var useSeed = maphash.MakeSeed()

func (u Use) hash() uint64 { return maphash.Comparable(useSeed, u) }

// maxMarked is the most content that a release's marks keep.
const maxMarked = 64 << 10

// Marks returns the view's marks.
func (v View) Marks() Marks {
	marks, small := make(Marks, len(v)), v.Size() <= maxMarked
	for i := range v {
		marks[i] = mark{use: v[i].hash(), hash: v[i].Last.Hash}
		if small {
			marks[i].content = v[i].Last.Content
		}
	}
	return marks
}

// AsMarked returns the view with the values that it had at the marks, or nil if either is too large for that.
func (v View) AsMarked(marks Marks) View {
	if v.Size() > maxMarked {
		return nil
	}
	before := slices.Clone(v)
	for i, r := range v {
		switch {
		case r.Role != Values:
		case i >= len(marks) || marks[i].use != r.hash():
			return nil
		case marks[i].hash == r.Last.Hash:
		case marks[i].hash == 0:
			before[i].Last = KeyContent{Presence: KeyMissing}
		case marks[i].content == Content{}:
			return nil
		default:
			before[i].Last = KeyContent{Presence: Found, Content: marks[i].content, Hash: marks[i].hash}
		}
	}
	return before
}

// Since returns the readings that differ from the marks. A use that has no
// mark is new, which is not a change.
func (v View) Since(marks Marks) View {
	var changed View
	for i, r := range v {
		use := r.hash()
		if i >= len(marks) || marks[i].use != use {
			i = slices.IndexFunc(marks, func(m mark) bool { return m.use == use })
		}
		if i >= 0 && r.Last.Presence != Unread && marks[i].hash != r.Last.Hash {
			changed = append(changed, r)
		}
	}
	return changed
}

// SameUses reports whether the marks were made of the same uses as the view.
func (v View) SameUses(marks Marks) bool {
	return slices.EqualFunc(v, marks, func(r Reading, m mark) bool { return r.hash() == m.use })
}
