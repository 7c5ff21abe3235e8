// Package gitops follows a commit through Flux's Kustomizations, GitRepositories
// and HelmCharts. Each of them takes it up at a time of its own. It has no client.
package gitops

import (
	"cmp"
	"net/url"
	"strings"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// The kinds.
const (
	KindKustomization = "Kustomization"
	KindRepository    = "GitRepository"
	KindChart         = "HelmChart"
)

// Resources returns the API versions under which a kind may be served, newest first.
func Resources(kind string) []schema.GroupVersionResource {
	const sources = "source.toolkit.fluxcd.io"
	switch kind {
	case KindKustomization:
		return []schema.GroupVersionResource{{Group: "kustomize.toolkit.fluxcd.io", Version: "v1", Resource: "kustomizations"}}
	case KindRepository:
		return []schema.GroupVersionResource{{Group: sources, Version: "v1", Resource: "gitrepositories"}}
	}
	return []schema.GroupVersionResource{ // v1 came with Flux 2.3
		{Group: sources, Version: "v1", Resource: "helmcharts"}, {Group: sources, Version: "v1beta2", Resource: "helmcharts"},
	}
}

// Object is the part of the JSON of any of the three kinds that we decode.
type Object struct {
	Metadata struct {
		Name            string `json:"name"`
		Namespace       string `json:"namespace"`
		ResourceVersion string `json:"resourceVersion"`
		Annotations     struct {
			RequestedAt string `json:"reconcile.fluxcd.io/requestedAt"`
		} `json:"annotations"`
	} `json:"metadata"`
	Spec struct {
		Suspend   bool   `json:"suspend"`
		URL       string `json:"url"`
		Ref       GitRef `json:"ref"`
		SourceRef struct {
			Kind      string `json:"kind"`
			Name      string `json:"name"`
			Namespace string `json:"namespace"`
		} `json:"sourceRef"`
	} `json:"spec"`
	Status struct {
		Conditions             []release.ObjectCondition `json:"conditions"`
		LastHandledReconcileAt string                    `json:"lastHandledReconcileAt"`
		LastAttemptedRevision  string                    `json:"lastAttemptedRevision"`
		LastAppliedRevision    string                    `json:"lastAppliedRevision"`
		SourceRevision         string                    `json:"observedSourceArtifactRevision"`
		Artifact               struct {
			Revision       string `json:"revision"`
			LastUpdateTime string `json:"lastUpdateTime"`
		} `json:"artifact"`
	} `json:"status"`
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
	// source is where a Kustomization or a HelmChart gets its revisions.
	source Ref
	// revision is the commit that a Kustomization has applied, a GitRepository has fetched, or a HelmChart is built from.
	revision string

	// attempted is the commit that a Kustomization applies or has applied, and health how that has ended.
	attempted string
	health    Health
	// pastApply means that revision was read from a Kustomization's conditions, since lastAppliedRevision lags.
	pastApply bool

	// origin is a GitRepository's URL and ref, and fetchedAt when it fetched the revision.
	origin    string
	fetchedAt time.Time

	// version is that of a HelmChart's artifact. Building means that it may be of an earlier revision.
	version  string
	building bool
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

// Entry keeps what is needed of an object of this kind. It is nil for a HelmChart that does not come from Git.
func (o *Object) Entry(kind string) *Entry {
	from, status := o.Spec.SourceRef, &o.Status
	e := &Entry{Ref: Ref{kind, o.Key()}, suspended: o.Spec.Suspend}
	e.source = Ref{text.Clip(from.Kind), release.Key{Namespace: text.Clip(cmp.Or(from.Namespace, o.Metadata.Namespace)), Name: text.Clip(from.Name)}}
	ready, reconciling := o.condition(meta.ReadyCondition), o.condition(meta.ReconcilingCondition)
	switch kind {
	case KindRepository:
		e.origin = text.Clip(repositoryOf(o.Spec.URL) + " " + o.Spec.Ref.String())
		e.revision, e.fetchedAt = commitOf(status.Artifact.Revision), release.ParseTime(status.Artifact.LastUpdateTime)
	case KindChart:
		if from.Kind != KindRepository {
			return nil
		}
		e.revision, e.version = commitOf(status.SourceRevision), text.Clip(status.Artifact.Revision)
		// source-controller writes the conditions first, so for a moment they name a version that the artifact does not have.
		_, named, _ := strings.Cut(ready.Message, " chart with version '")
		e.building = reconciling.Status == "True" && ready.Status != "False" ||
			ready.Status == "True" && named != "" && !strings.HasPrefix(named, e.version+"'")
	default:
		e.attempted, e.revision, e.health = commitOf(status.LastAttemptedRevision), commitOf(status.LastAppliedRevision), o.health(ready)
		// lastAppliedRevision moves only after the health checks, which may be waiting for the very release that we hold.
		e.pastApply = strings.HasPrefix(reconciling.Message, "Running health checks") ||
			ready.Reason == meta.HealthCheckFailedReason || ready.Reason == meta.PruneFailedReason
		if e.pastApply {
			e.revision = e.attempted
		}
	}
	return e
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
	commit = commit[strings.LastIndex(commit, ":")+1:]
	return commit[:min(len(commit), length)]
}
