package apply

import (
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/values-watcher/values-watcher/internal/command/manifest"
	"github.com/values-watcher/values-watcher/internal/command/preview"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// This file finds the releases that the input may touch, with as few rights as that takes.

// namespaces returns those that may have such a release. Everywhere says why others may too, or is "".
func (p *Plan) namespaces() (near map[string]bool, everywhere string) {
	near = map[string]bool{}
	add := func(ref manifest.Ref) {
		if ref.Kind == release.Kind || givesKeys(ref) || gitops.IsSource(ref.Kind) {
			near[ref.Key.Namespace] = true
		}
	}
	for _, key := range sortedKeys(p.reached) {
		inventory, complete := p.before.Inventory(key)
		running, _ := p.before.Kustomization(key)
		if running != nil && !complete {
			everywhere = "those that " + DescribeKustomization(key) + " applies"
		}
		for _, entry := range inventory {
			add(entry.Ref)
		}
	}
	for ref := range p.objects {
		add(ref)
	}
	for _, ref := range p.edits() {
		add(ref)
		switch {
		case gitops.IsSource(ref.Kind) && !p.isNew(ref):
			everywhere = "those that take a chart from " + ref.Describe()
		case p.isPruned(ref) && (ref.Kind == release.Kind || ref.Kind == manifest.KindNamespace):
			everywhere = "those that need " + ref.Describe()
		}
	}
	return near, everywhere
}

// listReleases lists the releases that the input may touch. IsListed reports whether those of a namespace are among them.
func (p *Plan) listReleases() (live []*release.HelmRelease, isListed func(namespace string) bool, err error) {
	near, everywhere := p.namespaces()
	if p.options.OnlyNamespace {
		p.noteOutside(p.options.Namespace)
		near = map[string]bool{p.options.Namespace: true}
	} else if everywhere != "" || p.isRepository() {
		all, err := p.releasesIn("")
		if err == nil {
			return all, func(string) bool { return true }, nil
		}
		if everywhere != "" {
			p.note("the HelmReleases in other namespaces, such as %s: you may not list all", everywhere)
		}
	}
	var refused error
	for _, namespace := range slices.Sorted(maps.Keys(near)) {
		found, err := p.releasesIn(namespace)
		live = append(live, found...)
		switch {
		case apierrors.IsForbidden(err):
			delete(near, namespace)
			if p.mattersToReleasesIn(namespace) {
				refused = err
				p.note("the HelmReleases in the namespace %s: %s", namespace, preview.WhyUnread(err))
			}
		case err != nil:
			return nil, nil, err
		case len(found) == 0 && p.mayBeMisplaced(namespace):
			p.note("the input's objects in the namespace %s: it has no HelmRelease", namespace)
		}
	}
	if len(near) == 0 && refused != nil { // nothing at all could be checked
		return nil, nil, refused
	}
	return live, func(namespace string) bool { return near[namespace] }, nil
}

// givesKeys reports whether an object is a ConfigMap or a Secret, or has a Secret made.
func givesKeys(ref manifest.Ref) bool { return ref.HoldsKeys() || isMaker(ref) }

// bearsOnReleases reports whether an object matters to the releases of its own namespace, and not only as a source of variables.
func (p *Plan) bearsOnReleases(ref manifest.Ref) bool {
	return ref.Kind == release.Kind || givesKeys(ref) && !p.read[ref]
}

func (p *Plan) mattersToReleasesIn(namespace string) bool {
	return slices.ContainsFunc(p.edits(), func(ref manifest.Ref) bool { return ref.Key.Namespace == namespace && p.bearsOnReleases(ref) })
}

func (p *Plan) noteOutside(namespace string) {
	for _, ref := range p.edits() {
		if ref.Key.Namespace != namespace && p.bearsOnReleases(ref) {
			p.note("the input's objects in the namespace %s: --namespace is %s", ref.Key.Namespace, namespace)
		}
	}
}

// mayBeMisplaced reports whether the input's sources are in a namespace only by default, as when -n is forgotten.
func (p *Plan) mayBeMisplaced(namespace string) bool {
	isThere := func(o *desired) bool { return o.Key.Namespace == namespace }
	return !slices.ContainsFunc(p.ofKind(release.Kind), isThere) && slices.ContainsFunc(p.ordered, func(o *desired) bool {
		return isThere(o) && o.Metadata.Namespace == "" && p.bearsOnReleases(o.Ref)
	})
}
