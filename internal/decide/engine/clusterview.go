package engine

import (
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/schedule"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// clusterView is the other objects as the holds see them. Its methods need the engine's lock.
type clusterView struct{ e *Engine }

func (c clusterView) Release(key release.Key) (rel *release.Release, fresh bool) {
	if t := c.e.trackers[key]; t != nil {
		return t.rel, true
	}
	l := c.e.links.known[key]
	return l.rel, c.e.ports.Now().Before(l.expires)
}

// Standing must not rely on the release's own reconcile having run: one read
// queues a release and its dependents in any order.
func (c clusterView) Standing(key release.Key) (decide.Standing, time.Time) {
	t := c.e.trackers[key]
	if t == nil || !t.watched || t.rel.Suspended {
		return decide.Standing{Watched: t != nil}, time.Time{}
	}
	s, view := t.memory.Standing, c.e.view(key)
	s.Watched = true
	if s.Progress == decide.Ignored || !view.Complete() || t.memory.Debounce.Unobserved(view) {
		s.Progress = decide.Seen
	}
	return s, view.StaleSince()
}

func (c clusterView) Sources(key release.Key) source.View { return c.e.view(key) }

func (c clusterView) Git() *gitops.Catalog { return c.e.git }

func (c clusterView) Seat(key release.Key) *schedule.Seat { return c.e.seatOf(key) }
