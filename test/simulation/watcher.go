package simulation

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/values-watcher/values-watcher/internal/decide/engine"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/workload"
	"github.com/values-watcher/values-watcher/test/standin"
)

var (
	helmReleases = schema.GroupResource{Group: release.Group, Resource: release.Resource}
	errServer    = apierrors.NewInternalError(errors.New("etcd is away"))
)

// watcher is one process: an engine and its ports. What a killed one still does has no effect.
type watcher struct {
	world  *World
	engine *engine.Engine
	queues map[string]*queue
	// cache is what an informer would hold.
	cache map[string]*release.Release
	// reads holds the last read of each source, and commits how many the watcher has heard of.
	reads               map[string]read
	commits             int
	commitsAt, listedAt time.Duration
	watch               *watch // nil while it is cut
}

type read struct {
	version string
	at      time.Duration
}

// watch is a connection, with when the last event on each of its streams arrives.
type watch struct{ releasesAt, sourcesAt, namespacesAt, groupsAt time.Duration }

// Start starts a watcher, in place of any that runs.
func (w *World) Start() {
	w.Stop()
	w.notef("world: the watcher starts")
	p := &watcher{world: w, queues: map[string]*queue{}, cache: map[string]*release.Release{}, reads: map[string]read{}}
	p.engine = engine.New(w.Settings, engine.Ports{
		Reader: p, Writer: p, Queues: p, Metrics: recorder{p}, Log: slog.New(slog.DiscardHandler), Now: w.Now, Key: w.Key,
		ContentCache: source.NewContentCache(cmp.Or(w.CacheLimit, source.CacheLimit)),
	})
	w.watcher = p
	w.noteStart()
	w.publishChart()
	w.Relist()
	p.engine.SetGate(w.Gate && !w.Settings.DryRun)
	p.engine.OpenAbandonedGates()
}

// Stop kills the watcher.
func (w *World) Stop() {
	if w.watcher != nil {
		w.notef("world: the watcher is killed")
		w.watcher = nil
		clear(w.States)
		clear(w.Holds)
		w.noteGap()
	}
}

// CutWatches loses every watch event, those under way too, until Relist.
func (w *World) CutWatches() {
	if w.watcher != nil {
		w.notef("world: the watches are cut")
		w.watcher.watch = nil
		w.noteGap()
	}
}

// Relist mends cut watches.
func (w *World) Relist() {
	p := w.watcher
	if p == nil || p.watch != nil {
		return
	}
	w.notef("world: the watcher lists")
	w.noteGap()
	p.watch, p.listedAt = &watch{}, w.elapsed
	for _, name := range []string{Namespace, Production} {
		p.setNamespace(name, w.namespaces[name])
	}
	p.listGit()
	for _, name := range slices.Sorted(maps.Keys(p.cache)) {
		if w.releases[name] == nil {
			p.inform(name, nil, nil)
		}
	}
	for _, name := range w.names() {
		p.inform(name, w.releases[name].HelmRelease, p.engine.ListRelease)
	}
	p.engine.SourcesUnknown(source.ConfigMap, "")
	for _, id := range slices.SortedFunc(maps.Keys(w.groups), func(a, b release.GroupID) int { return cmp.Compare(a.String(), b.String()) }) {
		p.engine.SetStoredGroup(id, w.groups[id].ResourceVersion)
	}
}

// Engine returns the running watcher's engine.
func (w *World) Engine() *engine.Engine { return w.watcher.engine }

// listed is the server's filter on the watch.
func (w *World) listed(hr *standin.HelmRelease) bool {
	return hr != nil && (w.Settings.WatchAllReleases || hr.Labels[release.WatchLabel] != "")
}

func (p *watcher) alive() bool { return p != nil && p.world.watcher == p }

func (p *watcher) releaseEvent(name string, hr *standin.HelmRelease) {
	if p == nil || p.watch == nil {
		return
	}
	p.deliver(&p.watch.releasesAt, p.world.Weather.ReleaseWatch, func() { p.inform(name, hr, p.engine.SetRelease) })
}

// inform does an informer's part. A release that has been deleted is nil.
func (p *watcher) inform(name string, hr *standin.HelmRelease, set func(*release.Release)) {
	if r := p.world.releases[name]; r != nil && hr != nil && r.lostForce == hr.Annotations[release.RequestedAt] {
		r.lostForce = ""
	}
	if p.world.listed(hr) {
		p.cache[name] = p.world.view(hr)
		set(p.cache[name])
	} else if cached := p.cache[name]; cached != nil {
		delete(p.cache, name)
		p.engine.RemoveRelease(cached.Key)
	}
}

func (p *watcher) sourceEvent(name, version string) {
	if p == nil || p.watch == nil {
		return
	}
	p.deliver(&p.watch.sourcesAt, p.world.Weather.SourceWatch, func() {
		p.engine.SourceChanged(source.ID{Kind: source.ConfigMap, Namespace: namespaceOf(name), Name: name}, version)
	})
}

func (p *watcher) deliver(lastAt *time.Duration, delay time.Duration, event func()) {
	w, on := p.world, p.watch
	*lastAt = max(*lastAt, w.elapsed+w.delay(delay))
	w.After(*lastAt-w.elapsed, func() {
		if p.alive() && p.watch == on {
			event()
		}
	})
}

func (p *watcher) queue(key string, work func() error) *queue {
	if p.queues[key] == nil {
		p.queues[key] = &queue{
			world: p.world, name: key, wait: &p.world.Weather.Queue, minBackOff: 50 * time.Millisecond, maxBackOff: 15 * time.Second,
			work: func(done func(bool)) {
				if p.alive() {
					done(work() != nil)
				}
			},
		}
	}
	return p.queues[key]
}

func (p *watcher) Read(id source.ID) {
	p.queue("read "+id.Name, func() error { return p.engine.Read(context.Background(), id) }).add()
}

func (p *watcher) Reconcile(key release.Key, after time.Duration) {
	if p.world.LoseWakeUps {
		return
	}
	p.queue("reconcile "+key.Name, func() error {
		p.world.Reconciles++
		p.world.tracef("watcher: reconciles %s", key.Name)
		return p.engine.Reconcile(context.Background(), key)
	}).addAfter(after)
}

func (p *watcher) Merge(job engine.MergeJob) {
	p.queue(fmt.Sprint("merge ", job), func() error { return p.engine.Merge(context.Background(), job) }).add()
}

func (p *watcher) Do(task engine.BackgroundTask, after time.Duration) {
	p.queue(fmt.Sprint("do ", task), func() error { return p.engine.Do(context.Background(), task) }).addAfter(after)
}

// Workloads returns a release's pods.
func (p *watcher) Workloads(_ context.Context, rel *release.Release) (pods workload.Sample, err error) {
	err = p.call(p.world.Weather.ReadFails, func() error {
		pods = p.world.pods(p.world.releases[rel.Key.Name])
		return nil
	})
	return pods, err
}

// Deployed returns what Helm's storage has.
func (p *watcher) Deployed(_ context.Context, rel *release.Release) (revision engine.Revision, err error) {
	err = p.call(p.world.Weather.ReadFails, func() (err error) {
		if r := p.world.releases[rel.Key.Name]; r != nil && r.deployed().Digest != "" && len(rel.KubeConfig) == 0 {
			revision.Values, err = json.Marshal(r.deployed().Merged)
		}
		return err
	})
	return revision, err
}

// call waits out the two halves of a call, and serves it in between.
func (p *watcher) call(fails float64, serve func() error) error {
	w := p.world
	w.Run(w.delay(w.Weather.Request))
	var err error = errServer
	if p.alive() && !w.chance(fails) {
		err = serve()
	}
	w.Run(w.delay(w.Weather.Reply))
	return err
}

func (p *watcher) Get(ctx context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	w := p.world
	err := p.call(w.Weather.ReadFails, func() error {
		w.Reads++
		w.tracef("watcher: reads %s", key.Name)
		if w.Forbidden == key.Name {
			return apierrors.NewForbidden(schema.GroupResource{Resource: "configmaps"}, key.Name, errors.New("no role allows it"))
		}
		return sourceReader{world: w}.Get(ctx, key, into)
	})
	if client.IgnoreNotFound(err) == nil && (p.reads[key.Name].at == 0 || p.reads[key.Name].version != into.GetResourceVersion()) {
		p.reads[key.Name] = read{into.GetResourceVersion(), w.elapsed}
	}
	return err
}

func (p *watcher) GetRelease(_ context.Context, key release.Key) (rel *release.Release, err error) {
	err = p.call(p.world.Weather.ReadFails, func() error {
		if p.world.releases[key.Name] == nil {
			return apierrors.NewNotFound(helmReleases, key.Name)
		}
		rel = p.world.Release(key.Name)
		return nil
	})
	return rel, err
}

func (p *watcher) ListUnlabelled(_ context.Context, each func(*release.Release)) error {
	w := p.world
	return p.call(w.Weather.ReadFails, func() error {
		for _, name := range w.names() {
			if !w.listed(w.releases[name].HelmRelease) {
				each(w.Release(name))
			}
		}
		return nil
	})
}

func (p *watcher) Annotate(_ context.Context, rel *release.Release, changes release.Annotations) (version string, err error) {
	w := p.world
	decidedAt := w.elapsed
	err = p.call(w.Weather.PatchFails, func() error {
		r := w.releases[rel.Key.Name]
		switch {
		case r == nil:
			return apierrors.NewNotFound(helmReleases, rel.Key.Name)
		case r.ResourceVersion != rel.ResourceVersion:
			w.tracef("watcher: its patch of %s conflicts", r.Name)
			return apierrors.NewConflict(helmReleases, r.Name, errors.New("the object has been modified"))
		}
		if w.RefusePatches {
			w.notef("watcher: its patch of %s is refused", r.Name)
			w.noteRefusal()
			return apierrors.NewForbidden(helmReleases, r.Name, errors.New("an admission policy denied the request"))
		}
		version = w.patch(r, changes, decidedAt)
		if w.chance(w.Weather.ReplyLost) {
			w.notef("watcher: the reply is lost")
			if changes[release.ForceAt] != nil {
				r.lostForce = r.Annotations[release.ForceAt]
			}
			r.blind, r.askedAt = true, 0
			return context.DeadlineExceeded
		}
		return nil
	})
	return version, err
}

func (w *World) patch(r *helmRelease, changes release.Annotations, decidedAt time.Duration) (version string) {
	w.Patches++
	if w.Admit != nil {
		changes = maps.Clone(changes)
		w.Admit(changes)
	}
	next := r.editable()
	for key, value := range changes {
		if delete(next.Annotations, key); value != nil {
			next.Annotations[key] = *value
		}
	}
	w.notef("watcher: patches %s", describeChange{r.HelmRelease, next})
	w.tracef("watcher: %s now has %v", r.Name, next.Annotations)
	if !maps.Equal(next.Annotations, r.Annotations) {
		w.checkPatch(r, next, decidedAt)
		if c := r.reconcile; c != nil && !c.requeued && next.Annotations[release.RequestedAt] != r.Annotations[release.RequestedAt] {
			// A reconcile that follows one which ended early looks just like that one, until its action starts.
			c.cutShort = c.shown && !slices.Contains([]string{"DependencyNotReady", "ValuesError", "ArtifactFailed"}, readyReason(&r.Status))
		}
		w.store(r, next)
		w.delicateMoment()
	}
	return r.ResourceVersion
}
