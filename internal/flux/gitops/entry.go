package gitops

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/fluxcd/pkg/apis/meta"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// Entry is what a Catalog keeps of a Resource.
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
	health    LastResult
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

	// making is set for one of the MakerKinds, with parent and failure.
	making making
}

// LastResult is how a Kustomization's last reconcile has ended.
type LastResult uint8

// The outcomes.
const (
	// Other is Ready, suspended, or failed on something else.
	Other LastResult = iota
	InProgress
	FailedHealthCheck
)

// Entry keeps what is needed of an object of this kind.
func (o *Resource) Entry(kind string) *Entry {
	m, from, artifact := &o.Metadata, o.Source(), &o.Status.Artifact
	e := &Entry{Ref: Ref{kind, o.Key()}, suspended: o.Spec.Suspend, parent: o.parent()}
	e.source = Ref{text.Clip(from.Kind), release.Key{Namespace: text.Clip(from.Key.Namespace), Name: text.Clip(from.Key.Name)}}
	e.edited = o.Status.ObservedGeneration != 0 && o.Status.ObservedGeneration != m.Generation
	if slices.Contains(ChartKinds(), kind) {
		e.artifact = o.artifact(kind)
	}
	if kind == KindRepository || kind == KindOCI {
		e.failure = o.SelfReport().Reason
	}
	switch kind {
	case KindExternal:
		e.onlyArtifact = true
	case KindRepository:
		e.origin = text.Clip(repositoryOf(o.Spec.URL) + " " + o.Spec.Ref.gitRef())
		e.revision, e.fetchedAt = commitOf(artifact.Revision), release.ParseTime(artifact.LastUpdateTime)
	case KindOCI:
		e.revision, e.pushedAt = commitOf(artifact.Revision), commitOf(artifact.Metadata.Revision)
		if artifact.Metadata.Source != "" {
			branch, _, _ := strings.Cut(artifact.Metadata.Revision, "@")
			e.origin = text.Clip(repositoryOf(artifact.Metadata.Source) + " " + Version{Branch: strings.TrimPrefix(branch, "refs/heads/")}.gitRef())
		}
	case KindChart:
		e.onlyArtifact = from.Kind != KindRepository && e.parent.Name == ""
		o.readChart(e)
	default:
		o.readKustomization(e)
		o.readOrder(e)
	}
	return e
}

// parent returns the Kustomization that has applied the object, or a key with no name.
func (o *Resource) parent() release.Key {
	by := source.AppliedBy(o.Metadata.Labels)
	if by == nil {
		return release.Key{}
	}
	return release.Key{Namespace: text.Clip(by.Namespace), Name: text.Clip(by.Name)}
}

func (o *Resource) readChart(e *Entry) {
	ready, reconciling := o.condition(meta.ReadyCondition), o.condition(meta.ReconcilingCondition)
	e.revision, e.version = commitOf(o.Status.SourceRevision), text.Clip(o.Status.Artifact.Revision)
	// source-controller writes the conditions first, so for a moment they name a version that the artifact does not have.
	_, named, _ := strings.Cut(ready.Message, " chart with version '")
	artifactLags := ready.Status == "True" && named != "" && !strings.HasPrefix(named, e.version+"'")
	e.building = reconciling.Status == "True" && ready.Status != "False" || artifactLags
}

func (o *Resource) readKustomization(e *Entry) {
	status, ready := &o.Status, o.Ready()
	e.attempted, e.health, e.ready = commitOf(status.LastAttemptedRevision), o.health(ready), ready.Status == "True"
	e.revision, e.pushedAt = commitOf(status.LastAppliedRevision), commitOf(status.LastAppliedOriginRevision)
	for _, run := range status.History {
		if run.Metadata.Revision == status.LastAttemptedRevision {
			e.attemptedPushedAt = cmp.Or(e.attemptedPushedAt, commitOf(run.Metadata.OriginRevision))
		}
	}
	// lastAppliedRevision moves only after the health checks, which may be waiting for the very release that we hold.
	e.pastApply = o.pastApply()
	if e.pastApply {
		if e.revision != e.attempted {
			e.revision, e.pushedAt = e.attempted, e.attemptedPushedAt
		}
		e.edited = ready.ObservedGeneration != 0 && ready.ObservedGeneration != o.Metadata.Generation // observedGeneration lags too
	} else if ready.Status == "False" {
		e.failure = text.Clip(ready.Reason)
	}
}

func (o *Resource) health(ready release.WrittenCondition) LastResult {
	requested := o.Metadata.Annotations[meta.ReconcileRequestAnnotation]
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
