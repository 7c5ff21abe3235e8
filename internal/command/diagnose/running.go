package diagnose

import (
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// Watcher reads the traces of the running watcher. Only explain pays for that.
type Watcher interface {
	// Leases returns those of the watcher's elections. For a user who may not list in all
	// namespaces it covers the ones given, as far as they may be read, and comes with the error.
	Leases(near ...string) ([]Lease, error)
	// LastHeld returns the newest Held event of a release. It is zero if there is none.
	LastHeld(*release.Release) (HeldEvent, error)
	// Members returns the releases that name a group, in each namespace that may be read, sorted.
	Members(group string) []*release.Release
}

// Lease is the lease of one watcher, or of one shard.
type Lease struct {
	Key release.Key
	// Until is when it runs out, or was given up.
	Until time.Time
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
	if s.wait == nil && (s.Trigger != nil || s.rel.GateClosed() || s.notes.Approval != "") {
		s.checkHeldEvent()
	}
	if s.rel.Held || s.rel.SpecHeld() || s.wait != nil && s.rel.Staged() {
		s.checkLease()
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
	if s.rel.GateClosed() {
		f.Detail += " Its gate is closed, so Flux says DependencyNotReady meanwhile."
	}
	s.add(f)
}

// checkLease reports a hold that no watcher is there to end.
func (s *subject) checkLease() {
	const question = "whether a watcher is running"
	leases, err := s.cluster.Watcher.Leases(s.anchorNamespace())
	lapsed := slices.DeleteFunc(slices.Clone(leases), func(l Lease) bool { return l.Until.After(s.cluster.Now) })
	switch {
	case len(leases) == 0 && err != nil:
		s.skip(question + ": its lease: " + WhyUnread(err))
	case len(leases) == 0:
		s.skip(question + ": there is no lease, as when it runs without leader election")
	case len(lapsed) == 0:
	case len(lapsed) < len(leases):
		s.skip("which watcher has this release: the lease " + keyName(lapsed[0].Key) + " has lapsed, and another has not")
	default:
		last := slices.MaxFunc(lapsed, func(a, b Lease) int { return a.Until.Compare(b.Until) })
		f := Finding{
			Code: WatcherDown, Stuck: s.rel.GateClosed() && s.longerThan(last.Until, patience),
			Summary: "no watcher is running: its lease " + keyName(last.Key) + " lapsed " + Age(last.Until, s.cluster.Now) + " ago",
			Detail:  "No hold ends until it is back.",
		}
		if s.rel.Held || s.rel.SpecHeld() {
			f.Detail += " The command opens the gate without it. Flux then applies the current spec and values, whatever they were held for."
			f.Commands = []string{s.openGate()}
		}
		s.add(f)
	}
}

// anchorNamespace returns where the watcher is installed, as far as the release's gate shows that.
func (s *subject) anchorNamespace() string {
	for _, dep := range s.obj.Spec.DependsOn {
		if dep.Name == release.AnchorName && ValidKey(release.Key{Namespace: dep.Namespace, Name: dep.Name}) {
			return dep.Namespace
		}
	}
	return "flux-system"
}
