package diagnose

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/values-watcher/values-watcher/internal/command/redact"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/values"
	"github.com/values-watcher/values-watcher/internal/flux/workload"
)

// Cluster is all that the findings read besides a release and its sources. Each thing is read when it is first
// asked for, and once for all releases. An object that does not exist is nil, with no error. For a user who may
// not list in all namespaces, a list covers those that are near, as far as they may be read, and comes with the error.
type Cluster interface {
	redact.Secrets

	// CRD returns the metadata of the HelmRelease CRD. LacksLiteral reports whether that is known not to have the field.
	CRD() (*metav1.PartialObjectMetadata, error)
	LacksLiteral() bool
	Namespaces() (map[string]metav1.Object, error)
	Release(release.Key) ReleaseResult
	// Comparison says how the values of another release stand to those that Flux has attempted.
	Comparison(release.Key) values.Comparison
	Fleet(near ...string) (*Fleet, error)
	// Leases are those of the watchers' elections.
	Leases(near ...string) ([]Lease, error)
	LastHeld(*release.Release) (HeldEvent, error)

	// Object needs no API version for a kind of Flux's.
	Object(apiVersion string, ref gitops.Ref) (*gitops.Resource, error)
	// Metadata is that of a ConfigMap or a Secret.
	Metadata(source.ID) (*metav1.ObjectMeta, error)
	// MakerOf finds an object that asks for a Secret, or returns zero. With an error, it names the kind that could not be searched.
	MakerOf(source.ID) (metav1.OwnerReference, error)
	// NamesOf returns the names of the ConfigMaps, the Secrets or the objects of one of Flux's kinds, by namespace.
	NamesOf(kind string, near ...string) (map[string][]string, error)

	// Uninstalling returns the newest revision of a Helm release that has that status, or 0.
	Uninstalling(stored release.Key) (int, error)
	// Revisions returns those that are not superseded, oldest first.
	Revisions(*release.HelmRelease) ([]RevisionMetadata, error)
	// Deployed returns the values of the deployed revision, or nil and why not.
	Deployed(*release.HelmRelease) (*values.Tree, []string)
	// Manifest returns the objects of some kinds in one revision.
	Manifest(obj *release.HelmRelease, revision int, kinds ...string) (*workload.RevisionManifest, error)
	// Workloads is told whether the release's manifest has any outside its target namespace.
	Workloads(obj *release.HelmRelease, scattered bool) (workload.Snapshot, error)
}

// ReleaseResult is the answer to a read of a release. The zero value is one that does not exist.
type ReleaseResult struct {
	Object *release.HelmRelease
	// Release is kept because every release that waits for this one walks over it.
	Release *release.Release
	Err     error
}

// Found returns the ReleaseResult of a release that exists.
func Found(obj *release.HelmRelease) ReleaseResult {
	return ReleaseResult{Object: obj, Release: obj.Release()}
}

// HeldEvent is what the watcher has said of a trigger that waits.
type HeldEvent struct {
	At      time.Time
	Message string
}
