// Package fair orders a workqueue so that namespaces take turns. An item then
// waits for one item of each other namespace, however many those have queued.
package fair

import "k8s.io/client-go/util/workqueue"

// Order returns the storage of a workqueue. Within a namespace it is first in, first out.
func Order[T comparable](namespaceOf func(T) string) workqueue.Queue[T] {
	return &order[T]{namespaceOf: namespaceOf, waiting: map[string][]T{}}
}

// order needs no lock: the workqueue calls it under its own.
type order[T comparable] struct {
	namespaceOf func(T) string
	waiting     map[string][]T
	// turns holds each namespace that has an item waiting, the next first.
	turns  []string
	length int
}

func (*order[T]) Touch(T) {}

func (o *order[T]) Len() int { return o.length }

func (o *order[T]) Push(item T) {
	namespace := o.namespaceOf(item)
	if len(o.waiting[namespace]) == 0 {
		o.turns = append(o.turns, namespace)
	}
	o.waiting[namespace] = append(o.waiting[namespace], item)
	o.length++
}

func (o *order[T]) Pop() (item T) {
	namespace := o.turns[0]
	items := o.waiting[namespace]
	item, items[0] = items[0], item // the array must not keep the item alive
	if o.turns = o.turns[1:]; len(items) > 1 {
		o.waiting[namespace], o.turns = items[1:], append(o.turns, namespace)
	} else {
		delete(o.waiting, namespace)
	}
	o.length--
	return item
}
