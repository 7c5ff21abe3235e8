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
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// fluxNamespace is where Kustomizations usually are.
const fluxNamespace = "flux-system"

// commitWaiter follows one commit through Flux, as the watcher's own hold does. A nil one waits for nothing.
type commitWaiter struct {
	digits  string
	changed func()

	mu      sync.Mutex
	catalog *gitops.Catalog
	// commit is zero until a Kustomization has shown it.
	commit gitops.Commit
}

func newCommitWaiter(digits string, changed func()) *commitWaiter {
	return &commitWaiter{digits: digits, changed: changed, catalog: gitops.NewCatalog()}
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
	for _, kind := range []string{gitops.KindRepository, gitops.KindChart, gitops.KindKustomization} {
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
	if c.commit.ID == "" && kind == gitops.KindKustomization {
		c.commit, _ = c.catalog.Find(c.digits)
	}
}

// awaits says what the commit has yet to reach of a release, or returns "". Where the release is nil, or
// lacks a source or a Kustomization, any Kustomization of the repository may be about to bring that.
func (c *commitWaiter) awaits(a *awaited) string {
	if c == nil {
		return ""
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.commit.ID == "" {
		return "a Kustomization to apply the commit " + gitops.Short(c.digits)
	}
	if a != nil {
		rel := a.obj.Release()
		if awaited, waits := c.catalog.Awaited([]gitops.Commit{c.commit}, rel, a.sources); waits {
			return awaited.For
		}
		lacks := slices.ContainsFunc(a.sources, func(r source.Reading) bool { return r.Last.Presence == source.ObjectMissing })
		if !lacks && len(gitops.PartsOf(rel, a.sources)) > 0 {
			return ""
		}
	}
	var behind []string
	for _, ref := range c.catalog.Refs(gitops.KindKustomization, "") {
		if c.catalog.Awaits(ref, c.commit) {
			behind = append(behind, text.Name(ref.Key.String()))
		}
	}
	if len(behind) == 0 {
		return ""
	}
	return fmt.Sprintf("the commit %s to reach the Kustomization %s", gitops.Short(c.digits), slices.Min(behind))
}
