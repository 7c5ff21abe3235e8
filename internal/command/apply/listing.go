package apply

import (
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/values-watcher/values-watcher/internal/command/manifest"
	"github.com/values-watcher/values-watcher/internal/command/preview"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/maker"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// This file finds the releases that the input may touch, with as few rights as that takes.

// namespaces returns those that may have such a release. Everywhere says why others may too, or is "".
func (p *Plan) namespaces() (near map[string]bool, everywhere string) {
	near = map[string]bool{}
	bears := func(ref manifest.Ref) bool {
		return ref.Kind == release.Kind || ref.HoldsKeys() || gitops.IsSource(ref.Kind) || maker.GroupOf(ref.Kind) != ""
	}
	for _, key := range sortedKeys(p.reached) {
		inventory, complete := p.before.Inventory(key)
		if k, _ := p.before.Kustomization(key); k != nil && !complete {
			everywhere = "those that " + Name(key) + " applies"
		}
		for _, entry := range inventory {
			near[entry.Key.Namespace] = near[entry.Key.Namespace] || bears(entry.Ref)
		}
	}
	for ref := range p.objects {
		near[ref.Key.Namespace] = near[ref.Key.Namespace] || bears(ref)
	}
	for _, ref := range p.edits() {
		near[ref.Key.Namespace] = near[ref.Key.Namespace] || bears(ref)
		switch {
		case gitops.IsSource(ref.Kind) && !p.isNew(ref):
			everywhere = "those that take a chart from " + ref.Describe()
		case p.isGone(ref) && (ref.Kind == release.Kind || ref.Kind == manifest.KindNamespace):
			everywhere = "those that need " + ref.Describe()
		}
	}
	maps.DeleteFunc(near, func(_ string, isNear bool) bool { return !isNear })
	return near, everywhere
}

// listReleases lists the releases that the input may touch, and says of a namespace whether it has.
func (p *Plan) listReleases() (live map[release.Key]*release.HelmRelease, listed func(string) bool, err error) {
	near, everywhere := p.namespaces()
	live = map[release.Key]*release.HelmRelease{}
	list := func(namespace string) error {
		objects, err := p.releasesIn(namespace)
		for _, obj := range objects {
			live[obj.Key()] = obj
		}
		return err
	}
	if p.options.Only {
		p.noteOutside(p.options.Namespace)
		near = map[string]bool{p.options.Namespace: true}
	} else if everywhere != "" || p.isRepository() {
		if err := list(""); err == nil {
			return live, func(string) bool { return true }, nil
		} else if everywhere != "" {
			p.note("the HelmReleases in other namespaces, such as %s: you may not list all", everywhere)
		}
	}
	var refused error
	for _, namespace := range slices.Sorted(maps.Keys(near)) {
		count := len(live)
		if err := list(namespace); apierrors.IsForbidden(err) {
			delete(near, namespace)
			if p.mattersToReleasesIn(namespace) {
				refused = err
				p.note("the HelmReleases in the namespace %s: %s", namespace, preview.WhyUnread(err))
			}
		} else if err != nil {
			return nil, nil, err
		} else if len(live) == count && p.mayBeMisplaced(namespace) {
			p.note("the input's objects in the namespace %s: it has no HelmRelease", namespace)
		}
	}
	if len(near) > 0 {
		refused = nil
	}
	return live, func(namespace string) bool { return near[namespace] }, refused
}

// bearsOnReleases reports whether an object matters to the releases of its own namespace, and not only as a source of variables.
func (p *Plan) bearsOnReleases(ref manifest.Ref) bool {
	return ref.Kind == release.Kind || (ref.HoldsKeys() || maker.GroupOf(ref.Kind) != "") && !p.read[ref]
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
	isThere := func(o *applied) bool { return o.Key.Namespace == namespace }
	return !slices.ContainsFunc(p.ofKind(release.Kind), isThere) && slices.ContainsFunc(p.ordered, func(o *applied) bool {
		return isThere(o) && o.Metadata.Namespace == "" && p.bearsOnReleases(o.Ref)
	})
}
