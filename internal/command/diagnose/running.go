package diagnose

import (
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// Watcher reads the traces of the running watcher. Only explain pays for that.
type Watcher interface {
	// LastHeld returns the newest Held event of a release. It is zero if there is none.
	LastHeld(*release.Release) (HeldEvent, error)
	// Members returns the releases that name a group, in each namespace that may be read, sorted.
	Members(group string) []*release.Release
}

// HeldEvent is what the watcher has said of a trigger that waits.
type HeldEvent struct {
	At      time.Time
	Message string
}

// checkWatcher adds what only the running watcher can tell of a release that waits.
func (s *subject) checkWatcher() {
	s.checkNamesakes()
	if s.rel.Suspended {
		return
	}
	if s.wait == nil && !s.found(WatcherDown) && (s.Trigger != nil || s.lacksPass() || s.notes.Approval != "") {
		s.checkHeldEvent()
	}
}

// checkHeldEvent quotes the watcher on a hold that cannot be found from here, as after a patch that has failed.
func (s *subject) checkHeldEvent() {
	event, err := s.cluster.Watcher.LastHeld(s.rel)
	s.skipUnless(err, "the watcher's events, which may tell of a hold")
	if event.Message == "" || event.At.Before(s.requestedAt()) { // a trigger has gone since
		return
	}
	f := Finding{
		Code: Held, Summary: "the watcher said " + Age(event.At, s.cluster.Now) + " ago: " + event.Message,
		Detail: "That is its newest Held event, and no trigger has gone since. The hold could not be confirmed from here; the watcher's log says more.",
	}
	s.findings = slices.DeleteFunc(s.findings, func(old Finding) bool { return old.Code == Held })
	if s.lacksPass() {
		f.Detail += " " + s.whileHeld()
	}
	s.add(f)
}
