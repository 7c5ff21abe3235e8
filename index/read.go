package index

import (
	"cmp"
	"context"
	"time"

	"github.com/values-watcher/values-watcher/internal/release"
	"github.com/values-watcher/values-watcher/internal/source"
)

// Read fetches a source once, however many releases share it, and keeps its
// referenced keys. It returns each user of the source, with whether a key of
// its own is new or changed, and whether the object was edited since the last
// read. A failed read leaves the keys as they were: it is never taken for a
// missing source.
func (ix *Index) Read(ctx context.Context, id source.ID) (users map[release.Key]bool, edited bool, err error) {
	ix.mu.Lock()
	e := ix.sources[id]
	if e == nil {
		ix.mu.Unlock()
		return nil, false, nil
	}
	signals, began := e.signals, ix.now()
	ix.mu.Unlock()

	obj, err := fetch(ctx, ix.reader, id)

	ix.mu.Lock()
	defer ix.mu.Unlock()
	if ix.sources[id] != e {
		return nil, false, nil // forgotten meanwhile; a new user has asked for a read of its own
	}
	e.err = err
	if err == nil {
		edited = !e.readAt.IsZero() && e.resourceVersion != obj.resourceVersion()
		e.notePresence(obj, began)
	}
	users = make(map[release.Key]bool, len(e.keys))
	for _, key := range e.keys {
		changed := err == nil && key.update(obj, cmp.Or(e.signalledAt, began))
		for _, user := range key.users {
			users[user] = users[user] || changed
		}
	}
	if err == nil {
		if e.signalsRead, e.signalledAt = signals, (time.Time{}); e.signals != signals {
			e.signalledAt = began
		}
	}
	return users, edited, err
}

func (e *entry) notePresence(obj *object, readAt time.Time) {
	switch {
	case obj != nil:
		e.goneAt = time.Time{}
	case e.resourceVersion != "":
		e.goneAt = readAt
	}
	e.resourceVersion, e.readAt = obj.resourceVersion(), readAt
}

// update takes the key from obj, which is nil if the source is missing, and
// reports whether it is new or changed.
func (k *trackedKey) update(obj *object, heardAt time.Time) bool {
	old := k.last
	next := obj.key(k.name, k.role)
	changed := old.Presence == source.Unread || next.Hash != old.Hash
	if changed {
		next.ChangedAt = heardAt
		next.Writer, next.WrittenAt = obj.writer(k.name)
		if k.role == source.Values && next.Presence == source.Found {
			next.Content = source.NewContent(obj.data[k.name])
		}
	} else {
		next.Content, next.ChangedAt, next.Writer, next.WrittenAt = old.Content, old.ChangedAt, old.Writer, old.WrittenAt
	}
	if next.AppliedBy = old.AppliedBy; obj != nil {
		next.AppliedBy = source.AppliedBy(obj.meta.Labels)
	}
	k.last = next
	return changed || next.Presence != old.Presence || next.HMAC != old.HMAC
}
