package diagnose

import (
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide/schedule"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// judgeTurn asks whether the watcher or the gate keeps a change from Flux.
func judgeTurn(s *subject) LinkResult {
	checkHeld(s)
	checkGate(s)
	switch {
	case heldForGood(s):
		return LinkResult{State: Wrong, Message: heldAccount(s), Grace: holdGrace(s)}
	case s.Wait != nil:
		return LinkResult{State: Pending, Message: heldAccount(s), Poll: s.Rel.HasNewChart()}
	case s.found(Held):
		return LinkResult{State: Pending, Message: s.account(Held), Poll: s.Rel.HasNewChart()}
	}
	return right("nothing holds a change back")
}

// The watcher renews its note after the debounce, for which the commands must assume the default, and then needs a moment to write it.
const usualDebounce, noteLag = 2 * time.Second, 3 * time.Second

// heldForGood reports whether only a person can end the release's wait.
func heldForGood(s *subject) bool { return s.Wait != nil && (s.Wait.Refused || s.Wait.Stuck) }

// holdGrace returns how long a hold must stand before it counts, since the watcher's note may be about an earlier change.
// A note with the token of the present change counts at once.
func holdGrace(s *subject) time.Duration {
	if s.Wait.Hold.Row().Shown || s.Notes.Approval != "" && s.Notes.Approval == s.Token() {
		return 0
	}
	return s.Rel.Policy.DebounceOr(usualDebounce) + noteLag
}

// checkHeld names the hold.
func checkHeld(s *subject) {
	if s.Wait == nil {
		if s.Trigger != nil && s.Rel.NamespaceUnread() != nil {
			s.skip("whether the watcher holds its trigger: could not read the Namespace " + s.Rel.Key.Namespace + ", which may have a window or a freeze")
		}
		return
	}
	row, on := s.Wait.Hold.Row(), s.Wait.On
	nobodyElseEndsIt := on == gitops.Ref{} || s.Wait.Hold == schedule.Chart
	f := Finding{
		Code: Held, Summary: "the watcher holds its trigger, waiting for " + s.Wait.Describe(), Detail: row.Why + whenItGoes(s),
		Stuck: s.Wait.Stuck || s.Wait.Refused && nobodyElseEndsIt,
	}
	if s.LacksPass() {
		f.Detail += " " + whileHeld(s)
	} else if !s.Rel.GateUnknown {
		f.Detail += " A reconcile by hand, or Flux's own interval" + s.interval() + ", does not wait."
	}
	if row.Approvable() && !s.Rel.Gated && !s.Rel.GateUnknown {
		f.Summary += "; not enforced, since it has no gate"
	}
	if on.Kind == release.Kind {
		f.Commands = []string{s.CommandOn("values-watcher explain", on.Key)}
	} else if on.Kind != "" {
		f.Commands = []string{s.CommandOn(gitops.GetCommand(on.Kind), on.Key)}
	}
	f.Commands = append(f.Commands, approve(s))
	s.add(f)
}

// whenItGoes returns a sentence about the end of a planned wait, or "".
func whenItGoes(s *subject) string {
	switch {
	case !s.Wait.Hold.Row().Planned || s.Wait.Refused:
		return ""
	case s.Wait.Until.IsZero():
		return " The change goes when the freeze is lifted."
	}
	return " The change goes in " + text.Age(s.Now, s.Wait.Until) + "."
}

// approve returns the command that ends the wait, or "" if an approval does not.
func approve(s *subject) string {
	if !s.Wait.Hold.Row().Approvable() {
		return ""
	}
	return s.CommandOn("values-watcher approve", s.Rel.Key)
}

// heldAccount is what wait says of a release that is held.
func heldAccount(s *subject) string {
	if command := approve(s); command != "" {
		return s.account(Held) + "; to let it go now: " + command
	}
	return s.account(Held)
}

// checkHeldEvent quotes the watcher on a hold that cannot be found from here, as after a patch that has failed.
func checkHeldEvent(s *subject) {
	hasChange := s.Trigger != nil || s.LacksPass() || s.Notes.Approval != ""
	explained := s.Wait != nil || s.Rel.Suspended || s.found(WatcherDown)
	if !hasChange || explained {
		return
	}
	event, err := s.cluster.LastHeld(s.Rel)
	s.skipUnless(err, "the watcher's events, which may tell of a hold")
	if event.Message == "" || event.At.Before(requestedAt(s)) { // a trigger has gone since
		return
	}
	f := Finding{
		Code: Held, Summary: "the watcher said " + text.Age(event.At, s.Now) + " ago: " + event.Message,
		Detail: "That is its newest Held event, and no trigger has gone since. The hold could not be confirmed from here; the watcher's log says more.",
	}
	s.findings = slices.DeleteFunc(s.findings, func(old Finding) bool { return old.Code == Held })
	if s.LacksPass() {
		f.Detail += " " + whileHeld(s)
	}
	s.add(f)
}
