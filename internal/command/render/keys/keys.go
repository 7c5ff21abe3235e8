// Package keys finds the keys of a change that a chart never reads. A key counts as such only if two
// methods agree: no branch of a template names it, and no rendering changes when it is removed or altered.
package keys

import (
	"maps"
	"slices"
	"strings"

	"github.com/values-watcher/values-watcher/internal/command/once"
	"github.com/values-watcher/values-watcher/internal/command/preview"
	"github.com/values-watcher/values-watcher/internal/flux/text"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// Render returns all that a chart's templates write with some values, or its failure as a text.
// An error means that no further rendering can be afforded.
type Render func(values map[string]any) (string, error)

// suspect is a node of the values that no template names.
type suspect struct {
	steps []any
	// parent is the place above it.
	parent place
	// escaped is the nearest node above it that escapes, or nil.
	escaped []any
}

// search is one release's search for ignored keys.
type search struct {
	top    place
	values map[string]any
	render Render
	// rendered is the rendering of the values as they are.
	rendered string
	// switchedOff is by the path of an escaped node.
	switchedOff once.Map[string, bool]
	// err is why no further rendering is tried.
	err error
}

// Ignored returns those of the keys that do nothing, given all the values and their rendering. With an error, there may be more.
func (c *Chart) Ignored(all map[string]any, rendered string, set []values.SetPath, renderWith Render) ([]preview.IgnoredKey, error) {
	own := newUsage(c.usage.parser)
	own.addTextsOf(all)
	s := &search{top: c.top(own), values: all, render: renderWith, rendered: rendered}
	suspects, of := map[string]suspect{}, make([][]string, len(set))
	for i, key := range set {
		for _, found := range s.suspectsOn(key.Steps) {
			path := values.SpellPath(found.steps)
			suspects[path], of[i] = found, append(of[i], path)
		}
	}
	if len(suspects) == 0 {
		return nil, nil
	}
	inert := s.inertAmong(suspects)

	var ignored []preview.IgnoredKey
	for i, key := range set {
		first := slices.IndexFunc(of[i], func(path string) bool { return inert[path] })
		if first < 0 {
			continue
		}
		found := suspects[of[i][first]]
		near, misspelt := s.near(found, key.Steps)
		if !misspelt {
			switchedOff := s.mayBeSwitchedOff(found) // it may spend a rendering
			if switchedOff || s.mayBeAnchor(found) {
				continue
			}
		}
		if values.SpellPath(key.Steps) != key.Path { // the path is made of a Secret
			near = nil
		}
		ignored = append(ignored, preview.IgnoredKey{Path: text.Spell(key.Path, ""), Near: text.Spell(values.SpellPath(near), "")})
	}
	return ignored, s.err
}

// suspectsOn returns the nodes on the way to a leaf that no template names, from the top down.
func (s *search) suspectsOn(steps []any) (suspects []suspect) {
	at := s.top
	var escaped []any
	for i, step := range steps {
		if at.escapes() {
			escaped = steps[:i]
		}
		next, read := at.down(step)
		declared := len(next.defaults) > 0
		mayBeHandedOn := declared && escaped != nil
		looksWrong := read == perhaps && !declared && at.misfits(step.(string))
		if read == unread && !mayBeHandedOn || looksWrong {
			suspects = append(suspects, suspect{steps: steps[:i+1], parent: at, escaped: escaped})
		}
		at = next
	}
	return suspects
}

// inertAmong returns the suspects that no rendering depends on. Two renderings settle the usual case, where that is all of them.
func (s *search) inertAmong(suspects map[string]suspect) map[string]bool {
	paths, inert := slices.Sorted(maps.Keys(suspects)), map[string]bool{}
	all := make([][]any, len(paths))
	for i, path := range paths {
		all[i] = suspects[path].steps
	}
	allInert, without := s.try(all...)
	for i, path := range paths {
		key, _ := all[i][len(all[i])-1].(string)
		passedOn := strings.Count(without, key) < strings.Count(s.rendered, key)
		inert[path] = allInert
		if !allInert && !passedOn && len(all) > 1 {
			inert[path], _ = s.try(all[i])
		}
	}
	return inert
}

// try reports whether the rendering stays as it is both when some paths are removed, and when they are altered. It also returns that without them.
func (s *search) try(paths ...[]any) (inert bool, without string) {
	without = s.with(removed, paths...)
	if without != s.rendered {
		return false, without
	}
	withOthers := s.with(altered, paths...)
	return withOthers == s.rendered && s.err == nil, without
}

// with renders the values with an edit at each of some paths.
func (s *search) with(change edit, paths ...[]any) (rendered string) {
	edited := any(s.values)
	for i, steps := range paths {
		below := func(above []any) bool { return len(above) < len(steps) && slices.Equal(above, steps[:len(above)]) }
		if !slices.ContainsFunc(paths[:i], below) { // or it would be edited twice
			edited = editAt(edited, steps, change)
		}
	}
	if s.err == nil {
		rendered, s.err = s.render(edited.(map[string]any))
	}
	return rendered
}

// mayBeSwitchedOff reports whether a suspect lies in an escaped node that is not in use now.
// The code that gets the node may then take any key, once its feature is switched on.
func (s *search) mayBeSwitchedOff(found suspect) bool {
	if found.escaped == nil {
		return false
	}
	return s.switchedOff.Get(values.SpellPath(found.escaped), func() bool {
		withOtherTexts := s.with(retexted(s.top.below(found.escaped).defaults), found.escaped)
		return withOtherTexts == s.rendered || s.err != nil
	})
}

// mayBeAnchor reports whether a key at the top may be there to hold a YAML anchor, whose aliases
// have taken its value elsewhere. The merged values no longer show anchors, only the copies.
func (s *search) mayBeAnchor(found suspect) (copied bool) {
	if len(found.steps) > 1 {
		return false
	}
	holder := found.steps[0].(string)
	if strings.HasPrefix(holder, "x-") || strings.HasPrefix(holder, "_") || strings.HasPrefix(holder, ".") {
		return true
	}
	held := map[any]bool{}
	eachLeaf(s.values[holder], func(leaf any) { held[leaf] = true })
	for key, node := range s.values {
		_, read := s.top.down(key)
		if read != unread && key != holder {
			eachLeaf(node, func(leaf any) { copied = copied || held[leaf] && distinctive(leaf) })
		}
	}
	return copied
}

// distinctive reports whether two equal leaves are unlikely to be so by chance.
func distinctive(leaf any) bool {
	switch leaf := leaf.(type) {
	case string:
		return leaf != ""
	case float64:
		return leaf >= 10
	}
	return false
}
