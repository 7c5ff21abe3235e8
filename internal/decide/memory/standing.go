package memory

import (
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/plan"
	"github.com/values-watcher/values-watcher/internal/decide/schedule"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// UpdateStanding works out where the release stands after a decision. Outdated means that the sources have changed since the facts.
func (m *Memory) UpdateStanding(f *decide.Facts, d decide.Decision, outdated bool) decide.Standing {
	rel, phase := f.Release, f.Release.Phase()
	if d.HadValues(f) { // a wait does not end a block, or alerts on it would start over with each edit
		m.use().blocked = unusable(f.Values)
	}
	s := decide.Standing{
		Watched: f.Watched, Suspended: rel.Suspended, Progress: m.progress(f, d, outdated),
		Broken:      rel.Failed() || m.Staging.crashed(),
		SameValues:  f.Comparison() == values.Equal,
		Unusable:    m.use().blocked || f.Sources.Failed(),
		Triggering:  d.Action != decide.None,
		Unconfirmed: m.WhyUnconfirmed() != "",
		Stalled:     rel.Status.Stalled.True(),
	}
	upgrading := s.Progress == decide.Requested && rel.Upgrading()
	s.AwaitsHelm = m.awaitsValues(f) || m.stoppedBeforeHelm(rel) || upgrading
	s.Final = s.Progress == decide.Failed && phase.Final() && !d.Triggers()
	s.Failing = s.Progress == decide.Failed || rel.Failing()
	fluxTriesAgain := rel.Outstanding() || phase == release.BackingOff
	s.Followed = m.Delivery().Open() && (s.Progress != decide.Failed || fluxTriesAgain)
	if m.Staging != nil {
		inFlight := m.isBoundForHelm(rel) || rel.Upgrading()
		s.UnderWay = inFlight && !rel.Suspended && s.Progress != decide.Failed
		s.Soaking = m.Staging.history.Trial.Soaking()
	}
	m.Standing = s
	return s
}

// isBoundForHelm reports whether Flux has been asked for a staged release's change, or prepares it.
func (m *Memory) isBoundForHelm(rel *release.Release) bool {
	askedFor := rel.Outstanding() && !m.Delivery().timedOut // perhaps by an earlier process
	h := &m.Staging.history
	isLetGo := h.Next != nil || h.Trial.AwaitsHelm()
	if askedFor {
		return isLetGo || m.Delivery().hasOtherValues(rel)
	}
	return isLetGo && rel.Phase() == release.Preparing
}

func (m *Memory) progress(f *decide.Facts, d decide.Decision, outdated bool) decide.Progress {
	rel := f.Release
	switch {
	case !f.Watched || rel.Suspended:
		return decide.Ignored
	case m.staysBlocked(f) && !outdated:
		return decide.Blocked
	case d.Action == decide.Wait || outdated:
		return decide.Seen
	case d.Triggers() && d.Row().Delivers != decide.Nudge:
		return decide.Waiting
	}
	return m.Arrival(f)
}

// staysBlocked reports whether an edit that is still in its debounce has left the values as unusable as they were.
func (m *Memory) staysBlocked(f *decide.Facts) bool {
	return f.Debouncing && m.use().blocked && unusable(f.Values)
}

// Arrival is the progress of the values in the facts by Flux's and Helm's records alone, whatever the watcher is about to do.
func (m *Memory) Arrival(f *decide.Facts) decide.Progress {
	rel := f.Release
	switch {
	case unusable(f.Values):
		return decide.Blocked
	case m.attemptIsDue(f):
		return decide.Requested
	case m.Staging.attemptHasFailed(rel) || m.Stored().lookupHasFailed(rel):
		return decide.Failed
	case rel.Deployed() && !f.LookupChanged && !m.Stored().owesLookup():
		return decide.Deployed
	}
	return decide.Requested
}

// attemptIsDue reports whether Flux has yet to make an attempt, so that its status is about an earlier one.
func (m *Memory) attemptIsDue(f *decide.Facts) bool {
	rel := f.Release
	// Without a digest to compare, an edit or a request of ours is the only sign of new values.
	askedFor := m.Delivery().Open() && rel.Outstanding()
	mayBeNew := f.Comparison() == values.Incomparable && (f.ValuesEdited() || askedFor)
	newValues := m.awaitsValues(f) || mayBeNew
	newSpec := !rel.AttemptedSpec() && !rel.Suspended && rel.Phase() != release.Stalled
	hasNews := newValues || newSpec || rel.HasNewChart()
	return hasNews || m.forcing(rel)
}

// awaitsValues reports whether the digests differ, and Flux is still expected to take up the values.
func (m *Memory) awaitsValues(f *decide.Facts) bool {
	return f.Comparison() == values.Different && m.Baseline.answer == awaited && !f.OwnWrite
}

// stoppedBeforeHelm reports whether Flux has taken a change, and then stopped short of Helm, as for a dependency.
func (m *Memory) stoppedBeforeHelm(rel *release.Release) bool {
	helmLacksChange := rel.Status.Helm.OfOtherAttempt || m.Stored().owesLookup()
	return helmLacksChange && !rel.Ready() && !rel.Phase().AtWork()
}

// forcing reports whether a force, ours or anybody's, has yet to be attempted.
func (m *Memory) forcing(rel *release.Release) bool {
	return rel.ForcePending() || m.Delivery().awaitsAttempt()
}

// WhyUnconfirmed says how Flux has failed to follow our triggers, or returns "".
func (m *Memory) WhyUnconfirmed() string {
	switch {
	case m.Baseline.answer == ignored:
		return "Flux has answered two requests, and its digest of the values still differs from ours"
	case m.Delivery().timedOut:
		return "Flux has shown no work on our trigger for twice the release's timeout; values-watcher explain may say why"
	case m.Delivery().swallowedTwice():
		return "Flux has dropped two forces without a Helm attempt"
	}
	return ""
}

// Member returns what the release itself tells the plan of its group.
func (m *Memory) Member(rel *release.Release) *plan.Member {
	s, standing := m.Staging, m.Standing
	member := &plan.Member{
		Key: rel.Key, Wave: rel.Policy.Rollout.Wave, Soak: rel.Soak(), Chart: rel.Status.ChartName,
		History: s.history, Pending: s.pending, Reverts: s.reverts, Keys: s.keys, PendingUnknown: !s.pendingKnown,
		PendingSince: s.pendingSince, SoakIsTimeOnly: s.Soak.timeOnly != "",
		UnderWay: standing.UnderWay, Broken: standing.Broken, Unready: !rel.Ready() || rel.Phase() == release.AtGate,
		Retries:  standing.Progress == decide.Failed && !standing.Final && rel.CountsRetries(),
		OnItsWay: standing.Pending() || standing.Soaking, Invalid: standing.Progress == decide.Blocked,
	}
	if s.history.Next != nil && mayAttempt(rel) {
		member.Passed = s.history.Next.Leaves
	}
	if rel.NeverAttempted() { // its install needs no turn, and holds nobody
		member.Pending = nil
	}
	return member
}

// Trigger returns what the holds need to know of a decision to trigger.
func (m *Memory) Trigger(f *decide.Facts, d decide.Decision, now time.Time) *schedule.Trigger {
	freeAt, debounce := m.Throttle().FreeAt(now), m.Debounce.current()
	needsMending := m.Standing.Broken || f.Release.UpgradeRefused()
	bringsChange := f.HasNewValues() || f.Release.SpecHeld()
	if needsMending && bringsChange && !unusable(f.Values) {
		freeAt = m.Throttle().fixFreeAt(now)
	}
	return &schedule.Trigger{
		Facts: f, Decision: d, Standing: m.Standing, Now: now, FreeAt: freeAt,
		StatusAt: m.Timeline.changedAt, SettledAt: m.Timeline.settledAt, HeardAt: debounce.heardAt, QuietAt: debounce.quietAt,
	}
}
