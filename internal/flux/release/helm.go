package release

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
)

// maxHelmName is the longest name that Helm accepts for a release.
const maxHelmName = 53

// TargetNamespace returns where the chart's objects go, unless they name a namespace.
func (o *HelmRelease) TargetNamespace() string {
	return cmp.Or(o.Spec.TargetNamespace, o.Metadata.Namespace)
}

// HelmName returns the name under which Helm stores the release, and the namespace of that storage, by the spec.
func (o *HelmRelease) HelmName() Key {
	name := o.Metadata.Name
	if target := o.Spec.TargetNamespace; target != "" {
		name = target + "-" + name
	}
	name = cmp.Or(o.Spec.ReleaseName, name)
	if len(name) > maxHelmName { // Flux ends it with a hash of the whole
		sum := sha256.Sum256([]byte(name))
		suffix := "-" + hex.EncodeToString(sum[:6])
		name = name[:maxHelmName-len(suffix)] + suffix
	}
	return Key{Namespace: cmp.Or(o.Spec.StorageNamespace, o.Metadata.Namespace), Name: name}
}

// StoredAs is HelmName for what Flux has installed, which differs until it has seen an edit of those fields.
func (o *HelmRelease) StoredAs() Key {
	key := o.HelmName()
	key.Namespace = cmp.Or(o.Status.StorageNamespace, key.Namespace)
	if len(o.Status.History) > 0 {
		key.Name = cmp.Or(o.Status.History[0].Name, key.Name)
	}
	return key
}

// DeployedRevision returns the newest revision that Helm calls deployed, or 0.
func (o *HelmRelease) DeployedRevision() (number int) {
	for _, entry := range o.Status.History {
		if entry.Status == "deployed" {
			number = max(number, entry.Version)
		}
	}
	return number
}

// Remote reports whether the release is installed, and stored, on another cluster.
func (o *HelmRelease) Remote() bool { return len(o.kubeConfigUses()) > 0 }
