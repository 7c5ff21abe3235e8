package reader

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"

	"github.com/values-watcher/values-watcher/internal/flux/kube"
)

// ListMetadata returns a function that keeps a little of each object of a core resource, a page at a time.
func ListMetadata[Item any](r *Reader, resource string, options metav1.ListOptions, keep func(metav1.Object) Item) func(string) ([]Item, error) {
	return func(namespace string) (items []Item, err error) {
		api := r.Client.Metadata.Resource(corev1.SchemeGroupVersion.WithResource(resource)).Namespace(namespace)
		pages := pager.New(func(ctx context.Context, page metav1.ListOptions) (runtime.Object, error) { return api.List(ctx, page) })
		err = pages.EachListItem(r.Ctx, options, func(obj runtime.Object) error {
			m, err := meta.Accessor(obj)
			if err == nil {
				items = append(items, keep(m))
			}
			return err
		})
		return items, err
	}
}

// Namespaces returns the metadata of each, by name.
func (r *Reader) Namespaces() (map[string]metav1.Object, error) {
	return Once(r, "namespaces", func() (map[string]metav1.Object, error) {
		all, err := ListMetadata(r, "namespaces", metav1.ListOptions{}, func(m metav1.Object) metav1.Object { m.SetManagedFields(nil); return m })("")
		byName := make(map[string]metav1.Object, len(all))
		for _, m := range all {
			byName[m.GetName()] = m
		}
		return byName, err
	})
}

// Namespace returns the metadata of one, or nil if it does not exist.
func (r *Reader) Namespace(name string) (metav1.Object, error) {
	return Once(r, "namespace "+name, func() (metav1.Object, error) {
		position := r.Ask("namespaces", name)
		if position > FewLists {
			all, _ := r.Namespaces()
			if all[name] != nil { // if not, it is still asked for by name
				return all[name], nil
			}
		}
		found, err := r.Client.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("namespaces")).Get(r.Ctx, name, metav1.GetOptions{})
		if err != nil {
			return nil, unlessAbsent(err)
		}
		return found, nil
	})
}

func unlessAbsent(err error) error {
	if kube.IsAbsent(err) {
		return nil
	}
	return err
}
