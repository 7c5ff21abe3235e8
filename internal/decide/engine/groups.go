package engine

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/workload"
)

// updateMember keeps a release in the group that its settings name, and tells that where it stands.
func (e *Engine) updateMember(t *tracker, now time.Time) {
	id, isMember := t.rel.Group(e.settings.NoCrossNamespaceRefs)
	isMember = isMember && t.watched
	if g := e.scheduler.GroupOf(t.rel.Key); g != nil && (!isMember || g.ID != id) {
		e.leaveGroup(t.rel.Key)
	}
	if isMember {
		member := t.memory.Member(t.rel)
		member.Reserved = now.Before(t.writes.unconfirmedExpiry()) // it keeps its place while its patch may have landed
		e.scheduler.SetMember(id, member)
	}
}

func (e *Engine) leaveGroup(key release.Key) {
	if g := e.scheduler.GroupOf(key); g != nil {
		e.scheduler.Leave(key, e.ports.Now())
		e.ports.Metrics.SetRollout(g.ID, g.Figures())
	}
}

// checkPods reads the pods of a release in its soak.
func (e *Engine) checkPods(ctx context.Context, key release.Key) {
	began := e.ports.Now()
	t, rel := e.dueForLook(key, began)
	if t == nil {
		return
	}
	var pods workload.Snapshot
	var err error
	remote := len(rel.KubeConfig) > 0
	if !remote {
		pods, err = e.ports.Reader.Workloads(ctx, rel)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	switch staging := t.memory.Staging; {
	case staging == nil:
	case remote || apierrors.IsForbidden(err):
		staging.MissedPods(true, began)
	case err != nil:
		e.ports.Log.Error("cannot read the pods of a release in its soak, and will retry", "release", key.String(), "error", err.Error())
		staging.MissedPods(false, began)
	default:
		staging.SawPods(t.rel, pods, began)
	}
	e.ports.Queues.Reconcile(key, 0)
}

func (e *Engine) dueForLook(key release.Key, now time.Time) (*tracker, *release.Release) {
	e.mu.Lock()
	defer e.mu.Unlock()
	t := e.trackers[key]
	if t == nil {
		return nil, nil
	}
	switch at := t.memory.Staging.NextLook(t.rel); {
	case at.IsZero():
		return nil, nil
	case now.Before(at):
		e.ports.Queues.Do(BackgroundTask{Kind: checkPods, Key: key}, at.Sub(now))
		return nil, nil
	}
	return t, t.rel
}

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

func (p peers) Git(*release.Release, source.View) *gitops.Catalog { return p.e.git }
