package release

import (
	"regexp"
	"strings"
	"time"
)

// Step is what the message of the Reconciling condition says that Flux is doing.
// The message itself is not kept, because it can quote a Secret.
type Step uint8

// The steps. Those from StepInstall on are actions.
const (
	StepUnknown Step = iota
	StepPrerequisites
	// StepRetryInterval is the wait of the RetryOnFailure strategy.
	StepRetryInterval
	StepInstall
	StepUpgrade
	StepTest
	StepRollback
	StepUninstall
	// StepOtherAction is a correction of drift, or the unlocking of a release.
	StepOtherAction
)

var (
	runningAction = regexp.MustCompile(`^Running '([a-z ]+)' action(?: with timeout of (\S+))?$`)
	actions       = map[string]Step{
		"install": StepInstall, "upgrade": StepUpgrade, "test": StepTest, "rollback": StepRollback, "uninstall": StepUninstall,
	}
)

// IsAction reports whether the step is an action.
func (s Step) IsAction() bool { return s >= StepInstall }

// String returns the name of a Helm action, or else "action".
func (s Step) String() string {
	for name, step := range actions {
		if step == s {
			return name
		}
	}
	return "action"
}

// parseStep reads the Reconciling message. The timeout is "" unless it names one.
func parseStep(message string) (step Step, timeout string) {
	match := runningAction.FindStringSubmatch(message)
	switch {
	case message == "Fulfilling prerequisites":
		return StepPrerequisites, ""
	case strings.HasPrefix(message, "retrying after "):
		return StepRetryInterval, ""
	case match == nil:
		return StepUnknown, ""
	case actions[match[1]] == StepUnknown:
		return StepOtherAction, match[2]
	default:
		return actions[match[1]], match[2]
	}
}

// firstDuration returns the first of the texts that is a positive duration, or Flux's default timeout.
func firstDuration(texts ...string) time.Duration {
	for _, text := range texts {
		if text == "" { // the usual case, for which parsing would allocate an error
			continue
		}
		if d, err := time.ParseDuration(text); err == nil && d > 0 {
			return min(d, MaxDuration)
		}
	}
	return defaultTimeout
}

// FailurePolicy is what Flux does after a failed install or upgrade.
type FailurePolicy struct {
	// Retries is negative for no limit.
	Retries              int32
	RemediateLastFailure bool
	// Uninstall means that a remediation is an uninstall, and not a rollback.
	Uninstall bool
	// RetryOnFailure is the strategy that tries again at an interval, and never remediates.
	RetryOnFailure bool
}

// Remediates reports whether a rollback or an uninstall can follow a failure.
func (p FailurePolicy) Remediates() bool {
	return !p.RetryOnFailure && (p.Retries != 0 || p.RemediateLastFailure)
}

func (r *Release) failurePolicy(action Step) FailurePolicy {
	if action == StepInstall {
		return r.Install
	}
	return r.Upgrade
}

// CountsRetries reports whether the last action has failed, and Flux counts that against a limited number of retries.
func (r *Release) CountsRetries() bool {
	policy := r.failurePolicy(r.Status.LastAction)
	return r.Status.actionFailures() > 0 && policy.Retries > 0 && !policy.RetryOnFailure
}

// UninstallsOnFailure reports whether a failed upgrade, a forced one too, can uninstall the release.
func (r *Release) UninstallsOnFailure() bool { return r.Upgrade.Uninstall && r.Upgrade.Remediates() }

// CancelIsRemediated reports whether failing the running action could lead to a rollback or an uninstall, or break one off.
func (r *Release) CancelIsRemediated() bool {
	switch r.Status.Step {
	case StepInstall, StepUpgrade:
		return r.failurePolicy(r.Status.Step).Remediates()
	case StepTest:
		return r.failurePolicy(r.Status.LastAction).Remediates()
	case StepRollback, StepUninstall:
		return true
	default:
		return r.Install.Remediates() || r.Upgrade.Remediates()
	}
}

func (a *actionJSON) failurePolicy(uninstall bool) FailurePolicy {
	const many = 1 << 30
	return FailurePolicy{
		Retries: int32(min(max(a.Remediation.Retries, -1), many)), RemediateLastFailure: a.Remediation.RemediateLastFailure, //nolint:gosec // clamped
		Uninstall: uninstall, RetryOnFailure: a.Strategy.Name == "RetryOnFailure",
	}
}

// timeoutOf returns the timeout that the spec sets for one action, or "".
func (s *specJSON) timeoutOf(step Step) string {
	switch step {
	case StepInstall:
		return s.Install.Timeout
	case StepUpgrade:
		return s.Upgrade.Timeout
	case StepTest:
		return s.Test.Timeout
	case StepRollback:
		return s.Rollback.Timeout
	case StepUninstall:
		return s.Uninstall.Timeout
	default:
		return ""
	}
}
