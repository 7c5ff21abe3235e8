package diagnose

import (
	"cmp"
	"maps"
	"slices"

	"github.com/fluxcd/pkg/apis/meta"

	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// ownChart reports whether helm-controller makes the release's HelmChart, from spec.chart.
func ownChart(s *subject) bool { return s.Object.Spec.ChartRef.Name == "" }

// chartObjects returns the object that holds the release's chart and, if that is a HelmChart, the source that it is built from.
func chartObjects(s *subject) []gitops.Ref {
	ref := gitops.Ref{Kind: s.Rel.Chart.Kind, Key: s.Rel.Chart.Key}
	from := s.Object.Spec.Chart.Spec.SourceRef
	switch {
	case ref.Kind == "":
		return nil
	case ownChart(s):
		return []gitops.Ref{ref, gitops.Reference{Kind: from.Kind, Name: from.Name}.In(ref.Key.Namespace)}
	}
	chart, _ := s.cluster.Object("", ref) // judgeChart tells of an error
	if chart != nil && ref.Kind == gitops.KindChart {
		return []gitops.Ref{ref, chart.Source()}
	}
	return []gitops.Ref{ref}
}

// judgeChart asks whether each object that the chart comes through is Ready. Flux keeps a release Ready when one of them fails later.
func judgeChart(s *subject) LinkResult {
	s.newChart = hasNewChart(s)
	return s.chart()
}

// checkAwaitedChart makes status, which skips this link, look at the chart of a release that waits for one. A HelmChart that cannot be created leaves no condition at all.
func checkAwaitedChart(s *subject) {
	switch {
	case waitsForChart(s):
		s.chart()
	case s.GenerationUnseen() && s.Rel.Chart.Kind != "":
		refs := chartObjects(s)
		if from := readChartObject(s, refs[len(refs)-1]); from.obj == nil {
			judgeChartSource(s, from)
		}
	}
}

func waitsForChart(s *subject) bool {
	ready := s.Rel.Status.Ready
	return ready.FalseBecause(release.ReasonSourceNotReady) || ready.FalseBecause(meta.ArtifactFailedReason)
}

func readChartObject(s *subject, ref gitops.Ref) step {
	obj, err := s.cluster.Object("", ref)
	return step{Ref: ref, role: "its chart comes from", obj: obj, err: err}
}

func followChart(s *subject) LinkResult {
	var steps []step
	for _, ref := range chartObjects(s) {
		steps = append(steps, readChartObject(s, ref))
	}
	switch len(steps) {
	case 0:
		return s.unseen("its chart", text.OutOfReach("the release names none"))
	case 1:
		return judgeChartSource(s, steps[0])
	}
	j := judgeChartSource(s, steps[1])
	if j.State == Wrong { // that is the cause of whatever the HelmChart says
		return j
	}
	return worst(j, judgeHelmChart(s, steps[0], steps[1]))
}

func judgeChartSource(s *subject, st step) LinkResult {
	switch {
	case st.err != nil && !lacksNamespace(s, st.Key.Namespace):
		return s.unseen(st.Describe(), st.err)
	case st.obj == nil:
		return chartIsWrong(s, missingChartSource(s, st.Ref))
	case st.Kind == gitops.KindHelmRepository && st.obj.Spec.Type == "oci": // it is only an address, and has no status
		return right(st.Describe() + " exists")
	}
	return judgeStanding(s, st, ChartUnavailable, "Until that ends, no new chart reaches the release, even if it stays Ready with the one that it has.")
}

// chartIsWrong adds a finding about the chart, with Flux's message if the release waits for it.
func chartIsWrong(s *subject, f Finding) LinkResult {
	f.Code = ChartUnavailable
	if waitsForChart(s) {
		s.quote(&f, s.Ready())
	}
	return s.wrong(f)
}

// lacksNamespace reports whether a namespace is known not to exist.
func lacksNamespace(s *subject, name string) bool {
	if name == s.Rel.Key.Namespace {
		return false
	}
	all, err := s.cluster.Namespaces()
	return err == nil && all[name] == nil
}

// missingChartSource looks for a source that does not exist where everyday slips put it.
func missingChartSource(s *subject, ref gitops.Ref) Finding {
	names, _ := s.cluster.NamesOf(ref.Kind, ref.Key.Namespace) // only for a hint
	var elsewhere []string
	for _, namespace := range slices.Sorted(maps.Keys(names)) {
		if slices.Contains(names[namespace], ref.Key.Name) {
			elsewhere = append(elsewhere, namespace)
		}
	}
	f := Finding{Stuck: true, Detail: "Create it, or correct the reference in spec.chart.spec.sourceRef or spec.chartRef."}
	namespace := ref.Key.Namespace
	if lacksNamespace(s, namespace) {
		all, _ := s.cluster.Namespaces()
		f.Summary = "the namespace " + text.Name(namespace) + ", where its chart is to come from, does not exist"
		if near := cmp.Or(text.Nearest(namespace, elsewhere), text.Nearest(namespace, slices.Sorted(maps.Keys(all)))); near != "" {
			f.Summary += "; did you mean " + text.Name(near) + "?"
		}
		return f
	}
	f.Summary = ref.Describe() + ", where its chart is to come from, does not exist"
	if near := text.Nearest(ref.Key.Name, names[namespace]); near != "" {
		f.Summary += "; did you mean " + text.Name(near) + "?"
	} else if len(elsewhere) > 0 {
		f.Summary += "; there is one of that name in " + text.List(elsewhere)
	} else {
		f.Stuck = s.Rel.Status.Ready.True() || s.longerThan(s.EditedAt(), patience) // that of a new release may be applied in a moment
	}
	return f
}

// hasNewChart reports whether the chart's object holds another chart than Flux has last attempted.
func hasNewChart(s *subject) bool {
	obj, _ := s.cluster.Object("", gitops.Ref{Kind: s.Rel.Chart.Kind, Key: s.Rel.Chart.Key}) // judgeChart tells of an error
	if obj == nil {
		return false
	}
	chart := s.Rel.Chart.ArtifactFrom(obj.Entry(s.Rel.Chart.Kind).Artifact())
	return chart.Usable() && chart.Revision != s.Rel.Status.ChartRevision && !chart.IsVersion(s.Object.Status.LastAttemptedRevision)
}
