package diagnose

import (
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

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
	if s.rel.Policy.Rollout != nil && !s.rel.Gated && s.watched() {
		s.add(Finding{
			Code: NoGate, Summary: "in a rollout, but with no gate: Flux's own interval" + s.interval() + " can apply a change before its turn",
			Detail: "The install gives it one on Flux 2.7 and Kubernetes 1.36 or later. On an older cluster, add the Kustomize patch from the manual.",
		})
	}
	if !s.rel.Gated || !s.rel.Held || s.wait != nil || s.rel.Suspended {
		return
	}
	f := Finding{
		Code: Held, Summary: "its rollout gate is closed, and nothing is known to hold it",
		Detail: "A running watcher opens it within seconds. If none is running, remove the annotation; Flux then applies the current values.",
	}
	if s.watched() && s.rel.Policy.Rollout != nil && s.Decision.RunsHelm(s.Facts) {
		f.Summary = "waits at its rollout gate, and is next in line"
	} else if s.Decision.HadValues(s.Facts) || !s.watched() {
		f.Commands = []string{s.commandOn("kubectl annotate helmrelease", s.rel.Key, release.HeldAnnotation+"-")}
	}
	s.add(f)
}
