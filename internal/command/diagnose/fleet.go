package diagnose

import (
	"time"

	"github.com/values-watcher/values-watcher/internal/decide/memory"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// Fleet is what the findings need of all releases, indexed so that each asks in constant time.
type Fleet struct {
	byHelmName map[release.Key][]*release.HelmRelease
	used       map[source.ID]bool
	// members has the releases that name each group, in the order in which they were given.
	members map[string][]*release.Release
	// running counts the reconciles under way in each shard, and workedAt is when a Ready condition last changed there.
	running  map[string]int
	workedAt map[string]time.Time
}

// NewFleet indexes the releases.
func NewFleet(all []ReleaseResult, now time.Time) *Fleet {
	f := &Fleet{
		byHelmName: map[release.Key][]*release.HelmRelease{}, used: map[source.ID]bool{}, members: map[string][]*release.Release{},
		running: map[string]int{}, workedAt: map[string]time.Time{},
	}
	for _, found := range all {
		rel, name := found.Release, found.Object.HelmName()
		f.byHelmName[name] = append(f.byHelmName[name], found.Object)
		for _, use := range rel.Uses() {
			f.used[use.ID] = true
		}
		if in := rel.Policy.Rollout; in != nil {
			f.members[in.Group] = append(f.members[in.Group], rel)
		}
		if atWork(rel, now) {
			f.running[rel.Shard]++
		}
		f.workedAt[rel.Shard] = memory.Latest(f.workedAt[rel.Shard], rel.Status.Ready.Since)
	}
	return f
}

// fleet returns all releases that may be read. Unknown is what goes unchecked where a namespace may not be read.
func (s *subject) fleet(unknown string) *Fleet {
	fleet, err := s.cluster.Fleet(s.Rel.Key.Namespace, s.Object.HelmName().Namespace)
	s.skipUnless(err, unknown)
	return fleet
}

// atWork reports whether a reconcile is under way, and has not taken so long that it must have been abandoned.
func atWork(rel *release.Release, now time.Time) bool {
	return rel.Phase().AtWork() && !isOverdue(rel, now)
}

// isOverdue reports whether the action in the status should long have ended. Its hooks and its wait can each take the timeout.
func isOverdue(rel *release.Release, now time.Time) bool {
	since := rel.Status.Reconciling.Since
	return !since.IsZero() && now.Sub(since) > rel.ActionTimeout+max(rel.ActionTimeout, patience)
}
