// Package workload judges the pods of a release. Flux does not look at them
// again once the release is Ready. The package has no client: kube reads for it.
package workload

import (
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// Snapshot is what a release runs at one moment.
type Snapshot struct {
	Workloads []Workload
	// Truncated says that there were more workloads or pods than we keep.
	Truncated bool
}

// Workload is a Deployment, a StatefulSet or a DaemonSet.
type Workload struct {
	Kind, Namespace, Name string
	// Desired is how many pods it should have, and Ready how many its own status counts as ready.
	Desired, Ready int
	Pods           []Pod
}

// String returns the kind and the name, as safe text.
func (w *Workload) String() string { return text.Name(w.Kind + "/" + w.Name) }

// Pod is one pod that a workload owns.
type Pod struct {
	// UID tells a StatefulSet's pod from an earlier one of the same name.
	Name, UID string
	Created   time.Time
	// Template is the hash of the pod template that it was made from.
	Template string
	// Leaving says that it has finished, or is being deleted or evicted.
	Leaving bool
	Ready   bool
	// ReadyChanged is when Ready last changed, or zero.
	ReadyChanged time.Time
	// Containers includes the init containers. It is empty until a kubelet has the pod.
	Containers []Container
}

// Container is the status of one container.
type Container struct {
	Name     string
	Restarts int
	// LastExit is when it last stopped, or zero.
	LastExit time.Time
	// Waiting is the kubelet's reason for not running it, such as CrashLoopBackOff.
	Waiting string
	// Unready says that it has started, and fails its readiness probe.
	Unready bool
	// Started is zero unless it is running.
	Started time.Time
	Inputs  []Input
}

// CrashLoop is the kubelet's reason for a container that waits to be restarted.
const CrashLoop = "CrashLoopBackOff"

// fault says what is wrong with the container now. Starting up is no fault.
func (c *Container) fault() string {
	switch {
	case c.Waiting != "" && c.Waiting != "ContainerCreating" && c.Waiting != "PodInitializing":
		return "is in " + text.Name(c.Waiting)
	case c.Unready:
		return "is running but not ready"
	}
	return ""
}

// current returns the pods that stay. One that is leaving, or that a rollout is
// about to replace, says nothing about what the release runs now.
func (w *Workload) current() []Pod {
	var newest Pod
	for _, pod := range w.Pods {
		if !pod.Leaving && !pod.Created.Before(newest.Created) {
			newest = pod
		}
	}
	var pods []Pod
	for _, pod := range w.Pods {
		if !pod.Leaving && pod.Template == newest.Template {
			pods = append(pods, pod)
		}
	}
	return pods
}

// describe names a container, and says something of it.
func (w *Workload) describe(pod *Pod, c *Container, what string) string {
	return w.String() + ": container " + text.Name(c.Name) + " of pod " + text.Name(pod.Name) + " " + what
}

// down reports whether the workload should have a ready pod, and has none.
func (w *Workload) down() bool {
	return w.Desired > 0 && w.Ready == 0 && !slices.ContainsFunc(w.Pods, func(pod Pod) bool { return pod.Ready && !pod.Leaving })
}
