package objects

import (
	"maps"
	"slices"

	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// envelope has the fields that the API server knows of every kind.
var envelope = []string{"apiVersion", "kind", "metadata"}

// NewPaths returns the paths to the leaves of a custom resource whose keys it did not have before, in any item of a list. Old may be nil.
func NewPaths(old, next *Object) (paths [][]any) {
	if old != nil && !slices.ContainsFunc(fieldsOf(old, next), func(d values.Difference) bool { return d.From == nil }) {
		return nil
	}
	had, has := old.leafPaths(), next.leafPaths()
	for _, keys := range slices.Sorted(maps.Keys(has)) {
		if had[keys] == nil {
			paths = append(paths, has[keys])
		}
	}
	return paths
}

// leafPaths returns, for each chain of keys that leads to a leaf, the first such path. A null sets nothing, and is left out.
func (o *Object) leafPaths() map[string][]any {
	paths := map[string][]any{}
	if o == nil {
		return paths
	}
	values.EachLeaf(o.Object, func(steps []any, leaf any) {
		keys := values.SpellKeys(steps)
		if leaf != nil && paths[keys] == nil && !slices.Contains(envelope, steps[0].(string)) {
			paths[keys] = steps
		}
	})
	return paths
}

// KnownSteps returns how many steps of a path the OpenAPI schema of a custom resource allows. The API server keeps nothing below the next.
func KnownSteps(schema map[string]any, steps []any) int {
	for i, step := range steps {
		key, isKey := step.(string)
		next := mapAt(schema, "properties", key)
		if !isKey {
			next = mapAt(schema, "items")
		} else if next == nil {
			next = mapAt(schema, "additionalProperties")
		}
		switch {
		case schema["x-kubernetes-embedded-resource"] == true && slices.Contains(envelope, key):
			return len(steps)
		case next != nil:
			schema = next
		case !isKey || schema["type"] != "object" || schema["x-kubernetes-preserve-unknown-fields"] == true || schema["additionalProperties"] == true:
			return len(steps)
		default:
			return i
		}
	}
	return len(steps)
}

func mapAt(node map[string]any, keys ...string) map[string]any {
	for _, key := range keys {
		node, _ = node[key].(map[string]any)
	}
	return node
}
