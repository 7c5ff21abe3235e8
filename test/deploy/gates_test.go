package deploy_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/values-watcher/values-watcher/test/harness"
)

const gateName = "values-watcher-gate"

// isGate selects as the commands do.
func isGate(o *unstructured.Unstructured) bool {
	return o.GetLabels()["app.kubernetes.io/name"] == "values-watcher" && o.GetLabels()["app.kubernetes.io/component"] == "gate"
}

func (all objects) outsideTheGate() objects { return slices.DeleteFunc(slices.Clone(all), isGate) }

func (all objects) ofTheGate() objects {
	return slices.DeleteFunc(slices.Clone(all), func(o *unstructured.Unstructured) bool { return !isGate(o) })
}

// gate says which parts of the gate an install has. The account and the right count only if they fit the watcher's --gate.
func (all objects) gate(t *testing.T) string {
	t.Helper()
	var account string
	var parts []string
	for _, arg := range watcherIn(t, one[appsv1.Deployment](t, all, "Deployment")).Args {
		if name, ok := strings.CutPrefix(arg, "--gate="); ok {
			account, parts = name, append(parts, "flag")
		}
	}
	for _, o := range all.ofKind("ServiceAccount") {
		if scope, ok := o.GetAnnotations()["valueswatcher.dev/initial-scope"]; ok && o.GetName() == account {
			parts = append(parts, "account("+scope+")")
		}
	}
	for _, o := range all.ofKind("Role") {
		if strings.Contains(fmt.Sprint(o.Object["rules"]), "resourceNames:["+account+"]") {
			parts = append(parts, "right")
		}
	}
	if len(all.ofTheGate()) > 0 {
		parts = append(parts, "policy")
	}
	return strings.Join(parts, " ")
}

const (
	wholeGate   = "flag account(namespace *; namespace-settings) right policy"
	unknownGate = "flag account() right policy"
)

func TestEachKustomizationHasTheGateOrRightlyLacksIt(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	for dir, want := range map[string]string{
		"deploy/base": wholeGate,
		"old-cluster": "flag account(namespace *; namespace-settings) right",
		"tenant":      "flag account() right",
		"several":     "flag account() right",
		"flux-system": "", // the sidecar
	} {
		if got := u.kustomize(dir).gate(t); got != want {
			t.Errorf("%s has %q, want %q", dir, got, want)
		}
	}
}

func TestChartHasAGateThatCoversNoMoreThanIsWatched(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	for values, want := range map[string]string{
		"{}": wholeGate,
		"{dryRun: true, extraArgs: [--dry-run=false]}":    wholeGate,
		"watch: {namespaces: [a, b], allReleases: true}":  "flag account(namespace a; namespace b; all-releases) right policy",
		"watch: {labelSelector: a}":                       unknownGate,
		"extraArgs: [--watch-all-namespaces=false]":       unknownGate,
		"watch: {namespaces: [flux-system]}":              "flag account(namespace flux-system) right",
		"{gates: {enabled: true}, rbac: {create: false}}": "flag account(namespace *) policy",
		"rbac: {create: false}":                           "",
		"gates: {enabled: false}":                         "",
		"extraArgs: [--dry-run]":                          "",
		"{gates: {enabled: true}, dryRun: true}":          "",

		"{gates: {enabled: true}, watch: {namespaces: [flux-system]}}": "flag account(namespace flux-system) right policy",
		"{dryRun: true, watch: {namespaces: [flux-system]}}":           "",
	} {
		if got := u.chart(u.values(values)).gate(t); got != want {
			t.Errorf("%s has %q, want %q", values, got, want)
		}
	}
}

func TestChartHasTheGateOfKustomize(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	want, got := u.kustomize("deploy/base").ofTheGate(), u.chart().ofTheGate()
	if len(want) != 2 || len(got) != 2 {
		t.Fatalf("want a policy and a binding with the gate's labels, got %d objects in the base and %d in the chart", len(want), len(got))
	}
	must(t, unstructured.SetNestedField(want[1].Object, got[0].GetName(), "spec", "policyName"))
	for i := range want {
		if diff := cmp.Diff(want[i].Object["spec"], got[i].Object["spec"]); diff != "" {
			t.Error(diff)
		}
	}
}

func TestShardsShareANamespaceAndNoObject(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	// In a cluster the second shard finds the CRD, and leaves it out by itself.
	shard := func(name string) map[string]any {
		return parse(t, u.helm("template", name, "deploy/chart", "--set=crd.enabled=false,watch.labelSelector="+name)).contents()
	}
	a := shard("a")
	for key := range shard("b") {
		if _, clash := a[key]; clash {
			t.Errorf("both have the %s", key)
		}
	}
}

// No watcher runs here, so this is also what holds a change between an upgrade and the new pod's start.
func TestGateIsClosedFromTheInstallUntilTheUninstall(t *testing.T) {
	a := newAdmin(t)
	a.restrict("ops")
	web := a.staged("apps")
	a.write("ops/kustomization.yaml", "{namespace: ops, resources: [../deploy/base]}")
	t.Cleanup(func() { a.kubectl("delete", "--ignore-not-found", "--kustomize=ops") })
	web.awaitOpen()

	a.kubectl("apply", "--kustomize=ops")
	web.awaitClosed()
	a.kubectl("delete", "serviceaccount", gateName, "--namespace=ops") // as deleting the namespace does
	web.awaitOpen()
	a.kubectl("apply", "--kustomize=ops")
	web.awaitClosed()
	a.kubectl("delete", "--kustomize=ops")
	web.awaitOpen()

	a.install("prod", "deploy/chart", "ops")
	web.awaitClosed()
	a.helm("uninstall", "prod", "--namespace=ops")
	web.awaitOpen()
}

func TestWatchersAccountCanWriteItsAnnotationsAndNothingElse(t *testing.T) {
	a := newAdmin(t)
	a.apply("deploy/base")
	web := a.staged("apps", harness.Setting("approved", "a"), harness.Setting("generation", "1")).object
	old := a.staged("apps", "spec: {dependsOn: [{name: db}, {name: "+gateName+"}]}").object
	config, err := a.world.Cluster.As(t.Context(), "flux-system", "values-watcher")
	must(t, err)
	watcher, err := client.New(config, client.Options{})
	must(t, err)
	account := func(name string) *unstructured.Unstructured {
		return parse(t, "apiVersion: v1\nkind: ServiceAccount\nmetadata: {namespace: flux-system, name: "+name+"}")[0]
	}
	gate, another := account(gateName), web.DeepCopy()
	another.SetName("another")
	expect := func(refusal string, write func() error) {
		t.Helper()
		a.world.Await(func() error { // The API server takes a moment to load a policy or a Role.
			err := write()
			return harness.Unless((err == nil) == (refusal == "") && strings.Contains(fmt.Sprint(err), refusal), "got %v, want the refusal %q", err, refusal)
		})
	}

	for _, c := range []struct {
		object         *unstructured.Unstructured
		patch, refusal string
	}{
		{web, "spec: {serviceAccountName: admin}", "may not change the spec"},
		{web, "spec: {dependsOn: [{name: " + gateName + "}]}", "may not change the spec"},
		{old, "spec: {dependsOn: [{name: db}]}", ""},
		{old, "spec: {dependsOn: null}", "may not change the spec"},
		{old, "spec: {dependsOn: [{name: db}], serviceAccountName: admin}", "may not change the spec"},
		{old, "spec: {dependsOn: [{name: db}], interval: 7m}", "may not change the spec"},
		{web, harness.Setting("approved", "b"), "no annotation but"},
		{web, harness.Setting("generation", "2"), "no annotation but"},
		{web, "metadata: {annotations: {valueswatcher.dev/freeze: null}}", "no annotation but"},
		{web, "metadata: {annotations: {valueswatcher.dev/approved: null, valueswatcher.dev/generation: null}}", ""},
		{web, "metadata: {annotations: {valueswatcher.dev/held: chart, valueswatcher.dev/pass: '1 1 * *'}}", ""},
		{gate, "metadata: {annotations: {valueswatcher.dev/scope: namespace a, valueswatcher.dev/probe: b}}", ""},
		{gate, harness.Setting("initial-scope", ""), "no annotation but"},
		{gate, "metadata: {finalizers: [example.com/stay]}", "may not change finalizers"},
		{gate, "automountServiceAccountToken: true", "secrets or token"},
		{gate, "secrets: [{name: a}]", "secrets or token"},
		{gate, "imagePullSecrets: [{name: a}]", "secrets or token"},
		{account("values-watcher"), harness.Setting("scope", ""), "cannot patch"},
	} {
		body, err := yaml.YAMLToJSON([]byte(c.patch))
		must(t, err)
		expect(c.refusal, func() error {
			return watcher.Patch(t.Context(), c.object.DeepCopy(), client.RawPatch(types.MergePatchType, body), client.DryRunAll)
		})
	}

	create := func() error { return watcher.Create(t.Context(), another.DeepCopy(), client.DryRunAll) }
	expect("cannot create", create)
	a.kubectl("create", "rolebinding", "too-much", "--namespace=apps", "--clusterrole=cluster-admin", "--serviceaccount=flux-system:values-watcher")
	t.Cleanup(func() { a.kubectl("delete", "rolebinding", "too-much", "--namespace=apps") })
	expect("may create nothing", create)
}

func TestUpgradeUnderAnyReleaseNameKeepsTheRoleThatOwnsTheOldAnchor(t *testing.T) {
	a := newAdmin(t)
	a.restrict("ops")
	a.write("old/Chart.yaml", "{apiVersion: v2, name: values-watcher, version: 0.3.0}")
	a.write("old/templates/role.yaml", "apiVersion: rbac.authorization.k8s.io/v1\nkind: Role\nmetadata: {name: "+gateName+"}")
	a.install("prod", "old", "ops")
	roles := a.world.Cluster.Clientset.RbacV1().Roles("ops")
	before, err := roles.Get(t.Context(), gateName, metav1.GetOptions{})
	must(t, err)

	a.helm("upgrade", "prod", "deploy/chart", "--namespace=ops")
	a.install("values-watcher", "deploy/chart", "ops") // Its Role would have that name too.

	after, err := roles.Get(t.Context(), gateName, metav1.GetOptions{})
	must(t, err)
	if after.UID != before.UID || !slices.Equal(after.Rules[0].ResourceNames, []string{"prod-values-watcher-gate"}) {
		t.Errorf("want the same Role, with the right to patch the gate's account: %v", after)
	}
}

func TestChangelogSparesAFailedReleaseAndDeletesTheAnchorAfterTheLastOldGate(t *testing.T) {
	a := newAdmin(t)
	a.env = append(a.env, "ns=flux-system", "PATH="+filepath.Dir(tool(t, "kubectl"))+string(os.PathListSeparator)+os.Getenv("PATH"))
	steps := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(read(t, root, "CHANGELOG.md"), 4)
	removeGatesAndAnchor := steps[2][1] + steps[3][1]
	a.world.NamedWorld(t, "flux-system").Release(gateName, harness.NoController, harness.Unlabelled,
		"{metadata: {finalizers: [valueswatcher.dev/gates]}, spec: {dependsOn: [{name: "+gateName+"}]}}")
	const oldGate = "spec: {dependsOn: [{name: db}, {name: " + gateName + ", namespace: flux-system}]}"
	healthy, failed := a.staged("apps", oldGate, harness.Unlabelled), a.staged("apps", oldGate, harness.Unlabelled)
	released := func(status string) {
		failed.world.PatchStatus(failed.object.GetName(),
			"status: {conditions: [{type: Released, status: '"+status+"', reason: Upgrade, message: '', lastTransitionTime: '2026-01-01T00:00:00Z'}]}")
	}
	expect := func(want string) {
		t.Helper()
		_, err := a.try("sh", "-c", removeGatesAndAnchor)
		got := a.kubectl("get", "helmrelease", healthy.object.GetName(), failed.object.GetName(), "--namespace=apps",
			"--output=jsonpath={range .items[*]}{.spec.dependsOn[*].name}; {end}") +
			a.kubectl("get", "helmrelease", gateName, "--namespace=flux-system", "--ignore-not-found", "--output=jsonpath=anchor")
		if got != want {
			t.Fatalf("the steps leave %q, want %q (%v)", got, want, err)
		}
	}

	released("False")
	expect("db; db " + gateName + "; anchor")
	released("True")
	expect("db; db; ")
}

// install installs a chart until the end of the test.
func (a *admin) install(name, chart, namespace string, flags ...string) {
	a.t.Helper()
	a.helm(append([]string{"install", name, chart, "--namespace=" + namespace}, flags...)...)
	a.t.Cleanup(func() { a.helm("uninstall", name, "--namespace="+namespace, "--ignore-not-found") })
}

// awaitScope waits until the watcher has noted this entry on the gate's account.
func (a *admin) awaitScope(namespace, entry string) {
	a.t.Helper()
	a.world.Await(func() error {
		account, err := a.world.Cluster.Clientset.CoreV1().ServiceAccounts(namespace).Get(a.t.Context(), gateName, metav1.GetOptions{})
		must(a.t, err)
		scope := account.Annotations["valueswatcher.dev/scope"]
		return harness.Unless(slices.Contains(strings.Split(scope, "; "), entry), "the scope is %q, want %q in it", scope, entry)
	})
}

// stagedRelease is frozen, and the test plays its helm-controller.
type stagedRelease struct {
	world  *harness.World
	object *unstructured.Unstructured
}

var stagedReleases atomic.Int32

// staged makes such a release until the end of the test.
func (a *admin) staged(namespace string, patches ...string) stagedRelease {
	a.t.Helper()
	w, name := a.world.NamedWorld(a.t, namespace), fmt.Sprint("staged-", stagedReleases.Add(1))
	a.restrict(namespace)
	w.Release(name, append(patches, harness.NoController, harness.Setting("freeze", "true"))...)
	object := parse(a.t, fmt.Sprintf(`apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {namespace: %s, name: %s}
spec: {interval: 1h, chartRef: {kind: OCIRepository, name: web}}`, namespace, name))[0]
	a.t.Cleanup(func() { must(a.t, w.Cluster.Client.Delete(context.Background(), object)) })
	return stagedRelease{w, object}
}

// attempt makes, as a dry run, the write with which Flux announces an upgrade.
func (r stagedRelease) attempt() error {
	patch := client.RawPatch(types.MergePatchType, []byte(`{"status": {"lastAttemptedGeneration": 1, "lastAttemptedConfigDigest": "sha256:new"}}`))
	return r.world.Cluster.Client.Status().Patch(r.world.T.Context(), r.object.DeepCopy(), patch, client.DryRunAll)
}

func (r stagedRelease) awaitOpen() {
	r.world.T.Helper()
	r.world.Await(r.attempt)
}

func (r stagedRelease) awaitClosed() {
	r.world.T.Helper()
	r.world.Await(func() error {
		err := r.attempt()
		return harness.Unless(apierrors.IsForbidden(err) && strings.Contains(err.Error(), "it has no pass"), "the gate is not closed: %v", err)
	})
}
