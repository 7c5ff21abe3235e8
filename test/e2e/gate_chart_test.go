package e2e

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/test/flux"
	"github.com/values-watcher/values-watcher/test/harness"
	"github.com/values-watcher/values-watcher/test/proxy"
)

// supply is a way in which a release can get a new chart with no edit of its own.
type supply struct {
	// patch has a release take its chart that way.
	patch    string
	chartRef bool
	// offer makes a chart the newest. Its number may go into its version.
	offer func(w *harness.World, number int, defaults string)
}

func version(number int, defaults string) flux.Chart {
	return flux.Chart{Version: fmt.Sprint("1.0.", number), Defaults: defaults}
}

func publishVersion(w *harness.World, number int, defaults string) {
	w.Publish("HelmRepository/charts", version(number, defaults))
}

func TestNewChartIsStagedLikeAnyOtherChange(t *testing.T) {
	behindTheGate(t, map[string]scenario{
		"the tag of an OCIRepository has a new digest": supply{
			patch: harness.ChartRef("OCIRepository/echo"), chartRef: true,
			offer: func(w *harness.World, _ int, defaults string) { w.Push("echo", flux.Chart{Defaults: defaults}) },
		}.play,
		"a range has a new version": supply{patch: "spec: {chart: {spec: {version: 1.x}}}", offer: publishVersion}.play,
		"a HelmChart has a new artifact": supply{
			patch: harness.ChartRef("HelmChart/echo"), chartRef: true,
			offer: func(w *harness.World, number int, defaults string) {
				publishVersion(w, number, defaults)
				w.Apply(fmt.Sprintf(`{apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmChart, metadata: {name: echo, namespace: %s},
					spec: {chart: echo, interval: 1h, sourceRef: {kind: HelmRepository, name: charts}}}`, w.Namespace))
			},
		}.play,
		"a chart in Git has a new revision": supply{
			patch: "spec: {chart: {spec: {chart: ./charts/echo, reconcileStrategy: Revision, sourceRef: {kind: GitRepository, name: charts}}}}",
			offer: func(w *harness.World, _ int, defaults string) {
				w.Publish("GitRepository/charts", flux.Chart{Defaults: defaults})
			},
		}.play,
		"an OCIRepository points to a chart of another name": chartIsRenamed,
	})
}

func needsChartRef(t *testing.T, w *harness.World) {
	t.Helper()
	if w.Version != release.V2 {
		t.Skip(w.Flux.Name, "has no chartRef")
	}
}

func (s supply) play(t *testing.T, w *harness.World, x *harness.Watcher) {
	if s.chartRef {
		needsChartRef(t, w)
	}
	const good, withGood = "chart: good", "{a: 1, chart: good}"
	s.offer(w, 0, "")
	installed(w, x, "a b c", s.patch, inShop, frozen)
	w.Patch("a", setting("wave", "0"))

	// A freeze holds it, and nothing says that it is deployed.
	held(w, "a b c", "freeze", func() { s.offer(w, 1, good) })
	w.AwaitRelease("a", "Reconciling", func(r *release.Release) bool { return r.Status.Reconciling.True() })

	// It is proved once: c does not wait for b, which no Flux upgrades for now.
	w.Patch("b", harness.NoController)
	arrives(t, w, "a", withGood)
	w.Patch("b", thawed)
	w.AwaitRelease("b", "given a pass", (*release.Release).HasPass)
	arrives(t, w, "c", withGood)
	w.Patch("b", "metadata: {labels: {"+flux.IgnoreLabel+": null}}")
	w.AwaitDeployed("b", withGood)
	x.AwaitMetric(3, "release_state", "namespace="+w.Namespace, "state=current")

	// A bad one reaches one member, and its revert costs the others no revision.
	haltsAtA(w, x, func() { s.offer(w, 2, bad) })
	s.offer(w, 1, good)
	w.AwaitDeployed("a", withGood)
	untouched(t, w, "b c", 2)
}

// Flux uninstalls for that, before it records any attempt.
func chartIsRenamed(t *testing.T, w *harness.World, x *harness.Watcher) {
	needsChartRef(t, w)
	w.Push("echo", flux.Chart{})
	installed(w, x, "web", harness.ChartRef("OCIRepository/echo"), frozen)
	w.Apply(fmt.Sprintf(`{apiVersion: source.toolkit.fluxcd.io/v1, kind: OCIRepository, metadata: {name: echo, namespace: %s},
		spec: {url: "oci://registry.example/other"}}`, w.Namespace))
	w.AwaitRelease("web", "held while the chart is pulled", func(r *release.Release) bool { return r.Held })

	held(w, "web", "freeze", func() { w.Push("echo", flux.Chart{Name: "other", Defaults: "chart: other"}) })

	w.Patch("web", thawed)
	equal(t, "revision of the new install", revision(w.AwaitDeployed("web", "{a: 1, chart: other}")), 1)
}

func TestChartThatTheWatcherMayNotReadWaitsItsTurnAndThenArrives(t *testing.T) {
	w := newWorld(t)
	w.InstallGate()
	through := w.Proxy(w.Shipped())
	through.SetFault(proxy.On("", "helmcharts", proxy.Refuse(http.StatusForbidden)))
	x := w.Start(through).AwaitReady()
	installed(w, x, "web", frozen)

	held(w, "web", "freeze", func() { publishVersion(w, 1, "chart: good") })

	arrives(t, w, "web", "{a: 1, chart: good}")
}
