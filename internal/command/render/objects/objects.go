// Package objects turns what a chart's templates write into the objects that Flux applies, compares
// two sets of them, and knows what the API server refuses of the built-in kinds.
package objects

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"
)

// Object is one rendered object. Its fields may be shared with other objects, so nothing below its top may be changed.
type Object struct {
	unstructured.Unstructured
	// decoded is nil until it is needed.
	decoded *decoded
}

// ID is what makes two objects the same one to the API server.
type ID struct{ Group, Kind, Namespace, Name string }

// ID returns the identity of an object that is released into a namespace.
func (o *Object) ID(namespace string) ID {
	return ID{o.GroupVersionKind().Group, o.GetKind(), cmp.Or(o.GetNamespace(), namespace), o.Name()}
}

// Name returns an object's name, or for a hook that leaves that to the API server, how it begins.
func (o *Object) Name() string { return cmp.Or(o.GetName(), o.GetGenerateName()) }

// Is reports whether an object is of one of some kinds of an API group.
func (o *Object) Is(group string, kinds ...string) bool {
	return slices.Contains(kinds, o.GetKind()) && o.GroupVersionKind().Group == group
}

// BuiltIn reports whether an object is of a kind that Kubernetes itself defines.
func (o *Object) BuiltIn() bool { return scheme.Scheme.Recognizes(o.GroupVersionKind()) }

// IsCustom reports whether an object is a custom resource.
func (o *Object) IsCustom() bool {
	group := o.GroupVersionKind().Group
	return !BuiltInGroup(group) && group != "apiextensions.k8s.io" && group != "apiregistration.k8s.io"
}

// BuiltInGroup reports whether an API group is one of Kubernetes' own.
func BuiltInGroup(group string) bool { return scheme.Scheme.IsGroupRegistered(group) }

func (o *Object) field(path ...string) any {
	found, _, _ := unstructured.NestedFieldNoCopy(o.Object, path...)
	return found
}

func (o *Object) text(path ...string) string {
	found, _ := o.field(path...).(string)
	return found
}

// editMetadata gives an object an edited copy of its labels or its annotations.
func (o *Object) editMetadata(field string, edit func(entries map[string]any)) {
	own, _ := o.field("metadata").(map[string]any)
	ownEntries, _ := own[field].(map[string]any)
	metadata, entries := map[string]any{}, map[string]any{}
	maps.Copy(metadata, own)
	maps.Copy(entries, ownEntries)
	edit(entries)
	metadata[field] = entries
	if len(entries) == 0 {
		delete(metadata, field)
	}
	o.Object["metadata"] = metadata
}

// Deployed reads the manifest of a revision, without the labels by which helm-controller marks its objects.
func (p *Parser) Deployed(manifest, namespace string) (Set, error) {
	all, err := p.Parse(map[string]string{"manifest": manifest}, Combined)
	for _, o := range all {
		o.editMetadata("labels", func(labels map[string]any) {
			maps.DeleteFunc(labels, func(key string, _ any) bool { return strings.HasPrefix(key, "helm.toolkit.fluxcd.io/") })
		})
	}
	set, _ := NewSets(all, namespace)
	return set, err
}

// Set is some objects by their identities.
type Set map[ID]*Object

// NewSets returns the objects of a release, and its hooks. Of two that are the same to the API server, the last counts.
func NewSets(all []*Object, namespace string) (own, hooks Set) {
	own, hooks = Set{}, Set{}
	for _, o := range all {
		if o.IsHook() {
			hooks[o.ID(namespace)] = o
		} else {
			own[o.ID(namespace)] = o
		}
	}
	return own, hooks
}

// IDs returns the identities in order.
func (s Set) IDs() []ID {
	return slices.SortedFunc(maps.Keys(s), func(a, b ID) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Group, b.Group))
	})
}
