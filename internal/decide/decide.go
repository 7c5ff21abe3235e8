// Package decide holds the rules: given the facts about one release, what to
// do and why. It has no client and no clock. docs/design.md lists the
// same rules in the same order. Whether a trigger may go yet is for package schedule.
package decide

import "github.com/values-watcher/values-watcher/internal/flux/values"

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
	// noMatch is a rule's answer when it does not fit.
	noMatch Action = ""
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

// Skip is why a change of a source led to no trigger.
type Skip string

// The reasons to skip.
const (
	SkipUnchanged        Skip = "unchanged"
	SkipCosmetic         Skip = "cosmetic"
	SkipAlreadyAttempted Skip = "already-attempted"
	SkipSuspended        Skip = "suspended"
	SkipSourceMissing    Skip = "source-missing"
	SkipInvalid          Skip = "invalid"
)

// Skips lists every Skip.
func Skips() []Skip {
	return []Skip{SkipUnchanged, SkipCosmetic, SkipAlreadyAttempted, SkipSuspended, SkipSourceMissing, SkipInvalid}
}

// Decision is the answer of the first rule that fits.
type Decision struct {
	Rule   Rule
	Action Action
	// Reason is set for a Request or a Force only.
	Reason Reason
	// Refused is the rule that would have forced, had a force been safe.
	Refused Rule
}

// Triggers reports whether a request or a force is called for, now or after a hold.
func (d Decision) Triggers() bool { return d.Action == Request || d.Action == Force }

// HadValues reports whether the rules got past the waits, to the merged values.
func (d Decision) HadValues(f *Facts) bool {
	return f.Watched && !f.Release.Suspended && d.Action != Wait
}

// RunsHelm reports whether the decision is a trigger that would, or may, make Flux run Helm.
func (d Decision) RunsHelm(f *Facts) bool {
	if !d.Triggers() {
		return false
	}
	comparison := f.Comparison()
	mayBeNew := comparison == values.Incomparable && d.Row().Delivers != Nudge
	newValues := comparison == values.Different || mayBeNew || f.RefusedWithPass
	newSpecOrChart := d.Rule == RuleSpec || f.Release.NeedsPass() && f.NewChart
	return d.Action == Force || newValues || newSpecOrChart
}

// Row returns the row of the rule that decided.
func (d Decision) Row() *Row { return rowOf[d.Rule] }

// Skip says why a decision to do nothing dismisses a change.
func (d Decision) Skip(f *Facts) Skip {
	skip := d.Row().skip
	switch {
	case skip != "":
		return skip
	case f.Changed && f.AsBefore:
		return SkipCosmetic
	case f.Changed:
		return SkipAlreadyAttempted
	}
	return SkipUnchanged
}

// Decide applies the rules.
func Decide(f *Facts) Decision {
	var d Decision
	for i := range rules {
		row := &rules[i]
		if row.Repeats.usedUp(f) {
			continue
		}
		action, reason := row.answer(f)
		if action == refuse && d.Refused == "" {
			d.Refused = row.Name
		}
		if action == noMatch || action == refuse {
			continue
		}
		d.Rule, d.Action = row.Name, action
		if d.Triggers() {
			d.Reason = reason
		}
		break
	}
	return d
}
