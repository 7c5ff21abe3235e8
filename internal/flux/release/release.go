// Package release is a small read-only view of a HelmRelease in any API
// version, and of the policy that its label and annotations set.
package release

import (
	"slices"
	"strings"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"k8s.io/apimachinery/pkg/types"

	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// The HelmRelease API.
const (
	Group    = "helm.toolkit.fluxcd.io"
	Kind     = "HelmRelease"
	Resource = "helmreleases"

	V2      = "v2"
	V2beta2 = "v2beta2"
	V2beta1 = "v2beta1"
)

// Flux's annotations.
const (
	RequestedAt = meta.ReconcileRequestAnnotation
	ForceAt     = meta.ForceRequestAnnotation
	ResetAt     = "reconcile.fluxcd.io/resetAt"
)

// ShardLabel assigns a release to one of several helm-controllers.
const ShardLabel = "sharding.fluxcd.io/key"

// Release is what we read of a HelmRelease. It is never changed once shared.
type Release struct {
	Key             Key
	Version         string // of the API
	UID             types.UID
	ResourceVersion string
	Generation      int64
	Deleting        bool

	Policy Policy
	Tokens Tokens
	// State is the text of our own annotation; see ParseState.
	State string

	Suspended  bool
	Inline     []byte // spec.values, as JSON
	ValuesFrom []meta.ValuesReference
	KubeConfig []source.Use
	Gate
	// Held means that the annotation of that name stands, and HeldFor is its value.
	Held    bool
	HeldFor string
	// Pass is nil without that annotation, and Approved is the token of an approval.
	Pass     *Pass
	Approved string
	// ApprovalNote is what follows the token: who has approved, and why. Whoever may patch the release can write anything there.
	ApprovalNote string
	// HasGenerationAnnotation means that an earlier version has left that.
	HasGenerationAnnotation bool
	// HasParentChart means that the chart of another release writes this one.
	HasParentChart bool
	// HasReadyExpr means that some dependency need not be Ready.
	HasReadyExpr     bool
	DependsOn        []Key
	Rendering        Rendering
	TargetNamespace  string
	Install, Upgrade FailurePolicy
	// Timeout is spec.timeout. ActionTimeout is how long the step in the status
	// may take, since each action can have a timeout of its own.
	Timeout, ActionTimeout time.Duration
	// Shard says which helm-controller the release belongs to, where there are several.
	Shard string
	// AppliedBy is the Kustomization that has applied the release.
	AppliedBy *Key
	Chart     ChartObject
	// EventMetadata is the annotations that go with each event about the release.
	EventMetadata map[string]string

	Status Status

	excess *Excess
}

// Tokens holds the values of Flux's three request annotations, or the values
// that helm-controller last handled.
type Tokens struct {
	Requested, Force, Reset string
}

// Uses lists the keys that the release depends on. The first are its
// valuesFrom entries, one for one.
func (r *Release) Uses() []source.Use {
	uses := make([]source.Use, 0, len(r.ValuesFrom)+len(r.KubeConfig)+len(r.Policy.AlsoWatch))
	for i := range r.ValuesFrom {
		ref := &r.ValuesFrom[i]
		id := source.ID{Kind: ref.Kind, Namespace: r.Key.Namespace, Name: ref.Name}
		uses = append(uses, source.Use{ID: id, Key: ref.GetValuesKey(), Role: source.Values})
	}
	return append(append(uses, r.KubeConfig...), r.Policy.AlsoWatch...)
}

// SameSpec reports whether two versions of a release have the same spec, and keep the same entries of valuesFrom.
func (r *Release) SameSpec(other *Release) bool {
	return r.Generation == other.Generation && (r.Excess().Unlisted == nil) == (other.Excess().Unlisted == nil)
}

// MayUse reports whether a source of its namespace is one of the release's, or may be.
func (r *Release) MayUse(kind, name string) bool {
	return r.Excess().Unlisted.MayHave(kind, name) ||
		slices.ContainsFunc(r.Uses(), func(use source.Use) bool { return use.Kind == kind && use.Name == name })
}

// CanForce reports whether the release's helm-controller knows forceAt.
func (r *Release) CanForce() bool { return r.Version != V2beta1 }

// Annotations is a change to a release's annotations. Nil removes one.
type Annotations map[string]*string

// With returns the release as it is once the annotations are written.
func (r *Release) With(changes Annotations, resourceVersion string) *Release {
	next := *r
	next.ResourceVersion = resourceVersion
	for name, value := range changes {
		next.setAnnotation(name, value)
	}
	return &next
}

// setAnnotation takes one that the watcher writes. Nil removes it.
func (r *Release) setAnnotation(name string, value *string) {
	text, set := valueOr(value, ""), value != nil
	switch name {
	case RequestedAt:
		r.Tokens.Requested = text
	case ForceAt:
		r.Tokens.Force = text
	case ResetAt:
		r.Tokens.Reset = text
	case StateAnnotation:
		r.State = text
	case ApprovedAnnotation:
		token, note, _ := strings.Cut(text, " ")
		r.Approved, r.ApprovalNote = clip(token), strings.Clone(note[:min(len(note), MaxApprovalNote)])
	case HeldAnnotation:
		r.Held, r.HeldFor = set, shared(text)
	case GenerationAnnotation:
		r.HasGenerationAnnotation = set
	case PassAnnotation:
		r.Pass = nil
		if set {
			r.Pass = parsePass(text)
		}
	}
}
