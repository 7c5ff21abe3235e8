package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/values-watcher/values-watcher/internal/command/preview"
)

// maxFields is how many fields of one object are shown.
const maxFields = 20

// topic is what some lines of a report are about. The topics are in the order in which they need a decision.
type topic int

const (
	failure topic = iota
	lostData
	removals
	unknown
	chart
	images
	restarts
	doubts
	edits
	remarks
	// details is what happens inside the objects.
	details
	topics
)

// story is what a report says of one release.
type story [topics][]line

func (s *story) add(about topic, lines ...line) { s[about] = append(s[about], lines...) }

func storyOf(r preview.ReleaseReport) (s story) {
	for _, key := range r.Ignored {
		l := say("%s is ignored by the chart", key.Path)
		if key.WasRead {
			l.wording = "%s is no longer read by the chart"
		}
		if key.Near != "" {
			l = say(l.wording+"; did you mean %s?", key.Path, key.Near)
		}
		s.add(doubts, l)
	}
	for _, warning := range r.Warnings {
		s.add(doubts, say("warning: %s", warning))
	}
	for _, o := range r.Overridden {
		s.add(doubts, say("%s is overridden by %s", o.Path, o.By))
	}
	for _, image := range r.Images {
		s.add(images, showVersions("image", image))
	}
	for _, c := range r.Changes {
		s.add(edits, linesOfChange(c)...)
	}
	s.addEffect(r)
	s.addObjects(r.Objects)
	return s
}

// addEffect adds why a release has its effect.
func (s *story) addEffect(r preview.ReleaseReport) {
	changesChart := r.Chart.Differ()
	saysChart := changesChart && strings.Contains(r.Message, r.Chart.To)
	about := remarks
	switch {
	case r.Effect == preview.Invalid || r.Effect == preview.Missing:
		about = failure
	case strings.Contains(r.Message, "uninstalls"):
		about = removals
	case r.Effect == preview.Unknown:
		about = unknown
	case saysChart, r.Effect == preview.None && len(r.Objects) > 0: // it says why the objects do not change yet
		about = chart
	}
	if r.Message != "" {
		s.add(about, say("%s", r.Message))
	}
	if r.Effect == preview.Unknown && len(r.NotChecked) > 0 {
		s.add(unknown, say("not checked: %s", r.NotChecked[0]))
	}
	if changesChart && !saysChart {
		s.add(chart, showVersions("chart", r.Chart))
	}
}

func showVersions(of string, v preview.Versions) line {
	switch {
	case v.From == "":
		return say(of+": added %s", v.To)
	case v.To == "":
		return say(of+": removed %s", v.From)
	}
	return say(of+": %s -> %s", v.From, v.To)
}

// takesAlong says what Kubernetes deletes with an object of a kind.
var takesAlong = map[string]string{"PersistentVolumeClaim": "its data", "CustomResourceDefinition": "all objects of its kind", "Namespace": "all that is in it"}

// bulk orders objects, so that files and schemas do not bury a workload.
func bulk(o preview.ObjectReport) int {
	if o.RestartsPods {
		return -1
	}
	return map[string]int{"ConfigMap": 1, "CustomResourceDefinition": 2}[o.Kind]
}

func (s *story) addObjects(all []preview.ObjectReport) {
	relabelled := 0
	for _, o := range slices.SortedStableFunc(slices.Values(all), func(a, b preview.ObjectReport) int { return cmp.Compare(bulk(a), bulk(b)) }) {
		heading := say("%s is "+o.Type, o.Kind+"/"+o.Name)
		if o.Hook {
			heading.wording = "the hook " + heading.wording
		}
		if o.RestartsPods {
			s.add(restarts, say(heading.wording+", and restarts its pods", heading.quotes...))
			heading.wording = "in %s:"
		}
		switch {
		case o.IsDeleted() && takesAlong[o.Kind] != "":
			s.add(lostData, say(heading.wording+", with "+takesAlong[o.Kind], heading.quotes...))
		case o.IsDeleted():
			s.add(removals, heading)
		case o.OnlyChartLabels:
			relabelled++
		default:
			s.add(details, under(heading, linesOfFields(o.Fields))...)
		}
	}
	if relabelled == 1 {
		s.add(remarks, say("1 object differs only in chart labels"))
	} else if relabelled > 1 {
		s.add(remarks, say(fmt.Sprintf("%d objects differ only in chart labels", relabelled)))
	}
}

func linesOfFields(fields []preview.FieldReport) (lines []line) {
	fields = slices.DeleteFunc(slices.Clone(fields), func(f preview.FieldReport) bool { return f.IsChartLabel })
	for _, field := range fields[:min(len(fields), maxFields)] {
		lines = append(lines, linesOfChange(field.PathReport)...)
	}
	if len(fields) > maxFields {
		lines = append(lines, andMore(len(fields)-maxFields, " fields; -o json has them"))
	}
	return lines
}
