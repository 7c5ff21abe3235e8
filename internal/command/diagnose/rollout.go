package diagnose

import (
	"fmt"
	"slices"

	"github.com/values-watcher/values-watcher/internal/decide/schedule"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

func rolloutPlace(s *subject) (place RolloutReport) {
	place.Gated, place.Held = s.Rel.Gated, s.Rel.Held
	if id, member := s.Rel.Group(s.Settings.NoCrossNamespaceRefs); member {
		place.Group, place.Wave = id.Name, int(s.Rel.Policy.Rollout.Wave)
	}
	return place
}

func checkRollout(s *subject) {
	others := func(key release.Key) (*release.Release, bool) { return s.cluster.Release(key).Release, true }
	if contradiction := schedule.Contradiction(s.Rel, others, s.Settings.NoCrossNamespaceRefs); contradiction != "" {
		s.add(Finding{Code: BadSetting, Summary: contradiction, Detail: "Give this release the later wave, or that one the earlier."})
	}
	checkEnforced(s)
}

// checkSoak reports pods that the watcher has seen fail, which Flux's status does not show.
func checkSoak(s *subject) {
	if soakFailure(s) == "" {
		return
	}
	s.add(Finding{
		Code: SoakFailed, Stuck: !s.Decision.Triggers() && !s.Rel.Suspended && !s.Rel.Upgrading(), Summary: soakFailure(s),
		Detail: "Flux does not look at the pods again once a release is Ready. The change is kept from the other members. " +
			"Correct or revert it; if the cause lay elsewhere and is gone, a forced upgrade starts a new soak.",
		Commands: []string{s.Command("values-watcher", "rollouts", "-n", s.Rel.Key.Namespace)},
	})
}

// checkSoakWait reports a soak that the watcher has no pods for.
func checkSoakWait(s *subject) {
	if s.SoakWait.Cause == "" {
		return
	}
	f := Finding{
		Code: SoakWaiting, Stuck: s.SoakWait.Stuck, Summary: "its soak waits: " + s.SoakWait.Cause,
		Detail:   "A soak counts only the time in which pods with the change are well, and the later members wait for it.",
		Commands: []string{s.Command("values-watcher", "rollouts", "-n", s.Rel.Key.Namespace)},
	}
	if s.SoakWait.Remedy != "" {
		f.Detail += " For it to go on, " + s.SoakWait.Remedy + "."
	}
	s.add(f)
}

// soakFailure says how the release has failed its soak, or returns "".
func soakFailure(s *subject) string {
	if s.Crash != "" {
		return "it has failed its soak: " + s.Crash
	}
	return ""
}

// stagedBy names the settings for which the release's changes wait.
func stagedBy(s *subject) (settings []string) {
	if id, member := s.Rel.Group(s.Settings.NoCrossNamespaceRefs); member {
		settings = append(settings, "the rollout "+id.Name)
	}
	for _, c := range s.Rel.Calendars() {
		if c.Window != nil {
			settings = append(settings, "the window on "+c.Place)
		}
		if c.FrozenAt(s.Now) {
			settings = append(settings, "the freeze on "+c.Place)
		}
	}
	return settings
}

// checkNamesakes reports groups of the same name in other namespaces, which people may take for one.
func checkNamesakes(s *subject) {
	id, member := s.Rel.Group(s.Settings.NoCrossNamespaceRefs)
	couldBeShared := !s.Settings.NoCrossNamespaceRefs && s.Rel.NamespaceUnread() == nil
	if !member || !s.Watched() || !couldBeShared {
		return
	}
	var apart []string
	fleet, _ := s.cluster.Fleet() // a user who may not list all releases is told so by the other findings that need them
	for _, other := range fleet.members[id.Name] {
		theirs, _ := other.Group(false)
		if theirs != id && other.Policy.Watched(s.Settings.WatchAllReleases) && other.NamespaceUnread() == nil {
			apart = append(apart, text.Name(other.Key.Namespace))
		}
	}
	apart = slices.Compact(apart)
	if len(apart) > 0 {
		s.add(Finding{
			Code: RolloutNotShared, Summary: fmt.Sprintf("the rollout %s also stands in %s, whose members do not roll out together with this one", id.Name, text.List(apart)),
			Detail: fmt.Sprintf("A group belongs to its namespace. If these are meant to be one, list %s in the annotation %s of each Namespace.",
				id.Name, release.SharedRolloutsAnnotation),
		})
	}
}
