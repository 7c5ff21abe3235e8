package schedule

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/change"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// maxLeftBehind bounds the bars that a group keeps of members that are gone.
const maxLeftBehind = 256

// Member is what a group knows of one release.
type Member struct {
	Key      release.Key
	Wave     int32
	Standing decide.Standing
	// Unread means that its record has yet to be read.
	Unread bool
	Record change.Record
	// Pending is the change that it has not been given. Reserved means that a patch which gives it may be on its way.
	Pending  change.Set
	Reserved bool
	// Untested is the leaves of its trials that it has not put to any test.
	Untested change.Set
	// Withdrawn is the leaves that it was to get, or has tried, and is no longer to have.
	Withdrawn change.Set
}

// member is a Member as the group's indexes hold it.
type member struct {
	Member
	trying  change.Set
	bars    []change.Bar
	version uint32
}

// compare is the order of turns. A broken member goes first, since its change may be its fix.
func compare(a, b *member) int {
	rank := func(m *member) int {
		if m.Standing.Broken {
			return 0
		}
		return 1
	}
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Wave, b.Wave), release.CompareKeys(a.Key, b.Key))
}

// line is members in the order of their turns.
type line []*member

// ahead returns those whose turn comes before a member's.
func (l line) ahead(m *member) line {
	i, _ := slices.BinarySearchFunc(l, m, compare)
	return l[:i]
}

func (l *line) set(m *member, in bool) {
	switch i, found := slices.BinarySearchFunc(*l, m, compare); {
	case in && !found:
		*l = slices.Insert(*l, i, m)
	case !in && found:
		*l = slices.Delete(*l, i, i+1)
	}
}

// leafState is how one leaf stands in a group.
type leafState struct {
	pending, trying line
	proofs          int
}

// Group is a staged rollout. It indexes its members by leaf, so that a question about a turn does not read them all.
type Group struct {
	ID                                      release.GroupID
	scheduler                               *Scheduler
	members                                 map[release.Key]*member
	leaves                                  map[change.Leaf]*leafState
	all, underWay, unread, blocked, barring line
	// leftBehind is the bars of members that are gone.
	leftBehind []change.Bar
	// forPlace is the members that lack only a place, in the order in which they are served.
	forPlace []release.Key
	// halts has the members that are halted, by the release that halts them.
	halts  index[release.Key]
	stages map[decide.Stage]int
}

// GroupOf returns a release's group, or nil.
func (s *Scheduler) GroupOf(key release.Key) *Group { return s.groupOf[key] }

// SetMember puts a release into a group, or updates it there. It must have left any other.
func (s *Scheduler) SetMember(id release.GroupID, m Member) {
	g := s.groups[id]
	if g == nil {
		g = &Group{
			ID: id, scheduler: s, members: map[release.Key]*member{}, leaves: map[change.Leaf]*leafState{},
			halts: index[release.Key]{}, stages: map[decide.Stage]int{},
		}
		s.groups[id] = g
	}
	s.groupOf[m.Key] = g
	g.set(m)
}

// Leave takes a release out of its group. It is not known yet whether it has been deleted, so its bars stay behind.
func (s *Scheduler) Leave(key release.Key, now time.Time) {
	g := s.groupOf[key]
	if g == nil {
		return
	}
	s.Forget(key)
	// Those that it has halted are in line again until their next reconcile, or a later wave could pass them meanwhile.
	for _, halted := range slices.SortedFunc(maps.Keys(g.halts[key]), release.CompareKeys) {
		g.noteWait(halted, s.entries[halted].wait, nil, false)
		s.unlist(halted, s.entries[halted])
		s.wake(halted)
	}
	m := g.members[key]
	g.list(m, false)
	delete(g.members, key)
	if delete(s.groupOf, key); len(g.members) == 0 {
		delete(s.groups, g.ID)
	}
	g.leftBehind = append(g.leftBehind, m.Record.LeftBehind(key, m.Untested, now)...)
	g.leftBehind = g.leftBehind[max(len(g.leftBehind)-maxLeftBehind, 0):]
	g.servePlaces()
}

// Reserve counts a member as under way from the moment that it is let go, before its patch has landed.
// If that fails, the member's next SetMember undoes it.
func (s *Scheduler) Reserve(key release.Key) {
	if g := s.groupOf[key]; g != nil {
		m := g.members[key].Member
		m.Reserved = true
		g.set(m)
	}
}

func (g *Group) set(m Member) {
	m.Standing.UnderWay = m.Standing.UnderWay || m.Reserved
	m.Record.BarredBy = nil // those are the other members' own
	old := g.members[m.Key]
	if old != nil && reflect.DeepEqual(old.Member, m) {
		return
	}
	next := &member{Member: m, trying: m.Record.Trying(), bars: m.Record.Bars(m.Key)}
	if m.Reserved {
		next.trying = next.trying.Union(m.Pending)
	}
	if old != nil {
		next.version = old.version + 1
		g.list(old, false)
	}
	g.members[m.Key] = next
	g.list(next, true)
	g.leftBehind = change.Lift(g.leftBehind, func(bar change.Bar, l change.Leaf) bool { return bar.By == m.Key && m.Record.Runs(l) })
	if old != nil && old.Standing.UnderWay != m.Standing.UnderWay {
		g.servePlaces()
	}
	if old == nil || !reflect.DeepEqual(old.bars, next.bars) {
		g.wakeBarred(next.bars)
	}
}

// list adds a member to the indexes, or takes it out of them.
func (g *Group) list(m *member, in bool) {
	count := -1
	if in {
		count = 1
	}
	g.stages[m.Standing.Stage()] += count
	g.all.set(m, in)
	g.underWay.set(m, in && m.Standing.UnderWay)
	g.unread.set(m, in && m.Unread)
	g.blocked.set(m, in && m.Standing.Progress == decide.Blocked)
	g.barring.set(m, in && len(m.bars) > 0)
	g.editLeaves(m.Pending, func(s *leafState) { s.pending.set(m, in && !m.Reserved) })
	g.editLeaves(m.trying, func(s *leafState) { s.trying.set(m, in) })
	g.editLeaves(m.Record.Proved, func(s *leafState) { s.proofs += count })
}

func (g *Group) editLeaves(leaves change.Set, edit func(*leafState)) {
	for _, l := range leaves {
		s := g.leaf(l)
		if edit(s); len(s.pending) == 0 && len(s.trying) == 0 && s.proofs == 0 {
			delete(g.leaves, l)
		} else {
			g.leaves[l] = s
		}
	}
}

func (g *Group) leaf(l change.Leaf) *leafState { return cmp.Or(g.leaves[l], &leafState{}) }

// pendingWith returns the members that are yet to get some leaf of the bars.
func (g *Group) pendingWith(bars []change.Bar) map[release.Key]bool {
	found := map[release.Key]bool{}
	for _, bar := range bars {
		for _, l := range bar.Leaves {
			for _, m := range g.leaf(l).pending {
				if m.Key != bar.By {
					found[m.Key] = true
				}
			}
		}
	}
	return found
}

// wakeBarred tells the members of a new halt. Most of them wait on the member before them, and would not hear of it.
func (g *Group) wakeBarred(bars []change.Bar) {
	for key := range g.pendingWith(bars) {
		g.scheduler.wake(key)
	}
}

// noteWait keeps the line for a place, and the halts. The group may be nil.
func (g *Group) noteWait(key release.Key, old, next *Wait, urgent bool) {
	if g == nil {
		return
	}
	switch was, is := old != nil && old.forPlace, next != nil && next.forPlace; {
	case was && !is:
		g.forPlace = slices.DeleteFunc(g.forPlace, func(other release.Key) bool { return other == key })
		g.servePlaces()
	case is && !was && urgent:
		g.forPlace = slices.Insert(g.forPlace, 0, key)
	case is && !was:
		g.forPlace = append(g.forPlace, key)
	}
	was, is := haltedBy(old), haltedBy(next)
	if was == is {
		return
	}
	// The release that halts the others warns of that, and takes the warning back.
	if g.halts.remove(was, key); was.Name != "" && g.halts[was] == nil {
		g.scheduler.wake(was)
	}
	if is.Name != "" {
		if g.halts.add(is, key); len(g.halts[is]) == 1 {
			g.scheduler.wake(is)
		}
	}
}

func haltedBy(wait *Wait) release.Key {
	if wait == nil || wait.Hold != Halted {
		return release.Key{}
	}
	return wait.On.Key
}

// servePlaces wakes as many of the members that wait for a place as there are places.
func (g *Group) servePlaces() {
	free := max(g.scheduler.settings.RolloutParallel-len(g.underWay), 0)
	for _, key := range g.forPlace[:min(free, len(g.forPlace))] {
		g.scheduler.wake(key)
	}
}

// Size returns how many members there are.
func (g *Group) Size() int { return len(g.members) }

// Members returns them in the order of their turns.
func (g *Group) Members() []Member {
	all := make([]Member, len(g.all))
	for i, m := range g.all {
		all[i] = m.Member
	}
	return all
}

// Spared returns how many members a release keeps a change from. It is 0 unless it halts one.
func (g *Group) Spared(by release.Key) int {
	if g == nil || len(g.halts[by]) == 0 {
		return 0
	}
	return max(len(g.halts[by]), len(g.pendingWith(g.members[by].bars)))
}

// MayHalt reports whether a member has bars that another may be about to meet.
func (g *Group) MayHalt(by release.Key) bool {
	if g == nil || len(g.members[by].bars) == 0 {
		return false
	}
	return len(g.unread) > 0 || len(g.pendingWith(g.members[by].bars)) > 0
}

// Figures is a group in numbers.
type Figures struct {
	Members map[decide.Stage]int
	// HaltedBy is the releases that keep a change from others.
	HaltedBy []release.Key
}

// Figures returns nil for a group that has no member left.
func (g *Group) Figures() *Figures {
	if len(g.members) == 0 {
		return nil
	}
	return &Figures{Members: maps.Clone(g.stages), HaltedBy: slices.Collect(maps.Keys(g.halts))}
}
