package helm

import (
	"slices"

	"github.com/values-watcher/values-watcher/internal/command/preview"
	"github.com/values-watcher/values-watcher/internal/command/render/objects"
	"github.com/values-watcher/values-watcher/internal/flux/text"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// chartLabels are those in which charts repeat their version, or that of their application.
var chartLabels = []any{"helm.sh/chart", "chart", "app.kubernetes.io/version"}

// describeChanges puts the changed objects and images into the answer, as far as they may be shown.
func (c *comparison) describeChanges() {
	for _, change := range c.changes {
		kind, name := nameOf(change.Object(), c.after, c.before)
		fields := fieldsOf(change, c.field)
		c.Objects = append(c.Objects, preview.ObjectReport{Kind: kind, Name: name, Type: change.Type(), RestartsPods: change.RestartsPods(), Hook: change.Object().IsHook(), Fields: fields})
	}
	var before []*objects.Object
	if c.before != nil {
		before = c.before.all
	}
	for _, change := range objects.ImageChanges(c.changes, before, c.after.all) {
		c.Images = append(c.Images, preview.Versions{From: c.image(c.before, change.From), To: c.image(c.after, change.To)})
	}
}

// image returns the reference of an image of one side, or "" if there is none.
func (c *comparison) image(of *outcome, image *objects.Image) string {
	switch {
	case image == nil:
		return ""
	case c.value(of, image.In, &image.Located).Masked:
		return preview.Masked
	}
	return text.Line(image.Reference())
}

func fieldsOf(change objects.Pair, describe func(objects.Pair, values.Difference) preview.PathReport) (fields []preview.FieldReport) {
	for _, d := range change.Fields {
		steps := d.Steps
		isLabel := len(steps) > 2 && steps[len(steps)-3] == "metadata" && slices.Contains(chartLabels, steps[len(steps)-1])
		fields = append(fields, preview.FieldReport{PathReport: describe(change, d), IsChartLabel: isLabel})
	}
	return fields
}

// field describes a difference in a rendered object.
func (c *comparison) field(in objects.Pair, d values.Difference) preview.PathReport {
	var steps []any
	if d.To != nil {
		steps = c.after.shownSteps(in.After, d.To.Steps)
	} else {
		steps = c.before.shownSteps(in.Before, d.From.Steps)
	}
	for i, step := range d.Steps {
		if _, isIndex := step.(int); isIndex {
			steps[i] = step
		}
	}
	return preview.PathReportOf(values.SpellPath(steps), c.value(c.before, in.Before, d.From), c.value(c.after, in.After, d.To))
}

// value returns a field of an object of one side, or nil if there is none. What a rendered Secret holds is masked, wherever it comes from.
func (c *comparison) value(of *outcome, in *objects.Object, field *values.Located) *preview.ValueReport {
	switch {
	case field == nil:
		return nil
	case c.ShowSecrets:
	case in.Is("", "Secret") && objects.IsContent(field.Steps), !of.shows(in, *field):
		return &preview.ValueReport{Masked: true}
	}
	return &preview.ValueReport{Value: field.Node}
}

// warnOfOutdatedPods finds the ConfigMaps and Secrets whose new content no running pod will get.
func (c *comparison) warnOfOutdatedPods() {
	if c.before == nil || c.reinstall {
		return
	}
	for _, change := range c.changes {
		var names []string
		for _, workload := range change.Outdates(c.before.set, c.after.set, c.after.Namespace) {
			upgrade := objects.Pair{Before: workload, After: c.after.again().twin(workload, c.after.Namespace)}
			if !upgrade.RestartsPods() {
				names = append(names, c.called(workload))
			}
		}
		if len(names) > 0 {
			c.Warnings = append(c.Warnings, c.called(change.After)+" changes, but the pods of "+text.List(names)+" read it only when they start, and do not restart")
		}
	}
}
