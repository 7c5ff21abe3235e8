package inspect

import (
	"time"

	"github.com/values-watcher/values-watcher/internal/command/preview"
	"github.com/values-watcher/values-watcher/internal/command/render"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// present reads a release and its sources.
func (in *Inspector) present(key release.Key) (preview.Side, error) {
	obj, err := in.one(key)
	if err != nil {
		return preview.Side{}, err
	}
	sources := readSources(in.Ctx, in.Reader, releasesOf(obj))
	now := in.loadForMerge(in.Ctx, obj, sources, sources.View(key))
	now.Substituted = in.Substituted(obj, now.Sources)
	return now, in.Err()
}

// Origins lists a release's values at and below a path.
func (in *Inspector) Origins(key release.Key, path string) (preview.Origins, error) {
	now, err := in.present(key)
	if err != nil {
		return preview.Origins{}, err
	}
	return preview.OriginsOf(now, path, in.Options.ShowSecrets)
}

// History lists what each revision in Helm's storage has changed.
func (in *Inspector) History(key release.Key) (preview.History, error) {
	now, err := in.present(key)
	if err != nil {
		return preview.History{}, err
	}
	stored, notes := in.Stored(now.Object)
	return preview.HistoryOf(now, stored, notes, in.Options.ShowSecrets), in.Err()
}

// Pending compares what a release has deployed with what its sources hold. The renderer may be nil.
func (in *Inspector) Pending(key release.Key, renderer render.Renderer) (preview.Diff, error) {
	now, err := in.present(key)
	if err != nil {
		return preview.Diff{}, err
	}
	stored, notes := in.Stored(now.Object)
	differ := &preview.Differ{Settings: in.Options.Settings, ShowSecrets: in.Options.ShowSecrets, Now: time.Now()}
	side := render.ReleaseInput{Release: now.Object}
	pending := differ.Pending(now, stored, notes, rendererOf(in.Ctx, renderer, side, side))
	return preview.Diff{Releases: []preview.ReleaseReport{pending}, Failures: []string{}, NotChecked: []string{}}, in.Err()
}
