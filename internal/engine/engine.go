// Package engine remembers each release, times its triggers and follows them to
// their end. It reaches the cluster, the queues and the clock through Ports
// only, and starts no goroutine, so a simulation can run it step by step.
package engine

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/values-watcher/values-watcher/index"
	"github.com/values-watcher/values-watcher/internal/release"
	"github.com/values-watcher/values-watcher/internal/source"
	"github.com/values-watcher/values-watcher/internal/tally"
	"github.com/values-watcher/values-watcher/internal/values"
)

// Settings are the flags of the same names.
type Settings struct {
	Debounce             time.Duration
	MissingGrace         time.Duration
	FlapBurst            int
	FlapInterval         time.Duration
	DependencyWait       time.Duration
	StalledRetries       int
	StalledRetryInterval time.Duration
	DryRun               bool
	WatchAllReleases     bool
}

// Cluster is the API server. Its calls may block, and are never made under the engine's lock.
type Cluster interface {
	client.Reader
	// Annotate writes annotations if the release still has its resourceVersion,
	// and returns the new one.
	Annotate(ctx context.Context, rel *release.Release, changes release.Annotations) (string, error)
	// DependsOn reads the dependencies of a release that is not watched.
	DependsOn(ctx context.Context, key release.Key) ([]release.Key, error)
}

// Queues call back the Engine's method of the same name, never twice at once
// for one key, and again after an error. Adding to them must not block.
type Queues interface {
	Read(id source.ID)
	Look(key release.Key, after time.Duration)
	Merge(key release.Key)
}

// Ports is the world outside.
type Ports struct {
	Cluster Cluster
	Queues  Queues
	Emit    func(Event) // must not block
	Metrics tally.Recorder
	Log     *slog.Logger
	Now     func() time.Time
}

// Engine is safe for concurrent use.
type Engine struct {
	settings Settings
	ports    Ports
	index    *index.Index
	memo     values.Memo

	mu       sync.Mutex // guards all below, and every tracker
	trackers map[release.Key]*tracker
	// unlooked holds the releases that keep the watcher from being ready.
	unlooked map[release.Key]bool
	graph    graph
}

// New returns an engine that knows no release.
func New(settings Settings, ports Ports) *Engine {
	return &Engine{
		settings: settings,
		ports:    ports,
		index:    index.New(ports.Cluster, ports.Now),
		trackers: map[release.Key]*tracker{},
		unlooked: map[release.Key]bool{},
		graph:    newGraph(),
	}
}

// SetRelease takes a release that was added or changed.
func (e *Engine) SetRelease(rel *release.Release) {
	e.mu.Lock()
	defer e.mu.Unlock()
	now := e.ports.Now()
	watched := rel.Policy.Watched(e.settings.WatchAllReleases) && !rel.Deleting
	t := e.trackers[rel.Key]
	if t != nil && slices.Contains(t.superseded, rel.ResourceVersion) {
		return
	}
	if t != nil && (t.rel.UID != rel.UID || t.watched != watched) {
		e.remove(rel.Key)
		t = nil
	}
	if t == nil {
		t = newTracker(rel, watched, now)
		e.trackers[rel.Key], e.unlooked[rel.Key] = t, true
		if watched {
			e.ports.Metrics.SetState(rel.Key, tally.StateWaiting)
		}
	}
	old := t.rel
	t.superseded = nil
	t.setRelease(rel, now)
	// Here and not in the look, which may come several statuses later.
	e.resolveUnsure(t)
	t.progress.observe(rel)
	if watched {
		for _, id := range e.index.Track(rel.Key, rel.Uses()) {
			e.ports.Queues.Read(id)
		}
		e.noteReadiness(t, old)
	}
	e.ports.Queues.Look(rel.Key, 0)
}

// RemoveRelease forgets a release.
func (e *Engine) RemoveRelease(key release.Key) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.remove(key)
}

// ReplaceReleases takes a full list of one namespace's releases; "" is all namespaces.
func (e *Engine) ReplaceReleases(namespace string, releases []*release.Release) {
	listed := make(map[release.Key]bool, len(releases))
	for _, rel := range releases {
		listed[rel.Key] = true
		e.SetRelease(rel)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	for key := range e.trackers {
		if !listed[key] && (namespace == "" || key.Namespace == namespace) {
			e.remove(key)
		}
	}
}

func (e *Engine) remove(key release.Key) {
	t := e.trackers[key]
	delete(e.trackers, key)
	delete(e.unlooked, key)
	delete(e.graph.awaiting, key)
	delete(e.graph.held, key)
	e.freeDependents(t)
	e.index.Track(key, nil)
	e.ports.Metrics.Forget(key)
}

// Unlooked returns how many releases have yet to have their first look, and
// the error of a read that holds one of them up, if any does.
func (e *Engine) Unlooked() (count int, cause error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	// A sample is enough: once the rest are done, those that are held up are all that is left.
	sample := 16
	for key := range e.unlooked {
		view := e.index.View(key)
		if i := slices.IndexFunc(view, func(r source.Reading) bool { return r.Err != nil }); i >= 0 {
			cause = view[i].Err
		}
		if sample--; sample == 0 {
			break
		}
	}
	return len(e.unlooked), cause
}

// Size returns how many releases and sources are remembered.
func (e *Engine) Size() (releases, sources int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return len(e.trackers), len(e.index.Sources())
}
