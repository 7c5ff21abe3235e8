package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/values-watcher/values-watcher/test/flux"
	"github.com/values-watcher/values-watcher/test/harness"
)

// Every other scenario runs under the policy too, which shows that it allows all that the watcher does.
func TestPolicyKeepsTheWatchersAccountToItsAnnotations(t *testing.T) {
	t.Parallel()
	w := harness.NewEnv(t, harness.Options{Flux: flux.Options{Git: true}}).World(t)
	const metadata = `metadata: {annotations: {team: shop, reconcile.fluxcd.io/forceAt: old}, labels: {team: shop}, finalizers: [example.com/keep],
  ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: owner, uid: "1"}]}`
	w.Release("full", metadata, harness.NoController)
	w.Release("bare", harness.NoController)
	w.GitObject("Kustomization", "apps", "{path: ./apps}", "{}")
	w.Apply(fmt.Sprintf(`
apiVersion: v1
kind: ServiceAccount
metadata: {name: values-watcher-2, namespace: %[1]s}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: everything, namespace: %[1]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: values-watcher, namespace: flux-system}, {kind: ServiceAccount, name: values-watcher-2, namespace: %[1]s}]`, w.Namespace))
	other, err := w.Cluster.As(t.Context(), w.Namespace, "values-watcher-2")
	w.Must(err)
	ours := w.Shipped()
	try := func(as *rest.Config, name, patch string) error {
		path := "/apis/helm.toolkit.fluxcd.io/" + w.Version + "/namespaces/" + w.Namespace + "/helmreleases/"
		if name == "apps" {
			path = "/apis/kustomize.toolkit.fluxcd.io/v1/namespaces/" + w.Namespace + "/kustomizations/"
		}
		body, err := yaml.YAMLToJSON([]byte(patch))
		w.Must(err)
		return kubernetes.NewForConfigOrDie(as).RESTClient().Patch(types.MergePatchType).AbsPath(path+name).Param("dryRun", "All").Body(body).Do(t.Context()).Error()
	}
	w.Await(func() error { // the policy and the binding take a moment
		return unless(try(ours, "bare", "spec: {suspend: true}") != nil && try(other, "bare", "spec: {suspend: true}") == nil, "they are not in force")
	})
	annotate := func(pair string) string { return "metadata: {annotations: {" + pair + "}}" }

	for _, c := range []struct{ name, patch, refusal string }{
		{"bare", annotate("reconcile.fluxcd.io/requestedAt: a, reconcile.fluxcd.io/forceAt: a, reconcile.fluxcd.io/resetAt: a"), ""},
		{"full", annotate("valueswatcher.dev/state: a, valueswatcher.dev/held: a, valueswatcher.dev/pass: a, reconcile.fluxcd.io/forceAt: null"), ""},
		{"apps", annotate("reconcile.fluxcd.io/requestedAt: a"), ""},
		{"full", "spec: {serviceAccountName: admin}", "the spec"},
		{"full", "spec: {values: {a: 1}}", "the spec"},
		{"full", annotate("team: other"), "no annotation but"},
		{"full", annotate("team: null"), "no annotation but"},
		{"full", "metadata: {annotations: null}", "no annotation but"},
		{"bare", annotate("valueswatcher.dev/trigger: force"), "no annotation but"},
		{"full", "metadata: {labels: {team: other}}", "labels"},
		{"full", "metadata: {labels: null}", "labels"},
		{"full", "metadata: {finalizers: null}", "finalizers"},
		{"bare", "metadata: {finalizers: [example.com/hold]}", "finalizers"},
		{"full", "metadata: {ownerReferences: null}", "owners"},
		{"bare", `metadata: {ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: gone, uid: "2"}]}`, "owners"},
		{"apps", "spec: {path: ./other}", "the spec"},
		{"apps", "metadata: {labels: {team: other}}", "labels"},
		{"apps", annotate("reconcile.fluxcd.io/forceAt: a"), "no annotation but reconcile.fluxcd.io/requestedAt"},
	} {
		err := try(ours, c.name, c.patch)
		_, said, _ := strings.Cut(fmt.Sprint(err), "values-watcher may")
		if (err == nil) != (c.refusal == "") || !strings.Contains(said, c.refusal) {
			t.Errorf("%s on %s: got %v, want the refusal %q", c.patch, c.name, err, c.refusal)
		}
		if err := try(other, c.name, c.patch); err != nil {
			t.Errorf("%s on %s by another account: %v", c.patch, c.name, err)
		}
	}
}

func TestPatchesThatAPolicyRefusesAreFewAndTheChangeArrivesOnceAllowed(t *testing.T) {
	w := newWorld(t)
	members(w, "shop", "a", nil)
	for _, link := range [][]string{{"b", "a"}, {"c", "b"}} { // members that wait for each other also wake each other
		members(w, "shop", link[0], func(string) []string { return []string{dependsOn(link[1])} })
	}
	x := w.Watch()
	w.Apply(fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
    resourceRules: [{apiGroups: [helm.toolkit.fluxcd.io], apiVersions: ["*"], resources: [helmreleases], operations: [UPDATE]}]
  validations: [{expression: "!request.userInfo.username.endsWith(':values-watcher')"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}`, w.Namespace))
	api := kubernetes.NewForConfigOrDie(w.Shipped()).RESTClient()
	w.Await(func() error {
		err := api.Patch(types.MergePatchType).AbsPath("/apis/helm.toolkit.fluxcd.io", w.Version).Namespace(w.Namespace).Resource("helmreleases").
			Name("a").Param("dryRun", "All").Body([]byte("{}")).Do(t.Context()).Error()
		return unless(err != nil, "the policy is not in force")
	})
	before, began := len(x.Patches("")), time.Now()

	w.Values("values", "a: 2")

	w.Await(func() error { // a slow machine can only make the count smaller
		return unless(time.Since(began) > 30*time.Second && x.Metric("trigger_errors_total") > 0, "no patch was refused")
	})
	if sent := len(x.Patches("")) - before; sent > 40 {
		t.Errorf("%d patches in %s", sent, time.Since(began))
	}
	w.Must(w.Cluster.Clientset.AdmissionregistrationV1().ValidatingAdmissionPolicyBindings().Delete(t.Context(), w.Namespace, metav1.DeleteOptions{}))
	for _, name := range []string{"a", "b", "c"} {
		equal(t, "revision of "+name, revision(w.AwaitDeployed(name, "a: 2")), 2)
	}
}
