package engine

import (
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// Event is something to say on a release.
type Event struct {
	Release         *release.Release
	Warning         bool
	Reason, Message string
	// Compose, if set, takes the place of Message. It is slow, so the Writer calls it outside Emit. If it returns "", there is no event.
	Compose func() string
	// Holds is about how many bytes Compose keeps alive.
	Holds int
	// Once, if set, names an event that must not appear again after a restart.
	Once string
	// Withholds marks a warning that keeps values from the release, and Resolves the news that all is well again.
	Withholds, Resolves bool
}

const (
	reasonRequested        = "ReconcileRequested"
	reasonForced           = "UpgradeForced"
	reasonHeld             = "Held"
	reasonRecovered        = "Recovered"
	reasonResolved         = "Resolved"
	reasonSoakPassed       = "SoakPassed"
	reasonApproved         = "Approved"
	reasonWaitCycle        = "WaitCycle"
	reasonValuesOverridden = "ValuesOverridden"
	reasonBadSetting       = "BadSetting"
	reasonSourceMissing    = "SourceMissing"
	reasonSourceForbidden  = "SourceForbidden"
	reasonValuesInvalid    = "ValuesInvalid"
	reasonValuesTooLarge   = "ValuesTooLarge"
	reasonForceRefused     = "ForceRefused"
	reasonThrottled        = "Throttled"
	reasonRetriesExhausted = "RetriesExhausted"
	reasonRolloutHalted    = "RolloutHalted"
	reasonUnconfirmed      = "Unconfirmed"
	reasonNoGate           = "NoGate"
)

// EventReasons lists the reasons of all events.
func EventReasons() []string {
	return []string{
		reasonRequested, reasonForced, reasonHeld, reasonRecovered, reasonResolved, reasonSoakPassed, reasonApproved, reasonWaitCycle, reasonValuesOverridden,
		reasonBadSetting, reasonSourceMissing, reasonSourceForbidden, reasonValuesInvalid,
		reasonValuesTooLarge, reasonForceRefused, reasonThrottled, reasonRetriesExhausted, reasonRolloutHalted, reasonUnconfirmed, reasonNoGate,
	}
}
