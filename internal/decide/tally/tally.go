// Package tally names the things that the watcher counts.
package tally

import (
	"context"
	"errors"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/hold"
	"github.com/values-watcher/values-watcher/internal/decide/rollout"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// Recorder takes the counts. It is safe for concurrent use.
type Recorder interface {
	// Triggered counts a landed trigger. The action is a decide.Action or DryRun.
	Triggered(key release.Key, reason decide.Reason, action string, delay time.Duration)
	Skipped(reason decide.Skip, changes int)
	Ended(outcome Outcome, took time.Duration)
	PatchFailed(err error)
	// SetState creates a release's series, and Forget removes them.
	SetState(key release.Key, state State)
	// SetHold takes what a release's trigger waits for, or nil.
	SetHold(key release.Key, wait *hold.Wait)
	Forget(key release.Key)
	// SetRollout takes a group's figures, or nil once it has no member.
	SetRollout(id rollout.ID, progress *rollout.Progress)
	SetWatchUp(kind, namespace string, up bool)
	ForgetWatches()
}

// DryRun is the action of a trigger that was not sent.
const DryRun = "dry-run"

// Outcome is how a trigger ended.
type Outcome string

// The outcomes.
const (
	Recovered   Outcome = "recovered"
	Applied     Outcome = "applied"
	Failed      Outcome = "failed"
	Unconfirmed Outcome = "unconfirmed"
)

// Outcomes lists every Outcome.
func Outcomes() []Outcome { return []Outcome{Recovered, Applied, Failed, Unconfirmed} }

// State is where a release stands: the first of these that fits.
type State string

// The states.
const (
	StateSuspended   State = "suspended"
	StateBlocked     State = "blocked"
	StateThrottled   State = "throttled"
	StateHalted      State = "halted"
	StateWaiting     State = "waiting"
	StateRequested   State = "requested"
	StateUnconfirmed State = "unconfirmed"
	StateStalled     State = "stalled"
	StateFailing     State = "failing"
	StateCurrent     State = "current"
)

// ErrorCode is the HTTP status of a failed request, or what kept it from getting one.
func ErrorCode(err error) string {
	var status apierrors.APIStatus
	switch {
	case errors.As(err, &status):
		return strconv.Itoa(int(status.Status().Code))
	case errors.Is(err, context.DeadlineExceeded):
		return "timeout"
	}
	return "network"
}

// ErrorCodes lists the codes that an API server and its webhooks are known to give.
func ErrorCodes() []string {
	return []string{"400", "401", "403", "404", "409", "422", "429", "500", "502", "503", "504", "timeout", "network"}
}
