package apply

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/values-watcher/values-watcher/internal/command/manifest"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// This file starts a plan from manifests, whose Kustomizations only labels and --kustomization can name.

const fluxNamespace = "flux-system"

// owner is the Kustomization that would apply an object. The zero value is none that we know of.
type owner struct {
	key release.Key
	// built means that the manifest has its labels, as in the output of flux build, whose variables are filled in already.
	built bool
}

func (o owner) known() bool { return o.key.Name != "" }

func (p *Plan) startFromManifests() error {
	input := p.input.Manifests
	for _, note := range input.Notes {
		p.note("%s", note)
	}
	var unfilled []*desired
	for _, ref := range sortedRefs(input.Objects) {
		unfilled = append(unfilled, &desired{Manifest: input.Objects[ref]})
	}
	p.setObjects(unfilled)
	if err := p.findRoot(); err != nil {
		return err
	}
	move := p.mover()
	p.drafts = make([]draft, len(unfilled))
	inParallel(len(unfilled), func(i int) { p.drafts[i] = draft{unfilled[i].Manifest, p.ownerOf(unfilled[i].Manifest, move)} })
	// A generated source has a new name with each edit, and so no labels. It comes with the release that reads it.
	ofReader := map[source.ID]owner{}
	for _, d := range p.drafts {
		if d.Release != nil && d.owner.known() {
			for _, use := range d.Release.Release().Uses() {
				ofReader[use.ID] = owner{key: d.owner.key}
			}
		}
	}
	for i, d := range p.drafts {
		if d.owner.known() || d.Source == nil || !p.hasCluster() {
			continue
		}
		if live, err := p.before.Source(d.ID()); live == nil && err == nil {
			p.drafts[i].owner = ofReader[d.ID()]
		}
	}
	return nil
}

// findRoot looks up the Kustomization that the options name.
func (p *Plan) findRoot() (err error) {
	if p.options.Kustomization == "" {
		return nil
	}
	p.root, err = p.keyOfRoot()
	if err != nil {
		return err
	}
	k, err := p.kustomization(p.root)
	if err != nil {
		return fmt.Errorf("--kustomization: %w", err)
	} else if k == nil && p.hasCluster() {
		return fmt.Errorf("--kustomization: %s is neither in the cluster nor in the input; name one of another namespace as NAMESPACE/NAME", DescribeKustomization(p.root))
	}
	return nil
}

// keyOfRoot takes a bare name for one in the input, in flux-system, in the namespace of the command, or else in any.
func (p *Plan) keyOfRoot() (release.Key, error) {
	namespace, name, qualified := strings.Cut(p.options.Kustomization, "/")
	if qualified {
		return release.Key{Namespace: namespace, Name: name}, nil
	}
	name = namespace
	var found []release.Key
	for _, o := range p.ofKind(manifest.KindKustomization) {
		if o.Key.Name == name {
			found = append(found, o.Key)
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

// ownerOf goes by the manifest's labels, by --kustomization, or by the labels in the cluster.
func (p *Plan) ownerOf(o *manifest.Manifest, move mover) owner {
	labelled := source.AppliedBy(o.Metadata.Labels)
	ownerMatters := o.IsModelled() || o.TakesVariables()
	switch {
	case labelled != nil:
		return owner{key: *labelled, built: true}
	case p.hasRoot() && !move.onlyRead[o.Ref]:
		return owner{key: p.root}
	case p.hasCluster() && o.Named() && ownerMatters:
		return owner{key: p.liveOwner(o.APIVersion, o.Ref)}
	}
	return owner{}
}

// mover puts manifests into the targetNamespace of --kustomization. In a repository, the build has done that.
type mover struct {
	namespace string
	// onlyRead are in the input to be read and not applied: the Kustomization itself, and what is named in another namespace than its target.
	onlyRead map[manifest.Ref]bool
}

func (p *Plan) mover() mover {
	if p.isRepository() || !p.hasRoot() {
		return mover{}
	}
	m := mover{onlyRead: map[manifest.Ref]bool{refOfKustomization(p.root): true}}
	k, _ := p.kustomization(p.root) // findRoot has read it
	if k == nil || k.Spec.TargetNamespace == "" {
		return m
	}
	m.namespace = k.Spec.TargetNamespace
	named := append(sourcesOfVariables(k), manifest.Ref(k.Source()))
	for _, o := range p.input.Manifests.Objects {
		if o.Release != nil && cmp.Or(o.Release.Spec.ChartRef, o.Release.Spec.Chart.Spec.SourceRef).Namespace != "" {
			named = append(named, chartSource(o.Release.HelmRelease))
		}
	}
	for _, ref := range named {
		m.onlyRead[ref] = ref.Key.Namespace != m.namespace
	}
	return m
}

func (m mover) place(o *manifest.Manifest) *manifest.Manifest {
	if m.namespace == "" || m.onlyRead[o.Ref] || o.Kind == manifest.KindNamespace {
		return o
	}
	return withMetadata(o, map[string]any{"namespace": m.namespace})
}

// kustomization returns one as it would be after the change, or nil.
func (p *Plan) kustomization(key release.Key) (*gitops.Resource, error) {
	if key.Namespace == "" {
		return nil, nil
	}
	live, err := p.before.Kustomization(key)
	o := p.applies(refOfKustomization(key))
	if o == nil {
		return live, err
	}
	next := *o.Kustomization
	if live == nil || !p.hasCluster() {
		return &next, nil
	}
	next.Metadata, next.Status = live.Metadata, live.Status
	parent := source.AppliedBy(live.Metadata.Labels)
	isBuilt := o.owner.built || p.isRepository()
	if parent != nil && !isBuilt {
		// It is common for a parent to patch variables and decryption into all its children.
		if above, _ := p.before.Kustomization(*parent); above == nil || above.EditsManifests() {
			keepUnset(&next, live)
		}
	}
	return &next, nil
}

// runningOwner returns the Kustomization of an object if that is known as it runs, with what a parent patches into it, or nil.
func (p *Plan) runningOwner(o *desired) *gitops.Resource {
	if !o.owner.known() || o.owner.built {
		return nil
	}
	k, _ := p.kustomization(o.owner.key)
	live, _ := p.before.Kustomization(o.owner.key)
	if p.isRepository() || p.hasCluster() && live != nil {
		return k
	}
	return nil
}
