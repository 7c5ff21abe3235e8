package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/test/harness"
)

func TestEditsThatLeaveTheValuesAsTheyAreCauseNoWrite(t *testing.T) {
	w := newWorld(t)
	w.Values("values", "a: 1\nb: 2\nc: 3\n")
	w.Release("web", fromValues, "spec: {values: {c: inline}}")
	settle(w, "web")
	x := w.Watch()

	for i, patch := range []string{
		`metadata: {annotations: {note: hello}}`,
		`data: {unreferenced: x}`,
		`data: {values.yaml: "a: 1 # a comment\nb: 2\nc: 3\n"}`,
		`data: {values.yaml: "c: 3\nb: 2\na: 1\n"}`,
		`data: {values.yaml: "c: 3\r\nb: 2\r\na: 1\r\n"}`,
	} {
		w.PatchSource("ConfigMap/values", patch)
		x.AwaitMetric(float64(i+1), "skipped_total")
	}

	equal(t, "cosmetic edits", x.Metric("skipped_total", "reason=cosmetic"), 3)
	noWrites(t, x)

	w.Values("values", "c: overridden\nb: 2\na: 1\n")
	contains(t, w.AwaitEvent("web", "ValuesOverridden").Message, "with no effect: c is overridden by spec.values")
	equal(t, "cosmetic edits", x.Metric("skipped_total", "reason=cosmetic"), 4)
	equal(t, "patches", len(x.Patches("web")), 0)
}

func TestOptionalSourceThatIsRecreatedTheSameCausesNoTriggerAndLeavesNoState(t *testing.T) {
	w := healthy(t, from("ConfigMap/values?"))
	x := w.Watch()

	w.DeleteSource("ConfigMap/values")
	awaitStoredGrace(w)
	w.Values("values", "a: 1")

	w.AwaitRelease("web", "free of its state", func(r *release.Release) bool { return r.State == "" })
	triggers(t, x, "current", 0, 0)
	equal(t, "events", len(w.Events("", "")), 0)
	for _, patch := range x.Patches("web") {
		equal(t, "a request in "+patch.Body, strings.Contains(patch.Body, release.RequestedAt), false)
	}
}

func awaitStoredGrace(w *harness.World) {
	w.T.Helper()
	w.AwaitRelease("web", "given the start of its grace", func(r *release.Release) bool { return r.State != "" })
}

func TestGraceForADeletedOptionalSourceSurvivesARestartAndThenEnds(t *testing.T) {
	const grace = 12 * time.Second
	w := newWorld(t)
	w.Source("Secret/db", "values.yaml", "password: x")
	deploy(w, from("ConfigMap/values", "Secret/db?"))
	x := w.Watch(fmt.Sprint("--missing-grace=", grace))
	deletedAt := time.Now()
	w.DeleteSource("Secret/db")
	awaitStoredGrace(w)

	x.Kill()
	w.Watch(fmt.Sprint("--missing-grace=", grace))

	w.AwaitDeployed("web", "a: 1")
	if waited := time.Since(deletedAt); waited < grace-time.Second { // a stored time has whole seconds
		t.Errorf("the release lost its password after %s", waited)
	}
}

func TestSuspendedDeletedAndUnlabelledReleasesAreNeverWrittenTo(t *testing.T) {
	w := newWorld(t)
	w.Values("values", "a: 1")
	untouchable := map[string]string{
		"suspended":  "spec: {suspend: true}",
		"deleted":    "metadata: {finalizers: [test.valueswatcher.dev/hold]}",
		"unlabelled": harness.Unlabelled,
		"disabled":   "metadata: {labels: {valueswatcher.dev/watch: Disabled}}",
	}
	for name, patch := range untouchable {
		w.Release(name, fromValues, harness.NoController, setting("also-watch", "ConfigMap/values"), patch)
	}
	w.Delete("deleted")
	x := w.Watch()

	w.Values("values", "a: 2")

	canary(w, x)
	for name := range untouchable {
		equal(t, "patches of "+name, len(x.Patches(name)), 0)
	}
}

func TestWatchAllReleasesLeavesOutOnlyThoseThatOptOut(t *testing.T) {
	w := healthy(t, harness.Unlabelled)
	w.Release("out", fromValues, harness.NoController, "metadata: {labels: {valueswatcher.dev/watch: 'false'}}")
	x := w.Watch("--watch-all-releases")

	w.Values("values", "a: 2")

	w.AwaitDeployed("web", "a: 2")
	equal(t, "patches of the release that opted out", len(x.Patches("out")), 0)
}

func TestDryRunCountsAndLogsAndWritesNothing(t *testing.T) {
	w := healthy(t, setting("also-watch", "Secret/tls"), setting("debounce", "soon"))
	x := w.Watch("--dry-run", "--enable-leader-election")

	w.Values("values", "a: 2")

	x.AwaitMetric(1, "triggers_total", "action=dry-run", "reason=changed")
	x.AwaitState("web", "current")
	equal(t, "triggers", x.Metric("triggers_total"), 1)
	contains(t, x.Log(), `"msg":"triggered"`, `"dryRun":true`)
	equal(t, "exit code", x.Stop(), 0)
	noWrites(t, x)
}

func TestTriggerForceUpgradesOnACommentAndTriggerRequestNeverForces(t *testing.T) {
	w := healthy(t, setting("trigger", "Force"))
	w.Values("broken", bad)
	w.Release("gentle", from("ConfigMap/broken"), setting("trigger", "request"), setting("retries", "3"))
	w.AwaitStalled("gentle")
	x := w.Watch("--stalled-retry-interval=1ms")

	w.Values("values", "a: 1 # again")
	w.Values("broken", bad+" # again")

	x.AwaitMetric(2, "outcomes_total")
	triggers(t, x, "current", 1, 1)
	equal(t, "revision of the forced release", revision(w.AwaitReady("web")), 2)
	equal(t, "forceAt of the other", w.Get("gentle").Tokens.Force, "")
}
