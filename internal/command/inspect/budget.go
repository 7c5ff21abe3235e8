package inspect

import (
	"cmp"
	"context"

	"github.com/values-watcher/values-watcher/index"
	"github.com/values-watcher/values-watcher/internal/command/preview"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// The commands keep to the watcher's budgets of memory. What does not fit is read again when a release is merged.

// largeValues is the size from which releases are merged one at a time.
const largeValues = 128 << 10

// fit makes a release fit to be held beside many others.
func (in *Inspector) fit(obj *release.HelmRelease) *release.HelmRelease {
	obj.Slim()
	in.ledger.Fit(obj)
	return obj
}

// loadForMerge returns a release and its sources with all that a merge needs. What cannot be
// read again, or has changed, stays out, and the values are then reported as not checked.
func (in *Inspector) loadForMerge(ctx context.Context, obj *release.HelmRelease, sources *index.Index, view source.View) preview.Side {
	side := preview.Side{Object: obj, Sources: view}
	if obj == nil || view.Size() > values.Limit {
		return side
	}
	if loaded, err := sources.Load(ctx, view); err == nil {
		side.Sources = loaded
	}
	if obj.Excess().Inline > 0 {
		if again, err := in.Client.GetRelease(ctx, in.version, obj.Key()); err == nil {
			side.Object = cmp.Or(obj.WithInline(again), obj)
		}
	}
	return side
}

// lockMerge waits until a release may be merged, and returns what to call when that is done.
func (in *Inspector) lockMerge(rel *release.Release, view source.View) (done func()) {
	if rel.Excess().Inline == 0 && values.Fits(rel, view, largeValues) {
		return func() {}
	}
	in.largeMerge.Lock()
	return in.largeMerge.Unlock
}
