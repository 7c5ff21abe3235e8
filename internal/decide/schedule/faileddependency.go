package schedule

import (
	"slices"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/plan"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// failedDependency holds a change for as long as a release that this one depends
// on, directly or not, has failed with it. Flux would stop only the direct dependents.
func failedDependency(t *Trigger) *Wait {
	if t.settings.DependencyWait == 0 {
		return nil
	}
	dependencies, _ := t.dependenciesOf(t.Release)
	for _, key := range dependencies {
		shared, final := t.failedOn(key)
		if shared != nil && !t.waitsForIt(key) {
			return t.watching(&Wait{
				On: plan.Ref(key), Refused: final, For: "the dependency " + text.Name(key.String()) + ", which has failed with " + shared.String(),
			})
		}
	}
	return nil
}

// failedOn returns the pending key with which a release has failed, or nil; and whether Flux has no limited retry left.
func (t *Trigger) failedOn(key release.Key) (shared *source.Reading, final bool) {
	standing, _ := t.cluster.Standing(key)
	rel, _ := t.cluster.Release(key)
	failed := standing.Progress == decide.Failed && (standing.Broken || rel.Undone()) // forces that Flux has dropped say nothing of the change
	onItsWay := standing.Progress == decide.Waiting || standing.Progress == decide.Requested
	triesAgain := onItsWay && standing.Broken && standing.SameValues
	if failed || triesAgain {
		return t.sharedKey(key), standing.Final
	}
	showsFailure := rel != nil && !rel.Suspended && rel.Failed()
	if standing.Watched || !showsFailure {
		return nil, false
	}
	// We do not read its sources, so only the times can say that it has tried this content.
	uses := rel.Uses()
	for _, r := range t.pendingKeys() {
		if slices.Contains(uses, r.Use) && !rel.Status.Ready.Since.Before(r.Last.WrittenAt) {
			return &r, rel.Phase().Final()
		}
	}
	return nil, false
}
