package memory

import (
	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// Order is what a release's dependents need to know of it, and it of its dependencies.
type Order struct {
	// undecided means that a change has been neither triggered nor dismissed.
	// unapplied means that it has gone to Flux, and the release has not been Ready with it yet.
	undecided, unapplied bool
	// failed means that Flux has attempted the values now in the sources, and failed.
	failed bool
	// settled means that the last decision was no wait, and no source has been seen to change since. Due means that it was to run Helm.
	settled, due bool
	// readyAt is when the release last became Ready. checkedAt is the last moment
	// that Flux's check of its dependencies is known to come after.
	readyAt, checkedAt Tick
}

// Tick numbers the moments at which any watched release became Ready. Unlike times, no two are equal.
type Tick uint64

// Pending reports whether the release has a change that it has not been Ready with.
func (o *Order) Pending() bool { return o.undecided || o.unapplied }

// Settled reports whether it is known if the release has a change.
func (o *Order) Settled() bool { return o.settled }

// Due reports whether it has a trigger that would run Helm.
func (o *Order) Due() bool { return o.due }

// Failed reports whether the release has failed with its current values.
func (o *Order) Failed() bool { return o.failed }

func (o *Order) noteEdit() { o.undecided, o.settled = true, false }

// decided takes a decision that had the values. Outdated means that the sources
// have changed since the facts, and awaited is the Baseline's answer.
func (o *Order) decided(f *decide.Facts, d decide.Decision, outdated, awaited bool) {
	rel, row := f.Release, d.Row()
	o.undecided = outdated || d.Triggers() && row.Delivers != decide.Nudge || !row.UpToDate && len(f.ChangedKeys) > 0
	differs := f.Comparison() == values.Different && awaited
	// Without a digest to compare, an edit that has yet to be triggered is the only sign of new values.
	untried := differs || f.Changed && !f.AsBefore && f.Comparison() != values.Equal
	o.failed = rel.Failed() && !untried && !unusable(f.Values)
	o.due = d.RunsHelm(f)
	attemptedUnasked := f.Changed && !f.AsBefore && row.UpToDate
	switch phase := rel.Phase(); {
	case phase.AtRest() && rel.Status.Ready.True() && !differs:
		o.unapplied = false
	case differs || phase == release.Running || rel.ForcePending() || attemptedUnasked:
		o.unapplied = true
	}
}

// Sent takes a trigger that Flux has been sent.
func (o *Order) Sent(d decide.Decision) {
	o.unapplied = o.unapplied || d.Row().Delivers != decide.Nudge
}

// Checked notes that Flux will check the release's dependencies after this tick.
func (o *Order) Checked(now Tick) { o.checkedAt = max(o.checkedAt, now) }

// BecameReady notes the tick at which the release became Ready.
func (o *Order) BecameReady(now Tick) { o.readyAt = now }

// ReadyUnnoticedBy reports whether the release became Ready after Flux last checked it for a dependent.
func (o *Order) ReadyUnnoticedBy(dependent *Order) bool { return o.readyAt > dependent.checkedAt }
