package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/test/flux"
	"github.com/values-watcher/values-watcher/test/harness"
	"github.com/values-watcher/values-watcher/test/proxy"
)

const fromFleet = "{sourceRef: {kind: GitRepository, name: fleet}}"

func fetch(w *harness.World, repository string, commit int) {
	w.T.Helper()
	w.GitObject(gitops.KindRepository, repository, "{url: 'https://git.example/fleet', ref: {branch: main}}",
		fmt.Sprintf("{artifact: {revision: 'main@sha1:%07d', lastUpdateTime: '2026-01-01T00:00:%02[1]dZ'}}", commit))
}

func kustomize(w *harness.World, name string, attempted, applied int, conditions ...string) {
	w.T.Helper()
	w.GitObject(gitops.KindKustomization, name, fromFleet, fmt.Sprintf(
		"{lastAttemptedRevision: 'main@sha1:%07d', lastAppliedRevision: 'main@sha1:%07d', conditions: [%s]}", attempted, applied, strings.Join(conditions, ", ")))
}

// commit has config apply a commit with these values for web.
func commit(w *harness.World, n int, values string) {
	w.T.Helper()
	fetch(w, "fleet", n)
	kustomize(w, "config", n, n-1)
	w.ApplyValues("config", "values", values)
	kustomize(w, "config", n, n)
}

// fromGit is a world at its first commit, in which config applies web's source and apps the release.
func fromGit(t *testing.T, env *harness.Env, values string, patches ...string) *harness.World {
	t.Helper()
	t.Parallel()
	w := env.World(t)
	commit(w, 1, values)
	kustomize(w, "apps", 1, 1)
	w.Release("web", append([]string{fromValues, w.AppliedBy("apps")}, patches...)...)
	return w
}

func TestCommitIsDeliveredWhole(t *testing.T) {
	t.Parallel()
	env := harness.NewEnv(t, harness.Options{Flux: flux.Options{Git: true}})
	for name, scenario := range map[string]func(*testing.T, *harness.Env){
		"a later Kustomization": laterKustomization, "a later chart": laterChart, "without the rights": withoutGitRights,
		"a parent that waits for the fix": parentThatWaits,
	} {
		t.Run(name, func(t *testing.T) { scenario(t, env) })
	}
}

func laterKustomization(t *testing.T, env *harness.Env) {
	w := fromGit(t, env, "old: 1")
	settle(w, "web")
	x := w.Watch()

	commit(w, 2, "new: 1")

	contains(t, w.AwaitEvent("web", "Held").Message, "the commit 0000002 to reach the Kustomization "+w.Namespace+"/apps")
	stdout, _, _ := w.Command(w.Cluster.Config, "explain", "web", "-n", w.Namespace)
	contains(t, stdout, "Held", "flux get kustomizations apps")
	equal(t, "explain advises a reconcile", strings.Contains(stdout, "flux reconcile"), false)
	w.Patch("web", "spec: {values: {rest: of the commit}}")
	kustomize(w, "apps", 2, 2)
	equal(t, "revision", revision(w.AwaitDeployed("web", "{new: 1, rest: of the commit}")), 2)
	triggers(t, x, "current", 0, 0)
}

func laterChart(t *testing.T, env *harness.Env) {
	w := fromGit(t, env, "old: 1", harness.NoController, "spec: {chart: null, chartRef: {kind: HelmChart, name: web}}")
	if w.Version != "v2" {
		t.Skip(w.Flux.Name, "has no chartRef")
	}
	build := func(n int) {
		fetch(w, "charts", n)
		w.GitObject(gitops.KindChart, "web", "{sourceRef: {kind: GitRepository, name: charts}}", fmt.Sprintf("{observedSourceArtifactRevision: 'main@sha1:%07d'}", n))
	}
	build(1)
	x := w.Watch()

	commit(w, 2, "new: 1")
	kustomize(w, "apps", 2, 2)

	contains(t, w.AwaitEvent("web", "Held").Message, "the commit 0000002 to reach the HelmChart")
	equal(t, "requestedAt", w.Get("web").Tokens.Requested, "")
	build(3)
	x.AwaitMetric(1, "triggers_total")
	equal(t, "reads of anything but the ConfigMap", len(x.Proxy.Requests("get", "kustomizations"))+len(x.Proxy.Requests("get", "helmcharts")), 0)
}

func withoutGitRights(t *testing.T, env *harness.Env) {
	w := fromGit(t, env, "old: 1")
	settle(w, "web")
	p := w.Proxy(w.Shipped())
	p.SetFault(proxy.On("", "kustomizations", proxy.Refuse(http.StatusForbidden)))
	x := w.Start(p).AwaitReady()

	commit(w, 2, "new: 1")

	w.AwaitDeployed("web", "new: 1")
	equal(t, "times that it says so", strings.Count(x.Log(), "Kustomization is forbidden"), 1)
	equal(t, "errors in the log", strings.Contains(x.Log(), `"level":"error"`), false)
}

func parentThatWaits(t *testing.T, env *harness.Env) {
	w := fromGit(t, env, bad)
	settle(w, "web")
	x := w.Start(w.Proxy(w.Cluster.Config), "--wake-kustomizations").AwaitReady() // the shipped account may not patch them

	commit(w, 2, "a: 1")
	kustomize(w, "apps", 2, 1, "{type: Ready, status: 'False', reason: HealthCheckFailed}")

	w.AwaitDeployed("web", "a: 1")
	w.Await(func() error {
		return unless(w.Kustomization("apps").Metadata.Annotations[release.RequestedAt] != "", "apps has not been woken")
	})
	kustomize(w, "apps", 2, 1, "{type: Ready, status: 'False', reason: HealthCheckFailed, message: again}")
	canary(w, x)
	equal(t, "patches of Kustomizations", len(x.Proxy.Requests("patch", "kustomizations")), 1)
}
