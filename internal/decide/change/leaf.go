// Package change gives a change of a staged release an identity, and records what has become of it.
//
// A change is the leaves of the merged values that it sets or removes, each a path with its new value.
// So members of a group have the same change whether they share a source, have copies of it, or hold the
// value inline; and a member that overrides the value does not have it. The package has no client and no clock.
package change

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"slices"
	"strconv"

	"github.com/cespare/xxhash/v2"
	"github.com/fluxcd/pkg/apis/meta"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// maxLeaves bounds what a release stores. Past it, each key of a source counts as one leaf.
const maxLeaves = 2048

// Leaf has a hash of a path in its upper half, and of the value in its lower half. A lower half of 0 is a removal.
type Leaf uint64

const valueBits Leaf = 1<<32 - 1

func newLeaf(path, value uint64) Leaf { return Leaf(path)&^valueBits | max(Leaf(value)&valueBits, 1) }

// Path returns the leaf that removes the same path. It serves as the path's identity.
func (l Leaf) Path() Leaf { return l &^ valueBits }

func (l Leaf) isRemoval() bool { return l == l.Path() }

// IsChart reports whether the leaf stands for the chart, or for how the spec names that.
func (l Leaf) IsChart() bool { return l.Path() == chartPath || l.Path() == chartVersionPath }

var chartPath, chartVersionPath = PathOf(ChartPath), PathOf(ChartVersionPath)

// PathOf is Path for a path that is spelt out.
func PathOf(path string) Leaf { return Leaf(xxhash.Sum64String(path)).Path() }

// The paths of what is not among the values, but makes Flux run Helm too. No path of the values has an unescaped bracket first.
const (
	ChartPath         = "[chart]"
	ChartVersionPath  = "[chart version]"
	PostRenderersPath = "[postRenderers]"
	TargetPath        = "[name or namespace]"
	InlinePath        = "[spec.values]"
)

// FieldPath is the path of any further field of the spec.
func FieldPath(field string) string { return "[spec." + field + "]" }

// KeyPath is the path of a source's key that counts as one leaf.
func KeyPath(use source.Use) string { return "[" + use.String() + "]" }

// Set is leaves in order. It is never changed once made.
type Set []Leaf

// NewSet sorts the leaves in place.
func NewSet(leaves ...Leaf) Set {
	slices.Sort(leaves)
	return slices.Clip(slices.Compact(leaves))
}

// Of returns what Helm would be given for a release. It merges the values, within the limit.
func Of(rel *release.Release, view source.View, limit int) Set {
	leaves := OfSpec(rel.Rendering)
	if hashed, ok := values.HashLeaves(rel, view, limit, maxLeaves); ok {
		return leaves.Union(ofHashes(rel, hashed))
	}
	return NewSet(append(leaves, leafAt(InlinePath, xxhash.Sum64(rel.Inline)))...).Union(OfKeys(view.With(source.Values)))
}

// OfStored returns the leaves of the values that Helm has stored, or nil if there are none to read, or too many.
func OfStored(rel *release.Release, config []byte) Set {
	if hashed, ok := values.HashStored(config, maxLeaves); ok {
		return ofHashes(rel, hashed)
	}
	return nil
}

func ofHashes(rel *release.Release, hashed []values.Hashed) Set {
	leaves := make([]Leaf, len(hashed))
	for i, h := range hashed {
		leaves[i] = newLeaf(h.Path, h.Value)
	}
	merged := NewSet(leaves...)
	return merged.Union(OfTargets(rel, merged))
}

// OfTargets returns a further leaf for each key that the release reads at a targetPath, with the value that it has there.
// So members that read one key at different paths still have the same change.
func OfTargets(rel *release.Release, merged Set) Set {
	sums := map[Leaf]uint64{}
	for i := range rel.ValuesFrom {
		ref := &rel.ValuesFrom[i]
		if ref.TargetPath == "" {
			continue
		}
		l, found := merged.At(PathOf(ref.TargetPath))
		for item := 0; found || item == 0; item++ { // a value such as {a,b} makes a list
			if found {
				sums[TargetOf(ref)] = 31*sums[TargetOf(ref)] + uint64(l&valueBits)
			}
			l, found = merged.At(PathOf(ref.TargetPath + "[" + strconv.Itoa(item) + "]"))
		}
	}
	var leaves []Leaf
	for path, sum := range sums {
		leaves = append(leaves, newLeaf(uint64(path), sum))
	}
	return NewSet(leaves...)
}

// TargetOf returns the path of that leaf.
func TargetOf(ref *meta.ValuesReference) Leaf {
	return PathOf("[target " + ref.Kind + "/" + ref.Name + " " + ref.GetValuesKey() + "]")
}

// OfSpec returns the leaves that stand for the chart and the like.
func OfSpec(r release.Rendering) Set {
	return NewSet(leafAt(ChartPath, uint64(r.Chart)), leafAt(PostRenderersPath, uint64(r.PostRenderers)), leafAt(TargetPath, uint64(r.Target))).
		Union(OfFields(r))
}

// OfFields returns the leaves of the further fields of the spec.
func OfFields(r release.Rendering) Set {
	var leaves []Leaf
	for field, hash := range r.Fields() {
		leaves = append(leaves, leafAt(FieldPath(field), hash))
	}
	return NewSet(leaves...)
}

// OfChart returns the leaf of the chart that a source has built.
func OfChart(artifact *release.Artifact) Set {
	return Set{leafAt(ChartVersionPath, uint64(artifact.Identity))}
}

// OfUnseenChart returns the leaf of a new chart of which nothing is known but the one that it follows.
func OfUnseenChart(rel *release.Release) Set {
	return Set{leafAt(ChartVersionPath, xxhash.Sum64String("after "+rel.Status.ChartRevision))}
}

// Chart returns the set's leaf of either kind, if it has one.
func (s Set) Chart() Set { return s.Where(Set{chartVersionPath}.HasPath) }

func leafAt(path string, value uint64) Leaf { return newLeaf(uint64(PathOf(path)), value) }

// OfKeys returns one leaf for each key.
func OfKeys(keys source.View) Set {
	var leaves []Leaf
	for _, r := range keys {
		leaves = append(leaves, leafAt(KeyPath(r.Use), r.Last.Hash))
	}
	return NewSet(leaves...)
}

// Has reports whether the leaf is in the set.
func (s Set) Has(l Leaf) bool {
	_, found := slices.BinarySearch(s, l)
	return found
}

// HasPath reports whether the set has any leaf with the path of this one.
func (s Set) HasPath(l Leaf) bool {
	_, found := s.At(l)
	return found
}

// At returns the set's leaf with the path of this one.
func (s Set) At(l Leaf) (_ Leaf, found bool) {
	i, _ := slices.BinarySearch(s, l.Path())
	if i < len(s) && s[i].Path() == l.Path() {
		return s[i], true
	}
	return 0, false
}

// Shows reports whether values with these leaves have the change that l is.
func (s Set) Shows(l Leaf) bool {
	if l.isRemoval() {
		return !s.HasPath(l)
	}
	return s.Has(l)
}

// Where returns the leaves for which test holds, or nil if there are none.
func (s Set) Where(test func(Leaf) bool) (leaves Set) {
	for _, l := range s {
		if test(l) {
			leaves = append(leaves, l)
		}
	}
	return leaves
}

// Without returns the leaves for which test does not hold, or nil if there are none.
func (s Set) Without(test func(Leaf) bool) Set {
	return s.Where(func(l Leaf) bool { return !test(l) })
}

// Union returns the leaves of both.
func (s Set) Union(other Set) Set { return NewSet(slices.Concat(s, other)...) }

// Since returns the change that leads from the leaves before to these.
func (s Set) Since(before Set) Set {
	leaves := s.Without(before.Has)
	for _, l := range before {
		if !s.HasPath(l) {
			leaves = append(leaves, l.Path())
		}
	}
	return NewSet(leaves...)
}

// With returns the leaves that a change leads to from these. It undoes Since.
func (s Set) With(change Set) Set {
	kept, added := s.Without(change.HasPath), change.Without(Leaf.isRemoval)
	return append(Set{}, kept.Union(added)...) // nil would be unknown
}

// ID stands for the whole set.
func (s Set) ID() uint64 { return xxhash.Sum64(s.bytes()) }

func (s Set) bytes() (packed []byte) {
	for _, l := range s {
		packed = binary.BigEndian.AppendUint64(packed, uint64(l))
	}
	return packed
}

// MarshalText is a part of the state format, and so are the hashes.
func (s Set) MarshalText() ([]byte, error) {
	return base64.RawStdEncoding.AppendEncode(nil, s.bytes()), nil
}

// UnmarshalText reads what MarshalText has written.
func (s *Set) UnmarshalText(text []byte) error {
	const size = 8
	packed, err := base64.RawStdEncoding.AppendDecode(nil, text)
	if err != nil || len(packed)%size != 0 {
		return errors.New("not a set of leaves")
	}
	var leaves []Leaf
	for leaf := range slices.Chunk(packed, size) {
		leaves = append(leaves, Leaf(binary.BigEndian.Uint64(leaf)))
	}
	*s = NewSet(leaves...)
	return nil
}
