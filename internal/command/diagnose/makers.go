package diagnose

import (
	"strings"
	"time"

	"github.com/values-watcher/values-watcher/internal/flux/values"

	"github.com/fluxcd/pkg/apis/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// judgeMakers judges what stands on the way besides Flux's Kustomizations and sources, such as an ExternalSecret or a ResourceSet.
func judgeMakers(s *subject) LinkResult {
	return judgeSteps(s, "nothing else makes the release or its sources", func(st step) bool { return !carriesCommits(st) }, judgeMaker)
}

func judgeMaker(s *subject, st step) LinkResult {
	switch {
	case st.obj == nil:
		return s.unseen(st.Describe(), errAbsent)
	case st.Kind == gitops.KindResourceSet && st.obj.Ready().Reason == meta.HealthCheckFailedReason && st.obj.SelfReport().Readiness == gitops.Failing:
		return right(st.Describe() + " has applied its objects") // its check may be waiting for this very release
	}
	effect := "Until that ends, what it has made stays as it is, and Flux goes on with that."
	if st.unmade {
		effect = "Until that ends, the Secret does not exist."
	}
	if st.Kind == release.Kind {
		return judgeParent(s, st, effect)
	}
	return judgeStanding(s, st, MakerFailed, effect)
}

// judgeParent judges a HelmRelease whose chart renders something on the way. Its conditions do not show values that it has yet to attempt.
func judgeParent(s *subject, st step, effect string) LinkResult {
	const hasOthers = " has not attempted its current values"
	comparison := s.cluster.Comparison(st.Key)
	switch {
	case comparison == values.Different && st.obj.Spec.Suspend:
		return s.wrong(Finding{Code: MakerFailed, Stuck: true, Summary: st.String() + " is suspended, and" + hasOthers, Detail: effect, Commands: []string{show(s, st)}})
	case comparison == values.Different:
		return pending(st.String() + hasOthers)
	case comparison != values.Equal:
		s.skip("whether " + st.Describe() + " has its current values: they could not be read, or do not merge")
	}
	return judgeStanding(s, st, MakerFailed, effect)
}

// isAboutToMake reports whether a maker has been edited just now, and has not failed.
func isAboutToMake(s *subject, maker step) bool {
	obj, _ := s.cluster.Object(maker.apiVersion, maker.Ref) // judgeMakers tells of an error
	return obj != nil && obj.SelfReport().Readiness != gitops.Failing && !s.longerThan(editedAt(&obj.Metadata), patience)
}

// judgeStanding judges an object of any kind by its conditions and its generation. Effect is what a failure means for the release.
func judgeStanding(s *subject, st step, code Code, effect string) LinkResult {
	standing := st.obj.SelfReport()
	f := Finding{Code: code, Stuck: true, Detail: effect + " The command shows why.", Commands: []string{show(s, st)}}
	switch {
	case st.obj.EditedWhileSuspended():
		f.Summary, f.Detail, f.Commands = st.String()+" is suspended, and has been edited since", effect, []string{resumeStep(s, st)}
	case standing.Reason == meta.DependencyNotReadyReason:
		return pending(st.String() + " waits for a dependency")
	case standing.Readiness == gitops.Failing:
		// Its message is left to the command, since nothing is known of what that may quote.
		f.Summary = st.String() + " is not Ready: " + standing.Reason
		f.Stuck = !gitops.IsSource(st.Kind) || s.longerThan(standing.Since, patience) // a fetch often works at the next try
	case standing.Readiness == gitops.Done || st.obj.Spec.Suspend:
		return right(st.Describe() + " is Ready")
	case standing.Readiness == gitops.Silent && !st.unmade:
		return s.unseen(st.Describe(), text.OutOfReach("its status does not say how it fares"))
	case st.obj.Ready().Status == "Unknown" || !s.longerThan(editedAt(&st.obj.Metadata), patience):
		return pending(st.String() + " has yet to finish with its spec")
	default:
		f.Summary = st.String() + " has not acted on its spec" + s.lasting(editedAt(&st.obj.Metadata))
		f.Detail = effect + " Check that its controller is running, and that nothing in the object keeps it from a refresh."
	}
	return s.wrong(f)
}

// editedAt returns the time of the last write to anything but the status.
func editedAt(m *metav1.ObjectMeta) time.Time {
	last := m.CreationTimestamp.Time
	for _, write := range m.ManagedFields {
		if write.Subresource == "" && write.Time != nil && write.Time.After(last) {
			last = write.Time.Time
		}
	}
	return last
}

// show returns the command that says how a step fares.
func show(s *subject, st step) string {
	group, _, hasGroup := strings.Cut(st.apiVersion, "/")
	switch {
	case st.Kind == release.Kind:
		return s.CommandOn("values-watcher explain", st.Key)
	case st.apiVersion == "":
		return s.CommandOn(gitops.GetCommand(st.Kind), st.Key)
	case !hasGroup:
		group = ""
	}
	resource := strings.TrimSuffix(strings.ToLower(st.Kind)+"."+group, ".")
	if !release.ValidKey(release.Key{Namespace: st.Key.Namespace, Name: resource}) { // whoever writes an owner reference chooses its kind
		return ""
	}
	return s.CommandOn("kubectl describe "+resource, st.Key)
}

// resumeStep returns the command that resumes one of Flux's objects, or else the one that shows it.
func resumeStep(s *subject, st step) string {
	if gitops.Word(st.Kind) == "" {
		return show(s, st)
	}
	return s.CommandOn("flux resume "+gitops.Word(st.Kind), st.Key)
}
