package e2e

import (
	"fmt"
	"testing"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/test/flux"
	"github.com/values-watcher/values-watcher/test/harness"
)

func awaitPause(w *harness.World, pause *flux.Pause) {
	w.T.Helper()
	w.Await(func() error {
		select {
		case <-pause.Reached:
			return nil
		default:
			return unless(false, "no reconcile has reached the pause")
		}
	})
}

func TestUsersForceThatFluxHasNotSeenYetMovesToOurToken(t *testing.T) {
	w := healthy(t)
	x := w.Watch()
	w.Patch("web", harness.NoController) // Flux is busy elsewhere
	usersToken := w.Reconcile("web", release.ForceAt)

	w.Values("values", "a: 2")
	x.AwaitMetric(1, "triggers_total")
	w.Values("values", "a: 1") // so that only the force can cause an upgrade
	x.AwaitMetric(1, "skipped_total")
	w.Patch("web", "metadata: {labels: {"+flux.IgnoreLabel+": null}}")

	rel := w.AwaitReady("web")
	equal(t, "revision", revision(rel), 2)
	equal(t, "the user's token is still there", rel.Tokens.Force == usersToken, false)
	equal(t, "force handled", rel.Status.Handled.Force, rel.Tokens.Requested)
}

func TestUsersForceThatFluxIsWorkingOnHappensOnce(t *testing.T) {
	w := healthy(t)
	x := w.Watch("--debounce=0")
	pause := w.Flux.Hold(w.Key("web"))
	t.Cleanup(pause.Open)
	usersToken := w.Reconcile("web", release.ForceAt)
	awaitPause(w, pause)

	w.Values("values", "a: 2")
	x.AwaitState("web", "waiting")
	canary(w, x)
	equal(t, "patches while Flux is at work", len(x.Patches("web")), 0)
	pause.Open()

	rel := w.AwaitDeployed("web", "a: 2")
	equal(t, "revision", revision(rel), 3) // the user's force, and the edit
	equal(t, "forceAt", rel.Tokens.Force, usersToken)
	equal(t, "force handled", rel.Status.Handled.Force, usersToken)
}

func TestAnEditIsOneUpgradeWhenFluxsOwnWatcherIsActiveToo(t *testing.T) {
	w := healthy(t)
	w.PatchSource("ConfigMap/values", "metadata: {labels: {reconcile.fluxcd.io/watch: Enabled}}")
	x := w.Watch()

	// Without a debounce we race Flux's watcher, and with one it is done first.
	for i, debounce := range []string{"0", "3s"} {
		w.Patch("web", setting("debounce", debounce))
		values := fmt.Sprint("a: ", i+2)
		w.PatchSource("ConfigMap/values", fmt.Sprintf("data: {values.yaml: %q}", values))
		w.AwaitDeployed("web", values)
		x.AwaitState("web", "current")
		equal(t, "revision", revision(w.AwaitReady("web")), i+2)
	}
	if w.Flux.WatchesSources && x.Metric("skipped_total", "reason=already-attempted") == 0 {
		t.Error("no edit was left to Flux's own watcher")
	}
}

func TestToolThatStripsOrPinsOurAnnotationsStartsNoLoop(t *testing.T) {
	for name, value := range map[string]string{"strips": "null", "pins": "pinned"} {
		t.Run(name, func(t *testing.T) {
			w := stalled(t, setting("retries", "1"), setting("also-watch", "Secret/tls"))
			x := w.Watch("--stalled-retry-interval=1ms", "--flap-interval=0")
			w.AwaitEvent("web", "RetriesExhausted")

			for range 5 {
				w.Patch("web", fmt.Sprintf("metadata: {annotations: {%s: %[4]s, %[2]s: %[4]s, %[3]s: %[4]s}}",
					release.RequestedAt, release.ForceAt, release.StateAnnotation, value))
				w.AwaitStalled("web")
				x.AwaitState("web", "stalled")
			}

			canary(w, x)
			equal(t, "triggers", x.Metric("release_triggers_total", "name=web"), 1)
			if patches := x.Patches("web"); len(patches) > 5 { // HMACs, the retry, one restore, and conflicts
				t.Errorf("%d patches: %v", len(patches), patches)
			}
		})
	}
}
