// Package engine reconciles releases: it observes each with its sources, asks the
// rules and the scheduler, patches, and reports. It reaches the cluster, the queues and
// the clock through Ports only, and starts no goroutine, so a simulation can run it
// step by step. reconcile.go is the place to start reading.
package engine

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/values-watcher/values-watcher/index"
	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/memory"
	"github.com/values-watcher/values-watcher/internal/decide/schedule"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// Engine is safe for concurrent use.
type Engine struct {
	settings decide.Settings
	ports    Ports
	index    *index.Index
	started  time.Time
	unlisted unlisted
	memo     values.Memo
	edits    values.Edits

	mu       sync.Mutex // guards all below, and every tracker
	trackers map[release.Key]*tracker
	// unreconciled holds the releases that keep the watcher from being ready.
	unreconciled map[release.Key]bool
	tick         memory.Tick
	links        links
	scheduler    *schedule.Scheduler
	groups       map[release.GroupID]*group
	namespaces   map[string]*release.Namespace
	// dependents has the releases that name each in dependsOn.
	dependents referrers[release.Key]
	activity   activity
	git        *gitops.Catalog
	// gateInForce is what SetGate was last told.
	gateInForce bool
	// chartUsers has the gated releases that take their chart from each object.
	chartUsers referrers[gitops.Ref]
	// parents holds the Kustomizations of releases that have recovered, until they have been woken or need not be.
	parents map[release.Key]bool
}

// tracker is a release, and all that is remembered of it.
type tracker struct {
	rel     *release.Release
	watched bool
	// awaitsRead asks for a reconcile after the next read of a source, even if that finds no change.
	awaitsRead bool

	// group is nil unless it is a member of one.
	group *group

	memory memory.Memory
	writes writes
}

// New returns an engine that knows no release.
func New(settings decide.Settings, ports Ports) *Engine {
	if settings.DryRun {
		ports.Writer = discard{}
	}
	e := &Engine{
		settings:     settings,
		ports:        ports,
		started:      ports.Now(),
		groups:       map[release.GroupID]*group{},
		index:        index.NewWith(cmp.Or(ports.ContentCache, source.NewContentCache(source.CacheLimit)), ports.Reader, ports.Now),
		unlisted:     unlisted{byNamespace: map[string]map[string]*eventCount{}},
		trackers:     map[release.Key]*tracker{},
		unreconciled: map[release.Key]bool{},
		links:        newLinks(),
		namespaces:   map[string]*release.Namespace{},
		dependents:   referrers[release.Key]{},
		activity:     newActivity(),
		git:          gitops.NewCatalog(),
		chartUsers:   referrers[gitops.Ref]{},
		parents:      map[release.Key]bool{},
	}
	e.git.Now = ports.Now
	e.scheduler = schedule.New(&e.settings, clusterView{e}, func(key release.Key) { ports.Queues.Reconcile(key, 0) })
	return e
}

// Resync queues every release once, spread over a period, so that a lost
// wake-up cannot hold one for ever. It sends no request.
func (e *Engine) Resync(spread time.Duration) {
	e.mu.Lock()
	defer e.mu.Unlock()
	const slots = 1024
	for key, t := range e.trackers {
		slot := time.Duration(xxhash.Sum64String(string(t.rel.UID)) % slots) //nolint:gosec // below slots
		e.ports.Queues.Reconcile(key, spread/slots*slot)
	}
}

// Unreconciled returns how many releases have yet to have their first reconcile,
// and the error of a read that holds one of them up, if any does.
func (e *Engine) Unreconciled() (count int, cause error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	// A sample is enough: once the rest are done, those that are held up are all that is left.
	sample := 16
	for key := range e.unreconciled {
		view := e.index.View(key)
		if i := slices.IndexFunc(view, func(r source.Reading) bool { return r.Err != nil }); i >= 0 {
			cause = view[i].Err
		}
		sample--
		if sample == 0 {
			break
		}
	}
	return len(e.unreconciled), cause
}

// noteReconciled takes a release that no longer keeps the watcher from being ready.
func (e *Engine) noteReconciled(key release.Key) {
	if len(e.unreconciled) == 1 && e.unreconciled[key] {
		e.unreconciled = map[release.Key]bool{} // a map does not shrink, and at a start this one holds every release
	}
	delete(e.unreconciled, key)
}

// Size returns how many releases and sources are remembered.
func (e *Engine) Size() (releases, sources int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return len(e.trackers), len(e.index.Sources())
}
