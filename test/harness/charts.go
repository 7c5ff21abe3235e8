package harness

import (
	"strings"

	"github.com/values-watcher/values-watcher/test/flux"
)

// Publish puts a chart into "HelmRepository/NAME" or "GitRepository/NAME". Unless patched, a release takes the last of HelmRepository/charts.
func (w *World) Publish(repository string, chart flux.Chart) {
	w.T.Helper()
	kind, name, _ := strings.Cut(repository, "/")
	w.Must(w.Flux.Publish(w.T.Context(), flux.Repository{Kind: kind, Namespace: w.Namespace, Name: name}, chart))
}

// Push creates an OCIRepository with this chart, or moves it on to it.
func (w *World) Push(repository string, chart flux.Chart) {
	w.T.Helper()
	w.Must(w.Flux.Push(w.T.Context(), w.Key(repository), chart))
}

// ChartRef is a patch that has a release take the chart of "OCIRepository/NAME" or "HelmChart/NAME".
func ChartRef(object string) string {
	kind, name, _ := strings.Cut(object, "/")
	return "spec: {chart: null, chartRef: {kind: " + kind + ", name: " + name + "}}"
}

// HelmRevision returns the newest revision in Helm's storage, or 0. Unlike the status, that shows whatever Helm has run.
func (w *World) HelmRevision(name string) int {
	w.T.Helper()
	revision, err := w.Flux.Revision(w.T.Context(), w.Key(name))
	w.Must(err)
	return revision
}

// RollBack does what helm rollback does.
func (w *World) RollBack(name string, revision int) {
	w.T.Helper()
	w.Must(w.Flux.RollBack(w.T.Context(), w.Key(name), revision))
}
