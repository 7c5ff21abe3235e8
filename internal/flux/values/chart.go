package values

// ChartValues are merged values for a chart to be rendered with. A template can do anything
// to a value, so a text of a rendering may be shown only if Masked or Public give it too.
type ChartValues struct {
	// All holds the values of Secrets too. It is shared, and must not be changed.
	All map[string]any
	// Secret means that some value must not be shown. Otherwise Masked and Public are not set.
	Secret bool
	// Masked has a stand-in for each such text or number, and Public leaves those values out.
	Masked, Public map[string]any
	// Spills means that a key of All may be the text of a Secret. Masked and Public lack those keys.
	Spills bool
}

// ForChart returns the values for a rendering.
func (t *Tree) ForChart(showSecrets bool) ChartValues {
	v := ChartValues{All: *t.root}
	if showSecrets || len(v.All) == 0 {
		return v
	}
	masked, public := t.withoutSecrets(v.All, nil, &v)
	if v.Secret {
		v.Masked, _ = masked.(map[string]any)
		v.Public, _ = public.(map[string]any)
	}
	return v
}

// HidesInSpec reports whether a Kustomization may have substituted a Secret into a text of the HelmRelease's spec.
func (t *Tree) HidesInSpec(text string) bool { return t.substituted[Inline].Holds(text) }

// omitted takes the place of a node that is left out.
type omitted struct{}

// withoutSecrets returns a node as Masked and Public have it, and notes in found what it has met.
func (t *Tree) withoutSecrets(node any, at path, found *ChartValues) (masked, public any) {
	below := steps(node)
	if len(below) == 0 {
		if pathName(at, false, t) != at.String() {
			found.Secret, found.Spills = true, true
			return omitted{}, omitted{}
		} else if t.value(at, node, false).Masked {
			found.Secret = true
			return standIn(node), omitted{}
		}
		return node, node
	}
	masked, public = omitted{}, omitted{}
	for _, step := range below {
		next, _ := child(node, step)
		maskedChild, publicChild := t.withoutSecrets(next, at.then(step), found)
		masked, public = withChild(masked, step, maskedChild), withChild(public, step, publicChild)
	}
	return masked, public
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

// standIn keeps a leaf's type and whether it is empty, so that a template takes the same branches.
func standIn(leaf any) any {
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

// Key is a leaf that a change sets.
type Key struct {
	// Steps are map keys, and list indexes as ints. They may be shown only if they spell Path.
	Steps []any
	Path  string
}

// KeysSet lists the leaves that a change adds or gives another value. Before is nil for a new release.
func KeysSet(before, after *Tree, showSecrets bool) (keys []Key) {
	if before == nil {
		before = Stored(nil)
	}
	for _, d := range differences(*before.root, *after.root, nil) {
		if d.has {
			keys = append(keys, Key{Steps: d.at, Path: pathName(d.at, showSecrets, before, after)})
		}
	}
	return keys
}

// SpellPath writes map keys and list indexes as every path is shown.
func SpellPath(steps []any) string { return path(steps).String() }
