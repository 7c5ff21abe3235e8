package engine

import (
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/release"
	"github.com/values-watcher/values-watcher/internal/source"
	"github.com/values-watcher/values-watcher/internal/values"
)

const (
	// settleTime is how long a status must stand before we act on it alone.
	settleTime = 500 * time.Millisecond
	// maxDebounces bounds the delay under steady edits, in debounce periods.
	maxDebounces = 5
)

// tracker is all that is remembered of one release.
type tracker struct {
	rel     *release.Release
	watched bool
	// superseded holds the resourceVersions that our own patches have replaced,
	// which the watch may have yet to bring.
	superseded []string
	// statusAt is when the status or a request last changed, and settledAt when that is trusted.
	statusAt, settledAt time.Time
	// exhaustedAt is when this process saw the release run out of retries.
	exhaustedAt time.Time

	concluded  bool // some look has ended in a trigger or in nothing to do
	awaitsRead bool // look again after the next read, even if it finds no change

	// decisions counts the looks that had the values, so that a slow merge cannot take one back in time.
	decisions uint64

	seen     source.Marks
	changes  int       // seen, and neither triggered nor counted as skipped
	heardAt  time.Time // the first of those changes
	debounce struct{ since, until time.Time }

	generation
	stored   storedState
	flap     flap
	order    order
	progress progress
	// unsure holds the triggers that are under way, or that failed and may have landed all the same.
	unsure   []*patch
	warnings []Event
}

// generation is what is forgotten when the spec changes, since Flux then reconciles anyway.
type generation struct {
	merged *merged
	before *baseline

	agreed, unblocked, gaveUp bool
	missed                    int
}

// baseline is the sources as of the last trigger, or the last look that found nothing to do.
type baseline struct {
	marks source.Marks
	want  *values.Want
}

func newTracker(rel *release.Release, watched bool, now time.Time) *tracker {
	return &tracker{rel: rel, watched: watched, statusAt: now}
}

func (t *tracker) setRelease(rel *release.Release, now time.Time) {
	old := t.rel
	t.rel = rel
	if rel.Generation != old.Generation {
		t.generation = generation{}
	}
	if !slices.Equal(rel.Policy.AlsoWatch, old.Policy.AlsoWatch) {
		t.merged.dropView()
	}
	if rel.Status != old.Status || rel.Tokens != old.Tokens {
		t.statusAt, t.settledAt = now, now.Add(settleTime)
	}
	if !rel.Exhausted() {
		t.exhaustedAt = time.Time{}
	} else if t.exhaustedAt.IsZero() || !sameAttempt(old, rel) {
		t.exhaustedAt = now
	}
}

// sameAttempt can be false for two Stalled statuses in a row if a watch had a gap between them.
func sameAttempt(a, b *release.Release) bool {
	return a.Generation == b.Generation && a.Status.AttemptedChart == b.Status.AttemptedChart &&
		a.Status.AttemptedDigest == b.Status.AttemptedDigest
}

// observe notes what has changed in a complete view since the last, and restarts the debounce.
func (t *tracker) observe(view source.View, debounce time.Duration, now time.Time) source.View {
	changed := view.Since(t.seen)
	if len(changed) > 0 || !view.SameUses(t.seen) {
		t.seen = view.Marks()
	}
	if len(changed) == 0 {
		return nil
	}
	t.changes++
	t.order.undecided = true
	for _, r := range changed {
		if t.heardAt.IsZero() || r.Last.ChangedAt.Before(t.heardAt) {
			t.heardAt = r.Last.ChangedAt
		}
		if r.Role == source.Values {
			t.missed, t.gaveUp = 0, false
			t.unblocked = t.unblocked && r.Last.Presence == source.Found
		}
	}
	if t.debounce.since.IsZero() {
		t.debounce.since = now
	}
	t.debounce.until = earliest(now.Add(debounce), t.debounce.since.Add(maxDebounces*debounce))
	return changed
}

// recall brings the memory up to date with the values and the status, and fills in the history.
func (t *tracker) recall(f *decide.Facts, view source.View) (changed source.View) {
	rel := t.rel
	if t.before == nil {
		t.before = &baseline{view.Marks(), f.Values.Want}
	}
	if f.Comparison() == values.Equal {
		t.agreed, t.missed, t.gaveUp = true, 0, false
	}
	broken := f.Values.Fault == values.Missing || f.Values.Fault == values.Invalid
	if broken || !rel.Status.Ready.FalseBecause(release.ReasonValuesError) && !rel.Outstanding() {
		t.unblocked = false
	}
	sinceBefore := view.Since(t.before.marks)
	valueKeys, kubeConfig := sinceBefore.With(source.Values), sinceBefore.With(source.KubeConfig)
	lookups := t.stored.changedLookups(rel, view)
	f.History = decide.History{
		FirstLook:         !t.concluded,
		Changed:           len(valueKeys) > 0,
		AsBefore:          f.Values.Want.Same(t.before.want),
		KubeConfigChanged: len(kubeConfig) > 0,
		LookupChanged:     len(lookups) > 0,
		Agreed:            t.agreed,
		Unblocked:         t.unblocked,
		Missed:            t.missed,
		Requested:         t.progress.requested,
		Swallowed:         t.progress.swallowed(),
	}
	return slices.Concat(valueKeys, kubeConfig, lookups)
}

// conclude moves the baseline: what the view shows has been dealt with.
func (t *tracker) conclude(view source.View, want *values.Want) {
	if t.before == nil || t.before.want != want || len(view.Since(t.before.marks)) > 0 {
		t.before = &baseline{view.Marks(), want}
	}
	t.concluded = true
}

// earliest returns the first of the times that are set.
func earliest(times ...time.Time) time.Time {
	var first time.Time
	for _, t := range times {
		if !t.IsZero() && (first.IsZero() || t.Before(first)) {
			first = t
		}
	}
	return first
}
