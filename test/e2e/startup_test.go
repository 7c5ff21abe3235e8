package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/values-watcher/values-watcher/test/cluster"
	"github.com/values-watcher/values-watcher/test/harness"
	"github.com/values-watcher/values-watcher/test/proxy"
)

func TestMistakeInTheSetUpIsOnePlainLine(t *testing.T) {
	w := newWorld(t)
	shipped := w.Shipped()
	unreachable, loggedOut := rest.CopyConfig(shipped), rest.CopyConfig(shipped)
	unreachable.Host, loggedOut.BearerToken = "https://"+cluster.FreeAddress(), "expired"
	for _, c := range []struct {
		config      *rest.Config
		flags, says string
	}{
		{shipped, "--debounce=soon", "--debounce"},
		{shipped, "--debounse=1s", "run --help"},
		{shipped, "--concurrent=0", "--concurrent must be 1 or more"},
		{shipped, "--log-level=loud", "trace, debug, info or error"},
		{shipped, "--watch-label-selector=a=(", "--watch-label-selector"},
		{shipped, "--context=other", "--context"},
		{shipped, "--health-addr=" + strings.TrimPrefix(shipped.Host, "https://"), "cannot serve --health-addr"},
		{shipped, "--enable-leader-election --leader-election-namespace=default", "leases"},
		{unreachable, "", "cannot reach the cluster"},
		{loggedOut, "", "log in again"},
		{tenant(w), "", "grant that with RBAC"},
	} {
		args := append([]string{"run", "--metrics-addr=0", "--health-addr=0"}, strings.Fields(c.flags)...)
		stdout, stderr, code := w.Command(c.config, args...)
		equal(t, "exit code of "+c.flags, code, 1)
		equal(t, "lines in "+stderr, strings.Count(stdout+stderr, "\n"), 1)
		contains(t, stderr, "values-watcher: ", c.says)
	}
}

func TestReadinessWaitsForTheFirstLookAndSaysWhy(t *testing.T) {
	w := healthy(t)
	p := w.Proxy(w.Shipped())
	p.SetFault(proxy.On("get", "configmaps", proxy.Refuse(http.StatusInternalServerError)))

	x := w.Start(p)

	w.Await(func() error {
		err := x.Ready()
		return unless(err != nil && strings.Contains(err.Error(), "503 not ready: 1 releases have yet to have their first reconcile: "), "readyz: %v", err)
	})
	p.SetFault(nil)
	x.AwaitReady()
	equal(t, "watches", x.Metric("watch_up"), 3)
	noWrites(t, x)
}

func TestAStartTakesReleasesWithAHeldChangeFirst(t *testing.T) {
	w := newWorld(t)
	frozen := w.Neighbour()
	frozen.PatchNamespace("metadata: {annotations: {valueswatcher.dev/freeze: 'true'}}")
	const inGroup, isHeld = "metadata: {labels: {valueswatcher.dev/rollout: shop}}", "metadata: {annotations: {valueswatcher.dev/held: 'true'}}"
	add := func(w *harness.World, name string, attempted int, patches ...string) {
		w.Values(name, "a: 1")
		w.Release(name, append(patches, from("ConfigMap/"+name), harness.NoController)...)
		w.PatchStatus(name, fmt.Sprintf("status: {observedGeneration: %d, lastAttemptedGeneration: %[1]d}", attempted))
	}
	add(w, "a-plain", 0)
	add(w, "b-member", 1, inGroup)
	add(w, "c-held-source", 1, inGroup, isHeld)
	add(w, "d-held-spec", 0, inGroup)
	add(frozen, "a-frozen", 1)
	add(frozen, "b-held-source", 1, isHeld)

	x := w.Watch("--concurrent=1")

	read := map[string]string{}
	for _, request := range x.Proxy.Requests("get", "configmaps") {
		read[request.Namespace] += request.Name + " "
	}
	contains(t, read[w.Namespace], "c-held-source d-held-spec b-member a-plain")
	contains(t, read[frozen.Namespace], "b-held-source a-frozen")
}
