// Package reader is how every command reads a cluster. A Reader shows one moment: it reads each
// thing when that is first asked for, and never again, however many releases share it. It writes nothing.
package reader

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/values-watcher/values-watcher/internal/command/once"
	"github.com/values-watcher/values-watcher/internal/flux/kube"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// So many things of one kind are read one by one, before one list of all takes over.
const (
	// FewLists is for things that take a list each, such as the objects of one namespace.
	FewLists = 3
	// FewObjects is for things that are cheap to read, or whose list of all is costly.
	FewObjects = 16
)

// Reader is safe for concurrent use. What it returns is shared, and must not be changed.
type Reader struct {
	Client *kube.Client
	// Ctx ends all of its reads.
	Ctx context.Context

	reads once.Map[string, any]
	// asked counts the names that have been asked for of each kind of thing, and positions has the count at each name.
	asked     once.Map[string, *atomic.Int64]
	positions once.Map[[2]string, int64]
	// sourceBytes is how much the ConfigMaps and Secrets take that have been read.
	sourceBytes atomic.Int64
}

// New returns one that has read nothing.
func New(ctx context.Context, client *kube.Client) *Reader { return &Reader{Client: client, Ctx: ctx} }

// Err is not nil once the command has been interrupted, or has run out of time.
func (r *Reader) Err() error { return r.Ctx.Err() }

// Once returns the result of the first read under a key. This is the commands' only cache of the cluster.
func Once[T any](r *Reader, key string, read func() (T, error)) (T, error) {
	kept, err := r.reads.Try(key, func() (any, error) { return read() })
	result, _ := kept.(T) // a nil interface has no type
	return result, err
}

// Ask counts a name among those that are asked for of one kind of thing, and returns its position, from 1. A name counts once.
func (r *Reader) Ask(what, name string) int64 {
	return r.positions.Get([2]string{what, name}, func() int64 { return r.counter(what).Add(1) })
}

func (r *Reader) counter(what string) *atomic.Int64 {
	return r.asked.Get(what, func() *atomic.Int64 { return new(atomic.Int64) })
}

// List returns the list of a namespace, or of all for "".
func List[T any](r *Reader, what, namespace string, list func(namespace string) (T, error)) (T, error) {
	return Once(r, what+" in "+namespace, func() (T, error) { return list(namespace) })
}

// Within returns a list that covers a namespace: its own or, once many have been asked for, that of the whole cluster.
func Within[T any](r *Reader, what, namespace string, list func(namespace string) (T, error)) (T, error) {
	position := r.Ask("namespaces with "+what, namespace)
	if position > FewLists {
		all, err := List(r, what, "", list)
		if !apierrors.IsForbidden(err) {
			return all, err
		}
	}
	return List(r, what, namespace, list)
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
			part, _ := List(r, "items of "+what, namespace, list) // the refusal above is the one to tell of
			items = append(items, part...)
		}
		return build(items), err
	})
}

// KeyOf returns an object's namespace and name.
func KeyOf(m metav1.Object) release.Key {
	return release.Key{Namespace: m.GetNamespace(), Name: m.GetName()}
}
