package values

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/fluxcd/pkg/apis/meta"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// Inline is the origin of what the HelmRelease itself holds.
const Inline = "spec.values"

// maxKeptLayers bounds the memory of what a Tracer keeps.
const maxKeptLayers = 16 << 20

// Tracer merges values, and finds where each comes from. It has no merge of its own:
// it runs Flux's on the whole, and on each entry of valuesFrom alone. A value's origin
// is the last of those to have that value at that path.
//
// It keeps each entry's result for the other releases that have it. The zero value is ready, and safe for concurrent use.
type Tracer struct {
	layers sync.Map
	// keptBytes is the memory that those take, with the ones that did not fit.
	keptBytes atomic.Int64
	// limit takes the place of Limit, if it is set.
	limit int
}

// layer is what one entry of valuesFrom, or spec.values, gives when merged alone.
type layer struct {
	origin string
	secret bool
	// target is where a targetPath points, without indexes. Its value can set further paths, as "a,b=c" does.
	target path
	tree   map[string]any
}

// Tree is merged values. It prints as nothing; its methods decide what may be shown.
type Tree struct {
	// Result has no digest: see Digest.
	Result
	// Partial means that some source was unread, and is left out.
	Partial bool

	root *map[string]any
	// layers is in the order of precedence, lowest first. A stored revision has none.
	layers   func() []*layer
	stored   bool
	unsorted bool

	substituted Substitutions
}

// Stored wraps the values of a Helm revision. Their origins are unknown, so any of them may be a Secret's.
func Stored(config map[string]any) *Tree {
	return &Tree{root: &config, stored: true, layers: func() []*layer { return nil }}
}

// VariantOf returns the variant by which a release's helm-controller is taken to merge.
func VariantOf(rel *release.Release, view source.View) Variants {
	among := PossibleVariants(rel)
	if among&mayDiffer(rel, &Result{}) != 0 && view.With(source.Values).Complete() {
		if matching := ComputeAll(rel, view, Limit).Matching(among, rel.Status.AttemptedDigest); matching != 0 {
			among = matching
		}
	}
	return among.First()
}

// Trace merges a release's values, under one variant. All that Flux has applied is masked, until Knowing says what of it need be.
func (t *Tracer) Trace(rel *release.Release, view source.View, as Variants) *Tree {
	view, _ = view.Pinned() // the layers are made later
	read, readings := *rel, source.View{}
	read.ValuesFrom = nil
	substituted := Substitutions{}
	if rel.AppliedBy != nil {
		substituted[Inline] = notLookedUp
	}
	for i, ref := range rel.ValuesFrom {
		if view[i].Last.AppliedBy != nil {
			substituted[view[i].String()] = notLookedUp
		}
		if view[i].Last.Presence != source.Unread {
			read.ValuesFrom, readings = append(read.ValuesFrom, ref), append(readings, view[i])
		}
	}
	merged, result := mergeWithin(variants[as.index()], &read, readings, cmp.Or(t.limit, Limit))
	return &Tree{
		Result: result, Partial: len(readings) < len(rel.ValuesFrom), root: &merged, unsorted: PossibleVariants(rel)&(Unsorted|InlineLast) != 0,
		layers: sync.OnceValue(func() []*layer { return t.layersOf(&read, readings, merged) }), substituted: substituted,
	}
}

// Knowing returns the tree, with what has been substituted into its origins.
func (t *Tree) Knowing(substituted Substitutions) *Tree {
	next := *t
	next.substituted = substituted
	return &next
}

func (t *Tracer) layersOf(rel *release.Release, view source.View, merged map[string]any) (layers []*layer) {
	if len(rel.ValuesFrom) == 1 && len(rel.Inline) == 0 && rel.ValuesFrom[0].TargetPath == "" {
		return []*layer{{origin: view[0].String(), secret: rel.ValuesFrom[0].Kind == source.Secret, tree: merged}}
	}
	for i, ref := range rel.ValuesFrom {
		layers = append(layers, t.sharedLayer(rel.Key, ref, view[i]))
	}
	return append(layers, &layer{origin: Inline, tree: inlineValues(rel)})
}

// sharedLayer is layerOf, computed once for all the releases that have the entry and its content.
func (t *Tracer) sharedLayer(key release.Key, ref meta.ValuesReference, r source.Reading) *layer {
	// The text is the key, since each pinned view has its own copy of a content that was compressed.
	type entry struct {
		ref      meta.ValuesReference
		presence source.Presence
		dropped  bool
		text     string
	}
	id := entry{ref, r.Last.Presence, r.Last.Content.Dropped(), r.Last.Content.Reveal()}
	kept, known := t.layers.Load(id)
	if !known {
		kept = sync.OnceValue(func() *layer { return layerOf(key, ref, r) })
		bytes := t.keptBytes.Add(int64(documentCost(id.text)))
		if bytes <= maxKeptLayers {
			kept, _ = t.layers.LoadOrStore(id, kept)
		}
	}
	return kept.(func() *layer)()
}

func layerOf(key release.Key, ref meta.ValuesReference, r source.Reading) *layer {
	alone := &release.Release{Key: key, ValuesFrom: []meta.ValuesReference{ref}}
	l := &layer{origin: r.String(), secret: ref.Kind == source.Secret}
	l.tree, _ = mergeWithin(current, alone, source.View{r}, Limit)
	if ref.TargetPath != "" {
		r.Last.Content = source.NewContent("x")
		plain, _ := mergeWithin(current, alone, source.View{r}, Limit)
		l.target = path{}
		eachLeaf(plain, nil, func(p path, _ any) { l.target = p.keys() })
	}
	return l
}

// Digest returns what Flux would record for the values, or nil.
func (t *Tree) Digest() *Digest {
	if t.Fault != NoFault || t.Partial {
		return nil
	}
	d, err := digestOf(*t.root, t.unsorted)
	if err != nil {
		return nil
	}
	return d
}

// originOf returns the layer that has given the merged values a leaf, or nil if that is not certain.
func (t *Tree) originOf(at path, leaf any) *layer {
	var filler *layer
	for _, l := range slices.Backward(t.layers()) {
		node, has := At(l.tree, at)
		switch {
		case !has || !same(node, leaf):
		case l.fills(node):
			filler = l
		default:
			return l
		}
	}
	return filler
}

// fills reports whether a node is only one of the nulls with which a targetPath such as list[2] fills the list.
func (l *layer) fills(node any) bool { return l.target != nil && node == nil }

// sets reports whether a layer has anything at a path, or a leaf on the way to it.
func (l *layer) sets(at path) bool {
	node, depth := follow(l.tree, at)
	_, isMap := node.(map[string]any)
	_, isList := node.([]any)
	isLeaf := !isMap && !isList
	return !l.fills(node) && (depth == len(at) || isLeaf)
}
