package engine

import (
	"sync"
	"time"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// unlisted counts the watch events for the releases that have too many sources to
// read. It has a lock of its own, so that a watch never waits for the engine's.
type unlisted struct {
	mu          sync.Mutex
	byNamespace map[string]map[string]*eventCount
}

type eventCount struct {
	of     *source.Names
	events uint64
	lastAt time.Time
}

// track takes a release's sources, or nil if they are read as usual.
func (u *unlisted) track(key release.Key, sources *source.Names) {
	u.mu.Lock()
	defer u.mu.Unlock()
	counts := u.byNamespace[key.Namespace]
	switch {
	case sources == nil:
		delete(counts, key.Name)
		if len(counts) == 0 {
			delete(u.byNamespace, key.Namespace)
		}
	case counts == nil:
		u.byNamespace[key.Namespace] = map[string]*eventCount{key.Name: {of: sources}}
	case counts[key.Name] == nil:
		counts[key.Name] = &eventCount{of: sources}
	default:
		counts[key.Name].of = sources
	}
}

// note counts an event of a source, and returns the releases that it may concern.
// An empty name stands for every source, and an empty namespace for all.
func (u *unlisted) note(id source.ID, now time.Time) (concerned []release.Key) {
	u.mu.Lock()
	defer u.mu.Unlock()
	noteIn := func(namespace string) {
		for name, count := range u.byNamespace[namespace] {
			if id.Name == "" || count.of.MayHave(id.Kind, id.Name) {
				count.events, count.lastAt = count.events+1, now
				concerned = append(concerned, release.Key{Namespace: namespace, Name: name})
			}
		}
	}
	noteIn(id.Namespace)
	if id.Namespace == "" {
		for namespace := range u.byNamespace {
			noteIn(namespace)
		}
	}
	return concerned
}

// addTo gives such a release's view one more key, whose hash changes with each event. The rules need know no more.
func (u *unlisted) addTo(view source.View, key release.Key, now time.Time) source.View {
	u.mu.Lock()
	defer u.mu.Unlock()
	count := u.byNamespace[key.Namespace][key.Name]
	if count == nil {
		return view
	}
	return append(view, source.Reading{
		Use:  source.Use{ID: source.ID{Kind: source.Unlisted, Namespace: key.Namespace, Name: key.Name}},
		Last: source.KeyContent{Presence: source.Found, Hash: count.events + 1, ChangedAt: count.lastAt}, ReadAt: now,
	})
}
