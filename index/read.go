package index

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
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
	var found map[*trackedKey]source.KeyContent
	if err == nil {
		found = ix.examine(e, obj)
	}

	ix.mu.Lock()
	defer ix.mu.Unlock()
	if ix.sources[id] != e {
		return nil, false, nil // forgotten meanwhile; a new user has asked for a read of its own
	}
	e.err = err
	if err == nil {
		edited = !e.readAt.IsZero() && e.resourceVersion != obj.resourceVersion()
	}
	users = make(map[release.Key]bool, len(e.keys))
	for _, key := range e.keys {
		changed := false
		if next, examined := found[key]; examined { // a key that was added meanwhile has asked for a read of its own
			changed = ix.update(id, key, next, obj, cmp.Or(e.signalledAt, began))
		}
		for _, user := range key.users {
			users[user] = users[user] || changed
		}
	}
	if err == nil {
		e.noteRead(obj, began, signals)
	}
	return users, edited, err
}

// examine looks up the tracked keys in an object. That can take long, so it does not hold the lock meanwhile.
func (ix *Index) examine(e *entry, obj *object) map[*trackedKey]source.KeyContent {
	ix.mu.Lock()
	keys := slices.Clone(e.keys)
	ix.mu.Unlock()
	found := make(map[*trackedKey]source.KeyContent, len(keys))
	for _, k := range keys {
		next := obj.key(k.name, k.role)
		if next.Presence == source.KeyMissing {
			next.Hint, next.Misplaced = obj.hint(k.name)
		}
		if k.differs(next) { // only this read writes k.last
			next.Writer, next.WrittenAt = obj.writer(k.name)
		}
		found[k] = next
	}
	return found
}

func (k *trackedKey) differs(next source.KeyContent) bool {
	return k.last.Presence == source.Unread || next.Hash != k.last.Hash
}

// noteRead takes a successful read, which began when the entry had so many signs of change.
func (e *entry) noteRead(obj *object, readAt time.Time, signals uint64) {
	switch {
	case obj != nil:
		e.goneAt = time.Time{}
	case e.resourceVersion != "":
		e.goneAt = readAt
	}
	e.resourceVersion, e.readAt = obj.resourceVersion(), readAt
	e.signalsRead, e.signalledAt = signals, time.Time{}
	if e.signals != signals { // a further one has come during the read
		e.signalledAt = readAt
	}
}

// update takes what was found of a key in obj, which is nil if the source is missing, and
// reports whether it is new or changed.
func (ix *Index) update(id source.ID, k *trackedKey, next source.KeyContent, obj *object, heardAt time.Time) bool {
	old, changed := k.last, k.differs(next)
	if changed {
		next.ChangedAt = heardAt
		ix.cache.Retire(id.Namespace, old.Content)
		if k.role == source.Values && next.Presence == source.Found {
			next.Content = ix.cache.Put(id.Namespace, obj.data[k.name])
		}
	} else {
		next.Content, next.ChangedAt, next.Writer, next.WrittenAt = old.Content, old.ChangedAt, old.Writer, old.WrittenAt
	}
	next.AppliedBy = old.AppliedBy
	if obj != nil {
		next.AppliedBy, next.RenderedBy = source.AppliedBy(obj.meta.Labels), source.RenderedBy(obj.meta.Labels)
	}
	k.last = next
	otherObject := next.Salt != old.Salt || next.HMAC != old.HMAC
	return changed || next.Presence != old.Presence || otherObject
}
