package e2e

import (
	"encoding/json"
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/test/harness"
)

// givePod gives a release the Deployment app with one pod, labelled as helm-controller would. It returns the kubelet's part.
func givePod(w *harness.World, name string) (report func(restarts int, ready bool)) {
	w.T.Helper()
	w.Apply(fmt.Sprintf(`
{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: %[1]s}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: app, namespace: %[1]s, labels: {helm.toolkit.fluxcd.io/name: %[2]s, helm.toolkit.fluxcd.io/namespace: %[1]s}}
spec:
  selector: {matchLabels: {app: app}}
  template: {metadata: {labels: {app: app}}, spec: {containers: [{name: app, image: app}]}}
---
apiVersion: v1
kind: Pod
metadata:
  name: app-1-x
  namespace: %[1]s
  labels: {app: app, pod-template-hash: "1"}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: app-1, uid: "1"}]
spec: {containers: [{name: app, image: app}]}`, w.Namespace, name))
	report = func(restarts int, ready bool) {
		w.T.Helper()
		state, condition := `{"running": {}}`, metav1.ConditionTrue
		if !ready {
			state, condition = `{"waiting": {"reason": "CrashLoopBackOff"}}`, metav1.ConditionFalse
		}
		status := fmt.Appendf(nil, `{"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": %q}],
			"containerStatuses": [{"name": "app", "ready": %t, "restartCount": %d, "state": %s}]}}`, condition, ready, restarts, state)
		_, err := w.Cluster.Clientset.CoreV1().Pods(w.Namespace).Patch(w.T.Context(), "app-1-x", types.MergePatchType, status, metav1.PatchOptions{}, "status")
		w.Must(err)
	}
	report(0, true)
	return report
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
	w := newWorld(t)
	members(w, "shop", "a0 b", nil)
	report := givePod(w, "a0")
	x := w.Watch()
	w.Patch("a0", setting("soak", "1h")) // any earlier, and the install itself would be in its soak
	w.Values("values", "a: 2")
	w.AwaitDeployed("a0", "a: 2")

	restarts := 0
	w.Await(func() error {
		restarts++
		report(restarts, false)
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

	report(restarts, true)
	w.Values("values", "a: 1")

	w.AwaitDeployed("a0", "a: 1")
	x.AwaitState("b", "current")
	equal(t, "releases that have had another revision", w.Count(func(r *release.Release) bool { return revision(r) > 1 }), 1)
}

func TestOthersFollowACanaryWhosePodsStayWell(t *testing.T) {
	w := newWorld(t)
	members(w, "shop", "a0 b", nil)
	givePod(w, "a0")
	x := w.Watch()
	w.Patch("a0", setting("soak", "3s"))

	w.Values("values", "a: 2")

	w.AwaitDeployed("b", "a: 2")
	w.AwaitEvent("a0", "SoakPassed")
	equal(t, "the pods were looked at", len(x.Proxy.Requests("list", "pods")) > 0, true)
}
