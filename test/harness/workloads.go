package harness

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

// Workload is a Deployment, StatefulSet, DaemonSet or Argo Rollout, whose controller and kubelet a test plays.
// Its pods have the label app with its name.
type Workload struct {
	Kind, Name string

	w *World
}

// Workload names one in the World's namespace.
func (w *World) Workload(kind, name string) Workload {
	w.T.Helper()
	w.Apply(fmt.Sprintf("{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: %s}}", w.Namespace))
	return Workload{kind, name, w}
}

func (l Workload) apiVersion() string {
	if l.Kind == ArgoRollout.Kind {
		return ArgoRollout.GroupVersion().String()
	}
	return "apps/v1"
}

// Manifest returns it for the test chart's value manifest, with further fields of the spec, as in "paused: true". Its image has the value a as its tag.
func (l Workload) Manifest(spec string) string {
	return fmt.Sprintf(`{apiVersion: %s, kind: %s, metadata: {name: %[3]s}, spec: {selector: {matchLabels: {app: %[3]s}},
  template: {metadata: {labels: {app: %[3]s}}, spec: {containers: [{name: app, image: "app:$A"}]}}, %s}}`, l.apiVersion(), l.Kind, l.Name, spec)
}

func (l Workload) do(request *rest.Request) (body []byte) {
	l.w.T.Helper()
	result := request.AbsPath("/apis", l.apiVersion()).Namespace(l.w.Namespace).Resource(strings.ToLower(l.Kind) + "s").Name(l.Name).Do(l.w.T.Context())
	l.w.Must(result.Error())
	body, _ = result.Raw()
	return body
}

// Patch sends a merge patch, written in YAML, as kubectl would.
func (l Workload) Patch(patch string) {
	l.w.T.Helper()
	l.do(l.w.api().Patch(types.MergePatchType).Param("fieldManager", "kubectl").Body(l.w.toJSON(patch)))
}

// Delete deletes it, and leaves its pods.
func (l Workload) Delete() {
	l.w.T.Helper()
	l.do(l.w.api().Delete())
}

// Report replaces its status with these fields, as of its present generation.
func (l Workload) Report(fields string) {
	l.w.T.Helper()
	var obj unstructured.Unstructured
	l.w.Must(obj.UnmarshalJSON(l.do(l.w.api().Get())))
	format := "{observedGeneration: %d, %s}"
	if l.Kind == ArgoRollout.Kind {
		format = `{observedGeneration: "%d", %s}`
	}
	patch := fmt.Appendf(nil, `[{"op": "add", "path": "/status", "value": %s}]`, l.w.toJSON(fmt.Sprintf(format, obj.GetGeneration(), fields)))
	l.do(l.w.api().Patch(types.JSONPatchType).SubResource("status").Body(patch))
}

func (l Workload) hashLabel() string {
	return cmp.Or(map[string]string{"Deployment": "pod-template-hash", "Rollout": "rollouts-pod-template-hash"}[l.Kind], "controller-revision-hash")
}

// AddRevision gives a Deployment a ReplicaSet, or a DaemonSet a ControllerRevision, for the template with this hash.
func (l Workload) AddRevision(hash string, number int) {
	l.w.T.Helper()
	kind, rest := "ControllerRevision", fmt.Sprintf("revision: %d, data: {}", number)
	if l.Kind == "Deployment" {
		kind, rest = "ReplicaSet", "spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}}"
	}
	l.w.Apply(fmt.Sprintf(`{apiVersion: apps/v1, kind: %s, metadata: {name: %[2]s-%[3]s, namespace: %[4]s, labels: {app: %[2]s, %[5]s: %[3]s},
  annotations: {deployment.kubernetes.io/revision: "%[6]d"}, ownerReferences: [{apiVersion: apps/v1, kind: %[7]s, name: %[2]s, uid: a}]}, %[8]s}`,
		kind, l.Name, hash, l.w.Namespace, l.hashLabel(), number, l.Kind, rest))
}

// Pod creates or updates the one pod of the template with this hash. It is ready unless it waits for a reason, such as CrashLoopBackOff.
func (l Workload) Pod(hash, waiting string, restarts int) {
	l.w.T.Helper()
	name, owner := l.Name+"-"+hash, "kind: "+l.Kind+", name: "+l.Name
	if l.hashLabel() != "controller-revision-hash" {
		owner = "kind: ReplicaSet, name: " + name
	}
	l.w.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s, namespace: %s, labels: {app: %s, %s: %s},
  ownerReferences: [{apiVersion: apps/v1, %s, uid: a}]}, spec: {containers: [{name: app, image: app}]}}`, name, l.w.Namespace, l.Name, l.hashLabel(), hash, owner))
	state, ready := "{running: {}}", metav1.ConditionTrue
	if waiting != "" {
		state, ready = "{waiting: {reason: "+waiting+"}}", metav1.ConditionFalse
	}
	status := l.w.toJSON(fmt.Sprintf(`status: {phase: Running, conditions: [{type: Ready, status: %q, lastTransitionTime: %q}],
  containerStatuses: [{name: app, ready: %t, restartCount: %d, state: %s}]}`, ready, time.Now().UTC().Format(time.RFC3339), waiting == "", restarts, state))
	_, err := l.w.Cluster.Clientset.CoreV1().Pods(l.w.Namespace).Patch(l.w.T.Context(), name, types.MergePatchType, status, metav1.PatchOptions{}, "status")
	l.w.Must(err)
}

// Create makes it outside any release.
func (l Workload) Create() {
	l.w.T.Helper()
	l.w.Apply(strings.Replace(l.Manifest(""), "metadata: {", "metadata: {namespace: "+l.w.Namespace+", ", 1))
}

// DeletePod deletes a pod. It has no node, and so goes at once.
func (w *World) DeletePod(name string) {
	w.T.Helper()
	w.Must(w.Cluster.Clientset.CoreV1().Pods(w.Namespace).Delete(w.T.Context(), name, metav1.DeleteOptions{}))
}
