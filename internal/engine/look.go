package engine

import (
	"context"
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/release"
	"github.com/values-watcher/values-watcher/internal/source"
)

// look is one run of the rules over one release.
type look struct {
	t    *tracker
	rel  *release.Release
	now  time.Time
	view source.View
	// decisions is the tracker's count when view was taken.
	decisions uint64
	// behind means that the sources have moved on from view.
	behind bool
	// changed is the keys that differ from the baseline.
	changed  source.View
	facts    decide.Facts
	decision decide.Decision
	// readyCount is the graph's, and outwaited a dependency that we have stopped waiting for.
	readyCount uint64
	outwaited  string
	// wake is when to look again if nothing else happens.
	wake time.Time

	// At most one of these is set: work to be done outside the lock.
	needsMerge bool
	needsGraph []release.Key
	patch      *patch
}

// Look applies the rules to a release, and sends the patch that they call for.
func (e *Engine) Look(ctx context.Context, key release.Key) error {
	for {
		switch l := e.think(key); {
		case l.needsMerge:
			if !e.mergeLight(l) {
				return nil
			}
		case len(l.needsGraph) > 0:
			e.learnDependencies(ctx, l.needsGraph)
		case l.patch != nil:
			return e.send(ctx, l.patch)
		default:
			return nil
		}
	}
}

// think is the part of a look that runs under the lock.
func (e *Engine) think(key release.Key) *look {
	e.mu.Lock()
	defer e.mu.Unlock()
	t := e.trackers[key]
	if t == nil {
		return &look{}
	}
	l := &look{t: t, rel: t.rel, now: e.ports.Now(), view: e.index.View(key), decisions: t.decisions, readyCount: e.graph.readyCount}
	if l.needsMerge = !e.gather(l); l.needsMerge {
		return l
	}
	l.decision = decide.Decide(&l.facts)
	if l.decision.Triggers() && len(l.rel.DependsOn) > 0 {
		if l.needsGraph = e.checkDependencies(l); len(l.needsGraph) > 0 {
			return l
		}
		l.decision = decide.Decide(&l.facts)
	}
	e.act(l)
	e.report(l)
	e.freeDependents(t)
	if l.behind {
		e.ports.Queues.Look(key, 0)
	} else if !l.wake.IsZero() {
		e.ports.Queues.Look(key, l.wake.Sub(l.now))
	}
	return l
}

// gather fills in the facts. It reports false if the values must be merged first.
func (e *Engine) gather(l *look) bool {
	t, rel, f := l.t, l.rel, &l.facts
	f.Release, f.Watched = rel, t.watched
	if !t.watched {
		return true
	}
	t.syncForce(t.stored.observe(rel))

	if f.Unread = !l.view.Complete(); !f.Unread {
		if changed := t.observe(l.view, rel.Policy.DebounceOr(e.settings.Debounce), l.now); len(changed) > 0 {
			t.flap.noteWriters(changed, &e.settings, l.now)
			t.forgetWarning(reasonForceRefused)
		}
		t.stored.changedLookups(rel, l.view) // a new entry's baseline must not wait for a debounce or a resume
	}
	f.Debouncing = l.before(t.debounce.until)
	// A generation's baseline is taken at once, or an edit during the debounce would be part of it.
	if f.Unread || rel.Suspended || f.Debouncing && t.before != nil {
		t.merged.dropView()
		return true
	}
	if !l.takeValues() {
		return false
	}
	l.changed = t.recall(f, l.view)
	f.DependencyReady = e.dependenciesBecameReady(t)
	if t.stored.err == nil {
		f.Retries, f.Retried = rel.Policy.RetriesOr(e.settings.StalledRetries), t.stored.state.Retried(rel)
	}
	e.gatherTiming(l)
	return true
}

func (e *Engine) gatherTiming(l *look) {
	t, f := l.t, &l.facts
	if gone := l.view.LastGone(); !gone.IsZero() {
		f.InGrace = l.before(gone.Add(e.settings.MissingGrace))
	}
	if f.Retried < f.Retries && l.rel.Exhausted() {
		f.RetryDue = !l.before(t.nextRetry(f.Retried, e.settings.StalledRetryInterval))
	}
	f.Throttled = l.now.Before(t.flap.freeAt(&e.settings, l.now))
	f.Unsettled = l.now.Before(t.settledAt)
	f.ReadsOlder = slices.ContainsFunc(l.view, l.readBeforeStatus)
}

func (l *look) readBeforeStatus(r source.Reading) bool {
	return r.Role == source.Values && r.ReadAt.Before(l.t.statusAt)
}

// before reports whether a time is still to come, and if so looks again then.
func (l *look) before(deadline time.Time) bool {
	if !l.now.Before(deadline) {
		return false
	}
	l.wake = earliest(l.wake, deadline)
	return true
}

// rulesRan reports whether the look got past the waits, to the values.
func (l *look) rulesRan() bool {
	return l.t.watched && !l.rel.Suspended && l.decision.Action != decide.Wait
}

// act moves the memory on, and prepares a patch if one is due.
func (e *Engine) act(l *look) {
	t, d := l.t, l.decision
	t.awaitsRead = l.facts.Unread || l.view.Stale() || d.Hold == decide.HoldRereading
	if !t.watched {
		return
	}
	if d.Rule != decide.RuleDebounce && d.Rule != decide.RuleUnread {
		t.debounce.since, t.debounce.until = time.Time{}, time.Time{}
	}
	switch {
	case d.Action == decide.None:
		e.countSkip(l)
		if d.Rule == decide.RuleNothing {
			t.conclude(l.view, l.facts.Values.Want)
			t.stored.acceptLookups(l.view) // if they differ, the force was refused and reported
		}
	case d.Hold != "":
		e.await(l)
	case d.Triggers():
		l.patch = l.trigger()
	}
	if l.rulesRan() {
		t.gaveUp = t.gaveUp || l.facts.GaveUp() && !e.settings.DryRun
		t.order.update(l, e.settings.DryRun)
	}
	e.follow(l)
	if l.patch == nil && !l.rel.Suspended && !e.settings.DryRun && t.stored.needsWrite(l.rel) {
		l.patch = l.stateOnly()
	}
}

// await arranges for a held trigger to be looked at again.
func (e *Engine) await(l *look) {
	switch l.decision.Hold {
	case decide.HoldThrottled:
		l.before(l.t.flap.freeAt(&e.settings, l.now))
	case decide.HoldSettling:
		l.before(l.t.settledAt)
	case decide.HoldRereading:
		for _, r := range l.view {
			if l.readBeforeStatus(r) && !r.Stale {
				e.SourceChanged(r.ID, "")
			}
		}
	case decide.HoldDependency, decide.HoldFluxBusy: // ended by the dependency, or by a change of status
	}
}
