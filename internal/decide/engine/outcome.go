package engine

import (
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/memory"
)

// follow counts the outcome of the open delivery, once there is one. Until then
// it returns when to reconcile again if nothing else happens.
func (e *Engine) follow(t *tracker, ev *evaluation) (next time.Time) {
	m, rel := &t.memory, t.rel
	settled := !ev.now.Before(m.Timeline.SettledAt())
	end := m.Follow(ev.facts, ev.decision, settled)
	if m.Delivery().Open() {
		next = e.deadline(t, ev.now)
		if !next.IsZero() && !ev.now.Before(next) {
			end, next = m.Delivery().Expire(rel), time.Time{}
		} else if !settled && rel.Phase().Final() {
			next = m.Timeline.SettledAt()
		}
	}
	if end != nil {
		took := ev.now.Sub(end.HeardAt)
		e.ports.Log.Info("trigger ended", "release", rel.Key.String(), "outcome", string(end.Outcome), "seconds", took.Seconds())
		e.ports.Metrics.Ended(end.Outcome, took)
	}
	if end != nil && end.Outcome == decide.OutcomeRecovered {
		resolves := !m.Warnings().Withholding()
		if resolves {
			m.Warnings().Resolved()
		}
		e.ports.Writer.Emit(Event{Release: rel, Reason: reasonRecovered, Resolves: resolves, Message: "The release had failed, and is Ready after our trigger"})
		e.noteRecovery(rel, ev.facts.Sources)
	}
	return next
}

// deadline returns when the open delivery's wait ends or must be judged again.
// A release in Flux's queue waits for as long as Flux shows work on others.
func (e *Engine) deadline(t *tracker, now time.Time) time.Time {
	deadline, queued := t.memory.Delivery().Deadline(t.rel, t.memory.Timeline.ProgressAt())
	if !queued || now.Before(deadline) {
		return deadline
	}
	patience := memory.Patience(t.rel)
	deadline = memory.Latest(deadline, e.activity.busyAt(t.rel.Shard, now).Add(patience))
	if now.Before(deadline) || !e.activity.surveyedAt.Before(deadline) {
		return deadline
	}
	// Flux may be at work on releases that we do not watch.
	after := max(e.activity.surveyedAt.Add(surveyGap).Sub(now), 0)
	e.ports.Queues.Do(BackgroundTask{Kind: surveyReleases}, after)
	return now.Add(after + surveyPoll)
}
