package decide

import (
	"slices"
	"testing"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

var nothing = Decision{Rule: "nothing", Action: None}

func request(rule Rule, reason Reason) Decision {
	return Decision{Rule: rule, Action: Request, Reason: reason}
}

func force(rule Rule, reason Reason) Decision {
	return Decision{Rule: rule, Action: Force, Reason: reason}
}

func refused(rule Rule) Decision { return Decision{Rule: "nothing", Action: None, Refused: rule} }

var situations = []struct {
	name  string
	facts *Facts
	want  Decision
}{
	{"up to date", facts(first), nothing},
	{"not opted in", facts(unwatched, suspended, edit), Decision{Rule: RuleNotWatched, Action: None}},
	{"being deleted", facts(deleting, edit), Decision{Rule: RuleNotWatched, Action: None}},
	{"suspended", facts(suspended, debouncing, edit), Decision{Rule: "suspended", Action: None}},
	{"just edited", facts(debouncing, unread, edit), Decision{Rule: "debounce", Action: Wait}},
	{"a source is unread", facts(unread, inGrace, edit), Decision{Rule: "unread", Action: Wait}},
	{"a source has just gone", facts(inGrace, edit, fault(values.Missing)), Decision{Rule: "grace", Action: Wait}},
	{"a source stays away", facts(edit, lookupEdit, fault(values.Missing)), Decision{Rule: "missing", Action: None}},

	{"invalid values", facts(edit, lookupEdit, valuesError, fault(values.Invalid)), Decision{Rule: "invalid", Action: None}},
	{"invalid by a merge never shown right", facts(edit, neverAgreed, fault(values.Invalid)), request("invalid", Changed)},
	{"the same, but not edited", facts(neverAgreed, fault(values.Invalid)), Decision{Rule: "invalid", Action: None}},

	{"a lookup and the values edited", facts(lookupEdit, edit), force("lookup", Changed)},
	{
		"the same, where a force could uninstall", facts(lookupEdit, edit, uninstalls),
		Decision{Rule: "changed", Action: Request, Reason: Changed, Refused: "lookup"},
	},
	{"two rules would force where that could uninstall", facts(lookupEdit, comment, exhausted, uninstalls), refused("lookup")},

	{"edited while Stalled", facts(edit, exhausted), request("changed", Changed)},
	{"edited while Flux is busy", facts(edit, busy, outstanding), request("changed", Changed)},
	{"edited, with no status", facts(edit, noDigest), request("changed", Changed)},
	{"edited, too large to compare", facts(edit, fault(values.TooLarge)), request("changed", Changed)},
	{"too large, not edited", facts(behind, fault(values.TooLarge)), nothing},
	{"edited, attempted by Flux, and Stalled again", facts(attemptedEdit, exhausted), nothing},

	{"a comment, with no status", facts(comment, noDigest), nothing},
	{"a comment, with no rollback target", facts(comment, stalledFor(release.ReasonMissingRollbackTarget)), force("touched", Touched)},
	{"a comment, Stalled for another reason", facts(comment, stalledFor("AccessDenied")), nothing},
	{"Stalled and left alone", facts(exhausted, first), nothing},

	{"a comment, rolled back", facts(comment, exhausted, rolledBack), nothing},
	{"a lookup, rolled back", facts(lookupEdit, exhausted, rolledBack), nothing},
	{"a lookup and a fix, rolled back", facts(lookupEdit, edit, exhausted, rolledBack), force("lookup", Changed)},
	{"values that its own chart wrote", facts(edit, ownWrite), nothing},
	{"a new chart at the gate", facts(specAtGate, pending), request(RuleSpec, Changed)},
	{"a new interval at the gate", facts(specAtGate), request("gate", Dependency)},

	{"values are whole again", facts(valuesError), request("unblocked", Unblocked)},
	{"the same, and Flux has been told", facts(valuesError, alreadyUnblocked), nothing},

	{"missed once before", facts(behind, missedTimes(1)), request("missed", Missed)},
	{"missed twice before", facts(behind, missedTimes(2)), nothing},
	{"behind, but Flux is busy", facts(behind, busy), nothing},
	{"behind, and Flux only backs off", facts(behind, templateError), request("missed", Missed)},
	{"behind at first, and Flux backs off before it reads the values", facts(behind, noChart, first), request("missed", Missed)},
	{"the same later, when Flux has had its request", facts(behind, noChart), nothing},
	{"behind, but Flux waits for a dependency", facts(behind, waitsForOthers, first), nothing},
	{"behind, but a request is outstanding", facts(behind, outstanding), nothing},
	{"behind, but Flux has a new spec to try", facts(behind, newSpec), nothing},
	{"Stalled and not comparable, at first", facts(exhausted, noDigest, first), request("missed", Missed)},
	{"Stalled and not comparable, later", facts(exhausted, noDigest), nothing},
	{"healthy and not comparable", facts(noDigest, first), nothing},

	{"a force that Flux is yet to handle", facts(swallowedFor(Changed), outstanding), nothing},

	{"a force that Flux has dropped twice", facts(swallowedFor(Changed), func(f *Facts) { f.Sent[PerForce] = 1 }), nothing},

	{"an old failure that we did not ask about", facts(oldFailure), nothing},
	{"an old failure that Flux is working on", facts(oldFailure, requested, busy), nothing},
	{"an old failure, not comparable", facts(oldFailure, requested, noDigest), nothing},
	{"a real failure after our request", facts(exhausted, requested), nothing},

	{"a cancelled action that has had its force", facts(exhausted, wasCanceled, func(f *Facts) { f.Sent[PerAttempt] = 1 }), nothing},
	{"a cancelled action, and new values", facts(exhausted, wasCanceled, behind), request("missed", Missed)},
	{"a comment while Stalled, by default never forced", facts(comment, exhausted, neverByDefault), request("touched", Touched)},
	{"the same, where the release says auto", facts(comment, exhausted, neverByDefault, mode(release.TriggerAuto)), force("touched", Touched)},

	{"at its gate, with new values", facts(gated, noPass, behind), request("pass", Missed)},
	{"at its gate, with a new chart", facts(gated, noPass, newChart), request("chart", Changed)},
	{"at its gate, with a change that we cannot see", facts(gated, refusedWithPass), request("pass", Missed)},
	{"turned away at its gate, with no change", facts(gated, refusedAtGate), request("gate", Dependency)},
	{"at its gate, and not comparable", facts(gated, noPass, noDigest), request("pass", Missed)},

	{"dependencies are not ready", facts(waitsForOthers), nothing},
	{"dependencies became ready, and Flux has noticed", facts(dependenciesReady), nothing},

	{"a retry that is not due", facts(exhausted, retried(0, 1), notDue), nothing},
	{"no retry left", facts(exhausted, retried(1, 1)), nothing},
	{"retries of a healthy release", facts(retried(0, 1)), nothing},
	{"a retry while a request is outstanding", facts(exhausted, retried(0, 1), outstanding), nothing},
	{"new values come before a retry", facts(exhausted, retried(0, 1), behind), request("missed", Missed)},
}

func TestTheFirstRuleThatFitsDecides(t *testing.T) {
	for _, c := range situations {
		if got := Decide(c.facts); got != c.want {
			t.Errorf("%s: got %+v, want %+v", c.name, got, c.want)
		}
	}
}

// settings are the columns of actions.
var settings = []struct {
	name   string
	givens []given
}{
	{"auto", nil},
	{"request", []given{mode(release.TriggerRequest)}},
	{"force", []given{mode(release.TriggerForce)}},
	{"auto, uninstalls", []given{uninstalls}},
	{"force, uninstalls", []given{mode(release.TriggerForce), uninstalls}},
	{"force, v2beta1", []given{mode(release.TriggerForce), v2beta1}},
}

var actions = []struct {
	name   string
	givens []given
	rule   Rule
	reason Reason
	want   [6]Action
}{
	{"an edit", []given{edit}, "changed", Changed, [6]Action{Request, Request, Force, Request, Force, Request}},
	{"an edit that Flux has attempted", []given{attemptedEdit}, "", "", [6]Action{None, None, None, None, None, None}},
	{"a comment", []given{comment}, "touched", Touched, [6]Action{None, None, Force, None, Force, Request}},
	{"a comment while Stalled", []given{comment, exhausted}, "touched", Touched, [6]Action{Force, Request, Force, refuse, Force, Request}},
	{"a lookup", []given{lookupEdit}, "lookup", Changed, [6]Action{Force, Request, Force, refuse, Force, Request}},
	{"a kubeconfig", []given{kubeConfigEdit}, "kubeconfig", Changed, [6]Action{Request, Request, Request, Request, Request, Request}},
	{"whole again", []given{valuesError}, "unblocked", Unblocked, [6]Action{Request, Request, Request, Request, Request, Request}},
	{"missed", []given{behind}, "missed", Missed, [6]Action{Request, Request, Request, Request, Request, Request}},
	{"swallowed, for an edit", []given{swallowedFor(Changed)}, RuleSwallowed, Changed, [6]Action{Force, None, Force, refuse, Force, None}},
	{"swallowed, for a comment", []given{swallowedFor(Touched)}, RuleSwallowed, Touched, [6]Action{Force, None, Force, refuse, Force, None}},
	{"swallowed, for a retry", []given{swallowedFor(Retry)}, RuleSwallowed, Retry, [6]Action{Force, None, Force, refuse, refuse, None}},
	{"an old failure", []given{oldFailure, requested}, "stale-failure", Escalated, [6]Action{Force, None, Force, refuse, refuse, None}},
	{
		"dependencies became ready", []given{waitsForOthers, dependenciesReady}, "dependency-ready", Dependency,
		[6]Action{Request, Request, Request, None, None, Request},
	},
	{"a cancelled action", []given{exhausted, wasCanceled}, "canceled", Escalated, [6]Action{Force, None, Force, refuse, refuse, None}},
	{"a retry", []given{exhausted, retried(1, 2)}, "retry", Retry, [6]Action{Force, None, Force, refuse, refuse, None}},
}

func TestTheReleasesSettingsLimitHowHardItIsPushed(t *testing.T) {
	for _, c := range actions {
		for i, setting := range settings {
			want := Decision{Rule: c.rule, Action: c.want[i], Reason: c.reason}
			if other, ok := map[Action]Decision{None: nothing, refuse: refused(c.rule)}[c.want[i]]; ok {
				want = other
			}
			if got := Decide(facts(slices.Concat(c.givens, setting.givens)...)); got != want {
				t.Errorf("%s (%s): got %+v, want %+v", c.name, setting.name, got, want)
			}
		}
	}
}

func TestEveryRuleAndReasonIsInATable(t *testing.T) {
	var rules []Rule
	var reasons []Reason
	for _, c := range situations {
		rules = append(rules, c.want.Rule)
	}
	for _, c := range actions {
		rules, reasons = append(rules, c.rule), append(reasons, c.reason)
	}
	if left := slices.DeleteFunc(Rules(), func(r Rule) bool { return slices.Contains(rules, r) }); len(left) > 0 {
		t.Errorf("no case for the rules %v", left)
	}
	if left := slices.DeleteFunc(Reasons(), func(r Reason) bool { return slices.Contains(reasons, r) }); len(left) > 0 {
		t.Errorf("no case for the reasons %v", left)
	}
}
