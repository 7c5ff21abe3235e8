// Package render says what a change does to the objects of a release's chart.
// This package holds only the question and the answer, so that a program can
// import it without Helm. The package helm below it has the Renderer.
package render

import (
	"context"
	"io/fs"

	"github.com/values-watcher/values-watcher/internal/command/reader"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// Renderer compares the renderings of releases. It is safe for concurrent use, and fetches each chart once.
type Renderer interface {
	// Compare renders a release before and after a change. Whatever keeps it from that is in the result's NotChecked.
	Compare(ctx context.Context, before, after ReleaseInput) Result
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

// Result is what a change does. It holds nothing from a Secret. Its texts are safe for a terminal, but for those of fields and images.
type Result struct {
	Objects []ObjectDiff
	Images  []ImageDiff
	Ignored []Ignored
	// Warnings say what the change will not bring about, though it seems to.
	Warnings []string
	// Invalid says why Helm or the API server would refuse the change, or lose a part of it, or is "".
	Invalid string
	// NotChecked says what could not be known, each as "what: why".
	NotChecked []string
	// Assumed says what was taken for granted where only a cluster could tell, each as "what: why". It does not count against a change.
	Assumed []string
	// ChartBefore and ChartAfter are zero for a chart that could not be had.
	ChartBefore, ChartAfter Chart
}

// Chart is a chart as helm-controller sees it. Its texts are those of Chart.yaml, and not yet safe for a terminal.
type Chart struct {
	Name string
	// Version has what Flux appends to it, such as the digest of an OCI artifact.
	Version string
	// Digest is the same for two charts if their files are.
	Digest string
}

// The types of Object.
const (
	Added   = "added"
	Changed = "changed"
	Removed = "removed"
)

// ObjectDiff is an object of the release that changes.
type ObjectDiff struct {
	Kind, Name, Type string
	// RestartsPods means that the object replaces the pods that it runs.
	RestartsPods bool
	// Hook means that Helm runs it at some event. One that is removed only stops running.
	Hook bool
	// Fields is empty unless it is changed.
	Fields []FieldDiff
}

// FieldDiff is a change inside an object. Its values have no origin.
type FieldDiff struct {
	values.LeafDiff
	// IsChartLabel means that it only tells which version of the chart has made the object.
	IsChartLabel bool
}

// ImageDiff is an image that takes the place of another. From is nil if it is new, and To if it is gone.
type ImageDiff struct{ From, To *values.Value }

// Ignored is a key that the chart never reads.
type Ignored struct {
	Path string `json:"path"`
	// Near is the path that was probably meant, or "".
	Near string `json:"near"`
	// WasRead means that the key stays as it is, and the chart changes.
	WasRead bool `json:"-"`
}
