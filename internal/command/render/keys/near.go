package keys

import (
	"maps"
	"slices"
	"strings"

	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// minMisspelt is the length from which a key that is close to another is unlikely to be a word of its own, as gpu is beside cpu.
const minMisspelt = 5

// near returns the path that was probably meant for a leaf below a suspect, or nil. Misspelt means that there is little doubt.
func (s *search) near(found suspect, leaf []any) (near []any, misspelt bool) {
	depth := len(found.steps) - 1
	above, key, below := leaf[:depth], leaf[depth].(string), leaf[depth+1:]
	if parts := strings.Split(key, "."); len(parts) > 1 {
		nested := slices.Clone(above)
		for _, part := range parts {
			nested = append(nested, part)
		}
		nested = append(nested, below...)
		if slices.Contains(found.parent.keys(), parts[0]) && len(s.suspectsOn(nested)) == 0 {
			return nested, true
		}
	}
	if meant := nearest(key, found.parent.keys()); meant != "" {
		return slices.Concat(above, []any{meant}, below), isTypo(key, meant)
	}
	if nested := s.elsewhere(found.parent, above, key, below); nested != nil {
		return nested, false
	}
	return s.elsewhere(s.top, nil, key, below), false
}

// isTypo reports whether a key that is near another is unlikely to be meant, as worker2 is beside worker1.
func isTypo(key, meant string) bool {
	return !strings.ContainsAny(key+meant, "0123456789") && (len(key) >= minMisspelt || sameLetters(key, meant))
}

// misfits reports whether a key that the chart does not declare at a place looks misspelt, or seems to belong further down.
func (p place) misfits(key string) bool { return p.mistypes(key) || len(p.pathsBelow(key)) > 0 }

// mistypes reports whether a key looks like a slip for one that the chart declares at a place.
func (p place) mistypes(key string) bool {
	if first, rest, dotted := strings.Cut(key, "."); dotted {
		second, _, _ := strings.Cut(rest, ".")
		return len(p.below([]any{first, second}).defaults) > 0
	}
	meant := nearest(key, p.declared())
	return meant != "" && isTypo(key, meant)
}

func (p place) declared() (keys []string) {
	for _, node := range p.defaults {
		table, _ := node.(map[string]any)
		keys = slices.AppendSeq(keys, maps.Keys(table))
	}
	if p.chart != nil {
		keys = slices.AppendSeq(keys, maps.Keys(p.chart.subcharts))
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// keys returns the keys at a place that the chart declares or names.
func (p place) keys() []string {
	keys := p.declared()
	for _, r := range p.readers {
		for _, name := range r.names {
			keys = slices.AppendSeq(keys, maps.Keys(r.children[name]))
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

func nearest(key string, known []string) string {
	known = slices.DeleteFunc(known, func(other string) bool { return other == key })
	if i := slices.IndexFunc(known, func(other string) bool { return sameLetters(key, other) }); i >= 0 {
		return known[i]
	}
	return text.Nearest(key, known)
}

// sameLetters reports whether two keys differ only in the order or the case of their letters.
func sameLetters(a, b string) bool {
	letters := func(key string) []rune { return slices.Sorted(slices.Values([]rune(strings.ToLower(key)))) }
	return len(a) == len(b) && slices.Equal(letters(a), letters(b))
}

// usualParents are the maps in the values of the chart that helm create makes.
var usualParents = []any{"image", "service", "serviceAccount", "ingress", "resources", "autoscaling"}

// elsewhere returns the shortest path through a place at which the chart declares and reads a key, with the steps below that.
// Of several, it takes the one in a usual map, or none.
func (s *search) elsewhere(from place, above []any, key string, below []any) []any {
	var shortest, usual [][]any
	for _, steps := range from.pathsBelow(key) {
		path := slices.Concat(above, steps, below)
		if len(s.suspectsOn(path)) > 0 || len(shortest) > 0 && len(path) > len(shortest[0]) {
			continue
		}
		shortest = append(shortest, path)
		if len(steps) > 1 && slices.Contains(usualParents, steps[len(steps)-2]) {
			usual = append(usual, path)
		}
	}
	for _, paths := range [][][]any{shortest, usual} {
		if len(paths) == 1 {
			return paths[0]
		}
	}
	return nil
}

// pathsBelow returns the paths from a place at which the charts declare a key, the shortest first.
func (p place) pathsBelow(key string) (paths [][]any) {
	const maxDepth = 3
	type located struct {
		steps []any
		place
	}
	level := []located{{place: p}}
	for range maxDepth {
		var next []located
		for _, at := range level {
			for _, declared := range at.declared() {
				below, _ := at.down(declared)
				steps := slices.Concat(at.steps, []any{declared})
				next = append(next, located{steps, below})
				if declared == key {
					paths = append(paths, steps)
				}
			}
		}
		level = next
	}
	return paths
}
