package objects

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/resid"
	"sigs.k8s.io/yaml"
)

// PostRendering is what a HelmRelease does to the objects of its chart.
type PostRendering struct {
	// Renderers and CommonMetadata are the JSON of those fields of the spec.
	Renderers, CommonMetadata []byte
	Strategy                  PostRenderStrategy
}

// patches is the part of a kustomization that a post-renderer may set. It cannot name a file or URL.
type patches struct {
	Patches []struct {
		Patch  string          `json:"patch"`
		Target *types.Selector `json:"target,omitempty"`
	} `json:"patches,omitempty"`
	Images []types.Image `json:"images,omitempty"`
}

// Apply returns the objects after the post-renderers and the common metadata, without the hooks that Helm drops. It may change the given ones.
// Duplicates are for the caller to judge: the second is left as it is.
func (p PostRendering) Apply(all []*Object) ([]*Object, error) {
	batches, done := p.Strategy.batches(all)
	for _, batch := range batches {
		batch, repeated := splitRepeats(batch)
		batch, err := p.applyTo(batch)
		if err != nil {
			return nil, err
		}
		done = slices.Concat(done, repeated, batch)
	}
	return slices.DeleteFunc(done, (*Object).dropped), nil
}

func (p PostRendering) applyTo(batch []*Object) ([]*Object, error) {
	var renderers []struct {
		Kustomize *patches `json:"kustomize"`
	}
	var common map[string]map[string]any
	if err := errors.Join(decodeIfSet(p.Renderers, &renderers), decodeIfSet(p.CommonMetadata, &common)); err != nil {
		return nil, err
	}
	for _, renderer := range renderers {
		if renderer.Kustomize == nil || len(batch) == 0 {
			continue
		}
		patched, err := kustomize(batch, *renderer.Kustomize)
		if err != nil {
			return nil, err
		}
		batch = patched
	}
	for _, o := range batch {
		for field, entries := range common {
			o.editMetadata(field, func(own map[string]any) { maps.Copy(own, entries) })
		}
	}
	return batch, nil
}

// Duplicates returns the objects that kustomize refuses, since an earlier one of their batch has the same name.
// helm-controller labels every release with kustomize, so that holds without a post-renderer too.
func (s PostRenderStrategy) Duplicates(all []*Object) (duplicates []*Object) {
	batches, _ := s.batches(all)
	for _, batch := range batches {
		_, repeated := splitRepeats(batch)
		duplicates = append(duplicates, repeated...)
	}
	return duplicates
}

// splitRepeats goes by kustomize's identity, in which the API's version counts, and no namespace is the namespace "default".
func splitRepeats(batch []*Object) (first, repeated []*Object) {
	seen := map[resid.ResId]bool{}
	for _, o := range batch {
		kind := o.GroupVersionKind()
		id := resid.NewResIdWithNamespace(resid.NewGvk(kind.Group, kind.Version, kind.Kind), o.GetName(), o.GetNamespace())
		id.Namespace = id.EffectiveNamespace()
		if seen[id] {
			repeated = append(repeated, o)
		} else {
			first, seen[id] = append(first, o), true
		}
	}
	return first, repeated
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
	return objectsOf(built.Resources())
}
