package e2e

import (
	"fmt"
	"testing"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/test/harness"
)

func TestRotatedSecretIsDeliveredAtItsTargetPath(t *testing.T) {
	w := newWorld(t)
	w.Source("Secret/db", "password", "old")
	w.Release("web", from("Secret/db:password@db.password"))
	settle(w, "web")
	x := w.Watch()

	w.Source("Secret/db", "password", "new")

	w.AwaitDeployed("web", "db: {password: new}")
	triggers(t, x, "current", 1, 0)
	equal(t, "applied", x.Metric("outcomes_total", "outcome=applied"), 1)
}

func TestEditOfOneKeyAmongTwoHundredIsOneReadAndOneTrigger(t *testing.T) {
	w := newWorld(t)
	var keys []string
	for i := range 200 {
		keys = append(keys, fmt.Sprint("key", i), "a: 1")
	}
	w.Source("ConfigMap/shared", keys...)
	w.Each(199, func(i int) {
		w.Release(fmt.Sprint("other", i), from(fmt.Sprint("ConfigMap/shared:key", i)), harness.NoController)
	})
	w.Release("web", from("ConfigMap/shared:key199"))
	settle(w, "web")
	x := w.Watch("--debounce=0")
	equal(t, "reads at the start", len(x.Proxy.Requests("get", "configmaps")), 1)
	before := len(x.Proxy.Requests("", ""))

	w.PatchSource("ConfigMap/shared", "data: {key199: 'a: 2'}")

	w.AwaitDeployed("web", "a: 2")
	w.AwaitEvent("web", "ReconcileRequested")
	triggers(t, x, "current", 1, 0)
	equal(t, "skipped", x.Metric("skipped_total", "reason=unchanged"), 199)
	cost := ""
	for _, request := range x.Proxy.Requests("", "")[before:] {
		cost += request.Verb + " " + request.Resource + ", "
	}
	equal(t, "requests", cost, "get configmaps, patch helmreleases, create events, ")
}

func TestConfigMapAndSecretEditedTogetherAreOneUpgrade(t *testing.T) {
	w := newWorld(t)
	w.Values("values", "a: 1")
	w.Source("Secret/db", "values.yaml", "b: 1")
	w.Release("web", from("ConfigMap/values", "Secret/db"), setting("debounce", " 5S "))
	settle(w, "web")
	x := w.Watch()

	w.Values("values", "a: 2")
	x.AwaitState("web", "waiting")
	w.Source("Secret/db", "values.yaml", "b: 2")

	equal(t, "revision", revision(w.AwaitDeployed("web", "{a: 2, b: 2}")), 2)
	triggers(t, x, "current", 1, 0)
	contains(t, w.AwaitEvent("web", "ReconcileRequested").Message, "ConfigMap/values", "Secret/db")
}

func TestOptionalSourceIsDeliveredWhenItAppearsAndWhenItGoesForGood(t *testing.T) {
	w := healthy(t, from("ConfigMap/values", "ConfigMap/extra?"))
	x := w.Watch("--missing-grace=500ms")

	w.Values("extra", "b: 2")
	w.AwaitDeployed("web", "{a: 1, b: 2}")
	w.DeleteSource("ConfigMap/extra")
	w.AwaitDeployed("web", "a: 1")

	triggers(t, x, "current", 2, 0)
}

func TestChangesMadeWhileDownOrBeforeTheLabelAreDelivered(t *testing.T) {
	w := healthy(t)
	w.Values("steady", "a: 1")
	w.Release("steady", from("ConfigMap/steady"))
	w.Release("late", fromValues, harness.Unlabelled)
	w.AwaitReady("steady")
	settle(w, "late")
	w.Values("values", "a: 2")

	x := w.Watch()
	w.AwaitDeployed("web", "a: 2")
	equal(t, "patches before the label", len(x.Patches("late")), 0)
	w.Patch("late", "metadata: {labels: {valueswatcher.dev/watch: 'True'}}")
	w.AwaitDeployed("late", "a: 2")

	x.AwaitMetric(2, "triggers_total", "reason=missed")
	equal(t, "patches of the up-to-date release", len(x.Patches("steady")), 0)
}

func TestValuesRevertedWhileFluxIsReadingThemEndAsReverted(t *testing.T) {
	w := healthy(t)
	x := w.Watch()
	pause := w.Flux.Hold(w.Key("web"))
	t.Cleanup(pause.Open)
	w.Values("values", "a: 2")
	awaitPause(w, pause)

	w.Values("values", "a: 1") // equal to what the status still shows
	x.AwaitMetric(1, "skipped_total", "reason=already-attempted")
	pause.Open()

	w.AwaitRelease("web", "upgraded twice", func(r *release.Release) bool { return revision(r) == 3 })
	w.AwaitDeployed("web", "a: 1")
	triggers(t, x, "current", 2, 0)
}

func TestEveryEditIsOneTriggerWhenNoHelmControllerIsRunning(t *testing.T) {
	w := newWorld(t)
	w.Values("values", "a: 1")
	w.Release("web", fromValues, harness.NoController)
	x := w.Watch()

	for i, values := range []string{"a: 2", "a: 3", "a: 2"} {
		w.Values("values", values)
		x.AwaitMetric(float64(i+1), "triggers_total")
	}

	canary(w, x)
	equal(t, "patches", len(x.Patches("web")), 3)
}

func TestTriggerThatFluxNeverAnswersEndsUnconfirmed(t *testing.T) {
	w := newWorld(t)
	w.Values("values", "a: 1")
	w.Release("web", fromValues, harness.NoController, "spec: {timeout: 200ms}")
	x := w.Watch()

	w.Values("values", "a: 2")

	x.AwaitMetric(1, "outcomes_total", "outcome=unconfirmed")
	triggers(t, x, "unconfirmed", 1, 0)
	w.AwaitEvent("web", "Unconfirmed")
}

func TestKeyThatAReleaseStartsToReferenceIsWatched(t *testing.T) {
	w := healthy(t)
	w.Source("ConfigMap/values", "values.yaml", "a: 1", "more.yaml", "b: 1")
	x := w.Watch()
	w.Patch("web", from("ConfigMap/values", "ConfigMap/values:more.yaml"))
	w.AwaitDeployed("web", "{a: 1, b: 1}")
	x.AwaitState("web", "current")

	w.PatchSource("ConfigMap/values", "data: {more.yaml: 'b: 2'}")

	equal(t, "revision", revision(w.AwaitDeployed("web", "{a: 1, b: 2}")), 3)
}

func TestChangeMadeWhileSuspendedIsDeliveredAfterResuming(t *testing.T) {
	w := healthy(t)
	x := w.Watch()
	w.Patch("web", "spec: {suspend: true}")
	x.AwaitState("web", "suspended")
	w.Values("values", "a: 2")
	x.AwaitMetric(1, "skipped_total", "reason=suspended")
	noWrites(t, x)

	w.Patch("web", "spec: {suspend: false}")

	equal(t, "revision", revision(w.AwaitDeployed("web", "a: 2")), 2)
}
