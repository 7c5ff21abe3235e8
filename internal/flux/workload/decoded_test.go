package workload

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"
)

func decode(t *testing.T, manifest string) *PodObject {
	t.Helper()
	var o PodObject
	if err := yaml.Unmarshal([]byte(manifest), &o); err != nil {
		t.Fatal(err)
	}
	return &o
}

func TestAPodIsReadAsTheKubeletReportsIt(t *testing.T) {
	for manifest, want := range map[string]Pod{
		`status: {phase: Failed, reason: Evicted}`:                           {Leaving: true},
		`status: {phase: Succeeded}`:                                         {Leaving: true},
		`metadata: {deletionTimestamp: "2026-01-01T00:00:00Z"}`:              {Leaving: true},
		`status: {conditions: [{type: DisruptionTarget, status: "True"}]}`:   {Leaving: true},
		`status: {conditions: [{type: Ready, status: "True"}]}`:              {Ready: true},
		`metadata: {labels: {controller-revision-hash: abc}}`:                {Template: "abc"},
		`status: {phase: Pending, initContainerStatuses: [{started: true}]}`: {Containers: []Container{{}}},
		`status: {phase: Running, containerStatuses: [{started: false}]}`:    {Containers: []Container{{}}},
		`status: {phase: Running, containerStatuses: [{started: true}]}`:     {Containers: []Container{{Unready: true}}},
		`status: {containerStatuses: [{restartCount: 2, state: {waiting: {reason: CrashLoopBackOff}},
			lastState: {terminated: {finishedAt: "2026-01-01T00:00:00Z"}}}]}`: {Containers: []Container{{Restarts: 2, Waiting: CrashLoop, LastExit: start}}},
	} {
		if diff := cmp.Diff(want, decode(t, manifest).Pod()); diff != "" {
			t.Errorf("%s:\n%s", manifest, diff)
		}
	}
}

func TestAWorkloadOwnsOnlyItsOwnPods(t *testing.T) {
	for _, tc := range []struct {
		kind, owner string
		want        bool
	}{
		{"Deployment", "{kind: ReplicaSet, name: web-abc}", true},
		{"Deployment", "{kind: ReplicaSet, name: web-worker-abc}", false},
		{"Deployment", "{kind: Job, name: web}", false},
		{"StatefulSet", "{kind: StatefulSet, name: web}", true},
		{"DaemonSet", "{kind: StatefulSet, name: web}", false},
	} {
		w := Workload{Kind: tc.kind, Name: "web"}
		if got := decode(t, "metadata: {labels: {pod-template-hash: abc}, ownerReferences: ["+tc.owner+"]}").Owner() == w.ID(); got != tc.want {
			t.Errorf("%s owns a pod of %s: %t", tc.kind, tc.owner, got)
		}
	}
}

func TestAContainerReadsItsEnvironmentAndItsSubPathsOnce(t *testing.T) {
	pod := decode(t, `
spec:
  volumes: [{name: whole, secret: {secretName: live}}, {name: file, secret: {secretName: frozen}}, {name: many, projected: {sources: [{configMap: {name: part}}]}}]
  initContainers: [{name: done, envFrom: [{secretRef: {name: setup}}]}]
  containers:
  - name: app
    envFrom: [{configMapRef: {name: env}}]
    env: [{name: A, value: a}, {name: B, valueFrom: {secretKeyRef: {name: db, key: password}}}]
    volumeMounts: [{name: whole}, {name: file, subPath: a}, {name: many, subPath: b}]
status:
  initContainerStatuses: [{name: done, state: {terminated: {}}}]
  containerStatuses: [{name: app, state: {running: {startedAt: "2026-01-01T00:00:00Z"}}}]`).Pod()
	inputs, readAt := (&Workload{Namespace: "apps", Pods: []Pod{pod}}).Inputs()
	const want = "[{{ConfigMap apps env} } {{Secret apps frozen} a} {{ConfigMap apps part} b} {{Secret apps db} password}]"
	var got []string
	for _, in := range inputs {
		got = append(got, "{{"+in.Kind+" "+in.Namespace+" "+in.Name+"} "+in.Key+"}")
	}
	if fmt.Sprint(got) != want || !readAt[inputs[0]].Equal(start) {
		t.Errorf("got %v, read at %v", got, readAt[inputs[0]])
	}
}
