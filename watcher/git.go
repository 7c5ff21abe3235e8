package watcher

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/values-watcher/values-watcher/internal/decide/engine"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/kube"
)

// unavailableRetry is how often a kind is asked for again that is not served, or not allowed.
const unavailableRetry = 5 * time.Minute

type gitItem = kube.Item[gitops.Entry]

// gitFeeds watches the objects that carry a commit or a chart to a release. The watcher
// works without them, so they count neither for readiness nor in watch_up.
type gitFeeds struct {
	// charts is those that the gate needs, whether or not there are Kustomizations.
	kustomizations, charts, sources []*feed
	// served is closed once some Kustomizations could be listed. Without them the rest are of no use.
	served     chan struct{}
	markServed func()
	// makers has what tells the feeds of each kind of maker that a Kustomization has applied one.
	makers []*makerSign

	log *slog.Logger
	mu  sync.Mutex
	// unavailable holds what cannot be watched, until that has been said.
	unavailable   []string
	started, said bool
}

func (w *Watcher) newGitFeeds(e *engine.Engine) *gitFeeds {
	g := &gitFeeds{served: make(chan struct{}), log: w.log}
	g.markServed = sync.OnceFunc(func() { close(g.served) })
	namespaces := w.options.Namespaces
	// Flux's own namespace, where the watcher usually runs, holds most Kustomizations.
	if own := w.options.OwnNamespace; own != "" && !w.options.watches(own) {
		namespaces = append(slices.Clone(namespaces), own)
	}
	for _, namespace := range namespaces {
		if w.options.RevisionWait > 0 || w.options.WakeKustomizations {
			g.kustomizations = append(g.kustomizations, g.newFeed(w, gitStore{e, gitops.KindKustomization, namespace}))
		}
		for _, kind := range append(gitops.ChartKinds(), gitops.KindRepository) {
			store := gitStore{e, kind, namespace}
			switch {
			case w.options.Gate != "" && kind != gitops.KindRepository:
				g.charts = append(g.charts, g.newFeed(w, store))
			case w.options.RevisionWait > 0 && kind != gitops.KindExternal:
				g.sources = append(g.sources, g.newFeed(w, store))
			}
		}
	}
	if w.options.RevisionWait > 0 {
		g.addMakerFeeds(w, e)
	}
	return g
}

// newFeed watches one of Flux's kinds.
func (g *gitFeeds) newFeed(w *Watcher, store gitStore) *feed {
	return newGitFeed(g, w, store, gitops.Resources(store.kind), "", func(obj *gitops.Resource) *gitItem {
		if store.kind == gitops.KindKustomization {
			g.noticeMakers(obj)
		}
		return &gitItem{Key: obj.Key(), ResourceVersion: obj.Metadata.ResourceVersion, Value: obj.Entry(store.kind)}
	})
}

// newGitFeed watches the first of the resources that is served. The selector is of labels, and may be "".
func newGitFeed[T any](g *gitFeeds, w *Watcher, store gitStore, resources []schema.GroupVersionResource, selector string, item func(*T) *gitItem) *feed {
	f := w.newOptionalFeed(store.kind, store.namespace, func(err error) {
		store.engine.LoseGitObjects(store.kind, store.namespace)
		g.noteUnavailable(store.kind, store.namespace, err)
	})
	var resource schema.GroupVersionResource
	f.list = func(ctx context.Context, _ metav1.ListOptions) (_ runtime.Object, err error) {
		list := &internalversion.List{}
		for _, resource = range resources {
			err = listSteadily(ctx, func(ctx context.Context, progress func()) (err error) {
				list.ListMeta, err = kube.List(ctx, w.client, resource, store.namespace, metav1.ListOptions{LabelSelector: selector}, func(obj *T) {
					progress()
					list.Items = append(list.Items, item(obj))
				})
				return err
			})
			if !apierrors.IsNotFound(err) {
				break
			}
		}
		if err == nil && store.kind == gitops.KindKustomization {
			g.markServed()
		}
		return list, err
	}
	f.watch = func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
		options.LabelSelector = selector
		return kube.Watch(ctx, w.client, resource, store.namespace, options, func(obj *T) runtime.Object { return item(obj) })
	}
	f.run = func(ctx context.Context) { f.reflect(ctx, store.forReflector()) }
	return f
}

// start runs the feeds, and returns once each has opened or failed: a change
// that is found at the start may be half of a commit too.
func (g *gitFeeds) start(ctx context.Context, running *sync.WaitGroup) {
	startFeeds(ctx, running, slices.Concat(g.kustomizations, g.charts))
	select {
	case <-g.served:
		startFeeds(ctx, running, g.sources)
	default:
		running.Go(func() {
			select {
			case <-g.served:
				startFeeds(ctx, running, g.sources)
			case <-ctx.Done():
			}
		})
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.started = true
	g.sayOnce()
}

func (g *gitFeeds) noteUnavailable(kind, namespace string, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	oftenAbsent := kind == gitops.KindExternal || slices.Contains(gitops.MakerKinds(), kind) // Flux has the first from 2.7
	if g.said || oftenAbsent && apierrors.IsNotFound(err) {
		return
	}
	what := kind + " is not served"
	if apierrors.IsForbidden(err) {
		what = strings.TrimSuffix(kind+" is forbidden in "+namespace, " in ")
	}
	if !slices.Contains(g.unavailable, what) {
		g.unavailable = append(g.unavailable, what)
	}
	g.sayOnce()
}

func (g *gitFeeds) sayOnce() {
	if g.started && len(g.unavailable) > 0 {
		g.log.Info("cannot follow commits everywhere, so a change from Git may not wait for the rest of its commit", "cause", strings.Join(g.unavailable, "; "))
		g.said, g.unavailable = true, nil
	}
}

// gitStore hands one kind's objects to the engine, which keeps what it needs.
type gitStore struct {
	engine          *engine.Engine
	kind, namespace string
}

func (s gitStore) forReflector() store[*gitItem] {
	ref := func(item *gitItem) gitops.Ref { return gitops.Ref{Kind: s.kind, Key: item.Key} }
	return store[*gitItem]{
		set:    func(item *gitItem) { s.engine.SetGitObject(ref(item), item.Value) },
		remove: func(item *gitItem) { s.engine.SetGitObject(ref(item), nil) },
		replace: func(items []*gitItem) {
			entries := make([]*gitops.Entry, len(items))
			for i, item := range items {
				entries[i] = item.Value
			}
			s.engine.ReplaceGitObjects(s.kind, s.namespace, entries)
		},
	}
}
