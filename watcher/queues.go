package watcher

import (
	"context"
	"log/slog"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"

	"github.com/values-watcher/values-watcher/internal/engine"
	"github.com/values-watcher/values-watcher/internal/release"
	"github.com/values-watcher/values-watcher/internal/source"
)

const (
	// A failed read or patch is retried for as long as it is needed, at intervals between these.
	firstRetry, lastRetry = 50 * time.Millisecond, 15 * time.Second
	// longestWait bounds how long a queue remembers a release that has gone. A look sets its own timer again.
	longestWait = 10 * time.Minute
)

// queues hold names, not events: whatever happens to an object while it waits is dealt with at once.
type queues struct {
	reads         queue[source.ID]
	looks, merges queue[release.Key]
}

func newQueues(advise func(error) error, log *slog.Logger) *queues {
	return &queues{
		reads: newQueue(func(id source.ID, err error) {
			log.Error("cannot read a source, and will retry", "namespace", id.Namespace, "source", id.String(), "error", advise(err).Error())
		}),
		looks: newQueue(func(key release.Key, err error) {
			if apierrors.IsConflict(err) {
				log.Debug("the release changed before the patch", "release", key.String())
			} else {
				log.Error("cannot patch a release, and will retry", "release", key.String(), "error", advise(err).Error())
			}
		}),
		merges: newQueue(func(release.Key, error) {}),
	}
}

func (q *queues) Read(id source.ID)     { q.reads.Add(id) }
func (q *queues) Merge(key release.Key) { q.merges.Add(key) }

func (q *queues) Look(key release.Key, after time.Duration) {
	q.looks.AddAfter(key, min(after, longestWait))
}

// run serves the queues until ctx ends. Only looks patch, so at most
// concurrent patches are in flight.
func (q *queues) run(ctx context.Context, e *engine.Engine, concurrent int) {
	patching, cancel := afterGrace(ctx)
	defer cancel()
	var workers sync.WaitGroup
	for range concurrent {
		workers.Go(func() { q.reads.serve(ctx, func(id source.ID) error { return e.Read(ctx, id) }) })
		workers.Go(func() { q.looks.serve(ctx, func(key release.Key) error { return e.Look(patching, key) }) })
	}
	workers.Go(func() { q.merges.serve(ctx, func(key release.Key) error { e.Merge(key); return nil }) })
	<-ctx.Done()
	q.reads.ShutDown()
	q.looks.ShutDown()
	q.merges.ShutDown()
	workers.Wait()
}

type queue[K comparable] struct {
	workqueue.TypedRateLimitingInterface[K]
	failed func(K, error)
}

func newQueue[K comparable](failed func(K, error)) queue[K] {
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[K](firstRetry, lastRetry)
	return queue[K]{workqueue.NewTypedRateLimitingQueue(backoff), failed}
}

func (q queue[K]) serve(ctx context.Context, handle func(K) error) {
	for {
		key, shutDown := q.Get()
		if shutDown || ctx.Err() != nil {
			return
		}
		if err := handle(key); err == nil {
			q.Forget(key)
		} else if ctx.Err() == nil {
			q.failed(key, err)
			q.AddRateLimited(key)
		}
		q.Done(key)
	}
}
