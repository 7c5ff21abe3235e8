package decide

import (
	"github.com/values-watcher/values-watcher/internal/release"
	"github.com/values-watcher/values-watcher/internal/values"
)

// MaxMissed is how often we ask Flux to take up the same values.
const MaxMissed = 2

// Rule names a row of the table.
type Rule string

// The rules.
const (
	RuleNotWatched      Rule = "not-watched"
	RuleSuspended       Rule = "suspended"
	RuleDebounce        Rule = "debounce"
	RuleUnread          Rule = "unread"
	RuleGrace           Rule = "grace"
	RuleMissing         Rule = "missing"
	RuleInvalid         Rule = "invalid"
	RuleLookup          Rule = "lookup"
	RuleChanged         Rule = "changed"
	RuleTouched         Rule = "touched"
	RuleKubeConfig      Rule = "kubeconfig"
	RuleUnblocked       Rule = "unblocked"
	RuleMissed          Rule = "missed"
	RuleSwallowed       Rule = "swallowed"
	RuleStaleFailure    Rule = "stale-failure"
	RuleDependencyReady Rule = "dependency-ready"
	RuleRetry           Rule = "retry"
	RuleNothing         Rule = "nothing"
)

var rules = []struct {
	name   Rule
	answer func(*Facts) (Action, Reason)
}{
	{RuleNotWatched, func(f *Facts) (Action, Reason) { return when(!f.Watched || f.Release.Deleting, None), "" }},
	{RuleSuspended, func(f *Facts) (Action, Reason) { return when(f.Release.Suspended, None), "" }},
	{RuleDebounce, func(f *Facts) (Action, Reason) { return when(f.Debouncing, Wait), "" }},
	{RuleUnread, func(f *Facts) (Action, Reason) { return when(f.Unread, Wait), "" }},
	{RuleGrace, func(f *Facts) (Action, Reason) { return when(f.InGrace, Wait), "" }},
	{RuleMissing, func(f *Facts) (Action, Reason) { return when(f.Values.Fault == values.Missing, None), "" }},
	{RuleInvalid, invalid},
	{RuleLookup, func(f *Facts) (Action, Reason) { return when(f.LookupChanged, forceForEdit(f)), Changed }},
	{RuleChanged, changed},
	{RuleTouched, touched},
	{RuleKubeConfig, func(f *Facts) (Action, Reason) { return when(f.KubeConfigChanged, Request), Changed }},
	{RuleUnblocked, unblocked},
	{RuleMissed, missed},
	{RuleSwallowed, swallowed},
	{RuleStaleFailure, staleFailure},
	{RuleDependencyReady, dependencyReady},
	{RuleRetry, retry},
	{RuleNothing, func(*Facts) (Action, Reason) { return None, "" }},
}

// Rules lists the rules in the order in which they are tried.
func Rules() []Rule {
	names := make([]Rule, len(rules))
	for i, rule := range rules {
		names[i] = rule.name
	}
	return names
}

func when(fits bool, action Action) Action {
	if fits {
		return action
	}
	return pass
}

// invalid still requests if our merge has never been shown right: targetPath
// is handled differently by different versions of helm-controller.
func invalid(f *Facts) (Action, Reason) {
	switch {
	case f.Values.Fault != values.Invalid:
		return pass, ""
	case f.Changed && !f.Agreed:
		return Request, Changed
	}
	return None, ""
}

// changed needs no force: Flux clears its failure counts for new values.
func changed(f *Facts) (Action, Reason) {
	switch {
	case !f.Changed || f.AsBefore || f.Comparison() == values.Equal:
		return pass, ""
	case f.Release.Policy.Trigger == release.TriggerForce:
		return forceForEdit(f), Changed
	}
	return Request, Changed
}

// touched takes a cosmetic edit of an exhausted release to mean "try again".
func touched(f *Facts) (Action, Reason) {
	wanted := f.Release.Exhausted() || f.Release.Policy.Trigger == release.TriggerForce
	return when(f.Changed && f.AsBefore && wanted, forceForEdit(f)), Touched
}

// unblocked spares the release Flux's back-off, which grows to 15 minutes.
func unblocked(f *Facts) (Action, Reason) {
	waiting := f.Release.Status.Ready.FalseBecause(release.ReasonValuesError)
	return when(waiting && !f.Unblocked, Request), Unblocked
}

// missed finds changes made while we were down, or between Flux's reading the
// values and recording them.
func missed(f *Facts) (Action, Reason) {
	behind := f.Release.Idle() && f.Comparison() == values.Different
	unknown := f.FirstLook && f.Release.Exhausted() && f.Comparison() == values.Incomparable
	return when((behind || unknown) && f.Missed < MaxMissed, Request), Missed
}

// swallowed repeats a force that Flux dropped, as it does when a reconcile ends early.
func swallowed(f *Facts) (Action, Reason) {
	action := forceOfOurOwn(f)
	if f.Swallowed == Changed || f.Swallowed == Touched {
		action = forceForEdit(f)
	}
	return when(f.Swallowed != "" && f.Release.Idle() && action != Request, action), f.Swallowed
}

func staleFailure(f *Facts) (Action, Reason) {
	fits := f.Requested && f.Release.Idle() && f.Comparison() == values.Equal && f.Release.StaleFailure()
	return when(fits, forceOfOurOwn(f)), Escalated
}

// dependencyReady spares the release Flux's poll, which comes every 30 seconds.
func dependencyReady(f *Facts) (Action, Reason) {
	waiting := f.Release.Status.Ready.FalseBecause(release.ReasonDependencyNotReady)
	return when(waiting && f.DependencyReady, Request), Dependency
}

func retry(f *Facts) (Action, Reason) {
	fits := f.Retried < f.Retries && f.RetryDue && f.Release.Exhausted() && f.Release.Idle()
	return when(fits, forceOfOurOwn(f)), Retry
}

// forceForEdit is the most that an edit of a source may cause.
func forceForEdit(f *Facts) Action {
	switch action := forceOfOurOwn(f); {
	case action == pass:
		return Request
	case f.Release.Policy.Trigger == release.TriggerForce:
		return Force
	default:
		return action
	}
}

// forceOfOurOwn is the most that we may do where nobody has edited anything.
func forceOfOurOwn(f *Facts) Action {
	switch rel := f.Release; {
	case !rel.CanForce() || rel.Policy.Trigger == release.TriggerRequest:
		return pass
	case rel.UninstallsOnFailure:
		return refuse
	}
	return Force
}
