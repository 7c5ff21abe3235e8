package apply

import (
	"cmp"
	"encoding/json"
	"maps"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/values-watcher/values-watcher/internal/command/manifest"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// This file has what becomes of an object in the cluster when Flux applies a manifest over it.

type managedFields = metav1.ManagedFieldsEntry

// laidOver returns a source with the keys of the input, and those that other writers have added. The live one may be nil.
func laidOver(live *StoredSource, o *desired) *StoredSource {
	next := &StoredSource{SourceData: *o.Source}
	if live == nil || len(live.ManagedFields) == 0 {
		next.Labels, next.Annotations = o.Metadata.Labels, o.Metadata.Annotations
		return next
	}
	next.ObjectMeta, next.Data, next.Binary = live.ObjectMeta, maps.Clone(o.Source.Data), maps.Clone(o.Source.Binary)
	for _, write := range foreignWrites(live.ManagedFields, &o.Metadata) {
		for _, key := range source.KeysWritten(&write) {
			keepKey(next.Data, live.Data, key)
			keepKey(next.Binary, live.Binary, key)
		}
	}
	return next
}

func keepKey(next, live map[string]string, key string) {
	_, isSet := next[key]
	content, isLive := live[key]
	if isLive && !isSet {
		next[key] = content
	}
}

// foreignWrites returns the other writers of an object that Flux applies. It leaves their fields
// alone, but takes away what kubectl has added, unless the object asks for a merge.
func foreignWrites(writes []managedFields, m *manifest.Metadata) (foreign []managedFields) {
	byFlux := false
	for _, write := range writes {
		byKubectl := strings.HasPrefix(write.Manager, "kubectl") || write.Manager == "before-first-apply"
		if write.Manager == source.FluxWriter {
			byFlux = true
		} else if write.Subresource == "" && (!byKubectl || m.Says("ssa", "Merge")) {
			foreign = append(foreign, write)
		}
	}
	if !byFlux {
		return nil
	}
	return foreign
}

// keepForeignFields adds to a HelmRelease the fields of its spec that other writers own, and that the manifest does not set.
func (p *Plan) keepForeignFields(o *desired) {
	live, _ := p.live(o.APIVersion, o.Ref) // whoever needs its content says that it is unread
	if live == nil {
		return
	}
	writes := foreignWrites(live.Metadata.ManagedFields, &o.Metadata)
	if len(writes) == 0 {
		return
	}
	next, err := o.Edited(func(object map[string]any) {
		for _, write := range writes {
			keepOwned(object, map[string]any{"spec": live.whole["spec"]}, fieldsOwnedBy(write))
		}
	})
	if err == nil {
		o.Manifest = next
	}
}

// fieldsOwnedBy returns a writer's set of fields, in which each is a key such as "f:spec".
func fieldsOwnedBy(write managedFields) (owned map[string]any) {
	if write.FieldsV1 != nil {
		_ = json.Unmarshal(write.FieldsV1.GetRawBytes(), &owned) // the API server has written it
	}
	return owned
}

// keepOwned copies from live each field that a writer's set of fields has, unless next has it.
func keepOwned(next, live, owned map[string]any) {
	for field, below := range owned {
		key, isField := strings.CutPrefix(field, "f:")
		value, has := live[key]
		if !isField || !has {
			continue
		}
		_, set := next[key]
		liveMap, isMap := value.(map[string]any)
		if !isMap || len(liveMap) == 0 {
			if !set {
				next[key] = value
			}
			continue
		}
		nextMap, _ := next[key].(map[string]any)
		if !set {
			nextMap = map[string]any{}
		}
		if nextMap != nil {
			ownedBelow, _ := below.(map[string]any)
			keepOwned(nextMap, liveMap, ownedBelow)
			if len(nextMap) > 0 {
				next[key] = nextMap
			}
		}
	}
}

// releaseOver returns a release with the input's spec. In a cluster, labels and annotations are added to, since others write them too.
func (p *Plan) releaseOver(live *release.HelmRelease, input *manifest.Release) *release.HelmRelease {
	if live == nil || p.base != nil && input.Unchecked == "" {
		return input.HelmRelease
	}
	next := *live
	switch {
	case input.Unchecked == "":
		next.Spec = input.Spec
		// A manifest that is silent on it does not undo flux suspend.
		next.Spec.Suspend = next.Spec.Suspend || live.Spec.Suspend && !input.SetsSuspend
	case !input.ValuesUnchecked && live.Excess() == release.Excess{}:
		next.Spec.Values, next.Spec.ValuesFrom = input.Spec.Values, input.Spec.ValuesFrom
	}
	next.Metadata.Labels = labels.Merge(live.Metadata.Labels, input.Metadata.Labels)
	next.Metadata.Annotations = labels.Merge(live.Metadata.Annotations, input.Metadata.Annotations)
	return &next
}

// keepUnset takes from the cluster's version of a Kustomization each setting that its manifest lacks.
func keepUnset(k, live *gitops.Resource) {
	k.Spec.Decryption = cmp.Or(k.Spec.Decryption, live.Spec.Decryption)
	k.Spec.TargetNamespace = cmp.Or(k.Spec.TargetNamespace, live.Spec.TargetNamespace)
	if live.Spec.PostBuild == nil {
		return
	}
	postBuild := *cmp.Or(k.Spec.PostBuild, live.Spec.PostBuild)
	if postBuild.SubstituteFrom == nil {
		postBuild.SubstituteFrom = live.Spec.PostBuild.SubstituteFrom
	}
	if postBuild.Substitute == nil {
		postBuild.Substitute = live.Spec.PostBuild.Substitute
	}
	k.Spec.PostBuild = &postBuild
}
