package simulation

import (
	"cmp"
	"slices"

	"github.com/values-watcher/values-watcher/internal/api"
	"github.com/values-watcher/values-watcher/internal/decide/engine"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// This file has the waits that are meant to need a person: behind a related change of an earlier wave, and those that the watcher warns of.

// isStuck reports whether the watcher has warned that only a person can end the wait of a release, or of one that it depends on.
func (w *World) isStuck(r *helmRelease) bool {
	return slices.ContainsFunc(append(w.dependencies(r), r), func(d *helmRelease) bool {
		warned := slices.ContainsFunc(w.Events, func(e engine.Event) bool { return e.Warning && e.Reason == "WaitCycle" && e.Release.Key.Name == d.Name })
		return warned && w.verdictOf(d).Stuck
	})
}

// verdictOf returns what a member's RolloutGroup says of it.
func (w *World) verdictOf(r *helmRelease) api.Verdict {
	for _, group := range w.groups {
		for _, members := range group.Status.Members {
			if slices.Contains(members.Releases, r.Namespace+"/"+r.Name) {
				return members.Verdict
			}
		}
	}
	return api.Verdict{}
}

// followsRelated reports whether an earlier wave has another change of the same key: one that it has yet to get, or has tried and is not well with.
func (w *World) followsRelated(r *helmRelease, c change) bool {
	isEarlier := func(o *helmRelease) bool { return w.waveOf(o) < w.waveOf(r) }
	for tried, trials := range w.trials {
		for _, t := range trials {
			well := w.releases[t.by.Name] == t.by && t.by.deployed().has(tried) && !w.unsettled(t.by)
			if tried.key == c.key && tried != c && t.group == w.groupOf(r) && isEarlier(t.by) && !well {
				return true
			}
		}
	}
	return slices.ContainsFunc(w.members(r), func(o *helmRelease) bool {
		wanted, err := w.wanted(o)
		return err == nil && isEarlier(o) && slices.ContainsFunc(o.pendingOf(wanted), func(theirs change) bool { return theirs.key == c.key })
	})
}

// waveOf returns the earliest wave among a member and those of its group that depend on it. It is one digit here.
func (w *World) waveOf(r *helmRelease) string {
	wave := cmp.Or(r.Annotations[release.WaveAnnotation], "1")
	for _, o := range w.members(r) {
		if slices.Contains(w.dependencies(o), r) {
			wave = min(wave, cmp.Or(o.Annotations[release.WaveAnnotation], "1"))
		}
	}
	return wave
}

// approveByHand does what the watcher has asked a person to. It also passes a halt for a related change, whose cause may have been another.
func (w *World) approveByHand(r *helmRelease, wanted content) {
	verdict := w.verdictOf(r)
	related := slices.ContainsFunc(r.pendingOf(wanted), func(c change) bool { return w.followsRelated(r, c) })
	switch {
	case verdict.Stuck && w.isStuck(r) && w.restless == "":
		w.excuse(stuckWithWarning)
	case verdict.Hold == "halted" && related:
		w.excuse("a change stayed halted for an earlier wave's failure at the same path")
	default:
		return
	}
	w.Approve(r.Name)
}
