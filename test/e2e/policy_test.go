package e2e

import (
	"fmt"
	"strings"
	"testing"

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
		{"full", annotate("valueswatcher.dev/state: a, valueswatcher.dev/held: a, reconcile.fluxcd.io/forceAt: null"), ""},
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
