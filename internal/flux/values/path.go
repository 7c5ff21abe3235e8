package values

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// path leads to a place in the values. Each step is a map's key, or a list's index as an int.
type path []any

var keyEscaper = strings.NewReplacer(`\`, `\\`, ".", `\.`, "[", `\[`)

// String spells a path as helm --set does: hosts[0].name, or annotations.example\.com/team.
func (p path) String() string {
	var b strings.Builder
	for i, step := range p {
		switch step := step.(type) {
		case int:
			b.WriteString("[" + strconv.Itoa(step) + "]")
		case string:
			if i > 0 {
				b.WriteByte('.')
			}
			b.WriteString(keyEscaper.Replace(step))
		}
	}
	return b.String()
}

// SpellPath writes map keys and list indexes as every path is shown.
func SpellPath(steps []any) string { return path(steps).String() }

// SpellKeys is SpellPath without the indexes.
func SpellKeys(steps []any) string { return path(steps).keys().String() }

// keys leaves out the indexes.
func (p path) keys() path {
	return slices.DeleteFunc(slices.Clone(p), func(step any) bool { _, index := step.(int); return index })
}

func (p path) then(step any) path { return append(slices.Clip(p), step) }

// steps returns the keys or indexes of a node, in order. A node with none is a leaf.
func steps(node any) (all []any) {
	switch node := node.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(node)) {
			all = append(all, key)
		}
	case []any:
		for i := range node {
			all = append(all, i)
		}
	}
	return all
}

func child(node, step any) (found any, exists bool) {
	switch node := node.(type) {
	case map[string]any:
		if key, isKey := step.(string); isKey {
			found, exists = node[key]
		}
	case []any:
		if i, isIndex := step.(int); isIndex && 0 <= i && i < len(node) {
			return node[i], true
		}
	}
	return found, exists
}

// At returns what a node has at the end of some keys and indexes.
func At(node any, steps []any) (found any, exists bool) {
	found, depth := follow(node, steps)
	if depth < len(steps) {
		return nil, false
	}
	return found, true
}

// follow goes along a path as far as it can, and returns the node there and how many steps that took.
func follow(node any, p path) (last any, depth int) {
	for ; depth < len(p); depth++ {
		next, exists := child(node, p[depth])
		if !exists {
			break
		}
		node = next
	}
	return node, depth
}

// eachLeaf visits the leaves of a node that lies at a path. The top of the values is never one.
func eachLeaf(node any, at path, visit func(path, any)) {
	below := steps(node)
	if len(below) == 0 && len(at) > 0 {
		visit(at, node)
	}
	for _, step := range below {
		next, _ := child(node, step)
		eachLeaf(next, at.then(step), visit)
	}
}

// EachLeaf visits the leaves of a tree as JSON decodes it, in the order of their paths.
func EachLeaf(tree map[string]any, visit func(steps []any, leaf any)) {
	eachLeaf(tree, nil, func(at path, leaf any) { visit(at, leaf) })
}

// same compares as JSON, which is how Helm stores values: a number may be of any Go type.
func same(a, b any) bool {
	if a, isText := a.(string); isText {
		return a == b
	}
	return encoded(a) == encoded(b)
}
