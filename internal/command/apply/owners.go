package apply

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/values-watcher/values-watcher/internal/command/manifest"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

const (
	fluxNamespace = "flux-system"
	readsAtOnce   = 8
)

// owner is the Kustomization that would apply an object. The zero value is none that we know of.
type owner struct {
	key release.Key
	// sure is false for a guess, which must never fail a check.
	sure bool
	// built means that the manifest has its labels, as in the output of flux build, whose variables are filled in already.
	built bool
}

func (o owner) known() bool { return o.key.Name != "" }

func (p *Plan) isWhole(key release.Key) bool { return p.whole != nil && p.whole.Key() == key }

// findWhole looks up the Kustomization that the options name, and moves the input to its targetNamespace.
func (p *Plan) findWhole() error {
	if p.options.Kustomization == "" {
		return nil
	}
	key, err := p.keyOfWhole()
	if err != nil {
		return err
	}
	if p.whole, err = p.kustomization(key); err != nil {
		return fmt.Errorf("--kustomization: %w", err)
	}
	if _, overNothing := p.before.(nothing); p.whole == nil && (overNothing || p.base != nil) {
		p.whole = &gitops.Object{} // no cluster says otherwise
		p.whole.Metadata.Namespace, p.whole.Metadata.Name, p.whole.Spec.Prune = key.Namespace, key.Name, true
	} else if p.whole == nil {
		return fmt.Errorf("--kustomization: %s is neither in the cluster nor in the input; name one of another namespace as NAMESPACE/NAME", Name(key))
	}
	p.inventory = p.whole.Inventory()
	// The input was made without the Kustomization, so its variables must be read again from it.
	clear(p.resolved)
	clear(p.variables)
	return p.moveTo(p.whole.Spec.TargetNamespace)
}

// keyOfWhole takes a bare name for one in the input, in flux-system, in the namespace of the command, or else in any.
func (p *Plan) keyOfWhole() (release.Key, error) {
	namespace, name, qualified := strings.Cut(p.options.Kustomization, "/")
	if qualified {
		return release.Key{Namespace: namespace, Name: name}, nil
	}
	name = namespace
	var found []release.Key
	for _, ref := range sortedRefs(p.input) {
		if ref.Kind == manifest.KindKustomization && ref.Key.Name == name {
			found = append(found, ref.Key)
		}
	}
	for _, namespace := range []string{fluxNamespace, p.options.Namespace, ""} {
		if len(found) > 0 {
			break
		}
		all, _ := p.before.Kustomizations(namespace) // the read of the one in flux-system gives the error
		for _, k := range all {
			if k.Metadata.Name == name {
				found = append(found, k.Key())
			}
		}
	}
	if len(found) > 1 {
		return release.Key{}, fmt.Errorf("--kustomization: both %s and %s have that name; pass NAMESPACE/NAME", text.Name(found[0].String()), text.Name(found[1].String()))
	}
	return append(found, release.Key{Namespace: fluxNamespace, Name: name})[0], nil
}

// moveTo puts the input into a namespace, unless that is "". The Kustomization itself and the
// sources of its variables stay, since they are in the input only to be read.
func (p *Plan) moveTo(namespace string) error {
	if namespace == "" {
		return nil
	}
	moved := map[manifest.Ref]*manifest.Object{}
	for _, ref := range sortedRefs(p.input) {
		o := p.input[ref]
		stays := o.Kustomization != nil && p.isWhole(ref.Key) || ref.Key.Namespace == p.whole.Metadata.Namespace &&
			slices.ContainsFunc(p.whole.SubstituteFrom(), func(from gitops.Reference) bool { return from.Kind == ref.Kind && from.Name == ref.Key.Name })
		if !stays {
			var err error
			if o, err = o.Edited(func(object map[string]any) {
				if metadata, has := object["metadata"].(map[string]any); has {
					metadata["namespace"] = namespace
				}
			}); err != nil {
				return err
			}
		}
		moved[o.Ref] = o
	}
	p.input = moved
	return nil
}

// findOwners says of each object which Kustomization applies it. An object that is new has no labels to say so.
func (p *Plan) findOwners() {
	refs := sortedRefs(p.input)
	found, exists := make([]owner, len(refs)), make([]bool, len(refs))
	var reads errgroup.Group
	reads.SetLimit(readsAtOnce)
	for i, ref := range refs {
		reads.Go(func() error { found[i], exists[i] = p.statedOwner(p.input[ref]); return nil })
	}
	_ = reads.Wait()
	stated, ofReader, declared := map[release.Key]bool{}, map[source.ID]owner{}, p.declared()
	for i, ref := range refs {
		if p.owners[ref] = found[i]; !found[i].known() {
			continue
		}
		// A generated source has a new name with each edit, but the release that reads it has not.
		if stated[found[i].key] = true; p.input[ref].Release != nil {
			for _, use := range p.input[ref].Release.Release().Uses() {
				ofReader[use.ID] = owner{key: found[i].key, sure: found[i].sure}
			}
		}
	}
	// Failing all else, an input is taken to be of one Kustomization: the only one that has applied any of it, or the only one in it.
	sole := slices.Collect(maps.Keys(stated))
	if len(sole) == 0 {
		sole = slices.Collect(maps.Keys(declared))
	}
	for i, ref := range refs {
		o := p.input[ref]
		if found[i].known() || exists[i] {
			continue
		}
		p.owners[ref] = cmp.Or(ofReader[ref.ID()], ownerByFolder(o, declared))
		if !p.owners[ref].known() && len(sole) == 1 && (o.Kustomization == nil || o.Key != sole[0]) {
			p.owners[ref] = owner{key: sole[0]}
		}
	}
}

func (p *Plan) statedOwner(o *manifest.Object) (_ owner, exists bool) {
	var live *liveObject
	if o.Named() {
		live, _ = p.live(o.APIVersion, o.Ref) // whoever needs its content says that it is unread
	}
	if by := source.AppliedBy(o.Metadata.Labels); by != nil {
		return owner{key: *by, sure: true, built: true}, true
	}
	switch {
	case p.whole != nil && (o.Kustomization == nil || !p.isWhole(o.Key)):
		return owner{key: p.whole.Key(), sure: true}, live != nil
	case live == nil || p.base != nil:
		return owner{}, false
	}
	if by := source.AppliedBy(live.Metadata.Labels); by != nil {
		return owner{key: *by, sure: true}, true
	}
	return owner{}, true
}

// declared returns the Kustomizations of the input and of --base.
func (p *Plan) declared() map[release.Key]*gitops.Object {
	all := map[release.Key]*gitops.Object{}
	if p.base != nil {
		all = p.base.declared()
	}
	for ref, o := range p.input {
		if o.Kustomization != nil {
			all[ref.Key] = o.Kustomization
		}
	}
	return all
}

// ownerByFolder returns the Kustomization of the input whose path is the nearest to an object's file.
func ownerByFolder(o *manifest.Object, declared map[release.Key]*gitops.Object) (found owner) {
	longest := 0
	for key, k := range declared {
		nearer := len(k.Spec.Path) > longest || len(k.Spec.Path) == longest && release.CompareKeys(key, found.key) < 0
		if nearer && k != o.Kustomization && covers(k, o.Folder) {
			found, longest = owner{key: key}, len(k.Spec.Path)
		}
	}
	return found
}

// kustomization returns one as it would be after the change, or nil.
func (p *Plan) kustomization(key release.Key) (*gitops.Object, error) {
	live, err := p.before.Kustomization(key)
	ref := manifest.Ref{Kind: manifest.KindKustomization, Key: key}
	if p.input[ref] == nil {
		return live, err
	}
	next := *p.input[ref].Kustomization
	if o := p.resolve(ref); o != nil {
		next = *o.Kustomization
	}
	if live == nil {
		return &next, nil
	}
	next.Metadata, next.Status = live.Metadata, live.Status
	if parent := source.AppliedBy(live.Metadata.Labels); parent != nil && !p.owners[ref].built {
		// It is common for a parent to patch variables and decryption into all its children.
		if above, _ := p.before.Kustomization(*parent); above == nil || above.EditsManifests() {
			keepUnset(&next, live)
		}
	}
	return &next, nil
}
