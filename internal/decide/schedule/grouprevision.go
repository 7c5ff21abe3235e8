package schedule

import (
	"slices"
)

// groupRevision holds the start of a rollout until the commit has reached the members
// ahead. Until then, a member of an earlier wave may only seem to have no change.
func groupRevision(t *Trigger) *Wait {
	g, self := t.member()
	if g == nil || !g.unproven(self) {
		return nil
	}
	commits := commitsOf(t)
	if len(commits) == 0 {
		return nil
	}
	for _, m := range g.all.ahead(self) {
		key := m.Key
		rel, _ := t.cluster.Release(key)
		if rel == nil || rel.Suspended {
			continue
		}
		// Our own sources go along, since the catalog must have the Kustomizations that brought the commits.
		sources := slices.Concat(t.Sources, t.cluster.Sources(key))
		if awaited, waits := t.cluster.Git(rel, sources).AwaitedPart(unpinned(commits), rel, sources); waits && !t.waives(Object(awaited.On)) {
			return &Wait{On: Object(awaited.On), For: awaited.For, commits: commits}
		}
	}
	return nil
}
