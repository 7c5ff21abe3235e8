package engine

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/release"
	"github.com/values-watcher/values-watcher/internal/values"
)

// unwatchedTTL is how long the dependsOn of a release that we do not watch is trusted.
const unwatchedTTL = time.Minute

// graph is what is known about dependsOn, beyond each release's own list.
type graph struct {
	// readyCount numbers the moments at which a watched release became Ready.
	readyCount uint64
	// awaiting holds the watched releases that are in DependencyNotReady.
	awaiting map[release.Key]struct{}
	// held maps a release whose trigger waits to the dependency that it waits for.
	held map[release.Key]release.Key
	// unwatched holds the links of a chain that the watch does not show us.
	unwatched map[release.Key]unwatchedLink
}

type unwatchedLink struct {
	dependsOn []release.Key
	expires   time.Time
}

func newGraph() graph {
	return graph{
		awaiting: map[release.Key]struct{}{}, held: map[release.Key]release.Key{}, unwatched: map[release.Key]unwatchedLink{},
	}
}

// order is one release's place among its dependencies and dependents.
type order struct {
	// undecided: a change has not been triggered or dismissed. unapplied: it has
	// gone to Flux, and the release has not been Ready with it yet.
	undecided, unapplied bool
	waitingSince         time.Time
	// holds means that a dependent's trigger may be waiting for this release.
	holds bool
	// readyAt is the readyCount when the release last became Ready, and nudgedAt
	// the last one that its own reconciles are known to have seen.
	readyAt, nudgedAt uint64
}

func (o *order) update(l *look, dryRun bool) {
	rel, d := l.rel, l.decision
	o.undecided = l.behind || d.Triggers() && d.Rule != decide.RuleDependencyReady ||
		d.Rule != decide.RuleNothing && len(l.changed) > 0
	differs := l.facts.Comparison() == values.Different && !l.t.gaveUp && !dryRun
	alreadyAttempted := l.facts.Changed && !l.facts.AsBefore
	switch {
	case rel.Idle() && rel.Status.Ready.True() && !differs:
		o.unapplied = false
	case differs || rel.HelmRunning() || rel.ForcePending() || alreadyAttempted && d.Rule == decide.RuleNothing:
		o.unapplied = true
	}
	if !d.Triggers() {
		o.waitingSince = time.Time{}
	}
}

func (o *order) triggered(l *look, dryRun bool) {
	o.unapplied = o.unapplied || !dryRun && l.decision.Rule != decide.RuleDependencyReady
	o.waitingSince, o.nudgedAt = time.Time{}, max(o.nudgedAt, l.readyCount)
}

// noteReadiness queues a look at the releases that wait for one that has just become Ready.
func (e *Engine) noteReadiness(t *tracker, old *release.Release) {
	rel := t.rel
	// Flux says Reconciling before it checks dependencies, so that check is still to come.
	if old == rel || old.Idle() {
		t.order.nudgedAt = e.graph.readyCount
	}
	delete(e.graph.awaiting, rel.Key)
	if rel.Status.Ready.FalseBecause(release.ReasonDependencyNotReady) {
		e.graph.awaiting[rel.Key] = struct{}{}
	}
	if old.Ready() || !rel.Ready() {
		return
	}
	e.graph.readyCount++
	t.order.readyAt = e.graph.readyCount
	for key := range e.graph.awaiting {
		if slices.Contains(e.trackers[key].rel.DependsOn, rel.Key) {
			e.ports.Queues.Look(key, 0)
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
			news = news || dep.order.readyAt > t.order.nudgedAt
		}
	}
	return news
}

// checkDependencies sets DependencyBusy, or returns the releases whose dependsOn must be read first.
func (e *Engine) checkDependencies(l *look) (unknown []release.Key) {
	o := &l.t.order
	if e.settings.DependencyWait == 0 {
		return nil
	}
	dependencies, unknown := e.reachable(l.rel.Key, l.now)
	if len(unknown) > 0 {
		return unknown
	}
	for _, key := range dependencies {
		if !e.hasUnappliedChange(key) {
			continue
		}
		if theirs, _ := e.reachable(key, l.now); slices.Contains(theirs, l.rel.Key) {
			continue // a cycle has no order to keep
		}
		o.waitingSince = earliest(o.waitingSince, l.now)
		if l.facts.DependencyBusy = l.before(o.waitingSince.Add(e.settings.DependencyWait)); l.facts.DependencyBusy {
			e.graph.held[l.rel.Key], e.trackers[key].order.holds = key, true
		} else {
			l.outwaited = key.String()
		}
		break
	}
	return nil
}

// freeDependents queues a look at the releases that wait for t, once it has no
// change left to apply. Call it after anything that can make that so.
func (e *Engine) freeDependents(t *tracker) {
	if t == nil || !t.order.holds || e.hasUnappliedChange(t.rel.Key) {
		return
	}
	t.order.holds = false
	for dependent, dependency := range e.graph.held {
		if dependency == t.rel.Key {
			delete(e.graph.held, dependent)
			e.ports.Queues.Look(dependent, 0)
		}
	}
}

// hasUnappliedChange must not rely on the release's own look having run: one
// read queues the looks of a release and of its dependents in any order.
func (e *Engine) hasUnappliedChange(key release.Key) bool {
	t := e.trackers[key]
	if t == nil || !t.watched || t.rel.Suspended {
		return false
	}
	if e.unlooked[key] || t.order.undecided || t.order.unapplied {
		return true
	}
	view := e.index.View(key)
	return view.Stale() || !view.Complete() || len(view.Since(t.seen)) > 0
}

// reachable returns all that a release depends on, and those of them that we know nothing about.
func (e *Engine) reachable(from release.Key, now time.Time) (found, unknown []release.Key) {
	seen := map[release.Key]bool{}
	for todo := []release.Key{from}; len(todo) > 0; todo = todo[1:] {
		link := e.graph.unwatched[todo[0]]
		if t := e.trackers[todo[0]]; t != nil {
			link.dependsOn = t.rel.DependsOn
		} else if !now.Before(link.expires) {
			unknown = append(unknown, todo[0])
		}
		for _, key := range link.dependsOn {
			if !seen[key] {
				seen[key] = true
				found, todo = append(found, key), append(todo, key)
			}
		}
	}
	return found, unknown
}

// learnDependencies reads the links that we do not watch. One that cannot be
// read ends its chain: order is worth less than delivery.
func (e *Engine) learnDependencies(ctx context.Context, keys []release.Key) {
	learnt := make([][]release.Key, len(keys))
	for i, key := range keys {
		var err error
		if learnt[i], err = e.ports.Cluster.DependsOn(ctx, key); err != nil {
			e.ports.Log.Debug("cannot read a dependency", "release", key.String(), "error", err.Error())
		}
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	now := e.ports.Now()
	maps.DeleteFunc(e.graph.unwatched, func(_ release.Key, link unwatchedLink) bool { return !now.Before(link.expires) })
	for i, key := range keys {
		e.graph.unwatched[key] = unwatchedLink{learnt[i], now.Add(unwatchedTTL)}
	}
}
