package apply

import (
	"cmp"
	"encoding/json"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/values-watcher/values-watcher/internal/command/manifest"
	"github.com/values-watcher/values-watcher/internal/command/preview"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// Store is what a change is laid over: a cluster, or the manifests of --base.
// A read returns nil for what does not exist. It is safe for concurrent use.
type Store interface {
	Source(source.ID) (*StoredSource, error)
	// Object returns the JSON of an object of any other kind.
	Object(apiVersion string, ref manifest.Ref) (json.RawMessage, error)
	Kustomization(release.Key) (*gitops.Resource, error)
	// Kustomizations and Releases list a namespace, or all for "".
	Kustomizations(namespace string) ([]*gitops.Resource, error)
	Releases(namespace string) ([]*release.HelmRelease, error)
	// Inventory lists what a Kustomization has applied, and reports whether that is all.
	Inventory(release.Key) (_ []InventoryEntry, complete bool)
}

// InventoryEntry is an object that a Kustomization has applied.
type InventoryEntry struct {
	manifest.Ref
	APIVersion string
}

const (
	sourceVersion    = manifest.SourceGroup + "/v1"
	kustomizeVersion = manifest.KustomizeGroup + "/v1"
)

// StoredSource is a ConfigMap or a Secret in a Store.
type StoredSource struct {
	metav1.ObjectMeta
	manifest.SourceData
}

// ErrNotInBase is why nothing is known of an object that is in the cluster alone, if it exists.
const ErrNotInBase = preview.Unread("it is neither in the input nor in the base")

// emptyStore is what the manifests of --base are laid over.
type emptyStore struct{}

func (emptyStore) Source(source.ID) (*StoredSource, error)              { return nil, ErrNotInBase }
func (emptyStore) Object(string, manifest.Ref) (json.RawMessage, error) { return nil, nil }
func (emptyStore) Kustomization(release.Key) (*gitops.Resource, error)  { return nil, nil }
func (emptyStore) Kustomizations(string) ([]*gitops.Resource, error)    { return nil, nil }
func (emptyStore) Releases(string) ([]*release.HelmRelease, error)      { return nil, nil }
func (emptyStore) Inventory(release.Key) ([]InventoryEntry, bool)       { return nil, false }

// releasesIn lists the releases of a namespace before the change, or of all for "", once.
func (p *Plan) releasesIn(namespace string) ([]*release.HelmRelease, error) {
	return p.releases.Try(namespace, func() ([]*release.HelmRelease, error) { return p.before.Releases(namespace) })
}

// liveObject is what is read of any object in a store.
type liveObject struct {
	Metadata struct {
		manifest.Metadata
		ManagedFields []managedFields `json:"managedFields"`
	} `json:"metadata"`
	// whole is all of it, if it is in a cluster and is no ConfigMap or Secret.
	whole map[string]any
}

// live reads the present state of an object. It is nil if that does not exist.
func (p *Plan) live(apiVersion string, ref manifest.Ref) (*liveObject, error) {
	live := &liveObject{}
	if p.base != nil {
		old := p.base.objects[ref]
		if old == nil {
			return nil, nil
		}
		live.Metadata.Metadata = old.Metadata
		return live, nil
	} else if ref.HoldsKeys() {
		src, err := p.before.Source(ref.ID())
		if src == nil {
			return nil, err
		}
		live.Metadata.Labels, live.Metadata.Annotations = src.Labels, src.Annotations
		return live, nil
	}
	raw, err := p.before.Object(apiVersion, ref)
	if raw == nil {
		return nil, err
	}
	return live, errors.Join(json.Unmarshal(raw, live), json.Unmarshal(raw, &live.whole))
}

// liveOwner returns the Kustomization that the labels of an object in the store name. It is zero if there is none, or if the object cannot be read.
func (p *Plan) liveOwner(apiVersion string, ref manifest.Ref) release.Key {
	live, _ := p.live(apiVersion, ref) // whoever needs its content says that it is unread
	if live == nil {
		return release.Key{}
	}
	return ownerIn(live.Metadata.Labels)
}

// ownerIn returns the Kustomization that an object's labels name, or zero.
func ownerIn(labels map[string]string) release.Key {
	return *cmp.Or(source.AppliedBy(labels), &release.Key{})
}

// specOf returns the spec in an object's JSON. One that is absent or malformed has no fields.
func specOf(object json.RawMessage) map[string]any {
	var decoded struct {
		Spec map[string]any `json:"spec"`
	}
	_ = json.Unmarshal(object, &decoded)
	return decoded.Spec
}
