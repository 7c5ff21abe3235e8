package watcher

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/values-watcher/values-watcher/internal/decide/engine"
	"github.com/values-watcher/values-watcher/internal/flux/kube"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

const namespacesUnread = "cannot read Namespaces, which may have a freeze or a window, so no release is triggered"

// namespaces hands the settings of Namespaces to the engine, and keeps which of them opt their releases in.
// Only an install that was never meant to read them goes on without. Any other patches no release while it cannot.
type namespaces struct {
	*feed
	engine *engine.Engine
	// known is closed once they have been listed, or the install is found to do without. Until then a freeze could be missed.
	known chan struct{}
	// listed means that they have been, so that their settings count.
	listed atomic.Bool

	mu sync.Mutex
	// failure is why the settings may be out of date. It lasts until a watch is open again.
	failure error
	// withSettings holds each Namespace that has any.
	withSettings map[string]*release.Namespace
	// optInChanged is closed, and replaced, when one is opted in or out.
	optInChanged chan struct{}
}

func (w *Watcher) newNamespaces(api *cluster, e *engine.Engine) *namespaces {
	n := &namespaces{engine: e, known: make(chan struct{}), withSettings: map[string]*release.Namespace{}, optInChanged: make(chan struct{})}
	markKnown := sync.OnceFunc(func() { close(n.known) })
	sayOnce := sync.OnceFunc(func() {
		w.log.Info("may not read Namespaces, so rollout groups stay apart, and no label, window or freeze on a Namespace counts")
	})
	n.feed = w.newOptionalFeed("Namespace", "", func(error) { sayOnce(); markKnown() })
	resource := w.client.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("namespaces"))
	n.list = func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
		listing, cancel := context.WithTimeout(ctx, listTimeout)
		defer cancel()
		list, err := resource.List(listing, metav1.ListOptions{})
		if err != nil {
			n.needed.Store(n.listed.Load() || api.namespaceSettingsCount(ctx))
			n.noteAnswer(err)
		}
		return list, err
	}
	n.watch = func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
		events, err := resource.Watch(ctx, options)
		n.noteAnswer(err)
		return events, err
	}
	n.run = func(ctx context.Context) {
		n.reflect(ctx, store[metav1.Object]{
			set:    n.set,
			remove: func(m metav1.Object) { n.set(&metav1.ObjectMeta{Name: m.GetName()}) },
			replace: func(all []metav1.Object) {
				n.replace(all)
				n.listed.Store(true)
				n.needed.Store(true)
				markKnown()
			},
		})
	}
	return n
}

// namespaceSettingsCount reports whether the install is meant to read Namespaces: it watches all of them, or its gate goes by
// their settings. If the gate's account gives no answer, they may count.
func (c *cluster) namespaceSettingsCount(ctx context.Context) bool {
	switch {
	case c.options.DryRun: // it lets no change through
		return false
	case slices.Contains(c.options.Namespaces, metav1.NamespaceAll):
		return true
	case c.options.Gate == "":
		return false
	}
	// The watcher may patch the account, but not get it.
	account, err := c.patchMetadata(ctx, serviceAccounts, release.Key{Namespace: c.options.OwnNamespace, Name: c.options.Gate}, map[string]any{}, metav1.DryRunAll)
	if err != nil {
		return !kube.IsAbsent(err)
	}
	return release.ScopeOf(account.Annotations).NamespaceSettings
}

// noteAnswer takes the error of a list, or the outcome of opening a watch.
func (n *namespaces) noteAnswer(err error) {
	if apierrors.IsResourceExpired(err) || apierrors.IsGone(err) { // a list follows at once
		return
	}
	if n.doesWithout(err) {
		err = nil
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if apierrors.IsForbidden(err) && !apierrors.IsForbidden(n.failure) { // the feed logs the error itself
		n.log.Error(namespacesUnread)
	}
	n.failure = err
}

// unread returns an error while a Namespace may have a freeze or a window that the engine does not know.
func (n *namespaces) unread() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.failure == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", namespacesUnread, n.failure)
}

func (n *namespaces) set(m metav1.Object) {
	namespace := release.NewNamespace(m.GetName(), m.GetLabels(), m.GetAnnotations())
	n.engine.SetNamespace(namespace)
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.withSettings[namespace.Name].OptsIn() != namespace.OptsIn() {
		close(n.optInChanged)
		n.optInChanged = make(chan struct{})
	}
	if namespace.HasSettings() {
		n.withSettings[namespace.Name] = namespace
	} else {
		delete(n.withSettings, namespace.Name)
	}
}

// settingsOf returns nil for a Namespace that has none.
func (n *namespaces) settingsOf(name string) *release.Namespace {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.withSettings[name]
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
	names = map[string]bool{}
	for name, namespace := range n.withSettings {
		if namespace.OptsIn() && (within == metav1.NamespaceAll || name == within) {
			names[name] = true
		}
	}
	return names, n.optInChanged
}
