package schedule

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/change"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// turn holds a member of a group until those before it have proved its change, and a place is free.
func turn(t *Trigger) *Wait {
	g, self := t.member()
	if g == nil {
		return nil
	}
	urgent := t.Standing.Broken || t.Reverts // it can only get better, so all that counts is the limit
	if !t.Reverts {
		for _, bar := range t.BarsOn(self.Key, t.BarredBy, t.Now) {
			firmness := ofFailure
			if haltedBy(t.WaitOf(bar.By)) == self.Key { // of two that have failed, the halt must not be what gives way
				firmness = ofTrial
			}
			if by := g.members[bar.By]; by != nil && !t.waivesAt(aRelease(bar.By), firmness) { // it is trying the change again
				return t.awaitTrial(g, by, firmness)
			}
		}
	}
	for i := 0; i < len(self.Pending) && !urgent; i++ {
		leaf := g.leaf(self.Pending[i])
		next, tester := t.predecessor(leaf, self), t.tester(self.Pending[i], leaf, self)
		if next != nil {
			return t.after(g, next, cmp.Or(tester, leaf.pending[0]))
		}
		if tester != nil {
			return t.awaitTrial(g, tester, ofTrial)
		}
	}
	return t.awaitPlace(g, self, urgent)
}

// after returns a wait on one member, in words that name another: people want to know who is at the front.
func (t *Trigger) after(g *Group, on, front *member) *Wait {
	wait := &Wait{
		On:  aRelease(on.Key),
		For: fmt.Sprintf("its turn in the rollout %s, after %s (%s)", g.ID.Name, text.Name(front.Key.String()), front.Standing.Stage()),
	}
	if rel, _ := t.cluster.Release(on.Key); rel != nil && rel.Phase() == release.AwaitingDependency {
		_, wait.Fetch = t.dependenciesOf(rel) // what becomes of those shows in no event of the member
		wait.Recheck = t.Now.Add(LinkTTL)
	}
	return wait
}

// awaitTrial returns a wait for a member to prove the change.
func (t *Trigger) awaitTrial(g *Group, m *member, firmness strength) *Wait {
	wait := t.after(g, m, m)
	wait.strength = firmness
	wait.endsByItself = m.Standing.UnderWay || m.Standing.Soaking && !m.Record.AwaitsHelm() && !m.Standing.Broken
	return wait
}

// predecessor returns the nearest member ahead that is to get the leaf first. Each waits on its
// predecessor and not on the front of the line, so that a step of a rollout wakes one member.
func (t *Trigger) predecessor(leaf *leafState, self *member) *member {
	for _, m := range slices.Backward(t.untilDependent(leaf.pending.ahead(self))) {
		wait := t.WaitOf(m.Key)
		inLine := wait == nil && m.Standing.Progress != decide.Requested || wait != nil && wait.row.keepsPlace
		getsFix := m.Standing.Broken && (wait == nil || wait.strength != ofFlux)
		if (inLine || getsFix || m.Wave < self.Wave) && !t.waives(aRelease(m.Key)) && !t.behindFailure(m.Key) {
			return m
		}
	}
	return nil
}

// untilDependent has a release with a window take the place of the first in a line that depends on it. That is a cycle,
// but where the windows are never open together, its waits never show at one time.
func (t *Trigger) untilDependent(ahead line) line {
	if len(t.Release.Calendars()) == 0 {
		return ahead
	}
	if i := slices.IndexFunc(ahead, func(m *member) bool { return t.isNeededBy(m.Key) }); i >= 0 {
		return ahead[:i]
	}
	return ahead
}

// behindFailure reports whether a release waits for another that has failed. It is not going to get the change, for now.
func (t *Trigger) behindFailure(key release.Key) bool {
	if wait := t.WaitOf(key); wait != nil && wait.Refused && wait.On != (Object{}) {
		return true
	}
	// Any other wait, as for a window, may hide that Flux would not start it.
	rel, _ := t.cluster.Release(key)
	if rel == nil || rel.Phase().AtWork() {
		return false
	}
	return (rel.Phase() == release.AwaitingDependency || t.HasUnreadyDependency(rel)) && t.hasDeadDependency(rel)
}

// tester returns a member whose trial of the leaf must end first.
func (t *Trigger) tester(l change.Leaf, leaf *leafState, self *member) *member {
	crowded := len(leaf.trying) >= t.settings.RolloutParallel
	for _, m := range leaf.trying {
		mustEnd := leaf.proofs == 0 || m.Wave < self.Wave || m.Standing.Broken || crowded
		if mustEnd && m != self && !t.hasStopped(m, l) && !t.waivesAt(aRelease(m.Key), ofTrial) {
			return m
		}
	}
	return nil
}

// hasStopped reports whether a member's trial of a leaf has shown nothing, and is not going to for now.
func (t *Trigger) hasStopped(m *member, l change.Leaf) bool {
	if !m.Record.NeverRan(l) { // if it is untested, it was found running
		return m.Untested.Has(l) && !m.Standing.Soaking
	}
	blocked := m.Standing.Progress == decide.Blocked && !m.Standing.UnderWay
	waitsWithIt := t.WaitOf(m.Key) == nil || m.Pending.Has(l) // or else its wait is for a later change
	return blocked || waitsWithIt && t.behindFailure(m.Key) || m.Standing.Suspended && m.Untested.Has(l)
}

// awaitPlace limits how many members are under way at once. Those that wait for a place get one in the order in which they came.
func (t *Trigger) awaitPlace(g *Group, self *member, urgent bool) *Wait {
	taken := len(g.underWay)
	if self.Standing.UnderWay && taken <= t.settings.RolloutParallel { // Flux can start more by itself, as for first installs
		return nil
	}
	position := slices.Index(g.forPlace, self.Key)
	if position < 0 && !urgent {
		position = len(g.forPlace)
	}
	if taken+max(position, 0) < t.settings.RolloutParallel {
		return nil
	}
	return &Wait{forPlace: true, For: fmt.Sprintf("a place in the rollout %s, where %d members go at a time", g.ID.Name, t.settings.RolloutParallel)}
}

// unproven reports whether the member would be the first to run some part of its change.
func (g *Group) unproven(m *member) bool {
	return slices.ContainsFunc(m.Pending, func(l change.Leaf) bool { return g.leaf(l).proofs == 0 })
}
