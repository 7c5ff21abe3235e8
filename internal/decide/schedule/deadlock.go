package schedule

import (
	"slices"

	"github.com/values-watcher/values-watcher/internal/decide/change"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// To break a cycle at a halt or a trial sends a change on that is not proved. That is worth it only if the
// failed member can then be mended. Otherwise the cycle stands until a person breaks it.

// mustStand reports whether nobody gives way in a cycle that starts with this wait. It adds the reason to the wait, if people should be warned.
func (t *Trigger) mustStand(wait *Wait, weakest edge, cycle []edge) bool {
	abandoned := slices.IndexFunc(cycle, t.isAbandoned)
	git := slices.IndexFunc(cycle, func(e edge) bool { return e.to.Kind == gitops.KindKustomization })
	switch {
	case wait.Hold == Halted && t.onlyHalts(cycle[1:]):
	case git >= 0 && (abandoned >= 0 || !t.isCorrected(weakest.from, cycle[git].from)): // nothing shows that the commit which waits there is the fix
		wait.For += ", and whose next commit waits in the Kustomization " + text.Name(cycle[git].to.Key.String()) + " for this release to be Ready"
		wait.Stuck = true
	case abandoned == 0:
		wait.For += ", and whose next change waits for this release to be Ready"
		wait.Stuck = true
	case abandoned > 0:
		t.wake(cycle[abandoned].from.Key) // the warning is for that release
	default:
		return false
	}
	return true
}

// onlyHalts reports whether each of the waits is a halt. Members that bar each other's changes do not need each other to go on.
func (t *Trigger) onlyHalts(waits []edge) bool {
	return !slices.ContainsFunc(waits, func(e edge) bool { return e.strength == ofFlux || haltedBy(t.WaitOf(e.from.Key)) != e.to.Key })
}

// isAbandoned reports whether a member waits with values that the other has failed with, and has dropped or is about to.
// Nothing that the other does next can prove those.
func (t *Trigger) isAbandoned(wait edge) bool {
	own, other := t.membersOf(wait.from, wait.to)
	return wait.strength != ofFlux && own != nil && slices.ContainsFunc(other.bars, func(bar change.Bar) bool {
		replaced := func(l change.Leaf) bool { return other.Pending.HasPath(l) || !bar.Until.IsZero() }
		return bar.Failed && slices.ContainsFunc(bar.Leaves, func(l change.Leaf) bool { return own.Pending.Has(l) && !other.Pending.Has(l) && replaced(l) })
	})
}

// isCorrected reports whether a member is no longer to get all of what the other has failed with.
// If the chart is a part of that and stays, other values are no sign of a fix.
func (t *Trigger) isCorrected(held, failed Object) bool {
	own, other := t.membersOf(held, failed)
	return own != nil && slices.ContainsFunc(other.bars, func(bar change.Bar) bool {
		keepsChart := slices.ContainsFunc(bar.Leaves.Chart(), own.Pending.Has)
		return bar.Failed && bar.Until.IsZero() && !keepsChart && slices.ContainsFunc(bar.Leaves, own.Withdrawn.Has)
	})
}

// membersOf returns two members of one group, or nil.
func (t *Trigger) membersOf(a, b Object) (_, _ *member) {
	g := t.groupOf[a.Key]
	if g == nil || a.Kind != release.Kind || b.Kind != release.Kind || g != t.groupOf[b.Key] {
		return nil, nil
	}
	return g.members[a.Key], g.members[b.Key]
}
