package schedule

import (
	"cmp"
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/plan"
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
	waiters map[gitops.Ref]map[release.Key]bool
}

// entry is how one release's pending trigger has been held.
type entry struct {
	// wait is the present one, or nil once the trigger has been let go. observed is how it found the release that it waits on.
	wait     *Wait
	observed observedRelease
	// clocks has one for each hold that has not been seen to end.
	clocks   map[Hold]holdClock
	reported []Hold
	// quietAt is when the debounce of its latest edit ended.
	quietAt time.Time
	commits []pinnedCommit
	// firstCommits are the earliest with which the trigger can have begun. Later edits move the pins, and the trigger still brings what these have changed.
	firstCommits []gitops.Commit
	// readsUpTo is the time up to which the events of other releases' sources must have been read.
	readsUpTo time.Time
}

// holdClock is since when a hold has kept a trigger, with the bound and byFlux of its last Wait.
type holdClock struct {
	since  time.Time
	bound  time.Duration
	byFlux bool
}

// observedRelease is all that a wait can depend on in another release. It is only ever compared as a whole.
type observedRelease struct {
	decide.Standing
	staleSince                            time.Time
	generation                            int64
	ready, awaiting, outstanding, refused bool
	hold                                  Hold
	on                                    gitops.Ref
}

// New returns a scheduler in which nothing waits.
func New(settings *decide.Settings, cluster Cluster, wake func(release.Key)) *Scheduler {
	return &Scheduler{settings: settings, cluster: cluster, wake: wake, entries: map[release.Key]*entry{}, waiters: map[gitops.Ref]map[release.Key]bool{}}
}

// Answer is what the scheduler says to a trigger.
type Answer struct {
	// Wait is nil if the trigger may go.
	Wait *Wait
	// Outwaited is what the holds that have run out were for.
	Outwaited []string
}

// Admit tries each hold in turn, up to the first that has the trigger wait.
func (s *Scheduler) Admit(t *Trigger) (a Answer) {
	key := t.Release.Key
	e := s.entries[key]
	if e == nil {
		e = &entry{clocks: map[Hold]holdClock{}}
		s.entries[key] = e
	}
	if !t.QuietAt.Equal(e.quietAt) {
		e.quietAt, e.readsUpTo = t.QuietAt, time.Time{}
		if e.wait != nil && e.wait.row.Planned {
			e.restartBoundsAfter(e.wait.Hold)
		}
	}
	e.readsUpTo = cmp.Or(e.readsUpTo, t.Now)
	t.Scheduler, t.entry = s, e
	e.commits = commitsOf(t)
	if len(e.firstCommits) == 0 {
		e.firstCommits = firstCommitsOf(t)
	}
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
	s.setWait(key, e, a.Wait)
	return a
}

// restartBoundsAfter keeps a wait that can last for days from using up the bounds of the holds after it.
// A window does that only for a new edit: one that is shorter than a bound would otherwise never deliver.
func (e *entry) restartBoundsAfter(hold Hold) {
	for i := len(holds) - 1; holds[i].Name != hold; i-- {
		delete(e.clocks, holds[i].Name)
	}
}

// try checks one hold. Its clock runs for as long as it holds without a break.
func (t *Trigger) try(row *Row, kind kinds) *Wait {
	clocks := t.entry.clocks
	last := clocks[row.Name]
	delete(clocks, row.Name)
	if row.exempts&kind != 0 {
		return nil
	}
	wait := row.check(t)
	if wait == nil {
		return nil
	}
	wait.Hold, wait.row = row.Name, row
	// A wait with no bound does not use up the bound of the next. One for Flux does, or a dependency that is Ready by turns would never be outwaited.
	boundBegins := wait.bound != 0 && last.bound == 0 && !last.byFlux
	wait.Since = last.since
	if last.since.IsZero() || boundBegins {
		wait.Since = t.Now
	}
	if wait.bound != 0 {
		wait.Until = wait.Since.Add(wait.bound)
	}
	clocks[row.Name] = holdClock{wait.Since, wait.bound, wait.byFlux}
	return wait
}

// setWait replaces what a release waits on. A member that waits for its group is woken by the plan.
func (s *Scheduler) setWait(key release.Key, e *entry, wait *Wait) {
	if old := e.wait; old != nil {
		delete(s.waiters[old.On], key)
		if len(s.waiters[old.On]) == 0 {
			delete(s.waiters, old.On)
		}
	}
	e.wait = nil
	if wait == nil {
		return
	}
	kept := *wait
	kept.Fetch, kept.Reread = nil, nil // they can be long, and are for the caller alone
	e.wait = &kept
	if wait.IsOfGroup() {
		return
	}
	e.observed = s.observe(wait.On)
	if s.waiters[wait.On] == nil {
		s.waiters[wait.On] = map[release.Key]bool{}
	}
	s.waiters[wait.On][key] = true
}

// Forget drops a release's trigger, which has landed or is no longer called for.
func (s *Scheduler) Forget(key release.Key) {
	if e := s.entries[key]; e != nil {
		s.setWait(key, e, nil)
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

// waitsOn returns the object of that wait. Whom a member follows changes with no reconcile of its own.
func (s *Scheduler) waitsOn(key release.Key) gitops.Ref {
	wait := s.WaitOf(key)
	if wait == nil {
		return gitops.Ref{}
	}
	if seat := s.cluster.Seat(key); seat.Hold() == wait.Hold {
		return seat.On
	}
	return wait.On
}

// TakeReport reports whether a release's wait should be announced now: once for each hold, and only if it lasts.
// If it is too early for that, at is when to ask again.
func (s *Scheduler) TakeReport(key release.Key, now time.Time) (due bool, at time.Time) {
	e := s.entries[key]
	if e == nil || e.wait == nil || slices.Contains(e.reported, e.wait.Hold) {
		return false, time.Time{}
	}
	at = e.wait.Since.Add(Noticeable)
	if now.Before(at) {
		return false, at
	}
	e.reported = append(e.reported, e.wait.Hold)
	return true, time.Time{}
}

func (s *Scheduler) observe(on gitops.Ref) (seen observedRelease) {
	if on.Kind != release.Kind {
		return seen
	}
	seen.Standing, seen.staleSince = s.cluster.Standing(on.Key)
	if rel, _ := s.cluster.Release(on.Key); rel != nil {
		seen.generation, seen.ready, seen.outstanding = rel.Generation, rel.Ready(), rel.Outstanding()
		seen.awaiting = rel.Phase() == release.AwaitingDependency
	}
	if wait := s.WaitOf(on.Key); wait != nil {
		seen.hold, seen.refused, seen.on = wait.Hold, wait.Refused, s.waitsOn(on.Key)
	}
	return seen
}

// ReleaseChanged wakes the releases for which another's state is news. Call it after anything that can change that.
func (s *Scheduler) ReleaseChanged(key release.Key) {
	if waiting := s.waiters[plan.Ref(key)]; len(waiting) > 0 {
		seen := s.observe(plan.Ref(key))
		for waiter := range waiting {
			if s.entries[waiter].observed != seen {
				s.wake(waiter)
			}
		}
	}
}

// Fetched takes a read of a release that the watch does not show. One that has found no change is no news to those that poll it.
func (s *Scheduler) Fetched(key release.Key, changed bool) {
	for waiter := range s.waiters[plan.Ref(key)] {
		if changed || s.entries[waiter].wait.Recheck.IsZero() {
			s.wake(waiter)
		}
	}
}

// wakeAll wakes all that wait on an object.
func (s *Scheduler) wakeAll(on gitops.Ref) {
	for waiter := range s.waiters[on] {
		s.wake(waiter)
	}
}

// GitChanged takes a change of an object that carries commits.
func (s *Scheduler) GitChanged(ref gitops.Ref) {
	git := s.cluster.Git()
	s.wakeAll(ref)
	// A source can put a commit in order, or show that one cannot arrive. So can a Kustomization that is blocked.
	if ref.Kind == gitops.KindChart || ref.Kind == gitops.KindKustomization && len(git.HealthChecksBefore(ref)) == 0 {
		return
	}
	for on := range s.waiters {
		if on.Kind != release.Kind && on.Kind != "" {
			s.wakeAll(on)
		}
	}
}
