// Package schedule says whether a trigger that the rules call for may go now. A hold answers go, wait or
// refuse, and knows nothing of the other holds. The Scheduler alone owns the waiting: the clocks, and who is
// woken by what. It has no client and no clock.
//
// docs/how-it-decides.md lists the same holds in the same order.
package schedule

import (
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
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
	PatchRetry       Hold = "patch-retry"
	Record           Hold = "rollout-record"
	Settling         Hold = "settling"
	Rereading        Hold = "rereading"
)

// kinds is a set of the kinds of trigger that a hold can exempt.
type kinds uint8

const (
	// aNudge brings the release nothing new, or is its first install.
	aNudge kinds = 1 << iota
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
	// Planned means that people have asked for the wait.
	Planned bool
	// Shown means that the release itself shows the hold. Of any other, the watcher leaves a note for the commands.
	Shown bool

	// check returns what the trigger has to wait for, or nil. It changes nothing.
	check func(*Trigger) *Wait
	// exempts is the kinds of trigger that the hold lets by.
	exempts kinds
	// asks means that a member with this wait asks its group for a turn, or keeps the one that it has.
	asks bool
}

var holds = []Row{
	{
		Name: BadSetting, check: badSetting, Shown: true, exempts: aNudge | aFix | anApproval | oneBegun,
		Why: "Until then it is not known when the change may go.",
	},
	{
		Name: Throttled, check: throttled,
		Why: "Its sources have changed too often. The last value is delivered, and a fix for a failed release goes at once.",
	},
	{
		Name: FailedDependency, check: failedDependency,
		Why: "The same change is likely to break this release too. Correct or revert it, and it goes down the chain in order; " +
			"or suspend the dependency to let this release go ahead.",
	},
	{
		Name: Halted, check: byPlan(Halted), exempts: aNudge | anApproval,
		Why: "Correct or revert the change. To let it go on, take that release out of the group, or approve the change for this one.",
	},
	{
		Name: Freeze, check: freeze, Shown: true, exempts: aNudge | aFix | aRevert | anApproval | oneBegun, Planned: true,
		Why: "No change starts during a freeze, unless it is approved, the release has failed, or it reverts a change of the last day.",
	},
	{
		Name: Window, check: outsideWindow, Shown: true, exempts: aNudge | aFix | aRevert | anApproval | oneBegun, Planned: true,
		Why: "A change starts only inside the window, unless it is approved, the release has failed, or it reverts a change of the last day.",
	},
	{
		Name: Chart, check: chart, Shown: true, exempts: aNudge,
		Why: "A pass names the chart, so that must be built first. If it cannot be, correct or revert the chart's version or source.",
	},
	{
		Name: Revision, check: revision,
		Why: "The rest of the commit may change the chart or a Secret, which the new values may need. The wait ends after --revision-wait at most.",
	},
	{
		Name: Dependency, check: dependency,
		Why: "A dependency goes first. The wait ends after --dependency-wait, unless the watcher holds that release too, or Flux would wait for it anyway.",
	},
	{
		Name: Turn, check: byPlan(Turn), exempts: aNudge | anApproval, asks: true,
		Why: "A change goes to one member first, and then wave by wave.",
	},
	{
		Name: Quiet, check: byPlan(Quiet), exempts: aNudge | anApproval, asks: true,
		Why: "That member may be about to get the same change, and would then go first.",
	},
	{
		Name: GroupRevision, check: byPlan(GroupRevision), exempts: aNudge | anApproval, asks: true,
		Why: "A rollout starts once its commit has reached the members before this one. The wait ends after --revision-wait at most.",
	},
	{
		Name: Action, check: action, Shown: true,
		Why: "A request now could cancel it, and Flux would take that for a failure. The wait ends with its timeout at most.",
	},
	{Name: FluxBusy, check: fluxBusy, Shown: true, Why: "A request now would make Flux run it twice."},
	{Name: PatchRetry, check: patchRetry, Why: "The watcher's log says why the patch has failed."},
	{
		Name: Record, check: unrecorded, exempts: aNudge | anApproval, asks: true,
		Why: "A turn is recorded before it is taken. That needs the CRD rolloutgroups.valueswatcher.dev and the right to write it, which the installs bring.",
	},
	{Name: Settling, check: settling, Shown: true, asks: true, Why: "Flux writes a status in two patches. The wait takes half a second."},
	{Name: Rereading, check: rereading, asks: true, Why: "Flux may have read newer values than the watcher has."},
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
func (r *Row) Approvable() bool { return r.exempts&anApproval != 0 }

// Wait is why a trigger may not go yet.
type Wait struct {
	Hold Hold
	// For completes the words "waiting for".
	For string
	// On is the object whose change can end the wait. It is zero if that is the release itself, or time.
	On gitops.Ref
	// Refused means that no time will end the wait: somebody has to mend a failure or a setting.
	Refused bool
	// Stuck means that only a person can end it, and that nothing else reports that.
	Stuck bool
	// Since is when the hold began, and Until when it ends at the latest. Zero is no bound.
	Since, Until time.Time
	// Recheck, if set, is when the wait may end with no event to show it.
	Recheck time.Time
	// Fetch and Reread name the releases and the sources that the caller must read, to end the wait.
	Fetch  []release.Key
	Reread []source.ID

	row *Row
	// bound, if set, is how long the hold may keep the trigger. The Scheduler makes Until of it.
	bound time.Duration
	// byFlux means that Flux would wait too.
	byFlux bool
	// brief, if set, takes the place of For in a note.
	brief string
}

func (w *Wait) ranOut(now time.Time) bool { return !w.Until.IsZero() && !now.Before(w.Until) }

// Mark adds a release's wait, which may be nil, to its standing.
func (w *Wait) Mark(s decide.Standing) decide.Standing {
	s.Throttled = w != nil && w.Hold == Throttled
	s.Halted = w != nil && w.Hold == Halted
	return s
}
