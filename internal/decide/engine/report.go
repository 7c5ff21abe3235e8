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
func (e *Engine) report(t *tracker, v *verdict) {
	key := t.rel.Key
	if !v.facts.Unread || forbidden(v.facts.Sources) != nil {
		e.noteReconciled(key)
	}
	if v.decision.Action == decide.None {
		e.countSkip(t, v)
	}
	e.warn(t, v)
	e.reportHold(t, v)
	if passed := t.memory.Staging.TakePassed(); passed != "" {
		e.say(t, reasonSoakPassed, passed)
	}
	if t.watched {
		standing := v.Wait.Mark(t.memory.Standing)
		// A debounce does not end a throttle, or alerts on it would start over with each edit.
		standing.Throttled = standing.Throttled || v.decision.Action == decide.Wait && t.memory.Throttle().Flapping(v.now)
		e.ports.Metrics.SetState(key, standing.State())
	}
}

// say logs and emits a Normal event.
func (e *Engine) say(t *tracker, reason, message string) {
	e.ports.Log.Info("event", "release", t.rel.Key.String(), "reason", reason, "detail", message)
	e.ports.Writer.Emit(Event{Release: t.rel, Reason: reason, Message: message})
}

// reportHold keeps the metric of holds, and says once what a trigger waits for, if that lasts.
func (e *Engine) reportHold(t *tracker, v *verdict) {
	key := t.rel.Key
	e.ports.Metrics.SetHold(key, e.scheduler.WaitOf(key)) // a debounce does not interrupt it
	if v.Wait == nil {
		return
	}
	switch due, at := e.scheduler.TakeReport(key, v.now); {
	case due:
		what := v.Wait.Describe()
		if v.Wait.Until.IsZero() {
			what += ", for as long as that takes"
		}
		e.ports.Log.Info("held", "release", key.String(), "hold", string(v.Wait.Hold), "for", what)
		e.ports.Writer.Emit(Event{Release: t.rel, Reason: reasonHeld, Message: fmt.Sprintf("Holding a trigger (%s): waiting for %s", v.Wait.Hold, what)})
	case !at.IsZero():
		e.ports.Queues.Reconcile(key, at.Sub(v.now))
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
func (e *Engine) countSkip(t *tracker, v *verdict) {
	if changes, _ := t.memory.Debounce.Take(); changes > 0 {
		reason := v.decision.Skip(v.facts)
		e.ports.Log.Debug("skipped", "release", t.rel.Key.String(), "reason", string(reason))
		e.ports.Metrics.Skipped(reason, changes)
		e.announceOverride(t, v)
	}
}
