package diagnose

import (
	"fmt"
	"strings"
	"time"

	"github.com/fluxcd/pkg/apis/meta"

	"github.com/values-watcher/values-watcher/internal/command/assess"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

const driftedCondition = "Drifted"

const (
	// manyFailures is when a release that Flux keeps retrying counts as stuck.
	manyFailures = 5
	// patchGap covers the moment between helm-controller's writing the conditions and the rest of a status.
	patchGap = 5 * time.Second
)

func checkStalled(s *subject) {
	status := &s.Rel.Status
	moving := s.Rel.Outstanding() || s.GenerationUnseen()
	if status.Stalled.True() && status.Ready.Status == "Unknown" {
		s.add(Finding{
			Code: StalledInProgress, Stuck: !moving, Summary: `Ready says "reconciliation in progress", but the release is Stalled`,
			Detail: "Flux has stopped (" + text.Name(status.Stalled.Reason) + ") without updating Ready, " +
				"as it does when an earlier error has cleared and the failure stands. Waiting will not help.",
		})
	}
	if !assess.OutOfRetries(s.Object, s.Rel) || s.Comparison == values.Different || s.found(SourceMissing, ValuesInvalid, UninstallUnfinished) {
		return
	}
	failure := s.LastFailure()
	f := Finding{
		Code: RetriesExhausted, Stuck: !s.Rel.ForcePending() && !s.Rel.ResetPending() && !s.GenerationUnseen(),
		Summary: fmt.Sprintf("out of retries%s after %s", s.lasting(status.Stalled.Since), text.Name(failure.Reason)),
		Detail: "Flux has attempted the current values and will not try them again. " +
			"Correct the values or the chart; if the cause lay elsewhere and is gone, force one more attempt.",
	}
	if s.Comparison != values.Equal {
		f.Detail = "Flux will not try again by itself. If the values have changed since, which could not be checked, " +
			"a plain request is enough; if not, force one more attempt."
		f.Commands = []string{s.reconcile()}
	}
	if s.Rel.Canceled() {
		f.Detail += " The last action was cancelled by a new reconcile, so the values may well be sound."
	}
	if blamesCRD(s, failure) {
		f.Detail, f.Commands = "Flux will not try again by itself.", nil
	} else {
		s.offerForce(&f)
	}
	if status.Stalled.Reason == release.ReasonMissingRollbackTarget {
		f.Detail += " It could not roll back, because it found no earlier good revision of its own."
	}
	explainFailure(s, &f, failure)
	s.add(f)
}

func checkStaleStatus(s *subject) {
	rel := s.Rel
	switch {
	case rel.Version == release.V2beta1: // it has no history, and no Reconciling to tell a retry by
	case rel.Status.Ready.True() && len(s.Object.Status.History) == 0:
		s.add(Finding{
			Code: StaleStatus, Stuck: rel.Status.AttemptedDigest == "" || s.longerThan(rel.Status.Ready.Since, patchGap),
			Summary: "Ready, but with no history, as an older helm-controller leaves a status",
			Detail: "A current controller records each revision, so Ready says nothing about the release now. " +
				"A reconcile rewrites the status, and may run a Helm upgrade to take the release over.",
			Commands: []string{s.reconcile()},
		})
	case rel.Status.Ready.Status == "Unknown" && !rel.Status.Reconciling.True() && !rel.Status.Stalled.True():
		f := Finding{
			Code: StaleStatus, Stuck: !rel.ForcePending(), Summary: "Ready says that Flux is at work, but it is neither Reconciling nor Stalled",
			Detail: "The status was left half written, and an ordinary reconcile does not mend it. A forced upgrade does.",
		}
		s.offerForce(&f)
		s.add(f)
	case rel.StaleFailure() && s.Comparison != values.Different && !s.found(SourceMissing, ValuesInvalid):
		f := Finding{
			Code: StaleStatus, Stuck: !rel.ForcePending(), Summary: "Ready says UpgradeFailed, but Flux has nothing left to do",
			Detail: "Before helm-controller 1.5 the failure stays when values that broke a template are reverted. Only a forced upgrade clears it.",
		}
		s.offerForce(&f)
		s.add(f)
	}
}

func checkDrift(s *subject) {
	reconciling, drifted := s.Object.Condition(meta.ReconcilingCondition), s.Object.Condition(driftedCondition)
	// "Running 'correct cluster drift' action", or "correcting cluster drift".
	correcting := s.Ready().Status != "False" && strings.Contains(reconciling.Message+s.Ready().Message, " cluster drift")
	// Flux retries only if the drift is still there after the correction. helm-controller 0.37 stays Ready meanwhile.
	retrying := reconciling.Reason == meta.ProgressingWithRetryReason
	f := Finding{Code: Drifting}
	mode, retryingWhileReady := s.Object.Spec.DriftDetection.Mode, retrying && s.Rel.Status.Ready.True()
	switch {
	case mode == "enabled" && (correcting || retryingWhileReady):
		f.Stuck = retrying || s.longerThan(s.Rel.Status.Reconciling.Since, patience)
		f.Summary = "Flux is correcting drift"
		if f.Stuck {
			f.Summary = "drift correction keeps the release reconciling"
		}
		f.Detail = "If this lasts, another controller or a webhook is undoing the correction, or the correction fails. " +
			"The events name the objects. Stop the other writer, or list its fields under spec.driftDetection.ignore."
	case mode == "warn" && drifted.Status == "True":
		f.Summary = "the cluster has drifted from the release, and Flux only warns"
		f.Detail = "With spec.driftDetection.mode set to warn, Flux corrects nothing, and drops a force while the drift lasts."
	default:
		return
	}
	f.Commands = []string{s.events()}
	if drifted.Status == "True" {
		s.quote(&f, drifted)
	}
	s.add(f)
}

// standingFailure returns the failure that the release is in. While Flux tries the same
// values again, Ready says only that, and the judgement must not change with each attempt.
func standingFailure(s *subject) (failure release.WrittenCondition, found bool) {
	status, failure := &s.Rel.Status, s.Ready()
	failedWithThese := status.LastActionFailed && s.Rel.Failed() && s.Comparison != values.Different
	retrying := failure.Status == "Unknown" && failedWithThese
	if failure.Status != "False" && !status.Stalled.True() && !retrying {
		return failure, false
	}
	if failure.Status != "False" || s.Object.Condition(assess.RemediatedCondition).Reason == failure.Reason || s.LastFailure().Reason == failure.Reason {
		failure = s.LastFailure()
	}
	return failure, true
}

// checkNotReady reports a failure that no other finding accounts for.
func checkNotReady(s *subject) {
	status := &s.Rel.Status
	failure, found := standingFailure(s)
	explained := waitsForChart(s) && s.found(ChartUnavailable) || s.found(UninstallUnfinished, SourceMissing, ValuesInvalid, RetriesExhausted, StaleStatus)
	hasOwnCheck := s.Rel.OutOfRetries() || status.Ready.Reason == release.ReasonDependencyNotReady || status.Ready.Reason == release.ReasonValuesError
	if !found || explained || hasOwnCheck {
		return
	}
	since := release.ParseTime(failure.LastTransitionTime)
	f := Finding{
		Code: NotReady, Summary: fmt.Sprintf("not Ready%s: %s", s.lasting(since), text.Name(failure.Reason)),
		Detail: "Flux tries again by itself.",
		Stuck:  status.Stalled.True() || s.longerThan(since, max(2*s.Rel.Timeout, patience)),
	}
	tooMany := int64(manyFailures)
	if s.Rel.Install.RetryOnFailure || s.Rel.Upgrade.RetryOnFailure { // its attempts are minutes apart
		tooMany = 2
	}
	switch {
	case status.Stalled.True():
		f.Detail = "The release is Stalled: Flux will not try again until its spec changes or a reconcile is requested."
	case status.Failures >= tooMany && s.Comparison != values.Different:
		f.Stuck, f.Detail = true, fmt.Sprintf("Flux keeps trying, and has failed %d times.", status.Failures)
	}
	if s.NeverReachedHelm() {
		f.Detail += " Its status shows the current values as attempted, but its history has no revision with them."
	}
	if failure.Reason == release.ReasonSourceNotReady || failure.Reason == meta.ArtifactFailedReason {
		f.Commands = []string{s.Command("flux", "get", "sources", "all", "-A", "--status-selector", "ready=false")}
	}
	explainFailure(s, &f, failure)
	s.add(f)
}
