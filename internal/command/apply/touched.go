package apply

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/values-watcher/values-watcher/internal/command/manifest"
	"github.com/values-watcher/values-watcher/internal/command/preview"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// Change is what the input does to one HelmRelease.
type Change struct {
	// Before is nil for a new release. One that is pruned is the same After.
	Before, After *release.Object
	preview.Outlook
}

// Changes returns the releases that the input touches, sorted by namespace and name. It may add to the Notes.
func (p *Plan) Changes() ([]Change, error) {
	edits := p.variableEdits()
	live, listed, err := p.listReleases(edits)
	if err != nil {
		return nil, err
	}
	keys := slices.Collect(maps.Keys(live))
	for _, o := range p.inOrder(release.Kind, "") {
		if live[o.Key] == nil && listed(o.Key.Namespace) && !o.skipped {
			keys = append(keys, o.Key)
		}
	}
	slices.SortFunc(keys, release.CompareKeys)
	var changes []Change
	for _, key := range keys {
		c := Change{Before: live[key], After: live[key]}
		if p.foresee(key, &c, edits) {
			changes = append(changes, c)
		}
	}
	p.noteUnfollowed(edits)
	return changes, nil
}

// namespaces returns those that may have a release which the input touches. Everywhere says why others may too, or is "".
func (p *Plan) namespaces(edits []*variableEdit) (near map[string]bool, everywhere string) {
	near = map[string]bool{}
	appliedBy := func(k *gitops.Object) {
		inventory := k.Inventory()
		if inventory == nil {
			everywhere = "those that " + Name(k.Key()) + " applies"
		}
		for ref := range inventory {
			if ref.Kind == release.Kind || ref.Kind == source.ConfigMap || ref.Kind == source.Secret || ref.Kind == manifest.KindOCIRepository {
				near[ref.Key.Namespace] = true
			}
		}
	}
	if p.whole != nil {
		appliedBy(p.whole)
	}
	for _, edit := range edits {
		appliedBy(edit.kustomization)
	}
	for ref, o := range p.objects {
		switch {
		case o.Kind == manifest.KindOCIRepository && p.editsRepository(o):
			near[ref.Key.Namespace], everywhere = true, "those with the chart of an edited OCIRepository"
		case o.Release != nil || o.Source != nil || len(o.Makes()) > 0:
			near[ref.Key.Namespace] = true
		}
	}
	return near, everywhere
}

// listReleases lists the releases that the input may touch, and says of a namespace whether it has.
func (p *Plan) listReleases(edits []*variableEdit) (live map[release.Key]*release.Object, listed func(string) bool, err error) {
	near, everywhere := p.namespaces(edits)
	live = map[release.Key]*release.Object{}
	list := func(namespace string) error {
		objects, err := p.before.Releases(namespace)
		for _, obj := range objects {
			live[obj.Key()] = obj
		}
		return err
	}
	if p.options.Only {
		p.noteOutside(p.options.Namespace)
		near = map[string]bool{p.options.Namespace: true}
	} else if everywhere != "" {
		if err := list(""); err == nil {
			return live, func(string) bool { return true }, nil
		}
		p.note("the HelmReleases in other namespaces, such as %s: you may not list all", everywhere)
	}
	var refused error
	for _, namespace := range slices.Sorted(maps.Keys(near)) {
		count := len(live)
		if err := list(namespace); apierrors.IsForbidden(err) {
			delete(near, namespace)
			if !p.hasOnlyVariables(namespace) {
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
func (p *Plan) bearsOnReleases(o *applied) bool {
	return o.Release != nil || o.Source != nil && !p.varSources[o.ID()]
}

func (p *Plan) hasOnlyVariables(namespace string) (found bool) {
	for ref, o := range p.objects {
		if ref.Key.Namespace == namespace && p.bearsOnReleases(o) {
			return false
		}
		found = found || ref.Key.Namespace == namespace && o.Source != nil
	}
	return found
}

func (p *Plan) noteOutside(namespace string) {
	for _, ref := range sortedRefs(p.objects) {
		if ref.Key.Namespace != namespace && p.bearsOnReleases(p.objects[ref]) {
			p.note("the input's objects in the namespace %s: --namespace is %s", ref.Key.Namespace, namespace)
		}
	}
}

// mayBeMisplaced reports whether the input's sources are in a namespace only by default, as when -n is forgotten.
func (p *Plan) mayBeMisplaced(namespace string) bool {
	return len(p.inOrder(release.Kind, namespace)) == 0 && slices.ContainsFunc(slices.Collect(maps.Values(p.objects)), func(o *applied) bool {
		return o.Key.Namespace == namespace && o.Metadata.Namespace == "" && p.bearsOnReleases(o)
	})
}

// foresee fills in a change, and reports whether the input touches the release at all.
func (p *Plan) foresee(key release.Key, c *Change, edits []*variableEdit) (touched bool) {
	o := p.objects[manifest.Ref{Kind: release.Kind, Key: key}]
	if o == nil && p.prunesRelease(c.Before) {
		c.Pruned = true
		return true
	}
	if o != nil {
		remark(c, o)
	}
	if o != nil && !o.skipped {
		o.Release.Bound()
		if c.After = releaseOver(c.Before, o.Release); !o.unchanged && o.Release.Unchecked != "" {
			c.NotChecked = append(c.NotChecked, fmt.Sprintf("the spec of the HelmRelease %s: %s", key, o.Release.Unchecked))
			c.SpecUnknown, c.ValuesUnknown = true, o.Release.ValuesUnchecked
		}
	}
	touched = p.foreseeSources(c, o)
	touched = p.foreseeChart(c) || touched
	for _, edit := range edits {
		touched = p.foreseeVariables(c, edit) || touched
	}
	return touched || o != nil
}

// remark passes on to a release what was found of an object that it depends on.
func remark(c *Change, o *applied) {
	c.Refused = cmp.Or(c.Refused, o.refused)
	c.Warnings, c.NotChecked = append(c.Warnings, o.warnings...), append(c.NotChecked, o.doubts...)
}

// foreseeSources covers the sources of a release, whose object is nil unless it is in the input.
func (p *Plan) foreseeSources(c *Change, o *applied) (touched bool) {
	rel := c.After.Release()
	if unlisted := rel.Excess().Unlisted; unlisted != nil {
		for ref := range p.objects {
			touched = touched || ref.Key.Namespace == rel.Key.Namespace && unlisted.MayHave(ref.Kind, ref.Key.Name)
		}
	}
	var leftOut []string
	for i, use := range rel.Uses() {
		if src := p.objects[manifest.RefOf(use.ID)]; src != nil {
			touched = true
			remark(c, src)
		} else if maker := p.makerOf(use.ID); maker != nil {
			touched = true
			remark(c, maker)
		} else if with, pruned := p.prunedWith(use.ID); pruned {
			touched = true
			required := use.Role == source.Values && !rel.ValuesFrom[i].Optional || use.Role == source.KubeConfig
			if message := prunedMessage(with, manifest.RefOf(use.ID)); required {
				c.Lacks = cmp.Or(c.Lacks, message)
			} else {
				c.Warnings = append(c.Warnings, message)
			}
		} else if o != nil && p.mayPrune(use.ID, o) && !slices.Contains(leftOut, use.ID.String()) {
			leftOut = append(leftOut, use.ID.String())
		}
	}
	if len(leftOut) > 0 {
		c.Doubt = fmt.Sprintf("the input leaves out %s, which was applied with the release and may be pruned; "+
			"add it, or pass --kustomization if the input is all that is applied", list(leftOut))
	}
	return touched
}

func prunedMessage(pruned, needed manifest.Ref) string {
	if pruned == needed {
		return fmt.Sprintf("%s is not in the input, so it is pruned while the release reads it", needed)
	}
	return fmt.Sprintf("%s is not in the input, so it is pruned, and with it %s, which the release reads", pruned, needed)
}
