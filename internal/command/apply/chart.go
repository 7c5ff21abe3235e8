package apply

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/values-watcher/values-watcher/internal/command/manifest"
	"github.com/values-watcher/values-watcher/internal/command/preview"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

var (
	// idleSourceFields of a source say when it fetches, and never what.
	idleSourceFields = []string{"interval", "timeout"}
	// chartFields are those that preview.ChartOrigin has, or that show in a chart's files.
	chartFields = []string{
		"url", "ref", "type", "layerSelector", "endpoint", "bucketName",
		"chart", "version", "sourceRef", "valuesFiles", "ignoreMissingValuesFiles", "reconcileStrategy",
	}
)

// chartSource returns the object that a release names for its chart.
func chartSource(obj *release.HelmRelease) manifest.Ref {
	ref := cmp.Or(obj.Spec.ChartRef, obj.Spec.Chart.Spec.SourceRef)
	return manifest.Ref{Kind: ref.Kind, Key: release.Key{Namespace: cmp.Or(ref.Namespace, obj.Metadata.Namespace), Name: ref.Name}}
}

type objectReader func(apiVersion string, ref manifest.Ref) (json.RawMessage, error)

// chartOrigin follows a release to the source of its chart, and also returns the objects on that way. The plan has the files, and may be nil.
func chartOrigin(obj *release.HelmRelease, read objectReader, files *Plan) (origin preview.ChartOrigin, way []manifest.Ref) {
	template, ref := obj.Spec.Chart.Spec, chartSource(obj)
	origin.ChartRequest = preview.ChartRequest{Chart: template.Chart, Version: template.Version, Strategy: template.ReconcileStrategy, IgnoreMissingValuesFiles: template.IgnoreMissingValuesFiles}
	origin.ValuesFiles, way = template.ValuesFiles, []manifest.Ref{ref}
	decode := func(ref manifest.Ref) *gitops.Resource {
		var decoded gitops.Resource
		encoded, _ := read(sourceVersion, ref) // it matters only if it is edited, and is noted then
		if json.Unmarshal(encoded, &decoded) != nil {
			return nil
		}
		return &decoded
	}
	found := decode(ref)
	if found != nil {
		origin.AppliedBy = source.AppliedBy(found.Metadata.Labels)
	}
	if ref.Kind == gitops.KindChart && found != nil {
		spec := found.Spec
		origin.ChartRequest = preview.ChartRequest{Chart: spec.Chart, Version: spec.Version, Strategy: spec.ReconcileStrategy, IgnoreMissingValuesFiles: spec.IgnoreMissingValuesFiles}
		ref = manifest.Ref(spec.SourceRef.In(ref.Key.Namespace))
		origin.ValuesFiles, way, found = spec.ValuesFiles, append(way, ref), decode(ref)
	}
	origin.Source = gitops.Ref(ref)
	if found != nil {
		origin.Spec = &found.Spec.SourceSpec
	}
	if files == nil {
		return origin, way
	}
	if artifact := files.artifactOfChart(ref); artifact != nil && !manifest.IsUnknown(origin.Chart) {
		chart := artifact.Chart(origin.Chart, origin.ValuesFiles)
		if isElsewhere := chart.Foreign || chart.Absent && files.served(ref).assumed && ref.Key != files.rootSource().Key; !isElsewhere {
			origin.Files = chart
		}
	}
	return origin, way
}

// foreseeChart covers where a release's chart comes from.
func (p *Plan) foreseeChart(c *Affected) {
	origin, way := chartOrigin(c.After, p.object, p)
	c.ChartAfter = origin
	if c.Before != nil {
		var wayBefore []manifest.Ref
		c.ChartBefore, wayBefore = chartOrigin(c.Before, p.before.Object, p.filesBefore())
		for _, ref := range wayBefore {
			p.read[ref] = true
		}
	}
	for _, ref := range way {
		p.read[ref] = true
		if p.isGone(ref) {
			c.edited, c.Lacks = true, cmp.Or(c.Lacks, p.whyGone(ref)+", while the release takes its chart from it")
		} else if o := p.objects[ref]; o != nil {
			p.remark(c, o)
			p.foreseeSourceEdit(c, o)
		}
	}
	isNewSource := c.Before == nil || c.ChartBefore.Source != origin.Source
	if isNewSource && p.isRepository() && origin.Spec == nil && origin.Files == nil {
		c.NotChecked = append(c.NotChecked, fmt.Sprintf("whether %s exists, from which %s takes its chart", origin.Source.Describe(), c.After.Key()))
	}
	if origin.Files != nil {
		p.foreseeChartFiles(c)
	}
}

// filesBefore returns the plan that has the files of the repository before the change, or nil.
func (p *Plan) filesBefore() *Plan {
	if p.isRepository() {
		return p.earlier
	}
	return nil
}

// foreseeSourceEdit notes the edited fields of a chart's source whose effect is not modelled.
func (p *Plan) foreseeSourceEdit(c *Affected, o *applied) {
	if o.unchanged || o.skipped {
		return
	}
	was, err := p.before.Object(o.APIVersion, o.Ref)
	if err != nil {
		c.SpecUnknown, c.NotChecked = true, append(c.NotChecked, fmt.Sprintf("whether %s is edited: %s", o.Describe(), preview.WhyUnread(err)))
		return
	} else if was == nil {
		return
	}
	known := slices.Concat(idleSourceFields, chartFields)
	if c.ChartAfter.Files != nil {
		known = append(known, "ignore", "sparseCheckout")
	}
	if fields := editedFields(was, o.JSON, known...); len(fields) > 0 {
		c.SpecUnknown, c.NotChecked = true, append(c.NotChecked, fmt.Sprintf("what the edited %s of %s does to the chart", list(fields), o.Describe()))
	}
}

// foreseeChartFiles covers a chart that is in the repository.
func (p *Plan) foreseeChartFiles(c *Affected) {
	was, is := c.ChartBefore.Files, c.ChartAfter.Files
	for _, name := range is.Files {
		p.files[name] = true
	}
	c.ChartAfter.IsNewCommit = p.earlier != nil && p.editsFiles()
	c.edited = c.edited || was == nil || was.Digest != is.Digest || c.ChartAfter.FollowsCommits() && c.ChartAfter.IsNewCommit
	if is.Absent {
		c.Lacks = cmp.Or(c.Lacks, "the repository has no chart at "+text.Name(c.ChartAfter.Chart))
	}
}
