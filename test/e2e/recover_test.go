package e2e

import (
	"testing"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/test/flux"
	"github.com/values-watcher/values-watcher/test/harness"
)

func TestStalledInstallRecoversWhenItsConfigMapIsFixed(t *testing.T) {
	w := stalled(t)
	x := w.Watch()
	x.AwaitState("web", "stalled")

	w.Values("values", "a: 1")

	equal(t, "revision", revision(w.AwaitDeployed("web", "a: 1")), 2)
	triggers(t, x, "current", 1, 0)
	equal(t, "recovered", x.Metric("outcomes_total", "outcome=recovered"), 1)
	contains(t, w.AwaitEvent("web", "ReconcileRequested").Message, "changed", "ConfigMap/values", "values.yaml")
}

func TestStalledUpgradeRecoversWhenItsConfigMapIsFixed(t *testing.T) {
	w := healthy(t)
	x := w.Watch()
	w.Values("values", bad)
	w.AwaitStalled("web")
	x.AwaitMetric(1, "outcomes_total", "outcome=failed")

	w.Values("values", "a: 2")

	equal(t, "revision", revision(w.AwaitDeployed("web", "a: 2")), 3)
	triggers(t, x, "current", 2, 0)
}

func TestRolledBackReleaseIsReadyWithoutAnUpgradeWhenItsValuesAreReverted(t *testing.T) {
	w := healthy(t, "spec: {upgrade: {remediation: {remediateLastFailure: true}}}")
	x := w.Watch()
	w.DeleteSource("ConfigMap/web-out") // Helm 3 cannot roll back over an object that the failed revision lacks
	w.Values("values", bad)
	rolledBack := w.AwaitStalled("web")

	w.Values("values", "a: 1")

	equal(t, "revision", revision(w.AwaitReady("web")), revision(rolledBack))
	triggers(t, x, "current", 2, 0)
}

func TestReleaseIsReadyWhenValuesThatBrokeTheTemplateAreReverted(t *testing.T) {
	t.Parallel()
	// On old controllers this takes a force. HELM_CONTROLLER, if set, decides the age.
	w := harness.NewEnv(t, harness.Options{Flux: flux.Options{OldStandIn: true}}).World(t)
	deploy(w)
	x := w.Watch()
	w.Values("values", "breakTemplate: true")
	w.AwaitReason("web", release.ReasonUpgradeFailed)

	w.Values("values", "a: 1")

	rel := w.AwaitDeployed("web", "a: 1")
	x.AwaitState("web", "current") // Flux's own retry may have read the values before our request
	equal(t, "forces", x.Metric("triggers_total", "action=force"), float64(revision(rel)-1))
	equal(t, "escalations", x.Metric("triggers_total", "reason=escalated"), float64(revision(rel)-1))
}

func TestCommentOnAStalledReleasesValuesForcesItOnce(t *testing.T) {
	w := stalled(t)
	x := w.Watch()

	w.Values("values", bad+" # try again")

	x.AwaitMetric(1, "outcomes_total", "outcome=failed")
	triggers(t, x, "stalled", 0, 1)
	equal(t, "revision", revision(w.AwaitStalled("web")), 2)
	contains(t, w.AwaitEvent("web", "UpgradeForced").Message, "touched", "ConfigMap/values")
}

func TestCommentDoesNotForceAReleaseThatAFailureWouldUninstall(t *testing.T) {
	w := stalled(t, uninstallsOnFailure)
	x := w.Watch()

	w.Values("values", bad+" # try again")

	equal(t, "type", w.AwaitEvent("web", "ForceRefused").Type, "Warning")
	x.AwaitState("web", "stalled")
	equal(t, "patches", len(x.Patches("web")), 0)
}

func TestRequiredSourceThatReturnsDoesNotWaitForFluxsBackOff(t *testing.T) {
	w := healthy(t)
	x := w.Watch("--missing-grace=0")

	w.Await(func() error {
		w.DeleteSource("ConfigMap/values")
		x.AwaitState("web", "blocked")
		for range 7 { // each failure doubles the back-off, to more than half a minute
			w.Reconcile("web")
			w.AwaitReason("web", release.ReasonValuesError)
		}

		w.Values("values", "a: 1")

		equal(t, "revision", revision(w.AwaitDeployed("web", "a: 1")), 1)
		x.AwaitState("web", "current")
		// Flux keeps the timer of its first, short back-off. If that ends within our debounce, there is nothing to request.
		return unless(x.Metric("triggers_total") > 0, "Flux's own retry has always come first")
	})
	triggers(t, x, "current", 1, 0)
	equal(t, "unblocked", x.Metric("triggers_total", "reason=unblocked"), 1)
}
