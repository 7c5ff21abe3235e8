package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// chartLink is one step on the way from a release to its chart.
type chartLink struct {
	kind string
	key  release.Key
	// chart and version are what is asked of a repository.
	chart, version string
}

func (l chartLink) String() string { return "the " + text.Name(l.kind) + " " + keyName(l.key) }

// checkChart follows a release that has no chart to the cause. A HelmChart that cannot be created leaves no condition at all.
func (s *subject) checkChart() {
	ready := s.rel.Status.Ready
	waits := ready.FalseBecause(release.ReasonSourceNotReady) || ready.FalseBecause(reasonArtifactFailed)
	if s.cluster.Around == nil || !waits && !s.generationUnseen() {
		return
	}
	own, spec, ref := s.rel.Key.Namespace, s.obj.Spec.Chart.Spec, s.obj.Spec.ChartRef
	link := chartLink{spec.SourceRef.Kind, release.Key{Namespace: cmp.Or(spec.SourceRef.Namespace, own), Name: spec.SourceRef.Name}, spec.Chart, spec.Version}
	if ref.Name != "" {
		link = chartLink{kind: ref.Kind, key: release.Key{Namespace: cmp.Or(ref.Namespace, own), Name: ref.Name}}
	}
	if f := s.followChart(link, waits); f.Summary != "" {
		if f.Code = ChartUnavailable; waits {
			s.quote(&f, s.ready())
		}
		s.add(f)
	}
}

func (s *subject) followChart(link chartLink, waits bool) Finding {
	if !gitops.IsSource(link.kind) {
		return Finding{}
	}
	all, err := s.cluster.Around.ChartSources(link.kind, link.key.Namespace)
	obj := all[link.key]
	if obj == nil {
		s.skipUnless(err, link.String())
		return s.missingChartSource(link, all, all != nil && err == nil)
	}
	if !waits {
		return Finding{}
	}
	if from := obj.Spec.SourceRef; link.kind == gitops.KindChart && from.Kind != gitops.KindChart {
		return s.followChart(chartLink{from.Kind, release.Key{Namespace: link.key.Namespace, Name: from.Name}, obj.Spec.Chart, obj.Spec.Version}, waits)
	}
	ready, message := obj.ready(), s.ready().Message
	switch {
	case ready.Status == "False":
		return Finding{
			Stuck: s.longerThan(s.rel.Status.Ready.Since, patience), Summary: fmt.Sprintf("%s, where its chart comes from, is not Ready: %s", link, text.Name(ready.Reason)),
			Detail: "The command shows why.", Commands: []string{s.commandOn(gitops.GetCommand(link.kind), link.key)},
		}
	case link.kind == "HelmRepository" && obj.Spec.Type != "oci" && (strings.Contains(message, " chart with version matching ") || strings.Contains(message, "no chart name found")):
		return s.notInIndex(link, obj)
	}
	return Finding{}
}

// missingChartSource explains a source that was not found. Absent means that it is known not to exist.
func (s *subject) missingChartSource(link chartLink, all map[release.Key]*FluxSource, absent bool) Finding {
	var elsewhere, beside []string
	for key := range all {
		if key.Name == link.key.Name {
			elsewhere = append(elsewhere, key.Namespace)
		} else if key.Namespace == link.key.Namespace {
			beside = append(beside, key.Name)
		}
	}
	slices.Sort(elsewhere)
	f := Finding{Stuck: true, Detail: "Create it, or correct the reference in spec.chart.spec.sourceRef or spec.chartRef."}
	if link.key.Namespace != s.rel.Key.Namespace {
		namespaces, err := s.cluster.Around.Namespaces()
		if s.skipUnless(err, "whether the namespace of the chart's source exists"); err == nil && !slices.Contains(namespaces, link.key.Namespace) {
			f.Summary = "the namespace " + text.Name(link.key.Namespace) + ", where its chart is to come from, does not exist"
			if near := cmp.Or(text.Nearest(link.key.Namespace, elsewhere), text.Nearest(link.key.Namespace, namespaces)); near != "" {
				f.Summary += "; did you mean " + text.Name(near) + "?"
			}
			return f
		}
	}
	if !absent {
		return Finding{}
	}
	f.Summary = link.String() + ", where its chart is to come from, does not exist"
	if near := text.Nearest(link.key.Name, beside); near != "" {
		f.Summary += "; did you mean " + text.Name(near) + "?"
	} else if len(elsewhere) > 0 {
		f.Summary += "; there is one of that name in " + text.List(elsewhere)
	} else {
		f.Stuck = s.longerThan(s.editedAt(), patience) // it may be applied in a moment
	}
	return f
}

func (s *subject) notInIndex(link chartLink, repository *FluxSource) Finding {
	f := Finding{
		Stuck:   true,
		Summary: fmt.Sprintf("the index of %s has no version %s of the chart %s", link, text.Name(cmp.Or(link.version, "*")), text.Name(link.chart)),
		Detail:  "Either the name or the version is wrong, or it was published after Flux fetched the index.",
	}
	if at := repository.builtAt(); !at.IsZero() {
		f.Detail += " Flux's copy of the index is " + Age(at, s.cluster.Now) + " old."
	}
	verb := "reconcile"
	if f.Detail += " The command fetches it again."; repository.Spec.Suspend {
		verb, f.Detail = "resume", f.Detail+" The repository is suspended, so it resumes that too."
	}
	f.Commands = []string{s.commandOn("flux "+verb+" source helm", link.key)}
	return f
}
