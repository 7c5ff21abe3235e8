package apply

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/values-watcher/values-watcher/internal/command/manifest"
	"github.com/values-watcher/values-watcher/internal/command/preview"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// Source returns a source as it would be after the change, or nil.
func (p *Plan) Source(id source.ID) (*StoredSource, error) {
	if p.isPruned(manifest.RefOf(id)) {
		return nil, nil
	}
	live, err := p.before.Source(id)
	if o := p.applies(manifest.RefOf(id)); o != nil {
		return laidOver(live, o), nil
	}
	return live, err
}

// object returns the JSON of an object of another kind as it would be after the change, or nil.
func (p *Plan) object(apiVersion string, ref manifest.Ref) (json.RawMessage, error) {
	if o := p.applies(ref); o != nil {
		return o.JSON, nil
	}
	return p.before.Object(apiVersion, ref)
}

// Manifest returns the JSON of an object of the input or else of --base, or nil.
func (p *Plan) Manifest(kind, namespace, name string) []byte {
	if o := p.objectAfter(manifest.Ref{Kind: kind, Key: release.Key{Namespace: namespace, Name: name}}); o != nil {
		return o.JSON
	}
	return nil
}

// Namespace returns the metadata of a Namespace in the input or else in --base, or nil.
func (p *Plan) Namespace(name string) *manifest.Metadata {
	if o := p.objectAfter(refOfNamespace(name)); o != nil {
		return &o.Metadata
	}
	return nil
}

// After returns a release and its sources, which were read through Source, as the later side of a comparison. By says what
// a Kustomization has substituted from Secrets so far, and present what the objects in the store hold of that.
func (p *Plan) After(obj *release.HelmRelease, view source.View, by func(*release.Key) *values.Substituted, present values.Substitutions) preview.Side {
	side := preview.Side{Object: obj, Sources: slices.Clone(view), Substituted: values.Substitutions{}}
	maps.Copy(side.Substituted, present)
	for i, r := range view {
		if why := p.whyUnchecked(r); why != nil {
			side.Sources[i] = source.Reading{Use: r.Use, Err: why}
		}
		if o := p.objectAfter(manifest.RefOf(r.ID)); o != nil {
			side.Substituted[r.String()] = o.substituted(by)
			if r.Kind == source.Secret && o.Source.HasBareKey {
				side.Sources[i].Last.Hint = ""
			}
		}
	}
	o := p.objectAfter(refOfRelease(obj.Key()))
	if o != nil && !o.Release.ValuesUnchecked {
		side.Substituted[values.Inline], side.Manifests = o.substituted(by), o.YAML
	}
	if o := p.objectAfter(chartSource(obj)); o != nil {
		side.InRepository = o.substituted(by)
	}
	return side
}

// objectAfter returns an object as it is after the change, in the input or in --base, or nil.
func (p *Plan) objectAfter(ref manifest.Ref) *desired {
	if p.base == nil {
		return p.applies(ref)
	}
	return cmp.Or(p.applies(ref), p.base.applies(ref))
}

// substituted returns what in an object of the input may have come from a Secret. What the input spells out has not.
func (o *desired) substituted(by func(*release.Key) *values.Substituted) *values.Substituted {
	found := &values.Substituted{Texts: o.fromSecrets}
	if o.owner.key.Namespace == "" {
		return found
	}
	sofar := by(&o.owner.key)
	switch {
	case sofar == nil:
	case sofar.Unknown == "":
		found.Texts = slices.Concat(found.Texts, sofar.Texts)
	case o.owner.built:
		return sofar
	default: // a ConfigMap of variables may itself be made of a Secret
		found.Texts = slices.Concat(found.Texts, sofar.Texts, o.fromCluster)
	}
	return found
}

// whyUnchecked says why the content of a key is not known after the change, or returns nil.
func (p *Plan) whyUnchecked(r source.Reading) error {
	o, maker := p.applies(manifest.RefOf(r.ID)), p.makerOf(r.ID)
	switch {
	case maker != nil && !maker.leavesAsRead(r):
		return changedOrNot(maker.unchanged, fmt.Sprintf("a controller makes it for %s", maker.Ref))
	case o == nil && p.base != nil && r.Last.Presence != source.ObjectMissing:
		return notEdited(p.base.whyUnchecked(r))
	case o == nil:
		return nil
	}
	for _, key := range slices.Sorted(maps.Keys(o.Source.Unchecked)) {
		why := o.Source.Unchecked[key]
		if why != "" && (r.Key == key || r.Key == source.AllKeys) {
			return changedOrNot(o.unchanged || p.keepsKey(o, r.Key), why)
		}
	}
	return nil
}

// leavesAsRead reports whether a key that a controller makes for the object is going to stay as it was read.
func (o *desired) leavesAsRead(r source.Reading) bool {
	if o.Source != nil { // it asks to be filled
		return r.Last.Presence == source.Found
	}
	isMade := r.Last.Presence == source.Found || r.Last.Presence == source.KeyMissing
	return isMade && (o.unchanged || o.skipped)
}

// keepsKey reports whether one key of a source is as in --base. SOPS keeps the text of each that it does not change.
func (p *Plan) keepsKey(o *desired, key string) bool {
	if p.base == nil || key == source.AllKeys {
		return false
	}
	old := p.base.objects[o.Ref]
	return old != nil && old.unknownHash == o.unknownHash && hasKey(old.Source.Data, key, o.Source.Data[key])
}

func changedOrNot(unchanged bool, why string) error {
	if unchanged {
		return preview.Unread(why)
	}
	return preview.Unchecked(why)
}
