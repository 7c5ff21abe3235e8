package engine

import (
	"fmt"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/release"
)

// Event is something to say on a release.
type Event struct {
	Release         *release.Release
	Warning         bool
	Reason, Message string
	// Once, if set, names an event that must not appear again after a restart.
	Once string
	// Withholds marks a warning that keeps values from the release, and Resolves the news that it has recovered.
	Withholds, Resolves bool
}

const (
	reasonRequested        = "ReconcileRequested"
	reasonForced           = "UpgradeForced"
	reasonHeld             = "Held"
	reasonRecovered        = "Recovered"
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
)

// EventReasons lists the reasons of all events.
func EventReasons() []string {
	return []string{
		reasonRequested, reasonForced, reasonHeld, reasonRecovered, reasonBadSetting, reasonSourceMissing, reasonSourceForbidden, reasonValuesInvalid,
		reasonValuesTooLarge, reasonForceRefused, reasonThrottled, reasonRetriesExhausted, reasonRolloutHalted, reasonUnconfirmed,
	}
}

// announce reports a trigger that has landed.
func (e *Engine) announce(v *verdict, written bool) {
	rel, d := v.facts.Release, v.decision
	cause := d.Row().Cause(v.facts)
	for _, what := range v.outwaited {
		cause += "; gave up waiting for " + what
	}
	event := Event{Release: rel, Reason: reasonRequested, Message: fmt.Sprintf("Requested a reconcile (%s): %s", d.Reason, cause)}
	if d.Action == decide.Force {
		event.Reason, event.Message = reasonForced, fmt.Sprintf("Forced an upgrade (%s): %s", d.Reason, cause)
	}
	e.ports.Log.Info("triggered", "release", rel.Key.String(), "reason", string(d.Reason), "action", string(d.Action),
		"cause", cause, "dryRun", !written)
	e.ports.Writer.Emit(event)
}
