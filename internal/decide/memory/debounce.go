package memory

import (
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// maxDebounces bounds the delay under steady edits, in debounce periods.
const maxDebounces = 5

// Debounce remembers the changes of a release's sources until they are triggered or dismissed.
type Debounce struct {
	seen  source.Marks
	edits uint32 // counts the changes for good
	// atGate means that a new spec or chart has come to the gate. Its commit may be about to change a source too.
	atGate bool
	// wait is nil until the first change.
	wait *debounceWait
}

type debounceWait struct {
	// changes counts those that have not been taken, and heardAt is when the first of them was heard of.
	changes int
	heardAt time.Time
	// since and until are zero once the wait is over. quietAt is the last until, and stays.
	since, until time.Time
	quietAt      time.Time
}

// current returns the wait, which is zero before the first change.
func (d *Debounce) current() debounceWait {
	if d.wait == nil {
		return debounceWait{}
	}
	return *d.wait
}

// observe returns what has changed in a complete view since the last, and restarts the wait if anything has.
func (d *Debounce) observe(view source.View, period time.Duration, now time.Time) source.View {
	changed := view.Since(d.seen)
	if len(changed) > 0 || !view.SameUses(d.seen) {
		d.seen = view.Marks()
	}
	if len(changed) == 0 && !d.atGate {
		return nil
	}
	if d.wait == nil {
		d.wait = &debounceWait{}
	}
	w := d.wait
	d.atGate = false
	if len(changed) > 0 {
		w.changes++
	}
	d.edits++
	for _, r := range changed {
		w.heardAt = Earliest(w.heardAt, r.Last.ChangedAt)
	}
	w.since = Earliest(w.since, now)
	w.until = Earliest(now.Add(period), w.since.Add(maxDebounces*period))
	w.quietAt = w.until
	return changed
}

// share saves memory: between edits, the baseline has the same marks.
func (d *Debounce) share(marks source.Marks) {
	if slices.Equal(d.seen, marks) {
		d.seen = marks
	}
}

// Unobserved reports whether the view holds a change that no reconcile has seen.
func (d *Debounce) Unobserved(view source.View) bool {
	return d.atGate || len(view.Since(d.seen)) > 0
}

// end ends the wait, so that the next change starts a whole new one.
func (d *Debounce) end() {
	if w := d.wait; w != nil {
		w.since, w.until = time.Time{}, time.Time{}
	}
}

// Take forgets the changes so far. It returns how many there were, and when the first was heard of.
func (d *Debounce) Take() (changes int, heardAt time.Time) {
	if w := d.wait; w != nil {
		changes, heardAt = w.changes, w.heardAt
		w.changes, w.heardAt = 0, time.Time{}
	}
	return changes, heardAt
}
