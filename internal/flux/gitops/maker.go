package gitops

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/values-watcher/values-watcher/internal/flux/maker"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// The kinds of maker that a commit is followed through. A maker is an object from which a controller makes a Secret.
const (
	KindExternalSecret = "ExternalSecret"
	KindSealedSecret   = "SealedSecret"
)

// MakerKinds lists them.
func MakerKinds() []string { return []string{KindExternalSecret, KindSealedSecret} }

// MakerResources returns the API versions under which one of the MakerKinds may be served, newest first.
func MakerResources(kind string) []schema.GroupVersionResource {
	if kind == KindSealedSecret {
		return []schema.GroupVersionResource{{Group: "bitnami.com", Version: "v1alpha1", Resource: "sealedsecrets"}}
	}
	return []schema.GroupVersionResource{
		{Group: "external-secrets.io", Version: "v1", Resource: "externalsecrets"},
		{Group: "external-secrets.io", Version: "v1beta1", Resource: "externalsecrets"},
	}
}

// Maker is an object of one of the MakerKinds.
type Maker struct {
	Resource
	makes []source.ID
}

// UnmarshalJSON also finds the Secret that the object makes.
func (m *Maker) UnmarshalJSON(manifest []byte) error {
	var fields struct {
		metav1.TypeMeta
		Metadata metav1.ObjectMeta `json:"metadata"`
		Spec     Spec              `json:"spec"`
		Status   Status            `json:"status"`
	}
	err := json.Unmarshal(manifest, &fields)
	m.Metadata, m.Spec, m.Status = fields.Metadata, fields.Spec, fields.Status
	m.makes = maker.Makes(fields.APIVersion, fields.Kind, m.Metadata.Namespace, manifest)
	return err
}

// making is what is kept of a maker.
type making struct {
	// secret is the name of the Secret, which is in the maker's namespace.
	secret string
	// edit changes with each edit that the controller acts on. Synced changes once external-secrets has done so, or is 0.
	edit, synced uint64
	// made means that the status leaves nothing to wait for.
	made bool
	// byFlux means that kustomize-controller was the last to write the object.
	byFlux bool
}

// Entry keeps what is needed of a maker of this kind.
func (m *Maker) Entry(kind string) *Entry {
	e := &Entry{Ref: Ref{kind, m.Key()}, parent: m.parent(), failure: m.SelfReport().Reason}
	e.making = making{made: m.made(), byFlux: m.lastWrittenByFlux()}
	if len(m.makes) > 0 {
		e.making.secret = text.Clip(m.makes[0].Name)
	}
	edit := fmt.Sprint(m.Metadata.Generation)
	if kind == KindExternalSecret { // a new label or annotation, such as force-sync, has it synced too
		edit += fmt.Sprint(m.Metadata.Labels, m.Metadata.Annotations)
	}
	e.making.edit = xxhash.Sum64String(edit)
	synced := m.Status.SyncedResourceVersion
	if synced != "" && !m.syncsOnce() {
		e.making.synced = xxhash.Sum64String(synced)
	}
	return e
}

func (m *Maker) made() bool {
	generation, progress := m.Metadata.Generation, m.SelfReport().Readiness
	if m.Status.SyncedResourceVersion != "" { // Ready does not count: a refresh can fail long after the edit has reached the Secret
		return m.observedGeneration() == generation
	}
	// An object that has been edited, and has never had a status, belongs to a controller that writes none.
	return progress == Done || progress == Silent && generation > 1
}

func (m *Maker) lastWrittenByFlux() bool {
	writes := m.Metadata.ManagedFields
	i := slices.IndexFunc(writes, func(w metav1.ManagedFieldsEntry) bool { return w.Manager == source.FluxWriter })
	return i >= 0 && !slices.ContainsFunc(writes, func(w metav1.ManagedFieldsEntry) bool {
		return w.Subresource == "" && writes[i].Time.Before(w.Time)
	})
}
