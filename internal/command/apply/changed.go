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
func (p *Plan) isUnchanged(o *applied) bool {
	if !p.hasCluster() {
		return p.isAsEarlier(o)
	} else if o.Source != nil {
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
	return live != nil && live.has(o.Manifest) && (mayHaveDefaults || live.hasListsOf(o.Manifest))
}

// isAsEarlier reports whether an object is as in --base or, with a cluster, as in the commit that its Kustomization has applied.
func (p *Plan) isAsEarlier(o *applied) bool {
	return o.isSameAs(p.earlierObject(o.Ref)) && p.hasAppliedEarlier(o.owner.key)
}

// earlierObject returns an object of the earlier plan, or nil.
func (p *Plan) earlierObject(ref manifest.Ref) *applied {
	if p.earlier == nil {
		return nil
	}
	return p.earlier.objects[ref]
}

// isSameAs reports whether Flux would apply the same for two objects. The other may be nil.
func (o *applied) isSameAs(other *applied) bool {
	return other != nil && other.hidden == o.hidden && bytes.Equal(other.JSON, o.JSON)
}

// editsUnknownVariable reports whether the change may give another value to a variable of an object, though neither is known.
func (p *Plan) editsUnknownVariable(o *applied) bool {
	old := p.earlierObject(o.Ref)
	return old != nil && old.hidden != "" && o.hidden != "" && old.hidden != o.hidden
}

// isEdited reports whether the change adds, edits or prunes an object.
func (p *Plan) isEdited(ref manifest.Ref) bool {
	o := p.applies(ref)
	return o != nil && !o.unchanged || p.isGone(ref)
}

// has reports whether applying a manifest would leave an object as it is.
func (live *liveObject) has(o *manifest.Manifest) bool {
	var wanted map[string]any
	_ = json.Unmarshal(o.JSON, &wanted) // it has been decoded before
	delete(wanted, "status")
	wanted["apiVersion"], wanted["metadata"] = live.whole["apiVersion"], map[string]any{"labels": asAny(o.Metadata.Labels), "annotations": asAny(o.Metadata.Annotations)}
	if !isSubset(wanted, live.whole) {
		return false
	}
	foreign := foreignWrites(live.Metadata.ManagedFields, &o.Metadata)
	for _, write := range live.Metadata.ManagedFields {
		var owned map[string]any
		isKept := write.Subresource != "" || slices.Contains(foreign, write)
		if isKept || write.FieldsV1 == nil || json.Unmarshal(write.FieldsV1.GetRawBytes(), &owned) != nil {
			continue
		}
		if write.Manager != source.FluxWriter {
			delete(owned, "f:metadata")
		}
		if dropsField(wanted, owned) {
			return false
		}
	}
	return true
}

// hasListsOf reports whether the items of an object's lists have no more fields than a manifest's. Applying replaces a list as a whole.
func (live *liveObject) hasListsOf(o *manifest.Manifest) bool {
	var wanted any
	_ = json.Unmarshal(o.JSON, &wanted) // it has been decoded before
	var same func(wanted, present any) bool
	same = func(wanted, present any) bool {
		fields, _ := wanted.(map[string]any)
		for key, value := range fields {
			inner, _ := present.(map[string]any)
			if key != "substituteFrom" && !same(value, inner[key]) { // whose optional has a default
				return false
			}
		}
		items, isList := wanted.([]any)
		return !isList || len(items) == 0 || reflect.DeepEqual(wanted, present)
	}
	return same(wanted, live.whole)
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
func editedFields(before, after json.RawMessage, except ...string) (fields []string) {
	var was, is struct {
		Spec map[string]any `json:"spec"`
	}
	_, _ = json.Unmarshal(before, &was), json.Unmarshal(after, &is) // one that is absent has no fields
	for _, field := range slices.Concat(slices.Collect(maps.Keys(was.Spec)), slices.Collect(maps.Keys(is.Spec))) {
		if !slices.Contains(except, field) && !reflect.DeepEqual(withoutDefaults(field, was.Spec[field]), withoutDefaults(field, is.Spec[field])) {
			fields = append(fields, field)
		}
	}
	slices.Sort(fields)
	return slices.Compact(fields)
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

// isLiveAsWritten reports whether the cluster has each ${NAME} of an object as plain text, which shows that nothing substitutes it.
func (p *Plan) isLiveAsWritten(o *manifest.Manifest) bool {
	if o.Source == nil || !p.hasCluster() {
		return p.matchesLive(o)
	}
	live, _ := p.before.Source(o.ID())
	for key, content := range o.Source.Data {
		if strings.Contains(content, "${") && (live == nil || live.Data[key] != content) {
			return false
		}
	}
	return live != nil
}

// matchesLive reports whether the cluster has all that a manifest says. An older Flux has then left an unset variable empty.
func (p *Plan) matchesLive(o *manifest.Manifest) bool {
	if !p.hasCluster() || !o.Named() {
		return false
	} else if o.Source != nil {
		live, _ := p.before.Source(o.ID())
		return live != nil && isSubset(asAny(o.Source.Data), asAny(live.Data))
	}
	live, _ := p.live(o.APIVersion, o.Ref)
	return live != nil && live.has(o)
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
