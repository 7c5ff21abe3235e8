package objects

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/values-watcher/values-watcher/internal/command/preview"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

const policyAnnotation = "helm.sh/resource-policy"

// Pair is an object that is added, changed or removed. Before is nil if it is added, and After if it is removed.
type Pair struct {
	Before, After *Object
	// Fields is empty unless it is changed.
	Fields []values.Difference
}

// Object returns the object as it was last seen.
func (c Pair) Object() *Object { return cmp.Or(c.After, c.Before) }

// Type returns the type of a preview.ObjectReport.
func (c Pair) Type() string {
	switch {
	case c.Before == nil:
		return preview.Added
	case c.After == nil:
		return preview.Removed
	}
	return preview.Changed
}

// Changes lists what an upgrade from one set to another does.
func Changes(before, after Set) (changes []Pair) {
	both := Set{}
	maps.Copy(both, before)
	maps.Copy(both, after)
	for _, id := range both.IDs() {
		old, next := before[id], after[id]
		switch {
		case next == nil && old.kept():
		case old == nil || next == nil:
			changes = append(changes, Pair{Before: old, After: next})
		case !same(old, next):
			if fields := fieldsOf(old, next); len(fields) > 0 {
				changes = append(changes, Pair{old, next, fields})
			}
		}
	}
	return changes
}

// fieldsOf takes a field that is null for an absent one, as the API server does.
func fieldsOf(old, next *Object) (fields []values.Difference) {
	for _, d := range values.Compare(old.Object, next.Object) {
		if d.From != nil && d.From.Node == nil {
			d.From = nil
		}
		if d.To != nil && d.To.Node == nil {
			d.To = nil
		}
		if d.From != nil || d.To != nil {
			fields = append(fields, d)
		}
	}
	return fields
}

// Uninstall lists what an uninstall deletes.
func Uninstall(before Set) []Pair {
	deleted := maps.Clone(before)
	maps.DeleteFunc(deleted, func(_ ID, o *Object) bool { return o.outlivesRelease() })
	return Changes(deleted, nil)
}

// Reinstall lists what an uninstall of one set and an install of another do.
func Reinstall(before, after Set) []Pair {
	kept := maps.Clone(before)
	maps.DeleteFunc(kept, func(id ID, o *Object) bool { return !o.outlivesRelease() || after[id] == nil })
	return slices.Concat(Uninstall(before), Changes(kept, after))
}

// kept reports whether an upgrade leaves an object in the cluster when it is no longer in the release.
func (o *Object) kept() bool { return o.text("metadata", "annotations", policyAnnotation) == "keep" }

// outlivesRelease reports whether an uninstall leaves an object in the cluster. There, Helm spares one with any policy at all.
func (o *Object) outlivesRelease() bool {
	return o.field("metadata", "annotations", policyAnnotation) != nil
}

// same takes two spellings of a built-in object for one, such as a null and an absent field, or 1000m and 1.
func same(a, b *Object) bool {
	if reflect.DeepEqual(a.Object, b.Object) {
		return true
	}
	if !maps.Equal(a.GetLabels(), b.GetLabels()) { // the usual case after a chart's upgrade, which needs no decoding
		return false
	}
	first, second := a.decode(), b.decode()
	return first.isComplete() && second.isComplete() && equality.Semantic.DeepEqual(first.typed, second.typed)
}

// RestartsPods reports whether a change replaces the pods that an object runs.
func (c Pair) RestartsPods() bool {
	if !c.Before.keepsPods() || !c.After.keepsPods() {
		return false
	}
	rollsOut := c.After.text("spec", "updateStrategy", "type") != "OnDelete" && c.After.field("spec", "paused") != true
	return rollsOut && !sameAs[corev1.PodTemplateSpec](c.Before.field("spec", "template"), c.After.field("spec", "template"))
}

// keepsPods reports whether an object keeps pods running, and replaces them when its template changes. The object may be nil.
func (o *Object) keepsPods() bool {
	isWorkload := o != nil && o.Is("apps", "Deployment", "StatefulSet", "DaemonSet")
	return isWorkload && !o.IsHook() && o.field("spec", "replicas") != int64(0)
}

// sameAs compares two fields as the type that the API server gives them.
func sameAs[T any](a, b any) bool {
	var typed [2]struct {
		Field T `json:"field"`
	}
	for i, field := range []any{a, b} {
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(map[string]any{"field": field}, &typed[i]); err != nil {
			return reflect.DeepEqual(a, b)
		}
	}
	return equality.Semantic.DeepEqual(typed[0], typed[1])
}
