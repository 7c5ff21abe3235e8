package engine

import (
	"fmt"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/change"
	"github.com/values-watcher/values-watcher/internal/decide/memory"
	"github.com/values-watcher/values-watcher/internal/decide/plan"
	"github.com/values-watcher/values-watcher/internal/decide/schedule"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

var faultReasons = map[values.Fault]string{
	values.Missing: reasonSourceMissing, values.Invalid: reasonValuesInvalid, values.TooLarge: reasonValuesTooLarge,
}

// warn emits each warning once, when it begins to hold.
func (e *Engine) warn(t *tracker, ev *evaluation) {
	m := &t.memory
	var fresh []memory.Warning
	if ev.decision.HadValues(ev.facts) {
		fresh = m.Warnings().SetRules(ruleWarnings(ev.facts, ev.decision, m.WhyUnconfirmed()))
	}
	setup := append(setupWarnings(ev.facts, m.Stored()), e.groupWarnings(t)...)
	fresh = append(fresh, m.Warnings().SetSetup(setup)...)
	if ev.Wait != nil && ev.Wait.Hold == schedule.Throttled {
		message := m.Throttle().TakeReport(&e.settings)
		if message != "" {
			fresh = append(fresh, memory.Warning{Reason: reasonThrottled, Message: message})
		}
	}
	for _, w := range fresh {
		if w.Withholds {
			m.Warnings().Opened()
		}
		e.ports.Log.Warn("release needs attention", "release", t.rel.Key.String(), "reason", w.Reason, "detail", w.Message)
		e.ports.Writer.Emit(Event{Release: t.rel, Warning: true, Reason: w.Reason, Message: w.Message, Once: w.Once, Withholds: w.Withholds})
	}
	hasChange := m.Standing.Triggering || m.Standing.Pending()
	inTrouble := hasChange || m.Standing.Failing || t.rel.Suspended
	switch {
	case !m.Warnings().Resolvable() || inTrouble:
	case t.group != nil && ev.now.Before(e.started.Add(plan.MaxDoubt)): // it may turn out to halt members that are yet to be read
		e.ports.Queues.Reconcile(t.rel.Key, e.started.Add(plan.MaxDoubt).Sub(ev.now))
	default:
		e.resolve(t)
	}
}

// resolve ends the incident that a warning of ours has opened. PagerDuty keeps one incident
// for each release, so that must wait until Flux has no failure of its own to report.
func (e *Engine) resolve(t *tracker) {
	rel, warnings := t.rel, t.memory.Warnings()
	fluxIsContent := rel.Ready() && rel.AtRest() && !rel.Undone()
	if warnings.Resolvable() && (fluxIsContent || rel.Deleting) {
		warnings.Resolved()
		e.ports.Log.Info("resolved", "release", rel.Key.String())
		e.ports.Writer.Emit(Event{Release: rel, Reason: reasonResolved, Resolves: true, Message: "What the watcher warned of has ended"})
	}
}

func setupWarnings(f *decide.Facts, stored *memory.Stored) (warnings []memory.Warning) {
	rel := f.Release
	for _, problem := range rel.Policy.AllProblems() {
		if !rel.Deleting && (f.Watched || problem.Key == release.WatchLabel) {
			warnings = append(warnings, memory.Warning{Reason: reasonBadSetting, Message: problem.Message, Withholds: problem.Withholds})
		}
	}
	if problem := rel.StateProblem(stored.Err()); problem != "" {
		warnings = append(warnings, memory.Warning{Reason: reasonBadSetting, Message: problem})
	}
	if stored.Bypassed() && rel.Gated {
		warnings = append(warnings, memory.Warning{Reason: reasonNoGate, Message: "the gate does not hold: Flux has made an attempt that had no pass. " +
			"Check that the policy is installed, and that this version of helm-controller is known to respect it"})
	}
	if r := forbidden(f.Sources); r != nil {
		message := fmt.Sprintf("may not read %s: grant the watcher get on it", r.ID)
		warnings = append(warnings, memory.Warning{Reason: reasonSourceForbidden, Message: message, Withholds: true})
	}
	return warnings
}

func (e *Engine) groupWarnings(t *tracker) (warnings []memory.Warning) {
	rel, g := t.rel, t.group
	if t.memory.Staging.IsCut() {
		warnings = append(warnings, memory.Warning{Reason: reasonValuesTooLarge, Message: "its changes are too large to be stored whole in the annotation " +
			release.StateAnnotation + ". What it bars is kept, but after a restart a revert counts as an ordinary change"})
	}
	if g == nil {
		return warnings
	}
	if contradiction := schedule.Contradiction(rel, clusterView{e}.Release, e.settings.NoCrossNamespaceRefs); contradiction != "" {
		warnings = append(warnings, memory.Warning{Reason: reasonBadSetting, Message: contradiction})
	}
	wait := e.lastingWait(t)
	if wait != nil && wait.Stuck {
		warnings = append(warnings, memory.Warning{Reason: reasonWaitCycle, Withholds: true, ByReason: true,
			Message: "only a person can end its wait for " + wait.For + ". Mend that, or approve the change here"})
	}
	seat, spared := e.seatOf(rel.Key), g.plan.Spared[rel.Key]
	if spared > 0 && seat.Verdict != nil {
		what, once := haltOf(seat.Member)
		warnings = append(warnings, memory.Warning{Reason: reasonRolloutHalted, Withholds: true, ByReason: true, Once: once, Message: fmt.Sprintf(
			"halted the rollout %s: this release %s, which spares %d of its %d members. "+
				"Correct or revert the change, or take this release out of the group to let the others go on", g.id.Name, what, spared, len(g.members))})
	}
	return warnings
}

// haltOf says why a member halts others. The same halt after a restart is no news, but the same change tried again is.
func haltOf(m *plan.Member) (what, once string) {
	h := &m.History
	once = fmt.Sprintf("halted%x", h.Trial.Began.UnixNano())
	switch {
	case h.Crash.Cause != "":
		return "has failed its soak (" + h.Crash.Cause + ")", once
	case h.Trial.Failed:
		return "has failed with a change", once
	case len(h.Bars) > 0:
		last := h.Bars[len(h.Bars)-1]
		once = fmt.Sprintf("halted%x", last.Until.UnixNano())
		if last.End == change.Failed {
			return "has failed with a change", once
		}
		return "has given a change up before the end of its soak", once
	case m.Invalid:
		return "has values that are missing or invalid", ""
	}
	return "has not proved a change that it had before", ""
}

func ruleWarnings(f *decide.Facts, d decide.Decision, unconfirmed string) (warnings []memory.Warning) {
	rel := f.Release
	if fault := f.Values.Fault; fault != values.NoFault {
		blocks := fault != values.TooLarge
		warnings = append(warnings, memory.Warning{Reason: faultReasons[fault], Message: f.Values.Message, Withholds: blocks, ByReason: !blocks})
	}
	if d.Refused != "" {
		warnings = append(warnings, memory.Warning{Reason: reasonForceRefused, PerEdit: true, Withholds: f.LookupChanged, Message: fmt.Sprintf(
			"not forcing an upgrade: if it failed, upgrade.remediation.strategy would uninstall the release. "+
				"If that is acceptable, run: flux reconcile helmrelease %s -n %s --force", rel.Key.Name, rel.Key.Namespace)})
	}
	if f.OutOfRetries() && !d.Triggers() {
		retried := f.Sent[decide.PerStall]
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
