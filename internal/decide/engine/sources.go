package engine

import (
	"context"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// SourceChanged takes a watch event. The resourceVersion is "" for a deletion.
func (e *Engine) SourceChanged(id source.ID, resourceVersion string) {
	e.reread(id, resourceVersion)
	e.noteUnlisted(id)
}

// reread has a source read, unless this version of it has been.
func (e *Engine) reread(id source.ID, resourceVersion string) {
	needsRead := e.index.Invalidate(id, resourceVersion)
	if needsRead {
		e.ports.Queues.Read(id)
	}
}

func (e *Engine) noteUnlisted(id source.ID) {
	for _, key := range e.unlisted.note(id, e.ports.Now()) {
		e.ports.Queues.Reconcile(key, 0)
	}
}

// view returns what is known of a release's sources.
func (e *Engine) view(key release.Key) source.View {
	return e.unlisted.addTo(e.index.View(key), key, e.ports.Now())
}

// SourcesUnknown takes a gap in a watch: any source of that kind in that
// namespace ("" is all) may have changed.
func (e *Engine) SourcesUnknown(kind, namespace string) {
	for _, id := range e.index.Sources() {
		if id.Kind == kind && (namespace == "" || id.Namespace == namespace) {
			e.reread(id, "")
		}
	}
	e.noteUnlisted(source.ID{Kind: kind, Namespace: namespace})
}

// Read reads a source, and queues the releases that it matters to.
func (e *Engine) Read(ctx context.Context, id source.ID) error {
	users, edited, err := e.index.Read(ctx, id)

	e.mu.Lock()
	defer e.mu.Unlock()
	unchanged := 0
	for key, changed := range users {
		t := e.trackers[key]
		switch {
		case t == nil:
		case changed || t.awaitsRead || err != nil:
			e.ports.Queues.Reconcile(key, 0)
		case t.group != nil && t.group.readsOthers:
			e.queuePlan(t.group, 0)
		}
		e.scheduler.ReleaseChanged(key)
		if edited && !changed {
			unchanged++
		}
	}
	e.ports.Metrics.Skipped(decide.SkipUnchanged, unchanged)
	return err
}
