package diagnose

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// judgeRelease asks whether helm-controller has deployed the current values, spec and chart.
func judgeRelease(s *subject) LinkResult {
	s.run([]check{checkUninstalling, checkApplied, checkStalled, checkStaleStatus, checkDrift, checkNotReady, checkUndone, checkSoak})
	state := valuesState(s)
	switch {
	case state == ValuesUnknown && (!s.ValuesRead || !s.NeverAttempted()):
		return LinkResult{State: Unseen, Message: strings.Join(unreadNotes(s), "; ")}
	case state == ValuesMissing || state == ValuesBroken:
		return pending("Flux needs values that it can use")
	case delivered(s) && !s.newChart:
		return right(fmt.Sprintf("it is Ready, and revision %d has the current values", s.Rel.Status.Latest.Number))
	case s.Rel.Suspended:
		return failed("it is suspended, and is not Ready with the current values and chart")
	}
	return judgeUndelivered(s)
}

// delivered reports whether the release is Ready, and Flux's history shows the current values as deployed.
func delivered(s *subject) bool {
	rel, status := s.Rel, &s.Rel.Status
	if s.Comparison != values.Equal || !status.Ready.True() {
		return false
	} else if !rel.Suspended {
		return s.Progress == decide.Deployed && rel.Phase() == release.Idle
	}
	// Suspending is an edit of the spec, which Flux never attempts and which changes nothing that is deployed.
	onlySuspended := rel.Generation-rel.AttemptedGeneration() <= 1 && !rel.ForcePending()
	lastAttemptDeployed := status.Latest.Deployed && !status.Helm.OfOtherAttempt && !status.Helm.FailedSince
	return onlySuspended && lastAttemptDeployed
}

// judgeUndelivered judges a release that has usable values, and is not Ready with them. A failure
// counts only if it is one with the current values and chart, and nothing is going to follow it.
func judgeUndelivered(s *subject) LinkResult {
	phase := s.Rel.Phase()
	final := phase.Final() // a limited number of retries is waited out
	failedForGood := s.Progress == decide.Failed && final && !s.Decision.Triggers()
	switch {
	case s.found(UninstallUnfinished):
		return failed(s.account(UninstallUnfinished))
	case phase == release.Stalled:
		return failed(s.account(ChartUnavailable, NotReady))
	case phase == release.Running:
		return pending("Flux is running a Helm action")
	case s.newChart:
		return LinkResult{State: Pending, Message: "Flux has not attempted the new chart", Poll: true}
	case failedForGood && s.Rel.Status.Ready.True():
		return failed(cmp.Or(soakFailure(s), "it is Ready, but its last upgrade has failed"))
	case failedForGood && !s.found(StaleStatus):
		return failed("it has failed with the current values: " + s.account(RetriesExhausted, NotReady))
	case s.Comparison == values.Different && final && s.Watched():
		return pending("Flux has not attempted the current values")
	case s.found(ValuesNotApplied, StaleStatus, NotReady):
		return pending(s.account(ValuesNotApplied, StaleStatus, NotReady))
	}
	return pending("Flux is reconciling")
}
