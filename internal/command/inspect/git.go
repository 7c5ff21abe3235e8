package inspect

import (
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/values-watcher/values-watcher/internal/command/diagnose"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/kube"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// Git returns a catalog of its own for each caller.
func (p *peers) Git(rel *release.Release, sources source.View) *gitops.Catalog {
	p.mu.Lock()
	defer p.mu.Unlock()
	catalog := gitops.NewCatalog()
	add := func(ref gitops.Ref) {
		if entry := p.gitEntry(ref); entry != nil {
			catalog.Set(entry)
		}
	}
	for _, part := range gitops.PartsOf(rel, sources) {
		if add(part); catalog.Source(part).Kind == gitops.KindRepository {
			add(catalog.Source(part))
		}
	}
	return catalog
}

func (p *peers) gitEntry(ref gitops.Ref) *gitops.Entry {
	entry, known := p.git[ref]
	if known || !diagnose.ValidKey(ref.Key) {
		return entry
	}
	for _, resource := range gitops.Resources(ref.Kind) {
		obj, err := kube.Get[gitops.Object](p.ctx, p.in.client, resource, ref.Key.Namespace, ref.Key.Name)
		if apierrors.IsNotFound(err) {
			continue
		}
		if p.noteUnread(ref.Kind, ref.Key, err); err == nil {
			entry = obj.Entry(ref.Kind)
		}
		break
	}
	p.git[ref] = entry
	return entry
}
