package memory

import (
	"time"

	"github.com/values-watcher/values-watcher/internal/decide/change"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/workload"
)

// The pods are read some twenty times in a soak, within these bounds. Their restart counts show a crash in between.
const (
	looksPerSoak              = 20
	shortestLook, longestLook = 2 * time.Second, 30 * time.Second
)

// Soak judges a release's pods during its soak. Flux never looks at them again once it is Ready.
type Soak struct {
	monitor workload.Monitor
	// lookedAt is when the pods were last read, and wellAt when they were last found well.
	lookedAt, wellAt time.Time
	// blind means that they cannot be read, so that the soak is time only.
	blind bool
	// passed is news for TakePassed.
	passed bool
}

// NextLook returns when the release's pods are to be read, or zero if it is not in a soak.
func (s *Staging) NextLook(rel *release.Release) time.Time {
	if s == nil || !s.history.Trial.Soaking() {
		return time.Time{}
	}
	since := s.history.Trial.Since
	next := Latest(s.Soak.lookedAt, since).Add(min(max(rel.Soak()/looksPerSoak, shortestLook), longestLook))
	if end := since.Add(rel.Soak()); s.Soak.lookedAt.Before(end) {
		return Earliest(next, end)
	}
	return next
}

// SawPods takes a read of the pods that began at a time.
func (s *Staging) SawPods(rel *release.Release, pods workload.Snapshot, at time.Time) {
	since := s.history.Trial.Since
	if since.IsZero() || at.Before(since) {
		return
	}
	s.Soak.lookedAt, s.Soak.blind = at, false
	switch verdict := s.Soak.monitor.Observe(pods, since, at); verdict.Health {
	case workload.Healthy:
		s.Soak.wellAt = at
	case workload.Unhealthy:
		s.history.Crash = release.Crash{Revision: rel.Status.Latest.Number, Cause: verdict.Cause}
		s.history.Trial.Fail()
	default: // the soak goes on until they are one or the other
	}
}

// MissedPods takes a read that has failed. If no later one could succeed either, time alone ends the soak.
func (s *Staging) MissedPods(forGood bool, at time.Time) {
	if s.Soak.lookedAt = at; forGood {
		s.Soak.blind, s.Soak.wellAt = true, at
	}
}

// conclude passes a trial that has lasted its time, with the pods found well at its end.
func (k *Soak) conclude(h *change.History, soak time.Duration, now time.Time) {
	trial := h.Trial
	if !trial.Soaking() || soak > 0 && k.wellAt.Before(trial.Since.Add(soak)) {
		return
	}
	h.Pass(soak > 0 && k.blind, now)
	k.monitor, k.passed = workload.Monitor{}, soak > 0 && len(trial.Leaves) > 0 && !trial.NoProof
}

// TakePassed reports, once, that a soak has ended well, and whether it was time only.
func (s *Staging) TakePassed() (passed, timeOnly bool) {
	if s == nil {
		return false, false
	}
	passed, s.Soak.passed = s.Soak.passed, false
	return passed, s.history.Trial.TimeOnly
}
