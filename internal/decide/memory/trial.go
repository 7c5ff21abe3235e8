package memory

import (
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/change"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// Behind the gate, Flux attempts nothing but what has a pass. So a trial begins when the status shows another attempt than before the pass.

// afterTrigger returns the history as it is once a trigger has landed.
func afterTrigger(h change.History, f *decide.Facts, d decide.Decision, now time.Time) change.History {
	rel := f.Release
	changeIsKnown := f.Wanted != nil && !unusable(f.Values)
	if !d.RunsHelm(f) || !changeIsKnown || rel.NeverAttempted() {
		h.Next = nil
		return h
	}
	next := change.Next{Leaves: f.Pending, After: change.LastAttempt(rel), Approved: f.Approved, Revert: f.Reverts}
	next.Attempt.Generation = rel.Generation
	if !f.RefusedWithPass {
		next.Attempt.Digest = f.Values.Desired.Tag(rel.Status.AttemptedDigest)
	}
	if rel.Artifact.Usable() && !f.RefusedWithPass {
		next.Attempt.Chart = rel.Artifact.Revision
	}
	if h.Ran == nil {
		h.Ran = f.Wanted.Without(f.Pending.Has)
	}
	h.Next = &next
	if next.Attempt.Digest == 0 || next.Attempt.Is(next.After) { // no status is sure to show it
		h.Take(next, now)
	}
	return h
}

// triggered takes a trigger that has landed, or that a dry run has not written. Rel is the release as it is by now.
func (s *Staging) triggered(f *decide.Facts, d decide.Decision, rel *release.Release, written bool, now time.Time) {
	s.history = afterTrigger(s.history, f, d, now)
	if !written && f.Wanted != nil {
		s.history.Ran, s.history.Next, s.history.Trial = f.Wanted, nil, change.Trial{}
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
	next := *s.history.Next
	switch {
	case change.LastAttempt(rel) != next.After:
		s.history.Take(next, now)
		s.pending = s.pending.Without(next.Leaves.Has)
	case rel.Pass == nil && !mayAttempt(rel):
		s.history.Next = nil
	}
}

// mayAttempt reports whether Flux is free to attempt what has been let go, and has been asked to.
func mayAttempt(rel *release.Release) bool {
	isAsked := rel.Outstanding() || rel.Phase() == release.Preparing
	return rel.HasPass() || !rel.NeedsPass() && isAsked
}

// attemptHasFailed reports whether Flux's last attempt has failed in Helm, been rolled back, or failed its soak.
func (s *Staging) attemptHasFailed(rel *release.Release) bool {
	return rel.Failed() || rel.Undone() || s.crashed()
}

// fluxHasAttempted reports whether Flux's last attempt had the present spec and values, and either the present chart or the one in the history.
func (s *Staging) fluxHasAttempted(f *decide.Facts) bool {
	rel, comparison := f.Release, f.Comparison()
	// Without a digest to compare, all that can be said is that nothing is known to be on its way.
	noDigest := comparison == values.Incomparable && !unusable(f.Values)
	nothingComes := !f.Changed && !rel.Outstanding() && !rel.Held
	mayHaveTaken := !rel.NeedsPass() || s.LacksHistory() // behind the gate, Flux takes nothing by itself
	presumablyHadValues := noDigest && nothingComes && mayHaveTaken

	hadValues := comparison == values.Equal || presumablyHadValues
	hadSpec := rel.AttemptedSpec() && !rel.NeverAttempted()
	hadChart := rel.Artifact.Usable() && !rel.HasNewChart() || s.history.Attempt.HasChartOf(change.LastAttempt(rel))
	return hadSpec && hadChart && hadValues
}

// takeAttempt takes what Flux has attempted, with or without a pass. Settled is all the present leaves but the chart's, with also-watch sources as delivered.
func (s *Staging) takeAttempt(f *decide.Facts, settled, chart, lookups change.Set, owed bool, now time.Time) {
	rel, h, attempt := f.Release, &s.history, change.LastAttempt(f.Release)
	if rel.Artifact == nil { // Flux may take other charts, and we would not know their leaves
		attempt.Chart = ""
	}
	if rel.HasNewChart() || f.RefusedWithPass {
		chart = h.Ran.Chart()
	}
	ran := settled.Union(chart)
	news := ran.Since(h.Ran)
	onlyLookups := len(news.Without(lookups.HasPath)) == 0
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
	h.Find(ran, now)
	if !rel.Deployed() || s.crashed() {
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
	isAnswered := h.Attempt.Digest != 0 || !rel.Unanswered()
	isAboutTrial := sameAttempt && !forcing && isAnswered
	wasUndone := h.Trial.Undone && rel.Status.Helm.IsRollback
	isDeployed := rel.LastAttemptDeployed() && !owed && !wasUndone
	switch {
	case !h.Trial.Open():
	case isAboutTrial && s.attemptHasFailed(rel):
		h.Trial.Fail()
		h.Trial.Undone = h.Trial.Undone || rel.Undone()
	case newSpec || !sameAttempt || interrupted(o):
		h.Trial.Interrupt()
	case isAboutTrial && isDeployed:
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
	gateMayRefuse := rel.GateClosed() || rel.Outstanding()
	atGate := rel.Gated && ready.FalseBecause(release.ReasonDependencyNotReady) && gateMayRefuse
	unready := ready.Status == "False" && !atGate && !o.DependencyIsHeld
	return rel.Soak() > 0 && (rel.Suspended || unready)
}
