package engine

import (
	"github.com/values-watcher/values-watcher/internal/decide/hold"
	"github.com/values-watcher/values-watcher/internal/decide/rollout"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// peers is the other releases as the holds see them. Its methods need the engine's lock.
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
func (p peers) Standing(key release.Key) hold.Standing {
	t := p.e.trackers[key]
	if t == nil || !t.watched || t.rel.Suspended {
		return hold.Standing{}
	}
	view := p.e.view(key)
	unknown := p.e.unreconciled[key] || !view.Complete() || t.memory.Debounce.Unobserved(view)
	order := &t.memory.Order
	return hold.Standing{
		Watched: true, Pending: unknown || order.Pending(), Failed: order.Failed(),
		Unsettled: unknown || !order.Settled(), Staged: t.group != nil && order.Due(), StaleSince: view.StaleSince(),
	}
}

func (p peers) Group(id rollout.ID) *rollout.Group {
	if g := p.e.groups[id]; g != nil {
		return g.Group
	}
	return nil
}

func (p peers) Reserve(id rollout.ID, member release.Key) {
	g := p.e.groups[id]
	g.Reserve(member)
	p.e.groupChanged(g)
}

func (p peers) Sources(key release.Key) source.View { return p.e.view(key) }

func (p peers) Git(*release.Release, source.View) *gitops.Catalog { return p.e.git }
