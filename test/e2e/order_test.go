package e2e

import (
	"strings"
	"testing"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/test/harness"
)

func TestApplicationWaitsForItsMigrationAcrossNamespacesAndAnUnwatchedLink(t *testing.T) {
	w := healthy(t)
	db := w.Neighbour()
	db.Values("values", "a: 1")
	db.Release("migration", fromValues)
	settle(db, "migration")
	w.Release("link", harness.Unlabelled, "spec: {dependsOn: [{name: migration, namespace: "+db.Namespace+"}]}")
	w.AwaitReady("link")
	w.Patch("web", dependsOn("link"))
	settle(w, "web")
	x := w.Watch()
	requested, pause := w.Get("web").Tokens.Requested, w.Flux.Hold(db.Key("migration"))
	t.Cleanup(pause.Open)

	db.Values("values", "a: 2")
	w.Values("values", "a: 2")

	awaitPause(w, pause)
	canary(w, x)
	equal(t, "requestedAt of the application during the migration", w.Get("web").Tokens.Requested, requested)
	pause.Open()
	db.AwaitDeployed("migration", "a: 2")
	equal(t, "revision", revision(w.AwaitDeployed("web", "a: 2")), 2)
}

func TestWaitForADependencyEndsAndOneReleaseOfACycleGoesFirst(t *testing.T) {
	w := newWorld(t)
	w.Values("values", "a: 1")
	for name, dependency := range map[string]string{"egg": "hen", "hen": "egg", "web": "hen"} {
		w.Release(name, fromValues, dependsOn(dependency), harness.NoController)
	}
	x := w.Watch("--dependency-wait=2s")

	w.Values("values", "a: 2")

	x.AwaitMetric(3, "triggers_total")
	contains(t, w.AwaitEvent("web", "ReconcileRequested").Message, "gave up waiting for the dependency")
	first := "egg"
	if strings.Contains(w.AwaitEvent(first, "ReconcileRequested").Message, "gave up") {
		first = "hen"
	}
	equal(t, first, w.AwaitEvent(first, "ReconcileRequested").Message, "Requested a reconcile (changed): ConfigMap/values key values.yaml changed (a)")
	second := map[string]string{"egg": "hen", "hen": "egg"}[first]
	contains(t, w.AwaitEvent(second, "ReconcileRequested").Message, "gave up waiting for the dependency "+w.Namespace+"/"+first)
}

func TestChainOfDependentsRecoversWithoutWaitingForFluxsPoll(t *testing.T) {
	w := stalled(t)
	w.Release("second", dependsOn("web"))
	w.Release("third", dependsOn("second"))
	w.AwaitReason("second", release.ReasonDependencyNotReady)
	w.AwaitReason("third", release.ReasonDependencyNotReady)
	x := w.Watch()

	w.Values("values", "a: 1")

	w.AwaitReady("third")
	x.AwaitState("third", "current")
	equal(t, "requests to dependents", x.Metric("triggers_total", "reason=dependency"), 2)
}

func TestValueThatStallsADependencyGoesNoFurtherAndItsFixGoesInOrder(t *testing.T) {
	w := newWorld(t)
	w.Values("values", "a: 1")
	for _, link := range [][]string{{"migrate", "{}"}, {"api", dependsOn("migrate")}, {"web", dependsOn("api")}} {
		w.Release(link[0], fromValues, link[1])
		settle(w, link[0])
	}
	x := w.Watch("--dependency-wait=5s")

	w.Values("values", bad)

	contains(t, w.AwaitEvent("web", "Held").Message, "migrate, which has failed with ConfigMap/values") // it comes after the wait would have ended
	equal(t, "held", x.Metric("held_releases", "hold=failed-dependency"), 2)
	stdout, _, _ := w.Command(w.Cluster.Config, "explain", "web", "-n", w.Namespace)
	contains(t, stdout, "Held", "values-watcher explain migrate")
	equal(t, "explain advises a reconcile", strings.Contains(stdout, "flux reconcile"), false)
	x.Stop()
	w.Watch()
	w.Values("values", "a: 2")
	equal(t, "revision", revision(w.AwaitDeployed("web", "a: 2")), 2)
	equal(t, "revision of api", revision(w.AwaitDeployed("api", "a: 2")), 2)
}
