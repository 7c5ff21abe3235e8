package engine

import (
	"context"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/memory"
	"github.com/values-watcher/values-watcher/internal/decide/schedule"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// evaluation is what one reconcile has decided. It is not changed once made.
type evaluation struct {
	facts    *decide.Facts
	decision decide.Decision
	// Answer is the scheduler's, if the decision is a trigger.
	schedule.Answer
	now time.Time
	// next is when the decision can change with no event to show it, or zero.
	next time.Time
}

// goes reports whether a trigger is to be sent now.
func (ev *evaluation) goes() bool { return ev.decision.Triggers() && ev.Wait == nil }

// Reconcile reads a release's facts, decides, and acts. The merge and the patch are slow, so they run outside the lock.
func (e *Engine) Reconcile(ctx context.Context, key release.Key) error {
	if input := e.dueMerge(key); input != nil {
		merged := e.mergeLight(input)
		if !merged {
			return nil // a Merge queue brings the release back
		}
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
	defer t.memory.Compact()
	now := e.ports.Now()
	if err := t.writes.recentConflict(now); err != nil {
		return nil, err
	}
	facts, outdated := e.read(t, now)
	if outdated {
		e.ports.Queues.Reconcile(key, 0)
	}
	if facts == nil {
		return nil, nil
	}
	ev := e.decide(t, facts, outdated, now)
	e.report(t, ev)
	e.requeue(t, ev)
	return e.prepare(t, ev), nil
}

// read brings the release's memory up to date, and returns the facts. Outdated
// means that the sources have changed since their values were merged. The facts are
// then those of that merge, or nil if it has been used already.
func (e *Engine) read(t *tracker, now time.Time) (facts *decide.Facts, outdated bool) {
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
	facts = m.Facts(o, merged)
	if m.Staging.NeedsRecall(facts) {
		facts.Unread = true
		e.ports.Queues.Do(BackgroundTask{Kind: recallValues, Key: t.rel.Key}, 0)
	}
	facts.DependencyReady = e.dependenciesBecameReady(t)
	awaitsDependency := t.rel.NeedsPass() && t.rel.Phase() == release.AwaitingDependency
	facts.AwaitsDependency = len(facts.Pending) > 0 && awaitsDependency && e.scheduler.HasUnreadyDependency(t.rel)
	return facts, older != nil
}

func (e *Engine) observation(t *tracker, now time.Time) memory.Observation {
	o := memory.Observation{Release: t.rel, Sources: e.view(t.rel.Key), Settings: &e.settings, Key: e.ports.Key, Now: now}
	if t.rel.Soak() > 0 && t.rel.Status.Ready.FalseBecause(release.ReasonDependencyNotReady) {
		o.DependencyIsHeld = e.scheduler.HasDependency(t.rel, func(key release.Key) bool {
			dep := e.trackers[key]
			return dep != nil && (dep.rel.Phase() == release.AtGate || dep.memory.Throttle().Changing(&e.settings, now))
		})
	}
	return o
}

// decide asks the rules what the release needs, and the scheduler whether that may go now.
func (e *Engine) decide(t *tracker, facts *decide.Facts, outdated bool, now time.Time) *evaluation {
	m, key := &t.memory, t.rel.Key
	ev := &evaluation{facts: facts, decision: decide.Decide(facts), now: now}
	m.Decided(facts, ev.decision)
	ev.next = memory.Earliest(facts.Next, e.follow(t, ev), t.writes.nextChange(now))
	m.UpdateStanding(facts, ev.decision, outdated)
	e.updateMember(t)
	if ev.decision.Triggers() {
		e.pinCommit(t, ev)
		trigger := m.Trigger(facts, ev.decision, now)
		trigger.RetryAt = t.writes.retryAt
		if outdated {
			trigger.Newer = e.view(key).Since(facts.Sources.Marks())
		}
		ev.Answer = e.scheduler.Admit(trigger)
	} else if ev.decision.Action == decide.None {
		e.scheduler.Forget(key)
	}
	e.scheduler.ReleaseChanged(key)
	return ev
}

// requeue arranges for the next reconcile, and for the reads that it needs.
func (e *Engine) requeue(t *tracker, ev *evaluation) {
	key, next := t.rel.Key, ev.next
	t.awaitsRead = ev.facts.Unread || ev.facts.Sources.Stale() || ev.facts.Sources.Failed()
	if wait := ev.Wait; wait != nil {
		next = memory.Earliest(next, wait.Until, wait.Recheck)
		for _, id := range wait.Reread {
			t.awaitsRead = true
			e.reread(id, "")
		}
		needsRead := t.memory.RenderCheck().NeedsRead(ev.facts)
		if needsRead {
			e.ports.Queues.Do(BackgroundTask{Kind: catchUp, Key: key}, 0)
		}
		for _, other := range wait.Fetch {
			e.ports.Queues.Do(BackgroundTask{Kind: fetchRelease, Key: other, For: key.Namespace}, 0)
		}
	}
	if !next.IsZero() {
		e.ports.Queues.Reconcile(key, next.Sub(ev.now))
	}
	if at := t.memory.Staging.NextLook(t.rel); !at.IsZero() {
		e.ports.Queues.Do(BackgroundTask{Kind: checkPods, Key: key}, at.Sub(ev.now))
	}
}
