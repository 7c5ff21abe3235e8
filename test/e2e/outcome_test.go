package e2e

import (
	"fmt"
	"testing"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/test/flux"
	"github.com/values-watcher/values-watcher/test/harness"
)

const (
	neverReady     = "rollout: never"
	retryOnFailure = "spec: {upgrade: {strategy: {name: RetryOnFailure, retryInterval: 10m}}}"
	// shortTimeout is the least that works: helm-controller looks at a rollout every five seconds.
	shortTimeout = "spec: {timeout: 6s}"
)

// needsRecentFlux skips a test of something that older controllers lack.
func needsRecentFlux(t *testing.T, w *harness.World) {
	t.Helper()
	if !w.Flux.Recent {
		t.Skip(w.Flux.Name, "lacks a feature that this needs")
	}
}

func awaitPhase(w *harness.World, phase release.Phase) {
	w.T.Helper()
	w.AwaitRelease("web", phase.String(), func(r *release.Release) bool { return r.Phase() == phase })
}

// outcome waits for the first outcome, and checks it, the state that follows, and that nothing was unconfirmed.
func outcome(t *testing.T, w *harness.World, x *harness.Watcher, want, state string) {
	t.Helper()
	x.AwaitMetric(1, "outcomes_total")
	equal(t, "outcomes that are "+want, x.Metric("outcomes_total", "outcome="+want), 1)
	x.AwaitState("web", state)
	equal(t, "Unconfirmed events", len(w.Events("web", "Unconfirmed")), 0)
}

func TestOutcomeAndStateSayWhatBecameOfTheValues(t *testing.T) {
	for name, c := range map[string]struct{ spec, values, outcome, state string }{
		"a broken template":         {"{}", "breakTemplate: true", "failed", "failing"},
		"RetryOnFailure":            {retryOnFailure, neverReady, "failed", "failing"},
		"retries for ever":          {"spec: {upgrade: {remediation: {retries: -1}}}", neverReady, "failed", "failing"},
		"an upgrade's own timeout":  {"spec: {upgrade: {timeout: 90s}}", "rollout: 18", "applied", "current"},
		"two retries and rollbacks": {"spec: {upgrade: {remediation: {retries: 2}}}", neverReady, "failed", "stalled"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			if c.spec == retryOnFailure {
				needsRecentFlux(t, w)
			}
			w.Values("values", "rollout: 1")
			w.Release("web", fromValues, shortTimeout, "spec: {install: {timeout: 1m}, rollback: {timeout: 1m}}", c.spec)
			settle(w, "web")
			x := w.Watch()

			w.Values("values", c.values)

			outcome(t, w, x, c.outcome, c.state)
			equal(t, "triggers", x.Metric("triggers_total"), 1)
		})
	}
}

func TestSuspendingStopsTheClock(t *testing.T) {
	w := healthy(t, "spec: {timeout: 1s, upgrade: {timeout: 1m}}")
	w.Release("clock", fromValues, harness.NoController, "spec: {timeout: 7s}") // its deadline is the later one
	x := w.Watch()
	w.Values("values", "rollout: 3")
	awaitPhase(w, release.Running)

	w.Patch("web", "spec: {suspend: true}")
	w.AwaitEvent("clock", "Unconfirmed")
	w.Patch("web", "spec: {suspend: false, timeout: 1m}")

	x.AwaitMetric(1, "outcomes_total", "outcome=applied")
	x.AwaitState("web", "current")
	equal(t, "Unconfirmed events", len(w.Events("web", "Unconfirmed")), 0)
}

func TestReleasesThatQueueForFluxsWorkersAreNotUnconfirmed(t *testing.T) {
	t.Parallel()
	const releases = 8
	w := harness.NewEnv(t, harness.Options{Flux: flux.Options{Workers: 2}}).World(t)
	w.Values("values", "a: 1")
	for i := range releases {
		w.Release(fmt.Sprint("app", i), fromValues, shortTimeout)
	}
	w.Each(releases, func(i int) { settle(w, fmt.Sprint("app", i)) })
	x := w.Watch()

	w.Values("values", neverReady)

	x.AwaitMetric(releases, "outcomes_total")
	equal(t, "failed", x.Metric("outcomes_total", "outcome=failed"), releases)
}

func TestTriggerDuringAFirstInstallIsNoRecovery(t *testing.T) {
	w := newWorld(t)
	x := w.Watch()
	w.Values("values", "rollout: 6")
	w.Release("web", fromValues)
	awaitPhase(w, release.Running)
	x.AwaitState("web", "waiting")

	w.Values("values", "rollout: 1")

	outcome(t, w, x, "applied", "current")
}

func TestFixMadeBeforeTheStartDoesNotWaitForTheRetryInterval(t *testing.T) {
	w := newWorld(t)
	needsRecentFlux(t, w)
	deploy(w, retryOnFailure)
	w.Values("values", bad)
	w.Reconcile("web")
	awaitPhase(w, release.BackingOff)
	w.Values("values", "a: 2")

	x := w.Watch()

	w.AwaitDeployed("web", "a: 2")
	outcome(t, w, x, "recovered", "current")
	equal(t, "missed", x.Metric("triggers_total", "reason=missed"), 1)
}

func TestReleaseIsUpToDateWhicheverWayItsControllerMerges(t *testing.T) {
	t.Parallel()
	w := harness.NewEnv(t, harness.Options{Flux: flux.Options{OldStandIn: true}}).World(t)
	w.Source("Secret/entry", "key", "path")
	w.Values("values", "nested: [[{a: 1, b: 2, c: 3}]]")
	w.Release("list", from("Secret/entry:key@list[0]"), "spec: {values: {list: [inline]}}")
	w.Release("scalar", from("Secret/entry:key@a"), "spec: {values: {a: inline}}")
	w.Release("nested", fromValues)
	for _, name := range []string{"list", "scalar", "nested"} {
		w.AwaitReady(name)
	}

	x := w.Watch()

	x.AwaitMetric(3, "release_state", "state=current")
	noWrites(t, x)
}
