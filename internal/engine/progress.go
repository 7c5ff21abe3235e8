package engine

import (
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/release"
	"github.com/values-watcher/values-watcher/internal/tally"
	"github.com/values-watcher/values-watcher/internal/values"
)

// progress follows our triggers of one release until Flux is done with them.
type progress struct {
	// delivery is the open one. Triggers that overtake each other share it, and so one outcome.
	delivery *delivery
	// force is our last force, until a Helm attempt follows it.
	force     *sentForce
	requested bool
	timedOut  bool
}

type delivery struct {
	heardAt, deadline time.Time
	want              *values.Want
	wasFailing        bool
}

func (p *progress) observe(rel *release.Release) {
	if p.force != nil && p.force.answeredBy(rel) {
		p.force = nil
	}
	p.timedOut = p.timedOut && !rel.Idle()
}

func (p *progress) swallowed() decide.Reason {
	if p.force == nil || p.force.repeated {
		return ""
	}
	return p.force.reason
}

// swallowedTwice holds once the repeat has been concluded without an attempt too.
func (p *progress) swallowedTwice() bool {
	return p.force != nil && p.force.repeated && p.delivery == nil
}

func (p *progress) start(l *look, heardAt, now time.Time) {
	rel, d := l.rel, l.decision
	if p.delivery == nil {
		p.delivery = &delivery{heardAt: heardAt, wasFailing: rel.Status.Stalled.True() || rel.Status.Ready.Status == "False"}
	}
	p.delivery.want, p.delivery.deadline = l.facts.Values.Want, now.Add(2*rel.Timeout)
	p.requested, p.timedOut = d.Action == decide.Request, false
	if d.Action == decide.Force {
		p.force = newForce(l, p.force)
	}
}

// follow counts the outcome of the open delivery, once there is one.
func (e *Engine) follow(l *look) {
	p, rel := &l.t.progress, l.rel
	// v2beta1 marks a request as handled before it starts on it.
	idle := rel.Idle() && (rel.Status.Ready.Status != "Unknown" || rel.Status.Stalled.True())
	nothingFollows := idle && l.decision.Action == decide.None
	if d := p.delivery; d != nil {
		attempted := d.want.Compare(rel.Status.AttemptedDigest) != values.Different && p.force == nil
		switch {
		case nothingFollows && (l.t.gaveUp || p.force != nil):
			e.end(l, tally.Unconfirmed)
		case nothingFollows || idle && attempted && !rel.StaleFailure():
			e.end(l, d.outcome(rel))
		case !l.before(d.deadline):
			p.timedOut = true
			e.end(l, tally.Unconfirmed)
		}
	}
	// Values that look missing or invalid to us may be back, so what follows is still open.
	if idle && l.decision.Rule == decide.RuleNothing {
		p.requested = false
		if p.swallowed() != "" { // the rules would not repeat it
			p.force = nil
		}
	}
}

func (d *delivery) outcome(rel *release.Release) tally.Outcome {
	switch {
	case !rel.Status.Ready.True():
		return tally.Failed
	case d.wasFailing:
		return tally.Recovered
	}
	return tally.Applied
}

func (e *Engine) end(l *look, outcome tally.Outcome) {
	took := l.now.Sub(l.t.progress.delivery.heardAt)
	l.t.progress.delivery = nil
	e.ports.Log.Info("trigger ended", "release", l.rel.Key.String(), "outcome", string(outcome), "seconds", took.Seconds())
	e.ports.Metrics.Ended(outcome, took)
}
