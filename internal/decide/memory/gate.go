package memory

import (
	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// Gate keeps the held annotation, with which a member of a rollout keeps Flux's
// own interval from applying a change before its turn. For each change it closes
// the gate once and opens it once, so whoever undoes that has the last word.
type Gate struct {
	// closed and opened say what we did last. Closing stays set if that patch may have landed unseen.
	closed, opened, closing bool
}

func (g *Gate) noteEdit(rel *release.Release) { g.closed, g.opened = rel.Held, false }

func (g *Gate) change(f *decide.Facts, d decide.Decision, awaited bool) (closes, opens bool) {
	rel := f.Release
	wanted := rel.Gated && rel.Policy.Rollout != nil && f.Watched && !rel.Suspended && hasUndelivered(f, d, awaited)
	return wanted && !rel.Held && !g.closed, !wanted && rel.Held && !g.opened && !rel.Deleting
}

// hasUndelivered reports whether there are values for the gate to keep from Flux.
func hasUndelivered(f *decide.Facts, d decide.Decision, awaited bool) bool {
	rel, comparison := f.Release, f.Comparison()
	switch {
	case d.Action == decide.Wait: // nothing is known well enough to open it
		return rel.Held || f.Changed && !f.AsBefore && comparison != values.Equal
	case d.Triggers():
		return d.RunsHelm(f) && comparison != values.Equal
	}
	// The rules do not speak while Flux is on its way to the gate.
	phase := rel.Phase()
	return rel.Held && comparison == values.Different && awaited && (phase == release.Queued || phase.AtWork())
}

// observe notes a gate that an earlier process has closed.
func (g *Gate) observe(rel *release.Release) { g.closed = g.closed || rel.Held && !g.opened }

// Closing takes a patch that is about to close the gate.
func (g *Gate) Closing() { g.closing, g.opened = true, false }

// Written takes a patch that has landed, and has closed or opened the gate.
func (g *Gate) Written(closes bool) { *g = Gate{closed: closes, opened: !closes} }

// MayBeClosed reports whether the release may have the annotation.
func (g *Gate) MayBeClosed(rel *release.Release) bool { return rel.Held || g.closed || g.closing }
