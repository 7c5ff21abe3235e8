package objects

import (
	"maps"
	"reflect"
	"slices"

	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// envelope has the fields that the API server knows of every kind.
var envelope = []string{"apiVersion", "kind", "metadata"}

// NewPaths returns the paths to the leaves of a custom resource whose keys it did not have before, in any item of a list. Old may be nil.
// Of the paths with the same keys it returns the first. A null sets nothing, and is left out.
func NewPaths(old, next *Object) (paths [][]any) {
	var had map[string]any
	if old != nil {
		had = old.Object
	}
	edited := maps.Clone(next.Object)
	maps.DeleteFunc(edited, func(key string, node any) bool {
		return slices.Contains(envelope, key) || reflect.DeepEqual(had[key], node)
	})
	seen := map[string]bool{}
	values.EachLeaf(edited, func(steps []any, leaf any) {
		keys := values.SpellKeys(steps)
		if leaf == nil || seen[keys] {
			return
		}
		seen[keys] = true
		if !hasKeys(had, steps) {
			paths = append(paths, steps)
		}
	})
	return paths
}

// hasKeys reports whether a node has something at the keys among some steps, in any item of its lists.
func hasKeys(node any, steps []any) bool {
	if len(steps) == 0 {
		return node != nil
	}
	key, isKey := steps[0].(string)
	if !isKey {
		return hasKeys(node, steps[1:])
	}
	if list, isList := node.([]any); isList {
		return slices.ContainsFunc(list, func(item any) bool { return hasKeys(item, steps) })
	}
	table, _ := node.(map[string]any)
	return hasKeys(table[key], steps[1:])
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
		takesAnyKey := schema["x-kubernetes-preserve-unknown-fields"] == true || schema["additionalProperties"] == true
		switch {
		case schema["x-kubernetes-embedded-resource"] == true && slices.Contains(envelope, key):
			return len(steps)
		case next != nil:
			schema = next
		case !isKey || schema["type"] != "object" || takesAnyKey:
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
