package apply

import (
	"encoding/json"
	"errors"

	"github.com/values-watcher/values-watcher/internal/command/manifest"
	"github.com/values-watcher/values-watcher/internal/command/preview"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// Base is the Store of --base or --base-ref: manifests with their own variables filled in.
type Base struct {
	*Plan
	inventories map[release.Key][]InventoryEntry
}

// NewBase returns one.
func NewBase(input Input, options Options) (Base, error) {
	plan, err := newPlan(emptyStore{}, input, options)
	if err != nil {
		return Base{}, err
	}
	b := Base{plan, map[release.Key][]InventoryEntry{}}
	for _, o := range plan.ordered {
		for _, key := range append([]release.Key{o.owner.key}, o.others...) {
			b.inventories[key] = append(b.inventories[key], InventoryEntry{o.Ref, o.APIVersion})
		}
		if o.Source != nil {
			plan.settleUnchecked(o)
		}
	}
	return b, nil
}

// Object implements Store.
func (b Base) Object(_ string, ref manifest.Ref) (json.RawMessage, error) {
	return b.Manifest(ref.Kind, ref.Key.Namespace, ref.Key.Name), nil
}

// Kustomization implements Store.
func (b Base) Kustomization(key release.Key) (*gitops.Resource, error) {
	if o := b.objects[refOfKustomization(key)]; o != nil {
		return o.Kustomization, nil
	}
	return nil, nil
}

// Kustomizations implements Store.
func (b Base) Kustomizations(namespace string) (all []*gitops.Resource, _ error) {
	for _, o := range b.ofKind(manifest.KindKustomization) {
		if namespace == "" || o.Key.Namespace == namespace {
			all = append(all, o.Kustomization)
		}
	}
	return all, nil
}

// Releases implements Store.
func (b Base) Releases(namespace string) (all []*release.HelmRelease, _ error) {
	for _, o := range b.ofKind(release.Kind) {
		if namespace == "" || o.Key.Namespace == namespace {
			all = append(all, o.Release.HelmRelease)
		}
	}
	return all, nil
}

// Inventory implements Store.
func (b Base) Inventory(key release.Key) (_ []InventoryEntry, complete bool) {
	return b.inventories[key], b.isComplete(key)
}

// Before returns a release of the base and its sources, as one side of a comparison. By is as for After.
func (b Base) Before(obj *release.HelmRelease, view source.View, by func(*release.Key) *values.Substituted) preview.Side {
	side := b.After(obj, view, by, nil)
	for i, r := range side.Sources {
		side.Sources[i].Err = notEdited(r.Err)
	}
	return side
}

// notEdited turns the reason why a key of the base is not known into one that does not suggest an edit.
func notEdited(err error) error {
	if why, inInput := errors.AsType[preview.Unchecked](err); inInput {
		return preview.Unread(why)
	}
	return err
}
