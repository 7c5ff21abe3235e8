package harness

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	fluxNamespace = "flux-system"
	// worldLabel keeps each World's watcher to that World's releases.
	worldLabel = "test.valueswatcher.dev/world"
)

var worlds atomic.Int32

// World is one namespace, and the things that a user does in it. Its methods fail the test on an error.
type World struct {
	*Env
	T         T
	Namespace string
	// Version is the HelmRelease API that the World's methods use.
	Version string
	// Patience is how long a wait may take. It only ends a test that has failed.
	Patience time.Duration
	// Environment has further variables for the watchers that the World starts.
	Environment []string

	label string
	// gate is the name of the gate's account, once InstallGate has made it.
	gate string
}

// World makes a new namespace.
func (e *Env) World(t T) *World {
	t.Helper()
	return e.NamedWorld(t, fmt.Sprintf("test-%d", worlds.Add(1)))
}

// NamedWorld makes a namespace of this name.
func (e *Env) NamedWorld(t T, namespace string) *World {
	t.Helper()
	w := &World{Env: e, T: t, Namespace: namespace, label: namespace, Version: "v2", Patience: 90 * time.Second}
	if e.Flux != nil {
		w.Version = e.Flux.Version
	}
	w.Apply(namespaceManifest(namespace))
	return w
}

// Neighbour makes another namespace, whose releases this World's watcher also watches.
func (w *World) Neighbour() *World {
	w.T.Helper()
	return w.NeighbourFor(w.T)
}

// NeighbourFor is Neighbour for a subtest.
func (w *World) NeighbourFor(t T) *World {
	t.Helper()
	other := w.World(t)
	other.label = w.label
	return other
}

func namespaceManifest(name string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: Namespace\nmetadata: {name: %s}", name)
}

// PatchNamespace sends the World's Namespace a merge patch, written in YAML.
func (w *World) PatchNamespace(patch string) {
	w.T.Helper()
	_, err := w.Cluster.Clientset.CoreV1().Namespaces().Patch(w.T.Context(), w.Namespace, types.MergePatchType, w.toJSON(patch), metav1.PatchOptions{})
	w.Must(err)
}

// Must fails the test if there is an error.
func (w *World) Must(err error) {
	w.T.Helper()
	if err != nil {
		w.T.Fatalf("%v", err)
	}
}

// Apply applies YAML documents as they are.
func (w *World) Apply(manifests string) {
	w.T.Helper()
	w.Must(w.Cluster.Apply(w.T.Context(), []byte(manifests)))
}

// Await waits until check returns nil.
func (w *World) Await(check func() error) {
	w.T.Helper()
	var last error
	began := time.Now()
	if wait.PollUntilContextTimeout(w.T.Context(), 20*time.Millisecond, w.Patience, true, func(ctx context.Context) (bool, error) {
		if last = check(); last != nil { // a long wait polls less often
			select {
			case <-ctx.Done():
			case <-time.After(min(time.Since(began)/5, 500*time.Millisecond)):
			}
		}
		return last == nil, nil
	}) != nil {
		w.T.Fatalf("gave up waiting: %v", last)
	}
}

// Each calls do with 0 to n-1, a few at a time. do may call the World's methods.
func (w *World) Each(n int, do func(i int)) {
	w.T.Helper()
	var group errgroup.Group
	group.SetLimit(8)
	for i := 0; i < n && !w.T.Failed(); i++ {
		group.Go(func() error { do(i); return nil })
	}
	if _ = group.Wait(); w.T.Failed() {
		w.T.Fatalf("stopped after a failure")
	}
}

// Events returns the watcher's events on a release that have this reason; "" is any.
func (w *World) Events(name, reason string) []corev1.Event {
	w.T.Helper()
	selector := "source=values-watcher"
	for field, value := range map[string]string{"involvedObject.name": name, "reason": reason} {
		if value != "" {
			selector += "," + field + "=" + value
		}
	}
	list, err := w.Cluster.Clientset.CoreV1().Events(w.Namespace).List(w.T.Context(), metav1.ListOptions{FieldSelector: selector})
	w.Must(err)
	return list.Items
}

// AwaitEvent waits for an event of the watcher's, and fails if there is more than one.
func (w *World) AwaitEvent(name, reason string) corev1.Event {
	w.T.Helper()
	var events []corev1.Event
	w.Await(func() error {
		events = w.Events(name, reason)
		return Unless(len(events) > 0, "no %s event on %s", reason, name)
	})
	if len(events) > 1 {
		w.T.Errorf("%d %s events on %s, want one: %v", len(events), reason, name, events)
	}
	return events[0]
}

// Unless returns an error unless ok.
func Unless(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}
