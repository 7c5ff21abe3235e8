package workload

import (
	"fmt"
	"time"

	"github.com/values-watcher/values-watcher/internal/flux/text"
)

const (
	// maxCrashes is how often one container must stop during a soak to fail it. A node's reboot may cost it two.
	maxCrashes = 3
	// recovery is how long a container must run after a restart before we trust it again.
	recovery = time.Minute
	// patience is how long a pod may be unready. It is Flux's default timeout.
	patience = 5 * time.Minute
)

// Health is what a look at the pods has shown. A greater one is worse.
type Health int

const (
	// Healthy means that nothing speaks against the release.
	Healthy Health = iota
	// Doubtful means that a pod is not well now, which may be ordinary life in a cluster. A soak goes on meanwhile.
	Doubtful
	// Unhealthy means that the release has proved to be broken.
	Unhealthy
)

// Verdict is a Health, and why.
type Verdict struct {
	Health Health
	// Cause is safe text that names the workload and the pod. It is empty when all is Healthy.
	Cause string
}

// worsen keeps the first of the worst causes.
func (v *Verdict) worsen(health Health, cause string) {
	if health > v.Health {
		*v = Verdict{health, cause}
	}
}

// Monitor follows the pods of one release through a soak. Its zero value is ready for use.
type Monitor struct {
	since   time.Time
	verdict Verdict
	// Only what the last snapshot had is kept.
	pods map[podID]*podHistory
}

type podID struct{ namespace, name, uid string }

type podHistory struct {
	unreadySince time.Time
	containers   map[string]*containerHistory
}

type containerHistory struct {
	// before is how many of its restarts came before the soak.
	before, restarts         int
	restartedAt, faultySince time.Time
}

// Observe judges a snapshot, taken at now, of a soak that began at since. Call it
// every few seconds. Unhealthy is final, until another since starts a new soak.
func (m *Monitor) Observe(s Snapshot, since, now time.Time) Verdict {
	if !since.Equal(m.since) {
		*m = Monitor{since: since}
	}
	if m.verdict.Health == Unhealthy {
		return m.verdict
	}
	earlier := m.pods
	m.pods, m.verdict = map[podID]*podHistory{}, Verdict{}
	for _, w := range s.Workloads {
		for _, pod := range w.current() {
			id := podID{w.Namespace, pod.Name, pod.UID}
			history := earlier[id]
			if history == nil {
				history = &podHistory{containers: map[string]*containerHistory{}}
			}
			m.pods[id] = history
			m.observePod(&w, &pod, history, now)
		}
		if w.down() {
			m.verdict.worsen(Doubtful, w.String()+" has no ready pod")
		}
	}
	return m.verdict
}

func (m *Monitor) observePod(w *Workload, pod *Pod, history *podHistory, now time.Time) {
	for _, c := range pod.Containers {
		if history.containers[c.Name] == nil {
			history.containers[c.Name] = firstSight(pod, &c, m.since)
		}
		if health, what := history.containers[c.Name].observe(&c, now); health != Healthy {
			m.verdict.worsen(health, w.describe(pod, &c, what))
		}
	}
	// A pod that finds no node, or has lost its node, is the cluster's trouble.
	// It delays the soak for a while, and then the other pods decide.
	if unreadyFor := track(&history.unreadySince, !pod.Ready, now); !pod.Ready && unreadyFor < patience {
		m.verdict.worsen(Doubtful, w.String()+": pod "+text.Name(pod.Name)+" is not ready")
	}
}

// firstSight works out which restarts fell into the soak. A status dates only the last one.
func firstSight(pod *Pod, c *Container, since time.Time) *containerHistory {
	h := &containerHistory{before: c.Restarts, restarts: c.Restarts}
	if c.Restarts > 0 && c.LastExit.After(since) {
		h.before, h.restartedAt = c.Restarts-1, c.LastExit
	}
	if pod.Created.After(since) {
		h.before = 0
	}
	return h
}

func (h *containerHistory) observe(c *Container, now time.Time) (health Health, what string) {
	if c.Restarts > h.restarts {
		h.restarts, h.restartedAt = c.Restarts, now
	}
	crashes := h.restarts - h.before
	if c.Waiting == CrashLoop {
		crashes++ // the kubelet counts a crash only when it restarts the container
	}
	fault := c.fault()
	faultyFor := track(&h.faultySince, fault != "", now)
	switch {
	case crashes >= maxCrashes && fault != "":
		return Unhealthy, "keeps crashing, and " + fault
	case crashes >= maxCrashes:
		return Unhealthy, fmt.Sprintf("has restarted %d times", crashes)
	case faultyFor >= patience:
		return Unhealthy, fmt.Sprintf("%s, and has been unwell for %d minutes", fault, int(faultyFor.Minutes()))
	case fault != "":
		return Doubtful, fault
	case now.Before(h.restartedAt.Add(recovery)):
		return Doubtful, "has just restarted"
	}
	return Healthy, ""
}

// track keeps in since when a condition began to hold, and returns for how long it has.
func track(since *time.Time, holds bool, now time.Time) time.Duration {
	if !holds {
		*since = time.Time{}
		return 0
	}
	if since.IsZero() {
		*since = now
	}
	return now.Sub(*since)
}
