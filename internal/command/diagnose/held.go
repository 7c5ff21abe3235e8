package diagnose

import (
	"cmp"
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/change"
	"github.com/values-watcher/values-watcher/internal/decide/schedule"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// A hold is one that the release itself shows, or else one that the watcher has noted on it.

// findHold returns what the release's change waits for with or without an approval, or nil.
func (s *subject) findHold(approved bool) *schedule.Wait {
	atWork := s.Standing.Watched && !s.Standing.Suspended
	if s.Trigger == nil && (!atWork || !s.mayHaveChange()) {
		return nil
	}
	shown, noted := s.shownHold(approved), s.notedHold()
	if noted != nil && approved && noted.Hold.Row().Approvable() {
		noted = nil
	}
	// A revert passes a window and a freeze. Only the watcher can tell one, and it then notes the hold that comes next.
	if shown != nil && noted != nil && shown.Hold.Row().Planned && MayRevert(s.rel, s.cluster.Now) {
		return noted
	}
	return schedule.First(shown, noted)
}

// MayRevert reports whether a release has had a change so lately that its next one may be a revert.
func MayRevert(rel *release.Release, now time.Time) bool {
	return rel.Status.Latest.Number > 1 && now.Sub(time.Unix(rel.Status.Helm.BeganAt, 0)) < change.Day
}

// mayHaveChange reports whether anything may be waiting for the release. If not, a note of a hold is left over.
func (s *subject) mayHaveChange() bool {
	rel := s.rel
	otherValues := s.comparison != values.Equal || s.Facts.Unread || s.Facts.LookupChanged
	return otherValues || rel.HasNewChart() || !rel.AttemptedSpec() || rel.GateClosed()
}

// shownHold returns the first hold that the release itself shows, or nil.
func (s *subject) shownHold(approved bool) *schedule.Wait {
	trigger := schedule.Trigger{Decision: s.Decision, Standing: s.Standing, Now: s.cluster.Now}
	switch {
	case s.Trigger != nil:
		trigger = *s.Trigger
	case s.notes.Approval != "" || s.Facts.Unread && s.rel.GateClosed():
		// No rule calls for a trigger while a source is unread, or while Flux is on its way to the gate. But a change is known to wait.
		trigger.Decision.Action = decide.Force
	default:
		return nil
	}
	facts := *s.Facts
	facts.Approved, trigger.Facts = approved, &facts
	return schedule.Shown(&trigger)
}

// notedHold returns the hold that the watcher tells of, or nil.
func (s *subject) notedHold() *schedule.Wait {
	if token := s.token(); token != "" && s.notes.Approval != "" && token != s.notes.Approval {
		return nil // the note is about an earlier change
	}
	note := s.notes.Wait
	if note.Hold != "" && schedule.Hold(note.Hold) != schedule.Turn {
		return schedule.Noted(note, s.cluster.Now)
	}
	// The group's record says more about a turn than the note does, and says it sooner.
	// It also has a window or a freeze, for those who may not read the Namespace.
	verdict := s.place().Verdict
	hold := schedule.Hold(verdict.Hold)
	hidden := note.Hold == "" && hold.Row().Planned && s.rel.NamespaceUnread() != nil
	if hold == schedule.Turn || hidden {
		note.Stuck = note.Stuck || note.Hold != "" && verdict.Stuck
		note.Hold, note.For, note.Until = verdict.Hold, verdict.For, verdict.Until
		if verdict.On != "" {
			on := keyOf(verdict.On)
			note.Kind, note.Namespace, note.Name = release.Kind, on.Namespace, on.Name
		}
	}
	return schedule.Noted(note, s.cluster.Now)
}

func (s *subject) place() Place {
	if _, member := s.rel.Group(false); !member || s.cluster.Place == nil {
		return Place{}
	}
	return s.cluster.Place(s.rel)
}

// token returns what would approve the release's present change, or "" if a source or the chart could not be read.
func (s *subject) token() string {
	sourcesRead := s.view.With(source.Values).Complete() && s.view.With(source.Lookup).Complete()
	if !sourcesRead || s.rel.Gated && s.rel.Artifact == nil {
		return ""
	}
	return decide.Approval(s.rel, s.view)
}

// approved reports whether the present change has an approval, as far as can be told.
func (s *subject) approved() bool {
	return s.rel.Approved != "" && s.rel.Approved == cmp.Or(s.token(), s.notes.Approval)
}

// checkHeld names the hold, and takes back the advice that would break it.
func (s *subject) checkHeld() {
	if s.wait == nil {
		if s.Trigger != nil && s.rel.NamespaceUnread() != nil {
			s.skip("whether the watcher holds its trigger: could not read the Namespace " + s.rel.Key.Namespace + ", which may have a window or a freeze")
		}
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
		Stuck: s.wait.Stuck || s.wait.Refused && (on == schedule.Object{} || s.wait.Hold == schedule.Chart), // nobody else is going to end it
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
