package wait

import (
	"context"
	"fmt"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/values-watcher/values-watcher/internal/command/diagnose"
	"github.com/values-watcher/values-watcher/internal/command/inspect"
	"github.com/values-watcher/values-watcher/internal/command/reader"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/kube"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// commitWaiter follows one commit through Flux, as the watcher's own hold does. A nil one waits for nothing.
type commitWaiter struct {
	changed func()

	mu      sync.Mutex
	catalog *gitops.Catalog
	target  *gitops.Target
}

func newCommitWaiter(digits string, changed func()) *commitWaiter {
	catalog := gitops.NewCatalog()
	return &commitWaiter{changed: changed, catalog: catalog, target: gitops.NewTarget(catalog, digits)}
}

// start reads and watches Flux's objects in all namespaces or, for a user who may not, in those that the releases lead to.
func (c *commitWaiter) start(ctx context.Context, client *kube.Client, namespace string, releases map[release.Key]*awaited) error {
	if c == nil {
		return nil
	}
	near := []string{inspect.FluxNamespace, namespace}
	for _, a := range releases {
		for _, part := range append(gitops.PartsOf(a.rel, a.sources), a.commit().Appliers...) {
			near = append(near, part.Key.Namespace)
		}
	}
	near = slices.Compact(slices.Sorted(slices.Values(near)))
	for _, kind := range []string{gitops.KindRepository, gitops.KindOCI, gitops.KindChart, gitops.KindKustomization} {
		err := c.follow(ctx, client, kind, "")
		if apierrors.IsForbidden(err) {
			for _, namespace := range near {
				refused := c.follow(ctx, client, kind, namespace)
				if refused == nil {
					err = nil
				}
			}
		}
		if err != nil && kind == gitops.KindKustomization { // the others only add the wait for a chart
			return fmt.Errorf("--revision needs to list and watch Flux's Kustomizations: %w", err)
		}
	}
	return nil
}

func (c *commitWaiter) follow(ctx context.Context, client *kube.Client, kind, namespace string) (err error) {
	for _, resource := range gitops.Resources(kind) {
		_, err = kube.List(ctx, client, resource, namespace, metav1.ListOptions{}, func(obj *gitops.Resource) { c.set(kind, obj, false) })
		if err == nil {
			go func() {
				_ = reader.Watch(ctx, client, resource, namespace, func(obj *gitops.Resource, deleted bool) { c.set(kind, obj, deleted) })
			}()
		}
		if !apierrors.IsNotFound(err) {
			break
		}
	}
	return err
}

func (c *commitWaiter) set(kind string, obj *gitops.Resource, deleted bool) {
	defer c.changed()
	c.mu.Lock()
	defer c.mu.Unlock()
	ref, entry := gitops.Ref{Kind: kind, Key: obj.Key()}, obj.Entry(kind)
	if entry == nil || deleted {
		c.catalog.Remove(ref)
	} else {
		c.catalog.Set(entry)
	}
	if kind != gitops.KindChart { // Notice goes through the whole catalog, and no Kustomization reads a HelmChart
		c.target.Notice(ref)
	}
}

// overrule returns a release's Arrival, unless the commit has yet to reach it, or cannot.
func (c *commitWaiter) overrule(a *awaited) Arrival {
	arrival := a.arrival
	if c == nil {
		return arrival
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	commit := a.commit()
	obstacle := c.target.Awaited(a.rel, a.sources, commit.Appliers)
	switch {
	case obstacle.Blocked != "":
		arrival.State, arrival.Message, arrival.link, arrival.grace = Failed, obstacle.Blocked, diagnose.Commit, diagnose.FailureGrace
		if commit.State == diagnose.Wrong { // that has Flux's message
			arrival.Message = commit.Message
		}
	case obstacle.For != "":
		arrival.State, arrival.Message = Waiting, "waiting for "+obstacle.For
	}
	return arrival
}

// mayBringMore reports whether the commit may yet bring a release that does not exist.
func (c *commitWaiter) mayBringMore() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.target.AwaitedAnywhere() != ""
}
