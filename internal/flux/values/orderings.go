package values

import (
	"io"

	"github.com/fluxcd/pkg/chartutil"
	yamlv2 "go.yaml.in/yaml/v2"
	"sigs.k8s.io/yaml"
)

// These bound the memory and the time that the orderings of one release take.
const (
	maxOrderings     = 24
	maxOrderingBytes = 256 << 10
)

// orderings holds the digests that helm-controller up to 1.3 can record for one
// set of values. It does not sort the keys of a map that lies in a list in a
// list, so any order of those keys can occur.
type orderings struct {
	sums    []sums
	tooMany bool
}

func (d *Digest) addOrderings(merged map[string]any) {
	if !d.listInList {
		return
	}
	whole := yaml.JSONObjectToYAMLObject(merged)
	chartutil.SortMapSlice(whole)
	unsorted := unsortedMaps(whole, false)
	if len(unsorted) == 0 {
		return
	}
	count := 1
	for _, m := range unsorted {
		for n := 2; n <= len(m) && count <= maxOrderings; n++ {
			count *= n
		}
	}
	var size counter
	d.orderings = &orderings{tooMany: count > maxOrderings || encode(&size, merged, pieceNodes) != nil || int(size)*count > maxOrderingBytes}
	if d.orderings.tooMany {
		return
	}
	permute(unsorted, 0, func() {
		s, _ := sumsOf(func(w io.Writer) error { return yamlv2.NewEncoder(w).Encode(whole) }) // it has been encoded above
		d.orderings.sums = append(d.orderings.sums, s)
	})
}

func hasListInList(value any) bool {
	switch v := value.(type) {
	case map[string]any:
		for _, child := range v {
			if hasListInList(child) {
				return true
			}
		}
	case []any:
		for _, child := range v {
			_, isList := child.([]any)
			if isList || hasListInList(child) {
				return true
			}
		}
	}
	return false
}

// unsortedMaps returns the maps of several keys that lie anywhere under a list in a list.
func unsortedMaps(node any, underListInList bool) (found []yamlv2.MapSlice) {
	switch v := node.(type) {
	case yamlv2.MapSlice:
		if underListInList && len(v) > 1 {
			found = append(found, v)
		}
		for _, item := range v {
			found = append(found, unsortedMaps(item.Value, underListInList)...)
		}
	case []any:
		for _, child := range v {
			_, isList := child.([]any)
			found = append(found, unsortedMaps(child, underListInList || isList)...)
		}
	}
	return found
}

// permute calls visit with the maps in every order of their keys. The first map's keys before from stay in place.
func permute(maps []yamlv2.MapSlice, from int, visit func()) {
	switch {
	case len(maps) == 0:
		visit()
	case from == len(maps[0]):
		permute(maps[1:], 0, visit)
	default:
		m := maps[0]
		for i := from; i < len(m); i++ {
			m[from], m[i] = m[i], m[from]
			permute(maps, from+1, visit)
			m[from], m[i] = m[i], m[from]
		}
	}
}
