package watcher

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/values-watcher/values-watcher/internal/decide/engine"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// notHelmStorage leaves out Helm's release Secrets, which change with every upgrade.
const notHelmStorage = "type!=helm.sh/release.v1"

func sourceResource(kind string) schema.GroupVersionResource {
	return corev1.SchemeGroupVersion.WithResource(strings.ToLower(kind) + "s")
}

// sourceFeed watches the metadata of ConfigMaps or Secrets. It never lists them:
// metadata can hold a Secret's data, in last-applied-configuration, and a list
// grows with the cluster. A list of one gives the watch its starting point, and
// the referenced sources are then read by name.
func (w *Watcher) sourceFeed(e *engine.Engine, kind, namespace string) *feed {
	resource := w.client.Metadata.Resource(sourceResource(kind)).Namespace(namespace)
	f, gaps := w.newFeed(kind, namespace), &gaps{reread: func() { e.SourcesUnknown(kind, namespace) }}
	f.run = func(ctx context.Context) { f.reflect(ctx, sourceStore(e, kind, gaps)) }
	f.list = func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		list, err := resource.List(ctx, metav1.ListOptions{Limit: 1})
		if err != nil {
			return nil, err
		}
		return &metav1.PartialObjectMetadataList{ListMeta: metav1.ListMeta{ResourceVersion: list.ResourceVersion}}, nil
	}
	f.watch = func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
		if kind == source.Secret {
			options.FieldSelector = notHelmStorage
		}
		events, err := resource.Watch(ctx, options)
		if err != nil {
			return nil, err
		}
		return &boundedWatch{events, gaps.opened()}, nil
	}
	return f
}

// sourceStore tells the engine which source has had an event. A list follows a gap in the watch, which may have hidden any change.
func sourceStore(e *engine.Engine, kind string, gaps *gaps) store[metav1.Object] {
	idOf := func(m metav1.Object) source.ID {
		return source.ID{Kind: kind, Namespace: m.GetNamespace(), Name: m.GetName()}
	}
	return store[metav1.Object]{
		set:     func(m metav1.Object) { e.SourceChanged(idOf(m), m.GetResourceVersion()) },
		remove:  func(m metav1.Object) { e.SourceChanged(idOf(m), "") },
		replace: func([]metav1.Object) { gaps.listed() },
	}
}
