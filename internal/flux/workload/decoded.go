package workload

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// Decoded is the part of a workload's JSON that we decode.
type Decoded struct {
	Metadata struct {
		Name              string            `json:"name"`
		Namespace         string            `json:"namespace"`
		Generation        int64             `json:"generation"`
		DeletionTimestamp string            `json:"deletionTimestamp"`
		Labels            map[string]string `json:"labels"`
		OwnerReferences   []owner           `json:"ownerReferences"`
		ManagedFields     []writer          `json:"managedFields"`
	} `json:"metadata"`
	Spec struct {
		Replicas       *int                  `json:"replicas"`
		Selector       *metav1.LabelSelector `json:"selector"`
		Template       json.RawMessage       `json:"template"`
		WorkloadRef    owner                 `json:"workloadRef"`
		Paused         bool                  `json:"paused"`
		UpdateStrategy struct {
			Type          string `json:"type"`
			RollingUpdate struct {
				Partition int `json:"partition"`
			} `json:"rollingUpdate"`
		} `json:"updateStrategy"`
	} `json:"spec"`
	Status struct {
		ObservedGeneration     generation  `json:"observedGeneration"`
		Replicas               int         `json:"replicas"`
		UpdatedReplicas        int         `json:"updatedReplicas"`
		UpdateRevision         string      `json:"updateRevision"`
		DesiredNumberScheduled int         `json:"desiredNumberScheduled"`
		CurrentNumberScheduled int         `json:"currentNumberScheduled"`
		UpdatedNumberScheduled int         `json:"updatedNumberScheduled"`
		Conditions             []condition `json:"conditions"`
		argoStatus
	} `json:"status"`
}

// generation is a number, which Argo writes as a string.
type generation int64

// UnmarshalJSON takes anything else for 0.
func (g *generation) UnmarshalJSON(data []byte) error {
	number, _ := strconv.ParseInt(string(bytes.Trim(data, `"`)), 10, 64)
	*g = generation(number)
	return nil
}

// IsPrimary reports whether Flagger has made the object.
func (o *Decoded) IsPrimary() bool {
	return slices.ContainsFunc(o.Metadata.OwnerReferences, func(ref owner) bool { return ref.Kind == "Canary" })
}

// Workload returns the object as a workload of this kind, with no pods yet.
func (o *Decoded) Workload(kind string) Workload {
	m, status := &o.Metadata, &o.Status
	w := Workload{
		Kind: kind, Namespace: m.Namespace, Name: m.Name, Generation: m.Generation, Stale: int64(status.ObservedGeneration) < m.Generation,
		Template: o.template(), Revision: text.Clip(cmp.Or(status.UpdateRevision, status.CurrentPodHash)), Strategy: o.strategy(kind),
		Desired: *cmp.Or(o.Spec.Replicas, new(1)), Total: status.Replicas, Updated: status.UpdatedReplicas,
		CannotCreate: slices.ContainsFunc(status.Conditions, func(c condition) bool { return c.Type == "ReplicaFailure" && c.Status == "True" }),
	}
	for _, entry := range m.ManagedFields {
		w.Written = latest(w.Written, entry.Time)
	}
	switch kind {
	case DaemonSet:
		w.Desired, w.Total, w.Updated = status.DesiredNumberScheduled, status.CurrentNumberScheduled, status.UpdatedNumberScheduled
	case Rollout:
		w.Argo = status.verdict()
	}
	return w
}

func (o *Decoded) template() Template {
	if o.WorkloadRef() != (ID{}) {
		return nil
	}
	return newTemplate(o.Spec.Template, o.Metadata.ManagedFields)
}

func (o *Decoded) strategy(kind string) *Strategy {
	strategy := o.Spec.UpdateStrategy
	switch {
	case kind == Rollout: // the old pods of one that is promoted get no traffic, and may stay for a set time
		return &Strategy{Keeps: math.MaxInt, Why: "Argo Rollouts has started none", Remedy: "see its status for why"}
	case o.Spec.Paused:
		return &Strategy{Keeps: math.MaxInt, CreatesNone: true, Why: "it is paused", Remedy: "resume it"}
	case strategy.Type == "OnDelete":
		return &Strategy{Keeps: math.MaxInt, Why: "its update strategy is OnDelete", Remedy: "delete one of its pods"}
	case strategy.RollingUpdate.Partition > 0:
		partition := strategy.RollingUpdate.Partition
		return &Strategy{Keeps: partition, CreatesNone: true, Why: fmt.Sprintf("its partition is %d", partition), Remedy: "lower the partition"}
	}
	return nil
}

// RevisionObject is the part of a ReplicaSet's or a ControllerRevision's JSON that we decode.
type RevisionObject struct {
	Metadata struct {
		Namespace   string         `json:"namespace"`
		Labels      revisionLabels `json:"labels"`
		Annotations struct {
			Revision generation `json:"deployment.kubernetes.io/revision"`
		} `json:"annotations"`
		OwnerReferences []owner `json:"ownerReferences"`
	} `json:"metadata"`
	Revision generation `json:"revision"`
}

// Owner returns the workload whose template it holds, or zero.
func (o *RevisionObject) Owner() ID {
	if refs := o.Metadata.OwnerReferences; len(refs) > 0 {
		return ID{refs[0].Kind, o.Metadata.Namespace, refs[0].Name}
	}
	return ID{}
}

// Number returns its place among its owner's. The highest has the present template.
func (o *RevisionObject) Number() int64 {
	return int64(max(o.Revision, o.Metadata.Annotations.Revision))
}

// Hash returns the Workload.Revision of that template.
func (o *RevisionObject) Hash() string { return o.Metadata.Labels.hash() }
