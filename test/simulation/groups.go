package simulation

import (
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/test/standin"
)

// This file checks staged rollouts: the limit holds, nothing passes a halt, and no gate is left closed.

func (r *helmRelease) group() string { return r.Annotations[release.RolloutAnnotation] }

// finished reports whether Flux has said that an action has succeeded, and has only the rest of the status to write.
func (r *helmRelease) finished() bool {
	return r.reconcile != nil && r.reconcile.model.Attempted && condition(&r.Status, "Ready") == "True"
}

// fellows returns the other members of a release's group that the watcher may write to.
func (w *World) fellows(r *helmRelease) []*helmRelease {
	return slices.DeleteFunc(w.members(r), func(other *helmRelease) bool { return !w.active(other) })
}

// behind reports whether a release has values that merge, and that Flux has not attempted.
func (w *World) behind(r *helmRelease) bool {
	values, err := w.merge(r.HelmRelease)
	return err == nil && r.Status.LastAttemptedConfigDigest != "" && values.Digest != r.Status.LastAttemptedConfigDigest
}

// checkTurn judges a trigger that brings a member new values. A fix, a revert and an approved change wait for no turn.
func (w *World) checkTurn(r *helmRelease, decidedAt time.Duration) {
	wanted, _ := w.wanted(r)
	outOfTurn := r.unhealthy() || r.ranWell[wanted.Digest] || r.approved.Digest == wanted.Digest
	if r.staged = r.group() != "" && w.behind(r) && w.hasRead(r, decidedAt) && !outOfTurn; !r.staged {
		return
	}
	underWay := 0
	for _, other := range w.fellows(r) {
		if w.underWay(other) {
			underWay++
		}
		if w.failedWithShared(other, r) && w.hasKnown(other, decidedAt) && r.Ready() && !w.Settings.DryRun {
			w.violate("%s was triggered although %s has failed with the same change", r.Name, other.Name)
		}
	}
	if r.edited = false; underWay >= w.Settings.RolloutParallel {
		w.violate("%s was triggered while %d members of its group were under way", r.Name, underWay)
	}
}

// underWay reports whether a member takes up a place with a trigger of ours.
func (w *World) underWay(r *helmRelease) bool {
	running := condition(&r.Status, "Ready") == "Unknown" && !r.stalled() && r.Status.Failures == 0
	return r.staged && r.outstanding() && !w.gateClosed(r.HelmRelease) && (running || w.behind(r)) && !r.finished() && !r.edited
}

// failedWithShared reports whether a release that once ran well is Stalled on a bad value that another is yet to get.
func (w *World) failedWithShared(failed, next *helmRelease) bool {
	theirs, err := w.wanted(failed)
	ours, _ := w.wanted(next)
	if err != nil || !failed.stalled() || theirs.Digest != failed.Status.LastAttemptedConfigDigest || failed.deployed().Digest == "" {
		return false
	}
	return slices.ContainsFunc([]change{{"fail", "true"}, {"rollout", "never"}}, func(c change) bool {
		return theirs.has(c) && ours.has(c) && !failed.deployed().has(c) && !next.tried.has(c)
	})
}

func (w *World) checkGate(r *helmRelease, next *standin.HelmRelease) {
	closes := r.Annotations[heldAnnotation] == "" && next.Annotations[heldAnnotation] != ""
	if closes && r.group() == "" && !w.gated(next) && w.calendarAt == 0 {
		w.violate("%s was held without a group, a window or a freeze", r.Name)
	}
	if next.Annotations[release.RequestedAt] != r.Annotations[release.RequestedAt] && w.gateClosed(next) {
		w.violate("%s was triggered and left with its gate closed", r.Name)
	}
}

// checkGateLeft judges a release at rest. A gate may stay closed only on a change, since Flux applies nothing behind it.
func (w *World) checkGateLeft(r *helmRelease) {
	if !w.gateClosed(r.HelmRelease) || w.Settings.DryRun || r.DeletionTimestamp != nil || r.Spec.Suspend && w.optedIn(r) {
		return
	}
	wanted, err := w.wanted(r)
	unchanged := err == nil && len(r.pendingOf(wanted)) == 0 && r.Generation == r.Status.LastAttemptedGeneration && !w.lacksChart(r)
	if !w.optedIn(r) || r.group() == "" || unchanged {
		w.violate("%s is left with its gate closed on nothing", r.Name)
	}
}

// lacksChart reports whether the gate is what keeps a release from the present chart.
func (w *World) lacksChart(r *helmRelease) bool {
	return w.needsPass(r.HelmRelease) && revisionOf(&r.Status) > 0 && r.Status.LastAttemptedRevision != w.chartVersion()
}
