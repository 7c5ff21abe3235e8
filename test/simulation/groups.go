package simulation

import (
	"maps"
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide/hold"
	"github.com/values-watcher/values-watcher/internal/decide/tally"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/test/standin"
)

// This file checks staged rollouts: the limit holds, nothing passes a halt, and no gate is left closed.

func (r *helmRelease) group() string { return r.Annotations[release.RolloutAnnotation] }

func (r *helmRelease) held() bool { return r.Annotations[release.HeldAnnotation] != "" }

func (r *helmRelease) gated() bool {
	return slices.ContainsFunc(r.Spec.DependsOn, func(d standin.Dependency) bool { return d.ReadyExpr != "" })
}

// fellows returns the other members of a release's group that the watcher may write to.
func (w *World) fellows(r *helmRelease) (fellows []*helmRelease) {
	for _, name := range w.names() {
		if other := w.releases[name]; other != r && r.group() != "" && other.group() == r.group() && w.active(other) {
			fellows = append(fellows, other)
		}
	}
	return fellows
}

// behind reports whether a release has values that merge, and that Flux has not attempted.
func (w *World) behind(r *helmRelease) bool {
	values, err := w.merge(r.HelmRelease)
	return err == nil && r.Status.LastAttemptedConfigDigest != "" && values.Digest != r.Status.LastAttemptedConfigDigest
}

// checkTurn judges a trigger that brings a member new values.
func (w *World) checkTurn(r *helmRelease, decidedAt time.Duration) {
	if r.staged = r.group() != "" && w.behind(r) && w.hasRead(r, decidedAt); !r.staged {
		return
	}
	underWay := 0
	for _, other := range w.fellows(r) {
		running := condition(&other.Status, "Ready") == "Unknown" && !other.stalled() && other.Status.Failures == 0
		if other.staged && other.outstanding() && (running || w.behind(other)) && !other.edited {
			underWay++
		}
		values, err := w.merge(other.HelmRelease)
		failed := err == nil && other.stalled() && values.Digest == other.Status.LastAttemptedConfigDigest
		if failed && w.hasKnown(other, decidedAt) && r.Ready() {
			w.violate("%s was triggered although %s has halted its group", r.Name, other.Name)
		}
	}
	if r.edited = false; underWay >= w.Settings.RolloutParallel {
		w.violate("%s was triggered while %d members of its group were under way", r.Name, underWay)
	}
}

func (w *World) checkGate(r *helmRelease, next *standin.HelmRelease) {
	closes := !r.held() && next.Annotations[release.HeldAnnotation] != ""
	triggers := next.Annotations[release.RequestedAt] != r.Annotations[release.RequestedAt]
	if closes && (!r.gated() || r.group() == "") || triggers && next.Annotations[release.HeldAnnotation] != "" {
		w.violate("%s was held without a gate or a group, or triggered and left held", r.Name)
	}
}

func (w *World) onlyOpensGate(r *helmRelease, next *standin.HelmRelease) bool {
	opened := maps.Clone(r.Annotations)
	delete(opened, release.HeldAnnotation)
	return maps.Equal(opened, next.Annotations)
}

func (w *World) checkGateLeft(r *helmRelease) {
	if r.held() && !w.Settings.DryRun && r.DeletionTimestamp == nil && (!w.active(r) || !w.heldBack(r)) {
		w.violate("%s is left with its gate closed", r.Name)
	}
}

// heldByGroup reports whether a member of a settled world may rightly still be waiting.
func (w *World) heldByGroup(r *helmRelease) bool {
	return (w.Holds[r.Name] == hold.Halted || w.Holds[r.Name] == hold.Turn) && w.waitsForTrouble(r, nil)
}

// waitsForTrouble reports whether a release can be waiting, through groups and dependencies, for one that cannot come right by itself.
func (w *World) waitsForTrouble(r *helmRelease, seen []*helmRelease) bool {
	return slices.ContainsFunc(slices.Concat(w.fellows(r), w.dependencies(r), w.missingDependencies(r)), func(other *helmRelease) bool {
		if other == nil {
			return true
		}
		_, err := w.merge(other.HelmRelease)
		failed := condition(&other.Status, "Released") == "False" || other.stalled()
		inTrouble := err != nil || !other.Ready() && (failed && !w.behind(other) || !w.active(other) || readyReason(&other.Status) != "DependencyNotReady")
		return inTrouble || w.States[other.Name] == tally.StateUnconfirmed || !slices.Contains(seen, other) && w.waitsForTrouble(other, append(seen, r, other))
	})
}

// missingDependencies has a nil for each dependency that does not exist.
func (w *World) missingDependencies(r *helmRelease) (missing []*helmRelease) {
	for _, ref := range r.Spec.DependsOn {
		if w.releases[ref.Name] == nil {
			missing = append(missing, nil)
		}
	}
	return missing
}
