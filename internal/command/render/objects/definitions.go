package objects

import (
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Definition is a CustomResourceDefinition in a chart's folder crds. These are large, so only its kind and metadata are read at first.
type Definition struct {
	Head     *Object
	document string
}

func (o *Object) isDefinition() bool { return o.Is("apiextensions.k8s.io", "CustomResourceDefinition") }

func (o *Object) defines(kind schema.GroupKind) bool {
	return o.isDefinition() && o.text("spec", "group") == kind.Group && o.text("spec", "names", "kind") == kind.Kind
}

// Definitions returns those in some files, by name. Flux ignores any other object there.
func (p *Parser) Definitions(files []string) map[string]Definition {
	found := map[string]Definition{}
	for _, file := range files {
		for _, document := range documentsOf(file) {
			head := p.ordinary(slices.DeleteFunc(sectionsOf(document), func(section string) bool { return strings.HasPrefix(section, "spec:") }))
			if head == nil {
				head = p.whole(document)
			}
			if head != nil && head.isDefinition() {
				found[head.GetName()] = Definition{head, document}
			}
		}
	}
	return found
}

// whole returns all of a definition, or nil if it cannot be read.
func (p *Parser) whole(document string) *Object {
	all, err := p.read(document)
	if err != nil || len(all) != 1 {
		return nil
	}
	return all[0]
}

// Differ reports whether two definitions do. It reads no more of them than it must.
func (p *Parser) Differ(a, b Definition) bool {
	return a.document != b.document && (!reflect.DeepEqual(a.Head.Object, b.Head.Object) || !reflect.DeepEqual(p.whole(a.document), p.whole(b.document)))
}

// Compare returns the change from one definition to another. It has no fields if either cannot be read.
func (p *Parser) Compare(a, b Definition) Pair {
	change := Pair{Before: p.whole(a.document), After: p.whole(b.document)}
	if change.Before != nil && change.After != nil {
		change.Fields = fieldsOf(change.Before, change.After)
	}
	return change
}

// SchemaOf returns the OpenAPI schema that a chart has for a kind, among its objects or in its folder crds, or nil.
func (p *Parser) SchemaOf(kind schema.GroupVersionKind, all []*Object, inFolder map[string]Definition) map[string]any {
	all = slices.Clone(all)
	// A plural begins as its kind does, but for the last letter: policy becomes policies.
	stem := strings.ToLower(kind.Kind[:len(kind.Kind)-1])
	for name, d := range inFolder {
		if strings.HasPrefix(name, stem) && strings.HasSuffix(name, "."+kind.Group) {
			all = append(all, p.whole(d.document))
		}
	}
	for _, o := range all {
		if o == nil || !o.defines(kind.GroupKind()) {
			continue
		}
		versions, _ := o.field("spec", "versions").([]any)
		for _, item := range versions {
			version, _ := item.(map[string]any)
			if version["name"] == kind.Version {
				return mapAt(version, "schema", "openAPIV3Schema")
			}
		}
	}
	return nil
}
