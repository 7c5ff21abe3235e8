package hold

import (
	"slices"
	"time"
)

// noticeable is how long a hold may last before it is reported.
const noticeable = 5 * time.Second

// Record remembers how one release's pending trigger has been held. The zero value has none.
type Record struct{ held *held }

type held struct {
	current Name // "" once the trigger has been let go
	// waits has the last wait of each hold that has not been seen to end.
	waits    map[Name]Wait
	reported []Name
	// readsUpTo is that of the trigger, if it last had to wait for such a read.
	readsUpTo time.Time
}

// Admit tries each hold in turn, and returns the first wait. If there is none, it
// reserves the trigger's place wherever places are limited, so the caller must not
// let two calls overlap. Outwaited is what the holds that have run out were for.
func (r *Record) Admit(t *Trigger) (wait *Wait, outwaited []string) {
	if t.readsUpTo = t.Now; r.held != nil {
		if !r.held.readsUpTo.IsZero() && !t.QuietAt.After(r.held.readsUpTo) {
			t.readsUpTo = r.held.readsUpTo
		}
		r.held.readsUpTo = time.Time{}
	}
	for i, row := range holds {
		if wait = r.try(row, t); wait == nil {
			continue
		}
		if !wait.Until.IsZero() && !t.Now.Before(wait.Until) {
			outwaited = append(outwaited, wait.For)
			continue
		}
		if t.awaitsRead {
			r.held.readsUpTo = t.readsUpTo
		}
		if r.held.current = row.name; wait.Until.IsZero() {
			// This can last for days, and must not use up the bounds of the holds that come after it.
			for _, later := range holds[i+1:] {
				delete(r.held.waits, later.name)
			}
		}
		return wait, nil
	}
	for _, row := range holds {
		if limited, ok := row.hold.(reserver); ok {
			limited.reserve(t)
		}
	}
	if r.held != nil {
		r.held.current = ""
	}
	return nil, outwaited
}

// try checks one hold. Its clock runs for as long as it holds without a break.
func (r *Record) try(row row, t *Trigger) *Wait {
	if row.bound != nil && row.bound(t.Settings) == 0 {
		return nil
	}
	if t.last = (Wait{}); r.held != nil {
		t.last = r.held.waits[row.name]
		delete(r.held.waits, row.name)
	}
	wait := row.hold.check(t)
	if wait == nil {
		return nil
	}
	if wait.Hold, wait.Since = row.name, t.last.Since; wait.Since.IsZero() || t.last.unbounded && !wait.unbounded {
		wait.Since = t.Now
	}
	if row.bound != nil && !wait.unbounded {
		wait.Until = wait.Since.Add(row.bound(t.Settings))
	}
	if r.held == nil {
		r.held = &held{waits: map[Name]Wait{}}
	}
	kept := *wait
	kept.Fetch, kept.Reread = nil, nil // they can be long, and are for the caller alone
	r.held.waits[row.name] = kept
	return wait
}

// Wait returns what the pending trigger last had to wait for, or nil.
func (r *Record) Wait() *Wait {
	if r.held == nil || r.held.current == "" {
		return nil
	}
	return new(r.held.waits[r.held.current])
}

// ReportAt returns when the present wait is worth reporting, or zero if its hold has been reported for this trigger.
func (r *Record) ReportAt() time.Time {
	wait := r.Wait()
	if wait == nil || slices.Contains(r.held.reported, wait.Hold) {
		return time.Time{}
	}
	return wait.Since.Add(noticeable)
}

// Reported notes that the present wait has been reported.
func (r *Record) Reported() { r.held.reported = append(r.held.reported, r.held.current) }

// Clear forgets the trigger, which has landed or is no longer called for.
func (r *Record) Clear() { r.held = nil }
