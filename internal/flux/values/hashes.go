package values

import (
	"cmp"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// Hashed is a leaf of the merged values, as hashes of its path and of its value. That of a short password can be guessed.
type Hashed struct{ Path, Value uint64 }

// HashLeaves returns the leaves of a release's merged values. It reports false if they do not merge within the limit, or are more than most.
func HashLeaves(rel *release.Release, view source.View, limit, most int) (leaves []Hashed, ok bool) {
	merged, result := mergeWithin(current, rel, view[:len(rel.ValuesFrom)], limit)
	if result.Fault != NoFault {
		return nil, false
	}
	return hashLeaves(merged, most)
}

// HashStored is HashLeaves for the values of a revision, as Helm stores them.
func HashStored(config []byte, most int) (leaves []Hashed, ok bool) {
	const budget = 16 << 20
	var stored map[string]any
	if Cost(config) > budget || json.Unmarshal(config, &stored) != nil || deeperThan(stored, maxDepth) {
		return nil, false
	}
	return hashLeaves(stored, most)
}

func hashLeaves(merged map[string]any, most int) (leaves []Hashed, ok bool) {
	ok = true
	eachLeaf(merged, nil, func(at path, value any) {
		ok = ok && len(leaves) < most
		if ok {
			_, isText := value.(string) // a number is the same whether it was parsed as an integer or not
			leaves = append(leaves, Hashed{xxhash.Sum64String(at.String()), xxhash.Sum64String(fmt.Sprint(isText, value))})
		}
	})
	return leaves, ok
}

// TagOf shortens a digest in a release's status.
func TagOf(digest string) uint64 {
	known := len("sha256:") + hex.EncodedLen(keptBytes) // a Digest has no more
	return xxhash.Sum64String(digest[:min(len(digest), known)])
}

// Tag returns what TagOf will once Flux has attempted these values, given its present digest. It is 0 if that cannot be foreseen.
func (d *Digest) Tag(attempted string) uint64 {
	if d.Compare(attempted) == Incomparable {
		return 0
	}
	algorithm, _, _ := strings.Cut(attempted, ":")
	return TagOf(algorithm + ":" + hex.EncodeToString(d.in(algorithm)))
}

// ForPass returns the beginning of each digest that Flux may record for the values, given its present one for the algorithm.
// These are plain hashes, and may go nowhere but into a pass, just before Flux shows one itself.
func (d *Digest) ForPass(attempted string) (digests []string) {
	algorithm, _, _ := strings.Cut(cmp.Or(attempted, "sha256"), ":")
	if d == nil || d.in(algorithm) == nil || d.orderings != nil && d.orderings.tooMany {
		return nil
	}
	all := []sums{d.sums}
	if d.orderings != nil {
		all = append(all, d.orderings.sums...)
	}
	for _, s := range all {
		digests = append(digests, algorithm+":"+hex.EncodeToString(s.in(algorithm)))
	}
	return digests
}

// ForPass is that under each way of merging.
func (r Results) ForPass(attempted string) (digests []string) {
	for i := range variants {
		digests = append(digests, r.at(i).Desired.ForPass(attempted)...)
	}
	slices.Sort(digests)
	return slices.Compact(digests)
}

// PublicPaths names the leaves of a release's values for anybody, by the Path of their Hashed. A path that is inside a Secret, or
// may be made of one, has the name of its source. Substituted means that a Kustomization may have put a Secret's text into any.
func PublicPaths(rel *release.Release, view source.View, substituted bool) map[uint64]string {
	if len(view) < len(rel.ValuesFrom) {
		return nil
	}
	tree := (&Tracer{limit: editLimit}).Trace(rel, view, PossibleVariants(rel).First()).Knowing(nil)
	if tree.Fault != NoFault || tree.Partial {
		return nil
	}
	names := map[uint64]string{}
	eachLeaf(*tree.root, nil, func(at path, leaf any) {
		hash, origin := xxhash.Sum64String(at.String()), tree.originOf(at, leaf)
		switch {
		case origin == nil:
		case origin.target != nil && slices.Equal(at.keys(), origin.target), !origin.secret && !substituted:
			names[hash] = text.Spell(text.Shorten(pathName(at, false, tree), maxEventPath), "")
		default:
			names[hash] = "(in " + origin.origin + ")"
		}
	})
	return names
}
