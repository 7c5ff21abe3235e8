package simulation

import (
	"strings"
	"time"

	"github.com/values-watcher/values-watcher/internal/flux/workload"
)

// Scale does what kubectl scale does, to 0 or 1.
func (w *World) Scale(name string, replicas int) {
	r := w.releases[name]
	r.scaledToZero, r.scaledAt = replicas == 0, w.elapsed
}

// pods returns the one Deployment of a release, with one pod.
func (w *World) pods(r *helmRelease) workload.Sample {
	if r == nil || r.live.Digest == "" {
		return workload.Sample{}
	}
	container := workload.Container{Name: "app"}
	switch image := r.live.image(); {
	case strings.HasPrefix(image, imageCrashes):
		rollout, _ := r.live.Merged["rollout"].(float64)
		at, backOff := r.liveAt+time.Duration(rollout)*time.Second+firstCrash, 10*time.Second
		for crashes := 0; at <= w.elapsed; crashes++ {
			container.Restarts, container.LastExit, container.Waiting = crashes, epoch.Add(at), workload.CrashLoop
			at, backOff = at+backOff, min(2*backOff, 5*time.Minute)
		}
	case strings.HasPrefix(image, imageHangs):
		container.Waiting = "ImagePullBackOff"
	case r.hiccupAt > r.liveAt:
		container.Restarts, container.LastExit = 1, epoch.Add(r.hiccupAt)
	}
	pod := workload.Pod{
		Name: r.Name + "-0", UID: r.liveAt.String(), Created: epoch.Add(max(r.liveAt, r.scaledAt)), Template: r.live.image(),
		Ready: container.Waiting == "", Containers: []workload.Container{container},
	}
	deployment := workload.Workload{Kind: workload.Deployment, Namespace: r.Namespace, Name: r.Name}
	if !r.scaledToZero {
		deployment.Desired, deployment.Pods = 1, []workload.Pod{pod}
	}
	return workload.Sample{
		Snapshot: workload.Snapshot{Workloads: []workload.Workload{deployment}},
		Manifest: workload.RevisionManifest{Objects: []workload.ManifestObject{{APIVersion: "apps/v1", Kind: workload.Deployment, Namespace: r.Namespace, Name: r.Name}}},
	}
}
