package hold

import (
	"slices"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// dependency holds a trigger until the releases that it depends on, directly or
// not, have applied their own changes. Flux would start them all together,
// because a dependency that has yet to be upgraded still looks Ready.
type dependency struct{}

func (dependency) check(t *Trigger) *Wait {
	dependencies, unread := dependenciesOf(t.Cluster, t.Release)
	var slow *Wait
	for _, key := range dependencies {
		standing := t.standing(key)
		if !standing.Pending || slow != nil && !standing.Staged || dependsOn(t.Cluster, key, t.Release.Key) { // a cycle has no order to keep
			continue
		}
		if slow = waitForDependency(key); standing.Staged { // it is not slow: we are the ones who keep it waiting
			slow.unbounded = true
			break
		}
	}
	if slow != nil {
		return slow
	}
	if len(unread) == 0 {
		return nil
	}
	wait := waitForDependency(unread[0])
	wait.Fetch = unread
	return wait
}

func waitForDependency(key release.Key) *Wait {
	return &Wait{For: "the dependency " + text.Name(key.String()), On: Object{release.Kind, key}}
}

// maxLinks is how many entries of dependsOn are followed from one release. The holds
// run under the engine's lock, and some walk on from each release that they find.
const maxLinks = 512

// dependenciesOf returns all that a release depends on, nearest first, and those of them that should be read.
func dependenciesOf(c Cluster, rel *release.Release) (found, unread []release.Key) {
	if rel == nil || len(rel.DependsOn) == 0 {
		return nil, nil
	}
	seen, left := map[release.Key]bool{}, maxLinks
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
		next, fresh := c.Release(found[i])
		if !fresh {
			unread = append(unread, found[i])
		}
		if next != nil {
			add(next)
		}
	}
	return found, unread
}

// dependsOn reports whether one release is known to depend on another, directly or not.
func dependsOn(c Cluster, dependent, dependency release.Key) bool {
	rel, _ := c.Release(dependent)
	found, _ := dependenciesOf(c, rel)
	return slices.Contains(found, dependency)
}
