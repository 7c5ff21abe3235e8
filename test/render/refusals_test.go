// Package render_test holds what diff --render says that the API server refuses against a real one.
package render_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/values-watcher/values-watcher/internal/command/render/objects"
	"github.com/values-watcher/values-watcher/test/cluster"
)

const (
	pod        = `template: {metadata: {labels: {a: b, c: d}}, spec: {containers: [{name: c, image: i}]}}`
	selected   = `selector: {matchLabels: {a: b}}, ` + pod
	claim      = `accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}`
	deployment = `apps/v1 Deployment spec: {replicas: 1, ` + selected + `}`
	stateful   = `apps/v1 StatefulSet spec: {serviceName: s, volumeClaimTemplates: [{metadata: {name: v}, spec: {` + claim + `}}], ` + selected + `}`
	job        = `batch/v1 Job spec: {parallelism: 1, template: {spec: {restartPolicy: Never, containers: [{name: c, image: i}]}}}`
	service    = `v1 Service spec: {type: ClusterIP, ports: [{port: 80}]}`
	volume     = `v1 PersistentVolumeClaim spec: {storageClassName: s, ` + claim + `}`
	binding    = `rbac.authorization.k8s.io/v1 RoleBinding roleRef: {kind: Role, name: r}`
	class      = `storage.k8s.io/v1 StorageClass provisioner: a, parameters: {k: v}`
)

func TestOnlyWhatTheAPIServerRefusesIsCalledInvalid(t *testing.T) {
	c, err := cluster.Start(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Stop)
	// Each is an object, and a text in it with what an update puts in its place.
	for i, update := range [][3]string{
		{deployment, "matchLabels: {a: b}", "matchLabels: {c: d}"},
		{deployment, "matchLabels: {a: b}", "matchLabels: {a: b}, matchExpressions: []"},
		{deployment, "labels: {a: b,", "labels: {a: x,"},
		{deployment, "c: d", "c: 'd e'"},
		{deployment, "c: d", "c: 1.1"},
		{deployment, "namespace: default", "namespace: default, annotations: {a: 1}"},
		{deployment, "replicas: 1", "replicas: -1"},
		{deployment, "replicas: 1", "replicas: '2'"},
		{deployment, "replicas: 1", "replicas: null"},
		{deployment, "replicas: 1", "replcias: 1"},
		{deployment, "image: i", "image: j"},
		{deployment, "image: i", "image: ''"},
		{deployment, "image: i", "image: i, imagePullPolicy: always"},
		{deployment, "image: i", "image: i, env: [{name: A, value: 1}]"},
		{deployment, "image: i", "image: i, resources: {limits: {memory: 1GB}}"},
		{deployment, "image: i", "image: i, resources: {limits: {cpu: 1}, requests: {cpu: 1001m}}"},
		{deployment, "image: i", "image: i, resources: {limits: {cpu: 0.5}, requests: {cpu: 500m}}"},
		{`apps/v1 DaemonSet spec: {` + selected + `}`, "matchLabels: {a: b}", "matchLabels: {c: d}"},
		{stateful, "2Gi", "3Gi"},
		{stateful, "2Gi", "2048Mi"},
		{stateful, "accessModes", "volumeMode: Filesystem, accessModes"},
		{stateful, "{name: v}", "{name: v, labels: {a: b}}"},
		{stateful, "serviceName: s", "serviceName: t"},
		{stateful, "serviceName: s", "serviceName: s, podManagementPolicy: Parallel"},
		{stateful, "serviceName: s", "serviceName: s, podManagementPolicy: OrderedReady"},
		{stateful, "image: i", "image: j"},
		{job, "image: i", "image: j"},
		{job, "parallelism: 1", "parallelism: 2"},
		{service, "type: ClusterIP", "clusterIP: None"},
		{service, "type: ClusterIP", "clusterIP: ''"},
		{service, "ClusterIP", "NodePort"},
		{service, "ClusterIP", "Nodeport"},
		{service, "80", "80000"},
		{`v1 Service spec: {clusterIP: None}`, "clusterIP: None", "type: ExternalName, externalName: a"},
		{volume, "2Gi", "1Gi"},
		{volume, "Once", "Many"},
		{volume, "storageClassName: s", "storageClassName: t"},
		{volume, "storageClassName: s", "storageClassName: s, volumeMode: Block"},
		{`v1 Secret data: {a: YQ==}`, " data", " type: Opaque, data"},
		{`v1 Secret data: {a: YQ==}`, " data", " type: other, data"},
		{`v1 Secret data: {a: YQ==}`, "YQ==", "a-b"},
		{`v1 ConfigMap immutable: true, data: {a: b}`, "a: b", "a: c"},
		{`v1 ConfigMap immutable: false, data: {a: b}`, "false, data: {a: b", "true, data: {a: c"},
		{`v1 ConfigMap data: {a: b}`, "a: b", "a: true"},
		{`v1 ConfigMap data: {a: b}`, "name: o", "name: Not_Valid"},
		{binding, "name: r", "name: s"},
		{binding, "name: r", "name: r, apiGroup: rbac.authorization.k8s.io"},
		{binding, "name: o", "name: Any:Name"},
		{class, "k: v", "k: w"},
		{class, "provisioner: a", "provisioner: a, reclaimPolicy: Retain"},
		{class, "provisioner: a", "provisioner: a, volumeBindingMode: Immediate"},
		{`networking.k8s.io/v1 IngressClass spec: {controller: a.b/c}`, "a.b/c", "a.b/d"},
		{`scheduling.k8s.io/v1 PriorityClass value: 1`, "value: 1", "value: 2"},
	} {
		words := strings.SplitN(update[0], " ", 3)
		manifest := fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: o%d, namespace: default}, %s}", words[0], words[1], i, words[2])
		old, next := parse(t, manifest), parse(t, strings.Replace(manifest, update[1], update[2], 1))
		if err := apply(t, c, &old.Unstructured); err != nil {
			t.Fatalf("%s: %v", manifest, err)
		}
		foretold := slices.Concat(next.Faults(), next.UnknownFields(), objects.Immutable(old, next))
		if refusal := apply(t, c, &next.Unstructured); (refusal != nil) != (len(foretold) > 0) {
			t.Errorf("a %s with %s: foretold %q, and the API server says: %v", words[1], update[2], foretold, refusal)
		}
	}
}

func parse(t *testing.T, manifest string) *objects.Object {
	t.Helper()
	all, err := new(objects.Parser).Parse(map[string]string{"manifest": manifest}, objects.Combined)
	if err != nil {
		t.Fatal(err)
	}
	return all[0]
}

func apply(t *testing.T, c *cluster.Cluster, object *unstructured.Unstructured) error {
	t.Helper()
	manifest, err := yaml.Marshal(object.Object)
	if err != nil {
		t.Fatal(err)
	}
	return c.Apply(t.Context(), manifest)
}
