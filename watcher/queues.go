package watcher

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"

	"github.com/values-watcher/values-watcher/internal/decide/engine"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

const (
	// A failed read or patch is retried for as long as it is needed, at intervals between these.
	firstRetry, lastRetry = 50 * time.Millisecond, 15 * time.Second
	// longestWait bounds how long a queue remembers a release that has gone. A reconcile sets its own timer again.
	longestWait = 10 * time.Minute
)

// queues hold names, not events: whatever happens to an object while it waits is dealt with at once.
// In each, the namespaces take turns.
type queues struct {
	reads               queue[source.ID]
	reconciles          queue[release.Key]
	merges, largeMerges queue[engine.MergeJob]
	tasks               queue[engine.BackgroundTask]
	// concurrent is how many workers each has, but for the merges, which have one.
	concurrent int
}

func newQueues(concurrent int, advise func(error) error, log *slog.Logger) *queues {
	newMerges := func(name string) queue[engine.MergeJob] {
		return newQueue(name, 1, func(job engine.MergeJob) string { return job.Key.Namespace }, func(job engine.MergeJob, err error) {
			if errors.Is(err, engine.ErrOvertaken) {
				log.Debug("the values changed before the merge", "release", job.Key.String())
			} else {
				log.Error("cannot read the values again, and will retry", "release", job.Key.String(), "error", advise(err).Error())
			}
		})
	}
	return &queues{
		concurrent: concurrent,
		reads: newQueue("reads", concurrent, func(id source.ID) string { return id.Namespace }, func(id source.ID, err error) {
			log.Error("cannot read a source, and will retry", "namespace", id.Namespace, "source", id.String(), "error", advise(err).Error())
		}),
		reconciles: newQueue("reconciles", concurrent, func(key release.Key) string { return key.Namespace }, func(key release.Key, err error) {
			if apierrors.IsConflict(err) {
				log.Debug("the release changed before the patch", "release", key.String())
			} else {
				log.Error("cannot patch a release, and will retry", "release", key.String(), "error", advise(err).Error())
			}
		}),
		merges: newMerges("merges"), largeMerges: newMerges("large-merges"),
		tasks: newQueue("errands", concurrent, engine.BackgroundTask.Namespace, func(task engine.BackgroundTask, err error) {
			log.Error("a request failed, and will be retried", "namespace", task.Namespace(), "to", string(task.Kind),
				"object", task.Key.String(), "error", advise(err).Error())
		}),
	}
}

func (q *queues) Read(id source.ID) { q.reads.Add(id) }

func (q *queues) Merge(job engine.MergeJob) {
	if job.Large {
		q.largeMerges.Add(job)
	} else {
		q.merges.Add(job)
	}
}

func (q *queues) Reconcile(key release.Key, after time.Duration) {
	q.reconciles.AddAfter(key, min(after, longestWait))
}

func (q *queues) Do(task engine.BackgroundTask, after time.Duration) { q.tasks.AddAfter(task, after) }

// run serves the queues until ctx ends. Only reconciles trigger, so at most
// concurrent triggers are in flight.
func (q *queues) run(ctx context.Context, e *engine.Engine) {
	patching, cancel := afterGrace(ctx)
	defer cancel()
	var workers sync.WaitGroup
	for range q.concurrent {
		workers.Go(func() { q.reads.serve(ctx, func(id source.ID) error { return e.Read(ctx, id) }) })
		workers.Go(func() { q.reconciles.serve(ctx, func(key release.Key) error { return e.Reconcile(patching, key) }) })
		workers.Go(func() { q.tasks.serve(ctx, func(task engine.BackgroundTask) error { return e.Do(ctx, task) }) })
	}
	for _, merges := range []queue[engine.MergeJob]{q.merges, q.largeMerges} {
		workers.Go(func() { merges.serve(ctx, func(job engine.MergeJob) error { return e.Merge(ctx, job) }) })
	}
	<-ctx.Done()
	q.reads.ShutDown()
	q.reconciles.ShutDown()
	q.tasks.ShutDown()
	q.merges.ShutDown()
	q.largeMerges.ShutDown()
	workers.Wait()
}

type queue[K comparable] struct {
	workqueue.TypedRateLimitingInterface[K]
	order  *fairOrder[K]
	failed func(K, error)
}

func newQueue[K comparable](name string, workers int, namespaceOf func(K) string, failed func(K, error)) queue[K] {
	order := newFairOrder(workers, namespaceOf)
	inTurns := workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[K]{Name: name, Queue: order})
	delaying := workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[K]{Queue: inTurns})
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[K](firstRetry, lastRetry)
	return queue[K]{workqueue.NewTypedRateLimitingQueueWithConfig(backoff, workqueue.TypedRateLimitingQueueConfig[K]{DelayingQueue: delaying}), order, failed}
}

func (q queue[K]) serve(ctx context.Context, handle func(K) error) {
	for {
		key, shutDown := q.Get()
		if shutDown || ctx.Err() != nil {
			return
		}
		err := handle(key)
		if err == nil {
			q.Forget(key)
		} else if ctx.Err() == nil {
			q.failed(key, err)
			q.AddRateLimited(key)
		}
		q.order.Done(key)
		q.Done(key)
	}
}
