package watcher

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"

	"github.com/values-watcher/values-watcher/internal/decide/engine"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// resyncPeriod is about how often every release is reconciled though nothing has happened to it.
const resyncPeriod = 10 * time.Minute

// leadership is one stretch of work, with a memory of its own. Nothing outlives
// it: what the next one needs is in the cluster.
type leadership struct {
	engine     *engine.Engine
	namespaces []namespaceFeeds
	settings   *namespaces
	// reconciledAt is the number of lists of releases at which every release had had its first reconcile.
	reconciledAt atomic.Int64
}

// namespaceFeeds is the watches that one namespace needs.
type namespaceFeeds struct {
	releases *releases
	sources  []*feed
}

// work watches and triggers until ctx ends. The lease is nil without leader election.
func (w *Watcher) work(ctx context.Context, lease *guardedLease) {
	events := newEventSink(w.client, w.options.EventsAddr, w.log)
	api := &cluster{eventSink: events, client: w.client, options: &w.options, lease: lease, ledger: release.NewLedger()}
	api.dynamic, _ = dynamic.NewForConfigAndClient(w.client.Config, w.client.HTTP) // kube.New has accepted this config
	queues := newQueues(w.options.Concurrent, w.client.Advise, w.log)
	l := &leadership{engine: engine.New(w.options.Settings, engine.Ports{
		Reader: api, Writer: api, Queues: queues, Metrics: w.metrics, Log: w.log, Now: time.Now, Key: w.loadKey(ctx, api),
	})}
	namespaces := w.newNamespaces(api, l.engine)
	api.settings, l.settings = namespaces, namespaces

	var running, reporting sync.WaitGroup
	startFeeds(ctx, &running, []*feed{namespaces.feed})
	for _, namespace := range w.options.Namespaces {
		sources := []*feed{w.sourceFeed(l.engine, source.ConfigMap, namespace), w.sourceFeed(l.engine, source.Secret, namespace)}
		feeds := namespaceFeeds{w.newReleases(api, l.engine, namespaces, namespace), sources}
		l.namespaces = append(l.namespaces, feeds)
		running.Go(func() { feeds.run(ctx, namespaces.known) })
	}
	w.leadership.Store(l)
	w.log.Info("watching", "namespaces", w.options.Namespaces, "selector", w.options.LabelSelector, "dryRun", w.options.DryRun)

	stopping, stopEvents := context.WithCancel(context.WithoutCancel(ctx))
	reporting.Go(func() { events.run(stopping, lease) })
	w.newGitFeeds(l.engine).start(ctx, &running)
	// A release may depend on one in another namespace, so all are listed before the first reconcile.
	for _, feeds := range l.namespaces {
		<-feeds.releases.tried
	}
	if w.options.Gate != "" {
		w.newGateKeeper(api, l.engine, namespaces).start(ctx, &running)
	}
	l.engine.OpenAbandonedGates()
	w.watchRecords(ctx, &running, api, l)
	running.Go(func() {
		repeat(ctx, func() time.Duration { return wait.Jitter(resyncPeriod, 0.2) }, func() { l.engine.Resync(resyncPeriod) })
	})
	queues.run(ctx, l.engine)
	running.Wait()
	stopEvents()
	reporting.Wait()

	w.leadership.Store(nil)
	l.engine.Close()
	w.metrics.ForgetWatches()
}

// run starts the sources' watches first. A source that is read before its watch
// has a starting point would have to be read again. The releases also wait for their Namespaces' settings.
func (n namespaceFeeds) run(ctx context.Context, settingsKnown <-chan struct{}) {
	var running sync.WaitGroup
	startFeeds(ctx, &running, n.sources)
	select {
	case <-settingsKnown:
		n.releases.run(ctx)
	case <-ctx.Done():
	}
	n.releases.markTried()
	running.Wait()
}

func (n namespaceFeeds) down() error {
	for _, f := range append([]*feed{n.releases.feed}, n.sources...) {
		if err := f.down(); err != nil {
			return err
		}
	}
	return nil
}

// ready needs one namespace in working order: a forbidden one must not hold up the others.
func (l *leadership) ready() error {
	if err := l.settings.unread(); err != nil {
		return err
	}
	var down error
	for _, feeds := range l.namespaces {
		down = feeds.down()
		if down == nil {
			break
		}
	}
	if down != nil {
		return down
	}
	var lists int64
	for _, feeds := range l.namespaces {
		lists += feeds.releases.lists.Load()
	}
	// A release that is created later does not make the watcher unready.
	if l.reconciledAt.Load() != lists {
		count, cause := l.engine.Unreconciled()
		switch {
		case cause != nil:
			return fmt.Errorf("%d releases have yet to have their first reconcile: %w", count, cause)
		case count > 0:
			return fmt.Errorf("%d releases have yet to have their first reconcile", count)
		}
		l.reconciledAt.Store(lists)
	}
	return nil
}
