package values

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/fluxcd/pkg/apis/meta"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// This file is the one way for a value or a path to leave the package. Each is masked
// here unless the caller asks for Secrets, so no output format can forget that.

// Value is one leaf of the values, or one item of a list, as far as it may be shown.
type Value struct {
	// Data is nil if Masked.
	Data   any
	Masked bool
	// Origin is Inline, a key of a source, or "" if it is not certain.
	Origin string
}

// Leaf is a Value in its place.
type Leaf struct {
	Path string
	Value
	// Overrides lists the other origins that set the path, the highest first.
	Overrides []string
}

// LeafDiff is a leaf that differs, or an item that a list gains or loses. From is nil if it is added, and To if it is removed.
type LeafDiff struct {
	Path     string
	From, To *Value
}

// Override is an edit of a path that has no effect.
type Override struct {
	Path string
	// In is where the edit is, and By the origin that wins.
	In, By string
	// Secret means that the edit is of a Secret.
	Secret bool
}

func (t *Tree) value(at path, leaf any, showSecrets bool) *Value {
	v, from := &Value{Data: leaf}, t.originOf(at, leaf)
	if from != nil {
		v.Origin = from.origin
	}
	if !showSecrets && t.hides(from, leaf) {
		v.Data, v.Masked = nil, true
	}
	return v
}

// Leaves lists the values, in the order of their paths.
func (t *Tree) Leaves(showSecrets bool) (leaves []Leaf) {
	eachLeaf(*t.root, nil, func(at path, data any) {
		leaf := Leaf{Path: pathName(at, showSecrets, t), Value: *t.value(at, data, showSecrets)}
		for _, l := range slices.Backward(t.layers()) {
			if l.origin != leaf.Origin && l.sets(at) && !slices.Contains(leaf.Overrides, l.origin) {
				leaf.Overrides = append(leaf.Overrides, l.origin)
			}
		}
		leaves = append(leaves, leaf)
	})
	return leaves
}

// Changes lists what differs between two trees. Further trees can show that a stored path is made of a Secret.
func Changes(before, after *Tree, showSecrets bool, further ...*Tree) (changes []LeafDiff) {
	trees := append([]*Tree{before, after}, further...)
	found, _ := settled(before, after)
	for _, d := range found {
		changes = append(changes, LeafDiff{d.name(showSecrets, trees...), before.piece(d.From, showSecrets, trees), after.piece(d.To, showSecrets, trees)})
	}
	return changes
}

// name spells where a difference is. Its keys are masked if they would be at either of its places.
func (d Difference) name(showSecrets bool, trees ...*Tree) string {
	if d.From != nil && hidesPath(d.From.Steps, showSecrets, trees) {
		return pathName(d.From.Steps, showSecrets, trees...)
	}
	return pathName(d.Steps, showSecrets, trees...)
}

func hidesPath(at path, showSecrets bool, trees []*Tree) bool {
	return pathName(at, showSecrets, trees...) != at.String()
}

// piece returns a leaf, or a whole item of a list, which is masked if any value or key in it would be.
func (t *Tree) piece(at *Located, showSecrets bool, trees []*Tree) *Value {
	if at == nil {
		return nil
	}
	whole, origins := &Value{Data: at.Node}, map[string]bool{}
	eachLeaf(at.Node, at.Steps, func(p path, leaf any) {
		v := t.value(p, leaf, showSecrets)
		if v.Masked || len(p) > len(at.Steps) && hidesPath(p, showSecrets, trees) {
			whole.Data, whole.Masked = nil, true
		}
		whole.Origin, origins[v.Origin] = v.Origin, true
	})
	if len(origins) > 1 {
		whole.Origin = ""
	}
	return whole
}

// Overrides lists the edits between two merges of one release that a later origin has hidden.
func Overrides(before, after *Tree, showSecrets bool) (overrides []Override) {
	eachEdit(before, after, func(in *layer, at path, effective bool) {
		if effective || placeholderAt(in.tree, at) {
			return
		}
		winner, depth := follow(*after.root, at)
		_, isMap := winner.(map[string]any)
		if isMap && depth < len(at) {
			return // nothing has the path, as when an empty map is filled
		}
		var by *layer
		eachLeaf(winner, at[:depth], func(p path, leaf any) {
			if by == nil {
				by = after.originOf(p, leaf)
			}
		})
		if by == nil || by.origin == in.origin {
			return
		}
		// What an earlier origin shows through is no override, unless a targetPath has made it one.
		layers := after.layers()
		isLater := slices.Contains(layers[slices.Index(layers, in):], by) // an entry that is listed twice is one layer in two places
		if isLater || by.target != nil && in.sets(at) {
			overrides = append(overrides, Override{Path: pathName(at, showSecrets, before, after), In: in.origin, By: by.origin, Secret: in.secret})
		}
	})
	return overrides
}

// PublicChanges lists the paths that an edit of a ConfigMap has changed in the merged values.
func PublicChanges(before, after *Tree) (paths []string) {
	seen := map[string]bool{}
	eachEdit(before, after, func(in *layer, at path, effective bool) {
		name := pathName(at, false, before, after)
		if effective && !in.secret && !seen[name] {
			seen[name], paths = true, append(paths, name)
		}
	})
	return paths
}

// eachEdit visits each leaf that differs within an origin, and says whether the merged values differ there too.
func eachEdit(before, after *Tree, visit func(in *layer, at path, effective bool)) {
	if before.Fault != NoFault || after.Fault != NoFault {
		return
	}
	earlier := before.layers()
	for _, l := range after.layers() {
		var old map[string]any
		if i := slices.IndexFunc(earlier, func(e *layer) bool { return e.origin == l.origin && slices.Equal(e.target, l.target) }); i >= 0 {
			if earlier[i] == l {
				continue
			}
			old = earlier[i].tree
		}
		for _, d := range leafDifferences(old, l.tree) {
			isNothing := func(side *Located) bool { return side == nil || l.fills(side.Node) }
			if isNothing(d.From) && isNothing(d.To) {
				continue
			}
			from, had := At(*before.root, cmp.Or(d.From, d.To).Steps)
			to, has := At(*after.root, d.Steps)
			visit(l, d.Steps, had != has || had && !same(from, to))
		}
	}
}

// Parsed returns each text that Flux's parser makes of one entry's content, so that it can be redacted.
func Parsed(ref meta.ValuesReference, content source.Content) (pieces []source.Content) {
	use := source.Use{ID: source.ID{Kind: ref.Kind, Name: ref.Name}, Key: ref.GetValuesKey()}
	l := layerOf(release.Key{}, ref, source.Reading{Use: use, Last: source.KeyContent{Presence: source.Found, Content: content}})
	eachLeaf(l.tree, nil, func(at path, leaf any) {
		if leaf != nil {
			pieces = append(pieces, source.NewContent(fmt.Sprint(leaf)))
		}
		if l.target != nil && !slices.Equal(at.keys(), l.target) { // the value has set a further path
			for _, key := range at.keys() {
				pieces = append(pieces, source.NewContent(fmt.Sprint(key)))
			}
		}
	})
	return pieces
}
