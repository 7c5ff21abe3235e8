package values

import "slices"

// maskedKey takes the place of a key that may be a Secret's text.
const maskedKey = "(masked)"

// hides reports whether a leaf may have come from a Secret. From is its origin, or nil if that is not certain.
func (t *Tree) hides(from *layer, leaf any) bool {
	return from == nil || from.secret || t.substituted[from.origin].Holds(leaf)
}

// pathName spells a path that is in one of the trees, without whatever in it may have come from a Secret.
func pathName(at path, showSecrets bool, trees ...*Tree) string {
	if showSecrets {
		return at.String()
	}
	for _, t := range trees {
		if l := t.spills(at); l != nil {
			return "(a path made of the value of " + l.origin + ")"
		}
	}
	if mayHaveSpilt(at, trees) {
		return "(a path that may be made of the value of a Secret)"
	}
	shown := slices.Clone(at)
	for i, step := range at {
		key, isKey := step.(string)
		if isKey && slices.ContainsFunc(trees, func(t *Tree) bool { return t.hidesKey(key, at[:i+1], trees) }) {
			shown[i] = maskedKey
		}
	}
	return shown.String()
}

// hidesKey reports whether the key that ends a path may be a Secret's text.
func (t *Tree) hidesKey(key string, at path, trees []*Tree) bool {
	node, has := At(*t.root, at)
	if t.stored && has {
		// A stored key is judged by the present sources if they have it, and else as if any of them did.
		return !slices.ContainsFunc(trees, func(other *Tree) bool { return other.hasPublicly(at) }) &&
			(mayBeMistyped(key, node) || slices.ContainsFunc(trees, func(other *Tree) bool { return other.substitutesKey(key, node) }))
	}
	return slices.ContainsFunc(t.layers(), func(l *layer) bool {
		node, has := At(l.tree, at)
		if !has || l.targetBeginsWith(at) {
			return false
		}
		return l.secret && mayBeMistyped(key, node) || t.substituted[l.origin].holdsKey(key, node)
	})
}

// targetBeginsWith reports whether the keys of a path come from the HelmRelease's targetPath, and so from no source.
func (l *layer) targetBeginsWith(at path) bool {
	if l.target == nil {
		return false
	}
	keys := at.keys()
	return len(keys) <= len(l.target) && slices.Equal(keys, l.target[:len(keys)])
}

func (t *Tree) hasPublicly(at path) bool {
	return slices.ContainsFunc(t.layers(), func(l *layer) bool {
		_, has := At(l.tree, at)
		return !l.secret && has
	})
}

func (t *Tree) substitutesKey(key string, value any) bool {
	for _, s := range t.substituted {
		if s.holdsKey(key, value) {
			return true
		}
	}
	return false
}

// spills returns the Secret whose value has become a part of a path, or nil.
func (t *Tree) spills(at path) *layer {
	for _, l := range t.layers() {
		if !l.secret || l.target == nil || slices.Equal(at.keys(), l.target) {
			continue
		}
		node, has := At(l.tree, at)
		if has && len(steps(node)) == 0 {
			return l
		}
	}
	return nil
}

// mayHaveSpilt reports whether a stored path may be made of a password that has been corrected since.
// Such a path begins at the top of the values, with a key that they no longer have.
func mayHaveSpilt(at path, trees []*Tree) (may bool) {
	for _, t := range trees {
		for _, l := range t.layers() {
			if _, has := child(l.tree, at[0]); has {
				return false
			}
			may = may || l.secret && l.target != nil
		}
	}
	return may
}
