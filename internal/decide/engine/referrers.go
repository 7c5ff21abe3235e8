package engine

import (
	"slices"

	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// referrers has the releases that refer to each object.
type referrers[Object comparable] map[Object][]release.Key

// move takes a release that referred to some objects, and now refers to others.
func (r referrers[Object]) move(key release.Key, from, to []Object) {
	if slices.Equal(from, to) {
		return
	}
	for _, object := range from {
		r[object] = slices.DeleteFunc(r[object], func(other release.Key) bool { return other == key })
		if len(r[object]) == 0 {
			delete(r, object)
		}
	}
	for _, object := range to {
		r[object] = append(r[object], key)
	}
}

// moveReferences takes two versions of a release, either of which may be nil.
func (e *Engine) moveReferences(key release.Key, old, rel *release.Release) {
	e.dependents.move(key, dependsOn(old), dependsOn(rel))
	e.chartUsers.move(key, gatedChart(old), gatedChart(rel))
}

func dependsOn(rel *release.Release) []release.Key {
	if rel == nil {
		return nil
	}
	return rel.DependsOn
}

func gatedChart(rel *release.Release) []gitops.Ref {
	if rel == nil || !rel.Gated || rel.Chart.Kind == "" {
		return nil
	}
	return []gitops.Ref{{Kind: rel.Chart.Kind, Key: rel.Chart.Key}}
}
