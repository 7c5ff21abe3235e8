// Package decide holds the rules: given the facts about one release, what to
// do and why. It has no client and no clock. docs/how-it-decides.md lists the
// same rules in the same order.
package decide

import (
	"github.com/values-watcher/values-watcher/internal/release"
	"github.com/values-watcher/values-watcher/internal/values"
)

// Action is what to do to a release.
type Action string

// The actions.
const (
	None    Action = "none"
	Wait    Action = "wait"
	Request Action = "request"
	Force   Action = "force"

	// refuse is a rule's answer when it would force, but a force could uninstall.
	refuse Action = "refuse"
	// pass is a rule's answer when it does not fit.
	pass Action = ""
)

// Reason is why a release is triggered.
type Reason string

// The reasons.
const (
	Changed    Reason = "changed"
	Touched    Reason = "touched"
	Unblocked  Reason = "unblocked"
	Missed     Reason = "missed"
	Escalated  Reason = "escalated"
	Retry      Reason = "retry"
	Dependency Reason = "dependency"
)

// Reasons lists every Reason.
func Reasons() []Reason {
	return []Reason{Changed, Touched, Unblocked, Missed, Escalated, Retry, Dependency}
}

// Hold is why a trigger may not be sent yet.
type Hold string

// The holds, in the order in which they are tried.
const (
	HoldThrottled  Hold = "throttled"
	HoldDependency Hold = "dependency"
	HoldFluxBusy   Hold = "flux-busy"
	HoldSettling   Hold = "settling"
	HoldRereading  Hold = "rereading"
)

// Decision is the answer of the first rule that fits.
type Decision struct {
	Rule   Rule
	Action Action
	// Reason and Hold are set for a Request or a Force only.
	Reason Reason
	Hold   Hold
	// Refused is the rule that would have forced, had a force been safe.
	Refused Rule
}

// Triggers reports whether a request or a force is called for, now or after a hold.
func (d Decision) Triggers() bool { return d.Action == Request || d.Action == Force }

// Decide applies the rules.
func Decide(f *Facts) Decision {
	var d Decision
	for _, rule := range rules {
		action, reason := rule.answer(f)
		if action == refuse && d.Refused == "" {
			d.Refused = rule.name
		}
		if action == pass || action == refuse {
			continue
		}
		d.Rule, d.Action = rule.name, action
		if d.Triggers() {
			d.Reason, d.Hold = reason, hold(f, rule.name)
		}
		break
	}
	return d
}

func hold(f *Facts, rule Rule) Hold {
	rel := f.Release
	// These rules act on the status alone, so the status had better be final.
	fromStatus := rule == RuleMissed || rule == RuleSwallowed || rule == RuleStaleFailure
	// Stalled may be out of date while Flux has new values to try.
	overtaken := rule == RuleTouched && rel.Policy.Trigger == release.TriggerAuto &&
		f.Requested && rel.Outstanding() && f.Comparison() == values.Different
	switch {
	case f.Throttled:
		return HoldThrottled
	case f.DependencyBusy:
		return HoldDependency
	case rel.PendingInHand() || overtaken:
		return HoldFluxBusy
	case f.Unsettled && (fromStatus || rel.ForcePending() || rel.ResetPending()):
		return HoldSettling
	case f.ReadsOlder && rule == RuleMissed: // Flux may be ahead of us, not behind
		return HoldRereading
	}
	return ""
}
