package diagnose

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// actionUnknown is the Plan's action when the watcher may read more than the user.
const actionUnknown = "unknown"

func (s *subject) checkSettings() {
	for i, problem := range s.rel.Policy.AllProblems() {
		where := "Correct it where the HelmRelease is defined."
		if i >= len(s.rel.Policy.Problems) {
			where = "Correct it where the Namespace is defined."
		}
		s.add(Finding{Code: BadSetting, Summary: problem.Message, Detail: where, Stuck: problem.Withholds && s.watched()})
	}
	if _, err := release.ParseState(s.rel.State); s.rel.StateProblem(err) != "" {
		s.add(Finding{
			Code: BadSetting, Summary: "cannot read the annotation " + release.StateAnnotation, Detail: "The watcher " + s.rel.StateProblem(err) + ".",
			Commands: []string{s.commandOn("kubectl annotate helmrelease", s.rel.Key, release.StateAnnotation+"-")},
		})
	}
	s.checkWatched()
}

func (s *subject) checkWatched() {
	if s.rel.WatchUnknown() {
		s.skip("whether the Namespace " + s.rel.Key.Namespace + " opts its releases in or out: " + WhyUnread(s.rel.NamespaceUnread()))
	}
	if s.watched() || s.rel.WatchUnknown() {
		return
	}
	const label = release.WatchLabel + "=enabled"
	f := Finding{
		Code: NotWatched, Summary: "not opted in with the label " + release.WatchLabel,
		Detail:   "values-watcher does not trigger this release when its sources change.",
		Commands: []string{s.commandOn("kubectl label helmrelease", s.rel.Key, label, "--overwrite")},
	}
	if s.rel.Policy.Watch != nil {
		f.Summary = "opted out with the label " + release.WatchLabel
	} else if ns := s.rel.Policy.Namespace; ns != nil && ns.Watch != nil {
		f.Summary = "opted out with the label " + release.WatchLabel + " on its Namespace"
	}
	if owner := s.rel.AppliedBy; owner != nil {
		f.Detail += fmt.Sprintf(" The Kustomization %s applies it, so the label belongs in Git.", keyName(*owner))
		// kustomize-controller removes what kubectl's own field managers have set, and sets back what Git has.
		if f.Commands = nil; s.rel.Policy.Watch == nil && !s.rel.Policy.Unreadable(release.WatchLabel) {
			f.Detail += " Until it is there, the command below sets it in a way that Flux leaves alone."
			f.Commands = []string{s.commandOn("kubectl label helmrelease", s.rel.Key, label, "--overwrite", "--field-manager=flux-client-side-apply")}
		}
	}
	s.add(f)
}

// plan says what the rules and the holds of the watcher itself make of the release.
func (s *subject) plan() Plan {
	d := s.Decision
	plan := Plan{Action: string(d.Action), Rule: string(d.Rule), Message: s.because(d, s.Facts)}
	switch {
	case !s.watched() && s.rel.WatchUnknown() && !s.rel.Deleting:
		plan.Action, plan.Message = actionUnknown, "That depends on its Namespace, which could not be read from here."
	case s.wait != nil:
		plan.Hold = string(s.wait.Hold)
		plan.Message = text.Line(fmt.Sprintf("It has a trigger to send, and first waits for %s.", s.wait.Describe()))
		if s.Trigger == nil {
			plan.Action = actionUnknown
		}
	case d.Action == decide.Wait && s.Facts.InGrace:
		plan.Message = "It waits for a deleted source to come back, for --missing-grace at most."
	case d.Action == decide.Wait:
		plan.Action = actionUnknown
	case d.Refused != "":
		plan.Message += " It does not force, because a failure would uninstall the release."
	}
	return plan
}

func (s *subject) because(d decide.Decision, facts *decide.Facts) string {
	switch {
	case s.rel.Deleting:
		return "It leaves a release alone that is being deleted."
	case d.Row().UpToDate:
		return s.whyNothing(facts)
	case d.Row().FromDigest && s.comparison != values.Different:
		return "It requests a reconcile when it starts, in case the values of this Stalled release have changed."
	}
	return cmp.Or(d.Row().Plan(facts), d.Row().Cause(facts, "", ""), "It has nothing to do for now.")
}

func (s *subject) whyNothing(facts *decide.Facts) string {
	switch {
	case s.comparison == values.Different:
		return "Flux has work in hand. The watcher requests a reconcile if the values are still not attempted when that ends."
	case s.comparison != values.Equal:
		return "It triggers when a referenced key changes."
	}
	message := "Flux has attempted the current values. The watcher triggers when they change."
	if !s.rel.OutOfRetries() {
		return message
	}
	if facts.OutOfRetries() {
		message += fmt.Sprintf(" It has used its retries (%d).", facts.Sent[decide.PerStall])
	}
	touched := *facts
	touched.Changed, touched.AsBefore = true, true
	hasKey := slices.ContainsFunc(s.view.With(source.Values), func(r source.Reading) bool { return r.Last.Presence == source.Found })
	if hasKey && decide.Decide(&touched).Action == decide.Force {
		message += " Even a new comment in a referenced key makes it force one more attempt."
	}
	return message
}
