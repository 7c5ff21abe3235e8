package release

import (
	"fmt"
	"slices"
	"time"
)

// Reasons that helm-controller gives for its conditions.
const (
	ReasonRetriesExceeded       = "RetriesExceeded"
	ReasonMissingRollbackTarget = "MissingRollbackTarget"
	ReasonValuesError           = "ValuesError"
	ReasonUpgradeFailed         = "UpgradeFailed"
	ReasonDependencyNotReady    = "DependencyNotReady"
	ReasonSourceNotReady        = "SourceNotReady"
	ReasonInstallFailed         = "InstallFailed"
	ReasonTestFailed            = "TestFailed"
	ReasonUninstallFailed       = "UninstallFailed"
	ReasonHealthCheckCanceled   = "HealthCheckCanceled"

	reasonRolledBack           = "RollbackSucceeded"
	reasonRollbackFailed       = "RollbackFailed"
	reasonProgressingWithRetry = "ProgressingWithRetry"
)

// helm-controller's own conditions.
const (
	ReleasedCondition    = "Released"
	TestSuccessCondition = "TestSuccess"
)

// Status is what we read of helm-controller's status. It is comparable.
type Status struct {
	ObservedGeneration  int64
	AttemptedGeneration int64
	// AttemptedDigest is the digest of the merged values that Flux last tried.
	AttemptedDigest string
	// AttemptedChart is the chart revision that Flux last tried.
	AttemptedChart string
	// ChartRevision is that as the gate knows it: the digest of the chart's artifact, or else its version. ChartName is that of Helm's newest revision.
	ChartRevision, ChartName string
	Handled                  Tokens

	Ready, Stalled, Reconciling Condition

	Failures, InstallFailures, UpgradeFailures int64
	Latest                                     Revision
	Helm                                       HelmRecord

	// Step is what Flux last said that it was doing, and LastAction its last install or upgrade.
	Step, LastAction Step
	// AnnouncesUpgrade means that Ready says that an upgrade is running.
	AnnouncesUpgrade bool
	// LastActionFailed means that the last install, upgrade or test to end has failed.
	LastActionFailed bool
	// TimesActions means that the status has a field that helm-controller writes from 1.4 on.
	TimesActions bool
}

// actionFailures returns the count that Flux compares with the retries of its last action.
func (s *Status) actionFailures() int64 {
	if s.LastAction == StepInstall {
		return s.InstallFailures
	}
	return s.UpgradeFailures
}

// runsAttempt reports whether Helm has deployed the chart and the values that Flux last attempted.
func (s *Status) runsAttempt() bool { return s.Latest.Deployed && !s.Helm.OfOtherAttempt }

// hasNoRecord reports whether the status has neither attempted values nor a Helm revision.
func (s *Status) hasNoRecord() bool { return s.AttemptedDigest == "" && s.Latest.Number == 0 }

// Remediating reports whether the status is that of a rollback or an uninstall, running or just ended.
func (s *Status) Remediating() bool {
	justEnded := !s.Step.IsAction() && slices.Contains(remediationResults, s.Ready.Reason)
	return s.Step == StepRollback || s.Step == StepUninstall || justEnded
}

// Condition is a status condition without its message, which may quote a Secret.
type Condition struct {
	Status string // "True", "False", "Unknown", or "" when there is none
	Reason string
	Since  time.Time
}

// True reports whether the condition holds.
func (c Condition) True() bool { return c.Status == "True" }

// FalseBecause reports whether the condition is False for this reason.
func (c Condition) FalseBecause(reason string) bool { return c.Status == "False" && c.Reason == reason }

// Revision is the newest Helm revision in the status. Number is 0 when there is none.
type Revision struct {
	Number   int
	Deployed bool
}

// Ready reports whether the release is Ready in the way that dependsOn demands.
func (r *Release) Ready() bool {
	return r.Status.Ready.True() && r.Status.ObservedGeneration == r.Generation
}

// OutOfRetries reports whether the status says that the retries have run out,
// whatever Ready says. Unlike the phase Exhausted, it holds while a request is queued.
func (r *Release) OutOfRetries() bool {
	stalled := r.Status.Stalled
	return stalled.True() && (stalled.Reason == ReasonRetriesExceeded || stalled.Reason == ReasonMissingRollbackTarget)
}

// Unanswered reports whether the last request has yet to be recorded as handled.
func (r *Release) Unanswered() bool {
	return r.Tokens.Requested != "" && r.Tokens.Requested != r.Status.Handled.Requested
}

// Outstanding reports whether helm-controller has yet to finish a requested reconcile, and is free to.
func (r *Release) Outstanding() bool { return r.Unanswered() && !r.GateClosed() }

// ForcePending reports whether a force is attached to the outstanding request.
// Flux honours forceAt only while it equals requestedAt.
func (r *Release) ForcePending() bool { return r.Outstanding() && r.Tokens.Force == r.Tokens.Requested }

// ResetPending is ForcePending for resetAt.
func (r *Release) ResetPending() bool { return r.Outstanding() && r.Tokens.Reset == r.Tokens.Requested }

// Attached reports whether a force and a reset would be lost with the next requestedAt. They may have waited at the gate for long.
func (r *Release) Attached() (force, reset bool) {
	waits := func(token, handled string) bool {
		return r.Unanswered() && token == r.Tokens.Requested && token != handled
	}
	return r.ForcePending() || waits(r.Tokens.Force, r.Status.Handled.Force), r.ResetPending() || waits(r.Tokens.Reset, r.Status.Handled.Reset)
}

// PendingInHand reports whether helm-controller may already be acting on a
// pending force or reset. Moving that to a new token would run it twice.
func (r *Release) PendingInHand() bool {
	busy, handled := r.Status.Reconciling.True() && !r.UpgradeRefused(), r.Status.Handled
	force := r.ForcePending() && (busy || handled.Force == r.Tokens.Force)
	reset := r.ResetPending() && (busy || handled.Reset == r.Tokens.Reset)
	return force || reset
}

// StaleFailure reports whether the release says UpgradeFailed although its
// newest revision is deployed and Flux has stopped work. Before
// helm-controller 1.5, reverting values that broke a template ends this way,
// and only a force clears it.
func (r *Release) StaleFailure() bool {
	s := &r.Status
	stopped := !s.Stalled.True() && !s.Reconciling.True()
	deployed := s.Latest.Deployed || s.Latest.Number == 0
	return s.Ready.FalseBecause(ReasonUpgradeFailed) && stopped && deployed
}

// Canceled reports whether the release is out of retries only because something queued it during an action.
func (r *Release) Canceled() bool {
	return r.OutOfRetries() && r.Status.Ready.Reason == ReasonHealthCheckCanceled
}

// AttemptMark changes with every Helm attempt, even one that fails before it
// stores a revision. lastHandledForceAt cannot serve: Flux sets it for some
// forces that it then drops.
func (r *Release) AttemptMark() string {
	s := &r.Status
	return fmt.Sprintf("%d/%d/%d/%d", s.Latest.Number, s.Failures, s.InstallFailures, s.UpgradeFailures)
}
