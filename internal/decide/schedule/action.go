package schedule

import (
	"cmp"
	"time"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// actionGrace lets an action that has timed out say so. Its start is known only to the second.
const actionGrace = 5 * time.Second

// action holds a trigger while Flux is at work on the release. Under Flux's feature
// CancelHealthCheckOnNewRevision, which a release does not show, a request fails
// the action that is running or about to, and that failure is remediated like any other.
func action(t *Trigger) *Wait {
	rel, status := t.Release, &t.Release.Status
	phase := rel.Phase()
	if !phase.AtWork() || t.StatusIsLeftOver || rel.Version == release.V2beta1 { // no controller of that API has that feature
		return nil
	}
	// New values replace a rollout that may be bad, if failing it can cost nothing more.
	// Before an action runs, Flux may be reading those very values.
	// A staged release does so once: were it always overtaken, it would never prove a change.
	replaces := phase == release.Running && t.Comparison() == values.Different
	if replaces && !rel.CancelIsRemediated() && !t.Overtaken {
		return nil
	}
	began, what := status.Reconciling.Since, "the running "+status.Step.String()
	if phase == release.Preparing {
		what = "the reconcile that Flux has begun"
		if status.Ready.Since.After(began) {
			began = status.Ready.Since
		}
	}
	if began.IsZero() || began.After(t.Now) {
		began = cmp.Or(t.StatusAt, t.Now)
	}
	return &Wait{For: what, Until: began.Add(rel.ActionTimeout + actionGrace)}
}
