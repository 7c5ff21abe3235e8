package inspect

import (
	"context"
	"fmt"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/kube"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// fluxNamespace is where Kustomizations usually are.
const fluxNamespace = "flux-system"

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
	near := []string{fluxNamespace, namespace}
	for _, a := range releases {
		for _, part := range gitops.PartsOf(a.obj.Release(), a.sources) {
			near = append(near, part.Key.Namespace)
		}
	}
	slices.Sort(near)
	for _, kind := range []string{gitops.KindRepository, gitops.KindOCI, gitops.KindChart, gitops.KindKustomization} {
		err := c.follow(ctx, client, kind, "")
		if apierrors.IsForbidden(err) {
			for _, namespace := range slices.Compact(slices.Clone(near)) {
				if c.follow(ctx, client, kind, namespace) == nil {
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
		_, err = kube.List(ctx, client, resource, namespace, metav1.ListOptions{}, func(obj *gitops.Object) { c.set(kind, obj, false) })
		if err == nil {
			go func() {
				_ = watchObjects(ctx, client, resource, namespace, func(obj *gitops.Object, deleted bool) { c.set(kind, obj, deleted) })
			}()
		}
		if !apierrors.IsNotFound(err) {
			break
		}
	}
	return err
}

func (c *commitWaiter) set(kind string, obj *gitops.Object, deleted bool) {
	defer c.changed()
	c.mu.Lock()
	defer c.mu.Unlock()
	if entry := obj.Entry(kind); entry == nil || deleted {
		c.catalog.Remove(gitops.Ref{Kind: kind, Key: obj.Key()})
	} else {
		c.catalog.Set(entry)
	}
	c.target.Notice(gitops.Ref{Kind: kind, Key: obj.Key()})
}

// awaits says what the commit has yet to reach of a release, or returns "". A nil release is one that the commit may bring.
func (c *commitWaiter) awaits(a *awaited) string {
	if c == nil {
		return ""
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if a == nil {
		return c.target.AwaitedAnywhere()
	}
	return c.target.Awaited(a.obj.Release(), a.sources)
}
