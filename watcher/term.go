package watcher

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/values-watcher/values-watcher/internal/engine"
	"github.com/values-watcher/values-watcher/internal/source"
)

// term is one stretch of work, with a memory of its own. Nothing outlives it:
// what the next one needs is in the cluster.
type term struct {
	engine *engine.Engine
	// feeds holds the three watches of each namespace.
	feeds [][]*feed
	// lookedAtAll is the number of lists of releases at which no release lacked a first look.
	lookedAtAll, lists atomic.Int64
}

// work watches and triggers until ctx ends.
func (w *Watcher) work(ctx context.Context) {
	api := &cluster{client: w.client}
	queues := newQueues(w.client.Advise, w.log)
	events := newEventSink(w.client, w.options.EventsAddr, w.log)
	t := &term{engine: engine.New(w.options.Settings, engine.Ports{
		Cluster: api, Queues: queues, Emit: events.add, Metrics: w.metrics, Log: w.log, Now: time.Now,
	})}

	var running, reporting sync.WaitGroup
	for _, namespace := range w.options.Namespaces {
		feeds := []*feed{
			w.releaseFeed(t, api, namespace),
			w.sourceFeed(t.engine, source.ConfigMap, namespace),
			w.sourceFeed(t.engine, source.Secret, namespace),
		}
		t.feeds = append(t.feeds, feeds)
		running.Go(func() { runFeeds(ctx, feeds[0], feeds[1:]) })
	}
	w.term.Store(t)
	w.log.Info("watching", "namespaces", w.options.Namespaces, "selector", w.releaseSelector(), "dryRun", w.options.DryRun)

	stopping, stopEvents := context.WithCancel(context.WithoutCancel(ctx))
	reporting.Go(func() { events.run(stopping) })
	// A release may depend on one in another namespace, so all are listed before the first look.
	for _, feeds := range t.feeds {
		<-feeds[0].tried
	}
	queues.run(ctx, t.engine, w.options.Concurrent)
	running.Wait()
	stopEvents()
	reporting.Wait()

	w.term.Store(nil)
	t.engine.ReplaceReleases("", nil) // takes their series out of the metrics
	w.metrics.ForgetWatches()
}

// runFeeds starts the sources' watches first. A source that is read before its
// watch has a starting point would have to be read again.
func runFeeds(ctx context.Context, releases *feed, sources []*feed) {
	var running sync.WaitGroup
	for _, f := range sources {
		running.Go(func() { f.run(ctx) })
	}
	for _, f := range sources {
		<-f.tried
	}
	releases.run(ctx)
	running.Wait()
}

// ready needs one namespace in working order: a forbidden one must not hold up the others.
func (t *term) ready() error {
	var down error
	for _, feeds := range t.feeds {
		if down = firstDown(feeds); down == nil {
			break
		}
	}
	if down != nil {
		return down
	}
	// A release that is created later does not make the watcher unready.
	if lists := t.lists.Load(); t.lookedAtAll.Load() != lists {
		switch count, cause := t.engine.Unlooked(); {
		case cause != nil:
			return fmt.Errorf("%d releases have yet to have their first look: %w", count, cause)
		case count > 0:
			return fmt.Errorf("%d releases have yet to have their first look", count)
		}
		t.lookedAtAll.Store(lists)
	}
	return nil
}

func firstDown(feeds []*feed) error {
	for _, f := range feeds {
		if err := f.down(); err != nil {
			return err
		}
	}
	return nil
}
