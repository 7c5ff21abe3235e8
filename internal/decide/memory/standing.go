package memory

import (
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/schedule"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// Settle works out where the release stands after a decision. Outdated means that the sources have changed since the facts.
func (m *Release) Settle(f *decide.Facts, d decide.Decision, outdated bool) decide.Standing {
	rel, phase := f.Release, f.Release.Phase()
	if d.HadValues(f) { // a wait does not end a block, or alerts on it would start over with each edit
		m.blocked = unusable(f.Values)
	}
	s := decide.Standing{
		Watched: f.Watched, Suspended: rel.Suspended, Progress: m.progress(f, d, outdated),
		Broken:      rel.Failed() || m.Staging.crashed(),
		Unusable:    m.blocked || slices.ContainsFunc(f.Sources, func(r source.Reading) bool { return r.Err != nil }),
		Triggering:  d.Action != decide.None,
		Unconfirmed: m.WhyUnconfirmed() != "",
		Untried:     f.Comparison() == values.Different && m.Baseline.answer == awaited && !f.OwnWrite,
		Stalled:     rel.Status.Stalled.True(),
	}
	s.Final = s.Progress == decide.Failed && phase.Final() && !d.Triggers()
	s.Failing = s.Progress == decide.Failed || rel.Failing()
	s.Followed = m.Delivery.Open() && (s.Progress != decide.Failed || rel.Outstanding() || phase == release.BackingOff)
	if m.Staging != nil {
		record := &m.Staging.record
		askedFor := m.Delivery.Open() && rel.Outstanding()
		onItsWay := record.AwaitsHelm() && (askedFor || phase == release.Preparing)
		s.UnderWay = !rel.Suspended && s.Progress != decide.Failed && (onItsWay || rel.Upgrading())
		s.Soaking = !record.SoakingSince().IsZero()
	}
	m.Standing = s
	return s
}

func (m *Release) progress(f *decide.Facts, d decide.Decision, outdated bool) decide.Progress {
	rel := f.Release
	switch {
	case !f.Watched || rel.Suspended:
		return decide.Ignored
	case d.Action == decide.Wait || outdated:
		return decide.Seen
	case d.Triggers() && d.Row().Delivers != decide.Nudge:
		return decide.Waiting
	}
	return m.Arrival(f)
}

// Arrival is the progress of the values in the facts by Flux's and Helm's records alone, whatever the watcher is about to do.
func (m *Release) Arrival(f *decide.Facts) decide.Progress {
	rel, comparison := f.Release, f.Comparison()
	differs := comparison == values.Different && m.Baseline.answer == awaited && !f.OwnWrite
	// Without a digest to compare, an edit or a request of ours is the only sign of new values.
	unseen := comparison == values.Incomparable && (f.Changed && !f.AsBefore || m.Delivery.Open() && rel.Outstanding())
	forcing := rel.ForcePending() || m.Delivery.awaitsAttempt()
	newSpec := !rel.AttemptedSpec() && !rel.Suspended && rel.Phase() != release.Stalled
	switch {
	case unusable(f.Values):
		return decide.Blocked
	case differs || unseen || forcing || newSpec:
		return decide.Requested
	case rel.Failed() || rel.Undone() || m.Staging.crashed() || m.Stored.lookupHasFailed(rel):
		return decide.Failed
	case rel.Deployed() && !f.LookupChanged && !m.Stored.owesLookup():
		return decide.Deployed
	}
	return decide.Requested
}

// WhyUnconfirmed says how Flux has failed to follow our triggers, or returns "".
func (m *Release) WhyUnconfirmed() string {
	switch {
	case m.Baseline.answer == ignored:
		return "Flux has answered two requests, and its digest of the values still differs from ours"
	case m.Delivery.timedOut:
		return "Flux has shown no work on our trigger for twice the release's timeout; values-watcher explain may say why"
	case m.Delivery.swallowedTwice():
		return "Flux has dropped two forces without a Helm attempt"
	}
	return ""
}

// Member returns what a release's group needs to know of it.
func (m *Release) Member(rel *release.Release) schedule.Member {
	member := schedule.Member{Key: rel.Key, Wave: rel.Policy.Rollout.Wave, Standing: m.Standing, Unread: true}
	if s := m.Staging; s != nil {
		member.Unread, member.Record, member.Pending = !s.looked, s.record, s.pending
	}
	return member
}

// Trigger returns what the holds need to know of a decision to trigger.
func (m *Release) Trigger(f *decide.Facts, d decide.Decision, now time.Time) *schedule.Trigger {
	freeAt := m.Throttle.FreeAt(now)
	if m.Standing.Broken && (f.HasNewValues() || f.Release.SpecHeld()) {
		freeAt = m.Throttle.fixFreeAt(now)
	}
	return &schedule.Trigger{
		Facts: f, Decision: d, Standing: m.Standing, Now: now, FreeAt: freeAt,
		StatusAt: m.Timeline.changedAt, SettledAt: m.Timeline.settledAt, QuietAt: m.Debounce.quietAt(),
	}
}
