package diagnose

import (
	"fmt"
	"slices"
	"strings"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

const getAGate = "The install gives it a whole gate on Flux 2.7 and Kubernetes 1.36 or later. On an older cluster, add the Kustomize patch from the manual."

func (s *subject) rolloutPlace() (place Rollout) {
	place.Gated, place.Held = s.rel.Gated, s.rel.Held
	if id, member := s.rel.Group(s.NoCrossNamespaceRefs); member {
		place.Group, place.Wave = id.Name, int(s.rel.Policy.Rollout.Wave)
	}
	return place
}

func (s *subject) checkRollout() {
	if s.cluster.Peers != nil {
		if contradiction := s.cluster.Peers.Contradiction(s.rel); contradiction != "" {
			s.add(Finding{Code: BadSetting, Summary: contradiction, Detail: "Give this release the later wave, or that one the earlier."})
		}
	}
	s.checkSoak()
	s.checkEnforced()
	s.checkGate()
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
	if cause := s.Member.Record.Crash.Cause; cause != "" {
		return "it has failed its soak: " + cause
	}
	return ""
}

// checkEnforced reports a group, a window or a freeze that Flux can go past.
func (s *subject) checkEnforced() {
	settings := strings.Join(s.stagedBy(), " and ")
	switch {
	case settings == "" || !s.watched() || s.rel.GatesSpec:
	case !s.rel.Gated:
		s.add(Finding{
			Code: NoGate, Summary: "not enforced: " + settings + ". With no gate, Flux's own interval" + s.interval() + " can apply a change too early",
			Detail: getAGate,
		})
	default:
		s.add(Finding{
			Code: PartialGate, Summary: "its hand-written gate does not stage inline values or the chart's version",
			Detail: "Flux applies an edit of the spec at once, whatever " + settings + " may say. " + getAGate,
		})
	}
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

// checkGate reports a closed gate that no hold accounts for.
func (s *subject) checkGate() {
	if !s.rel.GateClosed() || s.wait != nil || s.rel.Suspended {
		return
	}
	gate := "its gate is closed"
	if s.rel.SpecHeld() {
		gate += fmt.Sprintf(" for its edited spec (generation %d)", s.rel.Generation)
	}
	f := Finding{
		Code: Held, Summary: gate + ", and nothing is known to hold it",
		Detail: "Flux says DependencyNotReady meanwhile. A running watcher opens the gate within seconds.",
	}
	switch {
	case s.Facts.Unread || s.rel.NamespaceUnread() != nil:
		f.Summary, f.Detail = gate, "Flux says DependencyNotReady meanwhile. What holds it depends on something that could not be read."
	case s.watched() && s.rel.Staged() && s.Decision.RunsHelm(s.Facts):
		f.Summary = gate + ", and it is next in line"
	case s.Decision.HadValues(s.Facts) || !s.watched():
		f.Detail += " If none is running, the command does; Flux then applies the current spec and values."
		f.Commands = []string{s.openGate()}
	}
	s.add(f)
}

// openGate returns the command that does so with no watcher.
func (s *subject) openGate() string {
	return s.commandOn("kubectl annotate helmrelease", s.rel.Key, release.HeldAnnotation+"-", release.GenerationAnnotation+"-")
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
