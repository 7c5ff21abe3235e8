package engine

import (
	"context"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide/schedule"
	"github.com/values-watcher/values-watcher/internal/flux/budget"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// linksLimit is charged to the namespace that has asked for a link.
var linksLimit = budget.Limit{Namespace: 4 << 20, Total: 12 << 20}

// links holds the releases in a chain of dependsOn that the watch does not show us.
type links struct {
	known   map[release.Key]link
	budget  *budget.Budget
	sweptAt time.Time
}

type link struct {
	rel     *release.Release // nil if it could not be read or kept
	expires time.Time
	payer   string
	bytes   int
}

func newLinks() links { return links{known: map[release.Key]link{}, budget: budget.New(linksLimit)} }

func (l *links) set(key release.Key, rel *release.Release, payer string, now time.Time) {
	if now.Sub(l.sweptAt) > schedule.LinkTTL {
		l.sweptAt = now
		for old, kept := range l.known {
			if now.Sub(kept.expires) > schedule.LinkTTL {
				l.forget(old)
			}
		}
	}
	l.forget(key)
	next := link{expires: now.Add(schedule.LinkTTL), payer: payer}
	if rel != nil {
		outline, bytes := rel.Outline()
		fits := l.budget.Take(payer, bytes)
		if fits {
			next.rel, next.bytes = outline, bytes
		}
	}
	l.known[key] = next
}

func (l *links) forget(key release.Key) {
	l.budget.Return(l.known[key].payer, l.known[key].bytes)
	delete(l.known, key)
}

// fetch reads a link. One that cannot be read ends its chain: order is worth less than delivery.
func (e *Engine) fetch(ctx context.Context, task BackgroundTask) {
	rel, err := e.ports.Reader.GetRelease(ctx, task.Key)
	if err != nil {
		e.ports.Log.Debug("cannot read a dependency", "namespace", task.For, "dependency", task.Key.String(), "error", err.Error())
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if rel != nil {
		rel = rel.InNamespace(e.namespaces[task.Key.Namespace])
	}
	old := e.links.known[task.Key].rel
	e.links.set(task.Key, rel, task.For, e.ports.Now())
	e.scheduler.Fetched(task.Key, old == nil || rel == nil || old.ResourceVersion != rel.ResourceVersion)
	e.queuePlansThatReadOthers()
}
