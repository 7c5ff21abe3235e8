package inspect

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/values-watcher/values-watcher/internal/command/diagnose"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/kube"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// Git returns a catalog of its own for each caller.
func (p lockedPeers) Git(rel *release.Release, sources source.View) *gitops.Catalog {
	catalog, asked := gitops.NewCatalog(), map[gitops.Ref]bool{}
	for more := true; more; { // each object that is read may lead to further ones
		more = false
		for _, ref := range catalog.Route(rel, sources) {
			if entry := p.gitEntry(ref); entry != nil && !asked[ref] {
				catalog.Set(entry)
				asked[ref], more = true, true
			}
		}
	}
	return catalog
}

func (p *peers) gitEntry(ref gitops.Ref) *gitops.Entry {
	entry, known := p.git[ref]
	if known || ref.Kind == "HelmRepository" || ref.Kind == "Bucket" || ref.Kind == gitops.KindExternal { // the watcher does not follow those
		return entry
	}
	obj, err := getFlux[gitops.Object](p.ctx, p.in.client, ref)
	if p.noteUnread(ref.Kind, ref.Key, err); obj != nil {
		entry = obj.Entry(ref.Kind)
	}
	p.git[ref] = entry
	return entry
}

// getFlux reads one of Flux's objects in the newest API version that is served. It returns nil if there is none.
func getFlux[T any](ctx context.Context, client *kube.Client, ref gitops.Ref) (*T, error) {
	if !diagnose.ValidKey(ref.Key) {
		return nil, nil
	}
	for _, resource := range gitops.Resources(ref.Kind) {
		if obj, err := kube.Get[T](ctx, client, resource, ref.Key.Namespace, ref.Key.Name); !apierrors.IsNotFound(err) {
			return obj, err
		}
	}
	return nil, nil
}
