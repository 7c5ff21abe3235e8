// Package gitops follows a commit through Flux's Kustomizations, sources and
// HelmCharts. Each of them takes it up at a time of its own. It has no client.
package gitops

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// The kinds.
const (
	KindKustomization = "Kustomization"
	KindRepository    = "GitRepository"
	KindChart         = release.KindHelmChart
	KindOCI           = release.KindOCIRepository
	KindExternal      = release.KindExternalArtifact
)

// Resources returns the API versions under which a kind may be served, newest first. It returns none for a kind that we do not know.
func Resources(kind string) (resources []schema.GroupVersionResource) {
	group, versions := "source.toolkit.fluxcd.io", []string{"v1", "v1beta2"}
	switch {
	case kind == KindKustomization:
		group, versions = "kustomize.toolkit.fluxcd.io", versions[:1]
	case kind == KindRepository || kind == KindExternal:
		versions = versions[:1]
	case SourceWord(kind) == "":
		return nil
	}
	for _, version := range versions {
		resource, _ := apimeta.UnsafeGuessKindToResource(schema.GroupVersionKind{Group: group, Version: version, Kind: kind})
		resources = append(resources, resource)
	}
	return resources
}

// SourceWord returns what the flux command calls a kind of source, or "".
func SourceWord(kind string) string {
	return map[string]string{"HelmRepository": "helm", KindRepository: "git", KindOCI: "oci", "Bucket": "bucket", KindChart: "chart"}[kind]
}

// GetCommand returns the flux command that shows an object of a kind, without its name.
func GetCommand(kind string) string {
	switch kind {
	case KindKustomization:
		return "flux get kustomizations"
	case KindExternal:
		return "kubectl get externalartifact"
	}
	return "flux get sources " + SourceWord(kind)
}

// Object is the part of the JSON of any of the kinds that we decode.
type Object struct {
	Metadata struct {
		Name            string `json:"name"`
		Namespace       string `json:"namespace"`
		ResourceVersion string `json:"resourceVersion"`
		Generation      int64  `json:"generation"`
		Labels          struct {
			AppliedBy          string `json:"kustomize.toolkit.fluxcd.io/name"`
			AppliedByNamespace string `json:"kustomize.toolkit.fluxcd.io/namespace"`
		} `json:"labels"`
		Annotations struct {
			RequestedAt string `json:"reconcile.fluxcd.io/requestedAt"`
		} `json:"annotations"`
	} `json:"metadata"`
	Spec struct {
		Suspend           bool        `json:"suspend"`
		URL               string      `json:"url"`
		Chart             string      `json:"chart"`
		Version           string      `json:"version"`
		ValuesFiles       []string    `json:"valuesFiles"`
		ReconcileStrategy string      `json:"reconcileStrategy"`
		Ref               GitRef      `json:"ref"`
		SourceRef         objectRef   `json:"sourceRef"`
		DependsOn         []objectRef `json:"dependsOn"`
		Wait              bool        `json:"wait"`
		HealthChecks      []objectRef `json:"healthChecks"`
		PostBuild         struct {
			SubstituteFrom []objectRef `json:"substituteFrom"`
		} `json:"postBuild"`
	} `json:"spec"`
	Status struct {
		Conditions                []release.ObjectCondition `json:"conditions"`
		LastHandledReconcileAt    string                    `json:"lastHandledReconcileAt"`
		LastAttemptedRevision     string                    `json:"lastAttemptedRevision"`
		LastAppliedRevision       string                    `json:"lastAppliedRevision"`
		LastAppliedOriginRevision string                    `json:"lastAppliedOriginRevision"`
		ObservedGeneration        int64                     `json:"observedGeneration"`
		SourceRevision            string                    `json:"observedSourceArtifactRevision"`
		Artifact                  struct {
			Revision       string `json:"revision"`
			LastUpdateTime string `json:"lastUpdateTime"`
			Metadata       struct {
				Source   string `json:"org.opencontainers.image.source"`
				Revision string `json:"org.opencontainers.image.revision"`
			} `json:"metadata"`
		} `json:"artifact"`
		History []struct {
			Metadata struct {
				Revision       string `json:"revision"`
				OriginRevision string `json:"originRevision"`
			} `json:"metadata"`
		} `json:"history"`
	} `json:"status"`
}

type objectRef struct {
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
}

// GitRef is a GitRepository's spec.ref.
type GitRef struct {
	Commit string `json:"commit"`
	Name   string `json:"name"`
	SemVer string `json:"semver"`
	Tag    string `json:"tag"`
	Branch string `json:"branch"`
}

// Ref names an object of any kind.
type Ref struct {
	Kind string
	Key  release.Key
}

// Entry is what is kept of an object.
type Entry struct {
	Ref
	suspended bool
	// parent is the Kustomization that has applied the object, and edited means that its controller has yet to act on its spec.
	parent release.Key
	edited bool
	// source is where a Kustomization or a HelmChart gets its revisions.
	source Ref
	// revision is the commit that a Kustomization has applied, a GitRepository has fetched, or a HelmChart is built from.
	// Where the source is an OCI artifact, its digest stands for the commit.
	revision string
	// pushedAt is the Git commit of the OCI artifact in revision, and attemptedPushedAt that of the one in attempted, where that is known.
	pushedAt, attemptedPushedAt string

	// attempted is the commit that a Kustomization applies or has applied, and health how that has ended.
	attempted string
	health    Health
	// failure is the reason for which a Kustomization could not apply what it attempted.
	failure             string
	ready, checksHealth bool
	// usesSecret means that a Kustomization substitutes variables from a Secret.
	usesSecret bool
	// dependsOn is a list of namespace/name with spaces between, so that entries can be compared.
	dependsOn string
	// pastApply means that revision was read from a Kustomization's conditions, since lastAppliedRevision lags.
	pastApply bool

	// origin is a GitRepository's URL and ref, and fetchedAt when it fetched the revision.
	// For an OCIRepository, origin is the Git repository and branch from which its artifact says that it was pushed.
	origin    string
	fetchedAt time.Time

	// version is that of a HelmChart's artifact. Building means that it may be of an earlier revision.
	version  string
	building bool

	// artifact is the chart that an object of the ChartKinds holds. OnlyArtifact means that no commit can change it, so the rest is of no use.
	artifact     release.Artifact
	onlyArtifact bool
}

// Health is how a Kustomization's last reconcile has ended.
type Health uint8

// The kinds of Health.
const (
	// Other is Ready, suspended, or failed on something else.
	Other Health = iota
	InProgress
	FailedHealthCheck
)

// Entry keeps what is needed of an object of this kind.
func (o *Object) Entry(kind string) *Entry {
	m, from, artifact := &o.Metadata, o.Spec.SourceRef, &o.Status.Artifact
	e := &Entry{Ref: Ref{kind, o.Key()}, suspended: o.Spec.Suspend}
	e.parent = release.Key{Namespace: text.Clip(m.Labels.AppliedByNamespace), Name: text.Clip(m.Labels.AppliedBy)}
	e.source = Ref{text.Clip(from.Kind), release.Key{Namespace: text.Clip(cmp.Or(from.Namespace, m.Namespace)), Name: text.Clip(from.Name)}}
	e.edited = o.Status.ObservedGeneration != 0 && o.Status.ObservedGeneration != m.Generation
	if slices.Contains(ChartKinds(), kind) {
		e.artifact = o.artifact(kind)
	}
	switch kind {
	case KindExternal:
		e.onlyArtifact = true
	case KindRepository:
		e.origin = text.Clip(repositoryOf(o.Spec.URL) + " " + o.Spec.Ref.String())
		e.revision, e.fetchedAt = commitOf(artifact.Revision), release.ParseTime(artifact.LastUpdateTime)
	case KindOCI:
		e.revision, e.pushedAt = commitOf(artifact.Revision), commitOf(artifact.Metadata.Revision)
		if branch, _, _ := strings.Cut(artifact.Metadata.Revision, "@"); artifact.Metadata.Source != "" {
			e.origin = text.Clip(repositoryOf(artifact.Metadata.Source) + " " + GitRef{Branch: strings.TrimPrefix(branch, "refs/heads/")}.String())
		}
	case KindChart:
		e.onlyArtifact = from.Kind != KindRepository && e.parent.Name == ""
		o.describeChart(e)
	default:
		o.describeKustomization(e)
		o.describeOrder(e)
	}
	return e
}

func (o *Object) describeChart(e *Entry) {
	ready, reconciling := o.condition(meta.ReadyCondition), o.condition(meta.ReconcilingCondition)
	e.revision, e.version = commitOf(o.Status.SourceRevision), text.Clip(o.Status.Artifact.Revision)
	// source-controller writes the conditions first, so for a moment they name a version that the artifact does not have.
	_, named, _ := strings.Cut(ready.Message, " chart with version '")
	e.building = reconciling.Status == "True" && ready.Status != "False" ||
		ready.Status == "True" && named != "" && !strings.HasPrefix(named, e.version+"'")
}

func (o *Object) describeKustomization(e *Entry) {
	status, ready, reconciling := &o.Status, o.condition(meta.ReadyCondition), o.condition(meta.ReconcilingCondition)
	e.attempted, e.health, e.ready = commitOf(status.LastAttemptedRevision), o.health(ready), ready.Status == "True"
	e.revision, e.pushedAt = commitOf(status.LastAppliedRevision), commitOf(status.LastAppliedOriginRevision)
	for _, run := range status.History {
		if run.Metadata.Revision == status.LastAttemptedRevision {
			e.attemptedPushedAt = cmp.Or(e.attemptedPushedAt, commitOf(run.Metadata.OriginRevision))
		}
	}
	// lastAppliedRevision moves only after the health checks, which may be waiting for the very release that we hold.
	if e.pastApply = PastApply(ready, reconciling); e.pastApply {
		if e.revision != e.attempted {
			e.revision, e.pushedAt = e.attempted, e.attemptedPushedAt
		}
		e.edited = ready.ObservedGeneration != 0 && ready.ObservedGeneration != o.Metadata.Generation // observedGeneration lags too
	} else if ready.Status == "False" {
		e.failure = text.Clip(ready.Reason)
	}
}

// PastApply reports whether a Kustomization that is not Ready has applied its objects all the same.
func PastApply(ready, reconciling release.ObjectCondition) bool {
	return strings.HasPrefix(reconciling.Message, "Running health checks") ||
		ready.Reason == meta.HealthCheckFailedReason || ready.Reason == meta.PruneFailedReason
}

// Key returns the object's namespace and name.
func (o *Object) Key() release.Key {
	return release.Key{Namespace: o.Metadata.Namespace, Name: o.Metadata.Name}
}

func (o *Object) condition(conditionType string) release.ObjectCondition {
	return release.FindCondition(o.Status.Conditions, conditionType)
}

func (o *Object) health(ready release.ObjectCondition) Health {
	requested := o.Metadata.Annotations.RequestedAt
	switch {
	case o.Spec.Suspend:
		return Other
	case ready.Status == "Unknown" || requested != "" && requested != o.Status.LastHandledReconcileAt:
		return InProgress
	case ready.Status == "False" && ready.Reason == meta.HealthCheckFailedReason:
		return FailedHealthCheck
	}
	return Other
}

// String spells a ref in one way, by the precedence that source-controller gives the fields.
func (r GitRef) String() string {
	switch {
	case r.Commit != "":
		return "commit " + r.Commit
	case r.Name != "":
		return r.Name
	case r.SemVer != "":
		return "semver " + r.SemVer
	case r.Tag != "":
		return "refs/tags/" + r.Tag
	}
	return "refs/heads/" + cmp.Or(r.Branch, "master")
}

// repositoryOf spells a repository in one way, whether it is reached by SSH or HTTPS. It drops any credentials.
func repositoryOf(address string) string {
	if !strings.Contains(address, "://") { // Git's short form, as in git@host:team/fleet
		address = "ssh://" + strings.Replace(address, ":", "/", 1)
	}
	u, err := url.Parse(address)
	if err != nil {
		return address
	}
	host := u.Host
	if port := u.Port(); port == "22" || port == "80" || port == "443" {
		host = u.Hostname()
	}
	return strings.ToLower(host) + strings.TrimRight(strings.TrimSuffix(strings.TrimRight(u.Path, "/"), ".git"), "/")
}

// commitOf drops the name of the ref from a revision such as main@sha1:1a2b3c4.
func commitOf(revision string) string {
	return strings.Clone(text.Clip(revision[strings.LastIndex(revision, "@")+1:]))
}

// Short returns the first characters of a commit, as Git shows it.
func Short(commit string) string {
	const length = 7
	commit = digitsOf(commit)
	return commit[:min(len(commit), length)]
}

// digitsOf drops what stands before a hash: its algorithm, or as older tools write it, a branch and a slash.
func digitsOf(commit string) string { return commit[strings.LastIndexAny(commit, ":/")+1:] }
