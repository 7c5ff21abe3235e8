package apply

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/values-watcher/values-watcher/internal/command/manifest"
	"github.com/values-watcher/values-watcher/internal/command/preview"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// dependency is one entry of dependsOn. With a readyExpr, it need not wait for the other to be Ready.
type dependency struct {
	manifest.Ref
	hasExpression bool
}

func dependenciesOfKustomization(k *gitops.Resource) (all []dependency) {
	if k == nil {
		return nil
	}
	for _, on := range k.Spec.DependsOn {
		all = append(all, dependency{refOfKustomization(on.In(k.Metadata.Namespace).Key), on.ReadyExpr != ""})
	}
	return all
}

func dependenciesOfRelease(obj *release.HelmRelease) (all []dependency) {
	if obj == nil {
		return nil
	}
	for _, on := range obj.Spec.DependsOn {
		key := release.Key{Namespace: cmp.Or(on.Namespace, obj.Metadata.Namespace), Name: on.Name}
		all = append(all, dependency{refOfRelease(key), on.ReadyExpr != ""})
	}
	return all
}

// dependencyVerdict says why an object would wait for ever, or that this is not known. Each may be "".
type dependencyVerdict struct{ missing, cycle, notChecked string }

// judgeDependencies looks at the dependencies that the change adds to an object, and at those that it prunes.
func (p *Plan) judgeDependencies(of manifest.Ref, before, after []dependency) (verdict dependencyVerdict) {
	for _, on := range after {
		if p.isPruned(on.Ref) {
			verdict.missing = p.whyPruned(on.Ref) + ", and it depends on that"
			continue
		}
		if slices.Contains(before, on) {
			continue
		}
		_, exists, unknown := p.dependenciesOf(on.Ref)
		switch {
		case unknown != "":
			verdict.notChecked = fmt.Sprintf("whether %s exists, on which %s depends: %s", on.Describe(), of.Describe(), unknown)
		case !exists:
			verdict.missing = fmt.Sprintf("it depends on %s, which does not exist", on.Describe())
		case !on.hasExpression:
			if way := p.wayTo(of, on.Ref, map[manifest.Ref]bool{}); way != nil {
				verdict.cycle = "its dependsOn makes a cycle, by way of " + list(way)
			}
		}
	}
	return verdict
}

// wayTo returns the names along which one object waits for another, or nil.
func (p *Plan) wayTo(goal, from manifest.Ref, seen map[manifest.Ref]bool) []string {
	if from == goal {
		return []string{from.Key.String()}
	} else if seen[from] {
		return nil
	}
	seen[from] = true
	next, _, _ := p.dependenciesOf(from)
	for _, on := range next {
		if on.hasExpression {
			continue
		}
		if way := p.wayTo(goal, on.Ref, seen); way != nil {
			return append([]string{from.Key.String()}, way...)
		}
	}
	return nil
}

// dependenciesOf returns those that a release or a Kustomization has after the change. Unknown says why it may or may not exist, or is "".
func (p *Plan) dependenciesOf(ref manifest.Ref) (all []dependency, exists bool, unknown string) {
	if manifest.IsUnknown(ref.Key.String()) {
		return nil, false, "its name has a variable that is not known"
	}
	var err error
	if ref.Kind == release.Kind {
		var obj *release.HelmRelease
		obj, err = p.release(ref.Key)
		all, exists = dependenciesOfRelease(obj), obj != nil
	} else {
		var k *gitops.Resource
		k, err = p.kustomization(ref.Key)
		isUndefinedRoot := p.isRepository() && p.root.Namespace == "" && ref.Key == bootstrapSource.Key // that is what a root is called
		all, exists = dependenciesOfKustomization(k), k != nil || isUndefinedRoot
	}
	switch {
	case exists:
		return all, true, ""
	case err != nil:
		return nil, false, preview.WhyUnread(err)
	}
	return nil, false, p.whyMayExist(ref.Key.Namespace)
}

// release returns one as the input has it, or else as the store does, or nil.
func (p *Plan) release(key release.Key) (*release.HelmRelease, error) {
	if o := p.applies(refOfRelease(key)); o != nil {
		return o.Release.HelmRelease, nil
	}
	releases, err := p.releasesIn(key.Namespace)
	for _, obj := range releases {
		if obj.Key() == key {
			return obj, nil
		}
	}
	return nil, err
}

// whyMayExist says why a namespace may get an object that neither the input nor the store has, or returns "".
func (p *Plan) whyMayExist(namespace string) string {
	if !p.hasCluster() {
		return p.whyInputIncomplete(namespace)
	}
	for _, key := range sortedKeys(p.coverage) {
		running, _ := p.before.Kustomization(key)
		if running == nil && !p.isComplete(key) {
			return DescribeKustomization(key) + " may apply it"
		}
	}
	return ""
}
