package preview

import (
	"fmt"
	"slices"

	staged "github.com/values-watcher/values-watcher/internal/decide/change"
	"github.com/values-watcher/values-watcher/internal/flux/text"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// PathNames spells the paths of leaves, which a release's record has only as hashes. A masked path stays masked.
type PathNames map[staged.Leaf]string

// AddWholes learns the paths that stand for more than one value: the chart, a key of a source, and the like.
func (n PathNames) AddWholes(now Side) {
	paths := []string{staged.ChartPath, staged.ChartVersionPath, staged.PostRenderersPath, staged.TargetPath, staged.InlinePath}
	for _, r := range now.Sources {
		paths = append(paths, staged.KeyPath(r.Use))
	}
	for field := range now.Object.Release().Rendering.Fields() {
		paths = append(paths, staged.FieldPath(field))
	}
	for _, path := range paths {
		n[staged.PathOf(path)] = text.Spell(path, "")
	}
}

// AddValues learns the paths of a release's merged values.
func (n PathNames) AddValues(now Side) {
	if tree := now.tree(new(values.Tracer)); tree.Fault == values.NoFault && !tree.Partial {
		shown := tree.Leaves(false)
		for i, leaf := range tree.Leaves(true) {
			n[staged.PathOf(leaf.Path)] = text.Spell(shown[i].Path, "")
		}
	}
}

// AddStored learns the paths that revisions in Helm's storage have, and the release's values no longer do.
func (n PathNames) AddStored(now Side, stored []Stored) {
	tree := now.tree(new(values.Tracer))
	if tree.Fault != values.NoFault || tree.Partial {
		return
	}
	for _, revision := range stored {
		shown := values.Changes(revision.Values, tree, false)
		for i, c := range values.Changes(revision.Values, tree, true) {
			if leaf := staged.PathOf(c.Path); n[leaf] == "" {
				n[leaf] = text.Spell(shown[i].Path, "")
			}
		}
	}
}

// Knows reports whether the path of a leaf has been learnt.
func (n PathNames) Knows(l staged.Leaf) bool { return n[l.Path()] != "" }

// Of lists the paths of a change in order, and then counts those that it leaves out.
func (n PathNames) Of(leaves staged.Set) []string {
	paths := []string{}
	for _, l := range leaves {
		if n.Knows(l) {
			paths = append(paths, n[l.Path()])
		}
	}
	slices.Sort(paths)
	paths = paths[:min(len(paths), maxListed)]
	if more := len(leaves) - len(paths); more > 0 {
		paths = append(paths, fmt.Sprintf("(%d not named)", more))
	}
	return paths
}
