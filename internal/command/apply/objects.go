package apply

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/values-watcher/values-watcher/internal/command/manifest"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/maker"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// This file has what becomes of one object when Flux applies it over the one in the cluster.

type managedFields = metav1.ManagedFieldsEntry

// judge finds out whether Flux would apply an object, and whether the API server would take it.
func (p *Plan) judge(o *applied) {
	live, _ := p.live(o.APIVersion, o.Ref) // whoever needs its content says that it is unread
	if p.base != nil {
		old := p.base.objects[o.Ref]
		o.unchanged = old != nil && bytes.Equal(old.JSON, o.JSON)
	} else if maker.Is(o.APIVersion, o.Kind) {
		o.unchanged = live != nil && isSubset(specOf(o.Object), live.Spec)
	}
	if why := p.whySkipped(o, live); why != "" {
		if o.skipped = true; !o.unchanged && !p.matchesLive(o.Object) {
			o.warnings = append(o.warnings, fmt.Sprintf("Flux does not apply %s, which has %s/%s", o.Ref, manifest.KustomizeGroup, why))
		}
		return
	}
	var k *gitops.Object
	if o.owner.sure {
		k = p.variablesOf(o.owner.key).kustomization
	}
	if k != nil && k.Spec.Suspend {
		o.warnings = append(o.warnings, Name(k.Key())+" is suspended, and applies the change when it is resumed")
	}
	if o.Source != nil {
		p.judgeSource(o, k)
	} else if o.Release != nil && live != nil {
		keepForeignFields(o, live)
	}
}

// whySkipped returns the label or annotation for which Flux leaves an object alone, or "".
func (p *Plan) whySkipped(o *applied, live *liveObject) string {
	if _, isBase := p.before.(nothing); isBase {
		return ""
	}
	for _, setting := range [][2]string{{"reconcile", "disabled"}, {"ssa", "Ignore"}} {
		if o.Metadata.Says(setting[0], setting[1]) || live != nil && live.Metadata.Says(setting[0], setting[1]) {
			return setting[0] + ": " + setting[1]
		}
	}
	if live != nil && o.Metadata.Says("ssa", "IfNotPresent") {
		return "ssa: IfNotPresent"
	}
	return ""
}

// settleUnchecked finds the keys that reach the cluster as they are, though they look encrypted or have a variable.
// The live source is nil if there is none, and the Kustomization if it is not known.
func (p *Plan) settleUnchecked(o *applied, live *Source, k *gitops.Object) {
	if p.base != nil {
		return
	}
	next, src := *o.Object, *o.Source
	src.Unchecked, next.Source, o.Object = maps.Clone(src.Unchecked), &src, &next
	undecrypted := k != nil && p.knowsAllOf(k.Key()) && !decrypts(k, o.Object)
	for key, content := range src.Data {
		staysEncrypted := undecrypted && src.Unchecked[key] == manifest.Encrypted && !strings.Contains(content, manifest.Masked)
		if staysEncrypted || live != nil && hasKey(live.Data, key, content) {
			src.Unchecked[key] = ""
		}
	}
}

// editsImmutable reports whether a manifest certainly changes a source that cannot be changed.
func editsImmutable(next *manifest.Source, live *Source) bool {
	if live == nil || !live.Immutable {
		return false
	}
	for key, content := range next.Data {
		if known := next.Unchecked[key] == "" && !values.HasPlaceholder(content); known && !hasKey(live.Data, key, content) {
			return true
		}
	}
	return !next.Immutable || len(next.Data) < len(live.Data) || !maps.Equal(next.Binary, live.Binary)
}

// judgeSource is judge for a ConfigMap or a Secret. The Kustomization is nil if it is not known.
func (p *Plan) judgeSource(o *applied, k *gitops.Object) {
	live, _ := p.before.Source(o.ID())
	if p.settleUnchecked(o, live, k); !editsImmutable(o.Source, live) {
		return
	}
	if recreated := o.Metadata.Says("force", "enabled") || live.says("force", "enabled") || k != nil && k.Spec.Force; !recreated {
		o.refused = fmt.Sprintf("%s is immutable, so the API server refuses the edit; give it a new name, or set force on its Kustomization", o.Ref)
	}
}

// decrypts reports whether a Kustomization decrypts a source. It does so for a SOPS file in a key only if that is a Secret's.
func decrypts(k *gitops.Object, o *manifest.Object) bool {
	var object struct {
		SOPS any `json:"sops"`
	}
	_ = json.Unmarshal(o.JSON, &object) // it has been decoded before
	return k.Spec.Decryption.Provider != "" && (o.Kind == source.Secret || object.SOPS != nil)
}

func (s *Source) says(name, value string) bool {
	return (&manifest.Metadata{Labels: s.Labels, Annotations: s.Annotations}).Says(name, value)
}

func hasKey(data map[string]string, key, content string) bool {
	have, found := data[key]
	return found && have == content
}

// laidOver returns a source with the keys of the input, and those that other writers have added. The live one may be nil.
func laidOver(live *Source, o *applied) *Source {
	next := &Source{Source: *o.Source}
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
	if _, set := next[key]; !set {
		if content, has := live[key]; has {
			next[key] = content
		}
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
func keepForeignFields(o *applied, live *liveObject) {
	writes := foreignWrites(live.Metadata.ManagedFields, &o.Metadata)
	if len(writes) == 0 {
		return
	}
	next, err := o.Edited(func(object map[string]any) {
		for _, write := range writes {
			var owned map[string]any
			if write.FieldsV1 != nil && json.Unmarshal(write.FieldsV1.GetRawBytes(), &owned) == nil {
				keepOwned(object, map[string]any{"spec": live.Spec}, owned)
			}
		}
	})
	if err == nil {
		o.Object = next
	}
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
		if ownedBelow, _ := below.(map[string]any); nextMap != nil {
			if keepOwned(nextMap, liveMap, ownedBelow); len(nextMap) > 0 {
				next[key] = nextMap
			}
		}
	}
}

func specOf(o *manifest.Object) map[string]any {
	var object liveObject
	_ = json.Unmarshal(o.JSON, &object) // one with no mapping for a spec has none
	return object.Spec
}

// releaseOver returns a release with the input's spec. Labels and annotations are added to, since others write them too.
func releaseOver(live *release.Object, input *manifest.Release) *release.Object {
	if live == nil {
		return input.Object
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
	union := func(a, b map[string]string) map[string]string {
		both := map[string]string{}
		maps.Copy(both, a)
		maps.Copy(both, b)
		return both
	}
	next.Metadata.Labels = union(live.Metadata.Labels, input.Metadata.Labels)
	next.Metadata.Annotations = union(live.Metadata.Annotations, input.Metadata.Annotations)
	return &next
}
