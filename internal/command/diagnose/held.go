package diagnose

import (
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide/schedule"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// Peers runs the watcher's own scheduler on the other releases, as if nothing had been held before.
type Peers interface {
	// Admit returns what a trigger has to wait for, or nil.
	Admit(*schedule.Trigger) *schedule.Wait
	// Contradiction is the scheduler's method of that name.
	Contradiction(*release.Release) string
}

// findHold returns what the release's change waits for, or nil.
func (s *subject) findHold() *schedule.Wait {
	if s.cluster.Peers == nil {
		return nil
	}
	if wait := s.NotedWait(s.cluster.Now); wait != nil || s.Trigger == nil {
		return wait
	}
	return s.cluster.Peers.Admit(s.Trigger)
}

// NotedWait returns a wait that the scheduler cannot find from here, and the watcher's notes on the release tell of; or nil.
func (a *Assessment) NotedWait(now time.Time) *schedule.Wait {
	f, stored := a.Facts, a.notes.Wait
	// No rule calls for a trigger while a source is unread, or while Flux is on its way to the gate.
	untriggered := a.Trigger == nil && a.Standing.Watched && !a.Standing.Suspended && (f.Unread || len(f.Pending) > 0)
	if a.Trigger == nil && !untriggered {
		return nil
	}
	over := !stored.Until.IsZero() && !stored.Until.After(now)
	passed := f.Approved && schedule.Hold(stored.Hold).Row().Approvable()
	switch {
	case stored.Hold != "" && !over && !passed:
		return &schedule.Wait{Hold: schedule.Hold(text.Line(stored.Hold)), For: text.Line(stored.For), Until: stored.Until}
	case untriggered && a.notes.Approval != "" && !f.Approved:
		return schedule.Planned(f.Release, now)
	}
	return nil
}

// checkHeld names the hold, and takes back the advice that would break it.
func (s *subject) checkHeld() {
	if s.wait == nil {
		return
	}
	for i := range s.findings {
		f := &s.findings[i]
		if f.Code == ValuesNotApplied { // the watcher will deliver them
			f.Stuck, f.Summary, f.Detail = false, "Flux has not attempted the current values", s.valuesOrigin()
		}
		f.Commands = slices.DeleteFunc(f.Commands, func(command string) bool { return command == s.reconcile() || command == s.force() })
	}
	row, on := s.wait.Hold.Row(), s.wait.On
	f := Finding{
		Code: Held, Summary: "the watcher holds its trigger, waiting for " + s.wait.Describe(), Detail: row.Why + s.whenItGoes(),
		Stuck: s.wait.Refused && (on == schedule.Object{} || s.wait.Stuck || s.wait.Hold == schedule.Chart), // nobody else is going to end it
	}
	if s.lacksPass() {
		f.Detail += " " + s.whileHeld()
	} else if !s.rel.GateUnknown {
		f.Detail += " A reconcile by hand, or Flux's own interval" + s.interval() + ", does not wait."
	}
	if row.Approvable() && !s.rel.Gated && !s.rel.GateUnknown {
		f.Summary += "; not enforced, since it has no gate"
	}
	if on.Kind == release.Kind {
		f.Commands = []string{s.commandOn("values-watcher explain", on.Key)}
	} else if on.Kind != "" {
		f.Commands = []string{s.commandOn(gitops.GetCommand(on.Kind), on.Key)}
	}
	f.Commands = append(f.Commands, s.approve())
	s.add(f)
}

// whenItGoes returns a sentence about the end of a planned wait, or "".
func (s *subject) whenItGoes() string {
	switch {
	case !s.wait.Hold.Row().Planned || s.wait.Refused:
		return ""
	case s.wait.Until.IsZero():
		return " The change goes when the freeze is lifted."
	}
	return " The change goes in " + Age(s.cluster.Now, s.wait.Until) + "."
}

// approve returns the command that ends the wait, or "" if an approval does not.
func (s *subject) approve() string {
	if !s.wait.Hold.Row().Approvable() {
		return ""
	}
	return s.commandOn("values-watcher approve", s.rel.Key)
}

// heldAccount is what wait says of a release that is held.
func (s *subject) heldAccount() string {
	if command := s.approve(); command != "" {
		return s.account(Held) + "; to let it go now: " + command
	}
	return s.account(Held)
}
