package schedule

import (
	"maps"
	"slices"
	"strings"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// A release whose spec or chart is held is not deployed. Flux then keeps its dependents waiting, and a Kustomization
// that checks its health keeps the Kustomizations after it waiting. With our own waits, those can form a cycle.
//
// The rule: the weakest wait in a cycle gives way. Of several as weak, it is that of the release which is most
// firmly waited for. So dependsOn wins over waves, and a halt gives way only to a release that the failed one depends on.
// deadlock.go has the cycles in which even the weakest wait protects a release, and is kept.

// strength is how firm a wait is.
type strength uint8

const (
	ofOrder strength = iota
	ofDependency
	// ofTrial is a wait for a change to be proved, and ofFailure one because it has failed. Both protect a release.
	ofTrial
	ofFailure
	// ofFlux is a wait that we cannot end.
	ofFlux
)

// edge is one object's wait on another.
type edge struct {
	from, to Object
	strength strength
}

// checkPastCycles returns the hold's first wait that does not give way.
func (t *Trigger) checkPastCycles() *Wait {
	self := aRelease(t.Release.Key)
	for {
		wait := t.row.check(t)
		if wait == nil {
			return nil
		}
		if wait.Hold, wait.row, wait.strength = t.row.Name, t.row, max(wait.strength, t.row.strength); t.waivesAt(wait.On, wait.strength) {
			return nil
		}
		if wait.endsByItself || t.isOutwaited(wait) {
			return wait
		}
		cycle := t.findCycle(edge{self, wait.On, wait.strength})
		weakest, found := weakestOf(cycle)
		if !found {
			return wait
		}
		if weakest.strength >= ofTrial && t.mustStand(wait, weakest, cycle) {
			return wait
		}
		t.waive(weakest, cycle)
		if weakest.from != self {
			t.wake(weakest.from.Key)
			return wait
		}
	}
}

// isOutwaited reports whether the hold's wait has lasted for as long as it may.
func (t *Trigger) isOutwaited(wait *Wait) bool {
	bounded := wait.bound != 0 || t.row.bound != nil
	return bounded && t.last.ranOut(t.Now)
}

// findCycle returns the edges of a way that starts with this one and leads back to its start, or nil.
func (t *Trigger) findCycle(first edge) []edge {
	visited, path := map[Object]bool{{}: true}, []edge{}
	var walk func(edge) bool
	walk = func(e edge) bool {
		if path = append(path, e); e.to == first.from {
			return true
		}
		if !visited[e.to] {
			if visited[e.to] = true; slices.ContainsFunc(t.edgesFrom(e.to), walk) {
				return true
			}
		}
		path = path[:len(path)-1]
		return false
	}
	if !walk(first) || slices.ContainsFunc(path[1:], t.mayBeOver) {
		return nil
	}
	return path
}

// mayBeOver reports whether a wait rests on old news, or is about to run out. Its release is soon reconciled, and then looks for the cycle itself.
func (t *Trigger) mayBeOver(e edge) bool {
	other := t.entries[e.from.Key]
	if e.from.Kind != release.Kind || other == nil || other.wait == nil {
		return false
	}
	soon := t.Now.Add(min(Noticeable, other.wait.bound/10)) // a short wait must still show its cycle
	return other.saw != t.look(other.wait.On) || other.wait.ranOut(soon)
}

func (t *Trigger) edgesFrom(from Object) (edges []edge) {
	add := func(kind string, keys ...release.Key) {
		for _, key := range keys {
			edges = append(edges, edge{from, Object{kind, key}, ofFlux})
		}
	}
	switch from.Kind {
	case gitops.KindKustomization:
		git := t.cluster.Git(t.Release, t.Sources)
		for _, earlier := range git.BlockedBy(from.Key) {
			if add(gitops.KindKustomization, earlier); git.ChecksHealth(earlier) {
				add(release.Kind, t.keptUnready(earlier)...)
			}
		}
	case release.Kind:
		rel, _ := t.cluster.Release(from.Key)
		if wait := t.WaitOf(from.Key); wait != nil {
			if !wait.endsByItself {
				edges = append(edges, edge{from, wait.On, wait.strength})
			}
			add(release.Kind, t.waitingDependencies(rel)...) // its present wait, as for a window, may hide those
			add(gitops.KindKustomization, t.bringersOfFix(rel)...)
			return edges
		}
		if rel != nil && rel.Status.Ready.FalseBecause(release.ReasonDependencyNotReady) {
			add(release.Kind, t.unreadyDependencies(rel)...)
		}
		add(gitops.KindKustomization, t.bringersOfFix(rel)...)
	}
	return edges
}

// waitingDependencies returns those of a release's dependencies that have a trigger waiting, or may be about to.
func (t *Trigger) waitingDependencies(rel *release.Release) []release.Key {
	dependencies, _ := t.dependenciesOf(rel)
	return slices.DeleteFunc(dependencies, func(key release.Key) bool {
		_, waived := t.entries[rel.Key].waived[aRelease(key)]
		return waived || key != t.Release.Key && t.WaitOf(key) == nil
	})
}

// keptUnready returns the releases that a Kustomization's health check waits for because of us.
func (t *Trigger) keptUnready(kustomization release.Key) []release.Key {
	keys := slices.SortedFunc(maps.Keys(t.applied[kustomization]), release.CompareKeys)
	if by := t.Release.AppliedBy; by != nil && *by == kustomization {
		keys = slices.Insert(keys, 0, t.Release.Key)
	}
	return slices.DeleteFunc(keys, func(key release.Key) bool {
		rel, _ := t.cluster.Release(key)
		awaitsFix := rel != nil && rel.Failed() && rel.Phase().Final()
		return !awaitsFix && (rel == nil || rel.Phase() != release.AtGate)
	})
}

// bringersOfFix returns the Kustomizations that have a newer commit for a release that has failed, or whose change is refused.
func (t *Trigger) bringersOfFix(rel *release.Release) (behind []release.Key) {
	if rel == nil {
		return nil
	}
	s, _ := t.cluster.Standing(rel.Key)
	if wait := t.WaitOf(rel.Key); s.Progress != decide.Failed && s.Progress != decide.Blocked && (wait == nil || !wait.Refused) {
		return nil
	}
	sources := t.cluster.Sources(rel.Key)
	git := t.cluster.Git(rel, sources)
	for _, part := range gitops.PartsOf(rel, sources) {
		if part.Kind == gitops.KindKustomization && git.Behind(part.Key) {
			behind = append(behind, part.Key)
		}
	}
	return behind
}

func weakestOf(cycle []edge) (weakest edge, found bool) {
	var firmest strength
	for i, e := range cycle {
		incoming := cycle[(i+len(cycle)-1)%len(cycle)].strength
		better := !found || e.strength < weakest.strength || e.strength == weakest.strength && incoming > firmest
		if e.strength != ofFlux && better {
			weakest, firmest, found = e, incoming, true
		}
	}
	return weakest, found
}

func (t *Trigger) waive(weakest edge, cycle []edge) {
	e := t.entries[weakest.from.Key]
	if e.waived == nil { // a release deep in a line gives way to each that is ahead, and says so once
		start := slices.Index(cycle, weakest)
		var names []string
		for _, step := range slices.Concat(cycle[start:], cycle[:start])[:len(cycle)-1] {
			names = append(names, strings.TrimPrefix(step.to.Kind+" ", release.Kind+" ")+text.Name(step.to.Key.String()))
		}
		e.waived, e.cycles = map[Object]strength{}, append(e.cycles, text.List(names))
	}
	e.waived[weakest.to] = max(e.waived[weakest.to], weakest.strength)
}
