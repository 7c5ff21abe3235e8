package apply

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"github.com/values-watcher/values-watcher/internal/command/manifest"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// This file has what is particular to a ConfigMap or a Secret.

// settleUnchecked finds the keys that reach the cluster as they are, though they look encrypted or have a variable.
func (p *Plan) settleUnchecked(o *applied) {
	next, src := *o.Manifest, *o.Source
	src.Unchecked, next.Source, o.Manifest = maps.Clone(src.Unchecked), &src, &next
	live, _ := p.before.Source(o.ID())
	k := p.runningOwner(o)
	undecrypted := k != nil && !decrypts(k, o.Manifest)
	for key, content := range src.Data {
		staysEncrypted := undecrypted && src.Unchecked[key] == manifest.Encrypted && !strings.Contains(content, manifest.Masked)
		isInCluster := p.hasCluster() && live != nil && hasKey(live.Data, key, content)
		if staysEncrypted || isInCluster {
			src.Unchecked[key] = ""
		}
	}
}

// editsImmutable reports whether a manifest certainly changes a source that cannot be changed.
func editsImmutable(next *manifest.SourceData, live *StoredSource) bool {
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

// sourceFaults says why Flux cannot apply a ConfigMap or a Secret.
func (p *Plan) sourceFaults(o *applied) (faults []string) {
	live, _ := p.before.Source(o.ID())
	k := p.variablesOf(o.owner).kustomization
	if editsImmutable(o.Source, live) && !o.Metadata.Says("force", "enabled") && !live.says("force", "enabled") && (k == nil || !k.Spec.Force) {
		faults = append(faults, fmt.Sprintf("%s is immutable, so the API server refuses the edit; give it a new name, or set force on its Kustomization", o.Ref))
	}
	if k := p.runningOwner(o); k != nil && o.Kind == source.Secret && isWhollyEncrypted(o.Manifest) && !decrypts(k, o.Manifest) && !o.Metadata.Says("decrypt", "disabled") {
		faults = append(faults, fmt.Sprintf("%s is encrypted with SOPS, and its Kustomization has no decryption", o.Ref))
	}
	return faults
}

// decrypts reports whether a Kustomization decrypts a source. It does so for a SOPS file in a key only if that is a Secret's.
func decrypts(k *gitops.Resource, o *manifest.Manifest) bool {
	return k.Spec.Decryption.Provider != "" && (o.Kind == source.Secret || isWhollyEncrypted(o))
}

func isWhollyEncrypted(o *manifest.Manifest) bool {
	var object struct {
		SOPS any `json:"sops"`
	}
	_ = json.Unmarshal(o.JSON, &object) // it has been decoded before
	return object.SOPS != nil
}

func (s *StoredSource) says(name, value string) bool {
	return (&manifest.Metadata{Labels: s.Labels, Annotations: s.Annotations}).Says(name, value)
}

func hasKey(data map[string]string, key, content string) bool {
	have, found := data[key]
	return found && have == content
}
