// Package schedule says whether a trigger that the rules call for may go now. A hold answers go, wait or
// refuse, and knows nothing of the other holds. The Scheduler alone owns the waiting: the clocks, who is
// woken by what, and the cycles. It has no client and no clock.
//
// docs/how-it-decides.md lists the same holds in the same order.
package schedule

import (
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// Hold names a row of the table.
type Hold string

// The holds.
const (
	BadSetting       Hold = "bad-setting"
	Throttled        Hold = "throttled"
	FailedDependency Hold = "failed-dependency"
	Halted           Hold = "halted"
	Freeze           Hold = "freeze"
	Window           Hold = "window"
	Chart            Hold = "chart"
	Revision         Hold = "revision"
	Dependency       Hold = "dependency"
	Turn             Hold = "rollout"
	Quiet            Hold = "rollout-quiet"
	GroupRevision    Hold = "rollout-revision"
	Action           Hold = "action"
	FluxBusy         Hold = "flux-busy"
	Settling         Hold = "settling"
	Rereading        Hold = "rereading"
	PatchRetry       Hold = "patch-retry"
)

// pass is the kinds of trigger that a hold lets by.
type pass uint8

const (
	// aNudge brings the release nothing new, or is its first install.
	aNudge pass = 1 << iota
	// aFix is any trigger of a release that has failed.
	aFix
	aRevert
	anApproval
	// oneBegun repeats the trigger of a change that has already been let go.
	oneBegun
)

// Row is all that there is to know about a hold.
type Row struct {
	Name Hold
	// Why says in a sentence or two why the hold exists, and how it ends.
	Why string
	// Planned means that people have asked for the wait. Private means that only a running watcher can know of it.
	Planned, Private bool
	// Shown means that the release itself shows the hold. Of any other, the watcher leaves a note for the commands.
	Shown bool

	// check returns what the trigger has to wait for, or nil. It changes nothing.
	check  func(*Trigger) *Wait
	passes pass
	// bound, if set, returns how long the hold may keep one trigger. Zero turns the hold off.
	bound func(*decide.Settings) time.Duration
	// strength says which wait gives way in a cycle.
	strength strength
	// keepsPlace means that the members behind the release in its wave wait with it.
	keepsPlace bool
}

var holds = []Row{
	{
		Name: BadSetting, check: badSetting, Shown: true, passes: aNudge | aFix | anApproval | oneBegun,
		Why: "Until then it is not known when the change may go.",
	},
	{
		Name: Throttled, check: throttled, Private: true,
		Why: "Its sources have changed too often. The last value is delivered, and a fix for a failed release goes at once.",
	},
	{
		Name: FailedDependency, check: failedDependency, strength: ofFailure,
		Why: "The same change is likely to break this release too. Correct or revert it, and it goes down the chain in order; " +
			"or suspend the dependency to let this release go ahead.",
	},
	{
		Name: Halted, check: halted, passes: aNudge | aRevert | anApproval, strength: ofDependency,
		Why: "Correct or revert the change. To let it go on, take that release out of the group, or approve the change for this one.",
	},
	{
		Name: Freeze, check: freeze, Shown: true, passes: aNudge | aFix | anApproval | oneBegun, Planned: true,
		Why: "No change starts during a freeze, unless it is approved or the release has failed.",
	},
	{
		Name: Window, check: outsideWindow, Shown: true, passes: aNudge | aFix | anApproval | oneBegun, Planned: true,
		Why: "Changes start only inside the window, unless they are approved or the release has failed.",
	},
	{
		Name: Chart, check: chart, Shown: true, passes: aNudge, keepsPlace: true,
		Why: "A pass names the chart, so that must be built first. If it cannot be, correct or revert the chart's version or source.",
	},
	{
		Name: Revision, check: revision, bound: revisionWait, strength: ofDependency,
		Why: "The rest of the commit may change the chart, which the new values may need. The wait ends after --revision-wait at most.",
	},
	{
		Name: Dependency, check: dependency, strength: ofDependency,
		Why: "A dependency goes first. The wait ends after --dependency-wait, unless the watcher holds that release too, or Flux would wait for it anyway.",
	},
	{
		Name: Turn, check: turn, passes: aNudge | anApproval, keepsPlace: true,
		Why: "A change goes to one member first, and then wave by wave.",
	},
	{
		Name: Quiet, check: quiet, passes: aNudge | aFix | aRevert | anApproval, bound: quietWait, keepsPlace: true, Private: true,
		Why: "That member may be about to get the same change, and would then go first.",
	},
	{
		Name: GroupRevision, check: groupRevision, passes: aNudge | aFix | aRevert | anApproval, bound: revisionWait, keepsPlace: true,
		Why: "A rollout starts once its commit has reached the members before this one. The wait ends after --revision-wait at most.",
	},
	{
		Name: Action, check: action, Shown: true,
		Why: "A request now could cancel it, and Flux would take that for a failure. The wait ends with its timeout at most.",
	},
	{Name: FluxBusy, check: fluxBusy, Shown: true, Why: "A request now would make Flux run it twice."},
	{Name: Settling, check: settling, Shown: true, keepsPlace: true, Why: "Flux writes a status in two patches. The wait takes half a second."},
	{Name: Rereading, check: rereading, keepsPlace: true, Private: true, Why: "Flux may have read newer values than the watcher has."},
	{Name: PatchRetry, check: patchRetry, Why: "The watcher's log says why the patch has failed."},
}

// Holds lists the holds in the order in which they are tried.
func Holds() []Hold {
	names := make([]Hold, len(holds))
	for i := range holds {
		names[i] = holds[i].Name
	}
	return names
}

// Row returns the hold's row, which is empty for a hold that this version does not know.
func (h Hold) Row() *Row {
	for i := range holds {
		if holds[i].Name == h {
			return &holds[i]
		}
	}
	return &Row{Name: h}
}

// Approvable reports whether an approval ends the hold.
func (r *Row) Approvable() bool { return r.passes&anApproval != 0 }

// Object names what a trigger waits on.
type Object struct {
	Kind string
	Key  release.Key
}

func aRelease(key release.Key) Object { return Object{release.Kind, key} }

// Wait is why a trigger may not go yet.
type Wait struct {
	Hold Hold
	// For completes the words "waiting for".
	For string
	// On is the object whose change can end the wait. It is zero if that is the release itself, or time.
	On Object
	// Refused means that no time will end the wait: somebody has to mend a failure or a setting.
	Refused bool
	// Stuck means that the person must act here: no finding on the object that it waits on would say so.
	Stuck bool
	// Since is when the hold began, and Until when it ends at the latest. Zero is no bound.
	Since, Until time.Time
	// Recheck, if set, is when the wait may end with no event to show it.
	Recheck time.Time
	// Fetch and Reread name the releases and the sources that the caller must read, to end the wait.
	Fetch  []release.Key
	Reread []source.ID

	row *Row
	// bound, if set, takes the place of the row's.
	bound time.Duration
	// strength, if set, takes the place of the row's.
	strength strength
	// endsByItself means that what it is for goes on whatever that release waits for, so that it can be in no cycle.
	endsByItself bool
	// forPlace means that only a place in the group is lacking.
	forPlace bool
	commits  []pinnedCommit
}

func (w *Wait) ranOut(now time.Time) bool { return !w.Until.IsZero() && !now.Before(w.Until) }

// Mark adds a release's wait, which may be nil, to its standing.
func (w *Wait) Mark(s decide.Standing) decide.Standing {
	s.Throttled, s.Halted = w != nil && w.Hold == Throttled, w != nil && w.Hold == Halted
	return s
}
