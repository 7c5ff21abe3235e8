package e2e

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/test/harness"
)

func TestGateDoesNoOtherHarm(t *testing.T) {
	behindTheGate(t, map[string]scenario{
		"with a source held the release stays Ready, and its dependent goes on": heldSourceStaysReady,
		"a request is not answered while held, and a force is not lost":         forceWhileHeld,
		"a held release that is deleted is uninstalled":                         deletedWhileHeld,
		"with nothing pending Flux does its own work":                           fluxDoesItsOwnWork,
		"our annotations block nothing when they come back from Git":            exportedAnnotations,
		"a revision that had no pass is recorded, with a warning":               revisionWithoutAPass,
	})
}

func TestGateNeedsNoWatcherForWhatItDoesNotHold(t *testing.T) {
	home := newWorld(t)
	home.InstallGate()
	play(t, home, nil, map[string]scenario{
		"Flux does its own work":              fluxDoesItsOwnWork,
		"a deletion lets no change through":   deletedDuringAReconcile,
		"a failed release gets its fix":       failedReleaseIsFixed,
		"a release that is not installed too": firstInstallIsFixed,
	})
}

// fluxEvents counts helm-controller's events on a release. The stand-in sends none.
func fluxEvents(w *harness.World, name string) (count int32) {
	w.T.Helper()
	list, err := w.Cluster.Clientset.CoreV1().Events(w.Namespace).List(w.T.Context(), metav1.ListOptions{FieldSelector: "source=helm-controller,involvedObject.name=" + name})
	w.Must(err)
	for _, event := range list.Items {
		count += event.Count
	}
	return count
}

// editIsHeld edits the source of a frozen release, and waits until the watcher has marked that as held.
func editIsHeld(w *harness.World) {
	w.T.Helper()
	w.Values("values", "a: 2")
	w.AwaitRelease("web", "held", func(r *release.Release) bool { return r.Held })
}

func heldSourceStaysReady(t *testing.T, w *harness.World, x *harness.Watcher) {
	installed(w, x, "web", frozen)
	editIsHeld(w)
	before, events := w.Get("web").Status, fluxEvents(w, "web")

	refused(w, "web", func() { w.Reconcile("web") })
	w.Release("dependent", dependsOn("web"))

	w.AwaitReady("dependent")
	rel := w.Get("web")
	equal(t, "Ready, and not Reconciling", rel.Ready() && rel.Status.Reconciling.Status == "", true)
	equal(t, "status", rel.Status, before)
	equal(t, "events of Flux", fluxEvents(w, "web"), events)
	arrives(t, w, "web", "a: 2")
}

func forceWhileHeld(t *testing.T, w *harness.World, x *harness.Watcher) {
	installed(w, x, "web", frozen)
	editIsHeld(w)
	handled := w.Get("web").Status.Handled

	refused(w, "web", func() { w.Reconcile("web", release.ForceAt) })

	w.Await(func() error {
		return unless(strings.Contains(fmt.Sprint(w.Refusals("web")), "this request waits"), "Flux has not tried to answer")
	})
	equal(t, "handled tokens", w.Get("web").Status.Handled, handled)

	w.Values("values", "a: 1")

	w.AwaitRelease("web", "forced", func(r *release.Release) bool { return revision(r) == 2 })
	w.AwaitDeployed("web", "a: 1")
}

// Suspending and deleting is how one keeps Helm's release. Flux's reconcile began before both, and would still upgrade.
func deletedDuringAReconcile(t *testing.T, w *harness.World, _ *harness.Watcher) {
	installed(w, nil, "web", frozen, "metadata: {finalizers: [example.test/stay]}") // the stand-in sets none
	download := w.Flux.Hold(w.Key("web"))
	t.Cleanup(download.Open)
	w.Values("values", "a: 2")
	w.Reconcile("web")
	awaitPause(w, download)

	w.Patch("web", suspended)
	w.Delete("web")
	download.Open()

	w.Await(func() error {
		return unless(len(w.Refusals("web")) > 0 || w.HelmRevision("web") > 1, "Flux has not gone on")
	})
	equal(t, "Helm's revision", w.HelmRevision("web"), 1)
}

func deletedWhileHeld(_ *testing.T, w *harness.World, x *harness.Watcher) {
	installed(w, x, "web", frozen)
	held(w, "web", "freeze", func() {
		w.Values("values", "a: 2")
		w.Reconcile("web")
	})

	w.Delete("web")

	w.Await(func() error {
		return unless(w.Count(func(*release.Release) bool { return true }) == 0 && w.HelmRevision("web") == 0, "it is still there")
	})
}

func fluxDoesItsOwnWork(t *testing.T, w *harness.World, x *harness.Watcher) {
	installed(w, x, "web", "spec: {driftDetection: {mode: enabled}}")
	w.Patch("web", "spec: {values: {a: 2}}")
	w.AwaitDeployed("web", "a: 2")
	w.Patch("web", frozen)
	settle(w, "web")

	w.DeleteSource("ConfigMap/web-out")
	w.Reconcile("web")
	equal(t, "revision after the correction of drift", revision(w.AwaitDeployed("web", "a: 2")), 2)

	w.Reconcile("web", release.ForceAt)
	untouched(t, w, "web", 3)

	w.RollBack("web", 1)
	w.Reconcile("web")
	w.AwaitRelease("web", "upgraded after helm rollback", func(r *release.Release) bool { return revision(r) == 5 })
	w.AwaitDeployed("web", "a: 2")
}

func failedReleaseIsFixed(_ *testing.T, w *harness.World, _ *harness.Watcher) {
	installed(w, nil, "source spec")
	w.Patch("spec", badSpec)
	w.Values("values", bad)
	w.Reconcile("source")
	w.AwaitStalled("source")
	w.AwaitStalled("spec")
	patchEach(w, "source spec", "metadata: {annotations: {valueswatcher.dev/freeze: 'true', valueswatcher.dev/held: 'true'}}")

	w.Values("values", "a: 2")
	w.Reconcile("source")
	w.Patch("spec", "spec: {values: null}")

	awaitFixed(w, "source")
	awaitFixed(w, "spec")
}

// awaitFixed does not wait for the answer to a request. The annotation held counts again as soon as the release is Ready.
func awaitFixed(w *harness.World, name string) {
	w.T.Helper()
	w.AwaitRelease(name, "Ready with its fix", func(r *release.Release) bool {
		return r.Ready() && !r.Status.Reconciling.True() && w.Rendered(name, "values") == `{"a":2}`
	})
}

func firstInstallIsFixed(_ *testing.T, w *harness.World, _ *harness.Watcher) {
	w.Values("values", bad)
	w.Release("web", fromValues, frozen, setting("held", "true"), "spec: {install: {remediation: {remediateLastFailure: true}}}")
	w.AwaitStalled("web")

	w.Values("values", "a: 2")
	w.Reconcile("web")

	awaitFixed(w, "web")
}

func exportedAnnotations(t *testing.T, w *harness.World, x *harness.Watcher) {
	installed(w, x, "web", inShop, frozen)
	editIsHeld(w)
	whileHeld := w.Export("web")
	download := w.Flux.Hold(w.Key("web"))
	t.Cleanup(download.Open)
	w.Patch("web", thawed)
	awaitPause(w, download)
	withPass := w.Export("web")
	contains(t, whileHeld, release.HeldAnnotation, release.StateAnnotation)
	contains(t, withPass, release.PassAnnotation, release.StateAnnotation)
	download.Open()
	w.AwaitDeployed("web", "a: 2")

	for i, exported := range []string{strings.Replace(whileHeld, `freeze":"true"`, `freeze":"false"`, 1), withPass} {
		copied, values := fmt.Sprint("copy", i), fmt.Sprint("a: ", 3+i)
		w.Patch("web", exported)
		w.Release(copied, fromValues, exported)
		w.AwaitReady(copied)

		w.Values("values", values)

		w.AwaitDeployed("web", values)
		w.AwaitDeployed(copied, values)
	}
}

// The test plays a helm-controller that runs Helm first, and writes its status afterwards.
func revisionWithoutAPass(t *testing.T, w *harness.World, x *harness.Watcher) {
	installed(w, x, "web", frozen)
	w.Patch("web", harness.NoController)
	editIsHeld(w)

	w.PatchStatus("web", fmt.Sprintf(`status: {lastAttemptedConfigDigest: %[1]s, history: [{version: 2, status: deployed, name: web, namespace: %[2]s,
		chartName: echo, chartVersion: 1.0.0, configDigest: %[1]s, digest: %[1]s, firstDeployed: %[3]q, lastDeployed: %[3]q}]}`,
		"sha256:"+strings.Repeat("2", 64), w.Namespace, "2026-01-01T00:00:00Z"))

	event := w.AwaitEvent("web", "NoGate")
	equal(t, "type", event.Type, "Warning")
	contains(t, event.Message, "the gate does not hold")
}
