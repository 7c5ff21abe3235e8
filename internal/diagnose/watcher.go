package diagnose

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/release"
	"github.com/values-watcher/values-watcher/internal/source"
	"github.com/values-watcher/values-watcher/internal/values"
)

// actionUnknown is the Plan's action when the watcher may read more than the user.
const actionUnknown = "unknown"

func (s *subject) checkSettings() {
	const where = "Correct it where the HelmRelease is defined."
	for _, problem := range s.rel.Policy.Problems {
		s.add(Finding{Code: BadSetting, Summary: problem.Message, Detail: where})
	}
	if _, err := release.ParseState(s.rel.State); err != nil {
		s.add(Finding{
			Code: BadSetting, Summary: "cannot read the annotation " + release.StateAnnotation, Detail: "The watcher " + release.StateProblem(err) + ".",
			Commands: []string{s.commandOn("kubectl annotate helmrelease", s.rel.Key, release.StateAnnotation+"-")},
		})
	}
	if s.watched() {
		return
	}
	f := Finding{
		Code: NotWatched, Summary: "not opted in with the label " + release.WatchLabel,
		Detail:   "values-watcher does not trigger this release when its sources change.",
		Commands: []string{s.commandOn("kubectl label helmrelease", s.rel.Key, release.WatchLabel+"=enabled", "--overwrite")},
	}
	if s.rel.Policy.Watch != nil {
		f.Summary = "opted out with the label " + release.WatchLabel
	}
	if owner, ok := s.owner(); ok {
		f.Detail += fmt.Sprintf(" The Kustomization %s owns it, so the label belongs in Git.", keyName(owner))
	}
	s.add(f)
}

// facts is what a watcher knows at its first look: what the cluster holds, and nothing from memory.
func (s *subject) facts() *decide.Facts {
	f := &decide.Facts{Release: s.rel, Watched: s.watched(), Values: s.values}
	f.FirstLook, f.Unread = true, !s.valuesRead
	state, err := release.ParseState(s.rel.State)
	if err != nil {
		return f
	}
	f.Retries, f.Retried = s.rel.Policy.RetriesOr(s.StalledRetries), state.Retried(s.rel)
	for _, r := range s.view.With(source.Lookup) {
		if seal, known := state.Lookups[release.LookupEntry(r.Use)]; known {
			f.Unread = f.Unread || r.Last.Presence == source.Unread
			f.LookupChanged = f.LookupChanged || seal != r.Last.Seal
		}
	}
	if state.ForcedAfter == s.rel.AttemptMark() {
		f.Swallowed = decide.Changed
	}
	return f
}

// plan asks the rules that the watcher itself follows.
func (s *subject) plan() Plan {
	facts := s.facts()
	facts.RetryDue = true // the question is what will happen, not when
	d := decide.Decide(facts)
	plan := Plan{Action: string(d.Action), Rule: string(d.Rule), Message: s.because(d, facts)}
	switch {
	case d.Rule == decide.RuleUnread:
		plan.Action = actionUnknown
	case d.Hold != "":
		plan.Message += " It first waits for Flux to finish the force or reset that it has in hand."
	case d.Refused != "":
		plan.Message += " It does not force, because a failure would uninstall the release."
	}
	return plan
}

func (s *subject) because(d decide.Decision, facts *decide.Facts) string {
	const overdue = " If that does not happen, check that a watcher is running, and see its events on the release."
	switch {
	case s.rel.Deleting:
		return "It leaves a release alone that is being deleted."
	case d.Rule == decide.RuleNothing:
		return s.whyNothing(facts)
	case d.Rule == decide.RuleMissed && s.comparison != values.Different:
		return "It requests a reconcile when it starts, in case the values of this Stalled release have changed."
	}
	return cmp.Or(map[decide.Rule]string{
		decide.RuleNotWatched: "It leaves the release alone, because it is not watched.",
		decide.RuleSuspended:  "It leaves a suspended release alone.",
		decide.RuleUnread:     "That depends on a source that could not be read from here.",
		decide.RuleMissing:    "A trigger cannot help while a source is missing. It acts when the source is there.",
		decide.RuleInvalid:    "A trigger cannot help while the values do not merge. It acts when they are corrected.",
		decide.RuleLookup:     "An also-watch source has changed since its last trigger." + overdue,
		decide.RuleUnblocked:  "It requests a reconcile, because the values can be read again and Flux is backing off." + overdue,
		decide.RuleMissed:     "It requests a reconcile, because Flux has not attempted the current values." + overdue,
		decide.RuleSwallowed:  "It forces once more, because no Helm attempt followed its last force.",
		decide.RuleRetry:      fmt.Sprintf("It forces retry %d of %d when that is due.", facts.Retried+1, facts.Retries),
	}[d.Rule], fmt.Sprintf("The rule %s applies.", d.Rule))
}

func (s *subject) whyNothing(facts *decide.Facts) string {
	switch {
	case s.comparison == values.Different:
		return "Flux has work in hand. The watcher requests a reconcile if the values are still not attempted when that ends."
	case s.comparison != values.Equal:
		return "It triggers when a referenced key changes."
	}
	message := "Flux has attempted the current values. The watcher triggers when they change."
	if !s.rel.Exhausted() {
		return message
	}
	if facts.OutOfRetries() {
		message += fmt.Sprintf(" It has used its retries (%d).", facts.Retried)
	}
	touched := *facts
	touched.Changed, touched.AsBefore = true, true
	hasKey := slices.ContainsFunc(s.view.With(source.Values), func(r source.Reading) bool { return r.Last.Presence == source.Found })
	if hasKey && decide.Decide(&touched).Action == decide.Force {
		message += " Even a new comment in a referenced key makes it force one more attempt."
	}
	return message
}
