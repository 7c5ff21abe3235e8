package preview

import (
	"slices"
	"strings"

	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// Objections says why the change fails --check, or --strict, or returns "".
func (d *Diff) Objections(strict bool) string {
	var objections []string
	object := func(what string, fits func(ReleaseReport) bool, names ...string) {
		for _, r := range d.Releases {
			if fits(r) {
				names = append(names, r.Namespace+"/"+r.Name)
			}
		}
		if len(names) > 0 {
			objections = append(objections, what+": "+text.List(names))
		}
	}
	if len(d.Failures) > 0 {
		objections = append(objections, "Flux would refuse the change")
	}
	object("invalid or missing values", func(r ReleaseReport) bool { return r.Effect == Invalid || r.Effect == Missing })
	object("a PersistentVolumeClaim would be removed", func(r ReleaseReport) bool { return slices.ContainsFunc(r.Objects, ObjectReport.LosesData) })
	if strict {
		var general []string
		if len(d.NotChecked) > 0 {
			general = []string{"a part of the input"}
		}
		object("ignored keys", func(r ReleaseReport) bool { return len(r.Ignored) > 0 })
		object("not checked", ReleaseReport.hasUncheckedEdit, general...)
	}
	return strings.Join(objections, "; ")
}

// hasUncheckedEdit reports whether something was not checked that the change can affect.
func (r ReleaseReport) hasUncheckedEdit() bool {
	matters := func(note string) bool { return !slices.Contains(r.harmless, note) }
	return r.Effect == Unknown && !r.isUnderstood || slices.ContainsFunc(r.NotChecked, matters)
}
