package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/values-watcher/values-watcher/test/harness"
	"github.com/values-watcher/values-watcher/test/heavy"
	"github.com/values-watcher/values-watcher/test/proxy"
)

// The benchmark has the time and the memory of these tenants. They have a cluster of their own, since every watch would carry their objects.
func TestHeavyTenantGetsOneWarningAndItsEditsAllTheSame(t *testing.T) {
	t.Parallel()
	env := harness.NewEnv(t, harness.Options{})
	for name, c := range map[string]struct {
		warning, says string
		reads         int
	}{
		"references":  {"ValuesTooLarge", "more than 1000 entries", 0},
		"sources":     {"ValuesTooLarge", "over the limit of 4 MiB", 7},
		"annotations": {"BadSetting", "more than 4 labels and annotations", 2},
	} {
		t.Run(name, func(t *testing.T) {
			w, tenant := env.World(t), heavy.Tenants[slices.IndexFunc(heavy.Tenants, func(t heavy.Tenant) bool { return t.Name == name })]
			tenant.Create(w, func(int) int { return 1 })
			x := w.Watch()

			tenant.Edit(w, 1000) // which changes the size

			w.AwaitEvent(heavy.Release, "ReconcileRequested")
			contains(t, w.AwaitEvent(heavy.Release, c.warning).Message, c.says)
			equal(t, "events", len(w.Events("", "")), 2)
			const ofTheKey = 1
			equal(t, "reads", len(x.Proxy.Requests("get", "configmaps"))+len(x.Proxy.Requests("get", "secrets"))-ofTheKey, c.reads)
			stdout, _, _ := w.Command(w.Cluster.Config, "explain", heavy.Release, "-n", w.Namespace)
			contains(t, strings.Join(strings.Fields(stdout), " "), c.says)
		})
	}
}

func TestValuesPastTheNamespacesBudgetsAreStillCompared(t *testing.T) {
	t.Parallel()
	w := harness.NewEnv(t, harness.Options{}).World(t)
	// These fill the budgets of inline values and of sources. They are suspended, so nothing merges them.
	filler := strings.Repeat("x", 1<<20-2000)
	fill := func(i int, patches ...string) {
		name := fmt.Sprint("filler", i)
		w.Values(name, filler)
		w.Release(name, append(patches, from("ConfigMap/"+name), "spec: {suspend: true}", harness.NoController)...)
	}
	w.Each(8, func(i int) { fill(i, "spec: {values: {a: "+filler+"}}") })
	inline := strings.Repeat("y", 30_000)
	w.Values("common", "c: "+inline)
	deploy(w, from("ConfigMap/common", "ConfigMap/values"), "spec: {values: {b: "+inline+"}}")
	x := w.Watch()
	w.Each(9, func(i int) { fill(8 + i) })
	x.AwaitMetric(17, "release_state", "state=suspended")

	w.Values("values", "a: 1 # a comment")
	x.AwaitMetric(1, "skipped_total", "reason=cosmetic")
	w.Values("values", "a: 2")

	w.AwaitDeployed("web", fmt.Sprintf("{a: 2, b: %[1]s, c: %[1]s}", inline))
	triggers(t, x, "current", 1, 0)
	equal(t, "inline values were read again", len(x.Proxy.Requests("get", "helmreleases")) > 0, true)
	// status does merge the fillers, which takes minutes under the race detector on a busy machine.
	stdout, stderr, _ := w.Command(w.Cluster.Config, "status", "-n", w.Namespace, "-l", "!test.valueswatcher.dev/none", "--timeout=15m")
	_, row, listed := strings.Cut(stdout, "\nweb ")
	if !listed {
		t.Fatalf("status does not list web: %s", stderr)
	}
	contains(t, row, " current ")
}

func TestForgedStateGetsAWarningAndCostsNoReleaseItsSettings(t *testing.T) {
	t.Parallel()
	w := harness.NewEnv(t, harness.Options{}).World(t)
	x := w.Watch()
	// The later, smaller ones leave next to nothing of the budget.
	const forged = 40
	for i := range forged {
		state := fmt.Sprintf(`'{"version": 1, "padding": "%s"}'`, strings.Repeat("x", 250_000>>max((i-14)/3, 0)))
		w.Release(fmt.Sprint("forged", i), harness.NoController, "{spec: {suspend: true}, metadata: {annotations: {valueswatcher.dev/state: "+state+"}}}")
	}
	x.AwaitMetric(forged, "release_state", "state=suspended")
	contains(t, w.AwaitEvent("forged16", "BadSetting").Message, "valueswatcher.dev/state", "too large in all")

	var sources []string
	for i := range 200 {
		sources = append(sources, fmt.Sprint("ConfigMap/lookup", i))
	}
	deploy(w, setting("also-watch", strings.Join(sources, ",")))
	x.AwaitState("web", "current")

	for _, event := range w.Events("web", "BadSetting") { // its own state is long too, so that may have a Warning by now
		contains(t, event.Message, "valueswatcher.dev/state annotations")
	}
}

func TestBacklogAndRequestsShowInTheUsualMetrics(t *testing.T) {
	x := healthy(t).Watch()

	for _, queue := range []string{"reads", "reconciles", "merges", "large-merges", "errands", "events"} {
		contains(t, x.Metrics(), fmt.Sprintf(`workqueue_depth{controller=%[1]q,name=%[1]q`, queue))
	}
	equal(t, "reconciles were counted", x.Metric("workqueue_adds_total", "name=reconciles") > 0, true)
	equal(t, "requests were counted", x.Metric("rest_client_requests_total", "code=200") > 0, true)
}

func TestSlowPatchesOfOneNamespaceLeaveAWorkerForAnother(t *testing.T) {
	w := healthy(t)
	slow := w.Neighbour()
	slow.Values("values", "a: 1")
	slow.Each(8, func(i int) { slow.Release(fmt.Sprint("slow", i), fromValues, harness.NoController) })
	x := w.Watch()
	x.Proxy.SetFault(func(request proxy.Request, rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if request.Is("patch", "") && request.Namespace == slow.Namespace {
			proxy.Hang(request, rw, r, next)
		} else {
			next.ServeHTTP(rw, r)
		}
	})
	slow.Values("values", "a: 2")
	w.Await(func() error { return unless(len(x.Patches("")) >= 3, "few patches hang") })

	w.Values("values", "a: 2")

	w.AwaitDeployed("web", "a: 2")
	patches := x.Patches("")
	equal(t, "the fourth patch", patches[3].Name, "web")
}
