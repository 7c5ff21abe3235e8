package watcher

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/values-watcher/values-watcher/internal/decide/engine"
	"github.com/values-watcher/values-watcher/internal/flux/kube"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// crdGrace is how long releases are remembered while their API is not served.
// An API server that has just started does not serve its CRDs at once.
const crdGrace = 30 * time.Second

// releaseItem is a release on its way to the engine. Its Value is nil if it is none of ours.
type releaseItem = kube.Item[release.Release]

// releases is the feed of one namespace's HelmReleases, in the version that discovery names before each list.
type releases struct {
	*feed
	api        *cluster
	engine     *engine.Engine
	namespaces *namespaces
	// lists counts the lists that the engine has been given.
	lists atomic.Int64
	// listed is closed with the first.
	listed chan struct{}

	version     string
	absentSince time.Time
	// optedIn is the Namespaces whose unlabelled releases the last list has kept.
	optedIn map[string]bool
}

func (w *Watcher) newReleases(api *cluster, e *engine.Engine, namespaces *namespaces, namespace string) *releases {
	r := &releases{feed: w.newFeed(release.Kind, namespace), api: api, engine: e, namespaces: namespaces, listed: make(chan struct{})}
	r.list, r.watch = r.listReleases, r.watchReleases
	r.run = func(ctx context.Context) { r.reflect(ctx, store[*releaseItem]{r.set, r.remove, r.replace}) }
	return r
}

// selector asks for the label's existence, so that a value we cannot read can be reported.
// No selector can ask for the label or a Namespace, so once any is opted in, trim does the choosing.
func (r *releases) selector() string {
	if r.api.options.WatchAllReleases || len(r.optedIn) > 0 {
		return strings.TrimSpace(r.api.options.LabelSelector)
	}
	return withSelector(release.WatchLabel, r.api.options.LabelSelector)
}

// trim keeps what the rules read of a release, as far as its namespace's budget goes.
func (r *releases) trim(obj *release.HelmRelease, optedIn map[string]bool) *releaseItem {
	item := &releaseItem{Key: obj.Key(), ResourceVersion: obj.Metadata.ResourceVersion}
	_, labelled := obj.Metadata.Labels[release.WatchLabel]
	if labelled || r.api.options.WatchAllReleases || optedIn[item.Key.Namespace] {
		r.api.ledger.Fit(obj)
		item.Value = obj.Release()
	}
	return item
}

func (r *releases) set(item *releaseItem) {
	if item.Value == nil {
		r.remove(item)
	} else {
		r.engine.SetRelease(item.Value)
	}
}

func (r *releases) remove(item *releaseItem) {
	r.api.ledger.Forget(item.Key)
	r.engine.RemoveRelease(item.Key)
}

func (r *releases) replace(items []*releaseItem) {
	listed := make(map[release.Key]bool, len(items))
	for _, rel := range r.heldFirst(items) {
		listed[rel.Key] = true
		r.engine.ListRelease(rel)
	}
	gone := func(key release.Key) bool { return !listed[key] && (r.namespace == "" || key.Namespace == r.namespace) }
	r.api.ledger.ForgetAll(gone)
	r.engine.RemoveReleases(gone)
	lists := r.lists.Add(1)
	if lists == 1 {
		close(r.listed)
	}
}

// heldFirst orders a list for the engine, which reconciles the releases of each namespace in that order. Until its first reconcile
// the gate holds every change of a staged release. So those that show a change come first, and then the others, whom they may wait for.
func (r *releases) heldFirst(items []*releaseItem) []*release.Release {
	var held, staged, rest []*release.Release
	for _, item := range items {
		rel := item.Value
		switch {
		case !rel.InNamespace(r.namespaces.settingsOf(rel.Key.Namespace)).Staged():
			rest = append(rest, rel)
		case rel.Held || !rel.AtRest():
			held = append(held, rel)
		default:
			staged = append(staged, rel)
		}
	}
	return slices.Concat(held, staged, rest)
}

func (r *releases) listReleases(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	list := &internalversion.List{}
	version, err := r.api.discover(ctx)
	r.noteAbsence(err)
	if !r.absentSince.IsZero() && time.Since(r.absentSince) > crdGrace {
		r.replace(nil)
	}
	if err != nil {
		return nil, err
	}
	r.version = version
	r.optedIn, _ = r.namespaces.optedIn(r.namespace)
	err = listSteadily(ctx, func(ctx context.Context, progress func()) (err error) {
		options := metav1.ListOptions{LabelSelector: r.selector()}
		list.ListMeta, err = r.api.client.ListReleases(ctx, r.version, r.namespace, options, func(obj *release.HelmRelease) {
			progress()
			if item := r.trim(obj, r.optedIn); item.Value != nil {
				list.Items = append(list.Items, item)
			}
		})
		return err
	})
	return list, err
}

// noteAbsence takes the outcome of a discovery, and keeps since when HelmReleases have not been served.
func (r *releases) noteAbsence(err error) {
	if !errors.Is(err, kube.ErrNoReleaseAPI) {
		r.absentSince = time.Time{}
	} else if r.absentSince.IsZero() {
		r.absentSince = time.Now()
	}
}

// watchReleases answers "expired" when the last list no longer holds, which has the reflector list again.
func (r *releases) watchReleases(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	optedIn, outdated := r.namespaces.optedIn(r.namespace)
	if !maps.Equal(optedIn, r.optedIn) {
		return nil, apierrors.NewResourceExpired("a Namespace has been opted in or out")
	}
	// An upgrade of Flux changes the CRD, which ends the watch. It may have brought a version that can force.
	if r.version != release.V2 {
		version, err := r.api.discover(ctx)
		if err == nil && version != r.version {
			return nil, apierrors.NewResourceExpired("the cluster now serves HelmRelease " + version)
		}
	}
	options.LabelSelector = r.selector()
	events, err := kube.Watch(ctx, r.api.client, kube.Releases(r.version), r.namespace, options, func(obj *release.HelmRelease) runtime.Object {
		return r.trim(obj, optedIn)
	})
	if err == nil {
		go func() {
			select {
			case <-outdated:
				events.Stop()
			case <-ctx.Done():
			}
		}()
	}
	return events, err
}
