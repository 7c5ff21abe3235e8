package schedule

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/plan"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// dependency holds a trigger until the releases that it depends on, directly or
// not, have applied their own changes. Flux would start them all together,
// because a dependency that has yet to be upgraded still looks Ready.
func dependency(t *Trigger) *Wait {
	if wait := t.awaitReadiness(); wait != nil {
		return wait
	}
	dependencies, unread := t.dependenciesOf(t.Release)
	var slow *Wait
	for _, key := range dependencies {
		standing := t.observeStanding(key)
		if !t.goesFirst(key, standing) || t.waitsForIt(key) && !t.isUnderWay(key) {
			continue
		}
		wait := waitForDependency(key)
		if t.keptByUs(key, standing) {
			theirs := t.WaitOf(key)
			wait.Refused = theirs != nil && theirs.Refused && !t.isUnderWay(key)
			if t.waitsOn(key).Kind == release.Kind { // that one may come to wait for this release, with no event of the dependency
				wait.Recheck = t.Now.Add(LinkTTL)
			}
			return wait
		}
		slow = cmp.Or(slow, wait)
	}
	if t.settings.DependencyWait == 0 {
		return nil
	}
	if slow == nil && len(unread) > 0 {
		slow = waitForDependency(unread[0])
		slow.Fetch = unread
	}
	if slow != nil {
		slow.bound = t.settings.DependencyWait
	}
	return slow
}

// goesFirst reports whether a dependency has a change that this trigger should follow.
func (t *Trigger) goesFirst(key release.Key, s decide.Standing) bool {
	if t.Decision.Rule == decide.RuleSwallowed { // the first force has had its place in the order
		return s.Followed || t.isUnderWay(key)
	}
	inTrouble := s.Progress == decide.Blocked || s.Progress == decide.Failed && s.Broken
	held := s.Progress == decide.Waiting && t.WaitOf(key) != nil
	if t.Standing.Broken && (inTrouble || held) { // that can last, so a fix waits only for a change that they share
		return t.sharedKey(key) != nil || t.isUnderWay(key)
	}
	fellow := t.fellow(key)
	if fellow != nil && fellow.HasHad(t.Pending) {
		return t.isUnderWay(key) // its later changes are its own affair, and its soak is the plan's
	}
	return s.Pending() || s.Followed || inTrouble
}

// isUnderWay reports whether Flux has yet to finish with a trigger of ours, whatever the release's next one waits for.
func (s *Scheduler) isUnderWay(key release.Key) bool {
	standing, _ := s.cluster.Standing(key)
	rel, _ := s.cluster.Release(key)
	letGo := standing.Progress == decide.Waiting && s.WaitOf(key) == nil // its patch is on its way, or has just landed
	return letGo || standing.Followed && rel.Outstanding()
}

// fellow returns the verdict of another release, or nil unless one plan has both that and the trigger's release.
func (t *Trigger) fellow(key release.Key) *plan.Verdict {
	own, theirs := t.cluster.Seat(t.Release.Key), t.cluster.Seat(key)
	if !own.isPlanned() || !theirs.isPlanned() || own.Group != theirs.Group {
		return nil
	}
	return theirs.Verdict
}

// keptByUs reports whether a dependency is not slow, but waits for a turn or a time. The wait for it then has no bound.
func (t *Trigger) keptByUs(key release.Key, s decide.Standing) bool {
	fellow := t.fellow(key)
	if fellow != nil && s.Pending() && fellow.IsToRun(t.Pending) {
		return true
	}
	theirs := t.WaitOf(key)
	if theirs == nil || t.settings.DependencyWait <= 0 {
		return false
	}
	isBounded := theirs.bound != 0 || theirs.IsOfGroup() && !theirs.Until.IsZero()
	awaitsWrite := theirs.Hold == Record && !theirs.Refused
	return theirs.row.Approvable() && !isBounded && !awaitsWrite
}

// awaitReadiness keeps a staged change back while Flux would not start it. Once the gate is open,
// Flux would start it whenever the dependency is Ready: outside the window, or beside another canary.
func (t *Trigger) awaitReadiness() *Wait {
	if !t.Release.Staged() || t.Release.HasReadyExpr || t.kind()&aNudge != 0 {
		return nil
	}
	unready := t.unreadyDependencies(t.Release)
	if len(unready) == 0 {
		return nil
	}
	wait := waitForDependency(unready[0])
	wait.For, wait.byFlux, wait.Refused = wait.For+" to be Ready", true, t.hasDeadDependency(t.Release)
	chain, unread := t.dependenciesOf(t.Release)
	wait.Fetch = unread
	if len(chain) == 1 {
		return t.watching(wait)
	}
	wait.Recheck = t.Now.Add(LinkTTL) // a failure further down the chain shows in no event of this one
	return wait
}

func waitForDependency(key release.Key) *Wait {
	return &Wait{For: "the dependency " + text.Name(key.String()), On: plan.Ref(key)}
}

// unreadyDependencies returns the direct dependencies that are known not to be Ready.
func (s *Scheduler) unreadyDependencies(rel *release.Release) []release.Key {
	return slices.DeleteFunc(slices.Clone(rel.DependsOn), func(key release.Key) bool {
		dep, _ := s.cluster.Release(key)
		return dep == nil || dep.Ready()
	})
}

// HasUnreadyDependency reports whether Flux is known to keep a release from starting.
func (s *Scheduler) HasUnreadyDependency(rel *release.Release) bool {
	return !rel.HasReadyExpr && len(s.unreadyDependencies(rel)) > 0
}

// HasDependency reports whether a release depends on one that fits, and on none that has given up.
func (s *Scheduler) HasDependency(rel *release.Release, fits func(release.Key) bool) bool {
	dependencies, _ := s.dependenciesOf(rel)
	return slices.ContainsFunc(dependencies, fits) && !s.hasDeadDependency(rel)
}

// hasDeadDependency reports whether a release depends on one that will not become Ready by itself.
func (s *Scheduler) hasDeadDependency(rel *release.Release) bool {
	dependencies, _ := s.dependenciesOf(rel)
	return slices.ContainsFunc(dependencies, func(key release.Key) bool {
		dep, _ := s.cluster.Release(key)
		if dep == nil || dep.Ready() {
			return false
		}
		standing, _ := s.cluster.Standing(key)
		mayRecover := dep.Phase() == release.Retrying || dep.Phase().AtWork() || standing.Pending()
		givenUp := dep.Unhealthy() && !mayRecover
		wait := s.WaitOf(key)
		refusedByGroup := wait != nil && wait.Refused && wait.IsOfGroup()
		return dep.Suspended || givenUp || refusedByGroup
	})
}

// IsBehindFailure reports whether a release waits for another that has failed, and so is not going to get its change for now.
// Unread is the dependencies that should be read, to know that.
func (s *Scheduler) IsBehindFailure(rel *release.Release) (is bool, unread []release.Key) {
	wait := s.WaitOf(rel.Key)
	waitsForDependency := wait != nil && (wait.Hold == Dependency || wait.Hold == FailedDependency)
	if waitsForDependency && wait.Refused {
		return true, nil
	}
	// Any other wait, as for a window, may hide that Flux would not start it.
	if rel.Phase().AtWork() || rel.Phase() != release.AwaitingDependency && !s.HasUnreadyDependency(rel) {
		return false, nil
	}
	_, unread = s.dependenciesOf(rel)
	return s.hasDeadDependency(rel), unread
}

// MaxLinks is how many entries of dependsOn are followed from one release. The holds run under the engine's lock.
const MaxLinks = 512

// Releases is Cluster.Release.
type Releases func(key release.Key) (rel *release.Release, fresh bool)

func (s *Scheduler) dependenciesOf(rel *release.Release) (found, unread []release.Key) {
	return Releases(s.cluster.Release).dependenciesOf(rel)
}

// dependenciesOf returns all that a release depends on, nearest first, and those of them that should be read.
func (others Releases) dependenciesOf(rel *release.Release) (found, unread []release.Key) {
	if len(rel.DependsOn) == 0 {
		return nil, nil
	}
	seen, left := map[release.Key]bool{rel.Key: true}, MaxLinks
	add := func(of *release.Release) {
		links := of.DependsOn[:min(len(of.DependsOn), left)]
		left -= len(links)
		for _, key := range links {
			if !seen[key] {
				seen[key], found = true, append(found, key)
			}
		}
	}
	add(rel)
	for i := 0; i < len(found); i++ {
		next, fresh := others(found[i])
		if !fresh {
			unread = append(unread, found[i])
		}
		if next != nil {
			add(next)
		}
	}
	return found, unread
}

// Contradiction describes a dependency of a release that has a later wave in its group, or returns "".
func Contradiction(rel *release.Release, others Releases, noCrossNamespace bool) string {
	id, member := rel.Group(noCrossNamespace)
	if !member {
		return ""
	}
	dependencies, _ := others.dependenciesOf(rel)
	for _, key := range dependencies {
		dep, _ := others(key)
		if dep == nil {
			continue
		}
		theirs, _ := dep.Group(noCrossNamespace)
		if theirs == id && dep.Policy.Rollout.Wave > rel.Policy.Rollout.Wave {
			return fmt.Sprintf("its wave in the rollout %s comes before that of %s, which it depends on. dependsOn wins, so that release goes first",
				id.Name, text.Name(key.String()))
		}
	}
	return ""
}
