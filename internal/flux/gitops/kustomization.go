package gitops

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"

	"github.com/fluxcd/pkg/apis/meta"

	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// This file reads a Resource that is a Kustomization.

// SubstituteFrom returns the sources of its variables, of which the last wins.
func (o *Resource) SubstituteFrom() []Reference {
	if o.Spec.PostBuild == nil {
		return nil
	}
	return o.Spec.PostBuild.SubstituteFrom
}

// EditsManifests reports whether it changes its manifests in ways besides variables and a namespace.
func (o *Resource) EditsManifests() bool {
	patches := len(o.Spec.Patches) > 0 || len(o.Spec.Components) > 0 || len(o.Spec.Images) > 0
	renames := o.Spec.NamePrefix != "" || o.Spec.NameSuffix != ""
	return patches || renames
}

// PrunesWhenDeleted reports whether what it has applied is deleted with it.
func (o *Resource) PrunesWhenDeleted() bool {
	switch o.Spec.DeletionPolicy {
	case "", "MirrorPrune":
		return o.Spec.Prune && !o.Spec.Suspend
	case "Orphan":
		return false
	}
	return !o.Spec.Suspend
}

// Inventory returns what it has applied, or nil if its status does not say.
func (o *Resource) Inventory() (applied []Reference) {
	var inventory *struct {
		Entries []struct {
			ID      string `json:"id"`
			Version string `json:"v"`
		} `json:"entries"`
	}
	err := json.Unmarshal(o.Status.Inventory, &inventory)
	if err != nil || inventory == nil {
		return nil
	}
	applied = []Reference{}
	for _, entry := range inventory.Entries {
		// An ID is NAMESPACE_NAME_GROUP_KIND, where two underscores in the name stand for a colon.
		if parts := strings.Split(entry.ID, "_"); len(parts) >= 4 {
			name, group, kind := strings.Join(parts[1:len(parts)-2], "_"), parts[len(parts)-2], parts[len(parts)-1]
			applied = append(applied, Reference{
				APIVersion: strings.TrimPrefix(group+"/"+entry.Version, "/"), Kind: kind, Namespace: parts[0], Name: strings.ReplaceAll(name, "__", ":"),
			})
		}
	}
	return applied
}

// HasApplied reports whether its current run, or the last one, has applied its objects.
func (o *Resource) HasApplied() bool { return o.Ready().Status == "True" || o.pastApply() }

// pastApply reports whether it has applied its objects, though it is not Ready.
func (o *Resource) pastApply() bool {
	reason := o.Ready().Reason
	return strings.HasPrefix(o.condition(meta.ReconcilingCondition).Message, "Running health checks") ||
		reason == meta.HealthCheckFailedReason || reason == meta.PruneFailedReason
}

// Applied returns the revision that its objects come from. lastAppliedRevision moves only after the health checks.
func (o *Resource) Applied() string {
	if o.pastApply() {
		return o.Status.LastAttemptedRevision
	}
	return o.Status.LastAppliedRevision
}

// AppliedCommit returns the hash of the Git commit that it last applied, also by way of an artifact.
func (o *Resource) AppliedCommit() string {
	return digitsOf(cmp.Or(o.Status.LastAppliedOriginRevision, o.Applied()))
}

// CannotApply reports whether its last run has failed before its objects were applied.
func (o *Resource) CannotApply() bool {
	ready := o.Ready()
	return ready.Status == "False" && !o.pastApply() && isFailedRun(ready.Reason)
}

// isFailedRun takes the reason for which a Kustomization is not Ready. A wait for a dependency is no run, and a canceled run has not failed.
func isFailedRun(reason string) bool {
	return reason != meta.DependencyNotReadyReason && reason != meta.HealthCheckCanceledReason
}

// TriesAgain reports whether it is in a run that follows one which could not apply. Only the history shows that.
func (o *Resource) TriesAgain() bool {
	return !o.HasApplied() && len(o.Status.History) > 0 && o.Status.History[0].Result == meta.ReconciliationFailedReason
}

// SpecIsSeen reports whether a run has applied its present spec, or has failed with it.
func (o *Resource) SpecIsSeen() bool {
	seen := o.Status.ObservedGeneration
	if o.HasApplied() || o.CannotApply() {
		seen = max(seen, o.Ready().ObservedGeneration)
	}
	return o.Ready().Status != "" && (seen == 0 || seen >= o.Metadata.Generation)
}

// LastApply returns when the last run that applied its objects began and ended, to within a second. Before Flux 2.7
// only the end is known, and of a run that still checks health only the start. What is not known is zero.
func (o *Resource) LastApply() (began, ended time.Time) {
	ready := o.Ready()
	since := release.ParseTime(ready.LastTransitionTime)
	switch {
	case o.HasApplied() && ready.Status == "Unknown": // Ready turns Unknown as a run begins
		return since, time.Time{}
	case o.HasApplied() && len(o.Status.History) == 0:
		return time.Time{}, since
	}
	for _, run := range o.Status.History {
		end := release.ParseTime(run.End)
		if run.Result != meta.ReconciliationFailedReason && end.After(ended) {
			took, _ := time.ParseDuration(run.Duration)
			began, ended = end.Add(-took), end
		}
	}
	return began, ended
}

// SpecIsApplied reports false if its objects may still come from an earlier spec. Suspending it is an edit too, but changes none of them.
func (o *Resource) SpecIsApplied() bool {
	unseen := o.Metadata.Generation - max(o.Status.ObservedGeneration, 1)
	return unseen <= 0 || unseen == 1 && o.Spec.Suspend
}
