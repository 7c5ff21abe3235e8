package watcher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/values-watcher/values-watcher/metrics"
)

// relistBackoff is shorter than client-go's, which reaches a minute: edits wait while a watch is down.
var relistBackoff = wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Jitter: 0.2, Steps: math.MaxInt32, Cap: 5 * time.Second}

// watchTime is about how long the API server is asked to keep one watch open. Nothing
// else can tell a quiet watch from one that a proxy in between has let go silent.
const watchTime = 100 * time.Second

var (
	errNotOpen = errors.New("it has yet to be opened")
	errSilent  = fmt.Errorf("the watch has gone silent: %w", context.DeadlineExceeded)
)

// feed is one kind's list and watch in one namespace, and whether that watch is up.
type feed struct {
	kind, namespace string
	list            cache.ListWithContextFunc
	watch           cache.WatchFuncWithContext
	// run keeps the watch open until its context ends.
	run func(context.Context)

	// unavailable is set for a feed that the watcher can do without, and is told why it has to.
	unavailable func(error)
	// needed means that the watcher cannot do without it after all.
	needed atomic.Bool
	// retry, if set, cuts the pause after a failure short.
	retry chan struct{}

	setUp  func(bool)
	log    *slog.Logger
	advise func(error) error
	// tried is closed once the watch has opened or failed for the first time.
	tried     chan struct{}
	markTried func()

	mu     sync.Mutex
	err    error  // why the watch is down
	logged string // the code of the error last logged, until the watch is up
}

func (w *Watcher) newFeed(kind, namespace string) *feed {
	f := w.newOptionalFeed(kind, namespace, nil)
	f.setUp = func(up bool) { w.metrics.SetWatchUp(kind, namespace, up) }
	f.setUp(false)
	return f
}

// newOptionalFeed returns a feed with no metric.
func (w *Watcher) newOptionalFeed(kind, namespace string, unavailable func(error)) *feed {
	f := &feed{
		kind: kind, namespace: namespace, setUp: func(bool) {}, unavailable: unavailable, advise: w.client.Advise,
		log: w.log.With("kind", kind, "namespace", namespace), tried: make(chan struct{}), err: errNotOpen,
	}
	f.markTried = sync.OnceFunc(func() { close(f.tried) })
	return f
}

// startFeeds runs feeds, and returns once each has opened or failed.
func startFeeds(ctx context.Context, running *sync.WaitGroup, feeds []*feed) {
	for _, f := range feeds {
		running.Go(func() { defer f.markTried(); f.run(ctx) })
	}
	for _, f := range feeds {
		<-f.tried
	}
}

// doesWithout reports whether an error means that an optional feed's kind is not served or not allowed.
func (f *feed) doesWithout(err error) bool {
	return f.unavailable != nil && !f.needed.Load() && (apierrors.IsForbidden(err) || apierrors.IsNotFound(err))
}

// reflect has client-go's reflector hand the feed's events to a store that keeps what it needs. An informer
// would cache every object. The loop stands in for Reflector.Run, which only logs why a list or a watch has ended:
// readiness and watch_up need that error, and a kind that is not served or not allowed needs a longer pause.
func (f *feed) reflect(ctx context.Context, store cache.ReflectorStore) {
	for backoff := relistBackoff; ; {
		began := time.Now()
		reflector := cache.NewReflectorWithOptions(&listWatch{f, ctx}, nil, store,
			cache.ReflectorOptions{Name: f.kind, Backoff: new(relistBackoff)})
		err := reflector.ListAndWatchWithContext(ctx)
		if ctx.Err() != nil {
			return
		}
		f.setDown(cmp.Or(unwrapList(err), errNotOpen)) // no error: the watch expired, or the reflector has logged why it ended
		if time.Since(began) > time.Minute {
			backoff = relistBackoff
		}
		delay := backoff.Step()
		if f.doesWithout(unwrapList(err)) {
			delay = unavailableRetry
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(delay):
		case <-f.retry:
		}
	}
}

// unwrapList drops the reflector's "failed to list <unspecified>".
func unwrapList(err error) error {
	if failed, ok := errors.AsType[listError](err); ok {
		return failed.error
	}
	return err
}

// setDown takes why the watch is down, or nil. It logs changes only.
func (f *feed) setDown(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case err == nil && f.logged != "":
		f.logged = ""
		f.log.Info("watch is up")
	case f.doesWithout(err):
		f.unavailable(err)
	case apierrors.IsResourceExpired(err) || apierrors.IsGone(err): // routine: the API server remembers only so much
		f.log.Debug("watch has expired, and starts afresh")
	case err != nil && !errors.Is(err, errNotOpen):
		err = f.advise(err)
		if f.logged != metrics.ErrorCode(err) {
			f.logged = metrics.ErrorCode(err)
			f.log.Error("watch is down, and will be retried", "error", err.Error())
		}
	}
	f.err = err
	f.setUp(err == nil)
	f.markTried()
}

func (f *feed) down() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.err == nil {
		return nil
	}
	return fmt.Errorf("no watch of %ss: %w", f.kind, f.err)
}

// listWatch is a feed as the reflector sees it, with every request bounded in time.
type listWatch struct {
	*feed
	ctx context.Context // the reflector lists with a context that never ends
}

type listError struct{ error }

// IsWatchListSemanticsUnSupported turns streaming lists off. Sources are never
// listed, and the other kinds are decoded as they arrive on any API server.
func (*listWatch) IsWatchListSemanticsUnSupported() bool { return true }

func (l *listWatch) List(options metav1.ListOptions) (runtime.Object, error) {
	list, err := l.list(l.ctx, options)
	if err != nil {
		return nil, listError{err}
	}
	return list, nil
}

func (l *listWatch) Watch(options metav1.ListOptions) (watch.Interface, error) {
	// The server ends the watch after TimeoutSeconds. If it does not, the connection is dead.
	lasts := wait.Jitter(watchTime, 0.2)
	options.TimeoutSeconds = new(int64(lasts.Seconds()))
	ctx, cancel := context.WithCancel(l.ctx)
	opening := time.AfterFunc(requestTimeout, cancel)
	w, err := l.watch(ctx, options)
	inTime := opening.Stop()
	if !inTime && err != nil {
		err = context.DeadlineExceeded
	}
	if l.ctx.Err() == nil {
		l.setDown(err)
	}
	if err != nil {
		cancel()
		return nil, err
	}
	silence := time.AfterFunc(lasts+requestTimeout, func() { l.setDown(errSilent); w.Stop(); cancel() })
	return &boundedWatch{w, func() { silence.Stop(); cancel() }}, nil
}

type boundedWatch struct {
	watch.Interface
	cancel context.CancelFunc
}

func (b *boundedWatch) Stop() {
	b.Interface.Stop()
	b.cancel()
}

// listSteadily runs a list, which may take long but not stand still. The list calls progress for each object.
func listSteadily(ctx context.Context, list func(ctx context.Context, progress func()) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	standstill := time.AfterFunc(requestTimeout, func() { cancel(context.DeadlineExceeded) })
	defer standstill.Stop()
	return list(ctx, func() { standstill.Reset(requestTimeout) })
}
