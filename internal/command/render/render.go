// Package render says what a change does to the objects of a release's chart.
// This package holds only the question and the answer, so that a program can
// import it without Helm. The package helm below it has the Renderer.
package render

import (
	"context"

	"github.com/values-watcher/values-watcher/internal/command/reader"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// Renderer compares the renderings of releases. It is safe for concurrent use, and fetches each chart once.
type Renderer interface {
	// Compare renders a release before and after a change. Whatever keeps it from that is in the result's NotChecked.
	Compare(ctx context.Context, before, after Side) Result
	// Close ends the processes in which charts were rendered.
	Close()
}

// Options are the same for all releases of a run.
type Options struct {
	// Cluster is nil if there is none.
	Cluster *reader.Reader
	// ShowSecrets lets names and messages hold what came from a Secret.
	ShowSecrets bool
}

// Manifests returns the JSON of a HelmRepository, OCIRepository, HelmChart, GitRepository or Bucket, or nil if it has none such.
type Manifests func(kind, namespace, name string) []byte

// Side is a release before or after a change. The zero value is a release that does not exist.
type Side struct {
	Release *release.Object
	// Values are the merged values. If they are Partial, a failure is not held against the change.
	Values *values.Tree
	// Manifests take the place of the cluster's objects. It may be nil.
	Manifests Manifests
}

// Result is what a change does. Its texts are safe for a terminal, and hold nothing from a Secret.
type Result struct {
	Objects []Object
	Ignored []Ignored
	// Invalid says why Helm or the API server would refuse the change, or is "".
	Invalid string
	// NotChecked says what could not be known, each as "what: why".
	NotChecked []string
}

// The types of Object.
const (
	Added   = "added"
	Changed = "changed"
	Removed = "removed"
)

// Object is an object of the release that changes.
type Object struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	Type string `json:"type"`
	// RestartsPods means that the object replaces the pods that it runs.
	RestartsPods bool `json:"restartsPods"`
}

// LosesData reports whether the object is a PersistentVolumeClaim that Helm deletes.
func (o Object) LosesData() bool { return o.Kind == "PersistentVolumeClaim" && o.Type == Removed }

// Ignored is a key of the change that the chart never reads.
type Ignored struct {
	Path string `json:"path"`
	// Near is the path that was probably meant, or "".
	Near string `json:"near"`
}
