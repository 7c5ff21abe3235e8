package simulation

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/test/standin"
)

// patientWait is a --dependency-wait or --revision-wait that no world outlasts.
const patientWait = 24 * time.Hour

// ours are the annotations that the watcher may write.
var ours = []string{release.RequestedAt, release.ForceAt, release.ResetAt, release.StateAnnotation, heldAnnotation, passAnnotation}

// checkWrite judges which annotations a patch changes.
func (w *World) checkWrite(r *helmRelease, next *standin.HelmRelease) {
	onlyRemoves := true
	for _, key := range changedKeys(r.Annotations, next.Annotations) {
		_, stays := next.Annotations[key]
		if onlyRemoves = onlyRemoves && !stays; !slices.Contains(ours, key) && (key != approvedAnnotation || stays) {
			w.violate("%s had an annotation changed that is not ours to write", r.Name)
		}
	}
	// A suspended member keeps its place in its group, so its gate and its state may be written.
	triggers := next.Annotations[release.RequestedAt] != r.Annotations[release.RequestedAt]
	keepsPlace := w.optedIn(r) && r.DeletionTimestamp == nil && (r.group() != "" || w.gated(r.HelmRelease) || r.Annotations[heldAnnotation] != "") && !triggers
	if !w.active(r) && !onlyRemoves && !keepsPlace || w.Settings.DryRun {
		w.violate("%s was written to, although it is suspended, being deleted or not opted in, or this is a dry run", r.Name)
	}
}

func changedKeys(old, next map[string]string) []string {
	keys := slices.Concat(slices.Collect(maps.Keys(old)), slices.Collect(maps.Keys(next)))
	slices.Sort(keys)
	return slices.DeleteFunc(slices.Compact(keys), func(key string) bool { return old[key] == next[key] })
}

// checkPatch judges a patch of the watcher's as it lands.
func (w *World) checkPatch(r *helmRelease, next *standin.HelmRelease, decidedAt time.Duration) {
	w.checkWrite(r, next)
	w.checkGate(r, next)
	token := next.Annotations[release.RequestedAt]
	triggers := token != r.Annotations[release.RequestedAt]
	if triggers {
		w.noteAdmission(r, decidedAt)
	}
	if !triggers {
		return
	}
	r.requests++
	force, carriesForce := next.Annotations[release.ForceAt] == token, w.waitsWith(r, release.ForceAt, r.Status.LastHandledForceAt)
	if reset := next.Annotations[release.ResetAt] == token; reset != w.waitsWith(r, release.ResetAt, r.Status.LastHandledResetAt) {
		w.violate("%s had a reset started or dropped", r.Name)
	}
	switch {
	case isRetry(r, next):
		w.checkRetry(r)
		r.triggers--
	case carriesForce:
		w.checkCarriedForce(r, token, force)
	case force:
		w.checkForce(r)
	}
	r.requested = r.requested || !force || carriesForce
	if r.triggers++; r.triggers > triggersPerCause*r.causes {
		w.violate("%s has had more triggers than its %d edits and mishaps account for", r.Name, r.causes)
	}
	if wanted, _ := w.wanted(r); force {
		r.wasted[wanted.Digest]++
	}
	w.checkFlapping(r)
	w.checkOrder(r, decidedAt)
	w.checkTurn(r, decidedAt)
	w.checkWholeCommit(r, decidedAt)
	w.checkFailedDependency(r, decidedAt)
}

// active reports whether the watcher may write to a release.
func (w *World) active(r *helmRelease) bool {
	return w.optedIn(r) && !r.Spec.Suspend && r.DeletionTimestamp == nil
}

func (w *World) optedIn(r *helmRelease) bool {
	label := r.Labels[release.WatchLabel]
	return label == "enabled" || w.Settings.WatchAllReleases && label != "disabled"
}

func (r *helmRelease) outstanding() bool {
	token := r.Annotations[release.RequestedAt]
	return token != "" && token != r.Status.LastHandledReconcileAt
}

func (r *helmRelease) pending(annotation string) bool {
	return r.outstanding() && r.Annotations[annotation] == r.Annotations[release.RequestedAt]
}

// waitsWith is pending, unless Flux has acted on the annotation and a closed gate only keeps it from answering the request.
func (w *World) waitsWith(r *helmRelease, annotation, handled string) bool {
	closed := w.gateClosed(r.HelmRelease) || w.needsPass(r.HelmRelease) && r.Annotations[heldAnnotation] != ""
	return r.pending(annotation) && (!closed || r.Annotations[annotation] != handled)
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
	failedAndReady := r.forced && r.triedInVain && r.Ready()
	repeat := false
	switch {
	case !w.mayForce(r, true):
		w.violate("%s was forced, although its settings forbid that", r.Name)
	case mayEscalate && r.awaitsEscalation():
		r.harm.escalated = true
	case (swallowed || failedAndReady) && r.repeatable:
		repeat = true
	case mayEscalate && r.requested && r.oldFailure():
		r.requested = false
	case w.paysForForce(r, swallowed), w.stillLacksLookup(r), r.misled(onEveryEdit):
	case r.valueEdits > 0 && r.stalled():
		w.violate("%s was forced from the values that it was rolled back to, by an edit that changed nothing", r.Name)
	default:
		w.violate("%s was forced, and no rule allows it", r.Name)
	}
	r.noteForce(!repeat, w.watcher.watch == nil)
}

// paysForForce uses up an edit that calls for a force.
func (w *World) paysForForce(r *helmRelease, swallowed bool) bool {
	touched := r.stalled() && (!r.rolledBack() || w.behind(r))
	switch {
	case r.valueEdits > 0 && (w.mode(r) == "force" || touched || swallowed): // the last may have been taken for a repeat
		r.valueEdits--
	case r.lookupEdits > 0:
		r.lookupEdits--
	default:
		return false
	}
	return true
}

// stillLacksLookup reports whether the forces for an also-watch edit have come to nothing, and these values have not had their two.
func (w *World) stillLacksLookup(r *helmRelease) bool {
	wanted, _ := w.wanted(r)
	return r.deployed().lookup != wanted.lookup && r.lookupOwed && r.wasted[wanted.Digest] < maxForces
}

// misled reports whether others have made a change look undelivered. A state that is pinned to an old one does so
// to each new process. So does, once, a force whose reply was lost and whose token was replaced before it was seen.
func (r *helmRelease) misled(onEveryEdit bool) bool {
	if r.hiddenForces > 0 && onEveryEdit {
		r.hiddenForces--
		return true
	}
	return r.tampered && r.gapped && r.Annotations[release.AlsoWatchAnnotation] != ""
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
	if failing := r.unhealthy() || readyReason(&r.Status) == "ArtifactFailed"; failing && w.behind(r) { // a fix goes at once
		return
	}
	if r.refusedUpgrade { // Helm has run nothing for the last trigger, which earns one more
		r.refusedUpgrade = false
		return
	}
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
		hasWork := d.outstanding() && !d.finished() && (w.behind(d) || d.pending(release.ForceAt) || !d.Ready()) // a request with the same values does nothing
		if r.dependsOn(d.Name) && d.askedAt > 0 && d.askedAt < decidedAt && hasWork && !slices.Contains(w.dependencies(d), r) {
			w.violate("%s was triggered while its dependency %s had a change to apply", r.Name, d.Name)
		}
	}
}

// checkSettled judges a world that has long been left alone.
func (w *World) checkSettled() {
	w.report(w.owing()...)
	w.checkClaims()
	listed := 0
	for _, name := range w.names() {
		r := w.releases[name]
		if w.listed(r.HelmRelease) {
			listed++
		}
		if w.checkGateLeft(r); w.active(r) && !w.Settings.DryRun && !w.waits(r) {
			w.checkAtRest(r)
		}
	}
	if remembered, _ := w.Engine().Size(); remembered != listed {
		w.violate("the engine remembers %d releases, and there are %d", remembered, listed)
	}
	if unreconciled, _ := w.Engine().Unreconciled(); unreconciled > 0 {
		w.violate("%d releases have not had their first reconcile", unreconciled)
	}
}

// waits reports whether the world gives a release a reason to wait.
func (w *World) waits(r *helmRelease) bool {
	wanted, err := w.wanted(r)
	return err == nil && w.mayWait(r, wanted, r.pendingOf(wanted)) || w.stoppedByDependency(r)
}

func (w *World) checkAtRest(r *helmRelease) {
	if _, err := w.merge(r.HelmRelease); err != nil || w.behind(r) {
		return
	}
	switch state := string(w.States[r.Name]); state {
	case "", "waiting", "throttled", "halted", "requested":
		w.violate("%s has nothing to wait for, and is left in the state %q", r.Name, state)
	case "unconfirmed":
		if !r.tampered && r.unanswered == 0 && r.Ready() && !r.triedInVain {
			w.violate("%s is unconfirmed, although Flux has done all that it was asked", r.Name)
		}
	}
	if r.stalled() && w.mayForce(r, false) && !r.tampered && condition(&r.Status, "Reconciling") == "" {
		if state, _ := release.ParseState(r.Annotations[release.StateAnnotation]); state.Retried(w.view(r.HelmRelease)) < w.retries(r) {
			w.violate("%s is Stalled, and has not had all its retries", r.Name)
		}
	}
}
