package memory

import (
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/change"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// Behind the gate, Flux attempts nothing but what has a pass. So a trial begins when the status shows another attempt than before the pass.

// give returns the history as it is once a trigger has landed.
func give(h change.History, f *decide.Facts, d decide.Decision, now time.Time) change.History {
	rel := f.Release
	if !d.RunsHelm(f) || f.Wanted == nil || unusable(f.Values) || rel.NeverAttempted() {
		h.Next = nil
		return h
	}
	next := change.Next{Leaves: f.Pending, After: change.LastAttempt(rel), Approved: f.Approved, Revert: f.Reverts}
	if next.Attempt.Generation = rel.Generation; !f.Unseen {
		next.Attempt.Digest = f.Values.Desired.Tag(rel.Status.AttemptedDigest)
	}
	if rel.Artifact.Usable() && !f.Unseen {
		next.Attempt.Chart = rel.Artifact.Revision
	}
	if h.Ran == nil {
		_, h.Ran = f.Wanted.Split(f.Pending.Has)
	}
	if h.Next = &next; next.Attempt.Digest == 0 || next.Attempt.Is(next.After) { // no status is sure to show it
		h.Take(next, now)
	}
	return h
}

// triggered takes a trigger that has landed, or that a dry run has not written. Rel is the release as it is by now.
func (s *Staging) triggered(f *decide.Facts, d decide.Decision, rel *release.Release, written bool, now time.Time) {
	s.history = give(s.history, f, d, now)
	if h := &s.history; !written && f.Wanted != nil {
		h.Ran, h.Next, h.Trial = f.Wanted, nil, change.Trial{}
	}
	if s.history.Next == nil && d.RunsHelm(f) {
		s.pending = nil
	}
	s.followNext(rel, now)
}

// followNext begins the trial of what has been let go, or forgets that once Flux can no longer attempt it.
func (s *Staging) followNext(rel *release.Release, now time.Time) {
	if s == nil || s.history.Next == nil {
		return
	}
	switch next := *s.history.Next; {
	case change.LastAttempt(rel) != next.After:
		s.history.Take(next, now)
		_, s.pending = s.pending.Split(next.Leaves.Has)
	case rel.Pass == nil && !s.mayAttempt(rel):
		s.history.Next = nil
	}
}

// mayAttempt reports whether Flux is free to attempt what has been let go, and has been asked to.
func (*Staging) mayAttempt(rel *release.Release) bool {
	return rel.HasPass() || !rel.NeedsPass() && (rel.Outstanding() || rel.Phase() == release.Preparing)
}

// fluxHasAttempted reports whether Flux's last attempt had the present spec and values, and either the present chart or the one in the history.
func (s *Staging) fluxHasAttempted(f *decide.Facts) bool {
	rel, comparison := f.Release, f.Comparison()
	// Without a digest to compare, all that can be said is that nothing is known to be on its way.
	nothingComes := comparison == values.Incomparable && !unusable(f.Values) && !f.Changed && !rel.Outstanding() && !rel.Held
	presumably := nothingComes && (!rel.NeedsPass() || s.LacksHistory()) // behind the gate, Flux takes nothing by itself
	knownChart := rel.Artifact.Usable() && !rel.HasNewChart() || s.history.Attempt.HasChartOf(change.LastAttempt(rel))
	return rel.AttemptedSpec() && !rel.NeverAttempted() && knownChart && (comparison == values.Equal || presumably)
}

// takeAttempt takes what Flux has attempted, with or without a pass. Settled is all the present leaves but the chart's, with also-watch sources as delivered.
func (s *Staging) takeAttempt(f *decide.Facts, settled, chart, lookups change.Set, owed bool, now time.Time) {
	rel, h, attempt := f.Release, &s.history, change.LastAttempt(f.Release)
	if rel.Artifact == nil { // Flux may take other charts, and we would not know their leaves
		attempt.Chart = ""
	}
	if rel.HasNewChart() || f.Unseen {
		chart = h.Ran.Chart()
	}
	ran := settled.Union(chart)
	news := ran.Since(h.Ran)
	onlyLookups := !slices.ContainsFunc(news, func(l change.Leaf) bool { return !lookups.HasPath(l) })
	switch {
	case h.Ran == nil:
		s.find(rel, ran, now)
	case len(news) == 0 || onlyLookups && !owed: // Helm has not run for them, so they are on no trial
		h.Ran = ran
	default:
		h.Take(change.Next{Leaves: news, Revert: isRevert(h, rel, ran, now)}, now)
	}
	if h.Attempt.Generation != attempt.Generation && len(news) == 0 {
		h.Trial.Interrupt()
	}
	h.Attempt = attempt
}

// find takes all that a release with no history runs. Only the status can say for how long it has.
func (s *Staging) find(rel *release.Release, ran change.Set, now time.Time) {
	h := &s.history
	if h.Find(ran, now); !rel.Deployed() || s.crashed() {
		return
	}
	h.Trial.Start(Earliest(rel.Status.Ready.Since.Add(time.Second), now))
	if rel.Soak() > 0 && now.Sub(h.Trial.Since) >= rel.Soak() {
		h.Presume(now)
	}
}

// observeStatus moves the trial on. Forcing means that a force has yet to be attempted, and owed that one has yet to be deployed.
func (s *Staging) observeStatus(o Observation, forcing, owed bool) {
	h, rel, now := &s.history, o.Release, o.Now
	if rel.Suspended {
		s.pending, s.pendingKnown = nil, false
	}
	h.Bars = change.Lift(h.Bars, func(bar change.Bar, _ change.Leaf) bool { return bar.Expired(now) })
	s.followRevision(rel)
	newSpec, sameAttempt := s.takeGeneration(rel), h.Attempt.Is(change.LastAttempt(rel))
	// Where the digest cannot be foreseen, the status is about the trial once the request has been answered.
	isAboutTrial := sameAttempt && !forcing && (h.Attempt.Digest != 0 || !rel.Unanswered())
	wasUndone := h.Trial.Undone && rel.Status.Helm.IsRollback
	switch {
	case !h.Trial.Open():
	case isAboutTrial && (rel.Failed() || rel.Undone() || s.crashed()):
		h.Trial.Fail()
		h.Trial.Undone = h.Trial.Undone || rel.Undone()
	case newSpec || !sameAttempt || interrupted(o):
		h.Trial.Interrupt()
	case isAboutTrial && rel.LastAttemptDeployed() && !owed && !wasUndone:
		h.Trial.Start(now)
	}
	s.noteRevision(rel)
	s.Soak.conclude(h, rel.Soak(), now)
}

// takeGeneration reports whether a new spec starts the soak again. One that the gate holds does so only once,
// since the release still runs its trial, and can prove that.
func (s *Staging) takeGeneration(rel *release.Release) (newSpec bool) {
	newSpec = rel.Generation != s.history.Attempt.Generation && (!rel.SpecHeld() || rel.Generation != s.generation)
	s.generation = rel.Generation
	return newSpec
}

// interrupted reports whether a release with a soak has stopped being healthy, without failing. A Ready
// that our own gate keeps Flux from renewing does not count, and nor does a correction of drift, during which it is Unknown. Nor does
// a dependency that we hold, or that is upgraded again and again, behind which no soak would ever end.
func interrupted(o Observation) bool {
	rel, ready := o.Release, o.Release.Status.Ready
	atGate := rel.Gated && ready.FalseBecause(release.ReasonDependencyNotReady) && (rel.GateClosed() || rel.Outstanding())
	return rel.Soak() > 0 && (rel.Suspended || ready.Status == "False" && !atGate && !o.BehindOurs)
}
