package engine

import (
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/hold"
	"github.com/values-watcher/values-watcher/internal/decide/tally"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// report says what a reconcile has found: its skips, warnings and hold, and the release's state.
func (e *Engine) report(t *tracker, v *verdict) {
	if !v.facts.Unread || forbidden(v.facts.Sources) != nil {
		delete(e.unreconciled, t.rel.Key)
	}
	if v.decision.Action == decide.None {
		e.countSkip(t, v)
	}
	e.warn(t, v)
	e.reportHold(t, v)
	if t.watched {
		e.ports.Metrics.SetState(t.rel.Key, e.state(t, v))
	}
}

// reportHold keeps the metric of holds, and says once what a trigger waits for, if that lasts.
func (e *Engine) reportHold(t *tracker, v *verdict) {
	e.ports.Metrics.SetHold(t.rel.Key, t.holds.Wait()) // a debounce does not interrupt it
	if at := t.holds.ReportAt(); v.wait == nil || at.IsZero() || v.now.Before(at) {
		return
	}
	t.holds.Reported()
	until := "for as long as that takes"
	if !v.wait.Until.IsZero() {
		until = "until " + v.wait.Until.UTC().Format(time.RFC3339) + " at the latest"
	}
	e.ports.Log.Info("held", "release", t.rel.Key.String(), "hold", string(v.wait.Hold), "for", v.wait.For, "until", until)
	e.ports.Writer.Emit(Event{Release: t.rel, Reason: reasonHeld, Message: fmt.Sprintf(
		"Holding a trigger (%s): waiting for %s, %s", v.wait.Hold, v.wait.For, until)})
}

// forbidden returns a reading that RBAC keeps us from, which no retry will mend.
func forbidden(view source.View) *source.Reading {
	if i := slices.IndexFunc(view, func(r source.Reading) bool { return r.Err != nil && apierrors.IsForbidden(r.Err) }); i >= 0 {
		return &view[i]
	}
	return nil
}

func (v *verdict) heldBy(name hold.Name) bool { return v.wait != nil && v.wait.Hold == name }

func (e *Engine) state(t *tracker, v *verdict) tally.State {
	m, rel, action := &t.memory, t.rel, v.decision.Action
	unreadable := slices.ContainsFunc(v.facts.Sources, func(r source.Reading) bool { return r.Err != nil })
	// A wait does not end a block or a throttle, or alerts on them would start over with each edit.
	switch {
	case rel.Suspended:
		return tally.StateSuspended
	case unreadable || m.Warnings.Blocked():
		return tally.StateBlocked
	case v.heldBy(hold.Throttled) || action == decide.Wait && m.Throttle.Flapping(&e.settings, v.now):
		return tally.StateThrottled
	case v.heldBy(hold.Halted):
		return tally.StateHalted
	case action != decide.None:
		return tally.StateWaiting
	case m.Delivery.Open() && !retrying(v.facts):
		return tally.StateRequested
	case whyUnconfirmed(m) != "":
		return tally.StateUnconfirmed
	case rel.Status.Stalled.True():
		return tally.StateStalled
	case rel.Failing():
		return tally.StateFailing
	}
	return tally.StateCurrent
}

// retrying reports whether Flux has answered our trigger with a failed attempt, and has a limited number of retries left.
func retrying(f *decide.Facts) bool {
	rel := f.Release
	return rel.Failed() && !rel.Outstanding() && rel.Phase() != release.BackingOff && f.Comparison() == values.Equal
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
