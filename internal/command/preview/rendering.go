package preview

import (
	"slices"
	"strings"

	"github.com/values-watcher/values-watcher/internal/flux/text"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// Renderer renders a release with the values before and after a change. Before is nil for a new release, and after for a pruned one.
type Renderer func(before, after *values.Tree) Rendering

// Rendering is what a change does to the objects of a release. It holds nothing from a Secret.
// Its texts are safe for a terminal, but for the values of fields and those of the charts.
type Rendering struct {
	Objects []ObjectReport
	Images  []Versions
	Ignored []IgnoredKey
	// Warnings say what the change will not bring about, though it seems to.
	Warnings []string
	// Invalid says why Helm or the API server would refuse the change, or lose a part of it, or is "".
	Invalid string
	// NotChecked says what could not be known, each as "what: why".
	NotChecked []string
	// Assumed says what was taken for granted where only a cluster could tell, each as "what: why". It does not count against a change.
	Assumed []string
	// ChartBefore and ChartAfter are zero for a chart that could not be had.
	ChartBefore, ChartAfter LoadedChart
}

// LoadedChart is a chart as helm-controller sees it.
type LoadedChart struct {
	Name string
	// Version has what Flux appends to it, such as the digest of an OCI artifact.
	Version string
	// Digest is the same for two charts if their files are.
	Digest string
}

// IgnoredKey is a key that the chart never reads.
type IgnoredKey struct {
	Path string `json:"path"`
	// Near is the path that was probably meant, or "".
	Near string `json:"near"`
	// WasRead means that the key stays as it is, and the chart changes.
	WasRead bool `json:"-"`
}

// ObjectReport is an object of a release that changes.
type ObjectReport struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	Type string `json:"type"`
	// RestartsPods means that the object replaces the pods that it runs.
	RestartsPods bool `json:"restartsPods"`
	// Hook means that Helm runs it at some event. One that is removed only stops running.
	Hook bool `json:"hook"`
	// Fields is empty unless it is changed.
	Fields []FieldReport `json:"fields"`
	// OnlyChartLabels holds even if the fields were too many to list.
	OnlyChartLabels bool `json:"-"`
}

// FieldReport is a change inside an object. Its values have no origin.
type FieldReport struct {
	PathReport
	// IsChartLabel means that it only tells which version of the chart has made the object.
	IsChartLabel bool `json:"-"`
}

// IsDeleted reports whether Helm deletes the object from the cluster.
func (o ObjectReport) IsDeleted() bool { return o.Type == Removed && !o.Hook }

// LosesData reports whether the object is a PersistentVolumeClaim that Helm deletes.
func (o ObjectReport) LosesData() bool { return o.Kind == "PersistentVolumeClaim" && o.IsDeleted() }

// Versions are those of a chart or an image before and after a change. Each is "" if there is none, or it is not known.
type Versions struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// Differ reports whether both versions are known and shown, and are not the same.
func (v Versions) Differ() bool {
	isShown := func(version string) bool { return version != "" && version != Masked }
	return isShown(v.From) && isShown(v.To) && strings.TrimPrefix(v.From, "v") != strings.TrimPrefix(v.To, "v")
}

// addRendering takes in what a chart makes of the change. If the version of a chart is masked in the report,
// so is what that chart renders, since any of it may give the version away.
func (r *ReleaseReport) addRendering(rendering Rendering) {
	hideFrom, hideTo := r.Chart.From == Masked, r.Chart.To == Masked
	for _, o := range rendering.Objects {
		fields := make([]FieldReport, len(o.Fields))
		for i, field := range o.Fields {
			field.From, field.To = shownField(field.From, hideFrom), shownField(field.To, hideTo)
			fields[i] = field
		}
		o.Fields = fields
		o.OnlyChartLabels = len(fields) > 0 && !slices.ContainsFunc(fields, func(f FieldReport) bool { return !f.IsChartLabel })
		r.Objects = append(r.Objects, o)
	}
	for _, image := range rendering.Images {
		image = Versions{shownImage(image.From, hideFrom), shownImage(image.To, hideTo)}
		if !slices.Contains(r.Images, image) {
			r.Images = append(r.Images, image)
		}
	}
	r.Ignored = append(r.Ignored, rendering.Ignored...)
	r.Warnings = text.AddLines(r.Warnings, rendering.Warnings...)
	r.NotChecked = text.AddLines(r.NotChecked, rendering.NotChecked...)
	r.noteHarmless(rendering.Assumed...)
	if rendering.Invalid != "" {
		r.Effect, r.Message = Invalid, rendering.Invalid
	}
}

func shownField(v *ValueReport, hide bool) *ValueReport {
	switch {
	case v == nil:
		return nil
	case hide || v.Masked:
		return &ValueReport{Masked: true}
	}
	return &ValueReport{Value: printable(v.Value)}
}

func shownImage(reference string, hide bool) string {
	if hide && reference != "" {
		return Masked
	}
	return reference
}
