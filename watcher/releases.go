package watcher

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/values-watcher/values-watcher/internal/decide/engine"
	"github.com/values-watcher/values-watcher/internal/flux/kube"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

const (
	// crdGrace is how long releases are remembered while their API is not served.
	// An API server that has just started does not serve its CRDs at once.
	crdGrace = 30 * time.Second
	// byDependency indexes releases by each entry of their dependsOn.
	byDependency = "dependsOn"
)

// releaseItem is a release in the informer's cache.
type releaseItem = kube.Item[release.Release]

// releaseSelector asks for the label's existence, so that a value we cannot read can be reported.
func (w *Watcher) releaseSelector() string {
	if w.options.WatchAllReleases {
		return strings.TrimSpace(w.options.LabelSelector)
	}
	return withSelector(release.WatchLabel, w.options.LabelSelector)
}

// releases is the informer of one namespace's HelmReleases, in the version that discovery names before each list.
type releases struct {
	*feed
	api      *cluster
	selector string
	informer cache.SharedIndexInformer
	handler  cache.ResourceEventHandlerRegistration
	// lists counts the lists that have succeeded.
	lists atomic.Int64

	version     string
	absentSince time.Time
}

// newReleases returns an informer that works until ctx ends, once it has been given an engine and run.
func (w *Watcher) newReleases(ctx context.Context, api *cluster, namespace string) *releases {
	r := &releases{feed: w.newFeed(release.Kind, namespace), api: api, selector: w.releaseSelector()}
	r.informer = cache.NewSharedIndexInformerWithOptions(&informerListWatch{listWatch: listWatch{r.feed, ctx}}, nil,
		cache.SharedIndexInformerOptions{ObjectDescription: release.Kind, Indexers: cache.Indexers{byDependency: dependencyKeys}})
	r.list, r.watch, r.run = r.listReleases, r.watchReleases, r.informer.RunWithContext
	// These fail only on an informer that has started.
	_ = r.informer.SetTransform(func(obj any) (any, error) {
		if item, whole := obj.(*kube.Item[release.Object]); whole {
			return r.trim(item.Value), nil
		}
		return obj, nil
	})
	_ = r.informer.SetWatchErrorHandler(func(*cache.Reflector, error) {}) // the feed has logged it
	return r
}

// trim keeps what the rules read of a release, as far as its namespace's budget goes.
func (r *releases) trim(obj *release.Object) *releaseItem {
	r.api.ledger.Fit(obj)
	return &releaseItem{Key: obj.Key(), ResourceVersion: obj.Metadata.ResourceVersion, Value: obj.Release()}
}

func dependencyKeys(obj any) (keys []string, _ error) {
	if item, ok := obj.(*releaseItem); ok {
		for _, key := range item.Value.DependsOn {
			keys = append(keys, key.String())
		}
	}
	return keys, nil
}

// notify has the informer's events go to an engine.
func (r *releases) notify(e *engine.Engine) {
	set := func(obj any) {
		if item, ok := obj.(*releaseItem); ok {
			e.SetRelease(item.Value)
		}
	}
	r.handler, _ = r.informer.AddEventHandler(cache.ResourceEventHandlerFuncs{ // it fails only on an informer that has stopped
		AddFunc: set,
		UpdateFunc: func(before, obj any) {
			// A gap in the watch can hide that a release was deleted and created again.
			if old := before.(*releaseItem).Value; old.UID != obj.(*releaseItem).Value.UID {
				r.api.ledger.Forget(old)
			}
			set(obj)
		},
		DeleteFunc: func(obj any) {
			if missed, is := obj.(cache.DeletedFinalStateUnknown); is {
				obj = missed.Obj
			}
			if item, ok := obj.(*releaseItem); ok {
				r.api.ledger.Forget(item.Value)
				e.RemoveRelease(item.Key)
			}
		},
	})
}

// awaitFirstList waits until the engine has the releases of the first list, or that list has failed.
func (r *releases) awaitFirstList(ctx context.Context) {
	if <-r.tried; r.lists.Load() > 0 {
		cache.WaitFor(ctx, "", r.handler.HasSyncedChecker())
	}
}

func (r *releases) listReleases(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	list := &internalversion.List{}
	var err error
	if r.version, err = r.api.discover(ctx); err != nil {
		if r.noteAbsence(err); !r.absentSince.IsZero() && time.Since(r.absentSince) > crdGrace && len(r.informer.GetStore().ListKeys()) > 0 {
			return list, nil // empties the cache
		}
		return nil, err
	}
	r.absentSince = time.Time{}
	err = listSteadily(ctx, func(ctx context.Context, progress func()) (err error) {
		options := metav1.ListOptions{LabelSelector: r.selector}
		list.ListMeta, err = r.api.client.ListReleases(ctx, r.version, r.namespace, options, func(obj *release.Object) {
			progress()
			list.Items = append(list.Items, r.trim(obj)) // the transform would come only once the whole list is in memory
		})
		return err
	})
	if err == nil {
		r.lists.Add(1)
		fitHeap(len(list.Items))
	}
	return list, err
}

func (r *releases) noteAbsence(err error) {
	if !errors.Is(err, kube.ErrNoReleaseAPI) {
		r.absentSince = time.Time{}
	} else if r.absentSince.IsZero() {
		r.absentSince = time.Now()
	}
}

func (r *releases) watchReleases(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	if r.version == "" {
		return nil, apierrors.NewResourceExpired(kube.ErrNoReleaseAPI.Error())
	}
	// An upgrade of Flux changes the CRD, which ends the watch. It may have brought a version that can force.
	if r.version != release.V2 {
		if version, err := r.api.discover(ctx); err == nil && version != r.version {
			return nil, apierrors.NewResourceExpired("the cluster now serves HelmRelease " + version)
		}
	}
	options.LabelSelector = r.selector
	return kube.Watch(ctx, r.api.client, kube.Releases(r.version), r.namespace, options, func(obj *release.Object) runtime.Object {
		return &kube.Item[release.Object]{Key: obj.Key(), ResourceVersion: obj.Metadata.ResourceVersion, Value: obj}
	})
}

// releaseCache is the informers of all the namespaces.
type releaseCache []*releases

func (c releaseCache) Dependents(key release.Key) (dependents []release.Key) {
	for _, r := range c {
		items, _ := r.informer.GetIndexer().ByIndex(byDependency, key.String()) // the index exists
		for _, obj := range items {
			if item, ok := obj.(*releaseItem); ok {
				dependents = append(dependents, item.Key)
			}
		}
	}
	return dependents
}
