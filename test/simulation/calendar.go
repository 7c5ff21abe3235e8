package simulation

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// This file has the Namespaces, and the windows and freezes as the oracle reads them.

const (
	windowAnnotation   = "valueswatcher.dev/window"
	freezeAnnotation   = "valueswatcher.dev/freeze"
	approvedAnnotation = "valueswatcher.dev/approved"
	sharedAnnotation   = "valueswatcher.dev/shared-rollouts"

	// period is how often a window opens. Sixteen a day is the most that one annotation takes.
	period = 90 * time.Minute
)

// namespaceOf returns the namespace of a release or a source. Names are unique across namespaces.
func namespaceOf(name string) string {
	if strings.HasPrefix(name, Production+"-") {
		return Production
	}
	return Namespace
}

// AnnotateNamespace sets an annotation of a Namespace. An empty value removes it.
func (w *World) AnnotateNamespace(name, key, value string) {
	w.notef("user: annotate the Namespace %s %s=%s", name, key, abridged(value))
	annotations := maps.Clone(w.namespaces[name])
	if annotations[key] = value; value == "" {
		delete(annotations, key)
	}
	w.namespaces[name], w.calendarAt = annotations, w.elapsed
	if p := w.watcher; p != nil && p.watch != nil {
		p.deliver(&p.watch.namespacesAt, w.Weather.SourceWatch, func() { p.setNamespace(name, annotations) })
	}
}

// everyPeriod spells a window that is open between two times of each period.
func everyPeriod(from, to time.Duration) string {
	var windows []string
	for start := epoch; start.Day() == epoch.Day(); start = start.Add(period) {
		windows = append(windows, fmt.Sprintf("Mon-Sun %s-%s", start.Add(from).Format("15:04"), start.Add(to).Format("15:04")))
	}
	return strings.Join(windows, "; ")
}

// abridged shortens such a window for the timeline.
func abridged(value string) string {
	if first, _, several := strings.Cut(value, "; Mon-Sun"); several {
		return strings.TrimPrefix(first, "Mon-Sun ") + "/90m"
	}
	return value
}

// inWindow reads only what everyPeriod writes, and so shares nothing with the watcher's parser.
func inWindow(window string, at time.Duration) bool {
	now := epoch.Add(at).Format("15:04")
	return window == "" || slices.ContainsFunc(strings.Split(window, "; "), func(one string) bool {
		from, to, _ := strings.Cut(strings.TrimPrefix(one, "Mon-Sun "), "-")
		return from <= now && now < to
	})
}

func inFreeze(freeze string, at time.Duration) bool {
	until, err := time.Parse(time.RFC3339, freeze)
	return freeze == "true" || err == nil && epoch.Add(at).Before(until)
}

// mayStart reports whether the settings of both a release and its Namespace let a change start at a time.
func (w *World) mayStart(r *helmRelease, at time.Duration) bool {
	return !slices.ContainsFunc([]map[string]string{r.Annotations, w.namespaces[r.Namespace]}, func(settings map[string]string) bool {
		return inFreeze(settings[freezeAnnotation], at) || !inWindow(settings[windowAnnotation], at)
	})
}

// frozen reports whether a freeze stands that only a person can end.
func (w *World) frozen(r *helmRelease) bool {
	return r.Annotations[freezeAnnotation] == "true" || w.namespaces[r.Namespace][freezeAnnotation] == "true"
}

// Approve does what the command approve does.
func (w *World) Approve(name string) {
	r := w.releases[name]
	if wanted, err := w.wanted(r); err == nil {
		w.Change(name, Annotate(approvedAnnotation, w.approval(w.Release(name))))
		r.approved, r.approvedAt = wanted, w.elapsed+tick
	}
}
