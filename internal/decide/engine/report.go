package engine

import (
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/schedule"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// report says what a reconcile has found: its skips, warnings and hold, and the release's state.
func (e *Engine) report(t *tracker, ev *evaluation) {
	key := t.rel.Key
	if !ev.facts.Unread || forbidden(ev.facts.Sources) != nil {
		e.noteReconciled(key)
	}
	if ev.decision.Action == decide.None {
		e.countSkip(t, ev)
	}
	e.warn(t, ev)
	e.reportHold(t, ev)
	passed := t.memory.Staging.TakePassed()
	if passed != "" {
		e.say(t, reasonSoakPassed, passed)
	}
	if t.watched {
		standing := ev.Wait.Mark(t.memory.Standing)
		// A debounce does not end a throttle, or alerts on it would start over with each edit.
		standing.Throttled = standing.Throttled || ev.decision.Action == decide.Wait && t.memory.Throttle().Flapping(ev.now)
		e.ports.Metrics.SetState(key, standing.State())
	}
}

// say logs and emits a Normal event.
func (e *Engine) say(t *tracker, reason, message string) {
	e.ports.Log.Info("event", "release", t.rel.Key.String(), "reason", reason, "detail", message)
	e.ports.Writer.Emit(Event{Release: t.rel, Reason: reason, Message: message})
}

// reportHold keeps the metric of holds, and says once what a trigger waits for, if that lasts.
func (e *Engine) reportHold(t *tracker, ev *evaluation) {
	key := t.rel.Key
	e.ports.Metrics.SetHold(key, e.scheduler.WaitOf(key)) // a debounce does not interrupt it
	if ev.Wait == nil {
		return
	}
	due, at := e.scheduler.TakeReport(key, ev.now)
	switch {
	case due:
		what := ev.Wait.Describe()
		if ev.Wait.Until.IsZero() {
			what += ", for as long as that takes"
		}
		e.ports.Log.Info("held", "release", key.String(), "hold", string(ev.Wait.Hold), "for", what)
		e.ports.Writer.Emit(Event{Release: t.rel, Reason: reasonHeld, Message: fmt.Sprintf("Holding a trigger (%s): waiting for %s", ev.Wait.Hold, what)})
	case !at.IsZero():
		e.ports.Queues.Reconcile(key, at.Sub(ev.now))
	}
}

// lasts reports whether a wait is worth telling the commands of.
func lasts(wait *schedule.Wait, now time.Time) bool {
	return now.Sub(wait.Since) >= schedule.Noticeable || wait.Refused || wait.Hold == schedule.Throttled
}

// forbidden returns a reading that RBAC keeps us from, which no retry will mend.
func forbidden(view source.View) *source.Reading {
	if i := slices.IndexFunc(view, func(r source.Reading) bool { return r.Err != nil && apierrors.IsForbidden(r.Err) }); i >= 0 {
		return &view[i]
	}
	return nil
}

// countSkip counts the changes that a decision to do nothing has dismissed.
func (e *Engine) countSkip(t *tracker, ev *evaluation) {
	changes, _ := t.memory.Debounce.Take()
	if changes > 0 {
		reason := ev.decision.Skip(ev.facts)
		e.ports.Log.Debug("skipped", "release", t.rel.Key.String(), "reason", string(reason))
		e.ports.Metrics.Skipped(reason, changes)
		e.announceOverride(t, ev)
	}
}
