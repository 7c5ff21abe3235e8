package engine

import (
	"context"
	"maps"
	"time"

	"github.com/values-watcher/values-watcher/internal/gitops"
	"github.com/values-watcher/values-watcher/internal/hold"
	"github.com/values-watcher/values-watcher/internal/release"
	"github.com/values-watcher/values-watcher/internal/rollout"
	"github.com/values-watcher/values-watcher/internal/source"
)

// links holds the releases in a chain of dependsOn that the watch does not show us.
type links map[release.Key]link

type link struct {
	rel     *release.Release // nil if it could not be read
	expires time.Time
}

// fetch reads a link. One that cannot be read ends its chain: order is worth less than delivery.
func (e *Engine) fetch(ctx context.Context, key release.Key) {
	rel, err := e.ports.Reader.GetRelease(ctx, key)
	if err != nil {
		e.ports.Log.Debug("cannot read a dependency", "release", key.String(), "error", err.Error())
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	now := e.ports.Now()
	maps.DeleteFunc(e.links, func(_ release.Key, l link) bool { return now.Sub(l.expires) > hold.LinkTTL })
	e.links[key] = link{rel, now.Add(hold.LinkTTL)}
	e.wake(hold.Object{Kind: release.Kind, Key: key})
}

// peers is the other releases as the holds see them. Its methods need the engine's lock.
type peers struct{ e *Engine }

func (p peers) Release(key release.Key) (rel *release.Release, fresh bool) {
	if t := p.e.trackers[key]; t != nil {
		return t.rel, true
	}
	l := p.e.links[key]
	return l.rel, p.e.ports.Now().Before(l.expires)
}

// Standing must not rely on the release's own reconcile having run: one read
// queues a release and its dependents in any order.
func (p peers) Standing(key release.Key) hold.Standing {
	t := p.e.trackers[key]
	if t == nil || !t.watched || t.rel.Suspended {
		return hold.Standing{}
	}
	view := p.e.index.View(key)
	unknown := p.e.unreconciled[key] || view.Stale() || !view.Complete() || t.memory.Debounce.Unobserved(view)
	order := &t.memory.Order
	return hold.Standing{
		Watched: true, Pending: unknown || order.Pending(), Failed: order.Failed(),
		Unsettled: unknown || !order.Settled(), Staged: t.group != nil && order.Due(),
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

func (p peers) Sources(key release.Key) source.View { return p.e.index.View(key) }

func (p peers) Git(*release.Release, source.View) *gitops.Catalog { return p.e.git }
