package values

import (
	"maps"
	"slices"
)

// Located is a node of a tree, and the keys and indexes that lead to it.
type Located struct {
	Steps []any
	Node  any
}

// Difference is a leaf that two trees do not have alike, or an item that only one of two lists has.
type Difference struct {
	// Steps say where it is. Their indexes are those of the later tree, but for that of an item which is removed.
	Steps []any
	// From is nil if it is added, and To if it is removed.
	From, To *Located
}

// Compare lists the differences between two trees as JSON decodes them, in the order of their paths.
func Compare(a, b map[string]any) []Difference {
	return differences(Located{Node: a}, Located{Node: b})
}

func differences(a, b Located) (found []Difference) {
	mapA, aIsMap := a.Node.(map[string]any)
	mapB, bIsMap := b.Node.(map[string]any)
	listA, aIsList := a.Node.([]any)
	listB, bIsList := b.Node.([]any)
	switch {
	case equal(a.Node, b.Node):
	case aIsMap && bIsMap:
		both := make(map[string]any, len(mapA))
		maps.Copy(both, mapA)
		maps.Copy(both, mapB)
		for _, key := range steps(both) {
			found = append(found, between(a.below(key), b.below(key))...)
		}
	case aIsList && bIsList:
		for _, pair := range align(listA, listB) {
			for _, d := range between(a.below(pair.from), b.below(pair.to)) {
				if d.To == nil && pair.to != absent {
					d.Steps = slices.Clone(d.Steps)
					d.Steps[len(b.Steps)] = pair.to
				}
				found = append(found, d)
			}
		}
	case len(steps(a.Node)) > 0 || len(steps(b.Node)) > 0:
		return slices.Concat(between(&a, nil), between(nil, &b))
	case !same(a.Node, b.Node):
		return []Difference{{b.Steps, &a, &b}}
	}
	return found
}

// between returns the differences between two nodes, of which one may be absent.
func between(a, b *Located) (found []Difference) {
	switch {
	case a == nil:
		for _, piece := range b.pieces() {
			found = append(found, Difference{Steps: piece.Steps, To: piece})
		}
	case b == nil:
		for _, piece := range a.pieces() {
			found = append(found, Difference{Steps: piece.Steps, From: piece})
		}
	default:
		return differences(*a, *b)
	}
	return found
}

// equal is a quick test that allocates nothing. It takes two numbers of different Go types for different.
func equal(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		b, isMap := b.(map[string]any)
		return isMap && maps.EqualFunc(a, b, equal)
	case []any:
		b, isList := b.([]any)
		return isList && slices.EqualFunc(a, b, equal)
	}
	return a == b
}

// below returns the place one step down, or nil if there is none.
func (p *Located) below(step any) *Located {
	node, exists := child(p.Node, step)
	if !exists {
		return nil
	}
	return &Located{path(p.Steps).then(step), node}
}

// pieces takes a node apart, down to its leaves and the items of its lists.
func (p *Located) pieces() (pieces []*Located) {
	_, isItem := p.Steps[len(p.Steps)-1].(int)
	below := steps(p.Node)
	if isItem || len(below) == 0 {
		return []*Located{p}
	}
	for _, step := range below {
		pieces = append(pieces, p.below(step).pieces()...)
	}
	return pieces
}

// leaves returns a difference for each leaf of an added or removed item.
func (d Difference) leaves() (found []Difference) {
	switch {
	case d.From == nil:
		eachLeaf(d.To.Node, d.To.Steps, func(at path, leaf any) { found = append(found, Difference{Steps: at, To: &Located{at, leaf}}) })
	case d.To == nil:
		eachLeaf(d.From.Node, d.From.Steps, func(at path, leaf any) {
			found = append(found, Difference{Steps: slices.Concat(d.Steps, at[len(d.Steps):]), From: &Located{at, leaf}})
		})
	default:
		return []Difference{d}
	}
	return found
}

// leafDifferences is Compare, with each added or removed item taken apart.
func leafDifferences(a, b map[string]any) (found []Difference) {
	for _, d := range Compare(a, b) {
		found = append(found, d.leaves()...)
	}
	return found
}
