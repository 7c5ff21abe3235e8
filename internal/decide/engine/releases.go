package engine

import (
	"github.com/values-watcher/values-watcher/internal/decide/hold"
	"github.com/values-watcher/values-watcher/internal/decide/tally"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// SetRelease takes a release that was added or changed.
func (e *Engine) SetRelease(rel *release.Release) {
	e.mu.Lock()
	defer e.mu.Unlock()
	watched := rel.Policy.Watched(e.settings.WatchAllReleases) && !rel.Deleting
	t := e.trackers[rel.Key]
	if t != nil && t.writes.supersedes(rel) {
		return
	}
	if t != nil && (t.rel.UID != rel.UID || t.watched != watched) {
		e.remove(rel.Key)
		t = nil
	}
	if t == nil {
		t = &tracker{watched: watched}
		e.trackers[rel.Key], e.unreconciled[rel.Key] = t, true
		if watched {
			e.ports.Metrics.SetState(rel.Key, tally.StateWaiting)
		}
	}
	old, now := t.rel, e.ports.Now()
	t.rel = rel
	// A trigger can land although its reply is lost or still to come. It must be counted, and not sent twice.
	for _, p := range t.writes.observe(rel) {
		e.landed(p, true)
	}
	t.memory.ObserveRelease(old, rel, now)
	e.workload.observe(old, rel, now)
	e.join(t)
	if watched {
		for _, id := range e.index.Track(rel.Key, rel.Uses()) {
			e.ports.Queues.Read(id)
		}
		e.unlisted.track(rel.Key, rel.Excess().Unlisted)
		e.noteReadiness(t, old)
	}
	if old != nil && !rel.SameSpec(old) { // it may no longer share a source or a dependency with those that wait for it
		e.wake(hold.Object{Kind: release.Kind, Key: rel.Key})
	}
	e.ports.Queues.Reconcile(rel.Key, 0)
}

// RemoveRelease forgets a release that was deleted, or has left the watch.
func (e *Engine) RemoveRelease(key release.Key) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if t := e.trackers[key]; t != nil && t.memory.Gate.MayBeClosed(t.rel) && !t.rel.Deleting {
		e.ports.Queues.Do(Errand{Kind: openGate, Key: key}, 0)
	}
	e.remove(key)
}

// Close forgets every release, which takes their series out of the metrics.
func (e *Engine) Close() {
	e.mu.Lock()
	defer e.mu.Unlock()
	for id := range e.groups {
		e.ports.Metrics.SetRollout(id, nil)
	}
	for key, t := range e.trackers {
		t.group = nil // or the members that are left would take this for news
		e.remove(key)
	}
}

func (e *Engine) remove(key release.Key) {
	if t := e.trackers[key]; t != nil {
		e.leave(t)
	}
	delete(e.trackers, key)
	delete(e.unreconciled, key)
	e.waiters.remove(key)
	e.workload.forget(key)
	e.index.Track(key, nil)
	e.unlisted.track(key, nil)
	e.ports.Metrics.Forget(key)
	e.publish(key)
}

// noteReadiness queues the releases that Flux keeps waiting for one that has just become Ready.
func (e *Engine) noteReadiness(t *tracker, old *release.Release) {
	// Flux says Reconciling before it checks dependencies, so that check is still to come.
	if old == nil || old.Idle() || old.Generation != t.rel.Generation {
		t.memory.Order.Checked(e.tick)
	}
	if old == nil || old.Ready() || !t.rel.Ready() {
		return
	}
	e.tick++
	t.memory.Order.BecameReady(e.tick)
	for _, key := range e.ports.Cache.Dependents(t.rel.Key) {
		if dependent := e.trackers[key]; dependent != nil && dependent.rel.Phase() == release.AwaitingDependency {
			e.ports.Queues.Reconcile(key, 0)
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
