// These tests pin down what the stand-in claims about helm-controller, with no
// watcher running. Given HELM_CONTROLLER they run on the real one instead.
package standin_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/test/flux"
	"github.com/values-watcher/values-watcher/test/harness"
)

const bad = "name: Not_A_Name"

func TestMain(m *testing.M) { harness.Main(m) }

func create(t *testing.T, values string, patches ...string) *harness.World {
	t.Helper()
	t.Parallel()
	w := harness.New(t)
	w.Values("values", values)
	w.Release("web", append(patches, harness.From("ConfigMap/values"))...)
	return w
}

// await waits for "Ready's reason, Stalled's reason, newest revision, install and upgrade failures".
func await(w *harness.World, want string) {
	w.T.Helper()
	w.Await(func() error {
		rel := w.Get("web")
		s := &rel.Status
		got := fmt.Sprintf("%s %s v%d %d/%d", s.Ready.Reason, s.Stalled.Reason, s.Latest.Number, s.InstallFailures, s.UpgradeFailures)
		return harness.Unless(got == want && rel.AtRest(), "got %q and idle %t, want %q", got, rel.AtRest(), want)
	})
}

func TestFailedInstallIsRemediatedAndStalls(t *testing.T) {
	for remediation, want := range map[string]string{
		"{}":                           "InstallFailed RetriesExceeded v1 1/0",
		"{retries: 1}":                 "InstallFailed RetriesExceeded v1 2/0",
		"{remediateLastFailure: true}": "InstallFailed RetriesExceeded v1 1/0",
	} {
		t.Run(remediation, func(t *testing.T) {
			await(create(t, bad, "spec: {install: {remediation: "+remediation+"}}"), want)
		})
	}
}

func TestFailedUpgradeIsRemediatedAndStalls(t *testing.T) {
	for remediation, want := range map[string]string{
		"{}":                           "UpgradeFailed RetriesExceeded v2 0/1",
		"{remediateLastFailure: true}": "RollbackSucceeded RetriesExceeded v3 0/1",
		"{retries: 1, remediateLastFailure: false}": "UpgradeFailed RetriesExceeded v4 0/2",
		"{retries: 1, strategy: uninstall}":         "InstallFailed RetriesExceeded v1 1/1",
	} {
		t.Run(remediation, func(t *testing.T) {
			w := create(t, "a: 1", "spec: {upgrade: {remediation: "+remediation+"}}")
			w.AwaitDeployed("web", "a: 1")
			w.DeleteSource("ConfigMap/web-out") // with it there, an old helm-controller's rollback fails
			w.Values("values", bad)
			w.Reconcile("web")
			await(w, want)
		})
	}
}

func TestStalledReleaseMovesOnlyForAForceAResetOrNewValues(t *testing.T) {
	w := create(t, bad)
	await(w, "InstallFailed RetriesExceeded v1 1/0")
	w.Reconcile("web")
	await(w, "InstallFailed RetriesExceeded v1 1/0")
	w.Reconcile("web", release.ForceAt)
	await(w, "UpgradeFailed RetriesExceeded v2 1/1")
	w.Reconcile("web", release.ResetAt)
	await(w, "UpgradeFailed RetriesExceeded v3 0/1")
	w.Values("values", "a: 1")
	w.Reconcile("web")
	await(w, "UpgradeSucceeded  v4 0/0")
}

func TestUpgradeOfAFailedInstallHasNothingToRollBackTo(t *testing.T) {
	w := create(t, bad, "spec: {upgrade: {remediation: {retries: 1}}}")
	w.AwaitStalled("web")
	w.Reconcile("web", release.ForceAt)
	await(w, "UpgradeFailed MissingRollbackTarget v2 1/1")
}

func TestStalledStandsBesideReconciliationInProgressAfterAValuesError(t *testing.T) {
	w := create(t, bad)
	w.AwaitStalled("web")
	w.DeleteSource("ConfigMap/values")
	w.Reconcile("web")
	w.AwaitReason("web", release.ReasonValuesError)
	w.Values("values", bad)
	await(w, "Progressing RetriesExceeded v1 1/0")
}

func TestForceIsSwallowedByAReconcileThatEndsEarly(t *testing.T) {
	w := create(t, "a: 1")
	w.AwaitReady("web")
	w.DeleteSource("ConfigMap/values")
	token := w.Reconcile("web", release.ForceAt)
	w.AwaitReason("web", release.ReasonValuesError)
	w.Values("values", "a: 1")
	w.AwaitRelease("web", "showing the force as handled", func(r *release.Release) bool { return r.Status.Handled.Force == token })
	await(w, "InstallSucceeded  v1 0/0")
}

func TestBrokenTemplateIsTriedForEverAndStoresNoRevision(t *testing.T) {
	w := create(t, "a: 1")
	w.AwaitReady("web")
	w.Values("values", "breakTemplate: true")
	w.Reconcile("web")
	w.AwaitRelease("web", "failing again", func(r *release.Release) bool {
		s := &r.Status
		return s.Failures > 1 && s.UpgradeFailures == 0 && s.Latest.Number == 1 && s.Reconciling.True()
	})
}

func TestLookupIsRenderedAgainOnlyByAForce(t *testing.T) {
	w := create(t, "lookup: tls")
	w.AwaitReady("web")
	w.Source("Secret/tls", "key", "new")
	w.Reconcile("web")
	await(w, "InstallSucceeded  v1 0/0")
	w.Reconcile("web", release.ForceAt)
	await(w, "UpgradeSucceeded  v2 0/0")
	if got := w.Rendered("web", "lookup"); got != `{"key":"bmV3"}` {
		t.Errorf("rendered %s", got)
	}
}

func TestReleaseWaitsWhileItIsSuspendedOrItsDependencyIsNotReady(t *testing.T) {
	w := create(t, "a: 1", "spec: {suspend: true, dependsOn: [{name: db}]}")
	w.Reconcile("web")
	w.AwaitRelease("web", "handled and untried", func(r *release.Release) bool { return !r.Outstanding() && r.Status.Ready.Status == "" })
	w.Patch("web", "spec: {suspend: false}")
	w.AwaitReason("web", release.ReasonDependencyNotReady)
	w.Release("db")
	w.AwaitReady("db")
	w.Reconcile("web")
	w.AwaitDeployed("web", "a: 1")
}

func TestLabelledSourceIsWatchedByFluxItself(t *testing.T) {
	w := create(t, "a: 1")
	if !w.Flux.WatchesSources {
		t.Skip(w.Flux.Name, "has no watcher of its own")
	}
	w.AwaitReady("web")
	w.PatchSource("ConfigMap/values", "{metadata: {labels: {reconcile.fluxcd.io/watch: Enabled}}, data: {values.yaml: 'a: 2'}}")
	w.AwaitDeployed("web", "a: 2")
}

func TestSlowActionIsRunningUntilItsRolloutEndsOrItsOwnTimeoutPasses(t *testing.T) {
	w := create(t, "rollout: 3", "spec: {timeout: 1s, install: {timeout: 1m}, upgrade: {timeout: 2s}}")
	rel := w.AwaitRelease("web", "running", func(r *release.Release) bool { return r.Phase() == release.Running })
	if rel.Status.Step != release.StepInstall || rel.ActionTimeout != time.Minute {
		t.Errorf("running %s for %s", rel.Status.Step, rel.ActionTimeout)
	}
	await(w, "InstallSucceeded  v1 0/0")
	w.Values("values", "rollout: never")
	w.Reconcile("web")
	await(w, "UpgradeFailed RetriesExceeded v2 0/1")
}

func TestRetryOnFailureNeverStallsAndARequestRetries(t *testing.T) {
	w := create(t, "a: 1", "spec: {upgrade: {strategy: {name: RetryOnFailure, retryInterval: 1h}}}")
	if !w.Flux.Recent {
		t.Skip(w.Flux.Name, "has no such strategy")
	}
	w.AwaitReady("web")
	w.Values("values", bad)
	for revision := 2; revision <= 3; revision++ {
		w.Reconcile("web")
		w.AwaitRelease("web", "backing off", func(r *release.Release) bool {
			return r.Phase() == release.BackingOff && r.Status.Step == release.StepRetryInterval && r.Status.Latest.Number >= revision
		})
	}
}

func TestRequestFailsARunningActionUnderTheCancelGate(t *testing.T) {
	t.Parallel()
	env := harness.NewEnv(t, harness.Options{Flux: flux.Options{CancelOnRequest: true}})
	if !env.Flux.Recent {
		t.Skip(env.Flux.Name, "has no such feature")
	}
	for remediation, want := range map[string]string{
		"{}":                                "HealthCheckCanceled RetriesExceeded v%d 0/1",
		"{retries: 1, strategy: uninstall}": "InstallSucceeded  v1 0/1",
	} {
		w := env.World(t)
		w.Values("values", "a: 1")
		w.Release("web", harness.From("ConfigMap/values"), "spec: {upgrade: {remediation: "+remediation+"}}")
		w.AwaitInstalled("web")
		want = strings.Replace(want, "%d", fmt.Sprint(w.Get("web").Status.Latest.Number+1), 1)
		w.Values("values", "rollout: 6")
		w.Reconcile("web")
		w.AwaitRelease("web", "running", func(r *release.Release) bool { return r.Phase() == release.Running })
		w.Reconcile("web")
		await(w, want)
	}
}
