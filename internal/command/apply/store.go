// Package apply works out what kustomize-controller would make of the input of diff: it fills in
// variables, leaves out what Flux would not apply, and prunes. It writes nothing, and reads through a Store.
package apply

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/values-watcher/values-watcher/internal/command/manifest"
	"github.com/values-watcher/values-watcher/internal/command/preview"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// Store is what a change is laid over: a cluster, or the manifests of --base.
// A read returns nil for what does not exist. It is safe for concurrent use.
type Store interface {
	Source(source.ID) (*Source, error)
	// Object returns the JSON of a HelmRelease, of a chart's source, or of what makes a Secret.
	Object(apiVersion string, ref manifest.Ref) (json.RawMessage, error)
	Kustomization(release.Key) (*gitops.Object, error)
	// Kustomizations and Releases list a namespace, or all for "".
	Kustomizations(namespace string) ([]*gitops.Object, error)
	Releases(namespace string) ([]*release.Object, error)
}

// Source is a ConfigMap or a Secret in a Store.
type Source struct {
	metav1.ObjectMeta
	manifest.Source
}

// errNotInBase is why nothing is known of an object that is in the cluster alone, if it exists.
var errNotInBase = preview.Unread("it is neither in the input nor in --base")

// nothing is what the manifests of --base are laid over.
type nothing struct{}

func (nothing) Source(source.ID) (*Source, error)                    { return nil, errNotInBase }
func (nothing) Object(string, manifest.Ref) (json.RawMessage, error) { return nil, nil }
func (nothing) Kustomization(release.Key) (*gitops.Object, error)    { return nil, nil }
func (nothing) Kustomizations(string) ([]*gitops.Object, error)      { return nil, nil }
func (nothing) Releases(string) ([]*release.Object, error)           { return nil, nil }

// Base is the Store of the manifests of --base, with their own variables filled in.
type Base struct{ *Plan }

// NewBase returns one.
func NewBase(manifests *manifest.Set, options Options) (Base, error) {
	plan, err := New(nothing{}, manifests, options)
	return Base{plan}, err
}

// Object implements Store.
func (b Base) Object(_ string, ref manifest.Ref) (json.RawMessage, error) {
	return b.Manifest(ref.Kind, ref.Key.Namespace, ref.Key.Name), nil
}

// Kustomization implements Store.
func (b Base) Kustomization(key release.Key) (*gitops.Object, error) {
	if o := b.objects[manifest.Ref{Kind: manifest.KindKustomization, Key: key}]; o != nil {
		return o.Kustomization, nil
	}
	return nil, nil
}

// Kustomizations implements Store.
func (b Base) Kustomizations(namespace string) (all []*gitops.Object, _ error) {
	for _, o := range b.inOrder(manifest.KindKustomization, namespace) {
		all = append(all, o.Kustomization)
	}
	return all, nil
}

// Releases implements Store.
func (b Base) Releases(namespace string) (all []*release.Object, _ error) {
	for _, o := range b.inOrder(release.Kind, namespace) {
		all = append(all, o.Release.Object)
	}
	return all, nil
}

// Before returns a release of the base and its sources, as one side of a comparison. By is as for After.
func (b Base) Before(obj *release.Object, view source.View, by func(*release.Key) *values.Substituted) preview.Side {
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

func sortedRefs[V any](objects map[manifest.Ref]V) []manifest.Ref {
	return slices.SortedFunc(maps.Keys(objects), manifest.CompareRefs)
}
