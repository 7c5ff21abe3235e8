package simulation

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide/hold"
	"github.com/values-watcher/values-watcher/internal/decide/tally"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/test/standin"
)

// patientWait is a --dependency-wait or --revision-wait that no world outlasts.
const patientWait = 24 * time.Hour

// checkPatch judges a patch of the watcher's as it lands.
func (w *World) checkPatch(r *helmRelease, next *standin.HelmRelease, decidedAt time.Duration) {
	if !w.active(r) && !w.onlyOpensGate(r, next) || w.Settings.DryRun {
		w.violate("%s was written to, although it is suspended, being deleted or not opted in, or this is a dry run", r.Name)
	}
	foreign := func(annotations map[string]string) map[string]string {
		annotations = maps.Clone(annotations)
		for _, key := range []string{release.RequestedAt, release.ForceAt, release.ResetAt, release.StateAnnotation, release.HeldAnnotation} {
			delete(annotations, key)
		}
		return annotations
	}
	if !maps.Equal(foreign(r.Annotations), foreign(next.Annotations)) {
		w.violate("%s had an annotation changed that is not ours to write", r.Name)
	}
	w.checkGate(r, next)
	token := next.Annotations[release.RequestedAt]
	if token == r.Annotations[release.RequestedAt] {
		return
	}
	force := next.Annotations[release.ForceAt] == token
	if reset := next.Annotations[release.ResetAt] == token; reset != r.pending(release.ResetAt) {
		w.violate("%s had a reset started or dropped", r.Name)
	}
	switch {
	case isRetry(r, next):
		w.checkRetry(r)
		r.triggers--
	case r.pending(release.ForceAt):
		w.checkCarriedForce(r, token, force)
	case force:
		w.checkForce(r)
	}
	r.requested = r.requested || !force || r.pending(release.ForceAt)
	if r.triggers++; r.triggers > triggersPerCause*r.causes {
		w.violate("%s has had more triggers than its %d edits and mishaps account for", r.Name, r.causes)
	}
	w.checkFlapping(r)
	w.checkOrder(r, decidedAt)
	w.checkTurn(r, decidedAt)
	w.checkWholeCommit(r, decidedAt)
	w.checkFailedDependency(r, decidedAt)
}

// active reports whether the watcher may write to a release.
func (w *World) active(r *helmRelease) bool {
	label := r.Labels[release.WatchLabel]
	return (label == "enabled" || w.Settings.WatchAllReleases && label != "disabled") && !r.Spec.Suspend && r.DeletionTimestamp == nil
}

func (r *helmRelease) outstanding() bool {
	token := r.Annotations[release.RequestedAt]
	return token != "" && token != r.Status.LastHandledReconcileAt
}

func (r *helmRelease) pending(annotation string) bool {
	return r.outstanding() && r.Annotations[annotation] == r.Annotations[release.RequestedAt]
}

func (r *helmRelease) stalled() bool { return condition(&r.Status, "Stalled") == "True" }

func (r *helmRelease) oldFailure() bool {
	return !r.stalled() && readyReason(&r.Status) == "UpgradeFailed"
}

// mayForce reports whether the release's settings allow a force, for an edit or of our own accord.
func (w *World) mayForce(r *helmRelease, forEdit bool) bool {
	mode := w.mode(r)
	policy := r.Spec.Upgrade.Remediation
	uninstalls := policy.Strategy == "uninstall" && (policy.Retries != 0 || isTrue(policy.RemediateLastFailure)) && r.Spec.Upgrade.Strategy.Name == ""
	return w.Flux.Version != release.V2beta1 && mode != "request" && (!uninstalls || forEdit && mode == "force")
}

func (w *World) mode(r *helmRelease) string {
	return cmp.Or(r.Annotations[release.TriggerAnnotation], w.Settings.Trigger.String())
}

func (w *World) checkCarriedForce(r *helmRelease, token string, force bool) {
	if !force {
		w.violate("%s had an outstanding force dropped", r.Name)
	}
	if r.usersForce == r.Annotations[release.ForceAt] {
		if r.usersForce = token; r.usersForceRan || r.flux.running && r.Status.LastHandledForceAt == r.Annotations[release.ForceAt] {
			w.violate("%s had a user's force copied while Flux was acting on it", r.Name)
		}
	}
	r.noteForce(true, r.blind) // the patch may stand for a force of ours as well
}

// checkForce looks for a rule that allows a force, cheapest first.
func (w *World) checkForce(r *helmRelease) {
	idle := !r.outstanding() && condition(&r.Status, "Reconciling") == ""
	onEveryEdit := w.mode(r) == "force"
	mayEscalate, swallowed := idle && w.mayForce(r, false), idle && r.forceUnanswered()
	repeat := false
	switch {
	case !w.mayForce(r, true):
		w.violate("%s was forced, although its settings forbid that", r.Name)
	case mayEscalate && r.awaitsEscalation():
		r.harm.escalated = true
	case swallowed && r.repeatable:
		repeat = true
	case mayEscalate && r.requested && r.oldFailure():
		r.requested = false
	case r.valueEdits > 0 && (onEveryEdit || r.stalled() || swallowed): // the last may have been taken for a repeat
		r.valueEdits--
	case r.lookupEdits > 0:
		r.lookupEdits--
	case !r.misled(onEveryEdit):
		w.violate("%s was forced, and no rule allows it", r.Name)
	}
	r.noteForce(!repeat, w.watcher.watch == nil)
}

// misled reports whether others have made a change look undelivered. A state that is pinned to an old one does so to each
// new process. So does a force whose reply was lost, and whose token was replaced before the watcher could see it.
func (r *helmRelease) misled(onEveryEdit bool) bool {
	return r.tampered && r.gapped && r.Annotations[release.AlsoWatchAnnotation] != "" || r.overwritten && r.blind && onEveryEdit
}

// awaitsEscalation reports whether a cancelled action has left the release Stalled, and it has not had its force.
func (r *helmRelease) awaitsEscalation() bool {
	return r.stalled() && readyReason(&r.Status) == "HealthCheckCanceled" && (!r.harm.escalated || r.gapped)
}

func (r *helmRelease) forceUnanswered() bool { return r.forced && (r.unanswered > 0 || r.blind) }

func (r *helmRelease) noteForce(repeatable, cutOff bool) {
	r.forced, r.repeatable, r.blind = true, repeatable, cutOff
	r.unanswered++
}

func isRetry(r *helmRelease, next *standin.HelmRelease) bool {
	state, _ := release.ParseState(next.Annotations[release.StateAnnotation])
	return state.Retry.Count > 0 && state.Retry.Last.Equal(release.ParseTime(next.Annotations[release.RequestedAt])) && !r.outstanding()
}

func (w *World) retries(r *helmRelease) int {
	if n, err := strconv.Atoi(r.Annotations[release.RetriesAnnotation]); err == nil {
		return n
	}
	return w.Settings.StalledRetries
}

func (w *World) checkRetry(r *helmRelease) {
	forgot := r.tampered && r.gapped
	switch {
	case !w.mayForce(r, false) || !r.stalled():
		w.violate("%s was retried, although it is not Stalled or may not be forced", r.Name)
	case r.retried >= w.retries(r) && !forgot:
		w.violate("%s was retried more than %d times", r.Name, w.retries(r))
	case w.elapsed < r.retryFrom+w.Settings.StalledRetryInterval<<r.retried && !forgot && (r.retried > 0 || !r.gapped):
		w.violate("%s had retry %d too early", r.Name, r.retried+1)
	}
	r.retried, r.retryFrom = r.retried+1, w.elapsed-w.Weather.Request
	r.causes++ // Flux may swallow it
	r.noteForce(true, w.watcher.watch == nil)
}

func (w *World) checkFlapping(r *helmRelease) {
	s := &w.Settings
	r.landedAt = append(r.landedAt, w.elapsed)
	for i, at := range r.landedAt {
		// One more for the time that a patch is under way.
		if s.FlapInterval > 0 && len(r.landedAt)-i > max(s.FlapBurst, 1)+int((w.elapsed-at)/s.FlapInterval)+1 {
			w.violate("%s was triggered faster than the limit on flapping", r.Name)
		}
	}
}

func (w *World) checkOrder(r *helmRelease, decidedAt time.Duration) {
	if r.askedAt = w.elapsed; readyReason(&r.Status) == "DependencyNotReady" {
		r.askedAt = 0 // a request to look at its dependencies again is no change of its own
	}
	if w.Settings.DependencyWait != patientWait || w.removed {
		return
	}
	for _, d := range w.dependencies(r) {
		if r.dependsOn(d.Name) && d.askedAt > 0 && d.askedAt < decidedAt && d.outstanding() && !slices.Contains(w.dependencies(d), r) {
			w.violate("%s was triggered while its dependency %s had a change to apply", r.Name, d.Name)
		}
	}
}

// checkSettled judges a world that has long been left alone.
func (w *World) checkSettled() {
	listed := 0
	for _, name := range w.names() {
		r := w.releases[name]
		if w.listed(r.HelmRelease) {
			listed++
		}
		w.checkGateLeft(r)
		if !w.active(r) || w.Settings.DryRun || w.heldBack(r) {
			continue
		}
		state := w.States[name]
		fluxWaits := state == tally.StateRequested && readyReason(&r.Status) == "DependencyNotReady" // so our trigger has no outcome yet
		if !fluxWaits && slices.Contains([]tally.State{"", tally.StateWaiting, tally.StateThrottled, tally.StateHalted, tally.StateRequested}, state) {
			w.violate("%s is left in the state %q", name, state)
		}
		if values, err := w.merge(r.HelmRelease); err == nil && readyReason(&r.Status) != "DependencyNotReady" {
			w.checkDelivered(r, values)
		}
	}
	if remembered, _ := w.Engine().Size(); remembered != listed {
		w.violate("the engine remembers %d releases, and there are %d", remembered, listed)
	}
	if unreconciled, _ := w.Engine().Unreconciled(); unreconciled > 0 {
		w.violate("%d releases have not had their first reconcile", unreconciled)
	}
}

// heldBack reports whether a release may rightly still be waiting for a dependency to come right.
func (w *World) heldBack(r *helmRelease) bool {
	return w.heldByGroup(r) || w.Settings.DependencyWait > 0 && slices.ContainsFunc(w.dependencies(r), func(d *helmRelease) bool {
		if w.heldByGroup(d) || d.group() != "" && w.Holds[d.Name] == hold.FailedDependency && w.waitsForTrouble(d, nil) {
			return true
		}
		if !d.Ready() && d.attempts > 0 && w.Holds[r.Name] == hold.FailedDependency && r.sharesWith(d) {
			return true
		}
		_, err := w.merge(d.HelmRelease)
		return w.Settings.DependencyWait == patientWait && w.active(d) && (err != nil || !d.Ready() || w.States[d.Name] == tally.StateUnconfirmed)
	})
}

func (w *World) checkDelivered(r *helmRelease, values standin.Values) {
	if values.Digest != r.Status.LastAttemptedConfigDigest && (w.States[r.Name] != tally.StateUnconfirmed || !r.tampered) {
		w.violate("%s has not had its final values attempted", r.Name)
	}
	if w.States[r.Name] == tally.StateUnconfirmed && !r.tampered && r.unanswered == 0 && r.Ready() {
		w.violate("%s is unconfirmed, although Flux has done all that it was asked", r.Name)
	}
	if r.tampered || condition(&r.Status, "Reconciling") != "" {
		return
	}
	// A force that Flux swallows twice is given up, and so is one that it swallows out of our sight.
	givenUp := r.unanswered > 1 || r.unanswered == 1 && r.blind
	if r.lookupOwed && w.mayForce(r, true) && !givenUp {
		w.violate("%s has not been rendered with the final content of its also-watch source", r.Name)
	}
	state, _ := release.ParseState(r.Annotations[release.StateAnnotation])
	if r.stalled() && w.mayForce(r, false) && state.Retried(w.view(r.HelmRelease)) < w.retries(r) {
		w.violate("%s is Stalled, and has not had all its retries", r.Name)
	}
}
