package plan

import (
	"cmp"
	"slices"

	"github.com/values-watcher/values-watcher/internal/decide/change"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// seat is a member in the order of turns, with its verdict so far.
type seat struct {
	Verdict
	// wave is its own, or an earlier one if a member of that needs it.
	wave int32
	// passed is Passed, or the turn that an earlier watcher may yet turn into a pass.
	passed change.Set
	// halts are the bars on its change, each with the leaves that hit it.
	halts []change.Bar
}

// Compare is the order of two members, unless Flux has another.
func Compare(a, b *release.Release) int {
	return cmp.Or(cmp.Compare(a.Policy.Rollout.Wave, b.Policy.Rollout.Wave), release.CompareKeys(a.Key, b.Key))
}

// seatAll puts the members in order: by wave and name, and each after all that it needs.
func (p *planner) seatAll() {
	seats := make([]seat, len(p.Members))
	for i, m := range slices.SortedFunc(slices.Values(p.Members), func(a, b *Member) int {
		return cmp.Or(cmp.Compare(a.Wave, b.Wave), release.CompareKeys(a.Key, b.Key))
	}) {
		seats[i] = seat{Verdict: Verdict{Member: m, Ties: m.History.Ties}, passed: m.Passed}
		p.seats[m.Key] = &seats[i]
	}
	visited := make(map[gitops.Ref]bool, len(seats))
	for i := range seats {
		p.walk(Ref(seats[i].Key), visited, func(ref gitops.Ref) {
			s := p.seats[ref.Key]
			if s != nil && ref.Kind == release.Kind {
				s.wave, p.order = seats[i].Wave, append(p.order, s)
			}
		})
	}
}

// walk visits all that an object needs, and then the object.
func (p *planner) walk(from gitops.Ref, visited map[gitops.Ref]bool, visit func(gitops.Ref)) {
	if visited[from] {
		return
	}
	visited[from] = true
	for _, next := range p.Needs(from) {
		p.walk(next, visited, visit)
	}
	visit(from)
}

// needs reports whether Flux lets a release get on only after a member, and that member is not Ready.
func (p *planner) needs(key release.Key, s *seat) bool {
	if !s.Unready {
		return false
	}
	if p.needed[key] == nil {
		p.needed[key] = map[gitops.Ref]bool{}
		p.walk(Ref(key), p.needed[key], func(gitops.Ref) {})
	}
	return p.needed[key][Ref(s.Key)]
}
