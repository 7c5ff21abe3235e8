package hold

import (
	"slices"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// failedDependency holds a change for as long as a release that this one depends
// on, directly or not, has failed with it. Flux would stop only the direct dependents.
type failedDependency struct{}

func (failedDependency) check(t *Trigger) *Wait {
	if t.Settings.DependencyWait == 0 || len(t.Release.DependsOn) == 0 {
		return nil
	}
	pending := t.PendingKeys()
	dependencies, _ := dependenciesOf(t.Cluster, t.Release)
	for _, key := range dependencies {
		shared, unwatched := failedOn(t.Cluster, key, pending)
		if shared == nil || dependsOn(t.Cluster, key, t.Release.Key) {
			continue
		}
		wait := &Wait{On: Object{release.Kind, key}, For: "the dependency " + text.Name(key.String()) + ", which has failed with " + shared.String()}
		if unwatched { // no event may tell us of its recovery
			if wait.Recheck = t.Now.Add(LinkTTL); !isFresh(t.Cluster, key) {
				wait.Fetch = []release.Key{key}
			}
		}
		return wait
	}
	return nil
}

// failedOn returns the pending key with which a release has failed, or nil.
func failedOn(c Cluster, key release.Key, pending source.View) (shared *source.Reading, unwatched bool) {
	var shares func(source.Reading) bool
	rel, _ := c.Release(key)
	switch standing := c.Standing(key); {
	case standing.Failed:
		theirs := c.Sources(key)
		shares = func(r source.Reading) bool { return slices.ContainsFunc(theirs, r.SameOrCopy) }
	case !standing.Watched && rel != nil && !rel.Suspended && rel.Failed():
		// We do not read its sources, so only the times can say that it has tried this content.
		unwatched = true
		uses := rel.Uses()
		shares = func(r source.Reading) bool {
			return slices.Contains(uses, r.Use) && !rel.Status.Ready.Since.Before(r.Last.WrittenAt)
		}
	default:
		return nil, false
	}
	if i := slices.IndexFunc(pending, shares); i >= 0 {
		return &pending[i], unwatched
	}
	return nil, false
}

func isFresh(c Cluster, key release.Key) bool {
	_, fresh := c.Release(key)
	return fresh
}
