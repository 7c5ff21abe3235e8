package engine

import (
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/source"
	"github.com/values-watcher/values-watcher/internal/tally"
)

// report says what a look found: its warnings, and the release's state.
func (e *Engine) report(l *look) {
	t := l.t
	if !l.facts.Unread || l.forbidden() != nil {
		delete(e.unlooked, l.rel.Key)
	}
	e.warn(l)
	if t.watched {
		e.ports.Metrics.SetState(l.rel.Key, e.state(l))
	}
}

// forbidden returns a reading that RBAC keeps us from, which no retry will mend.
func (l *look) forbidden() *source.Reading {
	if i := slices.IndexFunc(l.view, func(r source.Reading) bool { return r.Err != nil && apierrors.IsForbidden(r.Err) }); i >= 0 {
		return &l.view[i]
	}
	return nil
}

func (e *Engine) state(l *look) tally.State {
	t, d := l.t, l.decision
	unreadable := slices.ContainsFunc(l.view, func(r source.Reading) bool { return r.Err != nil })
	// A wait does not end a block or a throttle, or alerts on them would start over with each edit.
	stillThrottled := d.Action == decide.Wait && t.flap.warned && l.now.Before(t.flap.freeAt(&e.settings, l.now))
	switch {
	case l.rel.Suspended:
		return tally.StateSuspended
	case unreadable || t.hasWarning(reasonSourceMissing) || t.hasWarning(reasonValuesInvalid):
		return tally.StateBlocked
	case d.Hold == decide.HoldThrottled || stillThrottled:
		return tally.StateThrottled
	case d.Action != decide.None:
		return tally.StateWaiting
	case t.progress.delivery != nil:
		return tally.StateRequested
	case l.unconfirmed() != "":
		return tally.StateUnconfirmed
	case l.rel.Status.Stalled.True():
		return tally.StateStalled
	}
	return tally.StateCurrent
}

// countSkip counts the changes that a decision to do nothing has dismissed.
func (e *Engine) countSkip(l *look) {
	t, f := l.t, &l.facts
	if t.changes == 0 {
		return
	}
	reason := tally.SkipUnchanged
	switch rule := l.decision.Rule; {
	case rule == decide.RuleSuspended:
		reason = tally.SkipSuspended
	case rule == decide.RuleMissing:
		reason = tally.SkipSourceMissing
	case rule == decide.RuleInvalid:
		reason = tally.SkipInvalid
	case f.Changed && f.AsBefore:
		reason = tally.SkipCosmetic
	case f.Changed:
		reason = tally.SkipAlreadyAttempted
	}
	e.ports.Log.Debug("skipped", "release", l.rel.Key.String(), "reason", string(reason))
	e.ports.Metrics.Skipped(reason, t.changes)
	t.changes, t.heardAt = 0, time.Time{}
}
