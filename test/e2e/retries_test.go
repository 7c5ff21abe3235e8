package e2e

import (
	"testing"

	"github.com/values-watcher/values-watcher/internal/flux/release"
)

func TestReleaseThatStalledOnSomethingPassingIsRetried(t *testing.T) {
	w := newWorld(t)
	w.Values("values", "namespace: late-"+w.Namespace)
	w.Release("web", fromValues, setting("retries", "20"))
	w.AwaitStalled("web")
	x := w.Watch("--stalled-retry-interval=500ms")
	x.AwaitMetric(1, "outcomes_total", "outcome=failed")
	contains(t, w.Get("web").State, `"version":1`, `"count":`)

	w.NamedWorld(t, "late-"+w.Namespace)

	w.AwaitRelease("web", "Ready with its count cleared", func(r *release.Release) bool { return r.Ready() && r.State == "" })
	x.AwaitMetric(1, "outcomes_total", "outcome=recovered")
	equal(t, "triggers that are not retries", x.Metric("triggers_total")-x.Metric("triggers_total", "reason=retry", "action=force"), 0)
}

func TestRetriesRunOutOnceAndARestartDoesNotRefillThem(t *testing.T) {
	w := stalled(t)
	flags := []string{"--stalled-retries=2", "--stalled-retry-interval=100ms"}
	x := w.Watch(flags...)
	w.AwaitEvent("web", "RetriesExhausted")
	triggers(t, x, "stalled", 0, 2)
	x.Kill()

	x = w.Watch(flags...)

	canary(w, x)
	w.AwaitEvent("canary", "ReconcileRequested")
	rel := w.AwaitStalled("web")
	equal(t, "revision", revision(rel), 3)
	equal(t, "resetAt", rel.Tokens.Reset, "")
	equal(t, "patches after the restart", len(x.Patches("web")), 0)
	equal(t, "warnings", len(w.Events("web", "RetriesExhausted")), 1)
}

func TestReleaseThatIsStalledBesideReconciliationInProgressIsRetried(t *testing.T) {
	w := newWorld(t)
	values := "namespace: late-" + w.Namespace
	w.Values("values", values)
	w.Release("web", fromValues, setting("retries", "1"))
	w.AwaitStalled("web")
	w.DeleteSource("ConfigMap/values")
	w.Reconcile("web")
	w.AwaitReason("web", release.ReasonValuesError)
	w.Values("values", values)
	w.Reconcile("web")
	t.Logf("Ready is %+v", w.AwaitStalled("web").Status.Ready)
	w.NamedWorld(t, "late-"+w.Namespace)

	x := w.Watch("--stalled-retry-interval=100ms")

	w.AwaitReady("web")
	triggers(t, x, "current", 0, 1)
}

func TestNoRetryByDefaultOrWhereItCouldUninstallOrOnACorruptCount(t *testing.T) {
	w := stalled(t)
	w.Release("risky", fromValues, setting("retries", "3"), uninstallsOnFailure)
	w.Release("corrupt", fromValues, setting("retries", "3"), setting("state", "{"))
	w.AwaitStalled("risky")
	w.AwaitStalled("corrupt")

	x := w.Watch("--stalled-retry-interval=1ms")

	w.AwaitEvent("risky", "ForceRefused")
	w.AwaitEvent("corrupt", "BadSetting")
	canary(w, x)
	equal(t, "patches", len(x.Patches("")), len(x.Patches("canary")))
}
