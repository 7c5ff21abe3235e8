// Package workload judges the pods of a release. Flux does not look at them
// again once the release is Ready. The package has no client: kube reads for it.
//
// A Snapshot is what a release runs, and a Manifest what Helm has applied. Judge compares
// them at one moment, and a Monitor follows those judgements through a soak.
package workload

import (
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// The kinds of workload. Rollout is Argo's.
const (
	Deployment  = "Deployment"
	StatefulSet = "StatefulSet"
	DaemonSet   = "DaemonSet"
	Rollout     = "Rollout"
)

// Kinds returns them all.
func Kinds() []string { return []string{Deployment, StatefulSet, DaemonSet, Rollout} }

// ID names a workload.
type ID struct{ Kind, Namespace, Name string }

// Snapshot is what a release runs at one moment.
type Snapshot struct {
	Workloads []Workload
	// Truncated says that there were more workloads or pods than we keep.
	Truncated bool
	// Namespace is the only one that was read, or "" for all.
	Namespace string
	// RolloutsForbidden says that Argo's Rollouts may not be listed.
	RolloutsForbidden bool
}

// Workload is an object of one of the Kinds, with its pods.
type Workload struct {
	Kind, Namespace, Name string
	Generation            int64
	// Stale means that its status is about an earlier spec.
	Stale bool
	// Written is the last write to it, by anybody. Its controller writes with each step of a rollout.
	Written  time.Time
	Template Template
	// Revision is the hash that the pods of that template have, or "" if it is not known.
	Revision string
	// Desired is how many pods it should have. Its status counts Total pods, of which Updated have the template.
	Desired, Total, Updated int
	// CannotCreate means that the API server refuses its pods.
	CannotCreate bool
	// Strategy is nil if its controller replaces every old pod by itself.
	Strategy *Strategy
	Pods     []Pod
	// Truncated means that it has more pods than those.
	Truncated bool

	// Flagger is set for the target of a Canary, and Argo for a Rollout. HasRollout means that a Rollout's workloadRef names it.
	Flagger    *Flagger
	Argo       *Argo
	HasRollout bool
}

// Strategy is a way of updating a workload that leaves old pods running.
type Strategy struct {
	// Keeps is how many it leaves at most. CreatesNone means that not even a further pod gets the new template.
	Keeps       int
	CreatesNone bool
	Why, Remedy string
}

// allows reports whether a rollout is over with so many old pods left.
func (s *Strategy) allows(outdated int) bool { return outdated == 0 || s != nil && outdated <= s.Keeps }

// keepsAll reports whether the strategy leaves no place for a new pod.
func (s *Strategy) keepsAll(desired, outdated int) bool {
	mayKeepAll := s != nil && s.Keeps >= desired
	return mayKeepAll && (outdated >= desired || s.CreatesNone)
}

// ID returns its name.
func (w *Workload) ID() ID { return ID{w.Kind, w.Namespace, w.Name} }

// String returns the kind and the name, as safe text.
func (w *Workload) String() string { return w.ID().String() }

// String returns the kind and the name, as safe text.
func (id ID) String() string { return text.Name(id.Kind + "/" + id.Name) }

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
	Inputs  []StartupKey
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

// changedAt returns when the pod last turned ready or unready.
func (p *Pod) changedAt() time.Time { return latest(p.Created, p.ReadyChanged) }

// staying returns the pods that are not leaving.
func (w *Workload) staying() []Pod {
	return slices.DeleteFunc(slices.Clone(w.Pods), func(pod Pod) bool { return pod.Leaving })
}

// isMixed reports whether some pod may have an earlier template.
func (w *Workload) isMixed() bool {
	pods := w.staying()
	return w.Updated < w.Total || slices.ContainsFunc(pods, func(pod Pod) bool { return pod.Template != pods[0].Template })
}

// NeedsRevision reports whether only its ReplicaSets or ControllerRevisions can tell which pods have its template.
// A Deployment that counts none may have no ReplicaSet for it, as when it is paused.
func (w *Workload) NeedsRevision() bool {
	unknown := w.Revision == "" && !w.Stale
	hasOne := w.Kind == DaemonSet || w.Kind == Deployment && w.Updated > 0
	return unknown && hasOne && w.isMixed()
}

// cannotTellPods reports whether some pods have the template, and it is not known which.
func (w *Workload) cannotTellPods() bool { return w.NeedsRevision() && w.Updated > 0 }

// currentTest returns the test of whether a pod is known to have the workload's template.
func (w *Workload) currentTest() func(Pod) bool {
	allAre := w.Revision == "" && !w.isMixed()
	return func(pod Pod) bool {
		hasRevision := w.Revision != "" && pod.Template == w.Revision
		return !w.Stale && (allAre || hasRevision)
	}
}

// current returns the pods that stay, and pass that test.
func (w *Workload) current() []Pod {
	isCurrent := w.currentTest()
	return slices.DeleteFunc(w.staying(), func(pod Pod) bool { return !isCurrent(pod) })
}

// outdated counts the other pods that stay.
func (w *Workload) outdated() int { return len(w.staying()) - len(w.current()) }

// describe names a container, and says something of it.
func (w *Workload) describe(pod *Pod, c *Container, what string) string {
	return w.String() + ": container " + text.Name(c.Name) + " of pod " + text.Name(pod.Name) + " " + what
}
