package apply

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/values-watcher/values-watcher/internal/command/manifest"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// This file notes what a change may do that belongs to no one edited object.

func (p *Plan) noteUnnamed() {
	for _, o := range p.unnamed {
		if !isHarmless(o.Ref) && (p.earlier == nil || !slices.ContainsFunc(p.earlier.unnamed, o.isSameAs)) {
			p.note("a %s of %s: its name or namespace has a variable that is not known", o.BareKind(), cmp.Or(o.Place, DescribeKustomization(o.owner.key)))
		}
	}
	if p.base == nil || !p.hasRoot() {
		return
	}
	for _, old := range p.base.unnamed {
		isSame := func(o *desired) bool { return o.Ref == old.Ref }
		if !isHarmless(old.Ref) && !slices.ContainsFunc(p.unnamed, isSame) {
			p.note("a %s of %s, which may be pruned: its name or namespace has a variable that is not known", old.BareKind(), DescribeKustomization(old.owner.key))
		}
	}
}

// noteUnbuilt notes each Kustomization that edits the manifests of the input in ways that only a build shows.
func (p *Plan) noteUnbuilt() {
	for _, o := range p.ordered {
		isBuilt := p.isRepository() || o.owner.built
		if isBuilt || o.unchanged || !o.IsModelled() {
			continue
		}
		if k := p.variablesOf(o.owner).kustomization; k != nil && k.EditsManifests() {
			p.note("the patches, components, images and name affixes of %s: use --path, or pipe in the output of flux build", DescribeKustomization(k.Key()))
		}
	}
}

// noteLeftOut notes the releases and Kustomizations of --base that an input lacks which looks like all of a build.
func (p *Plan) noteLeftOut() {
	looksLikeABuild := slices.ContainsFunc(p.ordered, func(o *desired) bool { return o.unchanged || o.Release != nil })
	if p.base == nil || p.hasRoot() || !looksLikeABuild {
		return
	}
	var names []string
	for _, old := range slices.Concat(p.base.ofKind(release.Kind), p.base.ofKind(manifest.KindKustomization)) {
		if p.objects[old.Ref] == nil {
			names = append(names, old.String())
		}
	}
	if len(names) > 0 {
		p.note("whether %s is pruned: it is in --base and not in the input; pass --kustomization if the input is all that is applied", text.List(names))
	}
}

// noteStrayFiles notes the edited manifests that no build has read, if something that was not followed may read them.
func (p *Plan) noteStrayFiles() {
	reader := ""
	for _, o := range p.ofKind(kindResourceSet) {
		if mayMake(o, manifest.KindKustomization, gitops.KindRepository) {
			reader = o.Describe()
		}
	}
	for _, key := range sortedKeys(p.coverage) {
		c := p.coverage[key]
		isBuilt := c.build != nil && c.build.Set != nil
		if c.incomplete != "" && c.inRepository && !isBuilt {
			reader = DescribeKustomization(key)
		}
	}
	if reader == "" || !p.isRepository() {
		return
	} else if p.earlier == nil {
		p.note("which files of the repository %s reads: that was not followed", reader)
		return
	}
	for _, c := range slices.Concat(slices.Collect(maps.Values(p.coverage)), slices.Collect(maps.Values(p.earlier.coverage))) {
		if c.build != nil {
			for _, name := range c.build.Files {
				p.files[name] = true
			}
		}
	}
	stray := slices.DeleteFunc(p.input.Commit.Changed(p.earlier.input.Commit), func(name string) bool {
		return p.files[name] || strings.HasPrefix(name, ".") || strings.EqualFold(path.Ext(name), ".md")
	})
	if len(stray) > 0 {
		p.note("the edit of %s: no build reads that, but %s may", list(stray), reader)
	}
}
