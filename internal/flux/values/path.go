package values

import (
	"bytes"
	"encoding/json"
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
		if i, isIndex := step.(int); isIndex && i < len(node) {
			return node[i], true
		}
	}
	return found, exists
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

// same compares as JSON, which is how Helm stores values: a number may be of any Go type.
func same(a, b any) bool {
	if a, isText := a.(string); isText {
		return a == b
	}
	encodedA, _ := json.Marshal(a) // both have come from JSON, or from the --set parser
	encodedB, _ := json.Marshal(b)
	return bytes.Equal(encodedA, encodedB)
}

// difference is a leaf that two trees do not have alike.
type difference struct {
	at       path
	from, to any
	had, has bool
}

// differences lists them in the order of their paths.
func differences(a, b any, at path) (found []difference) {
	mapA, aIsMap := a.(map[string]any)
	mapB, bIsMap := b.(map[string]any)
	listA, aIsList := a.([]any)
	listB, bIsList := b.([]any)
	var below []any
	switch {
	case aIsMap && bIsMap:
		both := make(map[string]any, len(mapA))
		maps.Copy(both, mapA)
		maps.Copy(both, mapB)
		below = steps(both)
	case aIsList && bIsList:
		below = steps(make([]any, max(len(listA), len(listB))))
	case len(steps(a)) > 0 || len(steps(b)) > 0:
		return append(removed(a, at), added(b, at)...)
	case !same(a, b):
		return []difference{{at: at, from: a, to: b, had: true, has: true}}
	}
	for _, step := range below {
		childA, inA := child(a, step)
		switch childB, inB := child(b, step); {
		case !inA:
			found = append(found, added(childB, at.then(step))...)
		case !inB:
			found = append(found, removed(childA, at.then(step))...)
		default:
			found = append(found, differences(childA, childB, at.then(step))...)
		}
	}
	return found
}

func added(node any, at path) (found []difference) {
	eachLeaf(node, at, func(p path, leaf any) { found = append(found, difference{at: p, to: leaf, has: true}) })
	return found
}

func removed(node any, at path) (found []difference) {
	eachLeaf(node, at, func(p path, leaf any) { found = append(found, difference{at: p, from: leaf, had: true}) })
	return found
}
