package explain_test

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/values-watcher/values-watcher/test/cluster"
	"github.com/values-watcher/values-watcher/test/harness"
)

// How a container reads the key conf of the chart's web-conf. Each closes the container, and may add volumes.
const (
	confVolume     = "volumes: [{name: conf, configMap: {name: web-conf}}]"
	readsBySubPath = "volumeMounts: [{name: conf, mountPath: /etc/conf, subPath: conf}]}], " + confVolume
	readsByVolume  = "volumeMounts: [{name: conf, mountPath: /etc/app}]}], " + confVolume
	readsSecret    = "envFrom: [{secretRef: {name: web-conf}}]}]"
)

// workloadChart is one rendering of a chart with a workload called web, and its configuration.
type workloadChart struct {
	kind, spec, image, reads string
	conf, version            string
	checksum                 bool
}

func (c workloadChart) workloadKind() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: "apps", Version: "v1", Kind: cmp.Or(c.kind, "Deployment")}
}

func (c workloadChart) podSpec() string {
	return fmt.Sprintf("{containers: [{name: app, image: %s, %s}", cmp.Or(c.image, "one"), cmp.Or(c.reads, "}]"))
}

func (c workloadChart) manifest(namespace string) string {
	labels := fmt.Sprintf("{helm.sh/chart: app-%s, helm.toolkit.fluxcd.io/name: web, helm.toolkit.fluxcd.io/namespace: %s}", cmp.Or(c.version, "1"), namespace)
	kind, conf, checksum := "ConfigMap", cmp.Or(c.conf, "one"), "none"
	if c.checksum {
		checksum = conf
	}
	if c.reads == readsSecret {
		kind, conf = "Secret", base64.StdEncoding.EncodeToString([]byte(conf))
	}
	return fmt.Sprintf(`---
apiVersion: v1
kind: %[2]s
metadata: {name: web-conf, labels: %[1]s}
data: {conf: %[3]s}
---
apiVersion: apps/v1
kind: %[4]s
metadata: {name: web, labels: %[1]s}
spec: {selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}, annotations: {checksum: %[5]s}}, spec: %[6]s}, %[7]s}
`, labels, kind, conf, c.workloadKind().Kind, checksum, c.podSpec(), c.spec)
}

// helmPlayer plays Helm, the workload's controller and the kubelet, in the recent past. Each step takes a minute.
type helmPlayer struct {
	pipeline
	chart    workloadChart
	revision int
	now      time.Time
}

// install has Flux install web, and then takes over from it with a chart that has one pod.
func (p pipeline) install(chart workloadChart, patches ...string) *helmPlayer {
	p.T.Helper()
	p.installed("web", patches...)
	p.leaveUnattended()
	p.Apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: " + p.Namespace + "}}")
	h := &helmPlayer{pipeline: p, now: time.Now().Add(-time.Hour)}
	h.upgrade(chart)
	h.runs("web", "a")
	return h
}

func (h *helmPlayer) step() string {
	h.now = h.now.Add(time.Minute)
	return stamp(h.now)
}

// upgrade applies a chart and records it. The pods stay as they are.
func (h *helmPlayer) upgrade(chart workloadChart) {
	h.T.Helper()
	at, manifest := h.step(), chart.manifest(h.Namespace)
	objects, err := cluster.Parse([]byte(manifest))
	h.Must(err)
	for _, obj := range objects {
		h.applyAsHelm(obj)
	}
	if h.revision > 0 {
		h.labelRevision("superseded")
	}
	h.chart, h.revision = chart, h.revision+1
	h.StoreRevision("web", h.revision, fmt.Sprintf(`{"name": "web", "namespace": %q, "version": %d, "manifest": %q,
		"info": {"status": "deployed", "last_deployed": %q}, "chart": {"metadata": {"name": "echo", "version": "1.0.0"}}}`, h.Namespace, h.revision, manifest, at))
	h.labelRevision("deployed")

	web := h.Existing(schema.GroupVersionKind{Group: "helm.toolkit.fluxcd.io", Version: h.Version, Kind: "HelmRelease"}, "web")
	history, _, _ := unstructured.NestedSlice(web.Get().Object, "status", "history")
	latest, _ := history[0].(map[string]any)
	latest["version"], latest["lastDeployed"] = h.revision, at
	h.PatchStatus("web", "status: {history: ["+h.encode(latest)+"]}")
	h.reports("web", "replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1")
}

func (h *helmPlayer) encode(value any) string {
	encoded, err := json.Marshal(value)
	h.Must(err)
	return string(encoded)
}

// applyAsHelm applies an object, and dates a write that changed it back to the player's time.
func (h *helmPlayer) applyAsHelm(obj *unstructured.Unstructured) {
	h.T.Helper()
	obj.SetNamespace(h.Namespace)
	h.Must(h.Cluster.Client.Apply(h.T.Context(), client.ApplyConfigurationFromUnstructured(obj), client.FieldOwner("helm-controller"), client.ForceOwnership))
	writers := obj.GetManagedFields()
	for i, writer := range writers {
		if writer.Time.After(h.now) {
			writers[i].Time = new(metav1.NewTime(h.now))
		}
	}
	obj.SetManagedFields(writers)
	h.Must(h.Cluster.Client.Update(h.T.Context(), obj))
}

func (h *helmPlayer) labelRevision(status string) {
	h.PatchSource(fmt.Sprintf("Secret/sh.helm.release.v1.web.v%d", h.revision), fmt.Sprintf("metadata: {labels: {status: %s, version: '%d'}}", status, h.revision))
}

func (h *helmPlayer) workload(name string) harness.Foreign {
	return h.Existing(h.chart.workloadKind(), name)
}

func (h *helmPlayer) reports(workload, fields string) {
	h.workload(workload).SetStatus("{observedGeneration: $GENERATION, " + fields + "}")
}

func (h *helmPlayer) deleteWorkload() {
	h.workload("web").Delete()
	h.stopPods()
}

func (h *helmPlayer) stopPods() {
	h.T.Helper()
	h.Must(h.Cluster.Clientset.CoreV1().Pods(h.Namespace).DeleteCollection(h.T.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
}

// runs replaces all pods by one that is ready, and has the template of this hash.
func (h *helmPlayer) runs(workload, hash string) {
	h.T.Helper()
	h.stopPods()
	h.startPod(workload, hash, 0, "")
	h.reports(workload, fmt.Sprintf("replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1, currentRevision: web-%[1]s, updateRevision: web-%[1]s", hash))
}

// startPod starts a pod, whose container waits for a reason unless that is "".
func (h *helmPlayer) startPod(workload, hash string, ordinal int, waiting string) {
	h.T.Helper()
	name, label := fmt.Sprintf("%s-%s-%d", workload, hash, ordinal), "pod-template-hash: "+hash
	owner := "kind: ReplicaSet, name: " + workload + "-" + hash
	if h.chart.kind == "StatefulSet" {
		name, label, owner = fmt.Sprintf("web-%d", ordinal), "controller-revision-hash: web-"+hash, "kind: StatefulSet, name: web"
	}
	h.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s, namespace: %s, labels: {app: %s, %s},
		ownerReferences: [{apiVersion: apps/v1, %s, uid: a, controller: true}]}, spec: %s}`, name, h.Namespace, workload, label, owner, h.chart.podSpec()))
	at := h.step()
	ready, state := "True", fmt.Sprintf("ready: true, started: true, state: {running: {startedAt: %q}}", at)
	if waiting != "" {
		ready, state, at = "False", "state: {waiting: {reason: "+waiting+"}}", stamp(time.Now())
	}
	h.Existing(schema.GroupVersionKind{Version: "v1", Kind: "Pod"}, name).SetStatus(fmt.Sprintf(
		"{phase: Running, startTime: %[1]q, conditions: [{type: Ready, status: %[2]q, lastTransitionTime: %[1]q}], containerStatuses: [{name: app, %[3]s}]}", at, ready, state))
}

func TestAReleaseWhoseWorkloadIsDeletedIsNotDelivered(t *testing.T) {
	h := newPipeline(t).install(workloadChart{})
	h.isDelivered()

	h.deleteWorkload()
	h.isBroken("pods", "WorkloadMissing", "Deployment/web")

	h.upgrade(h.chart)
	h.runs("web", "a")
	h.isDelivered()
}

func TestAReleaseThatIsScaledToZeroIsDelivered(t *testing.T) {
	h := newPipeline(t).install(workloadChart{reads: readsBySubPath})
	h.upgrade(workloadChart{reads: readsBySubPath, conf: "two"})

	h.workload("web").Patch("spec: {replicas: 0}")
	h.stopPods()
	h.reports("web", "replicas: 0")

	h.isDelivered()
}

func TestWaitWaitsForAPodThatStartsAndFailsForOneThatCrashes(t *testing.T) {
	h := newPipeline(t).install(workloadChart{})
	h.upgrade(workloadChart{image: "two"})
	h.stopPods()
	h.startPod("web", "b", 0, "ContainerCreating")
	h.reports("web", "replicas: 1, updatedReplicas: 1")
	h.awaitLink("pods", "pending")

	h.startPod("web", "b", 0, "CrashLoopBackOff")
	h.isBroken("pods", "WorkloadUnhealthy", "CrashLoopBackOff")

	end := h.waiting("web")
	h.runs("web", "b")
	end(0)
}

func TestAValueIsNotDeliveredWhilePodsKeepTheChartsOldConfiguration(t *testing.T) {
	t.Parallel()
	for name, reads := range map[string]string{"by subPath": readsBySubPath, "from a Secret": readsSecret} {
		t.Run(name, func(t *testing.T) {
			h := newPipeline(t).install(workloadChart{reads: reads})
			h.upgrade(workloadChart{reads: reads, conf: password})
			h.upgrade(workloadChart{reads: reads, conf: password, version: "2"})
			h.isBroken("pods", "PodsOutdated", "web-conf")

			h.runs("web", "a")
			h.isDelivered()
		})
	}
}

func TestPodsThatHaveTheChartsConfigurationAreNotOutdated(t *testing.T) {
	t.Parallel()
	for name, charts := range map[string][]workloadChart{
		"in a volume":   {{reads: readsByVolume}, {reads: readsByVolume, conf: "two"}},
		"by a checksum": {{reads: readsBySubPath, checksum: true}, {reads: readsBySubPath, checksum: true, conf: "two"}},
	} {
		t.Run(name, func(t *testing.T) {
			h := newPipeline(t).install(charts[0])
			for _, chart := range charts[1:] {
				if h.upgrade(chart); chart.checksum {
					h.runs("web", "b")
				}
			}
			h.isDelivered()
		})
	}
}

func TestATemplateThatPodsAreKeptFromIsNotDelivered(t *testing.T) {
	h := newPipeline(t).install(workloadChart{kind: "StatefulSet"})
	h.upgrade(workloadChart{kind: "StatefulSet", spec: "replicas: 2, updateStrategy: {rollingUpdate: {partition: 1}}", image: "two"})
	h.startPod("web", "b", 1, "")
	h.reports("web", "replicas: 2, readyReplicas: 2, updatedReplicas: 1, currentRevision: web-a, updateRevision: web-b")
	h.isBroken("pods", "PodsOutdated", "StatefulSet/web")

	h.upgrade(workloadChart{kind: "StatefulSet", image: "two"})
	h.runs("web", "b")
	h.isDelivered()
}

func TestAReleaseUnderFlaggerIsDeliveredOnceItIsPromoted(t *testing.T) {
	h := newPipeline(t).install(workloadChart{})
	canary := h.Foreign(harness.FlaggerCanary, "web", "spec: {targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}")
	verdict := func(phase, promoted string) {
		canary.SetStatus(fmt.Sprintf("{phase: %[1]s, lastTransitionTime: %[3]q, conditions: [{type: Promoted, status: %[2]q, reason: %[1]s, lastUpdateTime: %[3]q}]}",
			phase, promoted, h.step()))
	}
	verdict("Progressing", "Unknown")
	h.Apply(fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web-primary, namespace: %s, labels: {app: web-primary}},
		spec: {selector: {matchLabels: {app: web-primary}}, template: {metadata: {labels: {app: web-primary}, annotations: {checksum: none}}, spec: %s}}}`,
		h.Namespace, h.chart.podSpec()))
	h.workload("web-primary").Patch(canary.Owns())
	h.workload("web").Patch("spec: {replicas: 0}")
	h.reports("web", "replicas: 0")
	h.runs("web-primary", "a")
	h.awaitLink("pods", "pending")

	verdict("Succeeded", "True")
	h.isDelivered()

	h.upgrade(workloadChart{image: "two"})
	h.reports("web", "replicas: 0")
	verdict("Failed", "False")
	h.exits(2, "", "Flagger")
}
