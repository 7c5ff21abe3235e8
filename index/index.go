// Package index maps ConfigMaps and Secrets to the releases that use them, and
// keeps the referenced keys and their hashes. It keeps nothing of any other
// object or key.
//
// It is a part of the watcher: what it exports serves this module's own
// commands, in this module's internal types.
package index

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// Reader reads a ConfigMap or a Secret by name. Every client.Reader is one.
type Reader interface {
	Get(ctx context.Context, key client.ObjectKey, into client.Object, options ...client.GetOption) error
}

// Index is safe for concurrent use, but one source must not be Read twice at once.
type Index struct {
	reader Reader
	now    func() time.Time
	cache  *source.ContentCache

	mu      sync.Mutex
	sources map[source.ID]*entry
	uses    map[release.Key][]source.Use
}

// entry is one referenced source.
type entry struct {
	keys []*trackedKey // sorted by name and role

	resourceVersion string // of the last read; "" if it found nothing
	readAt, goneAt  time.Time
	err             error
	// signals counts the signs of change, and signalsRead those that the last read covered.
	signals, signalsRead uint64
	// signalledAt is the first sign of change that no read has covered.
	signalledAt time.Time
}

type trackedKey struct {
	name  string
	role  source.Role
	users []release.Key
	last  source.KeyContent
}

func (e *entry) find(use source.Use) (at int, found bool) {
	return slices.BinarySearchFunc(e.keys, use, func(k *trackedKey, use source.Use) int {
		return cmp.Or(cmp.Compare(k.name, use.Key), cmp.Compare(k.role, use.Role))
	})
}

// New returns an empty index. The reader must not be a caching one.
func New(reader Reader, now func() time.Time) *Index {
	return NewWith(source.NewContentCache(source.CacheLimit), reader, now)
}

// NewWith is New for an index that keeps its content in this cache.
func NewWith(cache *source.ContentCache, reader Reader, now func() time.Time) *Index {
	return &Index{reader: reader, now: now, cache: cache, sources: map[source.ID]*entry{}, uses: map[release.Key][]source.Use{}}
}

// Track sets the keys that a release uses; none forgets the release. It
// returns the sources that the caller must now Read.
func (ix *Index) Track(user release.Key, uses []source.Use) (unread []source.ID) {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	old := ix.uses[user]
	if slices.Equal(old, uses) {
		return nil
	}
	// Add before removing, so that a key in both lists keeps what was read.
	for _, use := range uses {
		key := ix.add(user, use)
		if key.last.Presence == source.Unread && !slices.Contains(unread, use.ID) {
			unread = append(unread, use.ID)
		}
	}
	for _, use := range old {
		ix.remove(user, use)
	}
	ix.uses[user] = uses
	if len(uses) == 0 {
		delete(ix.uses, user)
	}
	return unread
}

func (ix *Index) add(user release.Key, use source.Use) *trackedKey {
	e := ix.sources[use.ID]
	if e == nil {
		e = &entry{}
		ix.sources[use.ID] = e
	}
	i, found := e.find(use)
	if !found {
		e.keys = slices.Insert(e.keys, i, &trackedKey{name: use.Key, role: use.Role})
	}
	e.keys[i].users = append(e.keys[i].users, user)
	return e.keys[i]
}

func (ix *Index) remove(user release.Key, use source.Use) {
	e := ix.sources[use.ID]
	i, _ := e.find(use)
	key := e.keys[i]
	at := slices.Index(key.users, user)
	key.users = slices.Delete(key.users, at, at+1)
	if len(key.users) == 0 {
		e.keys = slices.Delete(e.keys, i, i+1)
		ix.cache.Retire(use.Namespace, key.last.Content)
	}
	if len(e.keys) == 0 {
		delete(ix.sources, use.ID)
	}
}

// View returns what is known of a release's keys, in the order given to Track.
func (ix *Index) View(user release.Key) source.View {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	uses := ix.uses[user]
	view := make(source.View, len(uses))
	for n, use := range uses {
		e := ix.sources[use.ID]
		i, _ := e.find(use)
		view[n] = source.Reading{
			Use: use, Last: e.keys[i].last,
			ReadAt: e.readAt, GoneAt: e.goneAt, Stale: e.signals != e.signalsRead, StaleSince: e.signalledAt, Err: e.err,
		}
	}
	return view
}

// Invalidate notes that a source may have changed, and reports whether the caller
// must Read it. An empty resourceVersion means "deleted" or "unknown".
func (ix *Index) Invalidate(id source.ID, resourceVersion string) bool {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	e := ix.sources[id]
	if e == nil || resourceVersion != "" && resourceVersion == e.resourceVersion {
		return false
	}
	e.signals++
	if e.signalledAt.IsZero() {
		e.signalledAt = ix.now()
	}
	return true
}

// Sources lists the referenced sources.
func (ix *Index) Sources() []source.ID {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	return slices.AppendSeq(make([]source.ID, 0, len(ix.sources)), maps.Keys(ix.sources))
}
