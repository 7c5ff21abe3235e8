// Package render says what a change does to the objects of a release's chart.
// It holds only the interface, so that a program can import it without Helm.
// The package helm below it has the Renderer.
package render

import (
	"context"
	"io/fs"

	"github.com/values-watcher/values-watcher/internal/command/preview"
	"github.com/values-watcher/values-watcher/internal/command/reader"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// Renderer compares the renderings of releases. It is safe for concurrent use, and fetches each chart once.
type Renderer interface {
	// Compare renders a release before and after a change. The release must exist on at least one side.
	// Whatever keeps it from being rendered is in the result's NotChecked.
	Compare(ctx context.Context, before, after ReleaseInput) preview.Rendering
	// Close ends the processes in which charts were rendered.
	Close()
}

// Options are the same for all releases of a run.
type Options struct {
	// Cluster is nil if there is none.
	Cluster *reader.Reader
	// ShowSecrets lets names and messages hold what came from a Secret.
	ShowSecrets bool
	// KubeVersion takes the place of the cluster's version, unless it is "".
	KubeVersion string
	// AllowedFields are paths that an object may have though its schema lacks them.
	AllowedFields []string
	// CacheDir keeps fetched charts and indexes for later runs. With "", nothing is kept.
	CacheDir string
}

// Manifests returns the JSON of a HelmRepository, OCIRepository, HelmChart, GitRepository or Bucket, or nil if it has none such.
type Manifests func(kind, namespace, name string) []byte

// Files returns the files of a source that is the repository under review, or nil for any other source.
// The result serves as a key of what is made of the files, so it must be comparable, as that of os.DirFS is.
type Files func(kind, namespace, name string) fs.FS

// ReleaseInput is a release before or after a change. The zero value is a release that does not exist: a new one before, a pruned one after.
type ReleaseInput struct {
	Release *release.HelmRelease
	// Values are the merged values. If they are Partial, a failure is not held against the change.
	Values *values.Tree
	// Manifests take the place of the cluster's objects. It may be nil.
	Manifests Manifests
	// Files take the place of what source-controller has fetched. It may be nil.
	Files Files
}
