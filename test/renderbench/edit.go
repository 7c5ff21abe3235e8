package main

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"sigs.k8s.io/yaml"
)

// marker is the text that a chosen edit sets, by which it is found in Helm's output.
const marker = "renderbench-edit"

// editOf returns the edit from beside a chart, or else the first edit of a default that shows in the chart's objects.
func (s *stage) editOf(c chart, current side) values {
	given := s.readValues(c, "edit")
	if given != nil {
		return given
	}
	var defaults values
	s.must(yaml.Unmarshal(s.output(s.helmCommand("show", "values", current.path)), &defaults))
	edits := editsOf(loader.MergeMaps(defaults, current.values))
	slices.SortStableFunc(edits, func(a, b edit) int { return cmp.Compare(a.rank, b.rank) })
	for _, e := range edits {
		file := s.write("trial.values.json", s.encode(loader.MergeMaps(current.values, e.values)))
		trial := s.start(s.templateCommand(releaseName(0), current.archive, file))
		err := trial.Wait()
		if err == nil && bytes.Contains(trial.stdout.Bytes(), []byte(marker)) {
			s.Logf("the edit of %s is %s", c.name, s.encode(e.values))
			return e.values
		}
	}
	s.output(s.templateCommand(releaseName(0), current.archive, s.write("trial.values.json", s.encode(current.values)))) // to fail with Helm's cause, if there is one
	s.Fatalf("no text among the values of %s shows in its objects: write %[1]s.edit.yaml", c.name)
	return nil
}

// edit is a candidate. Those of a lower rank are less likely to rename an object or to be refused.
type edit struct {
	values values
	rank   int
}

const (
	ofPodAnnotations = iota
	ofOtherAnnotations
	ofText
)

// editsOf returns an edit for each map of annotations and each text.
func editsOf(tree values) (edits []edit) {
	for _, key := range slices.Sorted(maps.Keys(tree)) {
		switch value := tree[key].(type) {
		case string:
			edits = append(edits, edit{values{key: marker}, ofText})
		case values:
			if key == "podAnnotations" {
				edits = append(edits, edit{values{key: values{marker: "yes"}}, ofPodAnnotations})
			} else if strings.HasSuffix(strings.ToLower(key), "annotations") {
				edits = append(edits, edit{values{key: values{marker: "yes"}}, ofOtherAnnotations})
			}
			for _, inner := range editsOf(value) {
				edits = append(edits, edit{values{key: inner.values}, inner.rank})
			}
		}
	}
	return edits
}
