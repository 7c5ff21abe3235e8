// Package hold says whether a trigger that the rules call for may go now. Each
// hold is one file and one row of the table below. It has no client and no clock.
// docs/how-it-decides.md lists the same holds in the same order.
package hold

import (
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/rollout"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// Name names a row of the table.
type Name string

// The holds.
const (
	Throttled        Name = "throttled"
	FailedDependency Name = "failed-dependency"
	Halted           Name = "halted"
	Revision         Name = "revision"
	Dependency       Name = "dependency"
	Turn             Name = "rollout"
	Quiet            Name = "rollout-quiet"
	GroupRevision    Name = "rollout-revision"
	Action           Name = "action"
	FluxBusy         Name = "flux-busy"
	Settling         Name = "settling"
	Rereading        Name = "rereading"
)

// hold is a reason to keep a trigger back.
type hold interface {
	// check returns what the trigger has to wait for, or nil. It changes nothing.
	check(t *Trigger) *Wait
}

// reserver is a hold that limits how many triggers go at once.
type reserver interface {
	// reserve takes a place for a trigger that every hold has let go.
	reserve(t *Trigger)
}

type row struct {
	name Name
	hold hold
	// bound, if set, returns how long the hold may keep one trigger. Zero turns the hold off.
	bound func(*decide.Settings) time.Duration
}

var holds = []row{
	{name: Throttled, hold: throttled{}},
	{name: FailedDependency, hold: failedDependency{}},
	{name: Halted, hold: halted{}},
	{name: Revision, hold: revision{}, bound: revisionWait},
	{name: Dependency, hold: dependency{}, bound: func(s *decide.Settings) time.Duration { return s.DependencyWait }},
	{name: Turn, hold: turn{}},
	{name: Quiet, hold: quiet{}, bound: quietWait},
	{name: GroupRevision, hold: groupRevision{}, bound: revisionWait},
	{name: Action, hold: action{}},
	{name: FluxBusy, hold: fluxBusy{}},
	{name: Settling, hold: settling{}},
	{name: Rereading, hold: rereading{}},
}

// Names lists the holds in the order in which they are tried.
func Names() []Name {
	names := make([]Name, len(holds))
	for i, row := range holds {
		names[i] = row.name
	}
	return names
}

// Trigger is a request or a force that the rules call for.
type Trigger struct {
	*decide.Facts
	Decision decide.Decision
	Settings *decide.Settings
	Cluster  Cluster
	Now      time.Time
	// FreeAt is when the release has earned its next trigger.
	FreeAt time.Time
	// StatusAt is when its status or a request last changed, and SettledAt when that can be trusted.
	StatusAt, SettledAt time.Time
	// Newer is the keys that have changed since the facts were made, as during a slow merge. Flux would read those too.
	Newer source.View
	// QuietAt is when the debounce of its latest change ended.
	QuietAt time.Time

	// last is the previous wait of the hold being checked, if it held then.
	last Wait
	// readsUpTo is the time up to which the events of other releases' sources must have been read. awaitsRead means that one has not.
	readsUpTo  time.Time
	awaitsRead bool
}

// PendingKeys returns the keys whose content the trigger would bring to the release.
func (t *Trigger) PendingKeys() source.View { return slices.Concat(t.Facts.PendingKeys(), t.Newer) }

// LinkTTL is how long a read of a release that the watch does not show is trusted.
const LinkTTL = time.Minute

// Cluster is what the holds may ask about other objects.
type Cluster interface {
	// Release returns another release, or nil. If fresh is false, it should be read (again).
	Release(key release.Key) (rel *release.Release, fresh bool)
	Standing(key release.Key) Standing
	// Sources returns the readings of a watched release.
	Sources(key release.Key) source.View
	// Git returns a catalog that has the PartsOf a release and their sources, as far as they can be known.
	Git(rel *release.Release, sources source.View) *gitops.Catalog
	// Group returns a staged rollout, or nil. Reserve gives one of its places to a member.
	Group(id rollout.ID) *rollout.Group
	Reserve(id rollout.ID, member release.Key)
}

// Standing is where a release stands with its own changes. One that is
// suspended or not watched has none.
type Standing struct {
	Watched bool
	// Pending means that it has, or may have, a change that it has not been Ready with.
	Pending bool
	// Unsettled means that this is not known yet, as within the debounce. Staged means that the change waits for its turn in a rollout.
	Unsettled, Staged bool
	// Failed means that it has failed with the values now in its sources.
	Failed bool
	// StaleSince is the first watch event of its sources that no read has followed, or zero.
	StaleSince time.Time
}

// standing returns where another release stands. An event of its sources that has yet to be read may be a part of the
// trigger's own change, so the trigger waits for that read. It does not wait for the events that come meanwhile:
// a source whose metadata is updated all the time always has one.
func (t *Trigger) standing(key release.Key) Standing {
	s := t.Cluster.Standing(key)
	if !s.StaleSince.IsZero() && !s.StaleSince.After(t.readsUpTo) {
		s.Pending, s.Unsettled, t.awaitsRead = true, true, true
	}
	return s
}

// Object names what a trigger waits on.
type Object struct {
	Kind string
	Key  release.Key
}

// Wait is why a trigger may not go yet.
type Wait struct {
	Hold Name
	// For completes the words "waiting for".
	For string
	// On is the object whose change can end the wait. It is zero if that is the release itself, or time.
	On Object
	// InGroup means that the release's group will queue it. Were every member to wait on the first, each step would wake them all.
	InGroup bool
	// Until is when the trigger goes at the latest, as far as this hold is concerned. Zero is no bound.
	Until time.Time
	// Since is when the hold began.
	Since time.Time
	// Recheck, if set, is when the wait may end with no event to show it.
	Recheck time.Time

	// Fetch and Reread name the releases and the sources that the caller must read, to end the wait.
	Fetch  []release.Key
	Reread []source.ID

	commits []pinnedCommit
	// unbounded exempts the wait from its hold's bound.
	unbounded bool
}
