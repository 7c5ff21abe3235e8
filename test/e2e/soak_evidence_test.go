package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/test/harness"
	"github.com/values-watcher/values-watcher/test/proxy"
)

const oldImage = `spec: {template: {spec: {containers: [{name: app, image: "app:1"}]}}}`

func TestChangeThatIsGivenUpByHandWhileTheWatcherIsDownHalts(t *testing.T) {
	undo := func(s *soakStory) { s.app.Patch(oldImage) }
	for name, c := range map[string]struct {
		kind   string
		giveUp func(*soakStory)
		why    string
	}{
		"helm rollback":  {"Deployment", func(s *soakStory) { s.RollBack("a0", 1) }, "given up"},
		"helm uninstall": {"Deployment", func(s *soakStory) { s.app.Delete(); s.DeleteSource("Secret/sh.helm.release.v1.a0.v2") }, "given up"},
		"undo":           {"Deployment", undo, "somebody has changed spec.containers[app].image"},
		"undo of a set":  {"StatefulSet", undo, "StatefulSet/app no longer has the template"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSoak(t, c.kind, "")
			s.change()
			s.x.Kill()
			c.giveUp(s)
			s.x = s.Watch()

			s.halts(c.why)
		})
	}
}

func TestRollbackThatFluxUndoesHaltsUntilSomebodyTriesAgain(t *testing.T) {
	s := newSoak(t, "Deployment", "")
	s.change()
	s.waits(false, "has yet to see")
	s.x.Kill()
	s.RollBack("a0", 1)
	s.Reconcile("a0")
	s.AwaitRelease("a0", "upgraded again", func(r *release.Release) bool { return revision(r) == 4 && r.Ready() })
	s.app.Pod("new", "", 0)
	s.app.Report(oneUpdated)
	s.x = s.Watch()
	s.halts("given up")

	s.Reconcile("a0", release.ForceAt)
	s.AwaitDeployed("b", "a: 2")
}

func TestSoakDoesNotBeginUntilAPodRunsTheChange(t *testing.T) {
	const (
		onDelete = "updateStrategy: {type: OnDelete}"
		set      = "replicas: 1, updateRevision: new"
		daemons  = "desiredNumberScheduled: 1, currentNumberScheduled: 1, numberMisscheduled: 0, numberReady: 1"
	)
	for name, c := range map[string]struct{ kind, spec, status, why, then string }{
		"paused":           {"Deployment", "paused: true", "replicas: 1", "it is paused; resume it", oneUpdated},
		"OnDelete":         {"StatefulSet", onDelete, set, "OnDelete; delete one of its pods", set},
		"a partition":      {"StatefulSet", "updateStrategy: {rollingUpdate: {partition: 1}}", set, "lower the partition", set},
		"DaemonSet":        {"DaemonSet", onDelete, daemons, "OnDelete", daemons + ", updatedNumberScheduled: 1"},
		"pods are refused": {"Deployment", "", `replicas: 1, conditions: [{type: ReplicaFailure, status: "True"}]`, "cannot create its pods", oneUpdated},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSoak(t, c.kind, c.spec)
			s.app.Pod("old", "", 0)
			s.change()
			s.app.Report(c.status)
			s.waits(true, c.why)

			s.DeletePod("app-old")
			s.app.Pod("new", "", 0)
			s.app.Report(c.then)
			s.passes(podsAreWell)
		})
	}
}

func TestCanaryWhoseWorkloadIsStoppedByHandProvesNothing(t *testing.T) {
	for why, stop := range map[string]func(harness.Workload){
		"is scaled to zero; scale it up": func(app harness.Workload) { app.Patch("spec: {replicas: 0}") },
		"has been deleted":               harness.Workload.Delete,
	} {
		t.Run(why, func(t *testing.T) {
			s := newSoak(t, "Deployment", "")
			s.change()
			stop(s.app)

			s.waits(true, "Deployment/app "+why)
		})
	}
}

// halfway has the canary's rollout stand at one new pod, beside an old one that is younger.
func halfway(s *soakStory, status, waiting string, restarts int) {
	s.app.AddRevision("old", 1)
	s.app.AddRevision("new", 2)
	s.app.Pod("new", waiting, restarts)
	s.app.Pod("old", "", 0)
	s.app.Report(status)
}

func TestRecreatedOldPodDoesNotHideANewOneThatCrashes(t *testing.T) {
	for kind, status := range map[string]string{
		"Deployment": "replicas: 2, updatedReplicas: 1",
		"DaemonSet":  "desiredNumberScheduled: 2, currentNumberScheduled: 2, updatedNumberScheduled: 1, numberMisscheduled: 0, numberReady: 1",
	} {
		t.Run(kind, func(t *testing.T) {
			s := newSoak(t, kind, "")
			s.change()
			halfway(s, status, "CrashLoopBackOff", 0)
			s.waits(false, "pod app-new is in CrashLoopBackOff")
			s.app.Pod("new", "CrashLoopBackOff", 3)

			s.halts("pod app-new keeps crashing")
		})
	}
}

func TestNewPodThatIsStillBeingCreatedHoldsTheSoakUp(t *testing.T) {
	s := newSoak(t, "Deployment", "")
	s.change()
	halfway(s, "replicas: 2, updatedReplicas: 1", "ContainerCreating", 0)

	s.waits(false, "pod app-new is not ready")
}

func TestSoakNeedsNoRightToWhatTellsPodsApart(t *testing.T) {
	s := newSoak(t, "Deployment", "")
	s.x.Proxy.SetFault(func(request proxy.Request, w http.ResponseWriter, r *http.Request, next http.Handler) {
		if slices.Contains([]string{"replicasets", "controllerrevisions", "canaries", "rollouts"}, request.Resource) {
			proxy.Refuse(http.StatusForbidden)(request, w, r, next)
		} else {
			next.ServeHTTP(w, r)
		}
	})
	s.change()
	halfway(s, "replicas: 2, updatedReplicas: 1", "", 0)
	s.waits(false, "grant list on replicasets")

	s.DeletePod("app-old")
	s.app.Report(oneUpdated)
	s.passes(podsAreWell)
}

func TestFlaggersVerdictEndsTheSoak(t *testing.T) {
	for _, phase := range []string{"Succeeded", "Failed"} {
		t.Run(phase, func(t *testing.T) {
			s := newSoak(t, "Deployment", "")
			canary, primary := s.Foreign(harness.FlaggerCanary, "app", "spec: {targetRef: {kind: Deployment, name: app}}"), s.Workload("Deployment", "app-primary")
			canary.SetStatus(`{phase: Succeeded, lastTransitionTime: "2020-01-01T00:00:00Z"}`)
			primary.Create()
			primary.Patch(canary.Owns())
			primary.Pod("any", "", 0)
			primary.Report(oneUpdated)
			s.app.Patch("spec: {replicas: 0}")
			s.change()
			s.waits(false, "waits for Flagger")

			canary.SetStatus(fmt.Sprintf("{phase: %s, lastTransitionTime: %q}", phase, time.Now().UTC().Format(time.RFC3339)))
			if phase == "Failed" {
				s.halts("has failed Flagger's analysis")
			} else {
				s.passes(podsAreWell)
			}
		})
	}
}

func TestArgoRolloutThatIsAbortedHalts(t *testing.T) {
	s := newSoak(t, "Rollout", "")
	s.change()
	s.app.Pod("old", "", 0)
	s.app.Report("phase: Degraded, abort: true, currentPodHash: new, stableRS: old")

	s.halts("Rollout/app is Degraded")
}

func TestArgoRolloutWithAWorkloadRefSoaksOnceItIsPromoted(t *testing.T) {
	s := newSoak(t, "Deployment", "replicas: 0")
	s.Foreign(harness.ArgoRollout, "steps", "spec: {workloadRef: {apiVersion: apps/v1, kind: Deployment, name: app}}")
	rollout := s.Workload("Rollout", "steps")
	rollout.Pod("old", "", 0)
	rollout.Report(`workloadObservedGeneration: "1", phase: Healthy, currentPodHash: old, stableRS: old`)
	s.change()
	s.waits(false, "has yet to see")

	rollout.Pod("new", "", 0)
	rollout.Report(`workloadObservedGeneration: "2", phase: Paused, currentPodHash: new, stableRS: old`)
	s.waits(false, "is paused before its promotion")

	rollout.Report(`workloadObservedGeneration: "2", phase: Healthy, currentPodHash: new, stableRS: new`)
	s.passes(podsAreWell)
}
