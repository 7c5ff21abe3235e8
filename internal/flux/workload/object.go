package workload

import (
	"cmp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// maxContainers is how many containers of one pod we keep.
const maxContainers = 32

// Object is the part of a Deployment's, StatefulSet's or DaemonSet's JSON that we decode.
type Object struct {
	Metadata struct {
		Name              string `json:"name"`
		Namespace         string `json:"namespace"`
		DeletionTimestamp string `json:"deletionTimestamp"`
	} `json:"metadata"`
	Spec struct {
		Replicas int                   `json:"replicas"`
		Selector *metav1.LabelSelector `json:"selector"`
	} `json:"spec"`
	Status struct {
		DesiredNumberScheduled int `json:"desiredNumberScheduled"`
		ReadyReplicas          int `json:"readyReplicas"`
		NumberReady            int `json:"numberReady"`
	} `json:"status"`
}

// Workload returns the object as a workload of this kind, with no pods yet.
func (o *Object) Workload(kind string) Workload {
	return Workload{
		Kind: kind, Namespace: o.Metadata.Namespace, Name: o.Metadata.Name,
		Desired: max(o.Spec.Replicas, o.Status.DesiredNumberScheduled), Ready: max(o.Status.ReadyReplicas, o.Status.NumberReady),
	}
}

// PodObject is the part of a pod's JSON that we decode.
type PodObject struct {
	Metadata struct {
		Name              string    `json:"name"`
		UID               string    `json:"uid"`
		CreationTimestamp time.Time `json:"creationTimestamp"`
		DeletionTimestamp string    `json:"deletionTimestamp"`
		Labels            struct {
			TemplateHash string `json:"pod-template-hash"`
			RevisionHash string `json:"controller-revision-hash"`
		} `json:"labels"`
		OwnerReferences []owner `json:"ownerReferences"`
	} `json:"metadata"`
	Spec   podSpec `json:"spec"`
	Status struct {
		Phase                 string            `json:"phase"`
		Conditions            []podCondition    `json:"conditions"`
		InitContainerStatuses []containerStatus `json:"initContainerStatuses"`
		ContainerStatuses     []containerStatus `json:"containerStatuses"`
	} `json:"status"`
}

type owner struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

type podCondition struct {
	Type               string    `json:"type"`
	Status             string    `json:"status"`
	LastTransitionTime time.Time `json:"lastTransitionTime"`
}

type containerStatus struct {
	Name         string `json:"name"`
	Ready        bool   `json:"ready"`
	Started      bool   `json:"started"`
	RestartCount int    `json:"restartCount"`
	State        struct {
		Waiting struct {
			Reason string `json:"reason"`
		} `json:"waiting"`
		Running struct {
			StartedAt time.Time `json:"startedAt"`
		} `json:"running"`
	} `json:"state"`
	LastState struct {
		Terminated struct {
			FinishedAt time.Time `json:"finishedAt"`
		} `json:"terminated"`
	} `json:"lastState"`
}

// Owns reports whether the pod is the workload's own. Its selector may also match those of a Job, or of another workload.
func (w *Workload) Owns(o *PodObject) bool {
	return slices.ContainsFunc(o.Metadata.OwnerReferences, func(ref owner) bool {
		if w.Kind != "Deployment" {
			return ref == owner{w.Kind, w.Name}
		}
		// A Deployment names each of its ReplicaSets after itself and the hash of the template.
		return ref.Kind == "ReplicaSet" && strings.TrimSuffix(ref.Name, "-"+o.Metadata.Labels.TemplateHash) == w.Name
	})
}

// Pod keeps what a verdict needs and drops the rest.
func (o *PodObject) Pod() Pod {
	m, status := &o.Metadata, &o.Status
	finished := status.Phase == "Succeeded" || status.Phase == "Failed"
	pod := Pod{
		Name: m.Name, UID: m.UID, Created: m.CreationTimestamp,
		Template: cmp.Or(m.Labels.TemplateHash, m.Labels.RevisionHash),
		Leaving:  finished || m.DeletionTimestamp != "",
	}
	for _, c := range status.Conditions {
		switch c.Type {
		case "Ready":
			pod.Ready, pod.ReadyChanged = c.Status == "True", c.LastTransitionTime
		case "DisruptionTarget":
			pod.Leaving = pod.Leaving || c.Status == "True"
		}
	}
	statuses := slices.Concat(status.ContainerStatuses, status.InitContainerStatuses)
	for _, c := range statuses[:min(len(statuses), maxContainers)] {
		pod.Containers = append(pod.Containers, Container{
			Name: text.Clip(c.Name), Restarts: c.RestartCount, LastExit: c.LastState.Terminated.FinishedAt,
			Waiting: text.Clip(c.State.Waiting.Reason), Started: c.State.Running.StartedAt, Inputs: o.Spec.inputsOf(c.Name),
			// While a pod is Pending, an init container runs without being ready.
			Unready: c.Started && !c.Ready && status.Phase == "Running",
		})
	}
	return pod
}
