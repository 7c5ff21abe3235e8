package engine

import (
	"reflect"
	"slices"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// SetRelease takes a release that the watch shows to be added or changed.
func (e *Engine) SetRelease(rel *release.Release) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.noteBypass(rel)
	e.takeRelease(rel)
}

// ListRelease is SetRelease for one from a list, before which any number of its versions may have been missed.
func (e *Engine) ListRelease(rel *release.Release) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.takeRelease(rel)
}

func (e *Engine) takeRelease(rel *release.Release) {
	t := e.trackers[rel.Key]
	if t == nil || !t.writes.supersedes(rel) {
		e.setRelease(rel, true)
	}
}

// setRelease takes a new version from the watch, or else the same one under new settings of its Namespace, or behind another gate.
func (e *Engine) setRelease(rel *release.Release, fromWatch bool) {
	rel = rel.InNamespace(e.namespaces[rel.Key.Namespace])
	t := e.trackerFor(rel)
	rel = rel.WithGate(e.gateOf(rel, t.watched))
	old, now := t.rel, e.ports.Now()
	e.moveReferences(rel.Key, old, rel)
	t.rel = rel
	if fromWatch {
		// A trigger can land although its reply is lost or still to come. It must be counted, and not sent twice.
		for _, p := range t.writes.observe(rel) {
			e.landed(p, true)
		}
	}
	t.memory.ObserveRelease(old, rel, now)
	e.activity.observe(old, rel, now)
	var unread []source.ID
	if t.watched {
		unread = e.index.Track(rel.Key, rel.Uses())
		for _, id := range unread {
			e.ports.Queues.Read(id)
		}
		e.unlisted.track(rel.Key, rel.Excess().Unlisted)
		e.noteReadiness(t, old)
	}
	e.updateMember(t)
	t.awaitsRead = t.awaitsRead || len(unread) > 0
	// The read queues a new release. At a start, that keeps the whole fleet from being queued twice.
	if old != nil || len(unread) == 0 {
		e.ports.Queues.Reconcile(rel.Key, 0)
	}
}

// trackerFor starts afresh for a release that has been created again, or opted in or out.
func (e *Engine) trackerFor(rel *release.Release) *tracker {
	watched := rel.Policy.Watched(e.settings.WatchAllReleases) && !rel.Deleting
	earlier := e.trackers[rel.Key]
	if earlier != nil && earlier.rel.UID == rel.UID && earlier.watched == watched {
		return earlier
	}
	t := &tracker{watched: watched}
	if earlier != nil {
		t.memory.Warnings().TakeOver(earlier.memory.Warnings())
		e.remove(rel.Key)
	}
	e.trackers[rel.Key], e.unreconciled[rel.Key] = t, true
	if watched {
		e.ports.Metrics.SetState(rel.Key, decide.StateWaiting)
	}
	return t
}

// RemoveRelease forgets a release that was deleted, or has left the watch.
func (e *Engine) RemoveRelease(key release.Key) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.lose(key)
}

// RemoveReleases does the same for each that a full list has shown to be gone.
func (e *Engine) RemoveReleases(gone func(release.Key) bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for key := range e.trackers {
		if gone(key) {
			e.lose(key)
		}
	}
}

func (e *Engine) lose(key release.Key) {
	t := e.trackers[key]
	if t == nil {
		return
	}
	if (t.rel.Staged() || hasGateAnnotation(t.rel)) && !t.rel.Deleting {
		e.ports.Queues.Do(BackgroundTask{Kind: openGate, Key: key}, 0)
	}
	t.memory.Warnings().Forget()
	e.resolve(t)
	e.remove(key)
}

// SetNamespace takes a Namespace that was added or changed.
func (e *Engine) SetNamespace(namespace *release.Namespace) {
	if namespace.HasSettings() {
		e.setNamespace(namespace.Name, namespace)
	} else {
		e.RemoveNamespace(namespace.Name)
	}
}

// RemoveNamespace takes one that is gone.
func (e *Engine) RemoveNamespace(name string) { e.setNamespace(name, nil) }

func (e *Engine) setNamespace(name string, namespace *release.Namespace) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if reflect.DeepEqual(e.namespaces[name], namespace) {
		return
	}
	e.namespaces[name] = namespace
	if namespace == nil {
		delete(e.namespaces, name)
	}
	e.setAgain(func(rel *release.Release) bool { return rel.Key.Namespace == name })
}

// setAgain takes the releases that fit once more, after a change of their surroundings.
func (e *Engine) setAgain(fits func(*release.Release) bool) {
	var found []*release.Release
	for _, t := range e.trackers {
		if fits(t.rel) {
			found = append(found, t.rel)
		}
	}
	slices.SortFunc(found, func(a, b *release.Release) int { return release.CompareKeys(a.Key, b.Key) })
	for _, rel := range found {
		e.setRelease(rel, false)
	}
}

// Close forgets every release, which takes their series out of the metrics.
func (e *Engine) Close() {
	e.mu.Lock()
	defer e.mu.Unlock()
	for id := range e.groups {
		e.ports.Metrics.SetRollout(id, nil)
	}
	for key := range e.trackers {
		e.ports.Metrics.Forget(key)
	}
	clear(e.groups)
	clear(e.trackers)
}

func (e *Engine) remove(key release.Key) {
	e.moveReferences(key, e.trackers[key].rel, nil)
	e.leaveGroup(e.trackers[key])
	e.scheduler.Forget(key)
	delete(e.trackers, key)
	delete(e.unreconciled, key)
	e.links.forget(key)
	e.activity.forget(key)
	e.index.Track(key, nil)
	e.unlisted.track(key, nil)
	e.ports.Metrics.Forget(key)
	e.scheduler.ReleaseChanged(key)
}

// noteReadiness queues the releases that Flux keeps waiting for one that is new, or has just become Ready or stopped being so.
func (e *Engine) noteReadiness(t *tracker, old *release.Release) {
	// Flux says Reconciling before it checks dependencies, so that check is still to come.
	if old == nil || old.AtRest() || old.Generation != t.rel.Generation {
		t.memory.Order.Checked(e.tick)
	}
	if old != nil && old.Ready() == t.rel.Ready() {
		return
	}
	if old != nil && t.rel.Ready() {
		e.tick++
		t.memory.Order.BecameReady(e.tick)
	}
	for _, key := range e.dependents[t.rel.Key] {
		dependent := e.trackers[key]
		if dependent.rel.Phase() == release.AwaitingDependency {
			e.ports.Queues.Reconcile(key, 0)
		} else if dependent.group != nil {
			e.queuePlan(dependent.group, 0)
		}
	}
}

// dependenciesBecameReady is false while one that we can see is not Ready: a request would be wasted.
func (e *Engine) dependenciesBecameReady(t *tracker) bool {
	news := false
	for _, key := range t.rel.DependsOn {
		if dep := e.trackers[key]; dep != nil {
			if !dep.rel.Ready() {
				return false
			}
			news = news || dep.memory.Order.ReadyUnnoticedBy(&t.memory.Order)
		}
	}
	return news
}
