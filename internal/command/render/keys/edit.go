package keys

import (
	"maps"
	"slices"

	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// edit returns what takes the place of a node, and whether anything does. It does not change the node.
type edit func(node any) (next any, keep bool)

func removed(any) (any, bool) { return nil, false }

// altered gives each leaf another value. It finds a key that is read, but has the value of its default.
func altered(node any) (any, bool) {
	switch node := node.(type) {
	case map[string]any:
		if len(node) == 0 {
			return map[string]any{"x": "x"}, true
		}
	case []any:
		if len(node) == 0 {
			return []any{"x"}, true
		}
	}
	return mapLeaves(node, func(leaf any) any {
		switch leaf {
		case true, false:
			return leaf == false
		case nil, "":
			return "x"
		case 0.0, int64(0):
			return 1.0
		}
		return otherText(leaf)
	}), true
}

// retexted gives another value to each text and number of a node and of its defaults, and leaves the switches alone.
func retexted(defaults []any) edit {
	return func(node any) (any, bool) {
		for _, fallback := range defaults {
			node = filledFrom(node, fallback)
		}
		return mapLeaves(node, otherText), true
	}
}

// otherText leaves an empty text or a zero alone, since those often serve as switches.
func otherText(leaf any) any {
	switch leaf := leaf.(type) {
	case string:
		if leaf != "" {
			return leaf + "x"
		}
	case float64:
		return leaf * 2
	case int64:
		return leaf * 2
	}
	return leaf
}

func filledFrom(node, fallback any) any {
	table, isMap := node.(map[string]any)
	fallbacks, hasFallbacks := fallback.(map[string]any)
	if !isMap || !hasFallbacks {
		return node
	}
	filled := maps.Clone(fallbacks)
	for key, value := range table {
		filled[key] = filledFrom(value, fallbacks[key])
	}
	return filled
}

// editAt returns a copy of a node with an edit at the end of some steps.
func editAt(node any, steps []any, change edit) any {
	next, exists := values.At(node, steps[:1])
	keep := true
	switch {
	case !exists:
		return node
	case len(steps) == 1:
		next, keep = change(next)
	default:
		next = editAt(next, steps[1:], change)
	}
	if i, isIndex := steps[0].(int); isIndex {
		list := slices.Clone(node.([]any))
		list[i] = next
		return list
	}
	table, key := maps.Clone(node.(map[string]any)), steps[0].(string)
	table[key] = next
	if !keep {
		delete(table, key)
	}
	return table
}

// mapLeaves returns a copy of a node in which each leaf is replaced.
func mapLeaves(node any, replace func(leaf any) any) any {
	switch node := node.(type) {
	case map[string]any:
		table := make(map[string]any, len(node))
		for key, value := range node {
			table[key] = mapLeaves(value, replace)
		}
		return table
	case []any:
		list := make([]any, len(node))
		for i, value := range node {
			list[i] = mapLeaves(value, replace)
		}
		return list
	}
	return replace(node)
}

func eachLeaf(node any, visit func(leaf any)) {
	mapLeaves(node, func(leaf any) any { visit(leaf); return nil })
}

// Copy returns values that share no map or list with the given ones, and in which none of those is nil.
func Copy(values map[string]any) map[string]any {
	return mapLeaves(values, func(leaf any) any { return leaf }).(map[string]any)
}
