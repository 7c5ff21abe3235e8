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
func (p *Plan) settleUnchecked(o *desired) {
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
		isKnown := next.Unchecked[key] == "" && !values.HasPlaceholder(content)
		if isKnown && !hasKey(live.Data, key, content) {
			return true
		}
	}
	return !next.Immutable || len(next.Data) < len(live.Data) || !maps.Equal(next.Binary, live.Binary)
}

// sourceFaults says why Flux cannot apply a ConfigMap or a Secret.
func (p *Plan) sourceFaults(o *desired) (faults []string) {
	live, _ := p.before.Source(o.ID())
	if editsImmutable(o.Source, live) && !p.isForced(o, live) {
		faults = append(faults, fmt.Sprintf("%s is immutable, so the API server refuses the edit; give it a new name, or set force on its Kustomization", o.Ref))
	}
	k := p.runningOwner(o)
	needsDecryption := o.Kind == source.Secret && isWhollyEncrypted(o.Manifest) && !o.Metadata.Says("decrypt", "disabled")
	if needsDecryption && k != nil && !decrypts(k, o.Manifest) {
		faults = append(faults, fmt.Sprintf("%s is encrypted with SOPS, and its Kustomization has no decryption", o.Ref))
	}
	return faults
}

// isForced reports whether Flux deletes an immutable source in order to make it anew.
func (p *Plan) isForced(o *desired, live *StoredSource) bool {
	k := p.variablesOf(o.owner).kustomization
	was := manifest.Metadata{Labels: live.Labels, Annotations: live.Annotations}
	asksForIt := o.Metadata.Says("force", "enabled") || was.Says("force", "enabled")
	return asksForIt || k != nil && k.Spec.Force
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

func hasKey(data map[string]string, key, content string) bool {
	have, found := data[key]
	return found && have == content
}
