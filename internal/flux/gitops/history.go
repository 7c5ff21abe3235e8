package gitops

import (
	"slices"
	"time"
)

// maxHistory is more commits than can be on their way at once.
const maxHistory = 32

// history is the commits that have been seen of one repository and ref, oldest
// first. Hashes have no order, so it is that in which they were fetched.
type history []sighting

type sighting struct {
	commit string
	at     time.Time
	by     Ref
}

func (h history) index(commit string) int {
	return slices.IndexFunc(h, func(s sighting) bool { return s.commit == commit })
}

// asOf returns the last commit that had been seen at a time, or "".
func (h history) asOf(at time.Time) string {
	for _, s := range slices.Backward(h) {
		if !s.at.After(at) {
			return s.commit
		}
	}
	return ""
}

// with adds a commit that an object has just moved to. A zero time is "after all the others".
func (h history) with(s sighting) history {
	if i := h.index(s.commit); i >= 0 {
		if h[i].by != s.by {
			return h
		}
		h = slices.Delete(h, i, i+1) // the ref has been set back to it
	}
	at := len(h)
	if s.at.IsZero() && at > 0 {
		s.at = h[at-1].at
	}
	for at > 0 && h[at-1].at.After(s.at) {
		at--
	}
	h = slices.Insert(h, at, s)
	return h[max(len(h)-maxHistory, 0):]
}

// includes reports whether one commit is the other, or came after it. One that was never seen is from before our start.
func (h history) includes(have, target string) bool {
	return have == target || h.index(have) > h.index(target)
}
