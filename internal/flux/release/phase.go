package release

import "slices"

// Phase is what helm-controller is doing about a release. The conditions do not
// say so directly: Reconciling stays True while Flux only waits, and Stalled
// stays True while a request is queued. Suspension is no phase, since an action
// that has begun runs on.
type Phase uint8

// The phases.
const (
	// Idle means that Flux has finished with this generation, and comes back at its interval.
	Idle Phase = iota
	// Queued means that a request or a new spec waits for one of Flux's workers.
	Queued
	// Preparing means that a reconcile is under way, and is before, between or after its actions.
	Preparing
	// Running means that an action is under way, such as an upgrade that waits for its pods.
	Running
	// AwaitingDependency means that Flux polls a release in dependsOn.
	AwaitingDependency
	// AtGate means that Flux has work that the release's gate refuses, and backs off.
	AtGate
	// AwaitingChart means that Flux waits for source-controller to build the chart.
	AwaitingChart
	// Obstructed means that each reconcile ends before Helm, as on a missing source, and Flux backs off.
	Obstructed
	// Retrying means that an attempt has failed, and Flux has a limited number of retries left.
	Retrying
	// BackingOff means that an attempt has failed, and Flux will go on trying for ever.
	BackingOff
	// Exhausted means that the retries have run out. Flux never requeues the release.
	Exhausted
	// Stalled means that Flux has stopped on something other than a failed attempt, such as a forbidden reference.
	Stalled
)

func (p Phase) String() string {
	return [...]string{
		"idle", "queued", "preparing", "running", "awaiting-dependency", "at-gate", "awaiting-chart", "obstructed",
		"retrying", "backing-off", "exhausted", "stalled",
	}[p]
}

// AtRest reports whether Flux has nothing in hand, and no retry to come.
func (p Phase) AtRest() bool { return p == Idle || p == Exhausted || p == Stalled }

// Final reports whether no limited number of retries is left to wait out.
func (p Phase) Final() bool { return p.AtRest() || p == BackingOff }

// AtWork reports whether a reconcile is under way.
func (p Phase) AtWork() bool { return p == Preparing || p == Running }

// actionResults are the reasons with which Ready reports how an action ended.
// It keeps them through the start of the next reconcile.
var actionResults = append([]string{ReasonInstallFailed, ReasonUpgradeFailed, ReasonTestFailed, ReasonHealthCheckCanceled}, remediationResults...)

var remediationResults = []string{reasonRolledBack, reasonRollbackFailed, "UninstallSucceeded", ReasonUninstallFailed}

// Phase classifies the release.
func (r *Release) Phase() Phase {
	phase := r.shownPhase()
	if r.waitsAtGate(phase) {
		phase = AtGate
	}
	attempted := r.AttemptedGeneration()
	switch phase {
	case Preparing, Running:
		return phase
	case AwaitingDependency, AtGate, AwaitingChart, Obstructed: // such a reconcile records no generation
		attempted = r.Generation
	case Stalled:
		attempted = max(attempted, r.Status.ObservedGeneration)
	default:
	}
	if r.Outstanding() || attempted != r.Generation {
		return Queued
	}
	return phase
}

// shownPhase is the phase that the conditions show, whatever has been asked of Flux since.
func (r *Release) shownPhase() Phase {
	s := &r.Status
	switch {
	case s.Reconciling.True():
		return r.reconcilingPhase()
	case r.OutOfRetries():
		return Exhausted
	case s.Stalled.True():
		return Stalled
	case r.Version == V2beta1 && s.Ready.Status == "Unknown": // it has no Reconciling condition
		return Preparing
	}
	return Idle
}

func (r *Release) reconcilingPhase() Phase {
	s := &r.Status
	switch {
	case s.Step == StepRetryInterval:
		return BackingOff
	case s.Reconciling.Reason == reasonProgressingWithRetry:
		if s.Ready.Status == "False" && s.actionFailures() > 0 && r.failurePolicy(s.LastAction).Retries >= 0 {
			return Retrying
		}
		return BackingOff
	case s.Step.IsAction():
		return r.actionPhase()
	case s.Ready.FalseBecause(ReasonDependencyNotReady):
		return AwaitingDependency
	case s.Ready.FalseBecause(ReasonSourceNotReady):
		return AwaitingChart
	case s.Ready.Status == "False" && !slices.Contains(actionResults, s.Ready.Reason):
		return Obstructed
	case s.Step == StepPrerequisites:
		return Preparing
	// What follows is for a message that we do not know.
	case s.Ready.Status == "Unknown":
		return Running
	case s.Ready.Status == "False":
		return BackingOff
	}
	return Preparing
}

// actionPhase tells an action that runs from one that has ended. Its message
// stays after it, and for good if it failed before it stored a revision, as on
// an error in the chart's template.
func (r *Release) actionPhase() Phase {
	s := &r.Status
	if s.Step != StepInstall && s.Step != StepUpgrade {
		// Only an install or an upgrade resets Ready as it starts, so here an older failure may be showing.
		failed := slices.Contains([]string{ReasonTestFailed, reasonRollbackFailed, ReasonUninstallFailed}, s.Ready.Reason)
		if failed && s.Ready.Since.After(s.Reconciling.Since) {
			return BackingOff
		}
		return Running
	}
	storedFailure := s.actionFailures() > 0 && s.Latest.Number > 0 && !s.Latest.Deployed
	switch {
	case s.Ready.Status == "Unknown":
		return Running
	case s.Ready.True() || storedFailure:
		return Preparing // for a test, or a remediation
	}
	return BackingOff
}

// AtRest reports whether helm-controller has tried this generation and has nothing in hand.
func (r *Release) AtRest() bool { return r.Phase().AtRest() }

// Failed reports whether the values that Flux last attempted have failed, or it
// has stopped on something else. The answer stays the same through Flux's retries.
func (r *Release) Failed() bool {
	s := &r.Status
	phase := r.shownPhase()
	switch {
	case s.Ready.True():
		return false
	case phase == Idle: // v2beta1 looks idle while it waits for a dependency
		return s.Ready.Status == "False" && s.Ready.Reason != ReasonDependencyNotReady
	case phase == Exhausted || phase == Stalled:
		return true
	case phase == Retrying || phase == BackingOff:
		return s.Ready.Status == "False"
	default:
		// New values clear the count, but a retry that succeeds does not.
		triesAgain := phase == Running && !s.runsAttempt()
		return s.Failures > 0 && (s.LastActionFailed || triesAgain)
	}
}

// Failing reports whether Flux's last try has failed, and it will try again by itself.
func (r *Release) Failing() bool {
	phase := r.shownPhase()
	return phase == Obstructed || !phase.AtRest() && r.Failed()
}

// Unhealthy reports whether becoming Ready would be a recovery. A release that
// waits for its first install, or for a dependency, has nothing to recover from.
func (r *Release) Unhealthy() bool {
	s := &r.Status
	if r.shownPhase() == Obstructed {
		// A new release meets a missing HelmChart as a matter of course.
		return s.AttemptedChart != "" || s.Ready.Reason == ReasonValuesError
	}
	return r.Failed()
}
