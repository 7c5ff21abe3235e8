package diagnose

import (
	"fmt"
	"slices"

	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// helmChart returns the HelmChart that builds the release's chart. Own means that helm-controller makes it, from spec.chart.
func (s *subject) helmChart() (ref gitops.Ref, own bool) {
	key := s.rel.Key
	if named := s.obj.Spec.ChartRef; named.Name != "" {
		return fluxRef(named).in(key.Namespace), false
	}
	return fluxRef{gitops.KindChart, key.Namespace + "-" + key.Name, s.obj.Spec.Chart.Spec.SourceRef.Namespace}.in(key.Namespace), true
}

// lookAtChart finds why a HelmChart does not follow its repository.
func (s *subject) lookAtChart() look {
	ref, _ := s.helmChart()
	if ref.Kind != gitops.KindChart {
		return look{}
	}
	chart, err := s.cluster.Trail.FluxSource(ref)
	if err != nil {
		return unread(refName(ref), err)
	} else if chart == nil {
		return look{}
	}
	from := chart.Spec.SourceRef.in(ref.Key.Namespace)
	repository, err := s.cluster.Trail.FluxSource(from)
	switch {
	case err != nil:
		return unread(refName(from), err)
	case repository == nil:
		return look{}
	case chart.ready().Status != "True" && chart.shard() != repository.shard():
		return found(s.otherShard(chart, from, repository.shard()))
	case slices.Contains([]string{gitops.KindRepository, "Bucket"}, from.Kind) && len(chart.Spec.ValuesFiles) > 0 &&
		chart.Spec.ReconcileStrategy != "Revision" && !chart.builtAt().IsZero() && repository.builtAt().After(chart.builtAt()):
		return found(s.notRebuilt(chart, from))
	}
	return look{}
}

// otherShard explains a HelmChart whose source-controller cannot see its repository.
func (s *subject) otherShard(chart *FluxSource, from gitops.Ref, theirs string) Finding {
	name := func(shard string) string {
		if shard == "" {
			return "no shard"
		}
		return "the shard " + text.Name(shard)
	}
	label := fmt.Sprintf(`{"metadata":{"labels":{%q:%q}}}`, release.ShardLabel, theirs)
	if theirs == "" {
		label = fmt.Sprintf(`{"metadata":{"labels":{%q:null}}}`, release.ShardLabel)
	}
	f := Finding{
		Code: ChartUnavailable, Stuck: true,
		Summary: fmt.Sprintf("its HelmChart, which is not Ready, is in %s, and %s is in %s", name(chart.shard()), refName(from), name(theirs)),
		Detail: "A source-controller sees only the objects of its own shard, so none can build the chart. " +
			"Give the HelmChart the same label " + release.ShardLabel + " as its repository",
	}
	s.offerChartPatch(&f, chart, "spec.chart.metadata.labels", label)
	return f
}

// notRebuilt warns of an edit that may have been lost. We cannot read the repository to see whether there was one.
func (s *subject) notRebuilt(chart *FluxSource, from gitops.Ref) Finding {
	files := make([]string, len(chart.Spec.ValuesFiles))
	for i, file := range chart.Spec.ValuesFiles {
		files[i] = text.Name(file)
	}
	f := Finding{
		Code:    ValuesFilesStale,
		Summary: fmt.Sprintf("%s has changed since the chart was built with %s, so any edit of valuesFiles since then is not deployed", refName(from), text.List(files)),
		Detail: "Flux builds the chart again only for a new version in Chart.yaml. " +
			"Raise that with each edit; or, to upgrade with every commit, set reconcileStrategy: Revision",
	}
	s.offerChartPatch(&f, chart, "spec.chart.spec", `{"spec":{"reconcileStrategy":"Revision"}}`)
	return f
}

// offerChartPatch ends a sentence with where a HelmChart is defined, and adds the command that patches it there.
func (s *subject) offerChartPatch(f *Finding, chart *FluxSource, field, json string) {
	if _, own := s.helmChart(); own {
		f.Detail += ", in the HelmRelease's " + field + "." + untilInGit(s.rel.AppliedBy)
		f.Commands = []string{s.patch("helmrelease", s.rel.Key, `{"spec":{"chart":`+json+`}}`)}
		return
	}
	f.Detail += ", in the HelmChart " + keyName(chart.Metadata.key()) + "." + untilInGit(source.AppliedBy(chart.Metadata.Labels))
	f.Commands = []string{s.patch("helmcharts.source.toolkit.fluxcd.io", chart.Metadata.key(), json)}
}
