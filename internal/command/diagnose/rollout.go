package diagnose

import (
	"fmt"
	"slices"

	"github.com/values-watcher/values-watcher/internal/decide/schedule"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

func (s *subject) rolloutPlace() (place Rollout) {
	place.Gated, place.Held = s.rel.Gated, s.rel.Held
	if id, member := s.rel.Group(s.NoCrossNamespaceRefs); member {
		place.Group, place.Wave = id.Name, int(s.rel.Policy.Rollout.Wave)
	}
	return place
}

func (s *subject) checkRollout() {
	others := func(key release.Key) (*release.Release, bool) { return s.cluster.Releases[key].Release, true }
	if contradiction := schedule.Contradiction(s.rel, others, s.NoCrossNamespaceRefs); contradiction != "" {
		s.add(Finding{Code: BadSetting, Summary: contradiction, Detail: "Give this release the later wave, or that one the earlier."})
	}
	s.checkSoak()
	s.checkEnforced()
	s.checkGate()
	s.checkLease()
}

// checkSoak reports pods that the watcher has seen fail, which Flux's status does not show.
func (s *subject) checkSoak() {
	if s.soakFailure() == "" {
		return
	}
	s.add(Finding{
		Code: SoakFailed, Stuck: !s.Decision.Triggers() && !s.rel.Suspended && !s.rel.Upgrading(), Summary: s.soakFailure(),
		Detail: "Flux does not look at the pods again once a release is Ready. The change is kept from the other members. " +
			"Correct or revert it; if the cause lay elsewhere and is gone, a forced upgrade starts a new soak.",
		Commands: []string{s.command("values-watcher", "rollouts", "-n", s.rel.Key.Namespace)},
	})
}

// soakFailure says how the release has failed its soak, or returns "".
func (s *subject) soakFailure() string {
	if s.crash != "" {
		return "it has failed its soak: " + s.crash
	}
	return ""
}

// stagedBy names the settings for which the release's changes wait.
func (s *subject) stagedBy() (settings []string) {
	if id, member := s.rel.Group(s.NoCrossNamespaceRefs); member {
		settings = append(settings, "the rollout "+id.Name)
	}
	for _, c := range s.rel.Calendars() {
		if c.Window != nil {
			settings = append(settings, "the window on "+c.Place)
		}
		if c.FrozenAt(s.cluster.Now) {
			settings = append(settings, "the freeze on "+c.Place)
		}
	}
	return settings
}

// checkNamesakes reports groups of the same name in other namespaces, which people may take for one.
func (s *subject) checkNamesakes() {
	id, member := s.rel.Group(s.NoCrossNamespaceRefs)
	if !member || !s.watched() || s.NoCrossNamespaceRefs || s.rel.NamespaceUnread() != nil {
		return
	}
	var apart []string
	for _, other := range s.cluster.Watcher.Members(id.Name) {
		if theirs, _ := other.Group(false); theirs != id && other.Policy.Watched(s.WatchAllReleases) && other.NamespaceUnread() == nil {
			apart = append(apart, text.Name(other.Key.Namespace))
		}
	}
	if apart = slices.Compact(apart); len(apart) > 0 {
		s.add(Finding{
			Code: RolloutNotShared, Summary: fmt.Sprintf("the rollout %s also stands in %s, whose members do not roll out together with this one", id.Name, text.List(apart)),
			Detail: fmt.Sprintf("A group belongs to its namespace. If these are meant to be one, list %s in the annotation %s of each Namespace.",
				id.Name, release.SharedRolloutsAnnotation),
		})
	}
}
