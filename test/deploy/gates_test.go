package deploy_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/values-watcher/values-watcher/test/flux"
	"github.com/values-watcher/values-watcher/test/harness"
)

const (
	anchor     = "values-watcher-gate"
	generation = "valueswatcher.dev/generation"

	servesPolicy = "--api-versions=admissionregistration.k8s.io/v1/MutatingAdmissionPolicy,helm.toolkit.fluxcd.io/v2"
	servesBeta   = "--api-versions=admissionregistration.k8s.io/v1beta1/MutatingAdmissionPolicy,helm.toolkit.fluxcd.io/v2"
)

func TestChartHasTheGatesOfKustomize(t *testing.T) {
	u := newUser(t)
	expectSame(t, u.kustomize("gated"), u.chart(servesBeta), rbacKinds...)
	want, got := u.kustomize("gated").ofKind("MutatingAdmissionPolicy"), u.chart(servesBeta).ofKind("MutatingAdmissionPolicy")
	if diff := cmp.Diff(want[0].Object["spec"], got[0].Object["spec"]); diff != "" {
		t.Error(diff)
	}
}

func TestChartHasGatesWhereTheyWork(t *testing.T) {
	u := newUser(t)
	for want, cases := range map[string][][]string{
		"anchor v1":      {{servesPolicy}, {servesPolicy, servesBeta}, {servesPolicy, "--set=watch.namespaces={a,b}"}},
		"anchor v1beta1": {{servesBeta}},
		"anchor":         {{"--set=gates.enabled=true"}},
		"": {
			{}, {"--api-versions=admissionregistration.k8s.io/v1/MutatingAdmissionPolicy"}, {servesPolicy, "--set=gates.enabled=false"},
			{servesPolicy, "--set=dryRun=true"}, {servesPolicy, "--set=watch.labelSelector=a"}, {servesPolicy, "--set=watch.namespaces={flux-system}"},
		},
	} {
		for _, flags := range cases {
			var got []string
			rendered := u.chart(flags...)
			if slices.Contains(watcherIn(t, one[appsv1.Deployment](t, rendered, "Deployment")).Args, "--gate-anchor") {
				got = append(got, "anchor")
			}
			for _, policy := range rendered.ofKind("MutatingAdmissionPolicy") {
				got = append(got, policy.GroupVersionKind().Version)
			}
			if strings.Join(got, " ") != want {
				t.Errorf("%v gives %q, want %q", flags, got, want)
			}
		}
	}
}

// gated is a cluster with no helm-controller, in which the watcher of the namespace ops has gates.
type gated struct {
	*admin
	// watcher acts with the watcher's account.
	watcher client.Client
}

// The steps share one cluster, and each needs the one before it.
func TestGatesFromInstallToUninstall(t *testing.T) {
	t.Parallel()
	g := &gated{admin: newAdminOf(t, harness.NewEnv(t, harness.Options{NoFlux: true}).NamedWorld(t, "apps"))}
	must(t, flux.InstallCRD(t.Context(), g.world.Cluster, "v2"))
	g.restrict("ops")
	g.write("ops/kustomization.yaml", "{namespace: ops, resources: [../gated]}")
	g.kubectl("apply", "--kustomize=ops")
	p := g.start(g.deployment("ops", "values-watcher"), g.world.Binary)
	var err error
	g.watcher, err = client.New(p.account, client.Options{})
	must(t, err)

	g.firstGateMakesTheAnchorLast()
	g.anchorIsRestored()
	p.Stop() // From here on, the test writes the watcher's annotations.
	g.onlyStagedReleasesGetAGate()
	g.gateComesAndGoesWithTheWatchersAnnotation()
	g.optingInStartsNoReconcileWithAnOpenGate()
	g.failedReleaseGainsItsGateOnlyWithARequest()
	g.watcherMayChangeNothingElse()
	g.uninstallLeavesTheAnchorUntilTheGatesAreRemoved()
}

func (g *gated) firstGateMakesTheAnchorLast() {
	g.world.Await(func() error { // The API server refuses the request until it has loaded the new CRD's schema.
		probe, err := g.admittedFor(g.world.Cluster.Client, "apps", "{annotations: {"+generation+": '1'}}", "{}")
		return harness.Unless(err == nil && len(dependsOn(probe)) == 1, "the policy adds no gate: %v", err)
	})
	if a := g.get("ops", anchor); len(a.GetFinalizers()) > 0 || a.GetOwnerReferences()[0].Kind != "Role" {
		g.t.Errorf("an anchor that no release names would not go with the install: %v", a.Object["metadata"])
	}
	g.world.Release("first", harness.Setting("rollout", "shop"), harness.Gate("first"))
	g.world.Await(func() error {
		return harness.Unless(len(g.get("ops", anchor).GetFinalizers()) > 0, "the anchor has no finalizer")
	})
}

func (g *gated) anchorIsRestored() {
	old := g.get("ops", anchor).GetUID()
	g.kubectl("delete", "helmrelease", anchor, "--namespace=ops", "--timeout=90s")
	g.world.Await(func() error {
		a := g.get("ops", anchor)
		return harness.Unless(a.GetUID() != old && len(a.GetFinalizers()) > 0, "the anchor is not back: %v", a)
	})
	g.kubectl("patch", "helmrelease", anchor, "--namespace=ops", "--type=merge", `--patch={"metadata": {"ownerReferences": null}, "spec": {"suspend": false}}`)
	const want = "Role true 3 True" // No helm-controller runs here, so the status is the watcher's.
	g.world.Await(func() error {
		got := g.kubectl("get", "helmrelease", anchor, "--namespace=ops",
			"--output=jsonpath={.metadata.ownerReferences[*].kind} {.spec.suspend} {.status.observedGeneration} {.status.conditions[*].status}")
		return harness.Unless(got == want, "the anchor has %q, want %q", got, want)
	})
}

func (g *gated) onlyStagedReleasesGetAGate() {
	g.world.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: opted-in, labels: {valueswatcher.dev/watch: enabled}}}")
	g.world.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: frozen, annotations: {valueswatcher.dev/freeze: 'true'}}}")
	const watched, member = "labels: {valueswatcher.dev/watch: enabled}", "annotations: {valueswatcher.dev/rollout: shop}"
	byPatch := dependsOn(g.kustomize("examples/gates-by-patch")[0])
	db, gate := byPatch[0], byPatch[1].(map[string]any)
	gate["namespace"] = "ops"

	for _, c := range []struct {
		namespace, metadata, spec string
		want                      []any
	}{
		{"apps", watched + ", " + member, "", []any{gate}},
		{"apps", watched + ", " + member, "dependsOn: [{name: db}]", []any{db, gate}},
		{"apps", watched + ", " + member, "dependsOn: [{name: " + anchor + ", namespace: elsewhere}, {name: db}]", []any{db, gate}},
		{"apps", "labels: {valueswatcher.dev/watch: 'True', valueswatcher.dev/rollout: shop}", "", []any{gate}},
		{"apps", watched + ", annotations: {valueswatcher.dev/window: Sun}", "", []any{gate}},
		{"opted-in", member, "", []any{gate}},
		{"frozen", watched, "", []any{gate}},
		{"apps", watched, "", nil},
		{"apps", watched, "dependsOn: [{name: db}, {name: " + anchor + "}]", []any{db}},
		{"apps", member, "", nil},
		{"opted-in", "labels: {valueswatcher.dev/watch: disabled}, " + member, "", nil},
		{"frozen", "", "", nil},
	} {
		g.world.Await(func() error { // The API server takes a moment to see the new anchor and the Namespaces.
			diff := cmp.Diff(c.want, dependsOn(g.admitted(c.namespace, "{"+c.metadata+"}", "{"+c.spec+"}")))
			return harness.Unless(diff == "", "%v: %s", c, diff)
		})
	}
}

func (g *gated) gateComesAndGoesWithTheWatchersAnnotation() {
	g.world.Release("web")
	must(g.t, g.patchAsWatcher("apps", "web", "metadata: {annotations: {"+generation+": '1'}}"))
	must(g.t, g.patchAsWatcher("apps", "web", "metadata: {annotations: {valueswatcher.dev/state: later}}"))
	if web := g.get("apps", "web"); len(dependsOn(web)) != 1 || web.GetGeneration() != 2 || web.GetAnnotations()[generation] != "2" {
		g.t.Errorf("want a gate that is open at generation 2: %v", web)
	}
	g.world.Patch("web", "spec: {values: {a: 1}, dependsOn: null}")
	if web := g.get("apps", "web"); len(dependsOn(web)) != 1 || web.GetAnnotations()[generation] != "2" {
		g.t.Errorf("want a change of the spec to close the gate: %v", web)
	}
	must(g.t, g.patchAsWatcher("apps", "web", "metadata: {annotations: {"+generation+": null}}"))
	if _, has := g.get("apps", "web").Object["spec"].(map[string]any)["dependsOn"]; has {
		g.t.Error("dependsOn stays on a release that is no longer staged")
	}
}

func (g *gated) optingInStartsNoReconcileWithAnOpenGate() {
	for name, next := range map[string]string{"held": harness.Setting("held", "true"), "edited": "spec: {values: {a: 1}}"} {
		g.world.Release(name)
		g.world.Patch(name, harness.Setting("rollout", "shop"))
		if got := g.get("apps", name); got.GetGeneration() != 1 || len(dependsOn(got)) != 0 {
			g.t.Errorf("opting in has made a new spec, for which Flux would apply a change that waits: %v", got)
		}
		g.world.Patch(name, next)
		g.world.Patch(name, harness.Setting("wave", "2"))
		if got := g.get("apps", name); got.GetGeneration() != 2 || len(dependsOn(got)) != 1 {
			g.t.Errorf("want a gate with %s: %v", next, got)
		}
	}
}

func (g *gated) failedReleaseGainsItsGateOnlyWithARequest() {
	g.world.Release("failed")
	stalled := `{"status":{"conditions":[{"type":"Stalled","status":"True","reason":"RetriesExceeded","message":"","lastTransitionTime":"2026-01-01T00:00:00Z"}]}}`
	must(g.t, g.world.Cluster.Client.Status().Patch(g.t.Context(), g.get("apps", "failed"), client.RawPatch(types.MergePatchType, []byte(stalled))))
	for gates, annotation := range []string{generation + ": '1'", "reconcile.fluxcd.io/requestedAt: now"} {
		must(g.t, g.patchAsWatcher("apps", "failed", "metadata: {annotations: {"+annotation+"}}"))
		if got := g.get("apps", "failed"); got.GetGeneration() != int64(gates+1) || len(dependsOn(got)) != gates {
			g.t.Errorf("after %s it has the generation %d, and depends on %v", annotation, got.GetGeneration(), dependsOn(got))
		}
	}
}

func (g *gated) watcherMayChangeNothingElse() {
	g.world.Release("api", harness.Setting("approved", "a"), harness.Setting("rollout", "shop"), "spec: {dependsOn: [{name: db}], timeout: 1m}")
	_, creating := g.admittedFor(g.watcher, "ops", "{}", "{}")
	for want, refusals := range map[string][]error{
		"may create nothing but": {creating},
		"may not change the spec": {
			g.patchAsWatcher("apps", "api", "spec: {dependsOn: null}"),
			g.patchAsWatcher("apps", "api", "spec: {dependsOn: [{name: db}, {name: other}]}"),
			g.patchAsWatcher("apps", "api", "spec: {timeout: null}"),
			g.patchAsWatcher("apps", "api", "spec: {timeout: 2m}"),
			g.patchAsWatcher("apps", "web", "{metadata: {annotations: {"+generation+": '1'}}, spec: {serviceAccountName: admin}}"),
			g.patchAsWatcher("ops", anchor, "spec: {suspend: false, dependsOn: null}"),
			g.patchAsWatcher("ops", anchor, "spec: {dependsOn: [{name: "+anchor+", readyExpr: 'true'}]}"),
			g.patchAsWatcher("ops", anchor, "spec: {dependsOn: [{name: "+anchor+", namespace: apps}]}"),
		},
		"no annotation but": {g.patchAsWatcher("apps", "api", harness.Setting("approved", "b"))},
	} {
		for i, err := range refusals {
			if !strings.Contains(fmt.Sprint(err), want) {
				g.t.Errorf("write %d: got %v, want a refusal that says %q", i, err, want)
			}
		}
	}
	must(g.t, g.patchAsWatcher("apps", "api", "metadata: {annotations: {valueswatcher.dev/approved: null}}"))
}

func (g *gated) uninstallLeavesTheAnchorUntilTheGatesAreRemoved() {
	g.world.Patch("api", harness.Setting("held", "true"))
	g.env = append(g.env, "PATH="+filepath.Dir(tool(g.t, "kubectl"))+string(os.PathListSeparator)+os.Getenv("PATH"))
	script := g.path("deploy/scripts/remove-gates")
	if _, err := g.try(script); !strings.Contains(fmt.Sprint(err), "still in use") {
		g.t.Errorf("before the uninstall, the script gave: %v", err)
	}

	g.kubectl("delete", "--kustomize=ops", "--timeout=90s")
	g.kubectl("delete", "helmrelease", anchor, "--namespace=ops", "--wait=false") // The test cluster has no garbage collector.
	if g.get("ops", anchor).GetDeletionTimestamp() == nil {
		g.t.Fatal("the anchor is gone, so the releases that name it would wait for ever")
	}

	g.world.Await(func() error { // The policy takes a moment to go.
		_, err := g.try(script)
		return err
	})
	api := g.get("apps", "api")
	if _, held := api.GetAnnotations()["valueswatcher.dev/held"]; held || len(dependsOn(api)) != 1 || g.get("ops", anchor).GetUID() != "" {
		g.t.Errorf("want the anchor gone, and the release's own dependency alone: %v", api)
	}
}

func dependsOn(release *unstructured.Unstructured) []any {
	entries, _, _ := unstructured.NestedSlice(release.Object, "spec", "dependsOn")
	return entries
}

// release makes a HelmRelease with further metadata and spec, both in YAML.
func (g *gated) release(namespace, name, metadata, spec string) *unstructured.Unstructured {
	o := parse(g.t, fmt.Sprintf("apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: %s\nspec: %s", metadata, spec))[0]
	o.SetNamespace(namespace)
	o.SetName(name)
	must(g.t, unstructured.SetNestedField(o.Object, "1h", "spec", "interval"))
	must(g.t, unstructured.SetNestedStringMap(o.Object, map[string]string{"kind": "OCIRepository", "name": "web"}, "spec", "chartRef"))
	return o
}

// get reads a release. One that does not exist has no UID.
func (g *gated) get(namespace, name string) *unstructured.Unstructured {
	g.t.Helper()
	o := g.release(namespace, name, "{}", "{}")
	must(g.t, client.IgnoreNotFound(g.world.Cluster.Client.Get(g.t.Context(), client.ObjectKeyFromObject(o), o)))
	return o
}

// admitted returns what the API server would store for a new release.
func (g *gated) admitted(namespace, metadata, spec string) *unstructured.Unstructured {
	g.t.Helper()
	o, err := g.admittedFor(g.world.Cluster.Client, namespace, metadata, spec)
	must(g.t, err)
	return o
}

func (g *gated) admittedFor(c client.Client, namespace, metadata, spec string) (*unstructured.Unstructured, error) {
	o := g.release(namespace, "new", metadata, spec)
	return o, c.Create(g.t.Context(), o, client.DryRunAll)
}

func (g *gated) patchAsWatcher(namespace, name, patch string) error {
	body, err := yaml.YAMLToJSON([]byte(patch))
	must(g.t, err)
	return g.watcher.Patch(g.t.Context(), g.release(namespace, name, "{}", "{}"), client.RawPatch(types.MergePatchType, body))
}
