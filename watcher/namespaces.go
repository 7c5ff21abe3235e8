package watcher

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/values-watcher/values-watcher/internal/decide/engine"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// namespaces hands the settings of Namespaces to the engine, and keeps which of them opt their releases in.
type namespaces struct {
	*feed
	engine *engine.Engine
	// known is closed once they have been listed, or may not be. Until then a freeze could be missed.
	known chan struct{}
	// listed means that they have been, so that their settings count.
	listed atomic.Bool

	mu sync.Mutex
	// withSettings says of each Namespace that has any whether it opts its releases in.
	withSettings map[string]bool
	// optInChanged is closed, and replaced, when one is opted in or out.
	optInChanged chan struct{}
}

func (w *Watcher) newNamespaces(e *engine.Engine) *namespaces {
	n := &namespaces{engine: e, known: make(chan struct{}), withSettings: map[string]bool{}, optInChanged: make(chan struct{})}
	markKnown := sync.OnceFunc(func() { close(n.known) })
	sayOnce := sync.OnceFunc(func() {
		w.log.Info("may not read Namespaces, so rollout groups stay apart, and no label, window or freeze on a Namespace counts")
	})
	// If the right is taken away later, the settings that are known stay in force.
	n.feed = w.newOptionalFeed("Namespace", "", func(error) { sayOnce(); markKnown() })
	resource := w.client.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("namespaces"))
	n.list = func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
		ctx, cancel := context.WithTimeout(ctx, listTimeout)
		defer cancel()
		return resource.List(ctx, metav1.ListOptions{})
	}
	n.watch = resource.Watch
	n.run = func(ctx context.Context) {
		n.reflect(ctx, store[metav1.Object]{
			set:     n.set,
			remove:  func(m metav1.Object) { n.set(&metav1.ObjectMeta{Name: m.GetName()}) },
			replace: func(all []metav1.Object) { n.replace(all); n.listed.Store(true); markKnown() },
		})
	}
	return n
}

func (n *namespaces) set(m metav1.Object) {
	namespace := release.NewNamespace(m.GetName(), m.GetLabels(), m.GetAnnotations())
	n.engine.SetNamespace(namespace)
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.withSettings[namespace.Name] != namespace.OptsIn() {
		close(n.optInChanged)
		n.optInChanged = make(chan struct{})
	}
	if n.withSettings[namespace.Name] = namespace.OptsIn(); !namespace.HasSettings() {
		delete(n.withSettings, namespace.Name)
	}
}

func (n *namespaces) replace(all []metav1.Object) {
	n.mu.Lock()
	gone := maps.Clone(n.withSettings)
	n.mu.Unlock()
	for _, m := range all {
		delete(gone, m.GetName())
		n.set(m)
	}
	for name := range gone {
		n.set(&metav1.ObjectMeta{Name: name})
	}
}

// optedIn returns the Namespaces that opt their releases in, and a channel that is closed when that changes.
func (n *namespaces) optedIn(within string) (names map[string]bool, outdated <-chan struct{}) {
	n.mu.Lock()
	defer n.mu.Unlock()
	names = maps.Clone(n.withSettings)
	maps.DeleteFunc(names, func(name string, optsIn bool) bool { return !optsIn || within != "" && name != within })
	return names, n.optInChanged
}
