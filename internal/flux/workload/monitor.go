package workload

import (
	"cmp"
	"slices"
	"time"
)

// Health is what a look at the pods means for a soak. A greater one is worse.
type Health int

const (
	// Healthy means that every workload which is meant to have pods was seen well.
	Healthy Health = iota
	// Doubtful means that one is not well now, which may be ordinary life in a cluster.
	Doubtful
	// Stuck means that this is unlikely to pass by itself.
	Stuck
	// Unhealthy means that the change has proved to be broken, or has been given up.
	Unhealthy
)

// SoakResult is a Health, and why.
type SoakResult struct {
	Health Health
	// Cause and Remedy are as in a Judgement. Cause is empty when all is Healthy.
	Cause, Remedy string
	// WellSince is since when each workload has had a ready pod of its template without a break. It is zero if one has none now.
	WellSince time.Time
	// HasPods means that some workload is meant to have pods. Unseen is safe text for a part that could not be checked, or "".
	HasPods bool
	Unseen  string
}

// worsen keeps the first of the worst causes.
func (a *SoakResult) worsen(health Health, cause, remedy string) {
	if health > a.Health {
		a.Health, a.Cause, a.Remedy = health, cause, remedy
	}
}

// Sample is one read of a release in its soak.
type Sample struct {
	Snapshot
	// Manifest is that of the revision which Flux has deployed.
	Manifest RevisionManifest
	// GivenUp means that Helm no longer has that revision deployed.
	GivenUp bool
}

// GivenUp is the cause for a Sample that has that set.
const GivenUp = "the change was given up: somebody has rolled the Helm release back, or replaced or uninstalled it"

// Span is when a soak began, and before that Flux's first attempt at its change.
type Span struct{ Attempted, Since time.Time }

// Monitor follows the pods of one release through a soak. Its zero value is ready for use.
type Monitor struct {
	since      time.Time
	assessment SoakResult
	// wasWell has the workloads that were Well at some look.
	wasWell []ID
	// containers has only those of the last snapshot.
	containers map[containerID]*containerHistory
}

type containerID struct{ namespace, pod, uid, name string }

// Observe judges a sample that was taken at now. Call it every few seconds. Unhealthy is final, until another span starts a new soak.
func (m *Monitor) Observe(s Sample, span Span, now time.Time) SoakResult {
	if !span.Since.Equal(m.since) {
		*m = Monitor{since: span.Since}
	}
	if m.assessment.Health == Unhealthy {
		return m.assessment
	}
	m.assessment = SoakResult{WellSince: m.since, Unseen: s.unseen()}
	if s.GivenUp {
		m.assessment.worsen(Unhealthy, GivenUp, "")
	}
	all := judgeAll(s.Snapshot, &s.Manifest, span, now)
	for _, id := range m.wasWell {
		if s.Manifest.Unread && !slices.ContainsFunc(all, func(j Judgement) bool { return j.ID == id }) {
			all = append(all, s.judgeAbsent(id))
		}
	}
	earlier := m.containers
	m.containers = map[containerID]*containerHistory{}
	for _, j := range all {
		if j.Workload != nil {
			m.observeContainers(j.Workload, earlier, now)
		}
		m.take(j, s.Manifest.DeployedAt)
	}
	return m.assessment
}

func (s *Sample) unseen() string {
	switch {
	case s.Manifest.Unread:
		return "Helm's manifest could not be read"
	case s.Truncated:
		return "it has more workloads or pods than are read"
	}
	return ""
}

func (m *Monitor) take(j Judgement, deployedAt time.Time) {
	a := &m.assessment
	switch j.Wellness {
	case Off:
		return
	case Unseen:
		a.Unseen = cmp.Or(a.Unseen, j.Cause)
		return
	case Well:
		if !slices.Contains(m.wasWell, j.ID) {
			m.wasWell = append(m.wasWell, j.ID)
		}
	case Progressing, Broken: // a container's history tells whether that lasts
		a.worsen(Doubtful, j.Cause, j.Remedy)
	case Stalled, Missing, NotRun, ScaledToZero:
		if !m.onlyLacksRoom(j, deployedAt) {
			a.worsen(Stuck, j.Cause, j.Remedy)
		}
	case Rejected, Undone:
		a.worsen(Unhealthy, j.Cause, "")
	}
	a.HasPods = true
	if j.wellSince.IsZero() || a.WellSince.IsZero() {
		a.WellSince = time.Time{}
	} else {
		a.WellSince = latest(a.WellSince, j.wellSince)
	}
}

// onlyLacksRoom reports whether a workload has rolled its template out, and is short of pods for a cause that the change has no part in.
// A further pod that finds no node, or a node that is lost, is the cluster's trouble. The other pods then decide.
func (m *Monitor) onlyLacksRoom(j Judgement, deployedAt time.Time) bool {
	w := j.Workload
	if j.Wellness != Stalled || j.wellSince.IsZero() || !w.Strategy.allows(j.Outdated) {
		return false
	}
	neverCameUp := func(pod Pod) bool { return !pod.Ready && !pod.Created.Before(deployedAt.Truncate(time.Second)) }
	return slices.Contains(m.wasWell, j.ID) || !w.CannotCreate && !slices.ContainsFunc(w.current(), neverCameUp)
}

func (m *Monitor) observeContainers(w *Workload, earlier map[containerID]*containerHistory, now time.Time) {
	isCurrent := w.currentTest()
	for _, pod := range w.staying() {
		for _, c := range pod.Containers {
			id := containerID{w.Namespace, pod.Name, pod.UID, c.Name}
			history := cmp.Or(earlier[id], firstSight(&pod, &c, m.since))
			m.containers[id] = history
			health, what := history.observe(&c, now)
			if health != Healthy && isCurrent(pod) {
				m.assessment.worsen(health, w.describe(&pod, &c, what), "")
			}
		}
	}
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// earliest returns the earlier of the times that are not zero.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
