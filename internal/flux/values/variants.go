package values

import (
	"cmp"
	"context"
	"math/bits"
	"slices"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/chartutil"
	"github.com/go-logr/logr"
	"sigs.k8s.io/yaml"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// variant is how some versions of helm-controller arrive at a digest. Each is
// made of calls to Flux's own merge, in the order that those versions have.
type variant struct {
	merge func(*release.Release, source.View) (map[string]any, error)
	// unsorted means that the encoding leaves some maps in any order; see orderings.
	unsorted bool
}

// Variants is a set of the ways in which versions of helm-controller merge and encode values.
type Variants uint8

// The variants, in the order in which one is assumed.
const (
	// Current is helm-controller from 1.4 on.
	Current Variants = 1 << iota
	// Unsorted is 1.1 to 1.3, which merge as Current does.
	Unsorted
	// InlineLast is up to 1.0: spec.values always beats a targetPath.
	InlineLast
	// PathsLast is Flux's library from chartutil 1.36 on: a targetPath always wins.
	PathsLast

	// AnyVariant is all of them.
	AnyVariant = 1<<iota - 1
)

var (
	current  = variant{merge: merge}
	variants = [...]variant{current, {merge: merge, unsorted: true}, {merge: mergeInlineLast, unsorted: true}, {merge: mergePathsLast}}
)

// First returns the one of the variants that is assumed.
func (v Variants) First() Variants { return v & -v }

// index returns the place of that one in variants. The set must not be empty.
func (v Variants) index() int { return bits.TrailingZeros8(uint8(v)) }

// PossibleVariants returns those that the release's API version and status leave open.
func PossibleVariants(rel *release.Release) Variants {
	switch {
	case rel.Status.TimesActions:
		return Current | PathsLast
	case rel.Version == release.V2beta1 || rel.Version == release.V2beta2: // we use these only where v2 is not served
		return InlineLast
	}
	return AnyVariant
}

// Results holds a release's Result under each variant. It is never changed once made.
type Results struct {
	// usual is set where every variant gives this digest and has no more to say. That keeps a healthy release small.
	usual *Digest
	// each has the Result of each variant otherwise.
	each *[len(variants)]Result
}

// sameForAll returns the results of values that every variant merges alike.
func sameForAll(result Result) Results {
	if result == (Result{Desired: result.Desired}) {
		return Results{usual: result.Desired}
	}
	return Results{each: repeated(result)}
}

func repeated(result Result) *[len(variants)]Result {
	each := new([len(variants)]Result)
	for i := range each {
		each[i] = result
	}
	return each
}

// ComputeAll is Compute under each possible variant that can give another result.
func ComputeAll(rel *release.Release, view source.View, limit int) Results {
	view, _ = view.Pinned() // every variant must see the same content
	first := Compute(rel, view, limit)
	differing := PossibleVariants(rel) & mayDiffer(rel, &first)
	if differing == 0 || first.Fault == Missing || first.Fault == TooLarge {
		return sameForAll(first)
	}
	each := repeated(first)
	for i, v := range variants {
		if differing&(1<<i) != 0 {
			each[i] = computeAs(v, rel, view, limit)
		}
	}
	return Results{each: each}
}

// mayDiffer returns the variants whose result need not be the current one.
func mayDiffer(rel *release.Release, current *Result) (differing Variants) {
	if d := current.digest(); d != nil && d.listInList {
		differing = Unsorted | InlineLast
	}
	firstPath := slices.IndexFunc(rel.ValuesFrom, func(ref meta.ValuesReference) bool { return ref.TargetPath != "" })
	switch {
	case firstPath < 0:
	case len(rel.Inline) > 0:
		differing |= InlineLast | PathsLast
	case slices.ContainsFunc(rel.ValuesFrom[firstPath:], func(ref meta.ValuesReference) bool { return ref.TargetPath == "" }):
		differing |= PathsLast
	}
	return differing
}

func (r Results) at(i int) Result {
	if r.each == nil {
		return Result{Desired: r.usual}
	}
	return r.each[i]
}

// current returns the result under the variant Current.
func (r Results) current() Result { return r.at(0) }

func (r Results) where(among Variants, fits func(i int) bool) (found Variants) {
	for i := range variants {
		if among&(1<<i) != 0 && fits(i) {
			found |= 1 << i
		}
	}
	return found
}

// Matching returns the variants under which the values are those that Flux last attempted.
func (r Results) Matching(among Variants, attempted string) Variants {
	return r.where(among, func(i int) bool { return r.at(i).digest().Compare(attempted) == Equal })
}

// Merging returns the variants under which the values merge.
func (r Results) Merging(among Variants) Variants {
	return r.where(among, func(i int) bool { return r.at(i).Desired != nil })
}

// ChangedSince returns the variants under which the values are not known to be what they were.
func (r Results) ChangedSince(among Variants, before Results) Variants {
	return r.where(among, func(i int) bool { return !r.at(i).digest().Same(before.at(i).digest()) })
}

// Best returns the result that fits what Flux last attempted: one that matches,
// else one that may, else that of the first variant. Ciphertext that Flux has attempted already is no fault.
func (r Results) Best(among Variants, attempted string) Result {
	best := r.best(among, attempted)
	if best.asIs.Compare(attempted) == Equal {
		return best.takenAsIs()
	}
	return best
}

func (r Results) best(among Variants, attempted string) Result {
	if r.each == nil {
		return r.current()
	}
	mayMatch := r.where(r.Merging(among), func(i int) bool {
		orderings := r.at(i).Desired.orderings
		return orderings != nil && orderings.tooMany
	})
	return r.at(cmp.Or(r.Matching(among, attempted), mayMatch, among, Current).index())
}

// Fault returns why there is no digest under the current variant. Missing and TooLarge hold for all.
func (r Results) Fault() Fault { return r.current().Fault }

// inlineValues decodes a copy for each merge, which writes into it. Flux ignores an error here, too.
func inlineValues(rel *release.Release) (inline map[string]any) {
	if len(rel.Inline) > 0 { // a parser costs kilobytes, even for nothing
		_ = yaml.Unmarshal(rel.Inline, &inline)
	}
	return inline
}

func mergeReferences(rel *release.Release, view source.View, inline map[string]any, refs []meta.ValuesReference) (map[string]any, error) {
	return chartutil.ChartValuesFromReferences(context.Background(), logr.Discard(), viewClient{view: view}, rel.Key.Namespace, inline, refs...)
}

func merge(rel *release.Release, view source.View) (map[string]any, error) {
	return mergeReferences(rel, view, inlineValues(rel), rel.ValuesFrom)
}

func mergeInlineLast(rel *release.Release, view source.View) (map[string]any, error) {
	referenced, err := mergeReferences(rel, view, nil, rel.ValuesFrom)
	return chartutil.MergeMaps(referenced, inlineValues(rel)), err
}

func mergePathsLast(rel *release.Release, view source.View) (map[string]any, error) {
	files := slices.DeleteFunc(slices.Clone(rel.ValuesFrom), func(ref meta.ValuesReference) bool { return ref.TargetPath != "" })
	merged, err := mergeReferences(rel, view, inlineValues(rel), files)
	for i, ref := range rel.ValuesFrom {
		if err != nil || ref.TargetPath == "" || view[i].Last.Presence != source.Found {
			continue
		}
		set := chartutil.ReplacePathValue
		if ref.Literal {
			set = chartutil.ReplacePathLiteralValue
		}
		err = set(merged, ref.TargetPath, view[i].Last.Content.Reveal())
	}
	return merged, err
}
