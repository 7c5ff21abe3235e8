package standin_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/test/flux"
	"github.com/values-watcher/values-watcher/test/harness"
)

// The gate's policy refuses each kind of write with a message of its own, so its refusals show the order of the writes.
var refusalKind = regexp.MustCompile("no reconcile|no upgrade|no pass|request waits")

func settled(w *harness.World) {
	w.AwaitReady("web")
	w.Reconcile("web") // a real one often has one more reconcile queued after an install
	w.AwaitReady("web")
}

func TestRefusedPatchEndsTheReconcileAndIsSentOnceMore(t *testing.T) {
	for name, c := range map[string]struct{ patch, refusals, reconciling string }{
		"as it begins":    {harness.Setting("held", "true"), "no reconcile, no reconcile, request waits, no reconcile", ""},
		"before it acts":  {"{}", "no upgrade, no pass, no upgrade, no pass, no upgrade", "Fulfilling prerequisites"},
		"for its attempt": {harness.Setting("pass", "1 1 1.0.0 sha256:other"), "no pass, no pass, no pass", "Running 'upgrade' action with timeout of 5m0s"},
	} {
		t.Run(name, func(t *testing.T) {
			w := create(t, "a: 1", harness.Setting("freeze", "true"))
			settled(w)
			w.InstallGate()
			w.Patch("web", c.patch)
			before := status(w)

			upgradeTo(w, "a: 2")

			want := strings.Count(c.refusals, ",") + 1 // the last is of the next reconcile
			w.Await(func() error { return harness.Unless(len(w.Refusals("web")) >= want, "few refusals") })
			if got := strings.Join(refusalKind.FindAllString(strings.Join(w.Refusals("web"), "\n"), want), ", "); got != c.refusals {
				t.Errorf("got %q, want %q", got, c.refusals)
			}
			if got := w.Object("web").Condition("Reconciling").Message; got != c.reconciling {
				t.Errorf("Reconciling says %q, want %q", got, c.reconciling)
			}
			if after := status(w); after.Progress != before.Progress || w.HelmRevision("web") != 1 {
				t.Errorf("it has gone from %+v to %+v, at revision %d", before.Progress, after.Progress, w.HelmRevision("web"))
			}
		})
	}
}

func TestConditionGetsAGenerationThatTheReconcileHasNotRead(t *testing.T) {
	w := create(t, "a: 1")
	settled(w)
	download := w.Flux.Hold(w.Key("web"))
	t.Cleanup(download.Open)
	upgradeTo(w, "a: 2")
	<-download.Reached

	w.Patch("web", "spec: {suspend: true}")
	download.Open()

	w.AwaitRelease("web", "upgraded", func(r *release.Release) bool { return r.Status.Latest.Number == 2 })
	s := status(w)
	for _, c := range s.Conditions {
		if c.ObservedGeneration != 2 || s.LastAttemptedGeneration != 1 {
			t.Errorf("%s has generation %d, and the attempt %d", c.Type, c.ObservedGeneration, s.LastAttemptedGeneration)
		}
	}
}

func TestReleaseWaitsForItsChartAndWakesForANewOne(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.Publish("HelmRepository/charts", flux.Chart{})
	w.Release("web", "spec: {chart: {spec: {version: 2.x}}}")
	w.AwaitReason("web", map[string]string{release.V2: release.ReasonSourceNotReady, release.V2beta2: "HelmChartNotReady"}[w.Version])
	for _, version := range []string{"2.0.0", "2.1.0"} {
		w.Publish("HelmRepository/charts", flux.Chart{Version: version, Defaults: "chart: " + version})
		w.AwaitDeployed("web", "chart: "+version)
	}
}

func TestChartOfAnOCIRepositoryIsRecordedWithItsDigest(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	if w.Version != release.V2 {
		t.Skip(w.Flux.Name, "has no chartRef")
	}
	w.Push("echo", flux.Chart{})
	w.Release("web", harness.ChartRef("OCIRepository/echo"))
	w.AwaitReady("web")
	s := status(w)
	if digits, found := strings.CutPrefix(s.LastAttemptedRevisionDigest, "sha256:"); !found || s.LastAttemptedRevision != "1.0.0+"+digits[:12] {
		t.Errorf("it has attempted %s, with the digest %s", s.LastAttemptedRevision, s.LastAttemptedRevisionDigest)
	}
}

func TestReleaseThatWasRolledBackByHandIsUpgradedWithANewHistory(t *testing.T) {
	w := create(t, "a: 1")
	w.AwaitReady("web")
	upgradeTo(w, "a: 2")
	w.AwaitDeployed("web", "a: 2")
	w.RollBack("web", 1)
	w.Reconcile("web")
	awaitRecord(w, "v4 deployed; UpgradeSucceeded UpgradeSucceeded; 0")
}
