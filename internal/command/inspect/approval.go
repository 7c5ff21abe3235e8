package inspect

import (
	"context"
	"fmt"
	"time"

	"github.com/values-watcher/values-watcher/internal/command/diagnose"
	"github.com/values-watcher/values-watcher/internal/command/preview"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// Approval is the approval of a release's present change, with what that change is. Both come from one read of the sources.
type Approval struct {
	diagnose.Approval
	Release *release.Release
	// Changes is how the values differ from those that Helm has deployed. Paths names what of the change is not among them.
	Changes []preview.Change
	Paths   []string
}

// Approval reads what approving a release would do.
func (in *Inspector) Approval(ctx context.Context, key release.Key) (a Approval, err error) {
	obj, err := in.one(ctx, key)
	if err != nil {
		return a, err
	}
	var now preview.Side
	in.examine(ctx, []*release.Object{obj}, diagnose.Cluster{}, func(_ int, side preview.Side, cluster *diagnose.Cluster) {
		now = side
		a.Approval, err = diagnose.Approve(side.Object, side.Sources, cluster, in.options)
	})
	if err != nil {
		return a, fmt.Errorf("cannot approve %s: %w", key, err)
	}
	if a.Release = obj.Release(); a.Token == "" || a.Unseen {
		return a, ctx.Err()
	}
	now.Substituted = in.newSubstitutions(ctx).into(obj, now.Sources)
	stored, notes := in.revisions(ctx, now.Object)
	if len(stored) > 0 {
		pending := (&preview.Differ{Settings: in.options.Settings, Now: time.Now()}).Pending(now, stored, notes, nil)
		a.Changes, notes = pending.Changes, pending.NotChecked
	}
	a.NotChecked = append(a.NotChecked, notes...)

	names, leaves := preview.PathNames{}, a.Pending
	if names.AddWholes(now); len(a.Changes) > 0 {
		leaves = leaves.Where(names.Knows)
	} else { // without Helm's storage, the watcher's record tells which paths are new
		names.AddValues(now)
	}
	a.Paths = names.Of(leaves)
	return a, ctx.Err()
}
