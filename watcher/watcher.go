// Package watcher is the loop: it watches HelmReleases, ConfigMaps and Secrets,
// runs the rules, and patches. It is the only package that writes to the cluster.
package watcher

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/values-watcher/values-watcher/internal/decide/change"
	"github.com/values-watcher/values-watcher/internal/flux/kube"
	"github.com/values-watcher/values-watcher/metrics"
)

const (
	// name is our field manager, and the source of our events.
	name = "values-watcher"
	// requestTimeout bounds a read, a patch, and the opening of a watch.
	requestTimeout = 10 * time.Second
	// stopGrace is how long patches in flight, and then their events, get to land after a stop.
	stopGrace = 3 * time.Second
)

var errStarting = errors.New("starting")

// Watcher is one process's watcher. Its arguments are this module's internal
// types: it serves the run command, and is not a library.
type Watcher struct {
	options Options
	client  *kube.Client
	metrics *metrics.Recorder
	log     *slog.Logger
	// ownKey takes the place of one that cannot be kept in a Secret.
	ownKey change.SealingKey

	// leadership is set while this process does the work, and standingBy once another has been seen to.
	leadership atomic.Pointer[leadership]
	standingBy atomic.Bool
}

// New returns a watcher, without sending a request. The options must be valid.
func New(cluster *rest.Config, options Options, recorder *metrics.Recorder, log *slog.Logger) (*Watcher, error) {
	client, err := kube.New(cluster)
	if err != nil {
		return nil, err
	}
	options.Namespaces = slices.Compact(slices.Sorted(slices.Values(options.Namespaces)))
	options.Forwards = options.EventsAddr != ""
	if len(options.Namespaces) == 0 {
		options.Namespaces = []string{metav1.NamespaceAll}
	}
	return &Watcher{options: options, client: client, metrics: recorder, log: rationed(log), ownKey: sha256.Sum256([]byte(rand.Text()))}, nil
}

// Run works until ctx ends. It fails only if the cluster cannot be reached at
// the start, or forbids what the watcher needs; later faults are waited out.
func (w *Watcher) Run(ctx context.Context) error {
	err := w.preflight(ctx)
	if err != nil && ctx.Err() == nil {
		return err
	}
	// A dry run writes nothing, and must not keep a real watcher from leading.
	if w.options.Election.Enabled && !w.options.DryRun {
		return w.campaign(ctx)
	}
	w.work(ctx, nil)
	return nil
}

// Ready returns nil once every release has had its first reconcile, or another
// process leads. Otherwise it says what the watcher is waiting for.
func (w *Watcher) Ready() error {
	if l := w.leadership.Load(); l != nil {
		return l.ready()
	}
	if w.standingBy.Load() {
		return nil
	}
	return errStarting
}

// afterGrace returns a context that ends stopGrace after ctx does.
func afterGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	late, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(stopGrace, cancel) })
	return late, func() { stop(); cancel() }
}

// pause waits for d, or until ctx ends.
func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// repeat does something after each gap, until ctx ends.
func repeat(ctx context.Context, gap func() time.Duration, do func()) {
	for {
		pause(ctx, gap())
		if ctx.Err() != nil {
			return
		}
		do()
	}
}
