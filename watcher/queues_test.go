package watcher

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/values-watcher/values-watcher/internal/decide/engine"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

func second[K comparable](q queue[K]) K {
	defer q.ShutDown()
	q.Get()
	item, _ := q.Get()
	return item
}

func TestNeighbourIsSecondInEveryQueue(t *testing.T) {
	q := newQueues(4, nil, nil)
	for i, namespace := range append(slices.Repeat([]string{"heavy"}, 100), "other") {
		key := release.Key{Namespace: namespace, Name: fmt.Sprint(i)}
		q.Read(source.ID{Namespace: namespace, Name: key.Name})
		q.Reconcile(key, 0)
		q.Merge(engine.MergeJob{Key: key})
		q.Merge(engine.MergeJob{Key: key, Large: true})
		q.Do(engine.BackgroundTask{Key: release.Key{Namespace: fmt.Sprint("made-up", i)}, For: namespace}, 0)
	}
	got := []string{second(q.reads).Namespace, second(q.reconciles).Namespace, second(q.merges).Key.Namespace, second(q.largeMerges).Key.Namespace, second(q.tasks).For}
	if !slices.Equal(got, slices.Repeat([]string{"other"}, 5)) {
		t.Errorf("got %v", got)
	}
}

func TestNamespaceWithTooManyEventsLosesOnlyItsOwn(t *testing.T) {
	var sent []string
	o := newOutbox("", func(_ context.Context, event *notice) error { sent = append(sent, event.Namespace); return nil }, slog.New(slog.DiscardHandler))
	for _, namespace := range append(slices.Repeat([]string{"heavy"}, 100), "other") {
		o.add(&notice{Event: &corev1.Event{ObjectMeta: metav1.ObjectMeta{Namespace: namespace}}, bytes: outboxLimit.Namespace / 3})
	}
	o.close()
	o.run(t.Context())

	if !slices.Equal(sent, []string{"heavy", "other", "heavy", "heavy"}) {
		t.Errorf("sent %v", sent)
	}
}
