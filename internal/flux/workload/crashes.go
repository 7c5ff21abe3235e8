package workload

import (
	"fmt"
	"time"
)

const (
	// maxCrashes is how often one container must stop during a soak to fail it. A node's reboot may cost it two.
	maxCrashes = 3
	// recovery is how long a container must run after a restart before we trust it again.
	recovery = time.Minute
	// patience is how long a pod may be unready. It is Flux's default timeout.
	patience = 5 * time.Minute
)

// containerHistory tells a container that is broken from one that has had a bad moment.
type containerHistory struct {
	// before is how many of its restarts came before the soak.
	before, restarts         int
	restartedAt, faultySince time.Time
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
