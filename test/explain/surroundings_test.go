package explain_test

import (
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/values-watcher/values-watcher/test/harness"
	"github.com/values-watcher/values-watcher/test/proxy"
)

func TestASourceInTheTargetNamespaceOrWithASuffixIsFound(t *testing.T) {
	u := newUser(t)
	target := u.Neighbour()
	target.Values("cfg", "a: 1")
	u.Source("Secret/extra-7h2k9g5mtb", "values.yaml", "a: 1")
	u.staged("web", harness.From("ConfigMap/cfg", "Secret/extra?"), "Ready False ValuesError no")
	u.Patch("web", "spec: {targetNamespace: "+target.Namespace+"}")
	u.PatchStatus("web", "status: {observedGeneration: 2}")

	u.has(u.explain("web", "SourceMissing!", "SourceMisplaced"), "it is in "+target.Namespace+", the targetNamespace", "extra-7h2k9g5mtb")
	u.has(u.viewer().explain("web", "SourceMissing!"), "whether a missing ConfigMap is somewhere else: you may not read it")
}

func TestTwoReleasesOfOneHelmNameNameEachOther(t *testing.T) {
	u := newUser(t)
	other := user{u.Neighbour(), u.config}
	u.staged("web", "{}", "Ready False InstallFailed no")
	other.staged("shop", "spec: {releaseName: web, storageNamespace: "+u.Namespace+"}", "Ready False InstallFailed no")

	u.has(u.explain("web", "ReleaseShared!", "NotReady!"), other.Namespace+"/shop has the same Helm release")
	u.has(other.explain("shop", "ReleaseShared!", "NotReady!"), u.Namespace+"/web has the same Helm release")
}

func TestAMisspeltNamespaceOfTheChartIsNamed(t *testing.T) {
	u := newUser(t)
	u.Release("web", harness.NoController, "spec: {chart: {spec: {sourceRef: {namespace: kube-systme}}}}")
	u.has(u.explain("web", "ChartUnavailable!"), "the namespace kube-systme", "did you mean kube-system?")
}

func TestAnUnfinishedUninstallIsFoundInHelmsStorage(t *testing.T) {
	u := newUser(t)
	u.stall("web")
	u.Source("Secret/sh.helm.release.v1.web.v9", "release", "")
	u.PatchSource("Secret/sh.helm.release.v1.web.v9", "metadata: {labels: {owner: helm, name: web, status: uninstalling, version: '9'}}")
	u.has(u.explain("web", "UninstallUnfinished!"), "helm uninstall web -n "+u.Namespace+" --no-hooks")
}

func TestExplainShowsASecretOnlyWhenAsked(t *testing.T) {
	u := newUser(t)
	u.Source("Secret/db", "name", password[:5]+`\`+password[5:])
	u.Release("web", harness.From("Secret/db:name@name"))
	u.AwaitStalled("web")
	u.settle("web")

	u.has(u.explain("web", "RetriesExhausted!"), "[redacted]")
	shown, _, _ := u.Command(u.config, "explain", "web", "-n", u.Namespace, "--show-secrets")
	u.has(shown, password)
}

func TestStatusListsTheReleasesOfARolloutOnce(t *testing.T) {
	u := newUser(t)
	u.shop()
	u.Patch("web", harness.Setting("rollout", u.Namespace))
	u.Values("common", "a: edited")
	through := u.Proxy(u.config)
	var lists atomic.Int32
	through.SetFault(func(request proxy.Request, w http.ResponseWriter, r *http.Request, next http.Handler) {
		if request.Is("list", "helmreleases") && !r.URL.Query().Has("continue") { // other tests' releases may add pages
			lists.Add(1)
		}
		next.ServeHTTP(w, r)
	})

	stdout, _, _ := u.Command(through.Config, "status", "-A")

	u.has(stdout, "pending")
	if lists.Load() != 1 {
		t.Errorf("it has listed them %d times", lists.Load())
	}
}
