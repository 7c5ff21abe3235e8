package decide

import (
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// MaxMissed is how often we ask Flux to take up the same values.
const MaxMissed = 2

// The rules that are asked for by name.
const (
	RuleNotWatched Rule = "not-watched"
	RuleSpec       Rule = "spec"
	RuleSwallowed  Rule = "swallowed"
)

const overdue = " If that does not happen, check that a watcher is running, and see its events on the release."

var rules = []Row{
	{
		Name: RuleNotWatched, answer: is(None, func(f *Facts) bool { return !f.Watched || f.Release.Deleting }),
		plan: "It leaves the release alone, because it is not watched.",
	},
	{
		Name: "suspended", answer: is(None, func(f *Facts) bool { return f.Release.Suspended }), skip: SkipSuspended,
		plan: "It leaves a suspended release alone.",
	},
	{Name: "debounce", answer: is(Wait, func(f *Facts) bool { return f.Debouncing })},
	{
		Name: "unread", answer: is(Wait, func(f *Facts) bool { return f.Unread }),
		plan: "That depends on a source that could not be read from here.",
	},
	{Name: "grace", answer: is(Wait, func(f *Facts) bool { return f.InGrace })},
	{
		Name: "missing", answer: is(None, func(f *Facts) bool { return f.Values.Fault == values.Missing }), skip: SkipSourceMissing,
		plan: "A trigger cannot help while a source is missing. It acts when the source is there.",
	},
	{
		Name: "invalid", answer: invalid, Delivers: Attempt, skip: SkipInvalid,
		cause: "{changed} changed",
		plan:  "A trigger cannot help while the values do not merge. It acts when they are corrected.",
	},
	{
		Name: "lookup", answer: lookup, Delivers: Lookup,
		cause: "{changed} changed",
		plan:  "An also-watch source has changed since its last trigger." + overdue,
	},
	{Name: "changed", answer: changed, Delivers: Attempt, cause: "{changed} changed"},
	{Name: "touched", answer: touched, Delivers: Attempt, cause: "{changed} changed, though the merged values did not"},
	{
		Name: RuleSpec, answer: spec, Delivers: Attempt,
		cause: "its spec changed",
		plan:  "It gives a pass and requests a reconcile, because the spec has changed." + overdue,
	},
	{
		Name: "chart", answer: chart, Delivers: Attempt,
		cause: "its chart changed",
		plan:  "It gives a pass and requests a reconcile, because the chart has changed." + overdue,
	},
	{
		Name: "pass", answer: lacksPass, Delivers: Attempt, FromStatus: true, FromDigest: true,
		cause: "Flux has no pass for its present chart and the values in {values}",
		plan:  "It gives a pass and requests a reconcile, because Flux has not attempted the current values." + overdue,
	},
	{Name: "kubeconfig", answer: kubeConfig, Delivers: Attempt, cause: "{changed} changed"},
	{
		Name: "unblocked", answer: unblocked, Delivers: Attempt, Repeats: Limit{1, PerRepair},
		cause: "the values of {values} can be read again",
		plan:  "It requests a reconcile, because the values can be read again and Flux is backing off." + overdue,
	},
	{
		Name: "missed", answer: missed, Delivers: Attempt, Repeats: Limit{MaxMissed, PerValues}, FromStatus: true, FromDigest: true,
		cause: "Flux is not known to have attempted the values now in {values}",
		plan:  "It requests a reconcile, because Flux has not attempted the current values." + overdue,
	},
	{
		Name: RuleSwallowed, answer: swallowed, Delivers: Attempt, Repeats: Limit{1, PerForce}, FromStatus: true,
		cause: "Helm has not deployed the last force",
		plan:  "It forces once more, because Helm has not deployed its last force.",
	},
	{
		Name: "stale-failure", answer: staleFailure, Delivers: Attempt, FromStatus: true,
		cause: "the values of {values} are deployed, but the release still reports an old failure",
	},
	{
		Name: "canceled", answer: canceled, Delivers: Attempt, Repeats: Limit{1, PerAttempt}, FromStatus: true,
		cause: "the release is Stalled only because its last action was cancelled",
		plan:  "It forces once, because the release is Stalled only through a cancelled action." + overdue,
	},
	{Name: "dependency-ready", answer: dependencyReady, Delivers: Nudge, cause: "its dependencies are Ready"},
	{
		Name: "gate", answer: gate, Delivers: Nudge,
		cause: "its gate has nothing left to hold",
		plan:  "It opens the gate and requests a reconcile, because there is nothing left to hold." + overdue,
	},
	{
		Name: "retry", answer: retry, Delivers: Attempt, Repeats: Limit{Per: PerStall},
		cause: "retry {retry} of a Stalled release",
		plan:  "It forces retry {retry} when that is due.",
	},
	{Name: "nothing", answer: is(None, func(*Facts) bool { return true }), UpToDate: true},
}

var rowOf = func() map[Rule]*Row {
	byName := map[Rule]*Row{}
	for i := range rules {
		byName[rules[i].Name] = &rules[i]
	}
	return byName
}()

// Rules lists the rules in the order in which they are tried.
func Rules() []Rule {
	names := make([]Rule, len(rules))
	for i := range rules {
		names[i] = rules[i].Name
	}
	return names
}

// is makes the answer of a rule that never triggers.
func is(action Action, fits func(*Facts) bool) func(*Facts) (Action, Reason) {
	return func(f *Facts) (Action, Reason) { return when(fits(f), action), "" }
}

func when(fits bool, action Action) Action {
	if fits {
		return action
	}
	return noMatch
}

// invalid still requests if our merge has never been shown right: targetPath
// is handled differently by different versions of helm-controller.
func invalid(f *Facts) (Action, Reason) {
	if f.Values.Fault != values.Invalid {
		return noMatch, ""
	}
	edited := f.Changed || f.Release.SpecHeld()
	fluxMayMerge := edited && !f.Agreed || f.RefusedWithPass
	if fluxMayMerge && f.Values.Cause != values.Encrypted {
		return Request, Changed
	}
	return None, ""
}

// lookup forces, because Flux renders a chart's lookup again only for an upgrade.
func lookup(f *Facts) (Action, Reason) { return when(f.LookupChanged, forceForEdit(f)), Changed }

// changed needs no force: Flux clears its failure counts for new values.
func changed(f *Facts) (Action, Reason) {
	switch {
	case !f.ValuesEdited() || f.OwnWrite || f.Comparison() == values.Equal:
		return noMatch, ""
	case f.Mode() == release.TriggerForce:
		return forceForEdit(f), Changed
	}
	return Request, Changed
}

// touched takes a cosmetic edit of an exhausted release to mean "try again".
func touched(f *Facts) (Action, Reason) {
	wanted := f.Release.OutOfRetries() || f.Mode() == release.TriggerForce
	cosmetic := f.Changed && f.AsBefore
	return when(cosmetic && !f.OwnWrite && wanted, forceForEdit(f)), Touched
}

// spec lets a new spec past the gate, if Helm would run for it. Any other is for the rule gate.
func spec(f *Facts) (Action, Reason) {
	bringsChange := len(f.Pending) > 0 || f.Comparison() == values.Different || f.NewChart
	runsHelm := bringsChange || f.Release.Failed()
	return when(f.Release.SpecHeld() && runsHelm, Request), Changed
}

// chart lets a new chart past the gate. Flux wakes for one by itself, so a release that needs no pass needs no trigger either.
func chart(f *Facts) (Action, Reason) {
	return when(f.Release.NeedsPass() && f.LacksPass && f.NewChart, Request), Changed
}

// lacksPass has no limit, unlike missed: Flux can never take up such a change by itself, and a trigger ends the lack.
func lacksPass(f *Facts) (Action, Reason) {
	return when(f.Release.NeedsPass() && (f.LacksPass || f.RefusedWithPass), Request), Missed
}

func kubeConfig(f *Facts) (Action, Reason) { return when(f.KubeConfigChanged, Request), Changed }

// unblocked spares the release Flux's back-off, which grows to 15 minutes.
func unblocked(f *Facts) (Action, Reason) {
	waiting := f.Release.Phase() == release.Obstructed && f.Release.Status.Ready.Reason == release.ReasonValuesError
	return when(waiting, Request), Unblocked
}

// missed finds changes made while we were down, or between Flux's reading the
// values and recording them.
func missed(f *Facts) (Action, Reason) {
	fits := f.Comparison() == values.Different && !f.OwnWrite
	switch f.Release.Phase() {
	case release.Idle, release.Retrying, release.BackingOff:
	case release.Exhausted:
		fits = fits || f.First && f.Comparison() == values.Incomparable
	case release.Running: // it may be a bad rollout, and these values its fix
		rel := f.Release
		runsPresentSpec := rel.Status.AttemptedGeneration == rel.Generation
		alreadyRequested := !f.First && rel.Outstanding()
		fits = fits && runsPresentSpec && !alreadyRequested
	case release.Obstructed: // Flux records no digest, so only a change from before our start can be news to it
		fits = fits && f.First
	default: // Flux is about to read the values, or cannot
		fits = false
	}
	return when(fits, Request), Missed
}

// swallowed repeats a force that Flux dropped, as it does when a reconcile ends early, or one for a lookup that was rolled back.
func swallowed(f *Facts) (Action, Reason) {
	action := forceOfOurOwn(f)
	if f.Swallowed == Changed || f.Swallowed == Touched {
		action = forceForEdit(f)
	}
	return when(f.Swallowed != "" && f.Release.AtRest() && action != Request, action), f.Swallowed
}

func staleFailure(f *Facts) (Action, Reason) {
	answered := f.Requested && f.Release.AtRest()
	fits := answered && f.Comparison() == values.Equal && f.Release.StaleFailure()
	return when(fits, forceOfOurOwn(f)), Escalated
}

// canceled gives values that never had their chance one more. Flux counts a cancelled action as a failure.
func canceled(f *Facts) (Action, Reason) {
	fits := f.Release.Phase() == release.Exhausted && f.Release.Canceled() && f.Comparison() == values.Equal
	return when(fits, forceOfOurOwn(f)), Escalated
}

// dependencyReady spares the release Flux's poll, which comes every 30 seconds. A poll does
// not show in the status, so the request could cancel an upgrade that one has just
// begun. Half a minute is not worth that where it would uninstall the release.
func dependencyReady(f *Facts) (Action, Reason) {
	rel := f.Release
	fragile := rel.UninstallsOnFailure() && rel.Status.Latest.Number > 0
	return when(rel.Phase() == release.AwaitingDependency && f.DependencyReady && !fragile, Request), Dependency
}

// gate passes a harmless spec, and ends the back-off of a release whose change was reverted, which grows to 15 minutes.
func gate(f *Facts) (Action, Reason) {
	return when(f.RefusedAtGate || f.Release.SpecHeld(), Request), Dependency
}

func retry(f *Facts) (Action, Reason) {
	fits := f.Sent[PerStall] < f.Retries && f.RetryDue && f.Release.Phase() == release.Exhausted
	return when(fits, forceOfOurOwn(f)), Retry
}

// forceForEdit is the most that an edit of a source may cause.
func forceForEdit(f *Facts) Action {
	action := forceOfOurOwn(f)
	switch {
	case f.KeepsSomethingBetter():
		return noMatch
	case action == noMatch:
		return Request
	case f.Mode() == release.TriggerForce:
		return Force
	default:
		return action
	}
}

// forceOfOurOwn is the most that we may do where nobody has edited anything.
func forceOfOurOwn(f *Facts) Action {
	rel := f.Release
	switch {
	case !rel.CanForce() || f.Mode() == release.TriggerRequest:
		return noMatch
	case rel.UninstallsOnFailure():
		return refuse
	}
	return Force
}
