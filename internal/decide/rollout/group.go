// Package rollout says whose turn it is in a group of releases that take a change
// in stages. It has no client and no clock. Nothing in it is stored: a watcher that
// starts builds each group again from the releases.
package rollout

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// ID names a group. The namespace is "" for one that spans namespaces.
type ID struct{ Namespace, Name string }

// IDOf returns a release's group, if it has one whose name can be read.
func IDOf(rel *release.Release, perNamespace bool) (id ID, member bool) {
	if r := rel.Policy.Rollout; r != nil {
		id.Name = r.Group
	}
	if perNamespace {
		id.Namespace = rel.Key.Namespace
	}
	return id, id.Name != ""
}

func (id ID) String() string {
	if id.Namespace == "" {
		return id.Name
	}
	return id.Namespace + "/" + id.Name
}

// Member is where one release stands. A suspended one has only its key.
type Member struct {
	Key  release.Key
	Wave int32
	// Edits changes whenever one of its sources does.
	Edits uint32

	// Pending means that it has a change that Flux is not at work on. Unsettled
	// means that it may have: its sources are unread, or within the debounce.
	Pending, Unsettled bool
	// UnderWay means that Flux has a change of it in hand.
	UnderWay bool
	// Failed means that it has failed with its current values, and Broken that it has with these or earlier ones.
	Failed, Broken bool
	// Ready is as dependsOn demands, and Soaking means that it has not been so for its soak time yet.
	Ready, Soaking bool
}

// Stage sums a member up, for people.
type Stage string

// The stages.
const (
	StageFailed   Stage = "failed"
	StageUnderWay Stage = "under-way"
	StagePending  Stage = "pending"
	StageSoaking  Stage = "soaking"
	StageDone     Stage = "done"
)

// Stages lists every Stage.
func Stages() []Stage {
	return []Stage{StageFailed, StageUnderWay, StagePending, StageSoaking, StageDone}
}

// Stage returns the first stage that fits.
func (m Member) Stage() Stage {
	switch {
	case m.Failed:
		return StageFailed
	case m.UnderWay:
		return StageUnderWay
	case m.Pending:
		return StagePending
	case m.Soaking:
		return StageSoaking
	}
	return StageDone
}

// compare is the order of turns. A broken member goes first, since its change may be its fix.
func compare(a, b Member) int {
	if a.Broken != b.Broken {
		if a.Broken {
			return -1
		}
		return 1
	}
	return cmp.Or(cmp.Compare(a.Wave, b.Wave), release.CompareKeys(a.Key, b.Key))
}

// line is members in the order of their turns.
type line []Member

// update takes a member's old and new state, and whether each belongs in the line.
func (l *line) update(old Member, was bool, next Member, is bool) {
	if i, found := slices.BinarySearchFunc(*l, old, compare); was && found {
		*l = slices.Delete(*l, i, i+1)
	}
	if is {
		i, _ := slices.BinarySearchFunc(*l, next, compare)
		*l = slices.Insert(*l, i, next)
	}
}

// Group is not safe for concurrent use. It keeps its members in lines, so that
// a question about a turn reads the first few of each and not the whole group.
type Group struct {
	members                                       map[release.Key]Member
	pending, underWay, soaking, failed, unsettled line
	stages                                        map[Stage]int

	// leaders holds the members that have been let go since the last edit. Proven
	// means that one of them has come through, so that the rest need not go one by one.
	leaders map[release.Key]bool
	proven  bool
}

// NewGroup returns a group with no members.
func NewGroup() *Group {
	return &Group{members: map[release.Key]Member{}, stages: map[Stage]int{}, leaders: map[release.Key]bool{}}
}

// Set adds or updates a member, and reports whether that changed anything.
func (g *Group) Set(m Member) (changed bool) {
	old, known := g.members[m.Key]
	if known && old == m {
		return false
	}
	if known {
		g.stages[old.Stage()]--
	}
	g.stages[m.Stage()]++
	g.members[m.Key] = m
	g.updateLines(old, m)
	switch {
	case old.Edits != m.Edits || len(g.pending) == 0 && len(g.underWay) == 0:
		g.proven = false
		clear(g.leaders)
	case g.leaders[m.Key] && m.Ready && m.Stage() == StageDone:
		g.proven = true
	}
	return true
}

// Remove takes a member out.
func (g *Group) Remove(key release.Key) {
	if old, known := g.members[key]; known {
		g.stages[old.Stage()]--
		g.updateLines(old, Member{})
		delete(g.members, key)
		delete(g.leaders, key)
	}
}

func (g *Group) updateLines(old, next Member) {
	g.pending.update(old, old.Pending, next, next.Pending)
	g.underWay.update(old, old.UnderWay, next, next.UnderWay)
	g.soaking.update(old, old.Soaking, next, next.Soaking)
	g.failed.update(old, old.Failed, next, next.Failed)
	g.unsettled.update(old, old.Unsettled, next, next.Unsettled)
}

// Reserve counts a member as under way from the moment that it is let go, before its patch has landed.
func (g *Group) Reserve(key release.Key) {
	m := g.members[key]
	m.UnderWay = true
	g.Set(m)
	g.leaders[key] = true
}

// Member returns one member.
func (g *Group) Member(key release.Key) (Member, bool) {
	m, known := g.members[key]
	return m, known
}

// Keys returns all the members, in no order.
func (g *Group) Keys() iter.Seq[release.Key] { return maps.Keys(g.members) }

// Size returns how many members there are.
func (g *Group) Size() int { return len(g.members) }

// Started reports whether a member has come through with the present change.
func (g *Group) Started() bool { return g.proven }

// Progress is a group in figures.
type Progress struct {
	Members map[Stage]int
	// HaltedBy is the failed member that keeps a change from Spared others, or zero.
	HaltedBy release.Key
	Spared   int
}

// Progress returns the figures.
func (g *Group) Progress() Progress {
	p := Progress{Members: maps.Clone(g.stages)}
	broken := len(g.Broken())
	if failed, halted := g.Halt(); halted && len(g.pending) > broken {
		p.HaltedBy, p.Spared = failed, len(g.pending)-broken
	}
	return p
}

// Settled reports whether it is known of every member whether it has a change.
func (g *Group) Settled() bool { return len(g.unsettled) == 0 }
