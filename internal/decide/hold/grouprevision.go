package hold

import (
	"slices"

	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// groupRevision holds the start of a rollout until the commit has reached every
// member. Until then, a member of an earlier wave may only seem to have no change.
type groupRevision struct{}

func (groupRevision) check(t *Trigger) *Wait {
	_, group, member := t.staged()
	if group == nil || member.Broken || group.Started() {
		return nil
	}
	commits := commitsOf(t)
	if len(commits) == 0 {
		return nil
	}
	for _, key := range slices.SortedFunc(group.Keys(), release.CompareKeys) {
		rel, _ := t.Cluster.Release(key)
		if rel == nil || rel.Suspended {
			continue
		}
		// Our own sources go along, since the catalog must have the Kustomizations that brought the commits.
		sources := slices.Concat(t.Sources, t.Cluster.Sources(key))
		if awaited, waits := t.Cluster.Git(rel, sources).AwaitedPart(unpinned(commits), rel, sources); waits {
			return &Wait{On: Object(awaited.On), For: awaited.For, commits: commits}
		}
	}
	return nil
}
