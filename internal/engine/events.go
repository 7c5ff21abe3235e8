package engine

import (
	"fmt"
	"slices"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/release"
	"github.com/values-watcher/values-watcher/internal/source"
	"github.com/values-watcher/values-watcher/internal/text"
	"github.com/values-watcher/values-watcher/internal/values"
)

// Event is something to say on a release.
type Event struct {
	Release         *release.Release
	Warning         bool
	Reason, Message string
	// Once, if set, names an event that must not appear again after a restart.
	Once string
}

const (
	reasonRequested        = "ReconcileRequested"
	reasonForced           = "UpgradeForced"
	reasonBadSetting       = "BadSetting"
	reasonSourceMissing    = "SourceMissing"
	reasonSourceForbidden  = "SourceForbidden"
	reasonValuesInvalid    = "ValuesInvalid"
	reasonValuesTooLarge   = "ValuesTooLarge"
	reasonForceRefused     = "ForceRefused"
	reasonThrottled        = "Throttled"
	reasonRetriesExhausted = "RetriesExhausted"
	reasonUnconfirmed      = "Unconfirmed"
)

// EventReasons lists the reasons of all events.
func EventReasons() []string {
	return []string{
		reasonRequested, reasonForced, reasonBadSetting, reasonSourceMissing, reasonSourceForbidden, reasonValuesInvalid,
		reasonValuesTooLarge, reasonForceRefused, reasonThrottled, reasonRetriesExhausted, reasonUnconfirmed,
	}
}

// announce reports a trigger that has landed.
func (e *Engine) announce(l *look) {
	d, cause := l.decision, l.cause()
	event := Event{Release: l.rel, Reason: reasonRequested, Message: fmt.Sprintf("Requested a reconcile (%s): %s", d.Reason, cause)}
	if d.Action == decide.Force {
		event.Reason, event.Message = reasonForced, fmt.Sprintf("Forced an upgrade (%s): %s", d.Reason, cause)
	}
	e.ports.Log.Info("triggered", "release", l.rel.Key.String(), "reason", string(d.Reason), "action", string(d.Action),
		"cause", cause, "dryRun", e.settings.DryRun)
	e.emit(event)
}

// cause says in words why a look triggered.
func (l *look) cause() string {
	changed, all := text.List(l.changed.Names()), text.List(l.view.With(source.Values).Names())
	if all == "" {
		all = "spec.values"
	}
	cause, ok := map[decide.Rule]string{
		decide.RuleTouched:         changed + " changed, though the merged values did not",
		decide.RuleUnblocked:       "the values of " + all + " can be read again",
		decide.RuleMissed:          "Flux is not known to have attempted the values now in " + all,
		decide.RuleSwallowed:       "no Helm attempt followed the last force",
		decide.RuleStaleFailure:    "the values of " + all + " are deployed, but the release still reports an old failure",
		decide.RuleDependencyReady: "its dependencies are Ready",
		decide.RuleRetry:           fmt.Sprintf("retry %d of %d of a Stalled release", l.facts.Retried+1, l.facts.Retries),
	}[l.decision.Rule]
	if !ok {
		cause = changed + " changed"
	}
	if l.outwaited != "" {
		cause += "; gave up waiting for the dependency " + text.Name(l.outwaited)
	}
	return cause
}

// warn emits each warning once, when it begins to hold.
func (e *Engine) warn(l *look) {
	t := l.t
	var holding []Event
	if !l.rulesRan() { // what the values showed has not been shown wrong
		holding = slices.DeleteFunc(slices.Clone(t.warnings), func(w Event) bool {
			return w.Reason == reasonBadSetting || w.Reason == reasonSourceForbidden
		})
	} else {
		holding = l.ruleWarnings()
	}
	holding = append(holding, l.setupWarnings()...)
	fresh := slices.DeleteFunc(slices.Clone(holding), func(w Event) bool { return slices.Contains(t.warnings, w) })
	t.warnings = holding

	if l.decision.Hold == decide.HoldThrottled && !t.flap.warned {
		t.flap.warned = true
		fresh = append(fresh, Event{Reason: reasonThrottled, Message: t.flap.describe(&e.settings)})
	}
	for _, w := range fresh {
		w.Release, w.Warning = l.rel, true
		e.ports.Log.Warn("release needs attention", "release", l.rel.Key.String(), "reason", w.Reason, "detail", w.Message)
		e.emit(w)
	}
}

func (l *look) setupWarnings() (warnings []Event) {
	for _, problem := range l.rel.Policy.Problems {
		if l.t.watched || problem.Key == release.WatchLabel {
			warnings = append(warnings, Event{Reason: reasonBadSetting, Message: problem.Message})
		}
	}
	if err := l.t.stored.err; err != nil {
		warnings = append(warnings, Event{Reason: reasonBadSetting, Message: release.StateProblem(err)})
	}
	if r := l.forbidden(); r != nil {
		message := fmt.Sprintf("may not read %s: grant the watcher get on it", r.ID)
		warnings = append(warnings, Event{Reason: reasonSourceForbidden, Message: message})
	}
	return warnings
}

func (l *look) ruleWarnings() (warnings []Event) {
	f := &l.facts
	if f.Values.Fault != values.NoFault {
		reason := map[values.Fault]string{
			values.Missing: reasonSourceMissing, values.Invalid: reasonValuesInvalid, values.TooLarge: reasonValuesTooLarge,
		}[f.Values.Fault]
		warnings = append(warnings, Event{Reason: reason, Message: f.Values.Message})
	}
	if l.decision.Refused != "" {
		warnings = append(warnings, Event{Reason: reasonForceRefused, Message: fmt.Sprintf(
			"not forcing an upgrade: if it failed, upgrade.remediation.strategy would uninstall the release. "+
				"If that is acceptable, run: flux reconcile helmrelease %s -n %s --force", l.rel.Key.Name, l.rel.Key.Namespace)})
	}
	if f.OutOfRetries() && !l.decision.Triggers() {
		warnings = append(warnings, Event{
			Reason: reasonRetriesExhausted, Once: fmt.Sprintf("%s%d", l.rel.RetryScope(), f.Retried),
			Message: fmt.Sprintf("still Stalled after %d retries; there will be no more until the values, chart or spec change", f.Retried),
		})
	}
	if message := l.unconfirmed(); message != "" {
		warnings = append(warnings, Event{Reason: reasonUnconfirmed, Message: message})
	}
	return warnings
}

// unconfirmed says how Flux has failed to follow our triggers, or returns "".
func (l *look) unconfirmed() string {
	switch t := l.t; {
	case t.gaveUp:
		return "Flux has answered two requests, and its digest of the values still differs from ours"
	case t.progress.timedOut:
		return "Flux has not finished with our trigger in twice the release's timeout; values-watcher explain may say why"
	case t.progress.swallowedTwice():
		return "Flux has dropped two forces without a Helm attempt"
	}
	return ""
}

func (f *flap) describe(s *Settings) string {
	message := fmt.Sprintf("throttled to one trigger every %s; the last value will still be delivered", s.FlapInterval)
	if len(f.sources) > 0 {
		message += fmt.Sprintf(". Changing: %s", text.List(f.sources))
	}
	if len(f.writers) > 0 {
		message += fmt.Sprintf(", written by %s", text.List(f.writers))
	}
	return message
}

func (e *Engine) emit(event Event) {
	if !e.settings.DryRun {
		e.ports.Emit(event)
	}
}

func (t *tracker) hasWarning(reason string) bool {
	return slices.ContainsFunc(t.warnings, func(w Event) bool { return w.Reason == reason })
}

func (t *tracker) forgetWarning(reason string) {
	t.warnings = slices.DeleteFunc(t.warnings, func(w Event) bool { return w.Reason == reason })
}
