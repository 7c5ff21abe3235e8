// Package reader is how every command reads a cluster. A Reader shows one moment: it reads each
// thing when that is first asked for, and never again, however many releases share it. It writes nothing.
package reader

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/values-watcher/values-watcher/internal/flux/kube"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// few is how many things of one kind are read one by one, before one list of all takes over.
const few = 3

// Reader is safe for concurrent use. What it returns is shared, and must not be changed.
type Reader struct {
	Client *kube.Client
	// Ctx ends all of its reads.
	Ctx context.Context

	reads sync.Map
	// sourceBytes is how much the ConfigMaps and Secrets take that have been read.
	sourceBytes atomic.Int64
}

// New returns one that has read nothing.
func New(ctx context.Context, client *kube.Client) *Reader { return &Reader{Client: client, Ctx: ctx} }

// Err is not nil once the command has been interrupted, or has run out of time.
func (r *Reader) Err() error { return r.Ctx.Err() }

// Once returns the result of the first read under a key. This is the commands' only cache of the cluster.
func Once[T any](r *Reader, key string, read func() (T, error)) (T, error) {
	kept, known := r.reads.Load(key)
	if !known {
		kept, _ = r.reads.LoadOrStore(key, sync.OnceValues(read))
	}
	return kept.(func() (T, error))()
}

// Has reports whether a read under a key has been begun.
func (r *Reader) Has(key string) bool {
	_, known := r.reads.Load(key)
	return known
}

func (r *Reader) count(what string) *atomic.Int64 {
	count, _ := Once(r, "count of "+what, func() (*atomic.Int64, error) { return new(atomic.Int64), nil })
	return count
}

// countNew counts a name among those that have been asked for of one thing, and returns how many there were up to it.
func (r *Reader) countNew(what, name string) int64 {
	place, _ := Once(r, "place in "+what+" of "+name, func() (int64, error) { return r.count(what).Add(1), nil })
	return place
}

// IsOneOfMany reports whether more than a few things of one kind have been asked for, up to the one of this name.
func (r *Reader) IsOneOfMany(what, name string) bool { return r.countNew(what, name) > few }

// Within returns a list that covers a namespace: its own or, once many have been asked for, that of the whole cluster.
func Within[T any](r *Reader, what, namespace string, list func(namespace string) (T, error)) (T, error) {
	if r.IsOneOfMany("namespaces with "+what, namespace) {
		if all, err := Once(r, what+" in ", func() (T, error) { return list("") }); !apierrors.IsForbidden(err) {
			return all, err
		}
	}
	return Once(r, what+" in "+namespace, func() (T, error) { return list(namespace) })
}

// Everywhere makes a result of one list of all namespaces. If that is forbidden, it makes
// one of lists of the namespaces that are near, and returns the refusal too.
func Everywhere[Item, Result any](r *Reader, what string, near []string, list func(namespace string) ([]Item, error), build func([]Item) Result) (Result, error) {
	result, err := Once(r, what+" everywhere", func() (Result, error) {
		items, err := list("")
		return build(items), err
	})
	if !apierrors.IsForbidden(err) {
		return result, err
	}
	near = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(near))), func(namespace string) bool { return namespace == "" })
	return Once(r, what+" near "+strings.Join(near, " "), func() (Result, error) {
		var items []Item
		for _, namespace := range near {
			part, _ := Once(r, what+" only in "+namespace, func() ([]Item, error) { return list(namespace) })
			items = append(items, part...)
		}
		return build(items), err
	})
}

// KeyOf returns an object's namespace and name.
func KeyOf(m metav1.Object) release.Key {
	return release.Key{Namespace: m.GetNamespace(), Name: m.GetName()}
}
