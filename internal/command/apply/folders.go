package apply

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/values-watcher/values-watcher/internal/command/manifest"
	"github.com/values-watcher/values-watcher/internal/command/repository"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// This file starts a plan from a folder of a repository, and follows its Kustomizations.

// coverage says how much is known of what a Kustomization applies. The zero value means that all of it is in the input.
type coverage struct {
	// incomplete says why some or all of it is not, and failure why its source or its folder does not build. Each may be "".
	incomplete, failure string
	// artifact is what its source serves of the repository, and build what becomes of its folder there. Each may be nil.
	artifact *repository.Artifact
	build    *repository.Build
	// inRepository means that its source may have files of this repository, and assumed that this is only because no manifest defines the source.
	inRepository, assumed bool
	// hasObjects means that the input has objects of it.
	hasObjects bool
}

// isComplete reports whether the input has all that a Kustomization applies.
func (p *Plan) isComplete(key release.Key) bool {
	c := p.coverage[key]
	return c != nil && c.incomplete == "" && c.failure == ""
}

// startFromPath finds the root that runs now, in the base or the cluster. Until a manifest defines it, it has no namespace.
func (p *Plan) startFromPath() error {
	p.setObjects(nil)
	p.root = release.Key{Name: "./" + p.input.Path}
	if p.base != nil {
		p.root = p.base.root
	}
	if !p.hasCluster() {
		return nil
	}
	all, err := p.before.Kustomizations("")
	if err != nil {
		all, _ = p.before.Kustomizations(fluxNamespace) // without the root, the first build may define it
	}
	if k := p.rootAmong(all); k != nil {
		p.root = k.Key()
		return p.findEarlier(k)
	}
	return nil
}

// rootAmong returns the Kustomization whose path is that of the input, or nil. The one that flux bootstrap makes comes first.
func (p *Plan) rootAmong(all []*gitops.Resource) (root *gitops.Resource) {
	for _, k := range all {
		fits := repository.Clean(k.Spec.Path) == p.input.Path && k.Spec.SourceRef.Kind != gitops.KindExternal && k.Spec.KubeConfig == nil
		isBootstrap := k.Key() == release.Key{Namespace: fluxNamespace, Name: fluxNamespace}
		// Many a Kustomization applies the top of some other repository.
		isLikely := p.input.Path != "" || k.Source() == bootstrapSource
		isBest := isBootstrap || root == nil && isLikely
		if fits && isBest {
			root = k
		}
	}
	return root
}

// findEarlier builds the commit that the cluster runs, if Git has it. It shows which of the things that cannot be compared with the cluster are edited.
func (p *Plan) findEarlier(root *gitops.Resource) (err error) {
	if p.input.At == nil {
		return nil
	}
	hash := root.AppliedCommit()
	commit, unknown := p.input.At(hash)
	if unknown != nil {
		return nil
	}
	p.earlierCommit = hash
	p.earlier, err = newPlan(p.before, Input{Commit: commit, Path: p.input.Path}, p.options)
	return err
}

// hasAppliedEarlier reports whether what a Kustomization has applied is what the earlier plan has.
func (p *Plan) hasAppliedEarlier(key release.Key) bool {
	if !p.hasCluster() {
		return true
	}
	k, _ := p.before.Kustomization(key)
	return k != nil && k.AppliedCommit() == p.earlierCommit
}

// buildAll builds the root, and each Kustomization that the last round has found.
func (p *Plan) buildAll() error {
	var found []*gitops.Resource
	keys := []release.Key{p.root}
	for _, o := range p.ofKind(manifest.KindKustomization) {
		found, keys = append(found, o.Kustomization), append(keys, o.Key)
	}
	k := p.rootAmong(found)
	if k != nil && p.root.Namespace == "" {
		p.root, keys[0] = k.Key(), k.Key()
	}
	slices.SortFunc(keys, release.CompareKeys)
	keys = slices.Compact(keys)
	if len(keys) > maxKustomizations {
		return fmt.Errorf("there are more than %d Kustomizations", maxKustomizations)
	}
	built, errs := make([]*coverage, len(keys)), make([]error, len(keys))
	inParallel(len(keys), func(i int) { built[i], errs[i] = p.build(keys[i]) })
	p.drafts, p.coverage = nil, map[release.Key]*coverage{}
	for i, c := range built {
		if errs[i] != nil {
			return errs[i]
		}
		p.coverage[keys[i]] = c
		if c.hasObjects {
			for _, ref := range sortedRefs(c.build.Set.Objects) {
				p.drafts = append(p.drafts, draft{c.build.Set.Objects[ref], owner{key: keys[i]}})
			}
		}
	}
	if p.coverage[p.root].failure != "" { // the manifest that defines it must not go with its failure
		p.keepRoot()
	}
	return nil
}

// keepRoot carries the root and its source over from the last round.
func (p *Plan) keepRoot() {
	kept := []manifest.Ref{refOfKustomization(p.root), p.rootSource()}
	for d, o := range p.filled {
		if slices.Contains(kept, o.Ref) && p.objects[o.Ref] == o {
			p.drafts = append(p.drafts, d)
		}
	}
}

// build builds the folder of a Kustomization, as far as the repository has it.
func (p *Plan) build(key release.Key) (_ *coverage, err error) {
	folder, from, spec := p.input.Path, p.rootSource(), map[string]any{}
	k, _ := p.kustomization(key)
	switch {
	case k == nil && (key != p.root || !p.input.Commit.Has(folder)): // Flux leaves it out, or the cluster is new
		return &coverage{}, nil
	case k != nil:
		encoded, _ := p.object(kustomizeVersion, refOfKustomization(key)) // it has just been read
		folder, from, spec = k.Spec.Path, manifest.Ref(k.Source()), specOf(encoded)
	}
	if manifest.IsUnknown(fmt.Sprint(folder, from, spec["components"])) {
		return &coverage{incomplete: "its path, components or source have a variable that is not known", inRepository: true}, nil
	}
	c := p.served(from)
	if c.artifact == nil {
		return &c, nil
	}
	c.build, err = c.artifact.Build(folder, spec, cmp.Or(key.Namespace, fluxNamespace))
	if err != nil {
		return nil, err
	}
	c.incomplete, c.failure, c.hasObjects = c.build.Incomplete, c.build.Failure, c.build.Set != nil
	if k != nil && k.Spec.KubeConfig != nil && key != p.root {
		c.incomplete, c.hasObjects = "it applies to another cluster", false
	}
	return &c, nil
}
