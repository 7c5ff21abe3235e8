package preview

import (
	"fmt"
	"slices"
	"strings"

	"github.com/values-watcher/values-watcher/internal/command/render"
	"github.com/values-watcher/values-watcher/internal/flux/text"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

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

// FieldReport is a change inside an object.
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
	isShown := func(version string) bool { return version != "" && version != masked }
	return isShown(v.From) && isShown(v.To) && strings.TrimPrefix(v.From, "v") != strings.TrimPrefix(v.To, "v")
}

// addRendering takes in what a chart makes of the change.
func (r *ReleaseReport) addRendering(result render.Result) {
	for _, o := range result.Objects {
		r.Objects = append(r.Objects, objectOf(o))
	}
	for _, image := range result.Images {
		if change := (Versions{referenceOf(image.From), referenceOf(image.To)}); !slices.Contains(r.Images, change) {
			r.Images = append(r.Images, change)
		}
	}
	r.Ignored = append(r.Ignored, result.Ignored...)
	for _, warning := range result.Warnings {
		r.Warnings = withLine(r.Warnings, warning)
	}
	for _, note := range slices.Concat(result.NotChecked, result.Assumed) {
		r.NotChecked = withLine(r.NotChecked, note)
	}
	r.asBefore = append(r.asBefore, result.Assumed...)
	if result.Invalid != "" {
		r.Effect, r.Message = Invalid, result.Invalid
	}
}

func objectOf(o render.ObjectDiff) ObjectReport {
	shown := ObjectReport{Kind: o.Kind, Name: o.Name, Type: o.Type, RestartsPods: o.RestartsPods, Hook: o.Hook, Fields: []FieldReport{}, OnlyChartLabels: len(o.Fields) > 0}
	for _, field := range o.Fields {
		shown.Fields = append(shown.Fields, FieldReport{changeOf(field.LeafDiff), field.IsChartLabel})
		shown.OnlyChartLabels = shown.OnlyChartLabels && field.IsChartLabel
	}
	return shown
}

func referenceOf(image *values.Value) string {
	switch {
	case image == nil:
		return ""
	case image.Masked:
		return masked
	}
	return text.Line(fmt.Sprint(image.Data))
}

// versionsOf leaves out what follows a plus, such as the digest that Flux appends, unless two versions differ in nothing else.
func versionsOf(from, to string) Versions {
	plainFrom, _, _ := strings.Cut(from, "+")
	plainTo, _, _ := strings.Cut(to, "+")
	if plainFrom == plainTo && from != to {
		return Versions{from, to}
	}
	return Versions{plainFrom, plainTo}
}

// withoutSecretCharts masks what is rendered from a chart whose version is masked, since any of that may give the version away.
func withoutSecretCharts(result render.Result, chart Versions) render.Result {
	mask := func(from, to *values.Value) {
		if from != nil && chart.From == masked {
			*from = values.Value{Masked: true}
		}
		if to != nil && chart.To == masked {
			*to = values.Value{Masked: true}
		}
	}
	for _, o := range result.Objects {
		for _, field := range o.Fields {
			mask(field.From, field.To)
		}
	}
	for _, image := range result.Images {
		mask(image.From, image.To)
	}
	return result
}
