package e2e

import (
	"strings"
	"testing"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/test/harness"
)

func TestEditOfTheSpecIsAChangeUnlessItIsKnownToBeHarmless(t *testing.T) {
	behindTheGate(t, map[string]scenario{
		"a new sourceRef halts at one member":                      newSourceRef,
		"a new interval passes a freeze, and another field waits":  harmlessAndOtherFields,
		"a held spec does not show as deployed":                    heldSpecShows,
		"a replace that drops our annotations opens nothing":       replacedWhileHalted,
		"a group that is named together with a bad spec halts it":  groupNamedWithABadSpec,
		"a new releaseName uninstalls nothing while it is held":    newReleaseName,
		"the spec that a parent chart has written is not held":     specFromAParentChart,
		"a version that does not exist holds up no later good one": versionIsMissing,
	})
}

func newSourceRef(t *testing.T, w *harness.World, x *harness.Watcher) {
	installed(w, x, "a b c", inShop)
	w.Publish("HelmRepository/mirror", version(1, bad))

	haltsAtA(w, x, func() {
		w.Patch("a", setting("wave", "0"))
		patchEach(w, "a b c", "spec: {chart: {spec: {sourceRef: {name: mirror}}}}")
	})

	patchEach(w, "a b c", "spec: {chart: {spec: {sourceRef: {name: charts}}}}")
	w.AwaitDeployed("a", "a: 1")
	untouched(t, w, "b c", 1)
}

func harmlessAndOtherFields(t *testing.T, w *harness.World, x *harness.Watcher) {
	installed(w, x, "web", frozen, "spec: {chart: {spec: {interval: 1h}}}")

	w.Patch("web", "spec: {interval: 2h}")

	untouched(t, w, "web", 1)
	equal(t, "Held events for the interval", len(w.Events("web", "Held")), 0)

	held(w, "web", "freeze", func() { w.Patch("web", "spec: {upgrade: {disableHooks: true}}") })

	equal(t, "Flux has taken up the spec", w.Get("web").AttemptedSpec(), false)
	w.Patch("web", thawed)
	untouched(t, w, "web", 1)
}

func heldSpecShows(t *testing.T, w *harness.World, x *harness.Watcher) {
	installed(w, x, "web", frozen)

	held(w, "web", "freeze", func() { w.Patch("web", "spec: {values: {b: 1}}") })

	rel := w.Get("web")
	equal(t, "Ready", rel.Status.Ready.Status, "True")
	equal(t, "observed generation", rel.Status.ObservedGeneration, rel.Generation-1)
	w.Release("dependent", dependsOn("web"))
	w.AwaitReason("dependent", release.ReasonDependencyNotReady)
	arrives(t, w, "web", "{a: 1, b: 1}")
	w.AwaitReady("dependent")
}

func replacedWhileHalted(t *testing.T, w *harness.World, x *harness.Watcher) {
	installed(w, x, "a b c", inShop)
	haltsAtA(w, x, func() { w.Values("values", bad) })

	refused(w, "b c", func() {
		w.Replace("b", fromValues, inShop)
		w.Replace("c", fromValues, inShop, "spec: {values: {b: 1}}")
		for _, name := range []string{"b", "c"} {
			w.AwaitRelease(name, "held again", func(r *release.Release) bool { return r.Held })
			w.Reconcile(name)
		}
	})

	w.Values("values", "a: 1")
	untouched(t, w, "b", 1)
	w.AwaitDeployed("c", "{a: 1, b: 1}")
}

func groupNamedWithABadSpec(t *testing.T, w *harness.World, x *harness.Watcher) {
	installed(w, x, "a b c")

	haltsAtA(w, x, func() { patchEach(w, "a b c", inShop+"\n"+badSpec) })

	patchEach(w, "b c a", "spec: {values: null}")
	w.AwaitDeployed("a", "a: 1")
	untouched(t, w, "b c", 1)
}

func newReleaseName(t *testing.T, w *harness.World, x *harness.Watcher) {
	installed(w, x, "web", frozen)

	held(w, "web", "freeze", func() { w.Patch("web", "spec: {releaseName: other}") })

	equal(t, "what the old name has made", w.Rendered("web", "values"), `{"a":1}`)
	w.Patch("web", thawed)
	w.AwaitReady("web")
	equal(t, "what the new name has made", w.Rendered("other", "values"), `{"a":1}`)
	contains(t, w.Rendered("web", "values"), "not found")
}

func specFromAParentChart(t *testing.T, w *harness.World, x *harness.Watcher) {
	installed(w, x, "web", frozen, "metadata: {labels: {helm.toolkit.fluxcd.io/name: parent, helm.toolkit.fluxcd.io/namespace: "+w.Namespace+"}}")

	w.Patch("web", "spec: {values: {b: 1}}")

	w.AwaitDeployed("web", "{a: 1, b: 1}")
	stdout, _ := explain(w, "web")
	contains(t, strings.Join(strings.Fields(stdout), " "), "the chart of "+w.Namespace+"/parent", "Stage that release too")
	settle(w, "web")
	refused(w, "web", func() { // its sources are still held
		w.Values("values", "a: 2")
		w.Reconcile("web")
	})
}

func versionIsMissing(t *testing.T, w *harness.World, x *harness.Watcher) {
	publishVersion(w, 0, "")
	installed(w, x, "web", inShop)

	refused(w, "web", func() { w.Patch("web", "spec: {chart: {spec: {version: 1.0.1}}}") })
	publishVersion(w, 1, "chart: good")

	equal(t, "revision", revision(w.AwaitDeployed("web", "{a: 1, chart: good}")), 2)
}
