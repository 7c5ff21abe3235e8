package apply

import (
	"bytes"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/values-watcher/values-watcher/internal/command/manifest"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// This file tells which objects of the input the change edits.

// isUnchanged reports whether an object is as in --base, or as in the cluster.
func (p *Plan) isUnchanged(o *desired) bool {
	if !p.hasCluster() {
		return p.isAsEarlier(o)
	}
	if o.Source != nil {
		live, err := p.before.Source(o.ID())
		if err != nil {
			return p.isAsEarlier(o)
		}
		next := laidOver(live, o)
		return live != nil && maps.Equal(next.Data, live.Data) && maps.Equal(next.Binary, live.Binary)
	}
	live, err := p.live(o.APIVersion, o.Ref)
	if err != nil {
		return p.isAsEarlier(o)
	}
	// The API server fills defaults into the items of some lists, which only a commit can tell from fields that the change removes.
	mayHaveDefaults := p.isAsEarlier(o) || p.earlier == nil && len(o.Makes()) > 0
	return live.has(o.Manifest, mayHaveDefaults)
}

// clusterHas reports whether the cluster has all that a manifest says. Of a ConfigMap or a Secret, only the keys that contain a text count.
func (p *Plan) clusterHas(o *manifest.Manifest, containing string) bool {
	if !p.hasCluster() || !o.Named() {
		return false
	}
	if o.Source == nil {
		live, _ := p.live(o.APIVersion, o.Ref)
		return live.has(o, true)
	}
	live, _ := p.before.Source(o.ID())
	if live == nil {
		return false
	}
	for key, content := range o.Source.Data {
		if strings.Contains(content, containing) && !hasKey(live.Data, key, content) {
			return false
		}
	}
	return true
}

// isAsEarlier reports whether an object is as in --base or, with a cluster, as in the commit that its Kustomization has applied.
func (p *Plan) isAsEarlier(o *desired) bool {
	return o.isSameAs(p.earlierObject(o.Ref)) && p.hasAppliedEarlier(o.owner.key)
}

// earlierObject returns an object of the earlier plan, or nil.
func (p *Plan) earlierObject(ref manifest.Ref) *desired {
	if p.earlier == nil {
		return nil
	}
	return p.earlier.objects[ref]
}

// isSameAs reports whether Flux would apply the same for two objects. The other may be nil.
func (o *desired) isSameAs(other *desired) bool {
	return other != nil && other.unknownHash == o.unknownHash && bytes.Equal(other.JSON, o.JSON)
}

// editsUnknownVariable reports whether the change may give another value to a variable of an object, though neither is known.
func (p *Plan) editsUnknownVariable(o *desired) bool {
	old := p.earlierObject(o.Ref)
	if old == nil || old.unknownHash == o.unknownHash {
		return false
	}
	return old.unknownHash != "" && o.unknownHash != ""
}

// isEdited reports whether the change adds, edits or prunes an object.
func (p *Plan) isEdited(ref manifest.Ref) bool {
	o := p.applies(ref)
	return o != nil && !o.unchanged || p.isPruned(ref)
}

// edits lists the objects that the change adds, edits or prunes.
func (p *Plan) edits() []manifest.Ref {
	refs := sortedRefs(p.pruned)
	for _, o := range p.ordered {
		if !o.unchanged && !o.skipped && !p.isPruned(o.Ref) {
			refs = append(refs, o.Ref)
		}
	}
	return refs
}

// has reports whether applying a manifest would leave an object, which may be nil, as it is.
// MayHaveDefaults lets the items of its lists have more fields than the manifest's.
func (live *liveObject) has(o *manifest.Manifest, mayHaveDefaults bool) bool {
	if live == nil {
		return false
	}
	var wanted map[string]any
	_ = json.Unmarshal(o.JSON, &wanted) // it has been decoded before
	if !mayHaveDefaults && !hasSameLists(wanted, live.whole) {
		return false
	}
	delete(wanted, "status")
	wanted["apiVersion"] = live.whole["apiVersion"]
	wanted["metadata"] = map[string]any{"labels": asAny(o.Metadata.Labels), "annotations": asAny(o.Metadata.Annotations)}
	if !isSubset(wanted, live.whole) {
		return false
	}
	foreign := foreignWrites(live.Metadata.ManagedFields, &o.Metadata)
	return !slices.ContainsFunc(live.Metadata.ManagedFields, func(write managedFields) bool {
		if write.Subresource != "" || slices.Contains(foreign, write) {
			return false // Flux leaves those fields alone
		}
		owned := fieldsOwnedBy(write)
		if write.Manager != source.FluxWriter {
			delete(owned, "f:metadata")
		}
		return dropsField(wanted, owned)
	})
}

// hasSameLists reports whether each list of a manifest is in an object exactly. Applying replaces a list as a whole.
func hasSameLists(wanted, live any) bool {
	fields, _ := wanted.(map[string]any)
	liveFields, _ := live.(map[string]any)
	for key, value := range fields {
		if key != "substituteFrom" && !hasSameLists(value, liveFields[key]) { // whose optional has a default
			return false
		}
	}
	items, _ := wanted.([]any)
	return len(items) == 0 || reflect.DeepEqual(wanted, live)
}

// dropsField reports whether a manifest lacks one of some fields, which Flux would then take away.
func dropsField(wanted, owned map[string]any) bool {
	for field, below := range owned {
		key, isField := strings.CutPrefix(field, "f:")
		value, has := wanted[key]
		if !isField || key == "status" || strings.HasPrefix(key, manifest.KustomizeGroup+"/name") { // Flux adds the labels name and namespace
			continue
		}
		inner, isMap := value.(map[string]any)
		ownedBelow, _ := below.(map[string]any)
		if !has || isMap && dropsField(inner, ownedBelow) {
			return true
		}
	}
	return false
}

// editedFields lists the fields of a spec that differ between two objects, but for some. What the API server fills in counts as not set.
func editedFields(before, after json.RawMessage, except ...string) []string {
	was, is := specOf(before), specOf(after)
	return slices.DeleteFunc(keysOfEither(was, is), func(field string) bool {
		return slices.Contains(except, field) || reflect.DeepEqual(withoutDefaults(field, was[field]), withoutDefaults(field, is[field]))
	})
}

// editedSourceFields is editedFields for one of Flux's sources, which is nil unless it is in the input. A new one has none. It also leaves
// out the fields that say only when the source fetches and, if it serves this repository, those that the served files show.
func (p *Plan) editedSourceFields(o *desired, inRepository bool, except ...string) ([]string, error) {
	if o == nil || o.unchanged || o.skipped {
		return nil, nil
	}
	was, err := p.before.Object(o.APIVersion, o.Ref)
	if was == nil || err != nil {
		return nil, err
	}
	known := []string{"interval", "timeout"}
	if inRepository {
		known = append(known, "ignore", "sparseCheckout")
	}
	return editedFields(was, o.JSON, append(known, except...)...), nil
}

// defaults are the texts that Flux's CRDs put into a field that is not set.
var defaults = map[string][]any{"provider": {"generic", "cosign"}, "mode": {"HEAD"}}

func withoutDefaults(field string, value any) any {
	switch value := value.(type) {
	case map[string]any:
		kept := map[string]any{}
		for key, inner := range value {
			if inner := withoutDefaults(key, inner); inner != nil {
				kept[key] = inner
			}
		}
		return kept
	case []any:
		var kept []any
		for _, item := range value {
			kept = append(kept, withoutDefaults(field, item))
		}
		return kept
	}
	if value == false || slices.Contains(defaults[field], value) {
		return nil
	}
	return value
}

func asAny(data map[string]string) map[string]any {
	converted := make(map[string]any, len(data))
	for key, content := range data {
		converted[key] = content
	}
	return converted
}

// isSubset reports whether whole has all that part has. The API server adds defaults.
func isSubset(part, whole any) bool {
	switch part := part.(type) {
	case map[string]any:
		whole, isMap := whole.(map[string]any)
		for key, value := range part {
			if !isSubset(value, whole[key]) {
				return false
			}
		}
		return isMap || len(part) == 0
	case []any:
		whole, _ := whole.([]any)
		return slices.EqualFunc(part, whole, isSubset)
	}
	return reflect.DeepEqual(part, whole)
}
