package watcher

import (
	"slices"
	"sync"
)

// fairOrder is the storage of a workqueue in which namespaces take turns. An item then
// waits for one item of each other namespace, however many those have queued. Within a namespace it is first in, first out.
//
// One patch of a huge object can take the API server seconds. So once there
// are several namespaces, none gets the last of several workers.
type fairOrder[T comparable] struct {
	namespaceOf func(T) string
	// share is how many workers one namespace may have.
	share int

	mu      sync.Mutex
	waiting map[string][]T
	// turns holds each namespace that has an item waiting, the next first.
	turns  []string
	length int
	// working counts the items that have been popped and are not yet done.
	working map[string]int
	// only is the one namespace seen so far, until there are several.
	only    string
	several bool
}

// newFairOrder returns the order for a queue with so many workers.
func newFairOrder[T comparable](workers int, namespaceOf func(T) string) *fairOrder[T] {
	return &fairOrder[T]{namespaceOf: namespaceOf, share: max(workers-1, 1), waiting: map[string][]T{}, working: map[string]int{}}
}

// Touch implements workqueue.Queue.
func (*fairOrder[T]) Touch(T) {}

// Push adds an item.
func (o *fairOrder[T]) Push(item T) {
	o.mu.Lock()
	defer o.mu.Unlock()
	namespace := o.namespaceOf(item)
	if o.only == "" {
		o.only = namespace
	}
	o.several = o.several || namespace != o.only
	if len(o.waiting[namespace]) == 0 {
		o.turns = append(o.turns, namespace)
	}
	o.waiting[namespace] = append(o.waiting[namespace], item)
	o.length++
}

// Len counts the items that a worker may take now.
func (o *fairOrder[T]) Len() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	length := o.length
	for namespace := range o.working {
		if !o.mayGo(namespace) {
			length -= len(o.waiting[namespace])
		}
	}
	return length
}

func (o *fairOrder[T]) mayGo(namespace string) bool {
	return !o.several || o.working[namespace] < o.share
}

// Pop takes the next item. Len must not be 0.
func (o *fairOrder[T]) Pop() (item T) {
	o.mu.Lock()
	defer o.mu.Unlock()
	next := slices.IndexFunc(o.turns, o.mayGo)
	namespace := o.turns[next]
	copy(o.turns[1:], o.turns[:next]) // those that were passed over keep their places
	items := o.waiting[namespace]
	item, items[0] = items[0], item // the array must not keep the item alive
	o.turns = o.turns[1:]
	if len(items) > 1 {
		o.waiting[namespace], o.turns = items[1:], append(o.turns, namespace)
	} else {
		delete(o.waiting, namespace)
	}
	o.length--
	o.working[namespace]++
	return item
}

// Done takes an item that a worker has finished with. That worker must then ask its queue for the next, since no other is woken.
func (o *fairOrder[T]) Done(item T) {
	o.mu.Lock()
	defer o.mu.Unlock()
	namespace := o.namespaceOf(item)
	o.working[namespace]--
	if o.working[namespace] == 0 {
		delete(o.working, namespace)
	}
}
