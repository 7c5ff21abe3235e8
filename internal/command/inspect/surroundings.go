package inspect

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"

	"github.com/values-watcher/values-watcher/internal/command/diagnose"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/kube"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// surroundings implements diagnose.Surroundings.
type surroundings struct {
	ctx   context.Context
	in    *Inspector
	reads sync.Map
}

// once returns the result of the first read under a key.
func once[T any](s *surroundings, key string, read func() (T, error)) (T, error) {
	kept, _ := s.reads.LoadOrStore(key, sync.OnceValues(read))
	return kept.(func() (T, error))()
}

// everywhere makes a result of one list of all namespaces. If that is forbidden, it makes
// one of lists of the namespaces that are near, and returns the refusal too.
func everywhere[Item, Result any](s *surroundings, what string, near []string, list func(namespace string) ([]Item, error), build func([]Item) Result) (Result, error) {
	result, err := once(s, what, func() (Result, error) {
		items, err := list("")
		return build(items), err
	})
	if !apierrors.IsForbidden(err) {
		return result, err
	}
	near = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(near))), func(namespace string) bool { return namespace == "" })
	return once(s, what+" near "+strings.Join(near, " "), func() (Result, error) {
		var items []Item
		for _, namespace := range near {
			part, _ := once(s, what+" in "+namespace, func() ([]Item, error) { return list(namespace) })
			items = append(items, part...)
		}
		return build(items), err
	})
}

func (s *surroundings) Fleet(near ...string) (*diagnose.Fleet, error) {
	list := func(namespace string) ([]*release.Object, error) { return s.in.list(s.ctx, namespace, "") }
	return everywhere(s, "releases", near, list, func(all []*release.Object) *diagnose.Fleet { return diagnose.NewFleet(all, time.Now()) })
}

// listMetadata keeps a little of each object of a core resource, a page at a time.
func listMetadata[Item any](s *surroundings, resource string, options metav1.ListOptions, keep func(metav1.Object) Item) func(string) ([]Item, error) {
	return func(namespace string) (items []Item, err error) {
		api := s.in.client.Metadata.Resource(corev1.SchemeGroupVersion.WithResource(resource)).Namespace(namespace)
		pages := pager.New(func(ctx context.Context, page metav1.ListOptions) (runtime.Object, error) { return api.List(ctx, page) })
		err = pages.EachListItem(s.ctx, options, func(obj runtime.Object) error {
			m, err := meta.Accessor(obj)
			if err == nil {
				items = append(items, keep(m))
			}
			return err
		})
		return items, err
	}
}

func keyOf(m metav1.Object) release.Key {
	return release.Key{Namespace: m.GetNamespace(), Name: m.GetName()}
}

func (s *surroundings) Sources(kind string, near ...string) (map[string][]string, error) {
	list := listMetadata(s, strings.ToLower(kind)+"s", metav1.ListOptions{LabelSelector: "owner!=helm"}, keyOf)
	return everywhere(s, kind, near, list, func(keys []release.Key) map[string][]string {
		names := map[string][]string{}
		for _, key := range keys {
			names[key.Namespace] = append(names[key.Namespace], key.Name)
		}
		return names
	})
}

func (s *surroundings) Uninstalling(near ...string) (map[release.Key]int, error) {
	type record struct {
		key      release.Key
		revision int
	}
	list := listMetadata(s, "secrets", metav1.ListOptions{LabelSelector: "owner=helm,status=uninstalling"}, func(m metav1.Object) record {
		revision, _ := strconv.Atoi(m.GetLabels()["version"])
		return record{release.Key{Namespace: m.GetNamespace(), Name: m.GetLabels()["name"]}, revision}
	})
	return everywhere(s, "uninstalling", near, list, func(records []record) map[release.Key]int {
		newest := map[release.Key]int{}
		for _, r := range records {
			newest[r.key] = max(newest[r.key], r.revision)
		}
		return newest
	})
}

var errNotServed = errors.New("the kind is not served")

func (s *surroundings) ChartSources(kind string, near ...string) (map[release.Key]*diagnose.FluxSource, error) {
	list := func(namespace string) (items []*diagnose.FluxSource, err error) {
		for _, resource := range gitops.Resources(kind) {
			_, err = kube.List(s.ctx, s.in.client, resource, namespace, metav1.ListOptions{}, func(obj *diagnose.FluxSource) { items = append(items, obj) })
			if !apierrors.IsNotFound(err) {
				return items, err
			}
		}
		return nil, errNotServed
	}
	all, err := everywhere(s, kind, near, list, func(items []*diagnose.FluxSource) map[release.Key]*diagnose.FluxSource {
		all := map[release.Key]*diagnose.FluxSource{}
		for _, obj := range items {
			all[release.Key{Namespace: obj.Metadata.Namespace, Name: obj.Metadata.Name}] = obj
		}
		return all
	})
	if errors.Is(err, errNotServed) {
		return nil, nil
	}
	return all, err
}

func (s *surroundings) Namespaces() ([]string, error) {
	return once(s, "namespaces", func() ([]string, error) {
		return listMetadata(s, "namespaces", metav1.ListOptions{}, metav1.Object.GetName)("")
	})
}

func (s *surroundings) LacksLiteral() bool {
	lacks, _ := once(s, "literal", func() (bool, error) {
		crd, err := kube.Get[json.RawMessage](s.ctx, s.in.client, crds, "", release.Resource+"."+release.Group)
		return err == nil && !bytes.Contains(*crd, []byte(`"literal":`)), err
	})
	return lacks
}

func (s *surroundings) Deployed(obj *release.Object) (*values.Tree, []string) {
	return s.in.deployed(s.ctx, obj)
}
