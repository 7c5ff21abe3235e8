package decide

// Progress is how far the values now in a release's sources and spec have come.
type Progress uint8

// The steps, in the order in which a change takes them. A further edit supersedes it, and starts at Seen.
const (
	// Ignored is the progress of a release that is not watched, or is suspended.
	Ignored Progress = iota
	// Seen means that there may be a change: a source is unread, or within its debounce or grace.
	Seen
	// Blocked means that the values are missing, or do not merge.
	Blocked
	// Waiting means that a trigger is called for, and has not gone.
	Waiting
	// Requested means that Flux has the change in hand, or is about to.
	Requested
	// Deployed means that Helm's record shows the change.
	Deployed
	// Failed means that Flux's last try of it has failed, or its pods have failed a soak.
	Failed
)

// Standing is the one answer to "where does this release stand?". The holds, the
// metrics and the commands all go by it. Package memory makes it.
type Standing struct {
	Progress  Progress
	Watched   bool
	Suspended bool
	// Broken means that the release has failed, with these values or earlier ones. So its next change may be a fix.
	Broken bool
	// SameValues means that Flux has attempted the values now in its sources.
	SameValues bool
	// Final means that it has Failed, and that no retry is to come but those that go on for ever.
	Final bool
	// UnderWay means that it takes up a place in its group, and Soaking that it runs a change which it has yet to prove.
	UnderWay, Soaking bool
	// Unusable means that a source cannot be read, or that the values were last found missing or invalid.
	Unusable bool
	// Triggering means that the rules call for a trigger or a wait, and Followed that one has gone and awaits Flux's answer.
	Triggering, Followed bool
	Unconfirmed          bool
	// Stalled and Failing are what Flux's status shows, whichever values that was about.
	Stalled, Failing bool
	// AwaitsHelm means that Helm has yet to finish an attempt with the values, as while Flux waits for a dependency.
	AwaitsHelm bool
	// Throttled and Halted are set for the holds of those names.
	Throttled, Halted bool
}

// Pending reports whether the release has, or may have, a change that it has neither deployed nor failed with.
func (s Standing) Pending() bool {
	return s.Progress == Seen || s.Progress == Waiting || s.Progress == Requested
}

// State sums a Standing up, for the metric release_state.
type State string

// The states.
const (
	StateSuspended   State = "suspended"
	StateBlocked     State = "blocked"
	StateThrottled   State = "throttled"
	StateHalted      State = "halted"
	StateWaiting     State = "waiting"
	StateRequested   State = "requested"
	StateUnconfirmed State = "unconfirmed"
	StateStalled     State = "stalled"
	StateFailing     State = "failing"
	StateCurrent     State = "current"
)

// State returns the first state that fits.
func (s Standing) State() State {
	switch {
	case s.Suspended:
		return StateSuspended
	case s.Unusable:
		return StateBlocked
	case s.Throttled:
		return StateThrottled
	case s.Halted:
		return StateHalted
	case s.Triggering:
		return StateWaiting
	case s.Followed:
		return StateRequested
	case s.Unconfirmed:
		return StateUnconfirmed
	case s.Stalled:
		return StateStalled
	case s.Failing:
		return StateFailing
	case s.AwaitsHelm:
		return StateWaiting
	}
	return StateCurrent
}

// Stage sums the Standing of a group's member up, for the metric rollout_members.
type Stage string

// The stages.
const (
	StageFailed   Stage = "failed"
	StageUnderWay Stage = "under-way"
	StagePending  Stage = "pending"
	StageSoaking  Stage = "soaking"
	StageDone     Stage = "done"
)

// Stages lists every Stage.
func Stages() []Stage {
	return []Stage{StageFailed, StageUnderWay, StagePending, StageSoaking, StageDone}
}

// Stage returns the first stage that fits.
func (s Standing) Stage() Stage {
	switch {
	case s.Progress == Failed || s.Progress == Blocked:
		return StageFailed
	case s.UnderWay:
		return StageUnderWay
	case s.Pending():
		return StagePending
	case s.Soaking:
		return StageSoaking
	}
	return StageDone
}

// Outcome is how a trigger ended.
type Outcome string

// The outcomes.
const (
	OutcomeRecovered   Outcome = "recovered"
	OutcomeApplied     Outcome = "applied"
	OutcomeFailed      Outcome = "failed"
	OutcomeUnconfirmed Outcome = "unconfirmed"
)

// Outcomes lists every Outcome.
func Outcomes() []Outcome {
	return []Outcome{OutcomeRecovered, OutcomeApplied, OutcomeFailed, OutcomeUnconfirmed}
}
