package workload

import (
	"cmp"
	"strings"
	"testing"
	"time"
)

var start = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func at(second int) time.Time { return start.Add(time.Duration(second) * time.Second) }

// pod is a pod from before the soak, and ready unless its container has a fault.
func pod(name string, c Container) Pod {
	c.Name = "app"
	return Pod{Name: name, UID: name, Created: at(-60), Ready: c.Waiting == "" && !c.Unready, Containers: []Container{c}}
}

func well() Pod { return pod("a", Container{}) }

// during gives one list of pods from one second to another, and one that is well otherwise.
func during(from, to int, pods ...Pod) func(int) []Pod {
	return func(second int) []Pod {
		if second >= from && second < to {
			return pods
		}
		return []Pod{well()}
	}
}

// snapshot is a reading of a release whose Deployment has these pods. Those of the template "old" are of an earlier one.
func snapshot(pods ...Pod) Sample {
	w := Workload{Kind: Deployment, Name: "web", Desired: 1, Revision: "new"}
	for _, p := range pods {
		w.Pods = append(w.Pods, of(cmp.Or(p.Template, "new"), p))
	}
	charted := ManifestObject{APIVersion: "apps/v1", Kind: Deployment, Name: "web"}
	return Sample{Snapshot: Snapshot{Workloads: []Workload{w}}, Manifest: RevisionManifest{DeployedAt: at(-10), Objects: []ManifestObject{charted}}}
}

var soak = Span{Since: start}

func TestASoakTellsABrokenReleaseFromOrdinaryLife(t *testing.T) {
	const end = 900
	crashLoop := pod("b", Container{Restarts: 9, Waiting: CrashLoop, LastExit: at(1)})
	leaving := crashLoop
	leaving.Leaving = true
	for name, tc := range map[string]struct {
		pods func(second int) []Pod
		// story has the second at which each verdict begins. The first is Healthy unless it says otherwise.
		story map[int]Health
		cause string
	}{
		"pods that are well": {pods: during(0, 0)},
		"a crash 8 s after Ready": {
			pods: func(s int) []Pod {
				if s < 8 {
					return []Pod{well()}
				}
				return []Pod{pod("a", Container{Restarts: s / 8, Waiting: CrashLoop, LastExit: at(s)})}
			},
			story: map[int]Health{8: Doubtful, 16: Unhealthy},
			cause: "Deployment/web: container app of pod a keeps crashing, and is in CrashLoopBackOff",
		},
		"restarts that are never seen unready": {
			pods:  func(s int) []Pod { return []Pod{pod("a", Container{Restarts: 5 + s/8})} },
			story: map[int]Health{8: Doubtful, 24: Unhealthy},
			cause: "has restarted 3 times",
		},
		"a new pod that crashed before we first saw it": {
			pods:  during(10, 12, Pod{Name: "b", Created: at(2), Ready: true, Containers: []Container{{Restarts: 3, LastExit: at(9)}}}),
			story: map[int]Health{10: Unhealthy},
		},
		"a probe that fails for good": {
			pods:  during(10, end, well(), pod("b", Container{Unready: true})),
			story: map[int]Health{10: Doubtful, 310: Unhealthy},
			cause: "pod b is running but not ready, and has been unwell for 5 minutes",
		},
		"an image that cannot be pulled": {
			pods:  during(10, end, pod("b", Container{Waiting: "ImagePullBackOff"})),
			story: map[int]Health{10: Doubtful, 310: Unhealthy},
			cause: "ImagePullBackOff",
		},
		"a probe that fails for a while": {
			pods:  during(10, 200, pod("a", Container{Unready: true})),
			story: map[int]Health{10: Doubtful, 200: Healthy},
		},
		"one restart": {
			pods:  during(10, end, pod("a", Container{Restarts: 1, LastExit: at(9)})),
			story: map[int]Health{10: Doubtful, 70: Healthy},
		},
		"one restart before the first look": {
			pods:  during(0, end, pod("a", Container{Restarts: 7, LastExit: at(2)})),
			story: map[int]Health{0: Doubtful, 62: Healthy},
		},
		"restarts from before the soak": {pods: during(0, end, pod("a", Container{Restarts: 40, LastExit: at(-5)}))},
		"a pod that is leaving":         {pods: during(0, end, well(), leaving)},
		"an old pod that a rollout will replace": {
			pods:  during(0, 100, of("old", crashLoop), Pod{Name: "new", Created: at(-1), Ready: true}),
			story: map[int]Health{0: Doubtful, 100: Healthy},
		},
		"a rollout that stops halfway": {
			pods:  during(0, end, of("old", crashLoop), well()),
			story: map[int]Health{0: Doubtful, 290: Stuck},
			cause: "does not have its template on all of its pods",
		},
		"a new pod that never starts, beside one that has": {
			pods:  during(0, end, well(), Pod{Name: "b", Created: at(0)}),
			story: map[int]Health{0: Doubtful, 300: Stuck},
			cause: "pod b has not been ready",
		},
		"a pod that had lost its node before the change": {
			pods: during(0, end, well(), Pod{Name: "b", Created: at(-600)}),
		},
		"a drain that leaves no pod for a while": {pods: during(10, 30), story: map[int]Health{10: Doubtful, 30: Healthy}},
		"a volume that takes long to attach": {
			pods:  during(10, 500, pod("b", Container{Waiting: "ContainerCreating"})),
			story: map[int]Health{10: Doubtful, 240: Stuck, 500: Healthy},
		},
		"a further pod that never finds a node": {
			pods:  during(10, end, well(), Pod{Name: "b", Created: at(10)}),
			story: map[int]Health{10: Doubtful, 310: Healthy},
		},
		"an only pod that never finds a node": {
			pods:  during(10, end, Pod{Name: "b", Created: at(10)}),
			story: map[int]Health{10: Doubtful, 310: Stuck},
			cause: "Deployment/web: pod b has not been ready",
		},
	} {
		t.Run(name, func(t *testing.T) {
			var m Monitor
			var got SoakResult
			want := Healthy
			for second := 0; second < end; second += 2 {
				if next, changes := tc.story[second]; changes {
					want = next
				}
				if got = m.Observe(snapshot(tc.pods(second)...), soak, at(second)); got.Health != want {
					t.Fatalf("after %d s: got %+v, want health %d", second, got, want)
				}
			}
			if !strings.Contains(got.Cause, tc.cause) || (got.Cause == "") != (want == Healthy) {
				t.Errorf("the cause is %q, want %q", got.Cause, tc.cause)
			}
		})
	}
}

func TestANewSoakForgetsTheLastOne(t *testing.T) {
	var m Monitor
	m.Observe(snapshot(well()), soak, at(1))
	restarted := snapshot(pod("a", Container{Restarts: 3, LastExit: at(5)}))
	if got := m.Observe(restarted, soak, at(6)); got.Health != Unhealthy {
		t.Fatalf("the first soak: %+v", got)
	}
	if got := m.Observe(restarted, Span{Since: at(10)}, at(11)); got.Health != Healthy {
		t.Errorf("the second soak: %+v", got)
	}
}

func TestAWorkloadThatSomebodyHasStoppedProvesNothing(t *testing.T) {
	for cause, stop := range map[string]func(*Sample){
		"scaled to zero": func(r *Sample) { r.Workloads[0].Desired = 0 },
		"deleted":        func(r *Sample) { r.Workloads = nil },
		"been deleted":   func(r *Sample) { r.Workloads, r.Manifest = nil, RevisionManifest{Unread: true} },
	} {
		var m Monitor
		r := snapshot(well())
		m.Observe(r, soak, at(1))
		stop(&r)
		if got := m.Observe(r, soak, at(2)); got.Health != Stuck || !got.WellSince.IsZero() || !strings.Contains(got.Cause, cause) {
			t.Errorf("%s: %+v", cause, got)
		}
	}
}

func TestAReleaseIsWellSinceItsLastWorkloadHasHadAReadyPod(t *testing.T) {
	r := snapshot(Pod{Name: "a", Ready: true, ReadyChanged: at(5)}, Pod{Name: "b", Ready: true, ReadyChanged: at(30)})
	r.Workloads = append(r.Workloads,
		Workload{Kind: StatefulSet, Name: "db", Desired: 1, Pods: []Pod{{Ready: true, ReadyChanged: at(20)}}}, Workload{Kind: DaemonSet, Name: "unused"})
	if got := new(Monitor).Observe(r, soak, at(40)); got.Health != Healthy || !got.WellSince.Equal(at(20)) {
		t.Errorf("%+v", got)
	}
}

func TestACauseIsSafeToShow(t *testing.T) {
	got := new(Monitor).Observe(snapshot(pod("a", Container{Waiting: "\x1b[2J<!here>"})), soak, start)
	if got.Cause == "" || strings.ContainsAny(got.Cause, "\x1b<") {
		t.Errorf("%q", got.Cause)
	}
}
