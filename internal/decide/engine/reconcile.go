package engine

import (
	"context"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/hold"
	"github.com/values-watcher/values-watcher/internal/decide/memory"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// verdict is what one reconcile has found. It is not changed once made.
type verdict struct {
	facts    *decide.Facts
	decision decide.Decision
	// wait is set if the decision is a trigger that may not go yet. Outwaited is what holds that ran out were for.
	wait      *hold.Wait
	outwaited []string
	now       time.Time
}

// Reconcile applies the rules to a release, and sends the patch that they call for.
// The merge and the patch are slow, so they run outside the lock.
func (e *Engine) Reconcile(ctx context.Context, key release.Key) error {
	if input := e.dueMerge(key); input != nil && !e.mergeLight(input) {
		return nil // a Merge queue brings the release back
	}
	p, err := e.evaluate(key)
	if p == nil {
		return err
	}
	return e.send(ctx, p)
}

// evaluate is the one way from what is observed to the patch, if one is due.
func (e *Engine) evaluate(key release.Key) (*patch, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	t := e.trackers[key]
	if t == nil {
		return nil, nil
	}
	now := e.ports.Now()
	if err := t.writes.recentConflict(now); err != nil {
		return nil, err
	}
	facts, outdated := e.observe(t, now)
	if outdated {
		e.ports.Queues.Reconcile(key, 0)
	}
	if facts == nil {
		return nil, nil
	}
	v := &verdict{facts: facts, decision: decide.Decide(facts), now: now}
	t.memory.Decided(facts, v.decision, outdated)
	deadline := e.follow(t, v)
	turnChanges := e.updateMember(t, v)
	if v.decision.Triggers() {
		e.pinCommit(t, v)
		v.wait, v.outwaited = t.holds.Admit(e.trigger(t, v, outdated))
	} else if v.decision.Action == decide.None {
		t.holds.Clear()
	}
	p := e.prepare(t, v)
	e.report(t, v)
	e.publish(key)
	e.requeue(t, v, memory.Earliest(deadline, turnChanges))
	return p, nil
}

// observe brings the release's memory up to date, and returns the facts. Outdated
// means that the sources have changed since their values were merged. The facts are
// then those of that merge, or nil if it has been used already.
func (e *Engine) observe(t *tracker, now time.Time) (facts *decide.Facts, outdated bool) {
	if !t.watched {
		return &decide.Facts{Release: t.rel}, false
	}
	m, o := &t.memory, e.observation(t, now)
	m.ObserveSources(o)
	if !m.NeedsValues(o) {
		m.Merged.DropView()
		return m.WaitingFacts(o), false
	}
	if !m.Merged.Usable(o.Sources) {
		return nil, true
	}
	merged, older := m.Merged.Take(t.rel, o.Sources)
	if older != nil {
		o.Sources = older
	}
	m.ObserveValues(o, merged)
	facts = m.Facts(o, merged)
	facts.DependencyReady = e.dependenciesBecameReady(t)
	return facts, older != nil
}

func (e *Engine) observation(t *tracker, now time.Time) memory.Observation {
	return memory.Observation{Release: t.rel, Sources: e.view(t.rel.Key), Settings: &e.settings, Now: now}
}

func (e *Engine) trigger(t *tracker, v *verdict, outdated bool) *hold.Trigger {
	m := &t.memory
	var newer source.View
	if outdated {
		newer = e.view(t.rel.Key).Since(v.facts.Sources.Marks())
	}
	return &hold.Trigger{
		Facts: v.facts, Decision: v.decision, Settings: &e.settings, Cluster: peers{e}, Now: v.now,
		FreeAt: m.Throttle.FreeAt(&e.settings, v.now), StatusAt: m.Timeline.ChangedAt(), SettledAt: m.Timeline.SettledAt(),
		QuietAt: m.Debounce.QuietAt(), Newer: newer,
	}
}

// requeue arranges for the next reconcile: at a time, or when what the release waits for has changed.
func (e *Engine) requeue(t *tracker, v *verdict, deadline time.Time) {
	key, next := t.rel.Key, memory.Earliest(v.facts.Next, deadline)
	t.awaitsRead = v.facts.Unread || v.facts.Sources.Stale()
	e.waiters.remove(key)
	if wait := v.wait; wait != nil {
		next = memory.Earliest(next, wait.Until, wait.Recheck, t.holds.ReportAt())
		if !wait.InGroup {
			e.await(key, wait.On)
		}
		for _, id := range wait.Reread {
			t.awaitsRead = true
			e.reread(id, "")
		}
		for _, other := range wait.Fetch {
			e.ports.Queues.Do(Errand{Kind: fetchRelease, Key: other, For: key.Namespace}, 0)
		}
	}
	if !next.IsZero() {
		e.ports.Queues.Reconcile(key, next.Sub(v.now))
	}
}
