package engine

import (
	"context"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/memory"
	"github.com/values-watcher/values-watcher/internal/decide/schedule"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// verdict is what one reconcile has decided. It is not changed once made.
type verdict struct {
	facts    *decide.Facts
	decision decide.Decision
	// Answer is the scheduler's, if the decision is a trigger.
	schedule.Answer
	now time.Time
	// next is when the verdict can change with no event to show it, or zero.
	next time.Time
}

// goes reports whether a trigger is to be sent now.
func (v *verdict) goes() bool { return v.decision.Triggers() && v.Wait == nil }

// Reconcile reads a release's facts, decides, and acts. The merge and the patch are slow, so they run outside the lock.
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
	v := e.decide(t, facts, outdated, now)
	e.report(t, v)
	e.requeue(t, v)
	return e.prepare(t, v), nil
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
	e.addOthers(t, facts)
	return facts, older != nil
}

// addOthers adds the facts that depend on other releases.
func (e *Engine) addOthers(t *tracker, facts *decide.Facts) {
	rel := t.rel
	if facts.DependencyReady = e.dependenciesBecameReady(t); len(facts.Pending) == 0 {
		return
	}
	facts.TurnedBack = rel.NeedsPass() && rel.Phase() == release.AwaitingDependency && e.scheduler.HasUnreadyDependency(rel)
}

func (e *Engine) observation(t *tracker, now time.Time) memory.Observation {
	o := memory.Observation{Release: t.rel, Sources: e.view(t.rel.Key), Settings: &e.settings, Key: e.ports.Key, Now: now}
	if t.rel.Soak() > 0 && t.rel.Status.Ready.FalseBecause(release.ReasonDependencyNotReady) {
		o.BehindOurs = e.scheduler.HasDependency(t.rel, func(key release.Key) bool {
			dep := e.trackers[key]
			return dep != nil && (dep.rel.Phase() == release.AtGate || dep.memory.Throttle().Changing(&e.settings, now))
		})
	}
	return o
}

// decide asks the rules what the release needs, and the scheduler whether that may go now.
func (e *Engine) decide(t *tracker, facts *decide.Facts, outdated bool, now time.Time) *verdict {
	m, key := &t.memory, t.rel.Key
	v := &verdict{facts: facts, decision: decide.Decide(facts), now: now}
	m.Decided(facts, v.decision)
	v.next = memory.Earliest(facts.Next, e.follow(t, v), t.writes.nextChange(now))
	m.Settle(facts, v.decision, outdated)
	e.updateMember(t)
	if v.decision.Triggers() {
		e.pinCommit(t, v)
		trigger := m.Trigger(facts, v.decision, now)
		if trigger.RetryAt = t.writes.retryAt; outdated {
			trigger.Newer = e.view(key).Since(facts.Sources.Marks())
		}
		v.Answer = e.scheduler.Admit(trigger)
	} else if v.decision.Action == decide.None {
		e.scheduler.Forget(key)
	}
	e.scheduler.ReleaseChanged(key)
	return v
}

// requeue arranges for the next reconcile, and for the reads that it needs.
func (e *Engine) requeue(t *tracker, v *verdict) {
	key, next := t.rel.Key, v.next
	t.awaitsRead = v.facts.Unread || v.facts.Sources.Stale() || v.facts.Sources.Failed()
	if wait := v.Wait; wait != nil {
		next = memory.Earliest(next, wait.Until, wait.Recheck)
		for _, id := range wait.Reread {
			t.awaitsRead = true
			e.reread(id, "")
		}
		if t.memory.Rendering().NeedsRead(v.facts) {
			e.ports.Queues.Do(BackgroundTask{Kind: catchUp, Key: key}, 0)
		}
		for _, other := range wait.Fetch {
			e.ports.Queues.Do(BackgroundTask{Kind: fetchRelease, Key: other, For: key.Namespace}, 0)
		}
	}
	if !next.IsZero() {
		e.ports.Queues.Reconcile(key, next.Sub(v.now))
	}
	if at := t.memory.Staging.NextLook(t.rel); !at.IsZero() {
		e.ports.Queues.Do(BackgroundTask{Kind: checkPods, Key: key}, at.Sub(v.now))
	}
}
