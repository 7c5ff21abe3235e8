package reader

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/values-watcher/values-watcher/internal/flux/kube"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

const (
	// Pause passes before a watch that has ended is opened again, or a read is repeated.
	Pause = time.Second
	// Gather is how long events are collected before they are looked at. Flux writes a status in two patches.
	Gather = 200 * time.Millisecond
	// Poll is how often a command looks at what is not watched, and seldom changes.
	Poll = 10 * time.Second
)

// keepWatching hands over events until the context ends. Each new watch starts with
// an event for every object, so nothing but a deletion is missed between two. It returns a refusal.
//
// client-go's reflector and informers retry a refusal for ever, where a command must end or do without the kind.
// Its RetryWatcher needs a list to start from, and ends for good when its resourceVersion expires.
func keepWatching(ctx context.Context, open func() (watch.Interface, error), handle func(runtime.Object, bool)) error {
	return wait.PollUntilContextCancel(ctx, Pause, true, func(context.Context) (bool, error) {
		w, err := open()
		if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
			return false, err
		} else if err != nil {
			return false, nil // the API server may come back
		}
		defer w.Stop()
		for event := range w.ResultChan() {
			if event.Type != watch.Error {
				handle(event.Object, event.Type == watch.Deleted)
			}
		}
		return false, nil
	})
}

// Watch is keepWatching for a custom resource.
func Watch[T any](ctx context.Context, c *kube.Client, resource schema.GroupVersionResource, namespace string, handle func(obj *T, deleted bool)) error {
	return keepWatching(ctx, func() (watch.Interface, error) {
		return kube.Watch(ctx, c, resource, namespace, metav1.ListOptions{}, func(obj *T) runtime.Object { return &kube.Item[T]{Value: obj} })
	}, func(item runtime.Object, deleted bool) { handle(item.(*kube.Item[T]).Value, deleted) })
}

// WatchSources is keepWatching for the metadata of ConfigMaps or Secrets. Each watch that opens is told as an ID
// without a name: it shows what exists, but not what was deleted before it.
func WatchSources(ctx context.Context, c *kube.Client, kind, namespace string, handle func(source.ID)) error {
	resource, options := "configmaps", metav1.ListOptions{}
	if kind == source.Secret {
		resource, options.FieldSelector = "secrets", "type!=helm.sh/release.v1"
	}
	return keepWatching(ctx, func() (watch.Interface, error) {
		events, err := c.Metadata.Resource(corev1.SchemeGroupVersion.WithResource(resource)).Namespace(namespace).Watch(ctx, options)
		if err == nil {
			handle(source.ID{Kind: kind})
		}
		return events, err
	}, func(obj runtime.Object, _ bool) {
		if m, err := meta.Accessor(obj); err == nil {
			handle(source.ID{Kind: kind, Namespace: m.GetNamespace(), Name: m.GetName()})
		}
	})
}
