package objects

import (
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/values-watcher/values-watcher/internal/command/render"
)

const policyAnnotation = "helm.sh/resource-policy"

// Change is an object that is added, changed or removed.
type Change struct {
	*Object
	Type         string
	RestartsPods bool
}

// Changes lists what an upgrade from one set to another does.
func Changes(before, after Set) (changes []Change) {
	both := Set{}
	maps.Copy(both, before)
	maps.Copy(both, after)
	for _, id := range both.IDs() {
		switch old, next := before[id], after[id]; {
		case old == nil:
			changes = append(changes, Change{Object: next, Type: render.Added})
		case next == nil && old.kept():
		case next == nil:
			changes = append(changes, Change{Object: old, Type: render.Removed})
		case !same(old, next):
			changes = append(changes, Change{Object: next, Type: render.Changed, RestartsPods: restartsPods(old, next)})
		}
	}
	return changes
}

// Uninstall lists what an uninstall deletes.
func Uninstall(before Set) []Change {
	deleted := maps.Clone(before)
	maps.DeleteFunc(deleted, func(_ ID, o *Object) bool { return o.outlivesRelease() })
	return Changes(deleted, nil)
}

// Reinstall lists what an uninstall of one set and an install of another do.
func Reinstall(before, after Set) []Change {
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
	typedA, unknownA, errA := a.typed()
	typedB, unknownB, errB := b.typed()
	understood := typedA != nil && errA == nil && errB == nil && len(unknownA)+len(unknownB) == 0
	return understood && equality.Semantic.DeepEqual(typedA, typedB)
}

func restartsPods(old, next *Object) bool {
	switch {
	case next.GroupVersionKind().Group != "apps" || next.GetKind() == "ReplicaSet":
		return false
	case next.text("spec", "updateStrategy", "type") == "OnDelete" || next.field("spec", "paused") == true:
		return false
	case old.field("spec", "replicas") == int64(0) || next.field("spec", "replicas") == int64(0):
		return false
	}
	return !sameAs[corev1.PodTemplateSpec](old.field("spec", "template"), next.field("spec", "template"))
}

// sameAs compares two fields as the type that the API server gives them.
func sameAs[T any](a, b any) bool {
	var typed [2]struct {
		Field T `json:"field"`
	}
	for i, field := range []any{a, b} {
		if runtime.DefaultUnstructuredConverter.FromUnstructured(map[string]any{"field": field}, &typed[i]) != nil {
			return reflect.DeepEqual(a, b)
		}
	}
	return equality.Semantic.DeepEqual(typed[0], typed[1])
}

// BuiltIn reports whether an object is of a kind that Kubernetes itself defines.
func (o *Object) BuiltIn() bool { return scheme.Scheme.Recognizes(o.GroupVersionKind()) }

// BuiltInGroup reports whether an API group is one of Kubernetes' own.
func BuiltInGroup(group string) bool { return scheme.Scheme.IsGroupRegistered(group) }
