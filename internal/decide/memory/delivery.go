package memory

import (
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// longestBackOff is the most that helm-controller waits between retries, by default.
const longestBackOff = 15 * time.Minute

// Delivery follows our triggers of one release until Flux is done with them.
type Delivery struct {
	// open is nil once there is an outcome. Triggers that overtake each other share it, and so one outcome.
	open *openDelivery
	// force is our last force, until a Helm attempt follows it.
	force *sentForce
	// requested means that our last trigger was a request, and the release has not been up to date and idle since.
	requested bool
	// timedOut holds from a deadline that passed until Flux next writes a status.
	timedOut bool
}

type openDelivery struct {
	heardAt, sentAt time.Time
	desired         *values.Digest
	wasUnhealthy    bool
}

// Ending is how a delivery ended, and when its first change was heard of.
type Ending struct {
	Outcome decide.Outcome
	HeardAt time.Time
}

// start takes a trigger that has landed.
func (d *Delivery) start(f *decide.Facts, decision decide.Decision, heardAt, now time.Time) {
	if d.open == nil {
		d.open = &openDelivery{heardAt: heardAt, wasUnhealthy: f.Release.Unhealthy()}
	}
	d.open.desired, d.open.sentAt = f.Values.Desired, now
	d.requested, d.timedOut = decision.Action == decide.Request, false
	if decision.Action == decide.Force {
		d.force = newForce(f, decision, d.force)
	}
}

// Open reports whether a trigger has yet to have its outcome.
func (d *Delivery) Open() bool { return d.open != nil }

// hasOtherValues reports whether that trigger was for values that the status does not show. Flux may have read them, even if they were reverted since.
func (d *Delivery) hasOtherValues(rel *release.Release) bool {
	return d.open != nil && d.open.desired.Compare(rel.Status.AttemptedDigest) == values.Different
}

// awaitsAttempt reports whether a force of ours is on its way.
func (d *Delivery) awaitsAttempt() bool { return d.force != nil && d.open != nil }

// swallowedTwice reports whether the repeat of a force has ended without a Helm attempt too.
func (d *Delivery) swallowedTwice() bool { return d.force != nil && d.force.repeated && d.open == nil }

func (d *Delivery) observe(old, rel *release.Release) {
	if d.force != nil {
		done := d.force.observe(rel)
		if done {
			d.force = nil
		}
	}
	d.timedOut = d.timedOut && rel.Status == old.Status && !rel.AtRest()
}

// adoptForce takes over a force for a lookup that an earlier process sent.
func (d *Delivery) adoptForce(rel *release.Release) {
	d.force = &sentForce{reason: decide.Changed, forLookup: true, last: rel.Status}
}

func (d *Delivery) awaitsLookupForce() bool {
	return d.force != nil && d.force.forLookup && !d.force.repeated
}

func (d *Delivery) unansweredForce() (reason decide.Reason, repeats int) {
	switch {
	case d.force == nil:
		return "", 0
	case d.force.repeated:
		return d.force.reason, 1
	}
	return d.force.reason, 0
}

// Follow ends the open delivery if the facts show its outcome. A status that has
// not settled can look like a back-off when a remediation is about to start.
// And Flux says Ready a moment before it records the revision.
func (m *Memory) Follow(f *decide.Facts, decision decide.Decision, settled bool) (end *Ending) {
	d, rel, phase := m.Delivery(), f.Release, f.Release.Phase()
	recorded := !rel.Ready() || rel.Deployed() || settled
	finished := phase.AtRest() && recorded
	backsOff := phase == release.BackingOff && settled
	if d.open != nil && (finished || backsOff) {
		end = m.conclude(rel, decision)
	}
	// While the values look missing or invalid to us, Flux may have seen them return, so a repeat may yet be needed.
	if phase.AtRest() && decision.Row().UpToDate {
		d.requested = false
		if d.force != nil && !d.force.repeated { // the rules have declined to repeat it
			d.force = nil
		}
	}
	return end
}

// conclude ends the open delivery, which Flux is done with, unless a further trigger of ours belongs to it.
func (m *Memory) conclude(rel *release.Release, decision decide.Decision) *Ending {
	d := m.Delivery()
	attempted := !d.hasOtherValues(rel) && d.force == nil
	dropped := m.Baseline.answer == ignored || d.force != nil
	mayEscalate := rel.StaleFailure() || rel.Canceled()
	nothingFollows := decision.Action == decide.None
	switch {
	case nothingFollows && rel.AtRest() && dropped:
		return d.end(decide.OutcomeUnconfirmed)
	case nothingFollows || attempted && !mayEscalate:
		return d.end(d.open.outcome(rel))
	}
	return nil
}

// Deadline returns when to stop waiting for the open delivery, or zero if no
// clock runs. Flux last showed work on this release at progressAt. If queued is
// set, work on other releases moves the deadline as well: see Patience.
func (d *Delivery) Deadline(rel *release.Release, progressAt time.Time) (deadline time.Time, queued bool) {
	if d.open == nil || rel.Suspended {
		return time.Time{}, false
	}
	from := Latest(d.open.sentAt, progressAt)
	switch rel.Phase() {
	case release.Running:
		return from.Add(2 * max(rel.Timeout, rel.ActionTimeout)), false
	case release.Preparing:
		return from.Add(Patience(rel)), false
	case release.Queued:
		return from.Add(Patience(rel)), true
	case release.Retrying:
		return from.Add(longestBackOff + Patience(rel)), true
	case release.Obstructed: // each of Flux's tries is progress of a kind, and none helps
		return d.open.sentAt.Add(Patience(rel)), false
	default: // Flux has answered, and what comes next is up to another release, the chart or us
		return time.Time{}, false
	}
}

// Patience is how long Flux may show no work before a trigger counts as unconfirmed.
func Patience(rel *release.Release) time.Duration { return 2 * rel.Timeout }

// Expire ends the open delivery, whose deadline has passed.
func (d *Delivery) Expire(rel *release.Release) *Ending {
	if rel.Phase() == release.Obstructed {
		return d.end(decide.OutcomeFailed)
	}
	d.timedOut = true
	return d.end(decide.OutcomeUnconfirmed)
}

func (d *Delivery) end(outcome decide.Outcome) *Ending {
	end := &Ending{outcome, d.open.heardAt}
	d.open = nil
	return end
}

func (o *openDelivery) outcome(rel *release.Release) decide.Outcome {
	switch {
	case !rel.Status.Ready.True() || rel.Undone():
		return decide.OutcomeFailed
	case o.wasUnhealthy:
		return decide.OutcomeRecovered
	}
	return decide.OutcomeApplied
}
