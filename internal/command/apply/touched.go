package apply

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/values-watcher/values-watcher/internal/command/manifest"
	"github.com/values-watcher/values-watcher/internal/command/preview"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// Affected is what the input does to one HelmRelease.
type Affected struct {
	// Before is nil for a new release. One that is pruned is the same After.
	Before, After *release.HelmRelease
	preview.Outlook

	// mentioned means that the input has the release or something that it reads, and edited that the change touches one of those.
	mentioned, edited bool
}

// Changes returns the releases to report on, sorted by namespace and name, and completes the Notes. Manifests
// are about each release that they mention, and a repository, which mentions all, about those that the change touches.
func (p *Plan) Changes() ([]Affected, error) {
	live, listed, err := p.listReleases()
	if err != nil {
		return nil, err
	}
	keys := sortedKeys(live)
	for _, o := range p.ofKind(release.Kind) {
		if live[o.Key] == nil && listed(o.Key.Namespace) && !o.skipped {
			keys = append(keys, o.Key)
		}
	}
	slices.SortFunc(keys, release.CompareKeys)
	var changes []Affected
	editsCharts := p.isRepository() || slices.ContainsFunc(slices.Concat(sortedRefs(p.objects), sortedRefs(p.gone)), func(ref manifest.Ref) bool { return gitops.IsSource(ref.Kind) })
	for _, key := range keys {
		c := Affected{Before: live[key], After: live[key]}
		p.foresee(manifest.Ref{Kind: release.Kind, Key: key}, &c, editsCharts)
		c.Untouched = !c.edited
		if c.edited || c.mentioned && !p.isRepository() {
			changes = append(changes, c)
		}
	}
	p.account()
	return changes, nil
}

// foresee fills in a change. EditsCharts means that the input may change the chart of a release that it does not have.
func (p *Plan) foresee(ref manifest.Ref, c *Affected, editsCharts bool) {
	for _, part := range partsOf(c.Before) {
		p.read[part] = true
	}
	o := p.objects[ref]
	if p.isGone(ref) && c.Before != nil {
		p.foreseePruned(ref, c)
		return
	}
	if o != nil {
		p.remark(c, o)
	}
	if o != nil && !o.skipped {
		o.Release.Bound()
		c.After = p.releaseOver(c.Before, o.Release)
		p.foreseeSpec(c, o)
	}
	p.foreseeSources(c, o)
	if editsCharts || o != nil && !o.unchanged {
		p.foreseeChart(c)
	}
	p.foreseeReach(c, ref)
	if target := (manifest.Ref{Kind: manifest.KindNamespace, Key: release.Key{Name: cmp.Or(c.After.Spec.TargetNamespace, ref.Key.Namespace)}}); p.isGone(target) {
		c.edited, c.Lacks = true, cmp.Or(c.Lacks, p.whyGone(target)+", with the objects of the release")
	}
	if _, moves := p.moved[ref]; moves {
		c.edited, c.Doubt = true, "Flux may uninstall it and install it again: "+p.whyMoved(ref)
	}
	verdict := p.judgeDependencies(ref, dependenciesOfRelease(c.Before), dependenciesOfRelease(c.After))
	c.Lacks, c.Refused = cmp.Or(c.Lacks, verdict.lacks), cmp.Or(c.Refused, verdict.cycle)
	c.edited = c.edited || verdict != dependencyVerdict{}
	if verdict.doubt != "" {
		c.NotChecked = append(c.NotChecked, verdict.doubt)
	}
}

func (p *Plan) foreseePruned(ref manifest.Ref, c *Affected) {
	why := p.gone[ref]
	c.edited, c.Pruned = true, "it is not in the input, so it is pruned"
	if why.with != ref {
		c.Pruned = "it is pruned with " + why.with.Describe()
	}
	c.WithNamespace = why.with.Kind == manifest.KindNamespace
	if k, _ := p.kustomization(why.by); k != nil && k.Spec.Suspend {
		c.Warnings = append(c.Warnings, Name(why.by)+" is suspended, and prunes when it is resumed")
	}
}

// partsOf returns the objects that a release reads. It may be nil.
func partsOf(obj *release.HelmRelease) (parts []manifest.Ref) {
	if obj == nil {
		return nil
	}
	for _, use := range obj.Release().Uses() {
		parts = append(parts, manifest.RefOf(use.ID))
	}
	return append(parts, chartSource(obj))
}

// remark passes on to a release what was found of an object that it depends on.
func (p *Plan) remark(c *Affected, o *applied) {
	c.mentioned, c.Refused = true, cmp.Or(c.Refused, o.refused)
	c.Warnings, c.NotChecked = append(c.Warnings, o.warnings...), append(c.NotChecked, o.doubts...)
	c.edited = c.edited || o.refused != "" || len(o.warnings) > 0
	if o.Release != nil && len(o.others) > 0 {
		c.Warnings = append(c.Warnings, fmt.Sprintf("%s and %s both apply it", Name(o.others[0]), Name(o.owner.key)))
	}
	old := p.earlierObject(o.Ref)
	switch {
	case o.unchanged || o.skipped:
		c.AsBefore = append(c.AsBefore, o.doubts...)
		return
	case old != nil && old.hidden == o.hidden:
		c.AsBefore = append(c.AsBefore, old.doubts...)
	case p.editsUnknownVariable(o):
		c.SpecUnknown = true
		c.NotChecked = append(c.NotChecked, fmt.Sprintf("a variable in %s, whose value is not known and may be edited", o.Ref))
	}
	c.edited, c.Refused = true, cmp.Or(c.Refused, p.refused[o.owner.key])
	if k := p.variablesOf(o.owner).kustomization; k != nil && k.Spec.Suspend {
		c.Warnings = append(c.Warnings, Name(k.Key())+" is suspended, and applies the change when it is resumed")
	}
}

// idleReleaseFields of a HelmRelease are modelled, or say how Flux acts and never whether or where. Each stands for all below it.
var idleReleaseFields = regexp.MustCompile(`^((install|upgrade|rollback|uninstall|test|driftDetection|waitStrategy|chartRef)\.|healthCheckExprs|postRenderStrategy|` +
	`chart\.spec\.(sourceRef\.|reconcileStrategy|ignoreMissingValuesFiles|verify\.provider))`)

func fieldsOf(obj *release.HelmRelease) map[string]uint64 { return obj.Release().Rendering.Fields() }

// foreseeSpec covers the manifest of the release itself.
func (p *Plan) foreseeSpec(c *Affected, o *applied) {
	if o.unchanged {
		return
	}
	if o.Release.Unchecked != "" {
		c.NotChecked = append(c.NotChecked, fmt.Sprintf("the spec of the HelmRelease %s: %s", o.Key, o.Release.Unchecked))
		c.SpecUnknown, c.ValuesUnknown = true, o.Release.ValuesUnchecked
	}
	var was manifest.Metadata
	if c.Before != nil {
		was.Labels, was.Annotations = c.Before.Metadata.Labels, c.Before.Metadata.Annotations
	}
	problems := func(m manifest.Metadata) []release.BadSetting {
		return release.ParsePolicy(o.Key.Namespace, m.Labels, m.Annotations).Problems
	}
	if found := newProblems(was, o.Metadata, problems); len(found) > 0 {
		c.Refused = cmp.Or(c.Refused, found[0])
	}
	if c.Before == nil {
		return
	}
	before, after := fieldsOf(c.Before), fieldsOf(c.After)
	either := maps.Clone(before)
	maps.Copy(either, after)
	maps.DeleteFunc(either, func(field string, _ uint64) bool {
		return before[field] == after[field] || idleReleaseFields.MatchString(field)
	})
	if len(either) > 0 {
		c.Unmodelled = true
		c.NotChecked = append(c.NotChecked, fmt.Sprintf("what the edited %s of the HelmRelease %s does", list(slices.Sorted(maps.Keys(either))), o.Key))
	}
}

// foreseeSources covers the sources of a release, whose object is nil unless it is in the input.
func (p *Plan) foreseeSources(c *Affected, o *applied) {
	rel := c.After.Release()
	if unlisted := rel.Excess().Unlisted; unlisted != nil {
		c.edited = c.edited || slices.ContainsFunc(p.edits(), func(ref manifest.Ref) bool {
			return ref.Key.Namespace == rel.Key.Namespace && unlisted.MayHave(ref.Kind, ref.Key.Name)
		})
	}
	var leftOut []string
	for i, use := range rel.Uses() {
		ref := manifest.RefOf(use.ID)
		p.read[ref] = true
		src := cmp.Or(p.objects[ref], p.makerOf(use.ID))
		isRequired := use.Role == source.Values && !rel.ValuesFrom[i].Optional || use.Role == source.KubeConfig
		switch {
		case p.isGone(ref) && isRequired:
			c.edited, c.Lacks = true, cmp.Or(c.Lacks, p.whyGone(ref)+", while the release reads it")
		case p.isGone(ref):
			c.edited, c.Warnings = true, append(c.Warnings, p.whyGone(ref)+", while the release reads it")
		case src != nil:
			p.remark(c, src)
			if use.Role == source.KubeConfig && p.isEdited(src.Ref) && c.Before != nil {
				c.Unmodelled, c.NotChecked = true, append(c.NotChecked, fmt.Sprintf("which cluster the edited %s leads %s to", src.Ref, rel.Key))
			}
		case o != nil && p.mayBePruned(use.ID, o) && !slices.Contains(leftOut, use.ID.String()):
			leftOut = append(leftOut, use.ID.String())
		}
	}
	if len(leftOut) > 0 {
		c.edited, c.Doubt = true, fmt.Sprintf("the input leaves out %s, which was applied with the release and may be pruned; "+
			"add it, or pass --kustomization if the input is all that is applied", list(leftOut))
	}
}

// foreseeReach covers the parts of a release that the input lacks, and whose Kustomization the change reaches.
func (p *Plan) foreseeReach(c *Affected, ref manifest.Ref) {
	if o := p.objects[ref]; o != nil && c.Before == nil && p.base != nil {
		if old := p.base.contents[o.owner.key]; old != nil && !old.listed && p.isRepository() {
			c.Doubt = fmt.Sprintf("it may not be new: what %s applied before the change is not known", Name(o.owner.key))
		}
	}
	if len(p.reached) == 0 {
		return
	}
	for _, part := range append(partsOf(c.After), ref) {
		if by := p.ownerBefore(part, c.After); p.objects[part] == nil && p.reached[by] != "" {
			c.edited, c.SpecUnknown = true, true
			c.NotChecked = append(c.NotChecked, fmt.Sprintf("what %s applies: %s", Name(by), p.reached[by]))
		}
	}
}

// ownerBefore returns the Kustomization that has applied a part of a release, or zero.
func (p *Plan) ownerBefore(part manifest.Ref, of *release.HelmRelease) release.Key {
	if p.base != nil {
		return cmp.Or(p.base.objects[part], &applied{}).owner.key
	}
	carried := of.Metadata.Labels
	if part.Kind != release.Kind {
		live, _ := p.live(sourceVersion, part) // one that is unread leaves the release unknown anyway
		carried = cmp.Or(live, &liveObject{}).Metadata.Labels
	}
	return *cmp.Or(source.AppliedBy(carried), &release.Key{})
}
