package diagnose

import (
	"fmt"
	"slices"
	"strings"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
	"github.com/values-watcher/values-watcher/internal/flux/workload"
)

// lookAtPods looks where Flux no longer does: at the pods of a release that is Ready.
func (s *subject) lookAtPods() (l look) {
	const what = "its workloads and their pods"
	if !s.rel.Status.Ready.True() {
		return look{}
	} else if s.obj.Remote() {
		return unread(what, errRemote)
	}
	snapshot, err := s.cluster.Trail.Workloads(s.obj)
	if err != nil {
		return unread(what, err)
	} else if snapshot.Truncated {
		l = unread("some of "+what, errTooMany)
	}
	for i := range snapshot.Workloads {
		l.join(s.lookAtHealth(&snapshot.Workloads[i]), s.lookAtInputs(&snapshot.Workloads[i]))
	}
	return l
}

func (s *subject) lookAtHealth(w *workload.Workload) look {
	trouble, unwell := w.Trouble(s.cluster.Now)
	if !unwell {
		return look{}
	}
	f := Finding{
		Code: WorkloadUnhealthy, Stuck: trouble.Pod != "", Summary: trouble.Cause,
		Detail: "Flux does not look at a release's pods again once it is Ready. If a change of the values is the cause, revert it.",
	}
	pod := release.Key{Namespace: w.Namespace, Name: trouble.Pod}
	f.Commands = []string{s.commandOn("kubectl describe pod", pod)}
	if trouble.Pod == "" {
		f.Commands = []string{s.commandOn("kubectl describe "+strings.ToLower(w.Kind), release.Key{Namespace: w.Namespace, Name: w.Name})}
	} else if trouble.Crashed != "" {
		f.Commands = append(f.Commands, s.commandOn("kubectl logs", pod, "--container="+trouble.Crashed, "--previous"))
	}
	return found(f)
}

// lookAtInputs finds a Secret or a ConfigMap that was written after a container had read it.
func (s *subject) lookAtInputs(w *workload.Workload) (l look) {
	var stale []string
	inputs, readAt := w.Inputs()
	for _, input := range inputs {
		m, err := s.cluster.Trail.Metadata(input.ID)
		if err != nil {
			l.join(unread(fmt.Sprintf("whether %s has changed since the pods started", input.ID), err))
		}
		if m == nil || slices.Contains(stale, input.String()) {
			continue
		}
		// Each new version of a chart relabels the chart's own objects, which looks the same as an edit.
		if written, writer := lastWrite(m, input.Key); written.After(readAt[input]) && writer != "helm-controller" {
			stale = append(stale, input.String())
		}
	}
	if len(stale) == 0 {
		return l
	}
	l.join(found(Finding{
		Code: PodsOutdated, Summary: fmt.Sprintf("pods of %s started before the last write to %s", w, text.List(stale)),
		Detail: "They read it only when they start, so they keep the old content of whatever that write has changed. " +
			"No upgrade restarts a pod whose template stays the same, not even a forced one.",
		Commands: []string{s.commandOn("kubectl rollout restart "+strings.ToLower(w.Kind), release.Key{Namespace: w.Namespace, Name: w.Name})},
	}))
	return l
}
