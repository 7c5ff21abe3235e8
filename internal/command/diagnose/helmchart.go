package diagnose

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// judgeHelmChart judges a HelmChart whose source is not known to be wrong.
func judgeHelmChart(s *subject, st, from step) LinkResult {
	chart, repository := st.obj, from.obj
	if st.err != nil {
		return s.unseen(st.Describe(), st.err)
	}
	// helm-controller writes its own HelmChart as it reconciles, so until then the release itself is not up to date.
	if chart != nil && ownChart(s) && chart.Entry(st.Kind).Artifact().Template != s.Rel.Chart.Template {
		chart = nil
	}
	switch {
	case repository != nil && lacksVersion(s, chart, from):
		return chartIsWrong(s, notInIndex(s, chart, from))
	case chart == nil:
		return s.unseen(st.Describe(), text.OutOfReach("there is none for the present spec, until helm-controller next reconciles"))
	case repository == nil:
	case chart.Ready().Status != "True" && shardOf(chart) != shardOf(repository):
		return s.wrong(otherShard(s, chart, from.Ref, shardOf(repository)))
	case mayLackValuesFiles(chart, from):
		s.add(notRebuilt(s, chart, from.Ref))
	}
	j := judgeChartSource(s, st)
	if j.State == Right && lagsRepository(chart, from) {
		return pending(st.Describe() + " has yet to be built from the newest commit")
	}
	return j
}

// lagsRepository reports whether a GitRepository has a commit that its HelmChart is yet to look at.
func lagsRepository(chart *gitops.Resource, from step) bool {
	fromGit := from.Kind == gitops.KindRepository && from.obj != nil
	follows := !chart.Spec.Suspend && chart.Status.SourceRevision != ""
	return fromGit && follows && chart.Status.SourceRevision != from.obj.Status.Artifact.Revision
}

func shardOf(obj *gitops.Resource) string { return obj.Metadata.Labels[release.ShardLabel] }

// builtAt returns when a source's artifact last changed, or zero.
func builtAt(obj *gitops.Resource) time.Time {
	return release.ParseTime(obj.Status.Artifact.LastUpdateTime)
}

// mayLackValuesFiles reports whether a source has changed since a chart that Flux builds only for a new version took its values files from there.
func mayLackValuesFiles(chart *gitops.Resource, from step) bool {
	hasFiles := (from.Kind == gitops.KindRepository || from.Kind == gitops.KindBucket) && len(chart.Spec.ValuesFiles) > 0
	changedSince := !builtAt(chart).IsZero() && builtAt(from.obj).After(builtAt(chart))
	return hasFiles && chart.Spec.ReconcileStrategy != "Revision" && changedSince
}

// lacksVersion reports whether Flux says that a repository's index lacks the chart. A nil chart leaves only the release's message.
func lacksVersion(s *subject, chart *gitops.Resource, from step) bool {
	ready := s.Ready()
	if chart != nil {
		ready = chart.Ready()
	}
	lacks := strings.Contains(ready.Message, " chart with version matching ") || strings.Contains(ready.Message, "no chart name found")
	hasIndex := from.Kind == gitops.KindHelmRepository && from.obj.Spec.Type != "oci"
	return hasIndex && ready.Status == "False" && lacks
}

func notInIndex(s *subject, chart *gitops.Resource, from step) Finding {
	name, version := s.Object.Spec.Chart.Spec.Chart, s.Object.Spec.Chart.Spec.Version
	if chart != nil {
		name, version = chart.Spec.Chart, chart.Spec.Version
	}
	f := Finding{
		Stuck:   true,
		Summary: fmt.Sprintf("the index of %s has no version %s of the chart %s", from.Describe(), text.Name(cmp.Or(version, "*")), text.Name(name)),
		Detail:  "Either the name or the version is wrong, or it was published after Flux fetched the index.",
	}
	if !ownChart(s) {
		f.Summary += ", which the HelmChart " + release.NameOf(s.Rel.Chart.Key) + " asks for"
	}
	if at := builtAt(from.obj); !at.IsZero() {
		f.Detail += " Flux's copy of the index is " + text.Age(at, s.Now) + " old."
	}
	f.Detail += " The command fetches it again."
	f.Commands = []string{s.CommandOn("flux reconcile source helm", from.Key)}
	if from.obj.Spec.Suspend {
		f.Detail, f.Commands = f.Detail+" The repository is suspended, so it resumes that too.", []string{resumeStep(s, from)}
	}
	return f
}

// otherShard explains a HelmChart whose source-controller cannot see its repository.
func otherShard(s *subject, chart *gitops.Resource, from gitops.Ref, theirs string) Finding {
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
		Summary: fmt.Sprintf("its HelmChart, which is not Ready, is in %s, and %s is in %s", name(shardOf(chart)), from.Describe(), name(theirs)),
		Detail: "A source-controller sees only the objects of its own shard, so none can build the chart. " +
			"Give the HelmChart the same label " + release.ShardLabel + " as its repository",
	}
	offerChartPatch(s, &f, chart, "spec.chart.metadata.labels", label)
	return f
}

// notRebuilt warns of an edit that may have been lost. We cannot read the repository to see whether there was one.
func notRebuilt(s *subject, chart *gitops.Resource, from gitops.Ref) Finding {
	f := Finding{
		Code:    ValuesFilesStale,
		Summary: fmt.Sprintf("%s has changed since the chart was built with %s, so any edit of valuesFiles since then is not deployed", from.Describe(), listNames(chart.Spec.ValuesFiles)),
		Detail: "Flux builds the chart again only for a new version in Chart.yaml. " +
			"Raise that with each edit; or, to upgrade with every commit, set reconcileStrategy: Revision",
	}
	offerChartPatch(s, &f, chart, "spec.chart.spec", `{"spec":{"reconcileStrategy":"Revision"}}`)
	return f
}

// offerChartPatch ends a sentence with where a HelmChart is defined, and adds the command that patches it there.
func offerChartPatch(s *subject, f *Finding, chart *gitops.Resource, field, json string) {
	if ownChart(s) {
		f.Detail += ", in the HelmRelease's " + field + "." + untilInGit(s.Rel.AppliedBy)
		f.Commands = []string{s.Patch("helmrelease", s.Rel.Key, `{"spec":{"chart":`+json+`}}`)}
		return
	}
	f.Detail += ", in the HelmChart " + release.NameOf(chart.Key()) + "." + untilInGit(source.AppliedBy(chart.Metadata.Labels))
	f.Commands = []string{s.Patch("helmcharts.source.toolkit.fluxcd.io", chart.Key(), json)}
}
