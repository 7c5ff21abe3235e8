// Package objects turns what a chart's templates write into the objects that Flux applies, compares
// two sets of them, and knows what the API server refuses of the built-in kinds.
package objects

import (
	"cmp"
	"maps"
	"slices"
	"sort"
	"strings"

	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/kustomize/api/provider"
	"sigs.k8s.io/kustomize/api/resource"
)

var factory = provider.NewDefaultDepProvider().GetResourceFactory()

// Object is one rendered object.
type Object struct{ unstructured.Unstructured }

// ID is what makes two objects the same one to the API server.
type ID struct{ Group, Kind, Namespace, Name string }

// ID returns the identity of an object that is released into a namespace.
func (o *Object) ID(namespace string) ID {
	return ID{o.GroupVersionKind().Group, o.GetKind(), cmp.Or(o.GetNamespace(), namespace), o.GetName()}
}

func (o *Object) field(path ...string) any {
	found, _, _ := unstructured.NestedFieldNoCopy(o.Object, path...)
	return found
}

func (o *Object) text(path ...string) string {
	found, _ := o.field(path...).(string)
	return found
}

// FileError is the output of a template that is not a list of objects. Err may quote values.
type FileError struct {
	File string
	Err  error
}

func (e *FileError) Error() string { return e.File + ": " + e.Err.Error() }

// Parse reads the outputs of templates with kustomize, through which helm-controller passes every release.
// That decides some cases: a key that is there twice is an error, and an unquoted "yes" is a text.
func Parse(files map[string]string) ([]*Object, error) { return Combined.Parse(files) }

// Parse is the function Parse, except that hooks meet kustomize only if the strategy has them do so.
func (s Strategy) Parse(files map[string]string) (all []*Object, err error) {
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if strings.HasSuffix(name, "NOTES.txt") {
			continue
		}
		documents := releaseutil.SplitManifests(files[name])
		order := slices.Collect(maps.Keys(documents))
		sort.Sort(releaseutil.BySplitManifestsOrder(order))
		for _, key := range order {
			if hook := s.bypassing(documents[key]); hook != nil {
				all = append(all, hook)
				continue
			}
			resources, err := factory.SliceFromBytes([]byte(documents[key]))
			if err == nil {
				all, err = appendResources(all, resources)
			}
			if err != nil {
				return nil, &FileError{name, err}
			}
		}
	}
	return all, nil
}

func appendResources(all []*Object, resources []*resource.Resource) ([]*Object, error) {
	for _, r := range resources {
		o := &Object{}
		encoded, err := r.MarshalJSON()
		if err == nil {
			err = json.Unmarshal(encoded, &o.Object)
		}
		if err != nil {
			return nil, err
		}
		all = append(all, o)
	}
	return all, nil
}

// Deployed reads the manifest of a revision, without the labels by which helm-controller marks its objects.
func Deployed(manifest, namespace string) (Set, error) {
	all, err := Parse(map[string]string{"manifest": manifest})
	for _, o := range all {
		labels, _ := o.field("metadata", "labels").(map[string]any)
		maps.DeleteFunc(labels, func(key string, _ any) bool { return strings.HasPrefix(key, "helm.toolkit.fluxcd.io/") })
	}
	return NewSet(all, namespace), err
}

// Set is the objects of a release, without its hooks.
type Set map[ID]*Object

// NewSet returns the set of some objects. Of two that are the same to the API server, the last counts.
func NewSet(all []*Object, namespace string) Set {
	set := Set{}
	for _, o := range all {
		if !o.isHook() {
			set[o.ID(namespace)] = o
		}
	}
	return set
}

// IDs returns the identities in order.
func (s Set) IDs() []ID {
	return slices.SortedFunc(maps.Keys(s), func(a, b ID) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Group, b.Group))
	})
}
