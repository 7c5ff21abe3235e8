package apply

import (
	"cmp"
	"encoding/json"

	"github.com/values-watcher/values-watcher/internal/command/manifest"
	"github.com/values-watcher/values-watcher/internal/command/preview"
	"github.com/values-watcher/values-watcher/internal/command/repository"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// chartFields of a source are those that preview.ChartOrigin has, or that show in a chart's files.
var chartFields = []string{
	"url", "ref", "type", "layerSelector", "endpoint", "bucketName",
	"chart", "version", "sourceRef", "valuesFiles", "ignoreMissingValuesFiles", "reconcileStrategy",
}

// chartSource returns the object that a release names for its chart.
func chartSource(obj *release.HelmRelease) manifest.Ref {
	ref := cmp.Or(obj.Spec.ChartRef, obj.Spec.Chart.Spec.SourceRef)
	return manifest.Ref{Kind: ref.Kind, Key: release.Key{Namespace: cmp.Or(ref.Namespace, obj.Metadata.Namespace), Name: ref.Name}}
}

// objectReader returns the JSON of an object, before or after the change.
type objectReader func(apiVersion string, ref manifest.Ref) (json.RawMessage, error)

// chartOrigin follows a release to the source of its chart, and also returns the objects on that way.
func chartOrigin(obj *release.HelmRelease, read objectReader) (origin preview.ChartOrigin, way []manifest.Ref) {
	template, ref := obj.Spec.Chart.Spec, chartSource(obj)
	way = []manifest.Ref{ref}
	wanted := gitops.SourceSpec{
		Chart: template.Chart, Version: template.Version, ReconcileStrategy: template.ReconcileStrategy,
		ValuesFiles: template.ValuesFiles, IgnoreMissingValuesFiles: template.IgnoreMissingValuesFiles,
	}
	decode := func(ref manifest.Ref) *gitops.Resource {
		var decoded gitops.Resource
		encoded, _ := read(sourceVersion, ref) // it matters only if it is edited, and is noted then
		if err := json.Unmarshal(encoded, &decoded); err != nil {
			return nil
		}
		return &decoded
	}
	found := decode(ref)
	if found != nil {
		origin.AppliedBy = source.AppliedBy(found.Metadata.Labels)
	}
	if ref.Kind == gitops.KindChart && found != nil {
		wanted, ref = found.Spec.SourceSpec, manifest.Ref(found.Spec.SourceRef.In(ref.Key.Namespace))
		way, found = append(way, ref), decode(ref)
	}
	origin.ChartRequest = preview.ChartRequest{Chart: wanted.Chart, Version: wanted.Version, Strategy: wanted.ReconcileStrategy, IgnoreMissingValuesFiles: wanted.IgnoreMissingValuesFiles}
	origin.ValuesFiles, origin.Source = wanted.ValuesFiles, gitops.Ref(ref)
	if found != nil {
		origin.Spec = &found.Spec.SourceSpec
	}
	return origin, way
}

// chartInRepository returns the files of a chart, or nil unless they come from the plan's commit.
func (p *Plan) chartInRepository(origin preview.ChartOrigin) *repository.Chart {
	from := manifest.Ref(origin.Source)
	served := p.servedForChart(from)
	if served.artifact == nil || manifest.IsUnknown(origin.Chart) {
		return nil
	}
	chart := served.artifact.Chart(origin.Chart, origin.ValuesFiles)
	mayBeAnotherRepository := served.assumed && from.Key != p.rootSource().Key
	if chart.Foreign || chart.Absent && mayBeAnotherRepository {
		return nil
	}
	return chart
}

// predictChart covers where a release's chart comes from.
func (p *Plan) predictChart(c *Affected) {
	if c.Before != nil {
		origin, way := chartOrigin(c.Before, p.before.Object)
		if p.isRepository() && p.earlier != nil {
			origin.Files = p.earlier.chartInRepository(origin)
		}
		c.ChartBefore = origin
		p.markRead(way...)
	}
	origin, way := chartOrigin(c.After, p.object)
	origin.Files = p.chartInRepository(origin)
	c.ChartAfter = origin
	p.markRead(way...)
	for _, ref := range way {
		if p.isPruned(ref) {
			c.lack(p.whyPruned(ref) + ", while the release takes its chart from it")
		} else if o := p.objects[ref]; o != nil {
			p.addFindings(c, o)
			p.predictSourceEdit(c, o)
		}
	}
	isNewSource := c.Before == nil || c.ChartBefore.Source != origin.Source
	switch {
	case origin.Files != nil:
		p.predictChartFiles(c)
	case isNewSource && p.isRepository() && origin.Spec == nil:
		c.note("whether %s exists, from which %s takes its chart", origin.Source.Describe(), c.After.Key())
	}
}

// predictSourceEdit notes the edited fields of a chart's source whose effect is not modelled.
func (p *Plan) predictSourceEdit(c *Affected, o *desired) {
	fields, err := p.editedSourceFields(o, c.ChartAfter.Files != nil, chartFields...)
	if err != nil {
		c.noteUnknownSpec("whether %s is edited: %s", o.Describe(), preview.WhyUnread(err))
	} else if len(fields) > 0 {
		c.noteUnknownSpec("what the edited %s of %s does to the chart", list(fields), o.Describe())
	}
}

// predictChartFiles covers a chart that is in the repository.
func (p *Plan) predictChartFiles(c *Affected) {
	was, is := c.ChartBefore.Files, c.ChartAfter.Files
	for _, name := range is.Files {
		p.files[name] = true
	}
	c.ChartAfter.IsNewCommit = p.earlier != nil && p.editsFiles()
	hasOtherFiles := was == nil || was.Digest != is.Digest
	getsNewVersion := c.ChartAfter.FollowsCommits() && c.ChartAfter.IsNewCommit
	c.edited = c.edited || hasOtherFiles || getsNewVersion
	if is.Absent {
		c.Lacks = cmp.Or(c.Lacks, "the repository has no chart at "+text.Name(c.ChartAfter.Chart))
	}
}
