package watcher

import (
	"cmp"
	"context"
	"maps"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/values-watcher/values-watcher/internal/api"
	"github.com/values-watcher/values-watcher/internal/decide/engine"
	"github.com/values-watcher/values-watcher/internal/flux/kube"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// shard returns the value of api.ShardLabel on this watcher's records.
func (o *Options) shard() string {
	parsed, _ := labels.Parse(o.LabelSelector) // checked with the flags
	return api.ShardOf(parsed.String())
}

// placeOf returns where a group's record is.
func (c *cluster) placeOf(id release.GroupID) release.Key {
	return release.Key{Namespace: cmp.Or(id.Namespace, c.options.OwnNamespace), Name: api.NameOf(id, c.options.shard())}
}

func (c *cluster) GetGroup(ctx context.Context, id release.GroupID) (*api.RolloutGroup, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	place := c.placeOf(id)
	return kube.Get[api.RolloutGroup](ctx, c.client, api.RolloutGroups, place.Namespace, place.Name)
}

func (c *cluster) PutGroup(ctx context.Context, group *api.RolloutGroup) (string, error) {
	next, place := *group, c.placeOf(group.ID())
	next.APIVersion, next.Kind, next.Namespace, next.Name = api.RolloutGroups.GroupVersion().String(), api.Kind, place.Namespace, place.Name
	next.Labels, next.ManagedFields = labels.Merge(next.Labels, labels.Set{api.ShardLabel: c.options.shard()}), nil
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&next)
	if err != nil {
		return "", err
	}
	obj, records := &unstructured.Unstructured{Object: content}, c.dynamic.Resource(api.RolloutGroups).Namespace(place.Namespace)
	err = c.write(ctx, func(ctx context.Context) (err error) {
		if next.ResourceVersion == "" {
			obj, err = records.Create(ctx, obj, metav1.CreateOptions{FieldManager: name})
		} else {
			obj, err = records.Update(ctx, obj, metav1.UpdateOptions{FieldManager: name})
		}
		return err
	})
	if err != nil {
		return "", err
	}
	return obj.GetResourceVersion(), nil
}

func (c *cluster) DeleteGroup(ctx context.Context, group *api.RolloutGroup) error {
	if group.ResourceVersion == "" {
		return nil
	}
	place := c.placeOf(group.ID())
	return c.write(ctx, func(ctx context.Context) error {
		options := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &group.ResourceVersion}}
		return c.dynamic.Resource(api.RolloutGroups).Namespace(place.Namespace).Delete(ctx, place.Name, options)
	})
}

// recordHead is what the watch needs of a record.
type recordHead struct {
	Metadata struct{ Namespace, Name, ResourceVersion string } `json:"metadata"`
	Spec     api.Spec                                          `json:"spec"`
}

type recordItem = kube.Item[release.GroupID]

// watchRecords tells the engine of this watcher's records, so that it writes one again that was deleted, and removes one that has no
// member. So each watch begins only once the releases of its groups have been listed.
func (w *Watcher) watchRecords(ctx context.Context, running *sync.WaitGroup, c *cluster, l *leadership) {
	if w.options.DryRun {
		return
	}
	start := func(namespace string, shared bool, after []namespaceFeeds) {
		running.Go(func() {
			for _, feeds := range after {
				select {
				case <-feeds.releases.listed:
				case <-ctx.Done():
					return
				}
			}
			w.recordFeed(c, l.engine, namespace, shared).run(ctx)
		})
	}
	for i, feeds := range l.namespaces {
		start(feeds.releases.namespace, len(l.namespaces) == 1, l.namespaces[i:i+1])
	}
	if len(l.namespaces) > 1 || !w.options.watches(w.options.OwnNamespace) {
		start(w.options.OwnNamespace, true, l.namespaces)
	}
}

// recordFeed leaves out the records of namespaces that are not watched, and those of shared groups unless it is asked for them.
func (w *Watcher) recordFeed(c *cluster, e *engine.Engine, namespace string, shared bool) *feed {
	f := w.newOptionalFeed(api.Kind, namespace, func(error) {}) // a group that needs its record reports that
	selector := api.ShardLabel + "=" + w.options.shard()
	itemOf := func(head *recordHead) *recordItem {
		m := &head.Metadata
		id := (&api.RolloutGroup{ObjectMeta: metav1.ObjectMeta{Namespace: m.Namespace}, Spec: head.Spec}).ID()
		item := &recordItem{Key: release.Key{Namespace: m.Namespace, Name: m.Name}, ResourceVersion: m.ResourceVersion}
		wanted := w.options.watches(id.Namespace)
		if head.Spec.Shared {
			wanted = shared
		}
		if wanted && item.Key == c.placeOf(id) {
			item.Value = &id
		}
		return item
	}
	f.list = func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
		list := &internalversion.List{}
		return list, listSteadily(ctx, func(ctx context.Context, progress func()) (err error) {
			list.ListMeta, err = kube.List(ctx, c.client, api.RolloutGroups, namespace, metav1.ListOptions{LabelSelector: selector}, func(head *recordHead) {
				progress()
				list.Items = append(list.Items, itemOf(head))
			})
			return err
		})
	}
	f.watch = func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
		options.LabelSelector = selector
		return kube.Watch(ctx, c.client, api.RolloutGroups, namespace, options, func(head *recordHead) runtime.Object { return itemOf(head) })
	}
	f.run = func(ctx context.Context) { f.reflect(ctx, recordStore(e)) }
	return f
}

func recordStore(e *engine.Engine) store[*recordItem] {
	known := map[release.GroupID]bool{}
	set := func(item *recordItem) {
		if item.Value != nil {
			known[*item.Value] = true
			e.SetStoredGroup(*item.Value, item.ResourceVersion)
		}
	}
	return store[*recordItem]{
		set: set,
		remove: func(item *recordItem) {
			if item.Value != nil {
				delete(known, *item.Value)
				e.SetStoredGroup(*item.Value, "")
			}
		},
		replace: func(items []*recordItem) {
			gone := maps.Clone(known)
			clear(known)
			for _, item := range items {
				set(item)
			}
			for id := range gone {
				if !known[id] {
					e.SetStoredGroup(id, "")
				}
			}
		},
	}
}
