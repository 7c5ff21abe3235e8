package schedule

import (
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/plan"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// LinkTTL is how long a read of a release that the watch does not show is trusted. Flux polls a dependency as often.
const LinkTTL = 30 * time.Second

// Cluster is what the holds may ask about other objects.
type Cluster interface {
	// Release returns another release, or nil. If fresh is false, it should be read (again).
	Release(key release.Key) (rel *release.Release, fresh bool)
	// Standing says where a release stands. StaleSince is the first watch event of its sources that no read has followed, or zero.
	Standing(key release.Key) (_ decide.Standing, staleSince time.Time)
	// Sources returns the readings of a watched release.
	Sources(key release.Key) source.View
	// Git returns the Kustomizations and the sources of Flux, as far as they can be known.
	Git() *gitops.Catalog
	// Seat returns how a release stands in its group, or nil if it has none. The caller may change it.
	Seat(key release.Key) *Seat
}

// Trigger is a request or a force that the rules call for.
type Trigger struct {
	*decide.Facts
	Decision decide.Decision
	Standing decide.Standing
	Now      time.Time
	// FreeAt is when the release has earned its next trigger.
	FreeAt time.Time
	// StatusAt is when its status or a request last changed, and SettledAt when that can be trusted.
	StatusAt, SettledAt time.Time
	// HeardAt is when the first change of a source that it brings was heard of, or zero. QuietAt is when the debounce of its latest change ended.
	HeardAt, QuietAt time.Time
	// RetryAt is when a patch that has failed may be tried again.
	RetryAt time.Time
	// Newer is the keys that have changed since the facts were made, as during a slow merge. Flux would read those too.
	Newer source.View

	*Scheduler
	entry *entry
	// awaitsRead means that an event of another release's sources, from before entry.readsUpTo, has yet to be read.
	awaitsRead bool
}

// kind returns the kinds that the trigger is of, for which a hold may exempt it.
func (t *Trigger) kind() (is kinds) {
	for kind, applies := range map[kinds]bool{
		aNudge: !t.Decision.RunsHelm(t.Facts) || t.Release.NeverAttempted(),
		aFix:   t.Standing.Broken, aRevert: t.Reverts, anApproval: t.Approved, oneBegun: t.Begun,
	} {
		if applies {
			is |= kind
		}
	}
	return is
}

// pendingKeys returns the keys whose content the trigger would bring to the release.
func (t *Trigger) pendingKeys() source.View { return slices.Concat(t.PendingKeys(), t.Newer) }

// sharedKey returns a pending key that another release reads too, or a copy of; or nil.
func (t *Trigger) sharedKey(other release.Key) *source.Reading {
	theirs := t.cluster.Sources(other)
	for _, r := range t.pendingKeys() {
		if slices.ContainsFunc(theirs, r.SameOrCopy) {
			return &r
		}
	}
	return nil
}

// observeStanding returns where another release stands. An event of its sources that has yet to be read may be a part of the
// trigger's own change, so the trigger waits for that read. It does not wait for the events that come meanwhile:
// a source whose metadata is updated all the time always has one.
func (t *Trigger) observeStanding(key release.Key) decide.Standing {
	s, staleSince := t.cluster.Standing(key)
	if s.Progress != decide.Ignored && !staleSince.IsZero() && !staleSince.After(t.entry.readsUpTo) {
		s.Progress, t.awaitsRead = decide.Seen, true
	}
	return s
}

// waitsForIt reports whether a release waits for the trigger's own, directly or not. To wait for such a one in turn would never end.
func (t *Trigger) waitsForIt(key release.Key) bool {
	on := plan.Ref(key)
	for range min(len(t.entries), MaxLinks) {
		on = t.waitsOn(on.Key)
		if on.Kind != release.Kind || on.Key == t.Release.Key {
			break
		}
	}
	return on == plan.Ref(t.Release.Key)
}

// watching makes a wait on a release end in time even if the watch does not show that release.
func (t *Trigger) watching(wait *Wait) *Wait {
	if s, _ := t.cluster.Standing(wait.On.Key); !s.Watched {
		wait.Recheck = t.Now.Add(LinkTTL)
		if _, fresh := t.cluster.Release(wait.On.Key); !fresh {
			wait.Fetch = []release.Key{wait.On.Key}
		}
	}
	return wait
}
