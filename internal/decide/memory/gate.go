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
	// refusedAtGate means that the gate has refused a reconcile since our last trigger, or may have.
	refusedAtGate bool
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
	refuses := rel.GateClosed() && !rel.Suspended
	if refuses && (showsRefusal || foundClosed) {
		g.refusedAtGate = true
	}
}

// addRefusals adds what the status tells of reconciles that the gate has refused.
func (m *Memory) addRefusals(f *decide.Facts, now time.Time) {
	g, rel := m.Gate(), f.Release
	begun := rel.Phase() == release.Preparing && rel.Status.Step == release.StepPrerequisites
	if begun && (rel.NeedsPass() || g.refusedAtGate) {
		f.StatusIsLeftOver = awaitTime(f, m.Timeline.changedAt.Add(refusalTime), now)
	}
	refusedUpgrade := false
	if rel.UpgradeRefused() && !rel.HasPass() {
		refusedUpgrade = awaitTime(f, m.Timeline.changedAt.Add(refusalTime), now)
	}
	refusedReconcile := f.StatusIsLeftOver && !rel.HasPass()
	f.RefusedAtGate = g.refusedAtGate || refusedReconcile || refusedUpgrade
	if rel.UpgradeRefused() && g.admits(f) && !g.triedAt.IsZero() {
		f.RefusedWithPass = awaitTime(f, g.triedAt.Add(refusalTime), now)
	}
}

// lacksPass reports whether there are new values or a new chart, and no pass for them.
func (m *Memory) lacksPass(f *decide.Facts) bool {
	if f.Wanted == nil || unusable(f.Values) || f.Release.NeverAttempted() {
		return false
	}
	newValues := false
	switch f.Comparison() {
	case values.Different:
		// The values of a release that was given an open pass may never have our digest.
		hadOpenPass := m.Staging.history.Attempt.Digest == 0 && len(f.Pending) == 0
		newValues = !hadOpenPass && !f.OwnWrite
	case values.Incomparable:
		newValues = len(f.Pending) > 0 && !f.RefusedWithPass
	default:
	}
	newChart := f.NewChart && f.Release.NeedsPass()
	return (newValues || newChart) && !m.Gate().admits(f)
}

// admits reports whether the release has a pass for its present values and chart. One that is open is for those that it was given for.
func (g *Gate) admits(f *decide.Facts) bool {
	rel := f.Release
	if !rel.HasPass() || rel.Pass.IsOpen() && g.outdated {
		return false
	}
	digests := f.AllValues.ForPass(rel.Status.AttemptedDigest)
	presumablyAdmitted := len(digests) == 0 && !g.outdated
	admitsValues := rel.Pass.Digests == release.Any || slices.ContainsFunc(digests, rel.Pass.AdmitsDigest) || presumablyAdmitted
	admitsChart := !rel.Artifact.Usable() || rel.Pass.AdmitsChart(rel.Artifact.Revision)
	return admitsValues && admitsChart
}

// passFor returns the pass that goes with a trigger. It leaves open only what cannot be foreseen, and only for a change that has waited its turn.
func passFor(f *decide.Facts, d decide.Decision) release.Pass {
	rel := f.Release
	digests := f.AllValues.ForPass(rel.Status.AttemptedDigest)
	pass := release.Pass{Generation: rel.Generation, Revision: rel.Status.Latest.Number, Chart: rel.Status.ChartRevision, Digests: strings.Join(digests, ",")}
	if rel.Upgrading() {
		pass.Revision++
	}
	mayBringUnknownChart := rel.Artifact == nil && d.RunsHelm(f) && !rel.AttemptedSpec()
	switch {
	case f.RefusedWithPass || mayBringUnknownChart:
		pass.Chart = release.Any
	case rel.Artifact.Usable():
		pass.Chart = rel.Artifact.Revision
	}
	// Where the chart is unknown, that is the likely cause of a refusal, so the values stay closed until a second one.
	blamesChart := rel.Artifact == nil && rel.Pass != nil && rel.Pass.Chart != release.Any
	bringsUnknownDigest := len(digests) == 0 && d.RunsHelm(f) && !unusable(f.Values)
	switch {
	case f.RefusedWithPass && !blamesChart || bringsUnknownDigest:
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
	if f.Approved {
		m.Gate().approvalInDoubt = false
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
	if held && rel.NeedsPass() && d.Triggers() {
		g.refusedAtGate = true
	}
	if held || !rel.Gated {
		return held, nil
	}
	return false, m.wantedPass(f, d, goes)
}

// endsApproval reports whether the release has an approval that is used up, or out of date. That must
// not come back to life when its values do. But it may be for an edit of which we have read only a part.
func (g *Gate) endsApproval(f *decide.Facts, d decide.Decision, goes bool) bool {
	usedUp := goes && d.RunsHelm(f)
	editIsWhole := f.Wanted != nil && !f.Debouncing && !f.Sources.Stale()
	outdated := g.approvalInDoubt && editIsWhole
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
	case f.LacksPass && (d.Action != decide.None || rel.NeedsPass()):
		return true
	case rel.MayGetRenamedChart() && !rel.HasPass():
		return true
	case d.Action == decide.Wait: // nothing is known well enough to open it
		return rel.Held
	case d.Triggers(): // anybody's force would render an also-watch source
		staysHeld := rel.Held && !f.RefusedWithPass
		return d.RunsHelm(f) && (f.LookupChanged || staysHeld)
	}
	// Flux would start a change that it has turned back at a time of its own, when it may have failed elsewhere.
	return f.AwaitsDependency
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
	case goes, ownWrite && !g.admits(f): // Flux takes up what a chart has written into its own source at its interval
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
	allAttempted := rel.AttemptedSpec() && !rel.HasNewChart() && !ownWrite
	usedUp := rel.AtRest() && allAttempted
	if usedUp || !g.admits(f) {
		return nil
	}
	return rel.Pass
}

// Written takes a patch that has landed. IsTrigger means that it has asked Flux for a reconcile.
func (g *Gate) Written(changes release.Annotations, isTrigger bool) {
	if isTrigger {
		g.refusedAtGate, g.outdated, g.triedAt = false, false, time.Time{}
	}
	if _, changed := changes[release.ApprovedAnnotation]; changed {
		g.approvalInDoubt = false
	}
}
