package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/change"
	"github.com/values-watcher/values-watcher/internal/decide/memory"
	"github.com/values-watcher/values-watcher/internal/decide/schedule"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// Group is what rollouts says about one. Its JSON is a promised interface: every field is always there, and no list is null.
type Group struct {
	// Namespace is "" for a group that Namespaces share.
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Enforced means that each member has a gate.
	Enforced bool `json:"enforced"`
	// Members are in the order of their turns.
	Members []Member `json:"members"`
	Changes []Change `json:"changes"`
}

// Member is one release of a Group.
type Member struct {
	// Release is NAMESPACE/NAME.
	Release string `json:"release"`
	Wave    int    `json:"wave"`
	// Stage is a decide.Stage, "suspended", or "unknown" if a source could not be read.
	Stage string `json:"stage"`
	Gate  Gate   `json:"gate"`
}

// Gate is how much of a release's changes its gate can hold.
type Gate string

// The gates.
const (
	GateWhole   Gate = "whole"
	GateSources Gate = "sources"
	GateNone    Gate = "none"
)

// Change is paths with new values, which each member has come equally far with.
type Change struct {
	Paths  []string `json:"paths"`
	Halted bool     `json:"halted"`
	// Advice and Commands are what to do about a halt.
	Advice   string   `json:"advice"`
	Commands []string `json:"commands"`
	Steps    []Step   `json:"steps"`
}

// Step is how far one member has come with a Change.
type Step struct {
	Release string    `json:"release"`
	State   StepState `json:"state"`
	Hold    string    `json:"hold"`
	Message string    `json:"message"`
	// Since is when its soak or its wait began, and Until when that ends. Either is null if it is not known.
	Since    *time.Time `json:"since"`
	Until    *time.Time `json:"until"`
	TimeOnly bool       `json:"timeOnly"`
}

// StepState is what a member has made of a change.
type StepState string

// The states of a Step.
const (
	StepProved     StepState = "proved"
	StepSoaking    StepState = "soaking"
	StepRunning    StepState = "running"
	StepUpgrading  StepState = "upgrading"
	StepFailed     StepState = "failed"
	StepSuperseded StepState = "superseded"
	StepWaiting    StepState = "waiting"
)

// MemberFacts is what has been read of one member.
type MemberFacts struct {
	schedule.Member
	Object  *release.Object
	Release *release.Release
	Sources source.View
	// BarredBy is the other members' bars on its pending change.
	BarredBy []change.Bar
	// Wait is what its trigger waits for, or nil. Unknown means that a source could not be read, and so neither could its record.
	Wait    *schedule.Wait
	Unknown bool
}

// PathNamer spells the paths of a change, which the release has or has had.
type PathNamer func(leaves change.Set, of release.Key) []string

// DescribeGroup reports on a group, given its members in the order of their turns.
func DescribeGroup(id release.GroupID, members []MemberFacts, paths PathNamer, options Options) Group {
	g := Group{Namespace: id.Namespace, Name: id.Name, Enforced: true, Members: []Member{}, Changes: []Change{}}
	for i := range members {
		m := &members[i]
		g.Members = append(g.Members, Member{Release: keyName(m.Key), Wave: int(m.Wave), Stage: m.stage(), Gate: gateOf(m.Release)})
		g.Enforced = g.Enforced && m.Release.Gated
	}
	for _, found := range findChanges(members) {
		c := Change{Paths: paths(found.leaves, found.holder()), Commands: []string{}}
		for _, p := range found.parts {
			c.Steps = append(c.Steps, p.step())
		}
		c.adviseOnHalt(found, options)
		g.Changes = append(g.Changes, c)
	}
	slices.SortStableFunc(g.Changes, func(a, b Change) int { return cmp.Or(falseFirst(b.Halted, a.Halted), slices.Compare(a.Paths, b.Paths)) })
	return g
}

func (m *MemberFacts) stage() string {
	switch {
	case m.Release.Suspended:
		return "suspended"
	case m.Unknown:
		return "unknown"
	}
	return string(m.Standing.Stage())
}

func gateOf(rel *release.Release) Gate {
	switch {
	case rel.Gated && rel.HasParentChart:
		return GateSources
	case rel.Gated:
		return GateWhole
	}
	return GateNone
}

// adviseOnHalt goes by the first member that a failure with this change halts. One that waits for another of its changes does not count.
func (c *Change) adviseOnHalt(found foundChange, options Options) {
	for _, p := range found.parts {
		if p.state != StepWaiting || p.Wait == nil || p.Wait.Hold != schedule.Halted || !found.isBarred(p.MemberFacts) {
			continue
		}
		c.Halted = true
		c.Advice = fmt.Sprintf("Correct or revert the change. To let it go on as it is, remove %s from %s, or approve it for one member at a time.",
			release.RolloutAnnotation, keyName(p.Wait.On.Key))
		c.Commands = Finding{Commands: []string{
			options.commandOn("values-watcher explain", p.Wait.On.Key), options.commandOn("values-watcher approve", p.Key),
		}}.printable().Commands
		return
	}
}

func (p part) step() Step {
	step := Step{Release: keyName(p.Key), State: p.state}
	switch p.state {
	case StepWaiting:
		p.describeWait(&step)
	case StepSoaking:
		p.describeSoak(&step)
	case StepProved:
		if step.TimeOnly = p.Record.TimeOnly; step.TimeOnly {
			step.Message = "its last soak was time only: the watcher could not see the pods"
		}
	case StepFailed:
		if cause := p.Record.Crash.Cause; p.trial == nil {
			step.Message = "it has moved on to other values since"
		} else if cause != "" {
			step.Message = "in its soak: " + cause
		} else if slices.Equal(p.trial.Leaves, p.Record.Given) {
			step.Message = "this may not have changed: the watcher has seen it with nothing else, so all that it has counts"
		}
	case StepSuperseded:
		step.Message = "it gave the change up before the end of its soak"
	case StepRunning:
		if step.Message = "that is no proof for the others"; p.trial != nil {
			step.Message = "its soak begins when it is Ready and not suspended"
		}
	default:
	}
	step.Message = text.Line(step.Message)
	return step
}

func (p part) describeSoak(step *Step) {
	if step.Since = timeOrNil(p.trial.Since); p.Release.Soak() != release.EndlessSoak {
		step.Until = timeOrNil(p.trial.Since.Add(p.Release.Soak()))
	}
	switch step.TimeOnly = p.Object.Remote(); {
	case p.trial.NoProof:
		step.Message = "that is no proof for the others: it was approved, or found running"
	case step.TimeOnly:
		step.Message = "time only: its pods are on another cluster"
	case p.Record.TimeOnly:
		step.Message = "its last soak was time only: the watcher could not see the pods"
	}
}

func (p part) describeWait(step *Step) {
	switch step.Since = timeOrNil(p.waitingSince()); {
	case p.Wait != nil:
		step.Hold, step.Message = string(p.Wait.Hold), "for "+p.Wait.For
		if p.Wait.Hold.Row().Planned {
			step.Until = timeOrNil(p.Wait.Until)
		}
	case p.Release.NeverAttempted():
		step.Message = "for its first install"
	case p.Standing.Progress == decide.Waiting:
		step.Message = "next in line, as far as can be seen from here"
	default:
		step.Message = "for Flux"
	}
}

// waitingSince returns the time of the last edit of the member's sources, or zero if that may not be when its change came.
func (m *MemberFacts) waitingSince() (since time.Time) {
	if m.Release.SpecHeld() || m.Release.HasNewChart() {
		return time.Time{}
	}
	for _, r := range slices.Concat(m.Sources.With(source.Values), m.Sources.With(source.Lookup)) {
		if r.Last.WrittenAt.IsZero() { // a deletion leaves no time
			return time.Time{}
		}
		since = memory.Latest(since, r.Last.WrittenAt)
	}
	return since
}

func timeOrNil(t time.Time) *time.Time {
	if t.IsZero() {
		return nil
	}
	return new(t.UTC().Truncate(time.Second))
}
