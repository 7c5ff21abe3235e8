package hold

import "time"

// Record remembers how one release's pending trigger has been held. The zero value has none.
type Record struct{ held *held }

type held struct {
	wait *Wait // nil once the trigger has been let go
	// since is when each hold first kept the trigger.
	since map[Name]time.Time
}

// Admit tries each hold in turn, and returns the first wait. If there is none, it
// reserves the trigger's place wherever places are limited, so the caller must not
// let two calls overlap. Outwaited is what the holds that have run out were for.
func (r *Record) Admit(t *Trigger) (wait *Wait, outwaited []string) {
	for _, row := range holds {
		if wait = r.try(row, t); wait == nil {
			continue
		}
		if wait.Until.IsZero() || t.Now.Before(wait.Until) {
			r.held.wait = wait
			return wait, nil
		}
		outwaited = append(outwaited, wait.For)
	}
	for _, row := range holds {
		if limited, ok := row.hold.(reserver); ok {
			limited.reserve(t)
		}
	}
	if r.held != nil {
		r.held.wait = nil
	}
	return nil, outwaited
}

// try checks one hold, and starts its clock if it holds for the first time.
func (r *Record) try(row row, t *Trigger) *Wait {
	if row.bound != nil && row.bound(t.Settings) == 0 {
		return nil
	}
	wait := row.hold.check(t)
	if wait == nil {
		return nil
	}
	if r.held == nil {
		r.held = &held{since: map[Name]time.Time{}}
	}
	if r.held.since[row.name].IsZero() {
		r.held.since[row.name] = t.Now
	}
	if wait.Hold = row.name; row.bound != nil {
		wait.Until = r.held.since[row.name].Add(row.bound(t.Settings))
	}
	return wait
}

// Wait returns what the pending trigger last had to wait for, or nil.
func (r *Record) Wait() *Wait {
	if r.held == nil {
		return nil
	}
	return r.held.wait
}

// Clear forgets the trigger, which has landed or is no longer called for.
func (r *Record) Clear() { r.held = nil }
