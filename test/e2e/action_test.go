package e2e

import (
	"fmt"
	"os"
	"testing"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/test/flux"
	"github.com/values-watcher/values-watcher/test/harness"
)

// rollingOut is a world in which the watcher has started an upgrade of web to these values, which still runs.
func rollingOut(t *testing.T, env *harness.Env, values string, patches ...string) (_ *harness.World, _ *harness.Watcher, installed *release.Release) {
	t.Helper()
	t.Parallel()
	w := env.World(t)
	w.Values("values", "a: 1")
	w.Release("web", append([]string{fromValues, "spec: {timeout: 5m}"}, patches...)...)
	w.AwaitInstalled("web")
	installed = w.Get("web")
	x := w.Watch()
	w.Values("values", values)
	awaitPhase(w, release.Running)
	return w, x, installed
}

func TestRunningActionComesToNoHarm(t *testing.T) {
	t.Parallel()
	for _, cancels := range []bool{true, false} {
		t.Run(fmt.Sprint("cancelling ", cancels), func(t *testing.T) {
			t.Parallel()
			env := harness.NewEnv(t, harness.Options{Flux: flux.Options{CancelOnRequest: cancels}})
			t.Run("a second edit waits", func(t *testing.T) { secondEditWaits(t, env) })
			t.Run("a kubeconfig waits", func(t *testing.T) { rotatedKubeConfigWaits(t, env) })
			t.Run("a fix does not wait", func(t *testing.T) { fixDoesNotWait(t, env, cancels && env.Flux.Recent) })
			if cancels && env.Flux.Recent {
				t.Run("a cancelled action is forced", func(t *testing.T) { cancelledActionIsForced(t, env) })
			}
		})
	}
}

func secondEditWaits(t *testing.T, env *harness.Env) {
	w, x, installed := rollingOut(t, env, "rollout: 12", "spec: {upgrade: {remediation: {strategy: uninstall, retries: 1}}}")

	w.Values("values", "a: 2")

	x.AwaitMetric(1, "held_releases", "hold=action")
	contains(t, w.AwaitEvent("web", "Held").Message, "the running upgrade", "until ")
	rel := w.AwaitDeployed("web", "a: 2")
	equal(t, "revision, which an uninstall would have set back", revision(rel), revision(installed)+2)
	x.AwaitMetric(0, "held_releases")
	contains(t, x.Log(), `"msg":"held"`)
}

func rotatedKubeConfigWaits(t *testing.T, env *harness.Env) {
	kubeconfig := func(w *harness.World, note string) {
		content, err := os.ReadFile(w.Cluster.Kubeconfig)
		w.Must(err)
		w.Source("Secret/remote", "value", string(content)+"\n# "+note)
	}
	t.Parallel()
	w := env.World(t)
	kubeconfig(w, "one")
	w.Values("values", "a: 1")
	w.Release("web", fromValues, "spec: {kubeConfig: {secretRef: {name: remote}}}")
	w.AwaitInstalled("web")
	installed := w.Get("web")
	x := w.Watch()
	w.Values("values", "rollout: 8")
	awaitPhase(w, release.Running)

	kubeconfig(w, "two")

	x.AwaitMetric(2, "triggers_total")
	equal(t, "revision", revision(w.AwaitReady("web")), revision(installed)+1)
	triggers(t, x, "current", 2, 0)
}

func fixDoesNotWait(t *testing.T, env *harness.Env, cancels bool) {
	w, x, _ := rollingOut(t, env, neverReady)

	w.Values("values", "a: 2")

	x.AwaitMetric(2, "triggers_total")
	if cancels { // if not, Flux itself waits out the timeout
		w.AwaitDeployed("web", "a: 2")
		triggers(t, x, "current", 2, 0)
	}
}

func cancelledActionIsForced(t *testing.T, env *harness.Env) {
	w, x, _ := rollingOut(t, env, "rollout: 8")

	w.Reconcile("web")

	contains(t, w.AwaitEvent("web", "UpgradeForced").Message, "escalated", "cancelled")
	w.AwaitDeployed("web", "rollout: 8")
	triggers(t, x, "current", 1, 1)
}

func TestTriggerFlagKeepsAClusterFromForcing(t *testing.T) {
	w := stalled(t)
	x := w.Watch("--trigger=request")

	w.Values("values", bad+" # try again")

	x.AwaitMetric(1, "outcomes_total")
	triggers(t, x, "stalled", 1, 0)
}

func TestCommentForcesWhereTheUninstallStrategyCannotApply(t *testing.T) {
	w := stalled(t, "spec: {upgrade: {remediation: {strategy: uninstall}}}")
	x := w.Watch()

	w.Values("values", bad+" # try again")

	x.AwaitMetric(1, "outcomes_total")
	triggers(t, x, "stalled", 0, 1)
	equal(t, "revision", revision(w.AwaitStalled("web")), 2)
}
