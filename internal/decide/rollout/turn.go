package rollout

import (
	"sort"

	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// Halt returns the first member that has failed with its current values, if any has.
func (g *Group) Halt() (failed release.Key, halted bool) {
	if len(g.failed) == 0 {
		return release.Key{}, false
	}
	return g.failed[0].Key, true
}

// Front returns the first n members that have a change pending. The caller must not change or keep the slice.
func (g *Group) Front(n int) []Member { return g.pending[:min(n, len(g.pending))] }

// Broken returns the members with a change pending that need not wait for their turn. The same holds for the slice.
func (g *Group) Broken() []Member {
	return g.pending[:sort.Search(len(g.pending), func(i int) bool { return !g.pending[i].Broken })]
}

// Blocker returns a member that one with a change pending must wait for, if there
// is one. It leaves a halt to the caller. Needs reports whether another member
// cannot go before this one, as through dependsOn; that one then lends it its turn.
func (g *Group) Blocker(key release.Key, parallel int, needs func(other release.Key) bool) (blocker Member, blocked bool) {
	// taken counts the places in use, and blocker is the first member that has one.
	taken := 0
	take := func(m Member) {
		if taken++; taken == 1 {
			blocker = m
		}
	}
	for _, m := range g.underWay {
		if m.Key != key {
			take(m)
		}
	}
	if g.members[key].Broken { // it can only get better, so all that counts is the limit
		return blocker, taken >= parallel
	}
	if !g.proven {
		parallel = 1
	}
	ahead, turn, found := g.turnOf(key, parallel, needs)
	if !found {
		return g.pending[0], true
	}
	for _, others := range [][]Member{ahead, g.underWay, g.soaking} {
		if m, found := firstOther(others, key); found && (m.Wave < turn.Wave || m.Broken) && !turn.Broken {
			return m, true
		}
	}
	for _, m := range ahead {
		if !m.UnderWay {
			take(m)
		}
	}
	for i := 0; i < len(g.soaking) && g.soaking[i].Wave <= turn.Wave && taken < parallel; i++ {
		take(g.soaking[i])
	}
	return blocker, taken >= parallel
}

// turnOf finds the turn, among the first few, that is a member's own or is lent to it.
func (g *Group) turnOf(key release.Key, parallel int, needs func(release.Key) bool) (ahead []Member, turn Member, found bool) {
	front := g.Front(parallel)
	for i, m := range front {
		if m.Key == key || needs(m.Key) {
			return front[:i], m, true
		}
	}
	return nil, g.members[key], len(front) == 0
}

func firstOther(members []Member, key release.Key) (Member, bool) {
	for _, m := range members {
		if m.Key != key {
			return m, true
		}
	}
	return Member{}, false
}
