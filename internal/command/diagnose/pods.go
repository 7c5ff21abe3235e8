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
func judgePods(s *subject) Judgement {
	const what = "its workloads and their pods"
	switch {
	case s.Object.Remote():
		return s.unseen(what, errRemote)
	case !s.Rel.Status.Ready.True() || s.found(ChangedByHand):
		return s.unseen(what, text.OutOfReach("they are judged once the release is Ready with Flux's revision"))
	}
	var verdicts []Judgement
	manifest, err := s.cluster.Manifest(s.Object, s.Rel.Status.Latest.Number, append(workload.Kinds(), cronJob)...)
	if err != nil {
		verdicts = append(verdicts, s.unseen("which workloads it should have, from Helm's storage", err))
	}
	scattered := manifest == nil || slices.ContainsFunc(manifest.Objects, func(o workload.ManifestObject) bool { return o.Namespace != s.Rel.TargetNamespace })
	snapshot, err := s.cluster.Workloads(s.Object, scattered)
	if err != nil {
		return s.unseen(what, err)
	} else if snapshot.Truncated {
		verdicts = append(verdicts, s.unseen("some of "+what, text.OutOfReach("there are too many")))
	}
	inputs := &inputHistory{s: s}
	for _, j := range workload.Judge(snapshot, manifest, s.Now) {
		v := judgeWorkload(s, j)
		if j.Workload != nil {
			v = inputs.judge(j.Workload, v)
		}
		verdicts = append(verdicts, v)
	}
	verdicts = append(verdicts, judgeCronJobs(s, manifest)...)
	if len(verdicts) == 0 {
		return right("it has no workloads")
	}
	return worst(verdicts...)
}

// judgeCronJobs asks only whether they exist, since their pods come and go.
func judgeCronJobs(s *subject, manifest *workload.Manifest) (verdicts []Judgement) {
	for _, o := range cmp.Or(manifest, &workload.Manifest{}).Objects {
		if o.Kind != cronJob {
			continue
		}
		id := workload.ID{Kind: o.Kind, Namespace: o.Namespace, Name: o.Name}
		switch obj, err := s.cluster.Object(o.APIVersion, gitops.Reference{Kind: o.Kind, Name: o.Name}.In(o.Namespace)); {
		case err != nil:
			verdicts = append(verdicts, s.unseen("whether "+id.String()+" exists", err))
		case obj == nil:
			verdicts = append(verdicts, judgeWorkload(s, workload.Judgement{ID: id, State: workload.Missing, Cause: id.String() + " has been deleted"}))
		default:
			verdicts = append(verdicts, right(id.String()+" exists"))
		}
	}
	return verdicts
}

func judgeWorkload(s *subject, j workload.Judgement) Judgement {
	f := Finding{Code: WorkloadUnhealthy, Stuck: true, Summary: j.Cause, Commands: lookCloser(s, j)}
	switch j.State {
	case workload.Well:
		if j.Outdated == 0 || j.Workload.Argo != nil { // after a promotion, the old pods get no traffic
			return right("the pods of " + j.String() + " are ready")
		}
		f.Code, f.Summary = PodsOutdated, fmt.Sprintf("%s keeps an earlier template on %d of its pods", j, j.Outdated)
		f.Detail = "Its update strategy leaves them as they are, and Helm does not wait for them. Lower the partition, or delete those pods."
	case workload.Off:
		return right(j.Cause)
	case workload.ScaledToZero:
		return s.unseen("the pods of "+j.String(), text.OutOfReach("it is scaled to zero"))
	case workload.Progressing:
		return pending(j.Cause)
	case workload.NotRun:
		f.Code, f.Detail = PodsOutdated, "Helm does not wait for that, so the release is Ready all the same."
	case workload.Missing, workload.Undone:
		f.Code = map[workload.Condition]Code{workload.Missing: WorkloadMissing, workload.Undone: ChangedByHand}[j.State]
		explainDrift(s, &f, j.State == workload.Missing)
		return s.wrong(f)
	case workload.Broken, workload.Stalled, workload.Rejected:
		f.Stuck = j.Pod != "" || j.State == workload.Rejected
		f.Detail = "Flux does not look at a release's pods again once it is Ready. If a change of the values is the cause, revert it."
	default:
		note := strings.TrimSuffix(j.Cause+"; "+j.Remedy, "; ")
		s.skip(note)
		return Judgement{State: Unseen, Message: note}
	}
	if j.Remedy != "" {
		f.Detail += " As a first step, " + j.Remedy + "."
	}
	return s.wrong(f)
}

// explainDrift says what brings back a workload that was deleted or edited by hand. An edit may be meant to stay, so it is never stuck.
func explainDrift(s *subject, f *Finding, deleted bool) {
	if deleted {
		f.Commands = nil
	}
	if s.Object.Spec.DriftDetection.Mode == "enabled" && !s.Rel.Suspended {
		f.Stuck, f.Detail = false, "Flux corrects such drift at its next reconcile, unless it is told to ignore it."
		f.Commands = append(f.Commands, s.reconcile())
		return
	}
	f.Stuck = deleted && !s.Rel.Suspended
	f.Detail = "Flux does not notice that, and the release stays Ready. Its next upgrade puts back what the chart has, and a forced one does so now."
	s.offerForce(f)
}

// lookCloser returns the commands that show a workload's trouble.
func lookCloser(s *subject, j workload.Judgement) []string {
	pod := release.Key{Namespace: j.Namespace, Name: j.Pod}
	switch {
	case j.Pod == "":
		return []string{s.CommandOn("kubectl describe "+strings.ToLower(j.Kind), release.Key{Namespace: j.Namespace, Name: j.Name})}
	case j.Crashed == "":
		return []string{s.CommandOn("kubectl describe pod", pod)}
	}
	return []string{s.CommandOn("kubectl describe pod", pod), s.CommandOn("kubectl logs", pod, "--container="+j.Crashed, "--previous")}
}
