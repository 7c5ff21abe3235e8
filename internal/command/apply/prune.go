package apply

import (
	"cmp"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/values-watcher/values-watcher/internal/command/manifest"
	"github.com/values-watcher/values-watcher/internal/command/preview"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// pruning says why an object is deleted.
type pruning struct {
	// by is the Kustomization that prunes it, or what it goes with.
	by release.Key
	// with is the object that is left out of the input: itself, or a Kustomization, a Namespace or a maker above it.
	with manifest.Ref
}

func (p *Plan) isPruned(ref manifest.Ref) bool {
	_, pruned := p.pruned[ref]
	return pruned
}

// findPruned prunes as Flux does: what a Kustomization has applied and no longer does, and all that goes with that.
func (p *Plan) findPruned() {
	p.pruned, p.moved = map[manifest.Ref]pruning{}, map[manifest.Ref]release.Key{}
	s := pruner{Plan: p, anywhere: map[manifest.Ref]*desired{}, unnamed: map[manifest.Ref]bool{}}
	for _, o := range p.ordered {
		s.anywhere[manifest.Ref{Kind: o.Kind, Key: release.Key{Name: o.Key.Name}}] = o
	}
	for _, o := range p.unnamed {
		s.unnamed[manifest.Ref{Kind: o.Kind, Key: o.owner.key}] = true
	}
	for _, key := range sortedKeys(p.coverage) {
		// In --base, what a remote base applies is not listed either.
		isComparable := p.isComplete(key) || p.coverage[key].hasObjects && !p.hasCluster()
		k, _ := p.kustomization(key)
		prunes := k == nil || k.Spec.Prune
		if !isComparable || !prunes {
			continue
		}
		if why := p.whyInventoryUnknown(key); why != "" {
			p.note("what %s prunes: %s", DescribeKustomization(key), why)
		}
		s.pruneInventory(key, nil)
	}
}

// whyInventoryUnknown says why a Kustomization may have applied more than the store shows, or returns "".
func (p *Plan) whyInventoryUnknown(key release.Key) string {
	_, err := p.before.Kustomization(key)
	hasBase := p.base != nil && len(p.base.ordered) > 0
	switch {
	case err != nil:
		return preview.WhyUnread(err)
	case key.Namespace == "" && p.hasCluster():
		return "no Kustomization of the cluster is seen to have that path"
	case key == p.root && hasBase && p.base.root != key:
		return "the base does not define it"
	}
	return ""
}

// pruner is a plan with two indexes of its objects.
type pruner struct {
	*Plan
	// anywhere has them without their namespaces. The inventory shows that a kind has no namespaces, and a manifest does not.
	anywhere map[manifest.Ref]*desired
	// unnamed has the kinds of which a Kustomization, which is the key, has an object whose name is not known.
	unnamed map[manifest.Ref]bool
}

// pruneInventory prunes what a Kustomization no longer applies. The cause is nil unless it is deleted itself.
func (p pruner) pruneInventory(key release.Key, cause *pruning) {
	inventory, _ := p.before.Inventory(key)
	for _, entry := range inventory {
		ref, o := entry.Ref, cmp.Or(p.objects[entry.Ref], p.anywhere[entry.Ref])
		mayBeInInput := o != nil && o.isAppliedBy(key) || p.unnamed[manifest.Ref{Kind: ref.Kind, Key: key}]
		isStillApplied := cause == nil && mayBeInInput
		if isStillApplied || p.isPruned(ref) || !p.mayDelete(key, entry) {
			continue
		}
		if o == nil || o.owner.key == key && len(o.others) == 0 {
			p.prune(ref, *cmp.Or(cause, &pruning{by: key, with: ref}))
		} else if o.owner.known() {
			p.moved[ref] = key
		}
	}
}

// mayDelete reports whether a Kustomization deletes an object of its inventory. One that cannot be read is taken to allow it.
func (p pruner) mayDelete(key release.Key, entry InventoryEntry) bool {
	if isHarmless(entry.Ref) {
		return true
	}
	live, err := p.live(entry.APIVersion, entry.Ref)
	if live == nil {
		return err != nil
	}
	isKept := live.Metadata.Says("prune", "disabled") || live.Metadata.IgnoredBy() != ""
	return !isKept && p.wasAppliedBy(entry.Ref, entry.APIVersion, key)
}

func (p pruner) prune(ref manifest.Ref, why pruning) {
	if p.isPruned(ref) {
		return
	}
	p.pruned[ref] = why
	switch {
	case ref.Kind == manifest.KindKustomization:
		if k, _ := p.before.Kustomization(ref.Key); k != nil && k.PrunesWhenDeleted() {
			p.pruneInventory(ref.Key, &why)
		}
	case ref.Kind == manifest.KindNamespace:
		p.pruneNamespace(ref.Key.Name, pruning{by: why.by, with: ref})
	case isMaker(ref):
		p.pruneMade(ref, why)
	}
}

// pruneNamespace takes all that is in a Namespace with it, whatever the input or an annotation says.
func (p pruner) pruneNamespace(name string, why pruning) {
	releases, err := p.releasesIn(name)
	kustomizations, errKustomizations := p.before.Kustomizations(name)
	if err := cmp.Or(err, errKustomizations); err != nil {
		p.note("what is in the Namespace %s, which is pruned: %s", text.Name(name), preview.WhyUnread(err))
	}
	for _, obj := range releases {
		p.prune(refOfRelease(obj.Key()), why)
	}
	for _, k := range kustomizations {
		p.prune(refOfKustomization(k.Key()), why)
	}
	for _, of := range []*Plan{p.Plan, cmp.Or(p.base, p.Plan)} {
		for _, o := range of.ordered {
			if o.Key.Namespace == name && o.IsModelled() {
				p.prune(o.Ref, why)
			}
		}
	}
}

// pruneMade takes with a maker the Secrets that it owns, unless another makes them from now on.
func (p pruner) pruneMade(ref manifest.Ref, why pruning) {
	made, _ := madeFor(ref, p.before.Object) // one that is unread is noted as such
	for _, id := range made {
		live, _ := p.before.Source(id)
		isOwned := live == nil || slices.ContainsFunc(live.OwnerReferences, func(by metav1.OwnerReference) bool { return by.Kind == ref.Kind && by.Name == ref.Key.Name })
		if isOwned && p.makerOf(id) == nil && p.objects[manifest.RefOf(id)] == nil {
			p.prune(manifest.RefOf(id), why)
		}
	}
}

// wasAppliedBy reports whether a Kustomization has applied an object before the change.
func (p *Plan) wasAppliedBy(ref manifest.Ref, apiVersion string, key release.Key) bool {
	if p.base != nil {
		old := p.base.objects[ref]
		return old != nil && old.isAppliedBy(key)
	}
	return key != release.Key{} && p.liveOwner(apiVersion, ref) == key
}

// losesVariables reports whether a source of variables is pruned, so that the objects must be filled in again.
func (p *Plan) losesVariables() bool {
	for _, d := range p.drafts {
		k := p.variablesOf(d.owner).kustomization
		if k != nil && slices.ContainsFunc(sourcesOfVariables(k), p.isPruned) {
			return true
		}
	}
	return false
}

// whyPruned says why an object that something needs is deleted.
func (p *Plan) whyPruned(needed manifest.Ref) string {
	if with := p.pruned[needed].with; with != needed {
		return fmt.Sprintf("%s is pruned, and with it %s", with, needed)
	}
	return fmt.Sprintf("%s is not in the input, so it is pruned", needed)
}

// mayBePruned reports whether, without --kustomization, a source that the input leaves out was applied along with a release in it.
func (p *Plan) mayBePruned(id source.ID, reader *desired) bool {
	ref := manifest.RefOf(id)
	if p.hasRoot() || p.objects[ref] != nil || p.makerOf(id) != nil {
		return false
	} else if p.base != nil {
		return p.base.objects[ref] != nil
	}
	live, _ := p.before.Source(id) // one that is unread leaves the release unknown anyway
	byFlux := func(write managedFields) bool { return write.Manager == source.FluxWriter }
	return live != nil && p.wasAppliedBy(ref, "v1", reader.owner.key) && slices.ContainsFunc(live.ManagedFields, byFlux)
}
