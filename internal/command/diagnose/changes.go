package diagnose

import (
	"maps"
	"slices"

	"github.com/values-watcher/values-watcher/internal/decide/change"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// The records know leaves, and not which of them one commit has brought. So the leaves
// that every member has come equally far with are shown as one change.

// foundChange is leaves, with the part that each member has in them, in the order of their turns.
type foundChange struct {
	leaves change.Set
	parts  []part
}

// part is what one member has made of a leaf. The trial is nil unless that is still open.
type part struct {
	*MemberFacts
	state StepState
	trial *change.Trial
}

// history is the parts of a leaf, as a list from the last member back. Leaves with equal parts share one.
type history struct {
	part
	earlier *history
}

// findChanges returns the changes that some member has yet to get or to prove, or has left unproved.
func findChanges(members []MemberFacts) (changes []foundChange) {
	histories := map[change.Leaf]*history{}
	for i := range members {
		for l := range members[i].openParts() {
			histories[l] = nil
		}
	}
	for i := range members {
		shared := map[history]*history{}
		for l, p := range members[i].parts(histories) {
			next := history{p, histories[l]}
			if shared[next] == nil {
				shared[next] = &next
			}
			histories[l] = shared[next]
		}
	}
	position := map[*history]int{}
	for _, l := range slices.Sorted(maps.Keys(histories)) {
		h := histories[l]
		if _, known := position[h]; !known {
			position[h], changes = len(changes), append(changes, foundChange{parts: h.parts()})
		}
		changes[position[h]].leaves = append(changes[position[h]].leaves, l)
	}
	for i := range changes {
		changes[i].addRunning(members)
	}
	return slices.DeleteFunc(changes, foundChange.isOld)
}

// addRunning adds the members that have all of the change, and no record of a trial of it.
func (c *foundChange) addRunning(members []MemberFacts) {
	if !slices.ContainsFunc(c.leaves, func(l change.Leaf) bool { return l != l.Path() }) {
		return // a member that lacks the removed paths may never have had them
	}
	known := c.parts
	c.parts = nil
	for i := range members {
		m := &members[i]
		if len(known) > 0 && known[0].MemberFacts == m {
			c.parts, known = append(c.parts, known[0]), known[1:]
		} else if !slices.ContainsFunc(c.leaves, func(l change.Leaf) bool { return !m.Record.Given.Shows(l) }) {
			c.parts = append(c.parts, part{MemberFacts: m, state: StepRunning})
		}
	}
}

// isOld reports whether the leaves are only what the members ran before. When the watcher first
// sees a member, it puts all that this runs on a trial that proves nothing, and nobody waits for that.
func (c foundChange) isOld() bool {
	isNews := func(p part) bool { return p.state == StepWaiting || p.trial != nil && !p.trial.NoProof }
	endedBadly := func(p part) bool { return p.state == StepFailed || p.state == StepSuperseded }
	runs := func(p part) bool { return p.state == StepRunning || p.state == StepSoaking }
	return !slices.ContainsFunc(c.parts, isNews) && (slices.ContainsFunc(c.parts, runs) || !slices.ContainsFunc(c.parts, endedBadly))
}

func (h *history) parts() (parts []part) {
	for ; h != nil; h = h.earlier {
		parts = append(parts, h.part)
	}
	slices.Reverse(parts)
	return parts
}

// openParts returns the member's part in each leaf that it is not done with. Of two parts in one leaf, the later counts.
func (m *MemberFacts) openParts() map[change.Leaf]part {
	parts := map[change.Leaf]part{}
	set := func(leaves change.Set, state StepState, trial *change.Trial) {
		for _, l := range leaves {
			parts[l] = part{m, state, trial}
		}
	}
	for _, bar := range m.Record.Dropped {
		if set(bar.Leaves, StepSuperseded, nil); bar.Failed {
			set(bar.Leaves, StepFailed, nil)
		}
	}
	for i := range m.Record.Trials {
		trial := &m.Record.Trials[i]
		set(trial.Leaves, m.stateOf(trial), trial)
	}
	set(m.Pending, StepWaiting, nil)
	return parts
}

func (m *MemberFacts) stateOf(trial *change.Trial) StepState {
	switch {
	case !trial.Since.IsZero():
		return StepSoaking
	case trial.Failed && !m.Standing.UnderWay:
		return StepFailed
	case m.Release.Suspended || m.Release.Deployed() && !m.Standing.Pending():
		return StepRunning
	}
	return StepUpgrading
}

// parts adds those of the group's open leaves that the member has proved.
func (m *MemberFacts) parts(open map[change.Leaf]*history) map[change.Leaf]part {
	parts := m.openParts()
	for _, l := range m.Record.Proved {
		if _, isOpen := open[l]; isOpen && parts[l].state == "" {
			parts[l] = part{MemberFacts: m, state: StepProved}
		}
	}
	return parts
}

// holder returns a member whose values are likely to have the paths.
func (c foundChange) holder() release.Key {
	i := slices.IndexFunc(c.parts, func(p part) bool { return p.state == StepWaiting || p.trial != nil })
	return c.parts[max(i, 0)].Key
}

// isBarred reports whether it is this change for which a halted member waits, or no bar says which.
func (c foundChange) isBarred(waiting *MemberFacts) bool {
	return len(waiting.BarredBy) == 0 || slices.ContainsFunc(waiting.BarredBy, func(bar change.Bar) bool { return slices.ContainsFunc(c.leaves, bar.Leaves.Has) })
}
