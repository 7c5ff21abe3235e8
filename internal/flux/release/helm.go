package release

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"hash/crc32"
	"strings"
)

// maxHelmName is the longest name that Helm accepts for a release.
const maxHelmName = 53

// HelmName returns the name under which Helm stores the release, and the namespace of that storage, by the spec.
func (o *Object) HelmName() Key {
	name := o.Metadata.Name
	if target := o.Spec.TargetNamespace; target != "" {
		name = target + "-" + name
	}
	if name = cmp.Or(o.Spec.ReleaseName, name); len(name) > maxHelmName { // Flux ends it with a hash of the whole
		sum := sha256.Sum256([]byte(name))
		suffix := "-" + hex.EncodeToString(sum[:6])
		name = name[:maxHelmName-len(suffix)] + suffix
	}
	return Key{Namespace: cmp.Or(o.Spec.StorageNamespace, o.Metadata.Namespace), Name: name}
}

// StoredAs is HelmName for what Flux has installed, which differs until it has seen an edit of those fields.
func (o *Object) StoredAs() Key {
	key := o.HelmName()
	key.Namespace = cmp.Or(o.Status.StorageNamespace, key.Namespace)
	if len(o.Status.History) > 0 {
		key.Name = cmp.Or(o.Status.History[0].Name, key.Name)
	}
	return key
}

// DeployedRevision returns the newest revision that Helm calls deployed, or 0.
func (o *Object) DeployedRevision() (number int) {
	for _, entry := range o.Status.History {
		if entry.Status == "deployed" {
			number = max(number, entry.Version)
		}
	}
	return number
}

// Rendering has hashes of the fields, besides the values, whose change makes Flux run Helm. A hash is 0 if they are not set.
type Rendering struct{ Chart, PostRenderers, Target uint32 }

func (o *Object) rendering() Rendering {
	hash := func(fields ...string) uint32 {
		if strings.Join(fields, "") == "" {
			return 0
		}
		return crc32.ChecksumIEEE([]byte(strings.Join(fields, "\x00")))
	}
	spec, chart := &o.Spec, &o.Spec.Chart.Spec
	// The chart's source is left out: each namespace may have a copy of it, under another name.
	return Rendering{
		Chart:         hash(chart.Chart, chart.Version, strings.Join(chart.ValuesFiles, "\x00"), spec.ChartRef.Name),
		PostRenderers: cmp.Or(o.Excess().postRenderers, hash(string(spec.PostRenderers), string(spec.CommonMetadata))),
		Target:        hash(spec.ReleaseName, spec.TargetNamespace, spec.StorageNamespace),
	}
}

// Remote reports whether the release is installed, and stored, on another cluster.
func (o *Object) Remote() bool { return len(o.kubeConfigUses()) > 0 }
