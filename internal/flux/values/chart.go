package values

import (
	"slices"
)

// ChartValues are merged values for a chart to be rendered with. A template can do anything
// to a value, so a text of a rendering may be shown only if a rendering without the Secrets gives it too.
type ChartValues struct {
	// All holds the values of Secrets too. It is shared, and must not be changed.
	All map[string]any
	// Secret means that some value must not be shown. Otherwise the next three are not set.
	Secret bool
	// Masked has a stand-in for each such text or number. Altered has another, also for each switch. Public leaves those values out.
	Masked, Altered, Public map[string]any
	// Spills means that a key of All may be the text of a Secret. The others lack those keys.
	Spills bool
}

// ForChart returns the values for a rendering.
func (t *Tree) ForChart(showSecrets bool) ChartValues {
	v := ChartValues{All: *t.root}
	if showSecrets || len(v.All) == 0 {
		return v
	}
	with := func(standIn func(leaf any) any) map[string]any {
		tree, _ := t.withoutSecrets(v.All, nil, standIn, &v).(map[string]any)
		return tree
	}
	masked := with(likeStandIn)
	if v.Secret {
		v.Masked, v.Altered, v.Public = masked, with(unlikeStandIn), with(func(any) any { return omitted{} })
	}
	return v
}

// HidesInSpec reports whether a Kustomization may have substituted a Secret into a text of the HelmRelease's spec.
func (t *Tree) HidesInSpec(text string) bool { return t.substituted[Inline].Holds(text) }

// omitted takes the place of a node that is left out.
type omitted struct{}

// withoutSecrets returns a node with a stand-in for each value that must not be shown, and notes in found what it has met.
func (t *Tree) withoutSecrets(node any, at path, standIn func(leaf any) any, found *ChartValues) any {
	below := steps(node)
	switch {
	case len(below) > 0:
	case hidesPath(at, false, []*Tree{t}):
		found.Secret, found.Spills = true, true
		return omitted{}
	case t.value(at, node, false).Masked:
		found.Secret = true
		return standIn(node)
	default:
		return node
	}
	var without any = omitted{}
	for _, step := range below {
		next, _ := child(node, step)
		without = withChild(without, step, t.withoutSecrets(next, at.then(step), standIn, found))
	}
	return without
}

func withChild(parent, step, node any) any {
	if _, leftOut := node.(omitted); leftOut {
		return parent
	}
	key, isKey := step.(string)
	if !isKey {
		list, _ := parent.([]any)
		return append(list, node)
	}
	table, begun := parent.(map[string]any)
	if !begun {
		table = map[string]any{}
	}
	table[key] = node
	return table
}

// likeStandIn keeps a leaf's type and whether it is empty, so that a template takes the same branches.
func likeStandIn(leaf any) any {
	switch leaf {
	case nil, true, false, "", 0.0, int64(0):
		return leaf
	}
	switch leaf.(type) {
	case string:
		return "redacted"
	case int64:
		return int64(1)
	case map[string]any, []any:
		return leaf
	}
	return 1.0
}

// unlikeStandIn differs from what likeStandIn gives for the same leaf, and for a text, in its length and in each character.
// So whatever a template makes of a Secret, it does not make of both. The text passes for a version.
func unlikeStandIn(leaf any) any {
	switch leaf := leaf.(type) {
	case bool:
		return !leaf
	case string:
		return "7.7.7"
	case int64:
		return int64(72)
	case float64:
		return 72.0
	}
	return leaf
}

// SetPath is a leaf that a change sets.
type SetPath struct {
	// Steps are map keys, and list indexes as ints. They may be shown only if they spell Path.
	Steps []any
	Path  string
}

// KeysSet lists the leaves that a change adds or gives another value. Before is nil for a new release.
func KeysSet(before, after *Tree, showSecrets bool) (keys []SetPath) {
	if before == nil {
		before = Stored(nil)
	}
	for _, d := range leafDifferences(*before.root, *after.root) {
		if d.To != nil {
			keys = append(keys, SetPath{Steps: d.To.Steps, Path: d.name(showSecrets, before, after)})
		}
	}
	return keys
}

// KeysBesides lists the leaves of a tree that are not among some keys.
func KeysBesides(others []SetPath, of *Tree, showSecrets bool) []SetPath {
	isOther := map[string]bool{}
	for _, key := range others {
		isOther[SpellPath(key.Steps)] = true
	}
	return slices.DeleteFunc(KeysSet(nil, of, showSecrets), func(key SetPath) bool { return isOther[SpellPath(key.Steps)] })
}
