package simulation

import (
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/engine"
	"github.com/values-watcher/values-watcher/internal/decide/schedule"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// Record is what all the watchers of a world have done and reported.
type Record struct {
	Triggers []Trigger
	Events   []engine.Event
	Skips    map[decide.Skip]int
	Outcomes map[decide.Outcome]int
	// States is the running watcher's state of each release.
	States map[string]decide.State
	// Reads and Patches count the calls that were served, and PatchErrors those that the engine counted as failed.
	Reconciles, Reads, Patches, PatchErrors int
	// GroupWrites counts those of RolloutGroups.
	GroupWrites int
	// Wakes counts the requests to Kustomizations.
	Wakes int
	// Holds has the hold of each release that the running watcher holds.
	Holds map[string]schedule.Hold
}

// Trigger is one that the engine counted.
type Trigger struct {
	At      time.Duration
	Release string
	Action  string
	Reason  decide.Reason
}

func newRecord() Record {
	return Record{Skips: map[decide.Skip]int{}, Outcomes: map[decide.Outcome]int{}, States: map[string]decide.State{}, Holds: map[string]schedule.Hold{}}
}

func (p *watcher) Emit(event engine.Event) {
	if event.Compose != nil {
		event.Message = event.Compose()
	}
	if p.alive() && event.Message != "" {
		p.world.notef("watcher: event on %s: %s: %s", event.Release.Key.Name, event.Reason, event.Message)
		p.world.Events = append(p.world.Events, event)
	}
}

// recorder is a watcher's engine.Metrics.
type recorder struct{ *watcher }

func (r recorder) Triggered(key release.Key, reason decide.Reason, action string, _ time.Duration) {
	if r.alive() {
		r.world.Triggers = append(r.world.Triggers, Trigger{r.world.elapsed, key.Name, action, reason})
	}
}

func (r recorder) Skipped(reason decide.Skip, changes int) {
	if r.alive() && changes > 0 {
		r.world.Skips[reason] += changes
	}
}

func (r recorder) Ended(outcome decide.Outcome, _ time.Duration) {
	if r.alive() {
		r.world.tracef("watcher: outcome %s", outcome)
		r.world.Outcomes[outcome]++
	}
}

func (r recorder) PatchFailed(error) {
	if r.alive() {
		r.world.PatchErrors++
	}
}

func (r recorder) SetState(key release.Key, state decide.State) {
	if r.alive() && r.world.States[key.Name] != state {
		r.world.tracef("watcher: %s is %s", key.Name, state)
		r.world.States[key.Name] = state
	}
}

func (r recorder) SetHold(key release.Key, wait *schedule.Wait) {
	switch {
	case !r.alive():
	case wait == nil:
		delete(r.world.Holds, key.Name)
	case r.world.Holds[key.Name] != wait.Hold:
		r.world.notef("watcher: holds %s for %s", key.Name, wait.For)
		r.world.Holds[key.Name] = wait.Hold
	}
}

func (r recorder) Forget(key release.Key) {
	if r.alive() {
		delete(r.world.States, key.Name)
		delete(r.world.Holds, key.Name)
	}
}

func (recorder) SetRollout(release.GroupID, *schedule.GroupFigures) {}
