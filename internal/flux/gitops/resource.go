// Package gitops models the objects that stand between a commit and a release, and follows a commit through
// Flux's Kustomizations, sources and HelmCharts. Each of them takes it up at a time of its own. It has no client.
package gitops

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/fluxcd/pkg/apis/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// Resource is the one model of a Kustomization and of each kind of source, in the cluster or in a manifest. A kind leaves
// the fields of the others empty. It also serves for another project's object, of which only Standing is asked.
type Resource struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     Spec              `json:"spec"`
	Status   Status            `json:"status"`
}

// Spec is the part of a spec that we read.
type Spec struct {
	Suspend   bool      `json:"suspend"`
	Interval  string    `json:"interval"`
	SourceRef Reference `json:"sourceRef"`
	// InputsFrom is a ResourceSet's, and Sources an ArtifactGenerator's.
	InputsFrom []Reference `json:"inputsFrom"`
	Sources    []Reference `json:"sources"`
	// RefreshPolicy and RefreshInterval are an ExternalSecret's.
	RefreshPolicy   string `json:"refreshPolicy"`
	RefreshInterval string `json:"refreshInterval"`
	SourceSpec
	KustomizationSpec
}

// SourceSpec says what a source fetches, or a HelmChart builds.
type SourceSpec struct {
	URL           string  `json:"url"`
	Type          string  `json:"type"`
	Ref           Version `json:"ref"`
	LayerSelector struct {
		MediaType string `json:"mediaType"`
	} `json:"layerSelector"`
	Endpoint   string `json:"endpoint"`
	BucketName string `json:"bucketName"`

	Insecure        bool      `json:"insecure"`
	PassCredentials bool      `json:"passCredentials"`
	SecretRef       Reference `json:"secretRef"`
	CertSecretRef   Reference `json:"certSecretRef"`
	ProxySecretRef  Reference `json:"proxySecretRef"`
	// Provider names a cloud whose identity logs in. The API server fills in "generic", which is none.
	Provider string `json:"provider"`
	// ServiceAccountName is a Kustomization's too.
	ServiceAccountName string `json:"serviceAccountName"`

	Chart                    string   `json:"chart"`
	Version                  string   `json:"version"`
	ValuesFiles              []string `json:"valuesFiles"`
	IgnoreMissingValuesFiles bool     `json:"ignoreMissingValuesFiles"`
	ReconcileStrategy        string   `json:"reconcileStrategy"`
}

// KustomizationSpec says what becomes of the manifests that a Kustomization applies, and what it waits for.
type KustomizationSpec struct {
	Path            string            `json:"path"`
	TargetNamespace string            `json:"targetNamespace"`
	Prune           bool              `json:"prune"`
	DeletionPolicy  string            `json:"deletionPolicy"`
	Force           bool              `json:"force"`
	PostBuild       *PostBuild        `json:"postBuild"`
	Patches         []json.RawMessage `json:"patches"`
	Images          []json.RawMessage `json:"images"`
	Components      []string          `json:"components"`
	NamePrefix      string            `json:"namePrefix"`
	NameSuffix      string            `json:"nameSuffix"`
	Decryption      struct {
		Provider string `json:"provider"`
	} `json:"decryption"`
	CommonMetadata struct {
		Labels      map[string]string `json:"labels"`
		Annotations map[string]string `json:"annotations"`
	} `json:"commonMetadata"`
	KubeConfig json.RawMessage `json:"kubeConfig"`

	DependsOn    []Reference `json:"dependsOn"`
	Wait         bool        `json:"wait"`
	HealthChecks []Reference `json:"healthChecks"`
}

// PostBuild says where a Kustomization's variables come from.
type PostBuild struct {
	Substitute     map[string]string `json:"substitute"`
	SubstituteFrom []Reference       `json:"substituteFrom"`
	Strategy       string            `json:"substituteStrategy"`
}

// Status is the part of a status that we read. Times are strings, so that one odd value cannot fail a whole list.
type Status struct {
	ObservedGeneration     int64                      `json:"observedGeneration"`
	Conditions             []release.WrittenCondition `json:"conditions"`
	LastHandledReconcileAt string                     `json:"lastHandledReconcileAt"`
	// SyncedResourceVersion is an ExternalSecret's. It starts with the generation that was last synced.
	SyncedResourceVersion string `json:"syncedResourceVersion"`

	Artifact Artifact `json:"artifact"`
	// SourceRevision is what a HelmChart is built from.
	SourceRevision string `json:"observedSourceArtifactRevision"`

	LastAttemptedRevision     string `json:"lastAttemptedRevision"`
	LastAppliedRevision       string `json:"lastAppliedRevision"`
	LastAppliedOriginRevision string `json:"lastAppliedOriginRevision"`
	// History has the latest run first. Flux keeps it from 2.7.
	History []struct {
		End      string `json:"lastReconciled"`
		Duration string `json:"lastReconciledDuration"`
		Result   string `json:"lastReconciledStatus"`
		Metadata struct {
			Revision       string `json:"revision"`
			OriginRevision string `json:"originRevision"`
		} `json:"metadata"`
	} `json:"history"`
	// Inventory is large and seldom needed, so only Resource.Inventory decodes it.
	Inventory json.RawMessage `json:"inventory"`
}

// Artifact is what a source has fetched. It is zero if there is none.
type Artifact struct {
	URL            string `json:"url"`
	Digest         string `json:"digest"`
	Revision       string `json:"revision"`
	LastUpdateTime string `json:"lastUpdateTime"`
	Metadata       struct {
		Source   string `json:"org.opencontainers.image.source"`
		Revision string `json:"org.opencontainers.image.revision"`
	} `json:"metadata"`
}

// Version is the spec.ref of a GitRepository or an OCIRepository.
type Version struct {
	Digest       string `json:"digest"`
	Commit       string `json:"commit"`
	Name         string `json:"name"`
	SemVer       string `json:"semver"`
	SemverFilter string `json:"semverFilter"`
	Tag          string `json:"tag"`
	Branch       string `json:"branch"`
}

// gitRef spells a GitRepository's ref in one way, by the precedence that source-controller gives the fields.
func (v Version) gitRef() string {
	switch {
	case v.Commit != "":
		return "commit " + v.Commit
	case v.Name != "":
		return v.Name
	case v.SemVer != "":
		return "semver " + v.SemVer
	case v.Tag != "":
		return "refs/tags/" + v.Tag
	}
	return "refs/heads/" + cmp.Or(v.Branch, "master")
}

// Reference is how one object names another. Only a source of variables can be Optional, and only a dependency has a ReadyExpr.
type Reference struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
	Namespace  string `json:"namespace"`
	Optional   bool   `json:"optional"`
	ReadyExpr  string `json:"readyExpr"`
}

// In resolves a reference that stands in a namespace.
func (r Reference) In(namespace string) Ref {
	return Ref{Kind: r.Kind, Key: release.Key{Namespace: cmp.Or(r.Namespace, namespace), Name: r.Name}}
}

// Ref names an object of any kind.
type Ref struct {
	Kind string
	Key  release.Key
}

// Describe returns safe text such as "the Kustomization flux-system/apps".
func (r Ref) Describe() string { return "the " + text.Name(r.Kind) + " " + release.NameOf(r.Key) }

// Key returns the object's namespace and name.
func (o *Resource) Key() release.Key {
	return release.Key{Namespace: o.Metadata.Namespace, Name: o.Metadata.Name}
}

// Source returns what a Kustomization or a HelmChart reads.
func (o *Resource) Source() Ref { return o.Spec.SourceRef.In(o.Metadata.Namespace) }

// Ready returns that condition, or an empty one.
func (o *Resource) Ready() release.WrittenCondition { return o.condition(meta.ReadyCondition) }

func (o *Resource) condition(conditionType string) release.WrittenCondition {
	return release.FindCondition(o.Status.Conditions, conditionType)
}

// EditedWhileSuspended reports whether a suspended object has a spec that nothing has acted on.
// Flux marks that as observed, and keeps the earlier generation only beside a source's artifact.
func (o *Resource) EditedWhileSuspended() bool {
	if o.Metadata.Annotations[operatorGroup+"/reconcile"] == "disabled" { // that is how flux-operator suspends
		return o.SelfReport().Readiness == Working
	}
	acted := cmp.Or(o.condition("ArtifactInStorage").ObservedGeneration, o.Ready().ObservedGeneration)
	ref, fetched := o.Spec.Ref, o.Status.Artifact.Revision
	followsTag := ref.Tag != "" && ref == (Version{Tag: ref.Tag})
	otherTag := followsTag && fetched != "" && !strings.HasPrefix(fetched, ref.Tag+"@")
	otherSpec := acted > 0 && o.Metadata.Generation-acted > 1 // suspending is an edit too
	return o.Spec.Suspend && (otherTag || otherSpec)
}
