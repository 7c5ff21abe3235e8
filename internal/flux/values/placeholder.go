package values

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// placeholder is plain text anywhere in YAML, which ${NAME} is not between braces.
var placeholder = regexp.MustCompile(`\$\(unknown-\w+\)`)

// Placeholder returns what stands in the values for a variable whose value is not known, so that the rest can be merged.
func Placeholder(variable string) string { return "$(unknown-" + variable + ")" }

// HasPlaceholder reports whether a text has one.
func HasPlaceholder(text string) bool {
	return strings.Contains(text, "$(unknown-") && placeholder.MatchString(text)
}

// WithoutPlaceholders returns a text as it is if its unknown variables are empty.
func WithoutPlaceholders(text string) string { return placeholder.ReplaceAllString(text, "") }

// placeholderAt reports whether a variable that is not known decides what the values have at a path. It may stand for a whole map.
func placeholderAt(root map[string]any, at path) bool {
	node, _ := follow(root, at)
	text, _ := node.(string)
	return HasPlaceholder(text) || HasPlaceholder(at.String())
}

// settled returns the differences between two trees, but for those that are only a placeholder's, and reports whether there were none such.
func settled(before, after *Tree) (found []Difference, all bool) {
	isUnknown := func(d Difference) bool {
		return placeholderAt(*before.root, cmp.Or(d.From, d.To).Steps) || placeholderAt(*after.root, d.Steps)
	}
	all = true
	for _, d := range Compare(*before.root, *after.root) {
		leaves := d.leaves()
		if slices.ContainsFunc(leaves, isUnknown) {
			found, all = append(found, slices.DeleteFunc(leaves, isUnknown)...), false
		} else {
			found = append(found, d)
		}
	}
	return found, all
}

// Settled reports false if two trees may differ, or not, by a variable that is not known.
func Settled(before, after *Tree) bool {
	_, all := settled(before, after)
	return all
}

// PartialIfUnfilled returns the tree, marked as Partial if it has a placeholder.
func (t *Tree) PartialIfUnfilled() *Tree {
	next := *t
	eachLeaf(*t.root, nil, func(at path, _ any) { next.Partial = next.Partial || placeholderAt(*t.root, at) })
	return &next
}
