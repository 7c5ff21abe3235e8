package release

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// Ready does not tell what Helm has deployed: Flux records a digest before it runs Helm, and
// calls a release Ready again after it has undone a failed force. status.history does tell.

// HelmRecord is what status.history says of the newest revision.
type HelmRecord struct {
	// OfOtherAttempt means that it has other values, or another chart, than Flux last attempted.
	OfOtherAttempt bool
	// HasAttempt means that it has just those. Under preserveValues, neither may be so.
	HasAttempt bool
	// IsRollback means that it repeats an earlier revision, and so has rendered nothing.
	IsRollback bool
	// FailedSince means that an upgrade has failed since it was first deployed.
	FailedSince bool
	// BeganAt is when Helm began it, in Unix seconds.
	BeganAt int64
}

func (o *HelmRelease) readHistory(status *Status) {
	var latest, previous snapshotJSON
	for _, h := range o.Status.History {
		if h.Version > latest.Version {
			latest, previous = h, latest
		} else if h.Version > previous.Version {
			previous = h
		}
	}
	if latest.Version == 0 {
		return
	}
	s, began := &o.Status, ParseTime(latest.LastDeployed)
	// With preserveValues, Helm stores more than it was given.
	otherValues := !o.Spec.Upgrade.PreserveValues && differsInSameAlgorithm(latest.ConfigDigest, s.LastAttemptedConfigDigest)
	otherChart := latest.ChartVersion != "" && s.LastAttemptedRevision != "" && latest.ChartVersion != s.LastAttemptedRevision
	// Older controllers do not name the action. Under remediation, what follows a failed revision is its rollback.
	mayBeRollback := latest.Action == "" && previous.Status == "failed" && o.Spec.Upgrade.failurePolicy(false).Remediates()
	rollback := latest.Action == "rollback" || mayBeRollback && o.repeatsOlderRevision(latest)
	status.Latest = Revision{Number: latest.Version, Deployed: latest.Status == "deployed"}
	status.ChartName = shared(latest.ChartName)
	status.Helm = HelmRecord{
		HasAttempt:     latest.ConfigDigest == s.LastAttemptedConfigDigest && latest.ChartVersion == s.LastAttemptedRevision,
		OfOtherAttempt: otherValues || otherChart, IsRollback: rollback, BeganAt: max(began.Unix(), 0),
		FailedSince: rollback && s.UpgradeFailures > 0 || o.failedWithoutRevision(began),
	}
}

func differsInSameAlgorithm(a, b string) bool {
	algorithm, _, found := strings.Cut(a, ":")
	return found && strings.HasPrefix(b, algorithm+":") && a != b
}

func (o *HelmRelease) repeatsOlderRevision(latest snapshotJSON) bool {
	return slices.ContainsFunc(o.Status.History, func(h snapshotJSON) bool {
		same := h.ConfigDigest == latest.ConfigDigest && h.ChartVersion == latest.ChartVersion
		return same && h.Version < latest.Version-1 && h.Status != "failed"
	})
}

// failedWithoutRevision finds an upgrade that failed before Helm stored anything, as on an error in a template.
// It leaves a count, and a Released condition that is younger than the newest revision's action can account for.
func (o *HelmRelease) failedWithoutRevision(began time.Time) bool {
	s := &o.Status
	if s.Failures <= s.InstallFailures+s.UpgradeFailures || began.IsZero() || o.Condition(TestSuccessCondition).Status == "False" {
		return false
	}
	const rounding = 2 * time.Second
	took, err := time.ParseDuration(s.LastAttemptedReleaseActionDuration)
	return err == nil && ParseTime(o.Condition(ReleasedCondition).LastTransitionTime).After(began.Add(took+rounding))
}

// Undone reports whether the release is Ready though its last upgrade has failed. A force or a
// new post-renderer ends so: the values are those of the old revision, so Flux sees nothing more to do.
func (r *Release) Undone() bool {
	failedWithSameValues := r.Status.Helm.FailedSince && !r.Status.Helm.OfOtherAttempt
	return failedWithSameValues && !r.Failed() && !r.Upgrading()
}

// Upgrading reports whether Helm is at work on the release, which a correction of drift is not.
func (r *Release) Upgrading() bool { return r.Phase() == Running && r.Status.Step != StepOtherAction }

// Deployed reports whether Helm's record shows the spec and the values that Flux last attempted, with no failure since.
func (r *Release) Deployed() bool {
	ofPresentSpec := r.AttemptedSpec() || r.Suspended || r.Status.Latest.Number == 0 // to suspend a release makes a new generation
	return r.LastAttemptDeployed() && ofPresentSpec
}

// LastAttemptDeployed is Deployed for that attempt, even if the spec has changed since.
func (r *Release) LastAttemptDeployed() bool {
	s := &r.Status
	if s.Latest.Number == 0 { // v2beta1 has no history
		return r.Ready() && r.shownPhase() == Idle
	}
	// Ready is Unknown between an upgrade and its tests too.
	finished := !r.Upgrading() && (s.Ready.Status != "Unknown" || s.Step == StepOtherAction)
	failed := s.Helm.FailedSince || s.LastActionFailed || r.Failed()
	return finished && s.runsAttempt() && !failed
}

// RunsSomethingBetter reports whether what Flux last attempted has failed, and an earlier revision runs in its place.
func (r *Release) RunsSomethingBetter() bool {
	return r.Status.Latest.Deployed && r.Status.Helm.OfOtherAttempt && r.Failed()
}

// NeverAttempted reports whether the release has yet to begin its first install.
func (r *Release) NeverAttempted() bool {
	blank := r.Status.hasNoRecord() && r.Status.AttemptedChart == "" && !r.Status.Ready.True()
	return blank && !r.Restored()
}

// AttemptedGeneration returns the generation that Flux last attempted. v2beta1 records only the one that it has observed.
func (r *Release) AttemptedGeneration() int64 {
	return cmp.Or(r.Status.AttemptedGeneration, r.Status.ObservedGeneration)
}

// AttemptedSpec reports whether that is the present one.
func (r *Release) AttemptedSpec() bool { return r.AttemptedGeneration() == r.Generation }

// Wrote reports whether a key was last written by the release's own chart.
func (r *Release) Wrote(key source.Reading) bool {
	last, s := &key.Last, &r.Status
	if last.Writer != source.HelmWriter {
		return false
	}
	if last.RenderedBy != nil {
		return *last.RenderedBy == r.Key
	}
	// What a hook makes may have no labels, and then only the time tells.
	inRunningAction := r.Upgrading() && !last.WrittenAt.Before(s.Reconciling.Since)
	inLastAction := s.Helm.BeganAt > 0 && last.WrittenAt.Unix() >= s.Helm.BeganAt && !last.WrittenAt.After(s.Ready.Since)
	return inRunningAction || inLastAction
}
