package engine

import (
	"context"
	"maps"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide/memory"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

const (
	// surveyGap is the least time between two lists of the releases that are not watched.
	surveyGap = 15 * time.Second
	// surveyPoll is how often a release that waits for such a list is reconciled.
	surveyPoll = 500 * time.Millisecond
	// maxShards bounds the memory that made-up shard labels can take.
	maxShards = 256
)

// activity remembers the signs that each helm-controller, known by its shard, is
// at work. It has few workers, so a release can wait long behind the actions of others.
type activity struct {
	// progressAt is when a status last changed.
	progressAt map[string]time.Time
	// running holds the watched releases in an action, and surveyed the end of the longest action of the others.
	running    map[release.Key]action
	surveyed   map[string]time.Time
	surveyedAt time.Time
}

type action struct {
	shard string
	ends  time.Time
}

func newActivity() activity {
	return activity{progressAt: map[string]time.Time{}, running: map[release.Key]action{}}
}

func (a *activity) observe(old, rel *release.Release, now time.Time) {
	if old != nil && old.Status == rel.Status {
		return
	}
	began := memory.Earliest(rel.Status.Reconciling.Since, now)
	if old != nil {
		began = now
		a.noteProgress(rel.Shard, now)
	}
	a.forget(rel.Key)
	if rel.Phase() == release.Running {
		a.running[rel.Key] = action{rel.Shard, began.Add(rel.ActionTimeout)}
	}
}

func (a *activity) noteProgress(shard string, at time.Time) {
	if len(a.progressAt) >= maxShards {
		maps.DeleteFunc(a.progressAt, func(other string, _ time.Time) bool { return other != "" })
	}
	a.progressAt[shard] = memory.Latest(a.progressAt[shard], at)
}

func (a *activity) forget(key release.Key) { delete(a.running, key) }

// busyAt returns the last moment, up to now, at which a shard's controller is known to have been at work.
func (a *activity) busyAt(shard string, now time.Time) time.Time {
	last := memory.Latest(a.progressAt[shard], a.surveyed[shard])
	for _, running := range a.running {
		if running.shard == shard {
			last = memory.Latest(last, running.ends)
		}
	}
	if last.After(now) {
		return now
	}
	return last
}

// survey looks for Flux's work on the releases that are not watched. If they cannot be listed, it finds none.
func (e *Engine) survey(ctx context.Context) {
	began, busy := e.ports.Now(), map[string]time.Time{}
	err := e.ports.Reader.ListUnlabelled(ctx, func(rel *release.Release) {
		last := memory.Latest(rel.Status.Ready.Since, rel.Status.Reconciling.Since)
		if rel.Phase() == release.Running {
			last = last.Add(rel.ActionTimeout)
		}
		busy[rel.Shard] = memory.Latest(busy[rel.Shard], last)
	})
	if err != nil {
		e.ports.Log.Debug("cannot list the releases that are not watched", "error", err.Error())
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.activity.surveyed, e.activity.surveyedAt = busy, began
}
