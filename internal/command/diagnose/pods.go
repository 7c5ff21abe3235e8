package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
	"github.com/values-watcher/values-watcher/internal/flux/workload"
)

const cronJob = "CronJob"

// judgePods looks where Flux no longer does: at the workloads of a release that is Ready, and at their pods.
func judgePods(s *subject) LinkResult {
	const what = "its workloads and their pods"
	switch {
	case s.Object.Remote():
		return s.unseen(what, errRemote)
	case !s.Rel.Status.Ready.True() || s.found(ChangedByHand):
		return s.unseen(what, text.OutOfReach("they are judged once the release is Ready with Flux's revision"))
	}
	var judgements []LinkResult
	manifest, err := s.cluster.Manifest(s.Object, s.Rel.Status.Latest.Number, append(workload.Kinds(), cronJob)...)
	if err != nil {
		judgements = append(judgements, s.unseen("which workloads it should have, from Helm's storage", err))
	}
	scattered := manifest == nil || slices.ContainsFunc(manifest.Objects, func(o workload.ManifestObject) bool { return o.Namespace != s.Rel.TargetNamespace })
	snapshot, err := s.cluster.Workloads(s.Object, scattered)
	if err != nil {
		return s.unseen(what, err)
	} else if snapshot.Truncated {
		judgements = append(judgements, s.unseen("some of "+what, text.OutOfReach("there are too many")))
	}
	inputs := &inputHistory{s: s, manifests: map[int]*workload.RevisionManifest{}}
	for _, seen := range workload.Judge(snapshot, manifest, s.Now) {
		j := judgeWorkload(s, seen)
		if seen.Workload != nil {
			j = inputs.judge(seen.Workload, j)
		}
		judgements = append(judgements, j)
	}
	judgements = append(judgements, judgeCronJobs(s, manifest)...)
	if len(judgements) == 0 {
		return right("it has no workloads")
	}
	return worst(judgements...)
}

// judgeCronJobs asks only whether they exist, since their pods come and go.
func judgeCronJobs(s *subject, manifest *workload.RevisionManifest) (judgements []LinkResult) {
	for _, o := range cmp.Or(manifest, &workload.RevisionManifest{}).Objects {
		if o.Kind != cronJob {
			continue
		}
		id := workload.ID{Kind: o.Kind, Namespace: o.Namespace, Name: o.Name}
		obj, err := s.cluster.Object(o.APIVersion, gitops.Reference{Kind: o.Kind, Name: o.Name}.In(o.Namespace))
		switch {
		case err != nil:
			judgements = append(judgements, s.unseen("whether "+id.String()+" exists", err))
		case obj == nil:
			judgements = append(judgements, judgeWorkload(s, workload.Judgement{ID: id, Wellness: workload.Missing, Cause: id.String() + " has been deleted"}))
		default:
			judgements = append(judgements, right(id.String()+" exists"))
		}
	}
	return judgements
}

func judgeWorkload(s *subject, seen workload.Judgement) LinkResult {
	f := Finding{Code: WorkloadUnhealthy, Stuck: true, Summary: seen.Cause, Commands: lookCloser(s, seen)}
	switch seen.Wellness {
	case workload.Well:
		if seen.Outdated == 0 || seen.Workload.Argo != nil { // after a promotion, the old pods get no traffic
			return right("the pods of " + seen.String() + " are ready")
		}
		f.Code, f.Summary = PodsOutdated, fmt.Sprintf("%s keeps an earlier template on %d of its pods", seen, seen.Outdated)
		f.Detail = "Its update strategy leaves them as they are, and Helm does not wait for them. Lower the partition, or delete those pods."
	case workload.Off:
		return right(seen.Cause)
	case workload.ScaledToZero:
		return s.unseen("the pods of "+seen.String(), text.OutOfReach("it is scaled to zero"))
	case workload.Progressing:
		return pending(seen.Cause)
	case workload.NotRun:
		f.Code, f.Detail = PodsOutdated, "Helm does not wait for that, so the release is Ready all the same."
	case workload.Missing:
		return s.wrong(explainDrift(s, Finding{Code: WorkloadMissing, Stuck: !s.Rel.Suspended, Summary: seen.Cause}))
	case workload.Undone: // an edit by hand may be meant to stay, so it is never stuck
		return s.wrong(explainDrift(s, Finding{Code: ChangedByHand, Summary: seen.Cause, Commands: f.Commands}))
	case workload.Broken, workload.Stalled, workload.Rejected:
		f.Stuck = seen.Pod != "" || seen.Wellness == workload.Rejected
		f.Detail = "Flux does not look at a release's pods again once it is Ready. If a change of the values is the cause, revert it."
	default:
		note := strings.TrimSuffix(seen.Cause+"; "+seen.Remedy, "; ")
		s.skip(note)
		return LinkResult{State: Unseen, Message: note}
	}
	if seen.Remedy != "" {
		f.Detail += " As a first step, " + seen.Remedy + "."
	}
	return s.wrong(f)
}

// explainDrift says what brings back a workload that was deleted or edited by hand.
func explainDrift(s *subject, f Finding) Finding {
	if s.Object.Spec.DriftDetection.Mode == "enabled" && !s.Rel.Suspended {
		f.Stuck, f.Detail = false, "Flux corrects such drift at its next reconcile, unless it is told to ignore it."
		f.Commands = append(f.Commands, s.reconcile())
		return f
	}
	f.Detail = "Flux does not notice that, and the release stays Ready. Its next upgrade puts back what the chart has, and a forced one does so now."
	s.offerForce(&f)
	return f
}

// lookCloser returns the commands that show a workload's trouble.
func lookCloser(s *subject, seen workload.Judgement) []string {
	pod := release.Key{Namespace: seen.Namespace, Name: seen.Pod}
	switch {
	case seen.Pod == "":
		return []string{s.CommandOn("kubectl describe "+strings.ToLower(seen.Kind), release.Key{Namespace: seen.Namespace, Name: seen.Name})}
	case seen.Crashed == "":
		return []string{s.CommandOn("kubectl describe pod", pod)}
	}
	return []string{s.CommandOn("kubectl describe pod", pod), s.CommandOn("kubectl logs", pod, "--container="+seen.Crashed, "--previous")}
}
