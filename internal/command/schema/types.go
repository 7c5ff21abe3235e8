package schema

import (
	"encoding/json"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	helmv2beta1 "github.com/fluxcd/helm-controller/api/v2beta1" //nolint:staticcheck // older clusters serve it
	helmv2beta2 "github.com/fluxcd/helm-controller/api/v2beta2"
	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	kustomizev1beta1 "github.com/fluxcd/kustomize-controller/api/v1beta1" //nolint:staticcheck // older clusters serve it
	kustomizev1beta2 "github.com/fluxcd/kustomize-controller/api/v1beta2"
	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	sourcev1beta1 "github.com/fluxcd/source-controller/api/v1beta1" //nolint:staticcheck // older clusters serve it
	sourcev1beta2 "github.com/fluxcd/source-controller/api/v1beta2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A fluxKind has the schema of each version that Flux has ever served. Each is built at its first use.
type fluxKind struct {
	group, current string
	versions       map[string]func() *node
}

// fluxKinds has the kinds that Check judges, by name.
var fluxKinds = sync.OnceValue(func() map[string]fluxKind {
	type specs = map[string]any
	const helm, kustomize, source = "helm.toolkit.fluxcd.io", "kustomize.toolkit.fluxcd.io", "source.toolkit.fluxcd.io"
	kinds := map[string]fluxKind{}
	add := func(group, kind, current string, versions specs) {
		kinds[kind] = fluxKind{group: group, current: current, versions: map[string]func() *node{}}
		for version, spec := range versions {
			kinds[kind].versions[version] = sync.OnceValue(func() *node { return fromSpec(kind, reflect.TypeOf(spec), version == current) })
		}
	}
	add(helm, "HelmRelease", "v2", specs{
		"v2": helmv2.HelmReleaseSpec{}, "v2beta2": helmv2beta2.HelmReleaseSpec{}, "v2beta1": helmv2beta1.HelmReleaseSpec{},
	})
	add(kustomize, "Kustomization", "v1", specs{
		"v1": kustomizev1.KustomizationSpec{}, "v1beta2": kustomizev1beta2.KustomizationSpec{}, "v1beta1": kustomizev1beta1.KustomizationSpec{},
	})
	add(source, "GitRepository", "v1", specs{
		"v1": sourcev1.GitRepositorySpec{}, "v1beta2": sourcev1beta2.GitRepositorySpec{}, "v1beta1": sourcev1beta1.GitRepositorySpec{},
	})
	add(source, "HelmRepository", "v1", specs{
		"v1": sourcev1.HelmRepositorySpec{}, "v1beta2": sourcev1beta2.HelmRepositorySpec{}, "v1beta1": sourcev1beta1.HelmRepositorySpec{},
	})
	add(source, "HelmChart", "v1", specs{
		"v1": sourcev1.HelmChartSpec{}, "v1beta2": sourcev1beta2.HelmChartSpec{}, "v1beta1": sourcev1beta1.HelmChartSpec{},
	})
	add(source, "Bucket", "v1", specs{"v1": sourcev1.BucketSpec{}, "v1beta2": sourcev1beta2.BucketSpec{}, "v1beta1": sourcev1beta1.BucketSpec{}})
	add(source, "OCIRepository", "v1", specs{"v1": sourcev1.OCIRepositorySpec{}, "v1beta2": sourcev1beta2.OCIRepositorySpec{}})
	add(source, "ExternalArtifact", "v1", specs{"v1": sourcev1.ExternalArtifactSpec{}})
	return kinds
})

// fromSpec returns the schema of a kind from the Go type of its spec.
func fromSpec(kind string, specType reflect.Type, current bool) *node {
	spec := fromType(specType)
	if current {
		for at, marks := range table()[kind] {
			for _, mark := range marks {
				mark(spec.find(at))
			}
		}
	} else {
		spec.each(loosen)
	}
	return withEnvelope(&node{Type: "object", Fields: map[string]*node{"spec": spec}})
}

// loosen leaves only what is certain of an old version, for which no CRD can be generated to test against.
func loosen(n *node) {
	n.Required, n.Nullable = nil, true
	if n.Pattern != nil {
		n.Pattern = regexp.MustCompile(anyDuration)
	}
}

// fromType returns what a Go type says of its JSON. A field without omitempty is required, as it is for Flux's generator of CRDs.
func fromType(t reflect.Type) *node {
	switch {
	case t == reflect.TypeFor[metav1.Duration]():
		return &node{Type: "string", Pattern: regexp.MustCompile(duration)}
	case t == reflect.TypeFor[metav1.Time]():
		return &node{Type: "string"}
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()): // raw JSON, such as spec.values
		return &node{Free: true}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return fromType(t.Elem())
	case reflect.Struct:
		return fromStruct(t)
	case reflect.Map:
		return &node{Type: "object", Element: fromType(t.Elem())}
	case reflect.Slice:
		return &node{Type: "array", Element: fromType(t.Elem())}
	case reflect.String:
		return &node{Type: "string"}
	case reflect.Bool:
		return &node{Type: "boolean"}
	case reflect.Int, reflect.Int32, reflect.Int64:
		return &node{Type: "integer"}
	default:
		return &node{Free: true}
	}
}

func fromStruct(t reflect.Type) *node {
	n := &node{Type: "object", Fields: map[string]*node{}}
	for field := range t.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		child := fromType(field.Type)
		if name == "" { // an embedded struct
			maps.Copy(n.Fields, child.Fields)
			n.Required = append(n.Required, child.Required...)
			continue
		}
		n.Fields[name] = child
		if !strings.Contains(options, "omit") {
			n.Required = append(n.Required, name)
		}
	}
	slices.Sort(n.Required)
	return n
}

// find returns the node at a path of the table, which has no list indexes. The empty path is n itself, and a list stands for its items.
func (n *node) find(at string) *node {
	for name := range strings.FieldsFuncSeq(at, func(r rune) bool { return r == '.' }) {
		n = n.Fields[name]
		if n.Type == "array" {
			n = n.Element
		}
	}
	return n
}

// each visits n and all nodes below it.
func (n *node) each(visit func(*node)) {
	visit(n)
	for _, field := range n.Fields {
		field.each(visit)
	}
	if n.Element != nil {
		n.Element.each(visit)
	}
}
