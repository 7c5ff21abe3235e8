package diagnose

import (
	"fmt"
	"strings"

	"github.com/fluxcd/pkg/apis/meta"

	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

const noCommits = "Until that ends, no commit arrives through it."

// carriesCommits reports whether a step is a Kustomization, or the source of one.
func carriesCommits(st step) bool {
	return st.apiVersion == "" && (st.Kind == gitops.KindKustomization || gitops.IsSource(st.Kind))
}

// judgeCommit asks whether each Kustomization on the way has applied all that its source has fetched, and whether that can fetch.
func judgeCommit(s *subject) LinkResult {
	return judgeSteps(s, "no Kustomization applies it", carriesCommits, func(s *subject, st step) LinkResult {
		switch {
		case st.Kind != gitops.KindKustomization:
			return judgeRepository(s, st)
		case st.obj == nil: // it may be in the cluster that manages this one
			return s.unseen(st.Describe(), errAbsent)
		}
		return judgeKustomization(s, st)
	})
}

func judgeRepository(s *subject, st step) LinkResult {
	if st.obj == nil {
		return s.wrong(Finding{Code: CommitsBlocked, Stuck: true, Summary: st.String() + " does not exist", Detail: noCommits})
	}
	j := judgeStanding(s, st, CommitsBlocked, noCommits)
	if st.obj.Spec.Suspend && j.State == Right {
		s.add(suspendedStep(s, st))
	}
	return j
}

func suspendedStep(s *subject, st step) Finding {
	return Finding{Code: CommitsBlocked, Summary: st.String() + " is suspended", Detail: noCommits, Commands: []string{resumeStep(s, st)}}
}

// fetchedFor returns what a Kustomization's source has, and reports whether it has yet to apply that.
func fetchedFor(s *subject, k *gitops.Resource) (fetched gitops.Artifact, behind bool) {
	if from, _ := s.cluster.Object("", k.Source()); from != nil { // its own step tells of an error
		fetched = from.Status.Artifact
	}
	return fetched, fetched.Revision != "" && fetched.Revision != k.Applied()
}

func judgeKustomization(s *subject, st step) LinkResult {
	k, ready := st.obj, st.obj.Ready()
	fetched, behind := fetchedFor(s, k)
	owes := "its spec"
	if behind {
		owes = text.Name(gitops.Short(fetched.Revision))
	}
	if k.Spec.Suspend {
		f := suspendedStep(s, st)
		if behind || k.EditedWhileSuspended() {
			f.Summary += ", and has not applied " + owes
			return s.wrong(f)
		}
		s.add(f)
		return right(st.Describe() + " has applied all that there is")
	}

	failedAt := release.ParseTime(ready.LastTransitionTime)
	mayBeMended := fetched.Revision != k.Status.LastAttemptedRevision && release.ParseTime(fetched.LastUpdateTime).After(failedAt)
	switch {
	case k.CannotApply() && !mayBeMended && k.SpecIsSeen():
		return s.wrong(notApplying(s, st))
	// Ready says nothing of the failure during each retry, which may yet work.
	case k.TriesAgain() && k.Status.History[0].Metadata.Revision == fetched.Revision:
		s.add(Finding{
			Code: CommitsBlocked, Stuck: true, Summary: st.String() + " has failed to apply its revision, and is trying again",
			Detail: noCommits + " The command shows why, once this run has ended.", Commands: []string{show(s, st)},
		})
	// Each commit makes a Kustomization wait for its dependencies for a moment.
	case ready.Reason == meta.DependencyNotReadyReason && s.longerThan(failedAt, patience):
		s.add(notApplying(s, st))
	}
	switch {
	case ready.Status == "False" && (behind || k.CannotApply()):
		return pending(fmt.Sprintf("%s has yet to apply %s (%s)", st, owes, text.Name(ready.Reason)))
	case behind || !k.SpecIsSeen() || k.TriesAgain():
		return pending(fmt.Sprintf("%s has yet to apply %s", st, owes))
	}
	return right(strings.TrimSpace(st.Describe() + " has applied " + text.Line(gitops.Short(k.Applied()))))
}

func notApplying(s *subject, st step) Finding {
	ready := st.obj.Ready()
	f := Finding{
		Code: CommitsBlocked, Stuck: true, Summary: st.String() + " is not Ready: " + text.Name(ready.Reason), Detail: noCommits,
		FluxMessage: text.ShortenMiddle(s.quoter.Kustomization(st.obj), text.MaxMessage), Commands: []string{show(s, st)},
	}
	if strings.Contains(ready.Message, "immutable") {
		f.Detail += " It cannot change an immutable object or field. Give the object a new name, or the annotation " +
			"kustomize.toolkit.fluxcd.io/force: enabled, which has Flux delete it and create it again."
	}
	if f.FluxMessage == "" && ready.Message != "" {
		f.Detail += " Its message is withheld, because it may quote a Secret; the command shows it, and so does --show-secrets."
	}
	return f
}
