package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/test/harness"
)

const oneUpdated = "replicas: 1, updatedReplicas: 1"

// soakStory is a group whose canary a0 has a soak and a workload, and is followed by b.
type soakStory struct {
	*harness.World
	app harness.Workload
	x   *harness.Watcher
}

// newSoak has the canary installed with a workload of this kind and spec, and further objects.
func newSoak(t *testing.T, kind, spec string, objects ...string) *soakStory {
	t.Helper()
	w := newWorld(t)
	w.InstallKind(harness.ArgoRollout)
	s := &soakStory{World: w, app: w.Workload(kind, "app")}
	if kind != "" {
		objects = append(objects, s.app.Manifest(spec))
	}
	members(w, "shop", "a0 b", func(name string) []string {
		if name != "a0" {
			return nil
		}
		return []string{setting("soak", "0s"), fmt.Sprintf("spec: {install: {disableWait: true}, upgrade: {disableWait: true}, values: {manifest: %q}}",
			strings.Join(objects, "\n---\n"))}
	})
	s.x = w.Watch()
	s.x.AwaitState("a0", "current")
	return s
}

// change has the canary deploy a change, and begin a soak of three seconds.
func (s *soakStory) change() {
	s.T.Helper()
	s.Patch("a0", setting("soak", "3s")) // any earlier, and the install itself would be in its soak
	s.Values("values", "a: 2")
	s.AwaitRelease("a0", "upgraded", func(r *release.Release) bool { return revision(r) == 2 && r.Ready() })
}

func (s *soakStory) spared() {
	s.T.Helper()
	if revision(s.Get("b")) > 1 || len(s.Events("a0", "SoakPassed")) > 0 {
		s.T.Errorf("the change has gone on")
	}
}

// waits expects the canary to say why its soak is held up. If only a person can end that, b must warn.
func (s *soakStory) waits(stuck bool, why string) {
	s.T.Helper()
	s.Await(func() error {
		state, _ := release.ParseState(s.Get("a0").State)
		wait := state.SoakWait
		return unless(wait.Stuck == stuck && strings.Contains(wait.String(), why), "the soak waits with %+v, not for %q", wait, why)
	})
	if stuck {
		s.says(s.AwaitEvent("b", "WaitCycle").Message, why)
	}
	s.spared()
}

func (s *soakStory) halts(why string) {
	s.T.Helper()
	s.says(s.AwaitEvent("a0", "RolloutHalted").Message, why)
	s.x.AwaitState("b", "halted")
	s.spared()
}

func (s *soakStory) passes(how string) {
	s.T.Helper()
	s.AwaitDeployed("b", "a: 2")
	if message := s.AwaitEvent("a0", "SoakPassed").Message; message != how || len(s.Events("", "RolloutHalted")) > 0 {
		s.T.Errorf("the soak has ended with %q, want %q and no halt", message, how)
	}
}

func (s *soakStory) says(message, part string) {
	s.T.Helper()
	if !strings.Contains(message, part) {
		s.T.Errorf("%q is not in %q", part, message)
	}
}

// changesInRollouts returns the main fields of rollouts -o json.
func changesInRollouts(w *harness.World) string {
	w.T.Helper()
	var rollouts struct {
		Groups []struct {
			Name    string
			Changes []struct {
				Paths  []string
				Halted bool
				Steps  []struct{ Release, State string }
			}
		}
	}
	stdout, _, _ := w.Command(w.Cluster.Config, "rollouts", "-o", "json", "-n", w.Namespace)
	w.Must(json.Unmarshal([]byte(stdout), &rollouts))
	return fmt.Sprint(rollouts.Groups)
}

func TestCanaryWhosePodsCrashDuringItsSoakHaltsTheGroup(t *testing.T) {
	s := newSoak(t, "Deployment", "")
	w, x := s.World, s.x
	s.change()
	s.app.Pod("new", "CrashLoopBackOff", 3)
	s.app.Report(oneUpdated)

	restarts := 3
	w.Await(func() error {
		restarts++
		s.app.Pod("new", "CrashLoopBackOff", restarts)
		return unless(len(w.Events("a0", "RolloutHalted")) > 0, "the rollout has not halted")
	})

	contains(t, w.AwaitEvent("a0", "RolloutHalted").Message, "Deployment/app", "CrashLoopBackOff")
	x.Kill()
	x = w.Watch()
	x.AwaitState("b", "halted")
	output, _ := command(w, "explain b")
	contains(t, output, w.Namespace+"/a0")
	output, code := command(w, "wait --timeout=1m")
	equal(t, "exit code of wait, which said "+output, code, 2)
	equal(t, "what rollouts says", changesInRollouts(w), "[{shop [{[a] true [{"+w.Namespace+"/a0 failed} {"+w.Namespace+"/b waiting}]}]}]")

	s.app.Pod("new", "", restarts)
	w.Values("values", "a: 1")

	w.AwaitRelease("a0", "reverted", func(r *release.Release) bool { return revision(r) == 3 && r.Ready() })
	x.AwaitState("b", "current")
	equal(t, "releases that have had another revision", w.Count(func(r *release.Release) bool { return revision(r) > 1 }), 1)
}

const podsAreWell = "The soak has ended, and the pods are well"

func TestOthersFollowACanaryWhosePodsStayWellThroughOrdinaryLife(t *testing.T) {
	idle := harness.Workload{Kind: "Deployment", Name: "idle"}
	s := newSoak(t, "Deployment", "", idle.Manifest("replicas: 0"))
	s.change()
	s.app.Patch("spec: {template: {metadata: {annotations: {kubectl.kubernetes.io/restartedAt: now}}}}")
	s.app.Pod("new", "", 0)
	s.app.Report(oneUpdated)

	s.passes(podsAreWell)
}

func TestSoakOfAReleaseWithoutPodsIsTimeOnly(t *testing.T) {
	s := newSoak(t, "", "", `{apiVersion: batch/v1, kind: CronJob, metadata: {name: app}, spec: {schedule: "@daily",
  jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: app, image: "app:$A"}]}}}}}}`)
	s.change()

	s.passes("The soak has ended. It was time only: there were no pods to look at")
}
