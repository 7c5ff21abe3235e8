package assess

import (
	"cmp"
	"time"

	"github.com/values-watcher/values-watcher/internal/api"
	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/change"
	"github.com/values-watcher/values-watcher/internal/decide/schedule"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// A hold is one that the release itself shows, or else one that the watcher has noted on it.

// FindHold returns what the release's change waits for with or without an approval, or nil.
func (a *Assessment) FindHold(approved bool) *schedule.Wait {
	active := a.Standing.Watched && !a.Standing.Suspended
	if a.Trigger == nil && (!active || !a.mayHaveChange()) {
		return nil
	}
	shown, noted := a.shownHold(approved), a.notedHold()
	if noted != nil && approved && noted.Hold.Row().Approvable() {
		noted = nil
	}
	// A revert passes a window and a freeze. Only the watcher can tell one, and it then notes the hold that comes next.
	revertMayPass := shown != nil && shown.Hold.Row().Planned && MayRevert(a.Rel, a.Now)
	if revertMayPass && noted != nil {
		return noted
	}
	return schedule.First(shown, noted)
}

// MayRevert reports whether a release has had a change so lately that its next one may be a revert.
func MayRevert(rel *release.Release, now time.Time) bool {
	return rel.Status.Latest.Number > 1 && now.Sub(time.Unix(rel.Status.Helm.BeganAt, 0)) < change.Day
}

// mayHaveChange reports whether anything may be waiting for the release. If not, a note of a hold is left over.
func (a *Assessment) mayHaveChange() bool {
	rel := a.Rel
	otherValues := a.Comparison != values.Equal || a.Facts.Unread || a.Facts.LookupChanged
	otherRelease := rel.HasNewChart() || !rel.AttemptedSpec()
	return otherValues || otherRelease || rel.GateClosed()
}

// shownHold returns the first hold that the release itself shows, or nil.
func (a *Assessment) shownHold(approved bool) *schedule.Wait {
	trigger := schedule.Trigger{Decision: a.Decision, Standing: a.Standing, Now: a.Now}
	switch {
	case a.Trigger != nil:
		trigger = *a.Trigger
	case a.Notes.Approval != "" || a.Facts.Unread && a.Rel.GateClosed():
		// No rule calls for a trigger while a source is unread, or while Flux is on its way to the gate. But a change is known to wait.
		trigger.Decision.Action = decide.Force
	default:
		return nil
	}
	facts := *a.Facts
	facts.Approved, trigger.Facts = approved, &facts
	return schedule.Shown(&trigger)
}

// notedHold returns the hold that the watcher tells of, or nil.
func (a *Assessment) notedHold() *schedule.Wait {
	token := a.Token()
	if token != "" && a.Notes.Approval != "" && token != a.Notes.Approval {
		return nil // the note is about an earlier change
	}
	note := a.Notes.Wait
	if note.Hold != "" && schedule.Hold(note.Hold) != schedule.Turn {
		return schedule.Noted(note, a.Now)
	}
	// The group's record says more about a turn than the note does, and says it sooner.
	// It also has a window or a freeze, for those who may not read the Namespace.
	verdict := a.Place().Verdict
	hold := schedule.Hold(verdict.Hold)
	hidden := note.Hold == "" && hold.Row().Planned && a.Rel.NamespaceUnread() != nil
	if hold == schedule.Turn || hidden {
		note.Stuck = note.Stuck || note.Hold != "" && verdict.Stuck
		note.Hold, note.For, note.Until = verdict.Hold, verdict.For, verdict.Until
		if verdict.On != "" {
			on := api.KeyOf(verdict.On)
			note.Kind, note.Namespace, note.Name = release.Kind, on.Namespace, on.Name
		}
	}
	return schedule.Noted(note, a.Now)
}

// Place returns what the record of its group says of the release.
func (a *Assessment) Place() api.Place {
	if _, member := a.Rel.Group(false); !member {
		return api.Place{}
	}
	return a.PlaceOf(a.Rel)
}

// Token returns what would approve the release's present change, or "" if a source or the chart could not be read.
func (a *Assessment) Token() string {
	sourcesRead := a.View.With(source.Values).Complete() && a.View.With(source.Lookup).Complete()
	if !sourcesRead || a.Rel.Gated && a.Rel.Artifact == nil {
		return ""
	}
	return decide.Approval(a.Rel, a.View)
}

// approved reports whether the present change has an approval, as far as can be told.
func (a *Assessment) approved() bool {
	return a.Rel.Approved != "" && a.Rel.Approved == cmp.Or(a.Token(), a.Notes.Approval)
}

// LacksPass reports whether the gate keeps something from Flux, whether or not a watcher has seen that yet.
func (a *Assessment) LacksPass() bool {
	return a.Rel.GateClosed() || a.Rel.NeedsPass() && a.Facts.LacksPass
}
