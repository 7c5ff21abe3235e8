package e2e

import (
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/values-watcher/values-watcher/test/flux"
	"github.com/values-watcher/values-watcher/test/harness"
)

const crdPath = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/helmreleases.helm.toolkit.fluxcd.io"

func TestWatcherCarriesOnWhenTheAPIServerIsKilledAndRestarted(t *testing.T) {
	t.Parallel()
	w := harness.NewEnv(t, harness.Options{}).World(t)
	deploy(w)
	w.Release("steady")
	w.AwaitReady("steady")
	x := w.Launch(w.Shipped(), "--debounce=0").AwaitReady()

	w.Cluster.KillAPIServer()
	x.AwaitMetric(0, "watch_up")
	w.Must(w.Cluster.StartAPIServer(t.Context()))
	w.Values("values", "a: 2")

	equal(t, "revision", revision(w.AwaitDeployed("web", "a: 2")), 2)
	x.AwaitMetric(3, "watch_up")
	triggers(t, x, "current", 1, 0)
	equal(t, "the up-to-date release was triggered", triggered(w.Get("steady")), false)
}

func TestWatcherFollowsTheCRDAsItComesChangesVersionAndGoes(t *testing.T) {
	t.Parallel()
	w := harness.NewEnv(t, harness.Options{NoFlux: true}).World(t)
	x := w.Start(w.Proxy(w.Shipped()))
	awaitNoCRD := func() {
		w.Await(func() error {
			err := x.Ready()
			return unless(err != nil && strings.Contains(err.Error(), "install Flux's helm-controller"), "readyz: %v", err)
		})
	}
	serve := func(versions ...string) {
		w.Must(flux.InstallCRD(t.Context(), w.Cluster, versions...))
		w.Version = versions[0]
	}
	edits := 0.0
	edit := func(values string) {
		w.Values("values", values)
		edits++
		x.AwaitMetric(edits, "triggers_total")
	}
	create := func() {
		w.Values("values", "a: 1")
		w.Release("web", fromValues, setting("trigger", "force"))
		x.AwaitState("web", "current")
	}
	awaitNoCRD()

	serve("v2beta1")
	create()
	edit("a: 2")
	equal(t, "forceAt on v2beta1, which has none", w.Get("web").Tokens.Force, "")

	for _, version := range []string{"v2beta2", "v2"} { // each takes away the version being watched
		serve(version)
		w.Patch("web", "metadata: {annotations: {reconcile.fluxcd.io/requestedAt: null}}")
		edit("a: " + version)
	}
	equal(t, "forces", x.Metric("triggers_total", "action=force"), 2)

	api := w.Cluster.Clientset.RESTClient()
	w.Must(api.Delete().AbsPath(crdPath).Do(t.Context()).Error())
	w.Await(func() error {
		return unless(apierrors.IsNotFound(api.Get().AbsPath(crdPath).Do(t.Context()).Error()), "the CRD is still there")
	})
	awaitNoCRD()
	equal(t, "series of releases", x.Metric("release_state"), 0)

	serve("v2")
	create()
	edit("a: 3")
	x.AwaitReady()
}
