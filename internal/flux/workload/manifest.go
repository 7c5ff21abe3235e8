package workload

import (
	"encoding/json"
	"slices"
	"time"
)

// RevisionManifest is what one Helm revision has applied.
type RevisionManifest struct {
	// DeployedAt is when Helm began the revision.
	DeployedAt time.Time
	// Objects has no hooks.
	Objects []ManifestObject
	// Unread means that the objects are not known. A deleted workload then goes unnoticed, and so do some edits.
	Unread bool
}

// ManifestObject is one object of a Manifest.
type ManifestObject struct {
	// Namespace is the release's where the chart gives none, even for a kind that has no namespace.
	APIVersion, Kind, Namespace, Name string
	Labels                            map[string]string
	// JSON may hold secrets.
	JSON []byte
}

// declared is a workload as the chart has it.
type declared struct {
	ID
	template Template
	// off means that the chart asks for no replicas.
	off bool
	// takesTemplateOf is the Deployment in an Argo Rollout's workloadRef.
	takesTemplateOf ID
}

func (m *RevisionManifest) workloads() (all []declared) {
	for _, o := range m.Objects {
		if !isWorkload(o.APIVersion, o.Kind) {
			continue
		}
		var obj Decoded
		_ = json.Unmarshal(o.JSON, &obj) // a field of another type is skipped
		obj.Metadata.Namespace = o.Namespace
		all = append(all, declared{
			ID: ID{o.Kind, o.Namespace, o.Name}, template: obj.template(),
			off: obj.Spec.Replicas != nil && *obj.Spec.Replicas == 0, takesTemplateOf: obj.WorkloadRef(),
		})
	}
	return all
}

// isWorkload goes by the API version too, since other projects have kinds of the same names.
func isWorkload(apiVersion, kind string) bool {
	if kind == Rollout {
		return apiVersion == "argoproj.io/v1alpha1"
	}
	return apiVersion == "apps/v1" && slices.Contains(Kinds(), kind)
}
