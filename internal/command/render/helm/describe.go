package helm

import (
	"slices"

	"github.com/values-watcher/values-watcher/internal/command/render"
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
		c.Objects = append(c.Objects, render.ObjectDiff{Kind: kind, Name: name, Type: change.Type(), RestartsPods: change.RestartsPods(), Hook: change.Object().IsHook(), Fields: fields})
	}
	var before []*objects.Object
	if c.before != nil {
		before = c.before.all
	}
	for _, change := range objects.ImageChanges(c.changes, before, c.after.all) {
		var image render.ImageDiff
		if change.From != nil {
			image.From = c.value(c.before, change.From.In, &change.From.Located)
		}
		if change.To != nil {
			image.To = c.value(c.after, change.To.In, &change.To.Located)
		}
		c.Images = append(c.Images, image)
	}
}

func fieldsOf(change objects.Pair, describe func(objects.Pair, values.Difference) values.LeafDiff) (fields []render.FieldDiff) {
	for _, d := range change.Fields {
		steps := d.Steps
		isLabel := len(steps) > 2 && steps[len(steps)-3] == "metadata" && slices.Contains(chartLabels, steps[len(steps)-1])
		fields = append(fields, render.FieldDiff{LeafDiff: describe(change, d), IsChartLabel: isLabel})
	}
	return fields
}

// field describes a difference in a rendered object.
func (c *comparison) field(in objects.Pair, d values.Difference) values.LeafDiff {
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
	return values.LeafDiff{Path: values.SpellPath(steps), From: c.value(c.before, in.Before, d.From), To: c.value(c.after, in.After, d.To)}
}

// value returns a field of an object of one side, or nil if there is none. What a rendered Secret holds is masked, wherever it comes from.
func (c *comparison) value(of *outcome, in *objects.Object, field *values.Located) *values.Value {
	switch {
	case field == nil:
		return nil
	case c.ShowSecrets:
	case in.Is("", "Secret") && objects.IsContent(field.Steps), !of.shows(in, *field):
		return &values.Value{Masked: true}
	}
	return &values.Value{Data: field.Node}
}

// warnOfOutdatedPods finds the ConfigMaps and Secrets whose new content no running pod will get.
func (c *comparison) warnOfOutdatedPods() {
	if c.before == nil || c.reinstall {
		return
	}
	for _, change := range c.changes {
		var names []string
		for _, workload := range change.Outdates(c.before.set, c.after.set, c.after.Namespace) {
			if again := c.nextUpgrade().twin(workload, c.after.Namespace); !(objects.Pair{Before: workload, After: again}).RestartsPods() {
				names = append(names, c.called(workload))
			}
		}
		if len(names) > 0 {
			c.Warnings = append(c.Warnings, c.called(change.After)+" changes, but the pods of "+text.List(names)+" read it only when they start, and do not restart")
		}
	}
}
