package objects

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"
)

// PostRendering is what a HelmRelease does to the objects of its chart.
type PostRendering struct {
	// Renderers and CommonMetadata are the JSON of those fields of the spec.
	Renderers, CommonMetadata []byte
	// SkipHooks keeps hooks from both.
	SkipHooks bool
}

// patches is the part of a kustomization that a post-renderer may set. It cannot name a file or URL.
type patches struct {
	Patches []struct {
		Patch  string          `json:"patch"`
		Target *types.Selector `json:"target,omitempty"`
	} `json:"patches,omitempty"`
	Images []types.Image `json:"images,omitempty"`
}

// Apply returns the objects after the post-renderers and the common metadata. It may change the given ones.
func (p PostRendering) Apply(all []*Object) ([]*Object, error) {
	var renderers []struct {
		Kustomize *patches `json:"kustomize"`
	}
	var common map[string]map[string]any
	if err := errors.Join(decodeIfSet(p.Renderers, &renderers), decodeIfSet(p.CommonMetadata, &common)); err != nil {
		return nil, err
	}
	given, aside := p.split(all)
	for _, renderer := range renderers {
		if renderer.Kustomize == nil || len(given) == 0 {
			continue
		}
		var err error
		if given, err = kustomize(given, *renderer.Kustomize); err != nil {
			return nil, err
		}
	}
	for _, o := range given {
		for field, entries := range common {
			merged := map[string]any{}
			own, _ := o.field("metadata", field).(map[string]any)
			maps.Copy(merged, own)
			maps.Copy(merged, entries)
			if err := unstructured.SetNestedField(o.Object, merged, "metadata", field); err != nil {
				return nil, err
			}
		}
	}
	return append(given, aside...), nil
}

// split sets aside the hooks that are not post-rendered, and the second of two objects of one name, which kustomize would refuse.
func (p PostRendering) split(all []*Object) (given, aside []*Object) {
	seen := map[ID]bool{}
	for _, hooks := range []bool{false, true} {
		for _, o := range all {
			switch id := o.ID(""); {
			case hooks != (len(o.Hooks()) > 0):
			case seen[id] || hooks && p.SkipHooks:
				aside = append(aside, o)
			default:
				given, seen[id] = append(given, o), true
			}
		}
	}
	return given, aside
}

func decodeIfSet(encoded []byte, into any) error {
	if len(encoded) == 0 {
		return nil
	}
	return json.Unmarshal(encoded, into)
}

// kustomize works in memory, with plugins off.
func kustomize(all []*Object, with patches) ([]*Object, error) {
	const input = "rendered.yaml"
	var stream bytes.Buffer
	for _, o := range all {
		document, err := yaml.Marshal(o.Object)
		if err != nil {
			return nil, err
		}
		stream.WriteString("---\n")
		stream.Write(document)
	}
	kustomization, err := json.Marshal(struct {
		Resources []string `json:"resources"`
		patches
	}{[]string{input}, with})
	files := filesys.MakeFsInMemory()
	if err := errors.Join(err, files.WriteFile(input, stream.Bytes()), files.WriteFile("kustomization.yaml", kustomization)); err != nil {
		return nil, err
	}
	built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(files, ".")
	if err != nil {
		return nil, err
	}
	return appendResources(nil, built.Resources())
}
