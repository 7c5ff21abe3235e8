package apply

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/values-watcher/values-watcher/internal/command/manifest"
	"github.com/values-watcher/values-watcher/internal/command/repository"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// This file starts a plan from a folder of a repository, and follows its Kustomizations.

// content says how much is known of what a Kustomization applies. The zero value means that all of it is in the input.
type content struct {
	// lacks says why some or all of it is not, and failure why the folder does not build. Each may be "".
	lacks, failure string
	// build is nil unless a folder of the repository was built for it.
	build *repository.Build
	// isHere means that its source is this repository, and assumed that nothing but the want of a manifest says so.
	isHere, assumed bool
	// listed means that the input has objects of it.
	listed bool
}

// isWhole reports whether the input has all that a Kustomization applies.
func (p *Plan) isWhole(key release.Key) bool {
	c := p.contents[key]
	return c != nil && c.lacks == "" && c.failure == ""
}

// startFromPath finds the root that runs now, in the base or the cluster. Until a manifest defines it, it has no namespace.
func (p *Plan) startFromPath() error {
	p.adopt(nil)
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
		if fits && (isBootstrap || root == nil && (p.input.Path != "" || k.Source() == bootstrapSource)) {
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
	if k := p.rootAmong(found); k != nil && p.root.Namespace == "" {
		p.root, keys[0] = k.Key(), k.Key()
	}
	slices.SortFunc(keys, release.CompareKeys)
	keys = slices.Compact(keys)
	if len(keys) > maxKustomizations {
		return fmt.Errorf("there are more than %d Kustomizations", maxKustomizations)
	}
	contents, errs := make([]*content, len(keys)), make([]error, len(keys))
	inParallel(len(keys), func(i int) { contents[i], errs[i] = p.build(keys[i]) })
	p.drafts, p.contents = nil, map[release.Key]*content{}
	for i, c := range contents {
		if errs[i] != nil {
			return errs[i]
		}
		p.contents[keys[i]] = c
		if c.listed {
			for _, ref := range sortedRefs(c.build.Set.Objects) {
				p.drafts = append(p.drafts, draft{c.build.Set.Objects[ref], owner{key: keys[i]}})
			}
		}
	}
	if root := p.contents[p.root]; root.failure != "" { // the manifest that defines it must not go with its failure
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

func (p *Plan) build(key release.Key) (*content, error) {
	folder, from, spec := p.input.Path, p.rootSource(), map[string]any{}
	k, _ := p.kustomization(key)
	switch {
	case k == nil && (key != p.root || !p.input.Commit.Has(folder)): // Flux leaves it out, or the cluster is new
		return &content{}, nil
	case k != nil:
		var object liveObject
		encoded, _ := p.object(kustomizeVersion, refOfKustomization(key)) // it has just been read
		_ = json.Unmarshal(encoded, &object)
		folder, from, spec = k.Spec.Path, manifest.Ref(k.Source()), object.Spec
	}
	if manifest.IsUnknown(fmt.Sprint(folder, from, spec["components"])) {
		return &content{lacks: "its path, components or source have a variable that is not known", isHere: true}, nil
	}
	served := p.served(from)
	c := &content{lacks: served.lacks, failure: served.failure, isHere: served.isHere, assumed: served.assumed}
	if served.artifact == nil {
		return c, nil
	}
	var err error
	if c.build, err = served.artifact.Build(folder, spec, cmp.Or(key.Namespace, fluxNamespace)); err != nil {
		return nil, err
	}
	c.lacks, c.failure, c.listed = c.build.Lacks, c.build.Failure, c.build.Set != nil
	if k != nil && k.Spec.KubeConfig != nil && key != p.root {
		c.lacks, c.listed = "it applies to another cluster", false
	}
	return c, nil
}
