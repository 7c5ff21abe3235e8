package engine

import (
	"fmt"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/hold"
	"github.com/values-watcher/values-watcher/internal/decide/memory"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

var faultReasons = map[values.Fault]string{
	values.Missing: reasonSourceMissing, values.Invalid: reasonValuesInvalid, values.TooLarge: reasonValuesTooLarge,
}

// warn emits each warning once, when it begins to hold.
func (e *Engine) warn(t *tracker, v *verdict) {
	m := &t.memory
	var fresh []memory.Warning
	if v.decision.HadValues(v.facts) {
		fresh = m.Warnings.SetRules(ruleWarnings(v.facts, v.decision, whyUnconfirmed(m)))
	}
	setup := setupWarnings(v.facts, m.Stored.Err())
	if t.group != nil {
		if contradiction := hold.Contradiction(peers{e}, &e.settings, t.rel); contradiction != "" {
			setup = append(setup, memory.Warning{Reason: reasonBadSetting, Message: contradiction})
		}
	}
	fresh = append(fresh, m.Warnings.SetSetup(setup)...)
	if v.heldBy(hold.Throttled) {
		if message := m.Throttle.Report(&e.settings); message != "" {
			fresh = append(fresh, memory.Warning{Reason: reasonThrottled, Message: message})
		}
	}
	for _, w := range fresh {
		e.emitWarning(t.rel, w)
	}
}

func (e *Engine) emitWarning(rel *release.Release, w memory.Warning) {
	e.ports.Log.Warn("release needs attention", "release", rel.Key.String(), "reason", w.Reason, "detail", w.Message)
	e.ports.Writer.Emit(Event{Release: rel, Warning: true, Reason: w.Reason, Message: w.Message, Once: w.Once, Withholds: w.Withholds})
}

func setupWarnings(f *decide.Facts, stateErr error) (warnings []memory.Warning) {
	for _, problem := range f.Release.Policy.Problems {
		if f.Watched || problem.Key == release.WatchLabel {
			withholds := problem.Key == release.WatchLabel || problem.Key == release.RolloutAnnotation
			warnings = append(warnings, memory.Warning{Reason: reasonBadSetting, Message: problem.Message, Withholds: withholds})
		}
	}
	if stateErr != nil && f.Release.KeepsState() {
		warnings = append(warnings, memory.Warning{Reason: reasonBadSetting, Message: release.StateProblem(stateErr)})
	}
	if r := forbidden(f.Sources); r != nil {
		message := fmt.Sprintf("may not read %s: grant the watcher get on it", r.ID)
		warnings = append(warnings, memory.Warning{Reason: reasonSourceForbidden, Message: message, Withholds: true})
	}
	return warnings
}

func ruleWarnings(f *decide.Facts, d decide.Decision, unconfirmed string) (warnings []memory.Warning) {
	rel := f.Release
	if fault := f.Values.Fault; fault != values.NoFault {
		blocks := fault != values.TooLarge
		warnings = append(warnings, memory.Warning{Reason: faultReasons[fault], Message: f.Values.Message, Withholds: blocks, Blocks: blocks, ByReason: !blocks})
	}
	if d.Refused != "" {
		warnings = append(warnings, memory.Warning{Reason: reasonForceRefused, PerEdit: true, Withholds: f.LookupChanged, Message: fmt.Sprintf(
			"not forcing an upgrade: if it failed, upgrade.remediation.strategy would uninstall the release. "+
				"If that is acceptable, run: flux reconcile helmrelease %s -n %s --force", rel.Key.Name, rel.Key.Namespace)})
	}
	if retried := f.Sent[decide.PerStall]; f.OutOfRetries() && !d.Triggers() {
		warnings = append(warnings, memory.Warning{
			Reason: reasonRetriesExhausted, Once: fmt.Sprintf("%s%d", rel.RetryScope(), retried),
			Message: fmt.Sprintf("still Stalled after %d retries; there will be no more until the values, chart or spec change", retried),
		})
	}
	if unconfirmed != "" {
		warnings = append(warnings, memory.Warning{Reason: reasonUnconfirmed, Message: unconfirmed, Withholds: true})
	}
	return warnings
}

// whyUnconfirmed says how Flux has failed to follow our triggers, or returns "".
func whyUnconfirmed(m *memory.Release) string {
	switch {
	case m.Baseline.Ignored():
		return "Flux has answered two requests, and its digest of the values still differs from ours"
	case m.Delivery.TimedOut():
		return "Flux has shown no work on our trigger for twice the release's timeout; values-watcher explain may say why"
	case m.Delivery.SwallowedTwice():
		return "Flux has dropped two forces without a Helm attempt"
	}
	return ""
}
