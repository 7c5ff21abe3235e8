package watcher

import (
	"context"
	"errors"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/values-watcher/values-watcher/internal/kube"
	"github.com/values-watcher/values-watcher/internal/release"
)

// crdGrace is how long releases are remembered while their API is not served.
// An API server that has just started does not serve its CRDs at once.
const crdGrace = 30 * time.Second

func releaseResource(version string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: release.Group, Version: version, Resource: release.Resource}
}

// releaseSelector asks for the label's existence, so that a value we cannot read can be reported.
func (w *Watcher) releaseSelector() string {
	selector := strings.TrimSpace(w.options.LabelSelector)
	if w.options.WatchAllReleases {
		return selector
	}
	return strings.TrimSuffix(release.WatchLabel+","+selector, ",")
}

// releaseFeed watches HelmReleases, in the version that discovery names before each list.
func (w *Watcher) releaseFeed(t *term, api *cluster, namespace string) *feed {
	r := &releases{term: t, api: api, namespace: namespace, selector: w.releaseSelector()}
	f := w.newFeed(release.Kind, namespace)
	f.store, f.list, f.watch = r, r.list, r.watch
	return f
}

// releases is the store of one namespace's feed. The engine keeps the releases.
type releases struct {
	term                *term
	api                 *cluster
	namespace, selector string

	version     string
	absentSince time.Time
}

func (r *releases) list(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	var err error
	if r.version, err = r.api.discover(ctx); err != nil {
		r.noteAbsence(err)
		return nil, err
	}
	r.absentSince = time.Time{}

	// A list may take long, but not stand still.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	standstill := time.AfterFunc(requestTimeout, func() { cancel(context.DeadlineExceeded) })
	defer standstill.Stop()
	list := &internalversion.List{}
	list.ListMeta, err = r.api.client.ListReleases(ctx, r.version, r.namespace, metav1.ListOptions{LabelSelector: r.selector},
		func(obj *release.Object) {
			standstill.Reset(requestTimeout)
			list.Items = append(list.Items, kube.NewItem(obj))
		})
	return list, err
}

func (r *releases) noteAbsence(err error) {
	switch {
	case !errors.Is(err, kube.ErrNoReleaseAPI):
		r.absentSince = time.Time{}
	case r.absentSince.IsZero():
		r.absentSince = time.Now()
	case time.Since(r.absentSince) > crdGrace:
		r.term.engine.ReplaceReleases(r.namespace, nil)
	}
}

func (r *releases) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	// An upgrade of Flux changes the CRD, which ends the watch. It may have brought a version that can force.
	if r.version != release.V2 {
		if version, err := r.api.discover(ctx); err == nil && version != r.version {
			return nil, apierrors.NewResourceExpired("the cluster now serves HelmRelease " + version)
		}
	}
	options.LabelSelector = r.selector
	return r.api.client.WatchReleases(ctx, r.version, r.namespace, options)
}

func (r *releases) Add(obj any) error { return r.Update(obj) }

func (r *releases) Update(obj any) error {
	if item, ok := obj.(*kube.Item); ok {
		r.term.engine.SetRelease(item.Release)
	}
	return nil
}

func (r *releases) Delete(obj any) error {
	if item, ok := obj.(*kube.Item); ok {
		r.term.engine.RemoveRelease(item.Release.Key)
	}
	return nil
}

func (r *releases) Replace(objects []any, _ string) error {
	listed := make([]*release.Release, 0, len(objects))
	for _, obj := range objects {
		if item, ok := obj.(*kube.Item); ok {
			listed = append(listed, item.Release)
		}
	}
	r.term.engine.ReplaceReleases(r.namespace, listed)
	r.term.lists.Add(1)
	return nil
}

func (*releases) Resync() error { return nil }
