// Package api has the custom resource RolloutGroup, which the watcher alone writes. deploy/base/crd.yaml has its schema.
package api

import (
	"fmt"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// Kind is that of the resource.
const Kind = "RolloutGroup"

// RolloutGroups is the resource.
var RolloutGroups = schema.GroupVersionResource{Group: "valueswatcher.dev", Version: "v1", Resource: "rolloutgroups"}

// ShardLabel tells the records of several watchers apart. It is a hash of --watch-label-selector, or "all" without one.
const ShardLabel = "valueswatcher.dev/shard"

// RolloutGroup is the record of one group. It has no status subresource, so that one write stores it, and a backup restores it whole.
type RolloutGroup struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              Spec   `json:"spec"`
	Status            Status `json:"status"`
}

// Spec says which group the record is of.
type Spec struct {
	// Group is the name in the members' annotation.
	Group string `json:"group"`
	// Shared means that Namespaces share the group. Its record is then in the watcher's namespace.
	Shared bool `json:"shared,omitempty"`
}

// ID returns the group.
func (g *RolloutGroup) ID() release.GroupID {
	if g.Spec.Shared {
		return release.GroupID{Name: g.Spec.Group}
	}
	return release.GroupID{Namespace: g.Namespace, Name: g.Spec.Group}
}

const allShards = "all"

// ShardOf returns the value of ShardLabel for a label selector in its canonical spelling.
func ShardOf(selector string) string {
	if selector == "" {
		return allShards
	}
	return shortHash(selector)
}

// NameOf returns the name of a group's record. That is the group's own, unless it could be taken for another's, or is no valid name.
func NameOf(id release.GroupID, shard string) string {
	name := strings.NewReplacer(".", "-", "_", "-").Replace(id.Name)
	if name != id.Name {
		name += "." + shortHash(id.Name)
	}
	if id.Namespace == "" {
		name += ".shared"
	}
	if shard != allShards {
		name += ".shard-" + shard
	}
	return name
}

func shortHash(text string) string { return fmt.Sprintf("%08x", xxhash.Sum64String(text)>>32) }

// Phase sums a group up.
type Phase string

// The phases.
const (
	// Idle means that no member has a change to get or to prove.
	Idle        Phase = "Idle"
	Progressing Phase = "Progressing"
	// Stuck means that a member has a wait that only a person can end, and Halted that this is a halt.
	Stuck  Phase = "Stuck"
	Halted Phase = "Halted"
)

// Status is what the watcher has decided.
type Status struct {
	Phase  Phase  `json:"phase"`
	Counts Counts `json:"counts"`
	// HaltedBy names the first few releases that keep a change from others, for kubectl to show.
	HaltedBy string `json:"haltedBy,omitempty"`
	// Members are in the order of their turns.
	Members []Members `json:"members,omitempty"`
	Changes []Change  `json:"changes,omitempty"`
	// MoreChanges counts the changes that are left out, to bound the size of the object.
	MoreChanges int `json:"moreChanges,omitempty"`
	// Record is the watcher's memory of the group, sealed with its key.
	Record string `json:"record,omitempty"`
}

// Counts has the members, and how many of them are in each decide.Stage.
type Counts struct {
	Members  int `json:"members"`
	Pending  int `json:"pending"`
	UnderWay int `json:"underWay"`
	Soaking  int `json:"soaking"`
	Failed   int `json:"failed"`
	Done     int `json:"done"`
}

// Members is releases that follow each other in the order of turns, and of which the same is to be said.
type Members struct {
	// Releases are each NAMESPACE/NAME.
	Releases []string `json:"releases"`
	Verdict  `json:",inline"`
}

// Verdict is where a member stands, and what its change waits for.
type Verdict struct {
	Wave int32 `json:"wave"`
	// Stage is a decide.Stage, "suspended", or "unknown" if the watcher cannot read a source.
	Stage string `json:"stage"`
	// Gate is "whole", "sources" or "none".
	Gate string `json:"gate"`
	// Hold is a schedule.Hold, or "" if nothing holds a change. For completes the words "waiting for".
	Hold string `json:"hold,omitempty"`
	For  string `json:"for,omitempty"`
	// On is the release that it waits on, as NAMESPACE/NAME.
	On string `json:"on,omitempty"`
	// Until is the end of a planned wait.
	Until time.Time `json:"until,omitzero"`
	// Stuck means that only a person can end the wait.
	Stuck bool `json:"stuck,omitempty"`
}

// Change is what one edit or commit has brought to the members, for as long as one of them has yet to get it, is trying it, or has failed with it.
type Change struct {
	// Paths names each once. In place of the paths inside a Secret it has the Secret's name, and it ends with a count of any that it leaves out.
	Paths []string `json:"paths"`
	// Commit is short, and "" if no Kustomization has brought the change.
	Commit string `json:"commit,omitempty"`
	// HaltedBy is the release whose failure keeps this change from others, as NAMESPACE/NAME.
	HaltedBy string `json:"haltedBy,omitempty"`
	// Steps are in the order of turns.
	Steps []Step `json:"steps"`
}

// Step is members that follow each other, and have come equally far with a change. What a waiting one waits for is in its Verdict.
type Step struct {
	Releases []string `json:"releases"`
	Progress `json:",inline"`
}

// Progress is how far a member has come with a change.
type Progress struct {
	State   StepState `json:"state"`
	Message string    `json:"message,omitempty"`
	// Since is when the soak or the wait began, and Until when the soak ends.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// TimeOnly means that the soak has no pods to look at, or cannot see them.
	TimeOnly bool `json:"timeOnly,omitempty"`
}

// StepState is what a member has made of a change.
type StepState string

// The states of a Step.
const (
	StepProved     StepState = "proved"
	StepSoaking    StepState = "soaking"
	StepRunning    StepState = "running"
	StepUpgrading  StepState = "upgrading"
	StepFailed     StepState = "failed"
	StepSuperseded StepState = "superseded"
	StepWaiting    StepState = "waiting"
)
