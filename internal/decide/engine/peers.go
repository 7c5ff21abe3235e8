package engine

import (
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/schedule"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// peers is the other objects as the holds see them. Its methods need the engine's lock.
type peers struct{ e *Engine }

func (p peers) Release(key release.Key) (rel *release.Release, fresh bool) {
	if t := p.e.trackers[key]; t != nil {
		return t.rel, true
	}
	l := p.e.links.known[key]
	return l.rel, p.e.ports.Now().Before(l.expires)
}

// Standing must not rely on the release's own reconcile having run: one read
// queues a release and its dependents in any order.
func (p peers) Standing(key release.Key) (decide.Standing, time.Time) {
	t := p.e.trackers[key]
	if t == nil || !t.watched || t.rel.Suspended {
		return decide.Standing{Watched: t != nil}, time.Time{}
	}
	s, view := t.memory.Standing, p.e.view(key)
	if s.Watched = true; s.Progress == decide.Ignored || !view.Complete() || t.memory.Debounce.Unobserved(view) {
		s.Progress = decide.Seen
	}
	return s, view.StaleSince()
}

func (p peers) Sources(key release.Key) source.View { return p.e.view(key) }

func (p peers) Git() *gitops.Catalog { return p.e.git }

func (p peers) Seat(key release.Key) *schedule.Seat { return p.e.seatOf(key) }
