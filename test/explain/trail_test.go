package explain_test

import (
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/values-watcher/values-watcher/internal/flux/gitops"
)

func TestWaitDoesNotPassUntilTheKustomizationHasReadAnEditedVariable(t *testing.T) {
	u := newGitUser(t)
	ranAt := func(at time.Time) {
		u.GitObject(gitops.KindKustomization, "apps",
			"{interval: 1h, prune: true, sourceRef: {kind: GitRepository, name: fleet}, postBuild: {substituteFrom: [{kind: ConfigMap, name: vars}]}}",
			fmt.Sprintf(`{conditions: [{type: Ready, status: "True", lastTransitionTime: %q}]}`, at.Format(time.RFC3339)))
	}
	u.GitObject(gitops.KindRepository, "fleet", "{interval: 1h, url: 'https://git.example/fleet'}", `{conditions: [{type: Ready, status: "True"}]}`)
	ranAt(time.Now().Add(-time.Hour))
	u.Source("ConfigMap/vars", "LEVEL", "debug")
	u.Release("web", u.AppliedBy("apps"))
	u.AwaitInstalled("web")
	u.has(u.explain("web", "VariablesNotApplied"), "flux reconcile kustomization apps -n "+u.Namespace)

	end := u.waiting("web")
	ranAt(time.Now())
	u.has(end(0), "since ConfigMap/vars", "1 of 1")
}

func TestWaitFailsForARevisionThatIsNotFluxs(t *testing.T) {
	u := newUser(t)
	u.Release("web")
	u.AwaitInstalled("web")
	u.settle("web")
	u.Source("Secret/sh.helm.release.v1.web.v2", "release", "")
	u.PatchSource("Secret/sh.helm.release.v1.web.v2", "metadata: {labels: {owner: helm, name: web, status: deployed, version: '2'}}")

	u.has(u.output(2, "wait"), "web failed Helm's newest revision is 2")
	viewer := u.viewer()
	u.has(viewer.output(1, "wait"), "web unknown", "whether Helm's storage agrees with Flux: you may not", "--allow-unseen chart,storage,pods")
	u.has(viewer.output(0, "wait", "--allow-unseen", "all"), "web delivered", "not checked:", "whether Helm's storage agrees with Flux")
	viewer.output(1, "wait", "--allow-unseen", "chart,pods")
	_, refusal := u.run(1, "wait", "--allow-unseen", "release")
	u.has(refusal, `takes all, or some of commit,variables,makers,chart,sources,storage,pods, not "release"`)
}

func TestExplainFindsTheReleasesOwnPodsInAnyNamespace(t *testing.T) {
	u := newUser(t)
	far := u.Neighbour()
	u.Release("web")
	u.AwaitInstalled("web")
	far.Source("Secret/db", "password", password)
	const pod = "spec: {containers: [{name: app, image: a, envFrom: [{secretRef: {name: db}}]}]}"
	far.Apply(fmt.Sprintf(`
apiVersion: v1
kind: ServiceAccount
metadata: {name: default, namespace: %[1]s}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: %[1]s, labels: {helm.toolkit.fluxcd.io/name: web, helm.toolkit.fluxcd.io/namespace: %[2]s}}
spec: {selector: {matchLabels: {app: db}}, template: {metadata: {labels: {app: db}}, %[3]s}}`, far.Namespace, u.Namespace, pod))
	u.Must(u.Cluster.Clientset.RESTClient().Patch(types.MergePatchType).AbsPath("/apis/apps/v1/namespaces", far.Namespace, "statefulsets/db/status").
		Body([]byte(`{"status": {"observedGeneration": 1}}`)).Do(t.Context()).Error())
	for _, p := range []struct{ name, owner, state string }{
		{"a-job", "Job", `{"waiting": {"reason": "ErrImagePull"}}`},
		{"db-0", "StatefulSet", `{"running": {"startedAt": "2020-01-01T00:00:00Z"}}`},
		{"db-1", "StatefulSet", `{"waiting": {"reason": "CrashLoopBackOff"}}`},
	} {
		far.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s, namespace: %s, labels: {app: db},
			ownerReferences: [{apiVersion: apps/v1, kind: %s, name: db, uid: a}]}, %s}`, p.name, far.Namespace, p.owner, pod))
		status := fmt.Appendf(nil, `{"status": {"containerStatuses": [{"name": "app", "state": %s}]}}`, p.state)
		u.Must(u.Cluster.Clientset.RESTClient().Patch(types.MergePatchType).AbsPath("/api/v1/namespaces", far.Namespace, "pods", p.name, "status").
			Body(status).Do(t.Context()).Error())
	}

	u.has(u.explain("web", "WorkloadUnhealthy!", "PodsOutdated"),
		"pod db-1 is in CrashLoopBackOff", "Secret/db", "kubectl rollout restart statefulset db -n "+far.Namespace)
	u.has(u.viewer().explain("web"), "as far as could be checked", "its workloads and their pods: you may not read it")
	u.awaitRow("web yes no True current no -")
}
