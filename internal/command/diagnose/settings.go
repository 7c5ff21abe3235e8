package diagnose

import (
	"fmt"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

func checkSettings(s *subject) {
	for i, problem := range s.Rel.Policy.AllProblems() {
		where := "Correct it where the HelmRelease is defined."
		if i >= len(s.Rel.Policy.Problems) {
			where = "Correct it where the Namespace is defined."
		}
		s.add(Finding{Code: BadSetting, Summary: problem.Message, Detail: where, Stuck: problem.Withholds && s.Watched()})
	}
	_, err := release.ParseState(s.Rel.State)
	if problem := s.Rel.StateProblem(err); problem != "" {
		s.add(Finding{
			Code: BadSetting, Summary: "cannot read the annotation " + release.StateAnnotation, Detail: "The watcher " + problem + ".",
			Commands: []string{s.CommandOn("kubectl annotate helmrelease", s.Rel.Key, release.StateAnnotation+"-")},
		})
	}
	checkWatched(s)
}

func checkWatched(s *subject) {
	if s.Rel.WatchUnknown() {
		s.skip("whether the Namespace " + s.Rel.Key.Namespace + " opts its releases in or out: " + text.WhyUnread(s.Rel.NamespaceUnread()))
		return
	}
	if s.Watched() {
		return
	}
	const label = release.WatchLabel + "=enabled"
	f := Finding{
		Code: NotWatched, Summary: "not opted in with the label " + release.WatchLabel,
		Detail:   "values-watcher does not trigger this release when its sources change.",
		Commands: []string{s.CommandOn("kubectl label helmrelease", s.Rel.Key, label, "--overwrite")},
	}
	if s.Rel.Policy.Watch != nil {
		f.Summary = "opted out with the label " + release.WatchLabel
	} else if s.Rel.Policy.Namespace != nil && s.Rel.Policy.Namespace.Watch != nil {
		f.Summary = "opted out with the label " + release.WatchLabel + " on its Namespace"
	}
	if owner := s.Rel.AppliedBy; owner != nil {
		f.Detail += fmt.Sprintf(" The Kustomization %s applies it, so the label belongs in Git.", release.NameOf(*owner))
		// kustomize-controller removes what kubectl's own field managers have set, and sets back what Git has.
		f.Commands = nil
		if s.Rel.Policy.Watch == nil && !s.Rel.Policy.Unreadable(release.WatchLabel) {
			f.Detail += " Until it is there, the command below sets it in a way that Flux leaves alone."
			f.Commands = []string{s.CommandOn("kubectl label helmrelease", s.Rel.Key, label, "--overwrite", "--field-manager=flux-client-side-apply")}
		}
	}
	s.add(f)
}
