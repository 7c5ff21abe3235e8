package apply

import (
	"cmp"
	"fmt"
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

// lack records that an object which the release needs is gone. The first reason stays.
func (c *Affected) lack(why string) { c.edited, c.Lacks = true, cmp.Or(c.Lacks, why) }

// note records something that was not checked.
func (c *Affected) note(format string, args ...any) {
	c.NotChecked = append(c.NotChecked, fmt.Sprintf(format, args...))
}

// noteUnknownSpec is note for a part of the change that Before and After do not show.
func (c *Affected) noteUnknownSpec(format string, args ...any) {
	c.SpecUnknown = true
	c.note(format, args...)
}

// Changes returns the releases to report on, sorted by namespace and name, and completes the Notes. Manifests
// are about each release that they mention, and a repository, which mentions all, about those that the change touches.
func (p *Plan) Changes() ([]Affected, error) {
	live, isListed, err := p.listReleases()
	if err != nil {
		return nil, err
	}
	all := map[release.Key]*Affected{}
	for _, o := range p.ofKind(release.Kind) {
		if isListed(o.Key.Namespace) && !o.skipped {
			all[o.Key] = &Affected{}
		}
	}
	for _, obj := range live {
		all[obj.Key()] = &Affected{Before: obj, After: obj}
	}
	isSource := func(ref manifest.Ref) bool { return gitops.IsSource(ref.Kind) }
	editsCharts := p.isRepository() || slices.ContainsFunc(slices.Concat(sortedRefs(p.objects), sortedRefs(p.pruned)), isSource)
	var changes []Affected
	for _, key := range sortedKeys(all) {
		c := all[key]
		p.predict(refOfRelease(key), c, editsCharts)
		c.Untouched = !c.edited
		if c.edited || c.mentioned && !p.isRepository() {
			changes = append(changes, *c)
		}
	}
	p.account()
	return changes, nil
}

// predict fills in what the input does to a release. EditsCharts means that the input may change the chart of a release that it does not have.
func (p *Plan) predict(ref manifest.Ref, c *Affected, editsCharts bool) {
	p.markRead(partsOf(c.Before)...)
	o := p.objects[ref]
	if p.isPruned(ref) && c.Before != nil {
		p.predictPruned(ref, c)
		return
	}
	if o != nil {
		p.addFindings(c, o)
	}
	if o != nil && !o.skipped {
		o.Release.Bound()
		c.After = p.releaseOver(c.Before, o.Release)
		p.predictSpec(c, o)
	}
	p.predictSources(c, o)
	if editsCharts || o != nil && !o.unchanged {
		p.predictChart(c)
	}
	p.predictReach(c, ref)
	target := refOfNamespace(c.After.TargetNamespace())
	if p.isPruned(target) {
		c.lack(p.whyPruned(target) + ", with the objects of the release")
	}
	if _, moves := p.moved[ref]; moves {
		c.edited, c.Doubt = true, "Flux may uninstall it and install it again: "+p.whyMoved(ref)
	}
	verdict := p.judgeDependencies(ref, dependenciesOfRelease(c.Before), dependenciesOfRelease(c.After))
	c.Lacks, c.Refused = cmp.Or(c.Lacks, verdict.missing), cmp.Or(c.Refused, verdict.cycle)
	c.edited = c.edited || verdict != dependencyVerdict{}
	if verdict.notChecked != "" {
		c.note("%s", verdict.notChecked)
	}
}

func (p *Plan) predictPruned(ref manifest.Ref, c *Affected) {
	why := p.pruned[ref]
	c.edited, c.Pruned = true, "it is not in the input, so it is pruned"
	if why.with != ref {
		c.Pruned = "it is pruned with " + why.with.Describe()
	}
	c.WithNamespace = why.with.Kind == manifest.KindNamespace
	if k, _ := p.kustomization(why.by); k != nil && k.Spec.Suspend {
		c.Warnings = append(c.Warnings, DescribeKustomization(why.by)+" is suspended, and prunes when it is resumed")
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

// addFindings passes on to a release what was found of an object that it depends on.
func (p *Plan) addFindings(c *Affected, o *desired) {
	c.mentioned, c.Refused = true, cmp.Or(c.Refused, o.refused)
	c.Warnings, c.NotChecked = append(c.Warnings, o.warnings...), append(c.NotChecked, o.variableNotes...)
	c.edited = c.edited || o.refused != "" || len(o.warnings) > 0
	if o.Release != nil && len(o.others) > 0 {
		c.Warnings = append(c.Warnings, fmt.Sprintf("%s and %s both apply it", DescribeKustomization(o.others[0]), DescribeKustomization(o.owner.key)))
	}
	old := p.earlierObject(o.Ref)
	switch {
	case o.unchanged || o.skipped:
		c.Harmless = append(c.Harmless, o.variableNotes...)
		return
	case old != nil && old.unknownHash == o.unknownHash:
		c.Harmless = append(c.Harmless, old.variableNotes...)
	case p.editsUnknownVariable(o):
		c.noteUnknownSpec("a variable in %s, whose value is not known and may be edited", o.Ref)
	}
	c.edited, c.Refused = true, cmp.Or(c.Refused, p.refused[o.owner.key])
	if k := p.variablesOf(o.owner).kustomization; k != nil && k.Spec.Suspend {
		c.Warnings = append(c.Warnings, DescribeKustomization(k.Key())+" is suspended, and applies the change when it is resumed")
	}
}

// knownReleaseFields of a HelmRelease are modelled, or say how Flux acts and never whether or where. Each stands for all below it.
var knownReleaseFields = regexp.MustCompile(`^((install|upgrade|rollback|uninstall|test|driftDetection|waitStrategy|chartRef)\.|healthCheckExprs|postRenderStrategy|` +
	`chart\.spec\.(sourceRef\.|reconcileStrategy|ignoreMissingValuesFiles|verify\.provider))`)

func fieldsOf(obj *release.HelmRelease) map[string]uint64 { return obj.Release().Rendering.Fields() }

// predictSpec covers the manifest of the release itself.
func (p *Plan) predictSpec(c *Affected, o *desired) {
	if o.unchanged {
		return
	}
	if o.Release.Unchecked != "" {
		c.noteUnknownSpec("the spec of the HelmRelease %s: %s", o.Key, o.Release.Unchecked)
		c.ValuesUnknown = o.Release.ValuesUnchecked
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
	unmodelled := slices.DeleteFunc(keysOfEither(before, after), func(field string) bool {
		return before[field] == after[field] || knownReleaseFields.MatchString(field)
	})
	if len(unmodelled) > 0 {
		c.Unmodelled = true
		c.note("what the edited %s of the HelmRelease %s does", list(unmodelled), o.Key)
	}
}

// predictSources covers the sources of a release, whose object is nil unless it is in the input.
func (p *Plan) predictSources(c *Affected, o *desired) {
	rel := c.After.Release()
	if unlisted := rel.Excess().Unlisted; unlisted != nil {
		c.edited = c.edited || slices.ContainsFunc(p.edits(), func(ref manifest.Ref) bool {
			return ref.Key.Namespace == rel.Key.Namespace && unlisted.MayHave(ref.Kind, ref.Key.Name)
		})
	}
	var leftOut []string
	for i, use := range rel.Uses() {
		ref := manifest.RefOf(use.ID)
		p.markRead(ref)
		src := cmp.Or(p.objects[ref], p.makerOf(use.ID))
		isRequired := use.Role == source.Values && !rel.ValuesFrom[i].Optional || use.Role == source.KubeConfig
		switch {
		case p.isPruned(ref) && isRequired:
			c.lack(p.whyPruned(ref) + ", while the release reads it")
		case p.isPruned(ref):
			c.edited, c.Warnings = true, append(c.Warnings, p.whyPruned(ref)+", while the release reads it")
		case src != nil:
			p.addFindings(c, src)
			if use.Role == source.KubeConfig && p.isEdited(src.Ref) && c.Before != nil {
				c.Unmodelled = true
				c.note("which cluster the edited %s leads %s to", src.Ref, rel.Key)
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

// predictReach covers the parts of a release that the input lacks, and whose Kustomization the change reaches.
func (p *Plan) predictReach(c *Affected, ref manifest.Ref) {
	if c.Before == nil && p.base != nil && p.isRepository() {
		by := p.objects[ref].owner.key
		if old := p.base.coverage[by]; old != nil && !old.hasObjects {
			c.Doubt = fmt.Sprintf("it may not be new: what %s applied before the change is not known", DescribeKustomization(by))
		}
	}
	if len(p.reached) == 0 {
		return
	}
	for _, part := range append(partsOf(c.After), ref) {
		by := p.ownerBefore(part, c.After)
		if p.objects[part] == nil && p.reached[by] != "" {
			c.edited = true
			c.noteUnknownSpec("what %s applies: %s", DescribeKustomization(by), p.reached[by])
		}
	}
}

// ownerBefore returns the Kustomization that has applied a part of a release, or zero.
func (p *Plan) ownerBefore(part manifest.Ref, of *release.HelmRelease) release.Key {
	switch {
	case p.base != nil:
		return cmp.Or(p.base.objects[part], &desired{}).owner.key
	case part.Kind == release.Kind:
		return ownerIn(of.Metadata.Labels)
	}
	return p.liveOwner(sourceVersion, part)
}
