package workload

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// maxContainers is how many containers of one pod we keep.
const maxContainers = 32

// PodObject is the part of a pod's JSON that we decode.
type PodObject struct {
	Metadata struct {
		Name              string         `json:"name"`
		Namespace         string         `json:"namespace"`
		UID               string         `json:"uid"`
		CreationTimestamp time.Time      `json:"creationTimestamp"`
		DeletionTimestamp string         `json:"deletionTimestamp"`
		Labels            revisionLabels `json:"labels"`
		OwnerReferences   []owner        `json:"ownerReferences"`
	} `json:"metadata"`
	Spec   podSpec `json:"spec"`
	Status struct {
		Phase                 string            `json:"phase"`
		Conditions            []condition       `json:"conditions"`
		InitContainerStatuses []containerStatus `json:"initContainerStatuses"`
		ContainerStatuses     []containerStatus `json:"containerStatuses"`
	} `json:"status"`
}

type owner struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

type condition struct {
	LastUpdateTime     time.Time `json:"lastUpdateTime"`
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

// revisionLabels name the template of a pod, a ReplicaSet or a ControllerRevision.
type revisionLabels struct {
	Deployment string `json:"pod-template-hash"`
	Rollout    string `json:"rollouts-pod-template-hash"`
	Other      string `json:"controller-revision-hash"`
}

func (l *revisionLabels) hash() string { return cmp.Or(l.Rollout, l.Deployment, l.Other) }

// Owner returns the workload whose pod it is, or zero. A workload's selector may also match the pods of a Job, or of another workload.
func (o *PodObject) Owner() ID {
	m := &o.Metadata
	for _, ref := range m.OwnerReferences {
		// A ReplicaSet is named after its workload and the hash of the template.
		name := strings.TrimSuffix(ref.Name, "-"+m.Labels.hash())
		switch {
		case ref.Kind == StatefulSet || ref.Kind == DaemonSet:
			return ID{ref.Kind, m.Namespace, ref.Name}
		case ref.Kind == "ReplicaSet" && m.Labels.Rollout != "":
			return ID{Rollout, m.Namespace, name}
		case ref.Kind == "ReplicaSet":
			return ID{Deployment, m.Namespace, name}
		}
	}
	return ID{}
}

// Pod keeps what a verdict needs and drops the rest.
func (o *PodObject) Pod() Pod {
	m, status := &o.Metadata, &o.Status
	finished := status.Phase == "Succeeded" || status.Phase == "Failed"
	pod := Pod{
		Name: m.Name, UID: m.UID, Created: m.CreationTimestamp,
		Template: m.Labels.hash(),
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
