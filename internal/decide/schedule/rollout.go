package schedule

import (
	"fmt"
	"slices"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/plan"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// Package plan decides for a whole group. The holds of this file only put its verdict into words.

// Seat is how a member stands in the last plan of its group.
type Seat struct {
	Group release.GroupID
	// Verdict is nil until there is a plan with this member.
	*plan.Verdict
	// Granted means that it may go, and that the record has been written.
	Granted bool
	// Unwritable is why the record cannot be written, or "". ForGood means that this takes a person to mend.
	Unwritable string
	ForGood    bool
}

var holdOf = map[plan.Reason]Hold{plan.Halt: Halted, plan.Follow: Turn, plan.Place: Turn, plan.Quiet: Quiet, plan.Commit: GroupRevision}

func (s *Seat) isPlanned() bool { return s != nil && s.Verdict != nil }

// Hold returns the hold that the verdict stands for, or "".
func (s *Seat) Hold() Hold {
	if !s.isPlanned() {
		return ""
	}
	return holdOf[s.Reason]
}

// Wait returns the verdict as a wait, or nil if it is none.
func (s *Seat) Wait(settings *decide.Settings) *Wait {
	if s.Hold() == "" {
		return nil
	}
	wait := &Wait{Hold: s.Hold(), On: s.On, Refused: s.Refused, Stuck: s.Stuck, Until: s.Until, For: s.Detail}
	on, group := text.Name(s.On.Key.String()), s.Group.Name
	switch s.Reason {
	case plan.Halt:
		wait.For = fmt.Sprintf("%s, which %s and halts the rollout %s", on, s.Detail, group)
		if s.Stuck {
			wait.For += ", and whose next change cannot come until this release is Ready"
		}
	case plan.Follow:
		wait.For = s.turn() + ", after " + on
		if s.Detail != "" {
			wait.For += ", which " + s.Detail
		}
	case plan.Place:
		wait.For = fmt.Sprintf("a place in the rollout %s, where %d members go at a time", group, settings.RolloutParallel)
	case plan.Quiet:
		wait.For = fmt.Sprintf("the sources of %s, in the rollout %s, to be %s", on, group, s.Detail)
	default:
	}
	if wait.Hold == Turn && !wait.Refused { // whom it follows changes with each step of a rollout, and is not worth a write
		wait.brief = s.turn()
	}
	return wait
}

func (s *Seat) turn() string { return "its turn in the rollout " + s.Group.Name }

// seat returns the release's, or nil outside a group. A verdict about another change than the trigger's is left out.
func (t *Trigger) seat() *Seat {
	seat := t.cluster.Seat(t.Release.Key)
	if seat.isPlanned() && !slices.Equal(seat.Pending, t.Pending) {
		seat.Verdict, seat.Granted = nil, false
	}
	return seat
}

// byPlan makes the check of a hold that a verdict can stand for.
func byPlan(hold Hold) func(*Trigger) *Wait {
	return func(t *Trigger) *Wait {
		if seat := t.seat(); seat.Hold() == hold {
			return seat.Wait(t.settings)
		}
		return nil
	}
}

// unrecorded holds a member until the plan has given it its turn, and that has been written.
func unrecorded(t *Trigger) *Wait {
	seat := t.seat()
	if seat == nil || seat.Granted {
		return nil
	}
	wait := &Wait{For: "the RolloutGroup " + seat.Group.Name + " to be written"}
	if seat.Unwritable != "" && seat.isPlanned() && seat.Go {
		wait.For, wait.Refused, wait.Stuck = wait.For+": "+seat.Unwritable, seat.ForGood, seat.ForGood
	}
	return wait
}

// Asks reports whether a member has a trigger that nothing but its group's plan is known to hold.
func (s *Scheduler) Asks(key release.Key) bool {
	e := s.entries[key]
	return e != nil && (e.wait == nil || e.wait.row.asks)
}

// IsOfGroup reports whether the wait is for a group's plan.
func (w *Wait) IsOfGroup() bool {
	return slices.Contains([]Hold{Halted, Turn, Quiet, GroupRevision, Record}, w.Hold)
}

// InLine reports whether the members of its wave are to wait for one whose trigger has this wait.
// A reconcile that Flux has only begun is about to be refused, and must not cost a member its place.
func (w *Wait) InLine(rel *release.Release) bool {
	chartIsComing := w.Hold == Chart && !w.Refused
	onlyBegun := w.Hold == Action && rel.Phase() == release.Preparing
	return w.row.asks || chartIsComing || onlyBegun
}

// GroupFigures is a group in numbers.
type GroupFigures struct {
	Members map[decide.Stage]int
	// HaltedBy is the releases that keep a change from others.
	HaltedBy []release.Key
}
