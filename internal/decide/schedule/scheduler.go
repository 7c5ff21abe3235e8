package schedule

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// Noticeable is how long a hold may last before it is reported.
const Noticeable = 5 * time.Second

// Scheduler keeps every trigger that waits, and what it waits on. It is not safe for concurrent use.
type Scheduler struct {
	settings *decide.Settings
	cluster  Cluster
	// wake has a release reconciled. It must not call back.
	wake func(release.Key)

	entries map[release.Key]*entry
	// waiters has the releases that wait on each object.
	waiters index[Object]
	// applied has the waiting releases that have a gate or are not Ready, by the Kustomization that applies them.
	applied index[release.Key]
	groups  map[release.GroupID]*Group
	groupOf map[release.Key]*Group
}

// entry is how one release's pending trigger has been held.
type entry struct {
	// wait is the present one, or nil once the trigger has been let go. Saw is how it found the release that it waits on.
	wait *Wait
	saw  sight
	// earlier has the last wait of each hold that has not been seen to end.
	earlier  map[Hold]Wait
	reported []Hold
	// waived has the waits that have given way in a cycle, for the edit whose debounce ended at quietAt. Cycles describes those.
	waived  map[Object]strength
	cycles  []string
	quietAt time.Time
	// readsUpTo is the time up to which the events of other releases' sources must have been read.
	readsUpTo time.Time
	appliedBy *release.Key
}

// sight is all that a wait can depend on in another release.
type sight struct {
	decide.Standing
	staleSince                            time.Time
	generation                            int64
	ready, awaiting, outstanding, refused bool
	chartIsComing                         bool
	hold                                  Hold
	group                                 *Group
	memberVersion                         uint32
}

// index holds a set of releases under each key.
type index[K comparable] map[K]map[release.Key]bool

func (ix index[K]) add(under K, key release.Key) {
	if ix[under] == nil {
		ix[under] = map[release.Key]bool{}
	}
	ix[under][key] = true
}

func (ix index[K]) remove(under K, key release.Key) {
	if delete(ix[under], key); len(ix[under]) == 0 {
		delete(ix, under)
	}
}

// New returns a scheduler in which nothing waits.
func New(settings *decide.Settings, cluster Cluster, wake func(release.Key)) *Scheduler {
	return &Scheduler{
		settings: settings, cluster: cluster, wake: wake,
		entries: map[release.Key]*entry{}, waiters: index[Object]{}, applied: index[release.Key]{},
		groups: map[release.GroupID]*Group{}, groupOf: map[release.Key]*Group{},
	}
}

// Answer is what the scheduler says to a trigger.
type Answer struct {
	// Wait is nil if the trigger may go. The caller must then Reserve its place before it asks again for any release.
	Wait *Wait
	// Outwaited is what the holds that have run out were for. Cycles describes those that were broken here, each once.
	Outwaited, Cycles []string
}

// Admit tries each hold in turn, up to the first that has the trigger wait.
func (s *Scheduler) Admit(t *Trigger) (a Answer) {
	key := t.Release.Key
	e := s.entries[key]
	if e == nil {
		e = &entry{}
		s.entries[key] = e
	}
	if !t.QuietAt.Equal(e.quietAt) {
		e.quietAt, e.waived, e.readsUpTo = t.QuietAt, nil, time.Time{}
		if e.wait != nil && e.wait.row.Planned {
			e.restartBoundsAfter(e.wait.Hold)
		}
	}
	// What protects a release gives way only for as long as the cycle stands, so that is looked for each time.
	maps.DeleteFunc(e.waived, func(_ Object, s strength) bool { return s >= ofTrial })
	e.readsUpTo = cmp.Or(e.readsUpTo, t.Now)
	t.Scheduler, t.entry = s, e
	kind := t.kind()
	for i := range holds {
		wait := t.try(&holds[i], kind)
		if wait == nil {
			continue
		}
		if wait.ranOut(t.Now) {
			a.Outwaited = append(a.Outwaited, wait.For)
			continue
		}
		if wait.Until.IsZero() {
			e.restartBoundsAfter(wait.Hold)
		}
		a.Wait, a.Outwaited = wait, nil
		break
	}
	if !t.awaitsRead {
		e.readsUpTo = time.Time{}
	}
	s.setWait(t.Release, a.Wait, kind&(aFix|aRevert) != 0)
	a.Cycles, e.cycles = e.cycles, nil
	return a
}

// restartBoundsAfter keeps a wait that can last for days from using up the bounds of the holds after it.
// A window does that only for a new edit: one that is shorter than a bound would otherwise never deliver.
func (e *entry) restartBoundsAfter(hold Hold) {
	for i := len(holds) - 1; holds[i].Name != hold; i-- {
		delete(e.earlier, holds[i].Name)
	}
}

// try checks one hold. Its clock runs for as long as it holds without a break.
func (t *Trigger) try(row *Row, kind pass) *Wait {
	e := t.entry
	t.row, t.last = row, e.earlier[row.Name]
	delete(e.earlier, row.Name)
	var bound time.Duration
	if row.bound != nil {
		bound = row.bound(t.settings)
	}
	if row.passes&kind != 0 || row.bound != nil && bound == 0 {
		return nil
	}
	wait := t.checkPastCycles()
	if wait == nil {
		return nil
	}
	wait.bound = cmp.Or(wait.bound, bound)
	// A wait with no bound does not use up the bound of the next. One for Flux does, or a dependency that is Ready by turns would never be outwaited.
	boundBegins := wait.bound != 0 && t.last.bound == 0 && t.last.strength != ofFlux
	if wait.Since = t.last.Since; wait.Since.IsZero() || boundBegins {
		wait.Since = t.Now
	}
	if wait.bound != 0 {
		wait.Until = wait.Since.Add(wait.bound)
	}
	if e.earlier == nil {
		e.earlier = map[Hold]Wait{}
	}
	e.earlier[row.Name] = Wait{Since: wait.Since, Until: wait.Until, bound: wait.bound, strength: wait.strength, commits: wait.commits}
	return wait
}

// setWait replaces what a release waits on. One that is urgent goes to the front of those that wait for a place.
func (s *Scheduler) setWait(rel *release.Release, wait *Wait, urgent bool) {
	e := s.entries[rel.Key]
	old := e.wait
	s.unlist(rel.Key, e)
	if wait != nil {
		kept := *wait
		kept.Fetch, kept.Reread = nil, nil // they can be long, and are for the caller alone
		e.wait, e.saw = &kept, s.look(wait.On)
		s.waiters.add(wait.On, rel.Key)
		if (rel.Gated || !rel.Ready()) && rel.AppliedBy != nil {
			e.appliedBy = rel.AppliedBy
			s.applied.add(*e.appliedBy, rel.Key)
		}
	}
	s.groupOf[rel.Key].noteWait(rel.Key, old, e.wait, urgent)
}

func (s *Scheduler) unlist(key release.Key, e *entry) {
	if e.wait != nil {
		s.waiters.remove(e.wait.On, key)
	}
	if e.appliedBy != nil {
		s.applied.remove(*e.appliedBy, key)
	}
	e.wait, e.appliedBy = nil, nil
}

// Forget drops a release's trigger, which has landed or is no longer called for.
func (s *Scheduler) Forget(key release.Key) {
	if e := s.entries[key]; e != nil {
		s.groupOf[key].noteWait(key, e.wait, nil, false)
		s.unlist(key, e)
		delete(s.entries, key)
	}
}

// WaitOf returns what a release's pending trigger last had to wait for, or nil. The caller must not change it.
func (s *Scheduler) WaitOf(key release.Key) *Wait {
	if e := s.entries[key]; e != nil {
		return e.wait
	}
	return nil
}

// TakeReport reports whether a release's wait should be announced now: once for each hold, and only if it lasts.
// If it is too early for that, at is when to ask again.
func (s *Scheduler) TakeReport(key release.Key, now time.Time) (due bool, at time.Time) {
	e := s.entries[key]
	if e == nil || e.wait == nil || slices.Contains(e.reported, e.wait.Hold) {
		return false, time.Time{}
	}
	if at = e.wait.Since.Add(Noticeable); now.Before(at) {
		return false, at
	}
	e.reported = append(e.reported, e.wait.Hold)
	return true, time.Time{}
}

func (s *Scheduler) look(on Object) (seen sight) {
	if on.Kind != release.Kind {
		return seen
	}
	seen.Standing, seen.staleSince = s.cluster.Standing(on.Key)
	if rel, _ := s.cluster.Release(on.Key); rel != nil {
		seen.generation, seen.ready, seen.outstanding = rel.Generation, rel.Ready(), rel.Outstanding()
		seen.awaiting, seen.chartIsComing = rel.Phase() == release.AwaitingDependency, s.chartIsComing(on.Key)
	}
	if wait := s.WaitOf(on.Key); wait != nil {
		seen.hold, seen.refused = wait.Hold, wait.Refused
	}
	if seen.group = s.groupOf[on.Key]; seen.group != nil {
		seen.memberVersion = seen.group.members[on.Key].version
	}
	return seen
}

// ReleaseChanged wakes the releases for which another's state is news. Call it after anything that can change that.
func (s *Scheduler) ReleaseChanged(key release.Key) {
	if waiting := s.waiters[aRelease(key)]; len(waiting) > 0 {
		seen := s.look(aRelease(key))
		for waiter := range waiting {
			if s.entries[waiter].saw != seen {
				s.wake(waiter)
			}
		}
	}
}

// Fetched takes a read of a release that the watch does not show. One that has found no change is no news to those that poll it.
func (s *Scheduler) Fetched(key release.Key, changed bool) {
	for waiter := range s.waiters[aRelease(key)] {
		if changed || s.entries[waiter].wait.Recheck.IsZero() {
			s.wake(waiter)
		}
	}
}

// wakeAll wakes all that wait on an object.
func (s *Scheduler) wakeAll(on Object) {
	for waiter := range s.waiters[on] {
		s.wake(waiter)
	}
}

// GitChanged takes a change of an object that carries commits.
func (s *Scheduler) GitChanged(ref gitops.Ref, git *gitops.Catalog) {
	s.wakeAll(Object(ref))
	// A source can put a commit in order, or show that one cannot arrive. A blocked Kustomization can close a cycle.
	if ref.Kind == gitops.KindChart || ref.Kind == gitops.KindKustomization && len(git.BlockedBy(ref.Key)) == 0 {
		return
	}
	for on := range s.waiters {
		if on.Kind != release.Kind && on.Kind != "" {
			s.wakeAll(on)
		}
	}
	for kustomization, waiting := range s.applied {
		for key := range waiting {
			if git.ChecksHealth(kustomization) {
				s.wake(key)
			}
		}
	}
}
