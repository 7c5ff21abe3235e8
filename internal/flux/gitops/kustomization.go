package gitops

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/fluxcd/pkg/apis/meta"

	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// This file reads an Object that is a Kustomization.

// SubstituteFrom returns the sources of its variables, of which the last wins.
func (o *Object) SubstituteFrom() []Reference {
	if o.Spec.PostBuild == nil {
		return nil
	}
	return o.Spec.PostBuild.SubstituteFrom
}

// EditsManifests reports whether it changes its manifests in ways besides variables and a namespace.
func (o *Object) EditsManifests() bool {
	return len(o.Spec.Patches) > 0 || len(o.Spec.Components) > 0 || o.Spec.NamePrefix != "" || o.Spec.NameSuffix != ""
}

// Inventory returns what it has applied, or nil if its status does not say.
func (o *Object) Inventory() (applied map[Ref]bool) {
	var inventory *struct {
		Entries []struct {
			ID string `json:"id"`
		} `json:"entries"`
	}
	if json.Unmarshal(o.Status.Inventory, &inventory) != nil || inventory == nil {
		return nil
	}
	applied = map[Ref]bool{}
	for _, entry := range inventory.Entries {
		if parts := strings.Split(entry.ID, "_"); len(parts) == 4 { // namespace, name, group and kind
			applied[Ref{parts[3], release.Key{Namespace: parts[0], Name: parts[1]}}] = true
		}
	}
	return applied
}

// HasApplied reports whether its current run, or the last one, has applied its objects.
func (o *Object) HasApplied() bool { return o.Ready().Status == "True" || o.pastApply() }

// pastApply reports whether it has applied its objects, though it is not Ready.
func (o *Object) pastApply() bool {
	reason := o.Ready().Reason
	return strings.HasPrefix(o.condition(meta.ReconcilingCondition).Message, "Running health checks") ||
		reason == meta.HealthCheckFailedReason || reason == meta.PruneFailedReason
}

// Applied returns the revision that its objects come from. lastAppliedRevision moves only after the health checks.
func (o *Object) Applied() string {
	if o.pastApply() {
		return o.Status.LastAttemptedRevision
	}
	return o.Status.LastAppliedRevision
}

// CannotApply reports whether its last run has failed before its objects were applied. A wait for a dependency is no run.
func (o *Object) CannotApply() bool {
	ready := o.Ready()
	return ready.Status == "False" && !o.pastApply() && ready.Reason != meta.HealthCheckCanceledReason && ready.Reason != meta.DependencyNotReadyReason
}

// TriesAgain reports whether it is in a run that follows one which could not apply. Only the history shows that.
func (o *Object) TriesAgain() bool {
	return !o.HasApplied() && len(o.Status.History) > 0 && o.Status.History[0].Result == meta.ReconciliationFailedReason
}

// SpecIsSeen reports whether a run has applied its present spec, or has failed with it.
func (o *Object) SpecIsSeen() bool {
	seen := o.Status.ObservedGeneration
	if o.HasApplied() || o.CannotApply() {
		seen = max(seen, o.Ready().ObservedGeneration)
	}
	return o.Ready().Status != "" && (seen == 0 || seen >= o.Metadata.Generation)
}

// LastApply returns when the last run that applied its objects began and ended, to within a second. Before Flux 2.7
// only the end is known, and of a run that still checks health only the start. What is not known is zero.
func (o *Object) LastApply() (began, ended time.Time) {
	ready := o.Ready()
	switch since := release.ParseTime(ready.LastTransitionTime); {
	case o.HasApplied() && ready.Status == "Unknown": // Ready turns Unknown as a run begins
		return since, time.Time{}
	case o.HasApplied() && len(o.Status.History) == 0:
		return time.Time{}, since
	}
	for _, run := range o.Status.History {
		if end := release.ParseTime(run.End); run.Result != meta.ReconciliationFailedReason && end.After(ended) {
			took, _ := time.ParseDuration(run.Duration)
			began, ended = end.Add(-took), end
		}
	}
	return began, ended
}

// SpecIsApplied reports false if its objects may still come from an earlier spec. Suspending it is an edit too, but changes none of them.
func (o *Object) SpecIsApplied() bool {
	unseen := o.Metadata.Generation - max(o.Status.ObservedGeneration, 1)
	return unseen <= 0 || unseen == 1 && o.Spec.Suspend
}
