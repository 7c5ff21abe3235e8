package memory

import (
	"slices"
	"strings"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// refusalTime is how long a status must stand before it is taken to be left from a reconcile that the gate has refused.
// Flux can record nothing about a refusal, so that is the only sign of one.
const refusalTime = 10 * time.Second

// Gate keeps the two annotations of a staged release's gate. That is closed to anything new by default. A pass opens it for
// one attempt, and held keeps Flux from even beginning a reconcile, so that the status of a release that waits stays as it is.
type Gate struct {
	// pass is the last that the release has shown. Outdated means that its sources or chart have changed since.
	pass     release.Pass
	outdated bool
	// triedAt is when Flux first wrote a status under that pass.
	triedAt time.Time
	// turnedAway is the fact of that name.
	turnedAway bool
	// approvalInDoubt means that a source or the chart has changed since the approval was seen.
	approvalInDoubt bool
}

func (g *Gate) noteEdit(rel *release.Release) {
	g.outdated, g.approvalInDoubt = rel.Pass != nil, rel.Approved != ""
}

// observe takes the next version of the release. The old one is nil at first.
func (g *Gate) observe(old, rel *release.Release, now time.Time) {
	var pass release.Pass
	if rel.Pass != nil {
		pass = *rel.Pass
	}
	switch {
	case pass != g.pass || rel.Pass == nil:
		g.pass, g.outdated, g.triedAt = pass, false, time.Time{}
	case g.triedAt.IsZero() && old != nil && old.Status != rel.Status:
		g.triedAt = now
	}
	// The refusal of a reconcile that has not begun shows nowhere, so one that an earlier process has held may have had many.
	showsRefusal := rel.Phase() == release.AtGate || rel.Unanswered()
	foundClosed := old == nil || !old.Gated
	g.turnedAway = g.turnedAway || rel.GateClosed() && !rel.Suspended && (showsRefusal || foundClosed)
}

// addRefusals adds what the status tells of reconciles that the gate has refused.
func (m *Memory) addRefusals(f *decide.Facts, now time.Time) {
	g, rel := m.Gate(), f.Release
	hasStood := func(since time.Time) bool {
		end := since.Add(refusalTime)
		if now.Before(end) {
			f.Next = Earliest(f.Next, end)
		}
		return !now.Before(end)
	}
	begun := rel.Phase() == release.Preparing && rel.Status.Step == release.StepPrerequisites
	f.BackingOff = begun && (rel.NeedsPass() || g.turnedAway) && hasStood(m.Timeline.changedAt)
	refusedUpgrade := rel.UpgradeRefused() && !rel.HasPass() && hasStood(m.Timeline.changedAt)
	f.TurnedAway = g.turnedAway || f.BackingOff && !rel.HasPass() || refusedUpgrade
	f.Unseen = rel.UpgradeRefused() && admits(g, f) && !g.triedAt.IsZero() && hasStood(g.triedAt)
}

// lacksPass is the fact of that name. The values of a release that was given an open pass may never have our digest.
func (m *Memory) lacksPass(f *decide.Facts) bool {
	if f.Wanted == nil || unusable(f.Values) || f.Release.NeverAttempted() {
		return false
	}
	givenOpenly := m.Staging.history.Attempt.Digest == 0 && len(f.Pending) == 0
	comparison := f.Comparison()
	newValues := comparison == values.Different && !givenOpenly && !f.OwnWrite || comparison == values.Incomparable && len(f.Pending) > 0 && !f.Unseen
	newChart := f.NewChart && f.Release.NeedsPass()
	return (newValues || newChart) && !admits(m.Gate(), f)
}

// admits reports whether the release has a pass for its present values and chart. One that is open is for those that it was given for.
func admits(g *Gate, f *decide.Facts) bool {
	rel := f.Release
	if !rel.HasPass() || rel.Pass.IsOpen() && g.outdated {
		return false
	}
	digests := f.AllValues.ForPass(rel.Status.AttemptedDigest)
	admitsValues := rel.Pass.Digests == release.Any || slices.ContainsFunc(digests, rel.Pass.AdmitsDigest) || len(digests) == 0 && !g.outdated
	return admitsValues && (!rel.Artifact.Usable() || rel.Pass.AdmitsChart(rel.Artifact.Revision))
}

// passFor returns the pass that goes with a trigger. It leaves open only what cannot be foreseen, and only for a change that has waited its turn.
func passFor(f *decide.Facts, d decide.Decision) release.Pass {
	rel := f.Release
	digests := f.AllValues.ForPass(rel.Status.AttemptedDigest)
	pass := release.Pass{Generation: rel.Generation, Revision: rel.Status.Latest.Number, Chart: rel.Status.ChartRevision, Digests: strings.Join(digests, ",")}
	if rel.Upgrading() {
		pass.Revision++
	}
	switch {
	case f.Unseen, rel.Artifact == nil && d.RunsHelm(f) && !rel.AttemptedSpec():
		pass.Chart = release.Any
	case rel.Artifact.Usable():
		pass.Chart = rel.Artifact.Revision
	}
	// Where the chart is unknown, that is the likely cause of a refusal, so the values stay closed until a second one.
	blamesChart := rel.Artifact == nil && rel.Pass != nil && rel.Pass.Chart != release.Any
	switch {
	case f.Unseen && !blamesChart, len(digests) == 0 && d.RunsHelm(f) && !unusable(f.Values):
		pass.Digests = release.Any
	case len(digests) == 0:
		pass.Digests = rel.Status.AttemptedDigest
	}
	return pass
}

// GateChanges returns what the gate's annotations need. If the trigger goes, that is its pass, in the same patch.
func (m *Memory) GateChanges(f *decide.Facts, d decide.Decision, goes bool) release.Annotations {
	rel, changes := f.Release, release.Annotations{}
	if rel.Deleting {
		return changes
	}
	held, pass := m.wantedGate(f, d, goes)
	switch {
	case held && rel.HeldFor != heldFor(rel):
		changes[release.HeldAnnotation] = new(heldFor(rel))
	case !held && rel.Held:
		changes[release.HeldAnnotation] = nil
	}
	switch {
	case pass != nil && (rel.Pass == nil || *rel.Pass != *pass):
		changes[release.PassAnnotation] = new(pass.String())
	case pass == nil && rel.Pass != nil:
		changes[release.PassAnnotation] = nil
	}
	if rel.HasGenerationAnnotation && (goes || d.Action == decide.None) {
		changes[release.GenerationAnnotation] = nil
	}
	if m.Gate().endsApproval(f, d, goes) {
		changes[release.ApprovedAnnotation] = nil
	}
	return changes
}

// wantedGate returns whether the release should be held, or else its pass, if it should have one.
func (m *Memory) wantedGate(f *decide.Facts, d decide.Decision, goes bool) (held bool, pass *release.Pass) {
	g, rel := m.Gate(), f.Release
	if !f.Watched || !rel.Staged() {
		return false, nil
	}
	// Without a gate the annotation only tells people. Behind one it must not outlast a failure, whose fix may come while the watcher is down.
	canHold := rel.NeedsPass() || !rel.Gated && !rel.NeverAttempted()
	held = canHold && !goes && m.holdsChange(f, d)
	g.turnedAway = g.turnedAway || held && rel.NeedsPass() && d.Triggers()
	if held || !rel.Gated {
		return held, nil
	}
	return false, m.wantedPass(f, d, goes)
}

// endsApproval reports whether the release has an approval that is used up, or out of date. That must
// not come back to life when its values do. But it may be for an edit of which we have read only a part.
func (g *Gate) endsApproval(f *decide.Facts, d decide.Decision, goes bool) bool {
	g.approvalInDoubt = g.approvalInDoubt && !f.Approved
	usedUp, outdated := goes && d.RunsHelm(f), g.approvalInDoubt && f.Wanted != nil && !f.Debouncing && !f.Sources.Stale()
	return f.Release.Approved != "" && (usedUp || outdated)
}

// holdsChange reports whether there is a change for the gate to keep from Flux.
func (m *Memory) holdsChange(f *decide.Facts, d decide.Decision) bool {
	rel := f.Release
	switch {
	case rel.Suspended || m.staysBlocked(f):
		return rel.Held
	case f.Values.Cause == values.Encrypted && (f.Changed || rel.Held): // Flux would take these for valid
		return true
	case f.LacksPass && (d.Action != decide.None || rel.NeedsPass()), rel.MayGetRenamedChart() && !rel.HasPass():
		return true
	case d.Action == decide.Wait: // nothing is known well enough to open it
		return rel.Held
	case d.Triggers(): // anybody's force would render an also-watch source
		return d.RunsHelm(f) && (f.LookupChanged || rel.Held && !f.Unseen)
	}
	// Flux would start a change that it has turned back at a time of its own, when it may have failed elsewhere.
	return f.TurnedBack
}

func heldFor(rel *release.Release) string {
	switch {
	case slices.ContainsFunc(rel.Policy.AllProblems(), func(b release.BadSetting) bool { return b.Withholds }):
		return release.HeldForBadSetting
	case rel.HasNewChart() && !rel.MayGetRenamedChart():
		return release.HeldForChart
	}
	return release.HeldQuietly
}

// wantedPass returns the pass that a release which is not held should have, or nil.
func (m *Memory) wantedPass(f *decide.Facts, d decide.Decision, goes bool) *release.Pass {
	rel, g := f.Release, m.Gate()
	ownWrite := f.OwnWrite && f.Comparison() == values.Different && d.Row().UpToDate
	switch {
	case goes, ownWrite && !admits(g, f): // Flux takes up what a chart has written into its own source at its interval
		return new(passFor(f, d))
	case m.Staging.crashed(): // Flux calls it Ready, so the policy cannot tell that it has failed
		pass := rel.OpenPass()
		pass.Generation = release.AnyGeneration
		return &pass
	case rel.Pass == nil:
		return nil
	case rel.Pass.IsOpen() && g.outdated:
		return nil
	case rel.Phase().AtWork() || !d.HadValues(f): // a patch would only conflict with Flux's, or nothing is known
		return rel.Pass
	}
	used := rel.AtRest() && rel.AttemptedSpec() && !rel.HasNewChart() && !ownWrite
	if used || !admits(g, f) {
		return nil
	}
	return rel.Pass
}

// Written takes a patch that has landed. IsTrigger means that it has asked Flux for a reconcile.
func (g *Gate) Written(changes release.Annotations, isTrigger bool) {
	if isTrigger {
		g.turnedAway, g.outdated, g.triedAt = false, false, time.Time{}
	}
	if _, changed := changes[release.ApprovedAnnotation]; changed {
		g.approvalInDoubt = false
	}
}
