package memory

import (
	"strconv"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// Gate keeps the annotations with which a staged release keeps Flux's own interval from applying a change
// before its turn. For each change it closes the gate once and opens it once, so whoever undoes that has the last word.
type Gate struct {
	// closed and opened say what we last did to the held annotation. Closing stays set if a patch may have landed unseen.
	closed, opened, closing bool
	// editedAsleep means that a source has changed while the release is suspended.
	editedAsleep bool
	// approvalInDoubt means that a source has changed since the approval was seen.
	approvalInDoubt bool
	// written is the generation that we last wrote into its annotation, or removed.
	written int64
}

// removed is the value of Gate.written once the annotation has been taken away.
const removed = -1

func (g *Gate) noteEdit(rel *release.Release) {
	g.closed, g.opened, g.editedAsleep, g.approvalInDoubt = rel.Held, false, rel.Suspended, rel.Approved != ""
}

// observe notes a gate that an earlier process has closed.
func (g *Gate) observe(rel *release.Release) {
	g.closed, g.editedAsleep = g.closed || rel.Held && !g.opened, g.editedAsleep && rel.Suspended
}

// hasOpened reports whether we have already opened the gate at which the release stands.
func (g *Gate) hasOpened(rel *release.Release) bool {
	if rel.SpecHeld() {
		return g.written == rel.Generation
	}
	return g.opened
}

// GateChanges returns what the gate's annotations need. If the trigger goes, that is to open the gate in the same patch.
func (m *Release) GateChanges(f *decide.Facts, d decide.Decision, goes bool) release.Annotations {
	g, rel, changes := m.Gate(), f.Release, release.Annotations{}
	if rel.Deleting {
		return changes
	}
	// The annotations are kept on a release with no gate too, since the admission policy may give it one with any write.
	staged := f.Watched && rel.Staged() && !rel.NeverAttempted()
	g.setHeld(changes, rel, staged && !goes && m.hasUndelivered(f, d), goes)
	g.setGeneration(changes, f, staged, goes)
	// An approval must not come back to life when its values do. But it may be for an edit of which we have read only a part.
	g.approvalInDoubt = g.approvalInDoubt && !f.Approved
	usedUp, outdated := goes && d.RunsHelm(f), g.approvalInDoubt && f.Wanted != nil && !f.Debouncing && !f.Sources.Stale()
	if rel.Approved != "" && (usedUp || outdated) {
		changes[release.ApprovedAnnotation] = nil
	}
	return changes
}

func (g *Gate) setHeld(changes release.Annotations, rel *release.Release, wanted, goes bool) {
	switch {
	case wanted && !rel.Held && !g.closed:
		changes[release.HeldAnnotation], g.closing, g.opened = new("true"), true, false
	case !wanted && rel.Held && (goes || !g.opened):
		changes[release.HeldAnnotation] = nil
	}
}

// setGeneration keeps the annotation by which the admission policy adds and removes the gate.
// That makes a new generation, which can cancel a running action, so it waits for Flux to finish.
func (g *Gate) setGeneration(changes release.Annotations, f *decide.Facts, staged, goes bool) {
	rel := f.Release
	busy := rel.Phase().AtWork()
	if !staged {
		if rel.PassingGeneration != 0 && g.written != removed && (!busy || rel.SpecHeld()) {
			changes[release.GenerationAnnotation] = nil
		}
		return
	}
	onlyCatchesUp := !rel.SpecHeld() && g.written != rel.Generation && !busy && !f.Unread && !rel.Suspended
	if rel.PassingGeneration != rel.Generation && (goes || onlyCatchesUp) {
		changes[release.GenerationAnnotation], g.closing = new(strconv.FormatInt(rel.Generation, 10)), true
	}
}

// hasUndelivered reports whether there are values for the gate to keep from Flux.
func (m *Release) hasUndelivered(f *decide.Facts, d decide.Decision) bool {
	rel, comparison := f.Release, f.Comparison()
	switch {
	case rel.Suspended: // Flux reads the values as soon as it is resumed
		return rel.Held || m.Gate().editedAsleep && rel.Gated && !rel.GatesSpec
	case f.Values.Cause == values.Encrypted && (f.Changed || rel.Held): // Flux would take these for valid
		return true
	case f.Restless: // a closed gate would keep it from ever being Ready, and protect nobody
		return false
	case m.staysBlocked(f):
		return rel.Held
	case d.Action == decide.Wait: // nothing is known well enough to open it
		return rel.Held || comparison == values.Different || f.Changed && !f.AsBefore && comparison != values.Equal
	case d.Triggers():
		return d.RunsHelm(f) && (comparison != values.Equal || f.Unrun)
	}
	// Flux would start a change that it has turned back at a time of its own, when it may have failed elsewhere.
	return f.TurnedBack || m.isBoundForGate(f)
}

// isBoundForGate reports whether Flux has a reconcile in hand that is going to end at the closed gate. No rule calls for a trigger meanwhile.
func (m *Release) isBoundForGate(f *decide.Facts) bool {
	phase := f.Release.Phase()
	return f.Release.Held && f.Comparison() == values.Different && m.Baseline.answer == awaited && (phase == release.Queued || phase.AtWork())
}

// Written takes a patch that has landed on this version of the release.
func (g *Gate) Written(changes release.Annotations, on *release.Release) {
	if value, changed := changes[release.HeldAnnotation]; changed {
		g.closed, g.opened, g.closing = value != nil, value == nil, false
	}
	if value, changed := changes[release.GenerationAnnotation]; value != nil {
		g.written = on.Generation
	} else if changed {
		g.written = removed
	}
	if _, changed := changes[release.ApprovedAnnotation]; changed {
		g.approvalInDoubt = false
	}
}

// MayBeSet reports whether the release may have one of the annotations.
func (g *Gate) MayBeSet(rel *release.Release) bool {
	return rel.Held || rel.PassingGeneration != 0 || g.closed || g.closing
}
