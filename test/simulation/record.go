package simulation

import (
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/engine"
	"github.com/values-watcher/values-watcher/internal/decide/hold"
	"github.com/values-watcher/values-watcher/internal/decide/rollout"
	"github.com/values-watcher/values-watcher/internal/decide/tally"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// Record is what all the watchers of a world have done and reported.
type Record struct {
	Triggers []Trigger
	Events   []engine.Event
	Skips    map[decide.Skip]int
	Outcomes map[tally.Outcome]int
	// States is the running watcher's state of each release.
	States map[string]tally.State
	// Reads and Patches count the calls that were served, and PatchErrors those that the engine counted as failed.
	Reconciles, Reads, Patches, PatchErrors int
	// Rollout is the last figures of any group.
	Rollout *rollout.Progress
	// Wakes counts the requests to Kustomizations.
	Wakes int
	// Holds has the hold of each release that the running watcher holds.
	Holds map[string]hold.Name
}

// Trigger is one that the engine counted.
type Trigger struct {
	At      time.Duration
	Release string
	Action  string
	Reason  decide.Reason
}

func newRecord() Record {
	return Record{Skips: map[decide.Skip]int{}, Outcomes: map[tally.Outcome]int{}, States: map[string]tally.State{}, Holds: map[string]hold.Name{}}
}

func (p *watcher) Emit(event engine.Event) {
	if event.Compose != nil {
		event.Message = event.Compose()
	}
	if p.alive() && event.Message != "" {
		p.world.tracef("watcher: event on %s: %s: %s", event.Release.Key.Name, event.Reason, event.Message)
		p.world.Events = append(p.world.Events, event)
	}
}

// recorder is a watcher's tally.Recorder.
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

func (r recorder) Ended(outcome tally.Outcome, _ time.Duration) {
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

func (r recorder) SetState(key release.Key, state tally.State) {
	if r.alive() && r.world.States[key.Name] != state {
		r.world.tracef("watcher: %s is %s", key.Name, state)
		r.world.States[key.Name] = state
	}
}

func (r recorder) SetHold(key release.Key, wait *hold.Wait) {
	switch {
	case !r.alive():
	case wait == nil:
		delete(r.world.Holds, key.Name)
	case r.world.Holds[key.Name] != wait.Hold:
		r.world.tracef("watcher: holds %s for %s", key.Name, wait.For)
		r.world.Holds[key.Name] = wait.Hold
	}
}

func (r recorder) Forget(key release.Key) {
	if r.alive() {
		delete(r.world.States, key.Name)
		delete(r.world.Holds, key.Name)
	}
}

func (r recorder) SetRollout(_ rollout.ID, progress *rollout.Progress) {
	if r.alive() {
		r.world.Rollout = progress
	}
}

func (recorder) SetWatchUp(string, string, bool) {}
func (recorder) ForgetWatches()                  {}
