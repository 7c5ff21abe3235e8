package simulation

import (
	"context"
	"time"

	"github.com/values-watcher/values-watcher/index"
	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

func (p *watcher) setNamespace(name string, annotations map[string]string) {
	p.engine.SetNamespace(release.NewNamespace(name, nil, annotations))
}

// approval returns the value that the command approve would write now.
func (w *World) approval(rel *release.Release) string {
	sources := index.New(sourceReader{world: w}, func() time.Time { return w.Now() })
	for _, id := range sources.Track(rel.Key, rel.Uses()) {
		_, _, _ = sources.Read(context.Background(), id) // this reader does not fail
	}
	if w.showsChart() && w.gated(w.releases[rel.Key.Name].HelmRelease) {
		rel = rel.WithGate(release.Gate{Gated: true, Artifact: &release.Artifact{Revision: w.chartVersion()}})
	}
	return decide.Approval(rel, sources.View(rel.Key))
}
