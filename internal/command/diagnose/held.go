package diagnose

import (
	"slices"
	"strings"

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

// findHold asks the scheduler. A hold that only a running watcher can know of is in the state annotation.
func (s *subject) findHold() *schedule.Wait {
	if s.Trigger == nil || s.cluster.Peers == nil {
		return nil
	}
	stored := s.notes.Wait
	over := !stored.Until.IsZero() && !stored.Until.After(s.cluster.Now)
	passed := s.Facts.Approved && schedule.Hold(stored.Hold).Row().Approvable()
	if stored.Hold != "" && !over && !passed {
		return &schedule.Wait{Hold: schedule.Hold(text.Line(stored.Hold)), For: text.Line(stored.For), Until: stored.Until}
	}
	return s.cluster.Peers.Admit(s.Trigger)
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
		f.Commands = slices.DeleteFunc(f.Commands, func(command string) bool { return strings.HasPrefix(command, "flux reconcile helmrelease ") })
	}
	row, on := s.wait.Hold.Row(), s.wait.On
	f := Finding{
		Code: Held, Summary: "the watcher holds its trigger, waiting for " + s.wait.Describe(),
		Detail: row.Why + " A reconcile by hand, or Flux's own interval" + s.interval() + ", does not wait.",
		Stuck:  s.wait.Refused && on == schedule.Object{}, // nobody else is going to end it
	}
	if s.rel.GateClosed() {
		f.Detail = row.Why + " Its gate is closed, so Flux says DependencyNotReady meanwhile."
	}
	if on.Kind == release.Kind {
		f.Commands = []string{s.commandOn("values-watcher explain", on.Key)}
	} else if on.Kind != "" {
		f.Commands = []string{s.commandOn(gitops.GetCommand(on.Kind), on.Key)}
	}
	s.add(f)
}
