package apply

import (
	"slices"

	"github.com/values-watcher/values-watcher/internal/command/manifest"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/maker"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// leavesOut reports whether the input certainly lacks an object.
func (p *Plan) leavesOut(ref manifest.Ref) bool { return p.objects[ref] == nil && !p.unnamed[ref.Kind] }

// prunes reports whether the Kustomization of --kustomization would delete an object. Its metadata is nil if that is unread.
// Without an inventory only the labels tell, and since other controllers copy those, byFlux must show that Flux wrote it.
func (p *Plan) prunes(ref manifest.Ref, m *manifest.Metadata, byFlux bool) bool {
	switch {
	case p.whole == nil || !p.whole.Spec.Prune || !p.leavesOut(ref):
		return false
	case m != nil && (m.Says("prune", "disabled") || m.Says("reconcile", "disabled") || m.Says("ssa", "Ignore")):
		return false
	case p.base != nil:
		return p.base.objects[ref] != nil
	case m != nil && !isAppliedBy(m.Labels, p.whole.Key()):
		return false
	case p.inventory != nil:
		return p.inventory[gitops.Ref(ref)]
	}
	return m != nil && byFlux
}

func (p *Plan) prunesRelease(obj *release.Object) bool {
	m := &manifest.Metadata{Labels: obj.Metadata.Labels, Annotations: obj.Metadata.Annotations}
	return p.prunes(manifest.Ref{Kind: release.Kind, Key: obj.Key()}, m, true)
}

// prunedWith returns the object whose pruning takes a source away: the source itself, or what a controller makes it for.
func (p *Plan) prunedWith(id source.ID) (_ manifest.Ref, pruned bool) {
	ref := manifest.RefOf(id)
	if p.whole == nil || p.objects[ref] != nil || p.makerOf(id) != nil {
		return ref, false
	}
	if p.base != nil {
		if maker := p.base.makerOf(id); maker != nil {
			return maker.Ref, p.prunes(maker.Ref, &maker.Metadata, true)
		}
	}
	live, err := p.before.Source(id)
	if live == nil {
		return ref, err != nil && p.prunes(ref, nil, false)
	}
	for _, by := range live.OwnerReferences {
		owner := manifest.Ref{Kind: by.Kind, Key: release.Key{Namespace: id.Namespace, Name: by.Name}}
		if maker.Is(by.APIVersion, by.Kind) && p.prunesObject(by.APIVersion, owner) {
			return owner, true
		}
	}
	return ref, p.prunes(ref, &manifest.Metadata{Labels: live.Labels, Annotations: live.Annotations}, live.writtenByFlux())
}

// prunesObject is prunes for an object that has not been read.
func (p *Plan) prunesObject(apiVersion string, ref manifest.Ref) bool {
	if p.whole == nil || !p.leavesOut(ref) || p.inventory != nil && !p.inventory[gitops.Ref(ref)] {
		return false
	}
	live, err := p.live(apiVersion, ref)
	if live == nil {
		return err != nil && p.prunes(ref, nil, false)
	}
	return p.prunes(ref, &live.Metadata.Metadata, true)
}

func (s *Source) writtenByFlux() bool {
	return slices.ContainsFunc(s.ManagedFields, func(write managedFields) bool { return write.Manager == source.FluxWriter })
}

// mayPrune reports whether, without --kustomization, a source that the input leaves out was applied along with a release in it.
func (p *Plan) mayPrune(id source.ID, reader *applied) bool {
	ref := manifest.RefOf(id)
	if p.whole != nil || !p.leavesOut(ref) || p.makerOf(id) != nil {
		return false
	} else if p.base != nil {
		return p.base.objects[ref] != nil
	}
	live, _ := p.before.Source(id) // one that is unread leaves the release unknown anyway
	return live != nil && reader.owner.sure && isAppliedBy(live.Labels, reader.owner.key) && live.writtenByFlux()
}

// makerOf returns the object of the input for which a controller makes a source, or nil.
func (p *Plan) makerOf(id source.ID) *applied {
	if maker := p.makers[id]; maker != nil {
		return maker
	}
	id.Namespace = ""
	return p.makers[id]
}

func isMade(id, made source.ID) bool {
	return id.Kind == made.Kind && id.Name == made.Name && (made.Namespace == "" || made.Namespace == id.Namespace)
}
