package watcher

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"github.com/values-watcher/values-watcher/internal/flux/kube"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

const (
	// anchorName names the anchor, and the Role that owns it.
	anchorName      = "values-watcher-gate"
	anchorFinalizer = "valueswatcher.dev/gates"
	// anchorRecheck is how soon a failed write is tried again, and how soon the first gate is noticed.
	anchorRecheck = 5 * time.Second
)

var roles = schema.GroupVersionResource{Group: "rbac.authorization.k8s.io", Version: "v1", Resource: "roles"}

// anchorKeeper keeps the anchor: the suspended HelmRelease that every gate names in dependsOn.
//
// Flux makes a release wait for ever if its dependency is missing, so the anchor must outlive an uninstall, and the
// gates must then open. For that, the install's Role owns the anchor, and a finalizer keeps it. Any uninstall deletes
// the Role, the garbage collector marks the anchor as deleted, and a gate is open whenever its anchor has that mark.
// The anchor is in no manifest, because kubectl and Helm would wait for the finalizer.
type anchorKeeper struct {
	releases, roles dynamic.ResourceInterface
	lease           *guardedLease
	// inUse reports whether any release has a gate. Until one has, an uninstall may take the anchor with it.
	inUse func() bool
}

// keepAnchor works until ctx ends.
func (w *Watcher) keepAnchor(ctx context.Context, lease *guardedLease, inUse func() bool) {
	client, err := dynamic.NewForConfigAndClient(w.client.Config, w.client.HTTP)
	if err != nil {
		w.log.Error("cannot keep the anchor of the gates", "error", err)
		return
	}
	namespace := w.options.OwnNamespace
	k := &anchorKeeper{
		releases: client.Resource(kube.Releases(release.V2)).Namespace(namespace),
		roles:    client.Resource(roles).Namespace(namespace),
		lease:    lease, inUse: inUse,
	}
	changed := make(chan struct{}, 1)
	store, informer := k.newInformer(func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	})
	go informer.RunWithContext(ctx)
	for cache.WaitFor(ctx, "", informer.HasSyncedChecker()) && ctx.Err() == nil {
		// A conflict means that the watch has yet to bring a newer anchor, which starts the next round.
		if err := k.reconcile(ctx, store); err != nil && ctx.Err() == nil && !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) {
			w.log.Error("cannot keep the anchor of the gates", "release", namespace+"/"+anchorName, "error", err)
		}
		select {
		case <-ctx.Done():
		case <-changed:
		case <-time.After(anchorRecheck):
		}
	}
}

func (k *anchorKeeper) newInformer(changed func()) (cache.Store, cache.Controller) {
	const byName = "metadata.name=" + anchorName
	return cache.NewInformerWithOptions(cache.InformerOptions{
		ObjectType: &unstructured.Unstructured{},
		ListerWatcher: &cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				options.FieldSelector = byName
				return k.releases.List(ctx, options)
			},
			WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
				options.FieldSelector = byName
				return k.releases.Watch(ctx, options)
			},
		},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(any) { changed() },
			UpdateFunc: func(_, _ any) { changed() },
			DeleteFunc: func(any) { changed() },
		},
	})
}

// reconcile takes one step towards an anchor that is in order. The watch then brings its result.
func (k *anchorKeeper) reconcile(ctx context.Context, store cache.Store) error {
	if err := k.lease.check(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	found := store.List()
	if len(found) == 0 {
		return k.create(ctx, metav1.CreateOptions{FieldManager: name})
	}
	anchor := found[0].(*unstructured.Unstructured)
	spec, _ := anchor.Object["spec"].(map[string]any)
	finalizers, suspended := anchor.GetFinalizers(), spec["suspend"] == true
	switch {
	case anchor.GetDeletionTimestamp() != nil:
		return k.replace(ctx, anchor)
	case len(anchor.GetOwnerReferences()) == 0: // A restore from a backup can drop them.
		owners, err := k.owners(ctx)
		if err != nil {
			return err
		}
		return k.patch(ctx, anchor, "/metadata/ownerReferences", owners)
	case !slices.Contains(finalizers, anchorFinalizer) && k.inUse():
		return k.patch(ctx, anchor, "/metadata/finalizers", append(finalizers, anchorFinalizer))
	case !anchorIsReady(anchor) && suspended:
		// Flux asks for this too, under its feature gate AdditiveCELDependencyCheck. It leaves a suspended release's conditions alone.
		return k.patch(ctx, anchor, "/status", map[string]any{"observedGeneration": anchor.GetGeneration(), "conditions": []metav1.Condition{{
			Type: "Ready", Status: metav1.ConditionTrue, Reason: "GateAnchor", LastTransitionTime: metav1.Now(),
			Message: "The gates of values-watcher name this release. It installs nothing.",
		}}}, "status")
	case !suspended || !reflect.DeepEqual(spec["dependsOn"], anchorSpec()["dependsOn"]):
		return k.patch(ctx, anchor, "/spec", anchorSpec())
	}
	return nil
}

func anchorSpec() map[string]any {
	return map[string]any{
		"suspend":  true,
		"interval": "24h0m0s",
		"chartRef": map[string]any{"kind": "OCIRepository", "name": anchorName},
		// This keeps the anchor from installing anything if somebody resumes it. And a Flux that is
		// too old for gates drops readyExpr, from which the admission policy knows to add none.
		"dependsOn": []any{map[string]any{"name": anchorName, "readyExpr": "false"}},
	}
}

func anchorIsReady(anchor *unstructured.Unstructured) bool {
	conditions, _, _ := unstructured.NestedSlice(anchor.Object, "status", "conditions")
	observed, _, _ := unstructured.NestedInt64(anchor.Object, "status", "observedGeneration")
	return observed == anchor.GetGeneration() && slices.ContainsFunc(conditions, func(c any) bool {
		condition, _ := c.(map[string]any)
		return condition["type"] == "Ready" && condition["status"] == string(metav1.ConditionTrue)
	})
}

func (k *anchorKeeper) owners(ctx context.Context) ([]metav1.OwnerReference, error) {
	role, err := k.roles.Get(ctx, anchorName, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("read the Role that is to own it: %w", err)
	}
	if role.GetDeletionTimestamp() != nil {
		return nil, fmt.Errorf("the Role %s, which is to own it, is being deleted", anchorName)
	}
	return []metav1.OwnerReference{{APIVersion: role.GetAPIVersion(), Kind: role.GetKind(), Name: anchorName, UID: role.GetUID()}}, nil
}

func (k *anchorKeeper) create(ctx context.Context, options metav1.CreateOptions) error {
	owners, err := k.owners(ctx)
	if err != nil {
		return err
	}
	anchor := &unstructured.Unstructured{Object: map[string]any{"spec": anchorSpec()}}
	anchor.SetGroupVersionKind(kube.Releases(release.V2).GroupVersion().WithKind(release.Kind))
	anchor.SetName(anchorName)
	anchor.SetLabels(map[string]string{"app.kubernetes.io/name": name, release.WatchLabel: "disabled"})
	anchor.SetOwnerReferences(owners)
	if k.inUse() {
		anchor.SetFinalizers([]string{anchorFinalizer})
	}
	_, err = k.releases.Create(ctx, anchor, options)
	return err
}

// replace makes a new anchor in place of one that was deleted by hand, or by an earlier uninstall. A dry run
// first shows that a new one would be accepted: it would not in an uninstall, or in a namespace that is being deleted.
func (k *anchorKeeper) replace(ctx context.Context, anchor *unstructured.Unstructured) error {
	if err := k.create(ctx, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}); !apierrors.IsAlreadyExists(err) {
		return err
	}
	// A stop between these two writes must not leave the gates without an anchor.
	ctx, cancel := afterGrace(ctx)
	defer cancel()
	if err := k.patch(ctx, anchor, "/metadata/finalizers", []string{}); err != nil {
		return err
	}
	return k.create(ctx, metav1.CreateOptions{FieldManager: name})
}

// patch sets one field, unless the anchor has changed since it was read.
func (k *anchorKeeper) patch(ctx context.Context, anchor *unstructured.Unstructured, path string, value any, subresource ...string) error {
	patch, err := json.Marshal([]map[string]any{
		{"op": "replace", "path": "/metadata/resourceVersion", "value": anchor.GetResourceVersion()},
		{"op": "add", "path": path, "value": value},
	})
	if err == nil {
		_, err = k.releases.Patch(ctx, anchorName, types.JSONPatchType, patch, metav1.PatchOptions{FieldManager: name}, subresource...)
	}
	return err
}
