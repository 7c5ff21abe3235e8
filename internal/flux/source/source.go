// Package source is the vocabulary for ConfigMaps and Secrets: which key a
// release uses, and what a read of it found.
package source

import (
	"encoding/json"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// The kinds of source.
const (
	ConfigMap = "ConfigMap"
	Secret    = "Secret"
)

// ParseKind reads a kind as kubectl spells it, or returns "".
func ParseKind(word string) string {
	switch strings.ToLower(strings.TrimSpace(word)) {
	case "configmap", "configmaps", "cm":
		return ConfigMap
	case "secret", "secrets":
		return Secret
	}
	return ""
}

// ID names a ConfigMap or a Secret.
type ID struct {
	Kind, Namespace, Name string
}

// String leaves out the namespace, which is always the release's own.
func (id ID) String() string { return text.Name(id.Kind) + "/" + text.Name(id.Name) }

// ParseID reads KIND/NAME.
func ParseID(s string) (id ID, ok bool) {
	kind, name, _ := strings.Cut(s, "/")
	id = ID{Kind: ParseKind(kind), Name: strings.TrimSpace(name)}
	return id, id.Kind != "" && len(validation.IsDNS1123Subdomain(id.Name)) == 0
}

// ChangedError means that a source changed between two reads that had to agree.
type ChangedError struct{ ID ID }

func (e ChangedError) Error() string { return e.ID.String() + " has changed since it was first read" }

// Role is what a release needs a key for.
type Role uint8

// The roles. Content is kept for Values alone.
const (
	Values     Role = iota // spec.valuesFrom
	KubeConfig             // spec.kubeConfig
	Lookup                 // the also-watch annotation
)

// AllKeys is the Key of a Use that covers the whole object.
const AllKeys = ""

// Use is one key of one source, as one release uses it.
type Use struct {
	ID
	Key  string
	Role Role
}

// Unlisted is the Kind of a Use that stands for all the sources of a release that has too many to read.
const Unlisted = "unlisted"

func (u Use) String() string {
	switch {
	case u.Kind == Unlisted:
		return "a source in valuesFrom"
	case u.Key == AllKeys:
		return u.ID.String()
	}
	return u.ID.String() + " key " + text.Name(u.Key)
}

// Presence says whether a key was there.
type Presence uint8

// An empty key is Found: Flux tells empty from absent.
const (
	Unread Presence = iota
	Found
	KeyMissing
	ObjectMissing
)

// KeyContent is what the last read found under one key.
type KeyContent struct {
	Presence Presence
	// Misplaced means that the Hint is more than a guess: the key is under binaryData, or one with a near name exists.
	Misplaced bool
	Content   Content
	// Hash is the xxhash of the content, with absence marked. It must stay in
	// memory: the xxhash of a short Secret can be inverted.
	Hash uint64
	// HMAC is of the content, keyed with the source's UID, for Lookup
	// keys. It may be stored where people who cannot read the source see it.
	HMAC string
	// Hint suggests what a missing key was meant to be.
	Hint string
	// Writer is the field manager that owns the key, and WrittenAt its last write.
	Writer    string
	WrittenAt time.Time
	// AppliedBy is the Kustomization that the object's labels name, or did until it was deleted.
	AppliedBy *types.NamespacedName
	// RenderedBy is the HelmRelease that the object's labels name, as they do on what its chart renders.
	RenderedBy *types.NamespacedName
	// Salt is a hash of the object's UID, which those who cannot read the object do not know.
	Salt [16]byte
	// ChangedAt is when this process heard of the key's latest change.
	ChangedAt time.Time
}

// FluxWriter is the field manager of what a Kustomization applies.
const FluxWriter = "kustomize-controller"

// WrittenByFlux returns the Kustomization that wrote the key, or nil. The labels
// alone do not show that: they stay through an edit by hand, and other controllers copy them.
func (k *KeyContent) WrittenByFlux() *types.NamespacedName {
	if k.Writer == FluxWriter || k.Presence == ObjectMissing {
		return k.AppliedBy
	}
	return nil
}

// AppliedBy returns the Kustomization that an object's labels name, or nil.
func AppliedBy(labels map[string]string) *types.NamespacedName {
	return namedBy("kustomize.toolkit.fluxcd.io/", labels)
}

// HelmWriter is the field manager of what a HelmRelease applies.
const HelmWriter = "helm-controller"

// RenderedBy returns the HelmRelease that an object's labels name, or nil.
func RenderedBy(labels map[string]string) *types.NamespacedName {
	return namedBy("helm.toolkit.fluxcd.io/", labels)
}

func namedBy(prefix string, labels map[string]string) *types.NamespacedName {
	if labels[prefix+"name"] == "" {
		return nil
	}
	return &types.NamespacedName{Namespace: labels[prefix+"namespace"], Name: labels[prefix+"name"]}
}

// KeysWritten returns the keys of a source that one of its field managers owns.
func KeysWritten(write *metav1.ManagedFieldsEntry) (keys []string) {
	if write.FieldsV1 == nil {
		return nil
	}
	var fields map[string]map[string]struct{}
	if err := json.Unmarshal(write.FieldsV1.GetRawBytes(), &fields); err != nil {
		return nil
	}
	for _, section := range []string{"f:data", "f:binaryData", "f:stringData"} {
		for field := range fields[section] {
			keys = append(keys, strings.TrimPrefix(field, "f:"))
		}
	}
	return keys
}

// Reading is the state of one Use.
type Reading struct {
	Use
	Last KeyContent
	// ReadAt is when the last successful read began.
	ReadAt time.Time
	// GoneAt is when a source that this process saw exist was found deleted.
	GoneAt time.Time
	// Stale means that the source may have changed since, and is to be read again.
	Stale bool
	// StaleSince is then the first sign of that.
	StaleSince time.Time
	// Err is why the latest read failed. Last is then still the read before it.
	Err error
}

// SameOrCopy reports whether two readings are of one key, or of equal keys in copies of an object in two namespaces.
func (r Reading) SameOrCopy(other Reading) bool {
	sameNames := r.Kind == other.Kind && r.Name == other.Name && r.Key == other.Key
	return sameNames && (r.Namespace == other.Namespace || r.Last.Hash == other.Last.Hash)
}
