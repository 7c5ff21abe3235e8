package simulation

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/values-watcher/values-watcher/internal/engine"
	"github.com/values-watcher/values-watcher/internal/release"
	"github.com/values-watcher/values-watcher/internal/source"
	"github.com/values-watcher/values-watcher/test/standin"
)

var (
	helmReleases = schema.GroupResource{Group: release.Group, Resource: release.Resource}
	errServer    = apierrors.NewInternalError(errors.New("etcd is away"))
)

// watcher is one process: an engine and its ports. What a killed one still does has no effect.
type watcher struct {
	client.Reader
	world  *World
	engine *engine.Engine
	queues map[string]*queue
	watch  *watch // nil while it is cut
}

// watch is a connection, with when the last event on each of its streams arrives.
type watch struct{ releasesAt, sourcesAt time.Duration }

// Start starts a watcher, in place of any that runs.
func (w *World) Start() {
	w.Stop()
	w.tracef("watcher: starts")
	p := &watcher{world: w, queues: map[string]*queue{}}
	p.engine = engine.New(w.Settings, engine.Ports{
		Cluster: p, Queues: p, Emit: p.emit, Metrics: recorder{p}, Log: slog.New(slog.DiscardHandler), Now: w.Now,
	})
	w.watcher = p
	w.noteStart()
	w.Relist()
}

// Stop kills the watcher.
func (w *World) Stop() {
	if w.watcher != nil {
		w.tracef("watcher: is killed")
		w.watcher = nil
		clear(w.States)
		w.noteGap()
	}
}

// CutWatches loses every watch event, those under way too, until Relist.
func (w *World) CutWatches() {
	if w.watcher != nil {
		w.tracef("watcher: its watches are cut")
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
	w.tracef("watcher: lists")
	w.noteGap()
	p.watch = &watch{}
	var listed []*release.Release
	for _, name := range w.names() {
		if hr := w.releases[name].HelmRelease; w.listed(hr) {
			listed = append(listed, w.view(hr))
		}
	}
	p.engine.ReplaceReleases("", listed)
	p.engine.SourcesUnknown(source.ConfigMap, "")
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
	p.deliver(&p.watch.releasesAt, p.world.Weather.ReleaseWatch, func() {
		if p.world.listed(hr) {
			p.engine.SetRelease(p.world.view(hr))
		} else {
			p.engine.RemoveRelease(release.Key{Namespace: Namespace, Name: name})
		}
	})
}

func (p *watcher) sourceEvent(name, version string) {
	if p == nil || p.watch == nil {
		return
	}
	p.deliver(&p.watch.sourcesAt, p.world.Weather.SourceWatch, func() {
		p.engine.SourceChanged(source.ID{Kind: source.ConfigMap, Namespace: Namespace, Name: name}, version)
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

func (p *watcher) Look(key release.Key, after time.Duration) {
	p.queue("look "+key.Name, func() error {
		p.world.Looks++
		return p.engine.Look(context.Background(), key)
	}).addAfter(after)
}

func (p *watcher) Merge(key release.Key) {
	p.queue("merge "+key.Name, func() error { p.engine.Merge(key); return nil }).add()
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
	return p.call(w.Weather.ReadFails, func() error {
		w.Reads++
		w.tracef("watcher: reads %s", key.Name)
		if w.Forbidden == key.Name {
			return apierrors.NewForbidden(schema.GroupResource{Resource: "configmaps"}, key.Name, errors.New("no role allows it"))
		}
		return sourceReader{world: w}.Get(ctx, key, into)
	})
}

func (p *watcher) DependsOn(_ context.Context, key release.Key) (keys []release.Key, err error) {
	err = p.call(p.world.Weather.ReadFails, func() error {
		if p.world.releases[key.Name] == nil {
			return apierrors.NewNotFound(helmReleases, key.Name)
		}
		keys = p.world.Release(key.Name).DependsOn
		return nil
	})
	return keys, err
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
		version = w.patch(r, changes, decidedAt)
		if w.chance(w.Weather.ReplyLost) {
			w.tracef("watcher: the reply is lost")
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
	w.tracef("watcher: patches %s", describeSpec{next})
	if !maps.Equal(next.Annotations, r.Annotations) {
		w.checkPatch(r, next, decidedAt)
		w.store(r, next)
		w.delicateMoment()
	}
	return r.ResourceVersion
}
