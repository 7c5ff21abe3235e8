package inspect

import (
	"context"
	"time"

	"github.com/values-watcher/values-watcher/internal/command/preview"
	"github.com/values-watcher/values-watcher/internal/command/render"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// present reads a release and its sources.
func (in *Inspector) present(ctx context.Context, key release.Key) (preview.Side, error) {
	obj, err := in.one(ctx, key)
	if err != nil {
		return preview.Side{}, err
	}
	sources := readSources(ctx, in.client, []*release.Object{obj})
	now := in.whole(ctx, obj, sources, sources.View(key))
	now.Substituted = in.newSubstitutions(ctx).into(obj, now.Sources)
	return now, ctx.Err()
}

// Origins lists a release's values at and below a path.
func (in *Inspector) Origins(ctx context.Context, key release.Key, path string) (preview.Origins, error) {
	now, err := in.present(ctx, key)
	if err != nil {
		return preview.Origins{}, err
	}
	return preview.OriginsOf(now, path, in.options.ShowSecrets)
}

// History lists what each revision in Helm's storage has changed.
func (in *Inspector) History(ctx context.Context, key release.Key) (preview.History, error) {
	now, err := in.present(ctx, key)
	if err != nil {
		return preview.History{}, err
	}
	stored, notes := in.revisions(ctx, now.Object)
	return preview.HistoryOf(now, stored, notes, in.options.ShowSecrets), ctx.Err()
}

// Pending compares what a release has deployed with what its sources hold. The renderer may be nil.
func (in *Inspector) Pending(ctx context.Context, key release.Key, renderer render.Renderer) (preview.Diff, error) {
	now, err := in.present(ctx, key)
	if err != nil {
		return preview.Diff{}, err
	}
	stored, notes := in.revisions(ctx, now.Object)
	differ := &preview.Differ{Settings: in.options.Settings, ShowSecrets: in.options.ShowSecrets, Now: time.Now()}
	side := render.Side{Release: now.Object}
	pending := differ.Pending(now, stored, notes, rendererOf(ctx, renderer, side, side))
	return preview.Diff{Releases: []preview.Release{pending}, NotChecked: []string{}}, ctx.Err()
}
