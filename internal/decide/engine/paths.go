package engine

import (
	"maps"
	"slices"

	"github.com/values-watcher/values-watcher/internal/decide/change"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// A leaf has only the hash of its path. To name it takes a merge, so that is done once for a group, and outside the lock.

// hiddenPath takes the place of a name, for a path that only repeats another.
const hiddenPath = "\x00"

// maxNamings bounds the merges of one plan. The next plan goes on.
const maxNamings = 4

// unnamedPaths is the leaves of a member whose paths have no name yet, with the input of the merge that names them.
type unnamedPaths struct {
	rel          *release.Release
	view, before source.View
	leaves       change.Set
	substituted  bool
}

// namePaths finds the names of the paths that the group's changes set or remove.
func (e *Engine) namePaths(g *group) {
	for range maxNamings {
		n := e.nextUnnamed(g)
		if n == nil {
			return
		}
		names := map[change.Leaf]string{}
		for _, view := range []source.View{n.before, n.view} { // a path that is removed is only in the first
			for hash, name := range values.PublicPaths(n.rel, view, n.substituted) {
				names[change.Leaf(hash).Path()] = name
			}
		}
		maps.Copy(names, wholePaths(n.rel))
		for i := range n.rel.ValuesFrom {
			names[change.TargetOf(&n.rel.ValuesFrom[i])] = hiddenPath
		}
		e.mu.Lock()
		for _, l := range n.leaves {
			g.names[l.Path()], g.looked[l] = names[l.Path()], true
		}
		e.mu.Unlock()
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.queuePlan(g, writeGap)
}

func (e *Engine) nextUnnamed(g *group) *unnamedPaths {
	e.mu.Lock()
	defer e.mu.Unlock()
	for i := range g.plan.Verdicts {
		v := &g.plan.Verdicts[i]
		t := g.members[v.Key]
		unnamed := openOf(v.Member).Where(func(l change.Leaf) bool { return g.names[l.Path()] == "" && !g.looked[l] })
		if t == nil || len(unnamed) == 0 || v.Unread {
			continue
		}
		view := e.view(v.Key)
		substituted := t.rel.AppliedBy != nil && e.git.MayUseSecret(*t.rel.AppliedBy) || e.mayHaveSecret(view)
		return &unnamedPaths{t.rel, view, t.memory.Before(view), unnamed, substituted}
	}
	return nil
}

// mayHaveSecret reports whether a Kustomization may have put a Secret's text into a source, where it could stand as a key.
func (e *Engine) mayHaveSecret(sources source.View) bool {
	return slices.ContainsFunc(sources, func(r source.Reading) bool { return r.Last.AppliedBy != nil && e.git.MayUseSecret(*r.Last.AppliedBy) })
}

// wholePaths names those that stand for more than one value: the chart, a field of the spec, a key of a source, and the like.
func wholePaths(rel *release.Release) map[change.Leaf]string {
	paths := []string{change.ChartPath, change.ChartVersionPath, change.PostRenderersPath, change.TargetPath, change.InlinePath}
	for _, use := range rel.Uses() {
		paths = append(paths, change.KeyPath(use))
	}
	for field := range rel.Rendering.Fields() {
		paths = append(paths, change.FieldPath(field))
	}
	names := make(map[change.Leaf]string, len(paths))
	for _, path := range paths {
		names[change.PathOf(path)] = text.Spell(path, "")
	}
	return names
}

// broughtBy names all of a pending change that is not among the values.
func broughtBy(rel *release.Release, pending change.Set) (names []string) {
	if len(pending) == 0 {
		return nil
	}
	wholes := wholePaths(rel)
	for _, l := range pending {
		if name := wholes[l.Path()]; name != "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names[:min(len(names), maxPaths)]
}
