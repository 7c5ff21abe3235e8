package manifest

import (
	"cmp"
	"encoding/json"
	"path"
	"strings"
	"time"

	"github.com/fluxcd/pkg/apis/meta"

	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// Kustomization is the part of Flux's Kustomization that decides what becomes of the manifests that it applies.
type Kustomization struct {
	Metadata struct {
		Metadata
		Generation int64 `json:"generation"`
	} `json:"metadata"`
	Spec struct {
		Path            string            `json:"path"`
		TargetNamespace string            `json:"targetNamespace"`
		Prune           bool              `json:"prune"`
		Force           bool              `json:"force"`
		Suspend         bool              `json:"suspend"`
		PostBuild       *PostBuild        `json:"postBuild"`
		Patches         []json.RawMessage `json:"patches"`
		Components      []string          `json:"components"`
		NamePrefix      string            `json:"namePrefix"`
		NameSuffix      string            `json:"nameSuffix"`
		Decryption      struct {
			Provider string `json:"provider"`
		} `json:"decryption"`
	} `json:"spec"`
	Status struct {
		ObservedGeneration int64                     `json:"observedGeneration"`
		Conditions         []release.ObjectCondition `json:"conditions"`
		History            []struct {
			End      string `json:"lastReconciled"`
			Duration string `json:"lastReconciledDuration"`
			Result   string `json:"lastReconciledStatus"`
		} `json:"history"`
		Inventory *struct {
			Entries []struct {
				ID string `json:"id"`
			} `json:"entries"`
		} `json:"inventory"`
	} `json:"status"`
}

// PostBuild says where a Kustomization's variables come from.
type PostBuild struct {
	Substitute     map[string]string `json:"substitute"`
	SubstituteFrom []VariablesRef    `json:"substituteFrom"`
	Strategy       string            `json:"substituteStrategy"`
}

// VariablesRef names a ConfigMap or a Secret in the Kustomization's namespace, whose keys are variables.
type VariablesRef struct {
	Kind     string `json:"kind"`
	Name     string `json:"name"`
	Optional bool   `json:"optional"`
}

// Key returns the Kustomization's namespace and name.
func (k *Kustomization) Key() release.Key {
	return release.Key{Namespace: k.Metadata.Namespace, Name: k.Metadata.Name}
}

// SubstituteFrom returns the sources of its variables, of which the last wins.
func (k *Kustomization) SubstituteFrom() []VariablesRef {
	if k.Spec.PostBuild == nil {
		return nil
	}
	return k.Spec.PostBuild.SubstituteFrom
}

// EditsManifests reports whether it changes its manifests in ways besides variables and a namespace.
func (k *Kustomization) EditsManifests() bool {
	return len(k.Spec.Patches) > 0 || len(k.Spec.Components) > 0 || k.Spec.NamePrefix != "" || k.Spec.NameSuffix != ""
}

// KeepUnset takes from the cluster's version each setting that this manifest lacks.
func (k *Kustomization) KeepUnset(live *Kustomization) {
	k.Spec.Decryption = cmp.Or(k.Spec.Decryption, live.Spec.Decryption)
	k.Spec.TargetNamespace = cmp.Or(k.Spec.TargetNamespace, live.Spec.TargetNamespace)
	if live.Spec.PostBuild == nil {
		return
	}
	postBuild := *cmp.Or(k.Spec.PostBuild, live.Spec.PostBuild)
	if postBuild.SubstituteFrom == nil {
		postBuild.SubstituteFrom = live.Spec.PostBuild.SubstituteFrom
	}
	if postBuild.Substitute == nil {
		postBuild.Substitute = live.Spec.PostBuild.Substitute
	}
	k.Spec.PostBuild = &postBuild
}

// Covers reports whether a folder of the input is the one that the Kustomization applies, or lies below it.
// The top of the repository is not known, so a Kustomization of that covers none.
func (k *Kustomization) Covers(folder string) bool {
	own := path.Clean("/" + k.Spec.Path)
	return own != "/" && strings.Contains(folder+"/", own+"/")
}

// Inventory returns what it has applied, or nil if its status does not say.
func (k *Kustomization) Inventory() (applied map[Ref]bool) {
	if k.Status.Inventory == nil {
		return nil
	}
	applied = map[Ref]bool{}
	for _, entry := range k.Status.Inventory.Entries {
		if parts := strings.Split(entry.ID, "_"); len(parts) == 4 { // namespace, name, group and kind
			applied[Ref{parts[3], release.Key{Namespace: parts[0], Name: parts[1]}}] = true
		}
	}
	return applied
}

// LastApply returns when the last run that applied its objects began and ended, or zero times if the status does not show that.
func (k *Kustomization) LastApply() (began, ended time.Time) {
	for _, run := range k.Status.History {
		applied := run.Result == meta.ReconciliationSucceededReason || run.Result == meta.HealthCheckFailedReason
		if end := release.ParseTime(run.End); applied && end.After(ended) {
			took, _ := time.ParseDuration(run.Duration)
			began, ended = end.Add(-took), end
		}
	}
	// Before Flux 2.7 there is no history, and so only the end of a run. Most take less than this.
	const usualRun = time.Minute
	if ready := release.FindCondition(k.Status.Conditions, meta.ReadyCondition); ended.IsZero() && ready.Status == "True" {
		ended = release.ParseTime(ready.LastTransitionTime)
		began = ended.Add(-usualRun)
	}
	return began, ended
}

// SpecIsApplied reports false if its objects may still come from an earlier spec. Suspending it is an edit too, but changes none of them.
func (k *Kustomization) SpecIsApplied() bool {
	unseen := k.Metadata.Generation - max(k.Status.ObservedGeneration, 1)
	return unseen <= 0 || unseen == 1 && k.Spec.Suspend
}
