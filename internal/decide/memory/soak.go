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
//
// Only the time counts for which pods of the change are known to have been ready. A pod's status says since when it has
// been, which covers the time between two looks, and that in which no watcher ran.
type Soak struct {
	monitor workload.Monitor
	// lookedAt is when the pods were last read, and wellAt too if they were well then. The time up to countedTo has been counted or lost.
	lookedAt, wellAt, countedTo time.Time
	// timeOnly is why the last look has judged no pod, and unseen a part that it could not check.
	timeOnly, unseen string
	// passed is news for TakePassed.
	passed bool
}

// NextLook returns when the release's pods are to be read, or zero if it is not in a soak.
func (s *Staging) NextLook(rel *release.Release) time.Time {
	if s == nil || !s.history.Trial.Soaking() {
		return time.Time{}
	}
	trial, lookedAt := &s.history.Trial, s.Soak.lookedAt
	next := lookedAt.Add(min(max(rel.Soak()/looksPerSoak, shortestLook), longestLook))
	if lookedAt.Before(trial.Since) { // a soak that cannot begin says so at once
		next = trial.Since.Add(shortestLook)
	}
	if end := trial.SoakEnd(rel.Soak()); lookedAt.Before(end) {
		return Earliest(next, end)
	}
	return next
}

// SawPods takes a read of the pods that began at a time.
func (s *Staging) SawPods(rel *release.Release, pods workload.Sample, at time.Time) {
	soak, trial := &s.Soak, &s.history.Trial
	if !trial.Soaking() || at.Before(trial.Since) {
		return
	}
	verdict := soak.monitor.Observe(pods, workload.Span{Attempted: trial.Began, Since: trial.Since}, at)
	soak.lookedAt, soak.wellAt, soak.timeOnly, soak.unseen, trial.Wait = at, time.Time{}, "", verdict.Unseen, release.SoakWait{}
	if !verdict.HasPods {
		soak.timeOnly = "there were no pods to look at"
	}
	clockRuns := !verdict.WellSince.IsZero()
	if clockRuns {
		from := Latest(soak.countedTo, trial.SoakEnd(0))
		trial.Lost += max(Earliest(verdict.WellSince, at).Sub(from), 0)
		soak.countedTo = at
	}
	stuck := verdict.Health == workload.Stuck
	switch {
	case verdict.Health == workload.Healthy:
		soak.wellAt = at
	case verdict.Health == workload.Unhealthy:
		s.failSoak(rel, verdict.Cause)
	case stuck || !clockRuns || !at.Before(trial.SoakEnd(rel.Soak())):
		trial.Wait = release.SoakWait{Cause: verdict.Cause, Remedy: verdict.Remedy, Stuck: stuck}
	}
}

func (s *Staging) failSoak(rel *release.Release, cause string) {
	s.history.Crash = release.Crash{Revision: rel.Status.Latest.Number, Cause: cause, Asked: rel.AskMark()}
	s.history.Trial.Fail()
	s.history.Trial.Revision, s.history.Trial.Asked = 0, ""
}

// noteRevision remembers the Helm revision that soaks.
func (s *Staging) noteRevision(rel *release.Release) {
	trial := &s.history.Trial
	soaks := trial.Soaking() && rel.Soak() > 0
	if soaks && trial.Asked == "" && rel.LastAttemptDeployed() {
		trial.Revision, trial.Asked = rel.Status.Latest.Number, rel.AskMark()
	}
}

// followRevision takes a new Helm revision. One that was asked for is a new try. Any other means that somebody has
// given the change up, and that Flux has put it back, which neither hides that from a soak nor ends a halt.
func (s *Staging) followRevision(rel *release.Release) {
	crash, trial, number := &s.history.Crash, &s.history.Trial, rel.Status.Latest.Number
	switch {
	case crash.Revision == number:
	case crash.Asked != "" && crash.Asked == rel.AskMark():
		crash.Revision = number
	default:
		*crash = release.Crash{}
	}
	switch {
	case trial.Asked == "" || trial.Revision == number:
	case trial.Asked == rel.AskMark():
		s.failSoak(rel, workload.GivenUp)
	default:
		trial.Revision, trial.Asked = 0, ""
	}
}

// MissedPods takes a read that has failed, where a later one may succeed.
func (s *Staging) MissedPods(rel *release.Release, why string, at time.Time) {
	s.Soak.lookedAt = at
	trial := &s.history.Trial
	overdue := trial.Soaking() && !at.Before(trial.SoakEnd(rel.Soak()))
	if overdue && !trial.Wait.Stuck {
		trial.Wait = release.SoakWait{Cause: why}
	}
}

// CannotSeePods takes the news that no read can succeed, so that time alone ends the soak.
func (s *Staging) CannotSeePods(at time.Time) {
	soak := &s.Soak
	soak.lookedAt, soak.wellAt, s.history.Trial.Wait = at, at, release.SoakWait{}
	soak.timeOnly, soak.unseen = "the pods are on another cluster, or the watcher may not list them", ""
}

// conclude passes a trial that has lasted its time, with the pods found well at its end.
func (soak *Soak) conclude(h *change.History, length time.Duration, now time.Time) {
	trial := h.Trial
	if !trial.Soaking() || length > 0 && soak.wellAt.Before(trial.SoakEnd(length)) {
		return
	}
	h.PassSoak(length > 0 && soak.timeOnly != "", now)
	soak.monitor = workload.Monitor{}
	soak.passed = length > 0 && len(trial.Leaves) > 0 && !trial.NoProof
}

// TakePassed says, once, that a soak has ended well, and what it has seen. Otherwise it returns "".
func (s *Staging) TakePassed() (message string) {
	if s == nil || !s.Soak.passed {
		return ""
	}
	soak := &s.Soak
	soak.passed = false
	switch {
	case soak.timeOnly != "":
		message = "The soak has ended. It was time only: " + soak.timeOnly
	case soak.unseen != "":
		message = "The soak has ended, and the pods that were seen are well"
	default:
		message = "The soak has ended, and the pods are well"
	}
	if soak.unseen != "" {
		message += ". Not all was checked: " + soak.unseen
	}
	return message
}
