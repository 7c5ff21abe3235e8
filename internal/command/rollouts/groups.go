package rollouts

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/api"
	"github.com/values-watcher/values-watcher/internal/command/shell"
	"github.com/values-watcher/values-watcher/internal/decide/schedule"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// GroupReport is what rollouts says about one group. Its JSON is a promised interface: every field is always there, and no list is null.
type GroupReport struct {
	// Namespace is "" for a group that Namespaces share.
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Phase is an api.Phase.
	Phase string `json:"phase"`
	// Enforced means that each member has a gate.
	Enforced bool `json:"enforced"`
	// Members are in the order of their turns.
	Members []MemberReport `json:"members"`
	Changes []ChangeReport `json:"changes"`
}

// MemberReport is one release of a group.
type MemberReport struct {
	// Release is NAMESPACE/NAME.
	Release string `json:"release"`
	Wave    int    `json:"wave"`
	// Stage is a decide.Stage, "suspended", or "unknown" if a source could not be read.
	Stage string     `json:"stage"`
	Gate  GateReport `json:"gate"`
}

// GateReport is how much of a release's changes its gate can hold.
type GateReport string

// The gates.
const (
	GateWhole   GateReport = "whole"
	GateSources GateReport = "sources"
	GateNone    GateReport = "none"
)

// ChangeReport is what one edit or commit has brought to the members.
type ChangeReport struct {
	Paths []string `json:"paths"`
	// Commit is "" if no Kustomization has brought the change.
	Commit string `json:"commit"`
	Halted bool   `json:"halted"`
	// Advice and Commands are what to do about a halt.
	Advice   string       `json:"advice"`
	Commands []string     `json:"commands"`
	Steps    []StepReport `json:"steps"`
}

// StepReport is how far one member has come with a change.
type StepReport struct {
	Release string        `json:"release"`
	State   api.StepState `json:"state"`
	Hold    string        `json:"hold"`
	Message string        `json:"message"`
	// Since is when its soak or its wait began, and Until when that ends. Either is null if it is not known.
	Since    *time.Time `json:"since"`
	Until    *time.Time `json:"until"`
	TimeOnly bool       `json:"timeOnly"`
}

// describeGroup reports on a group, given its records: one for each shard that has members. No text of theirs is trusted.
func describeGroup(records []*api.RolloutGroup, commands shell.Shell) GroupReport {
	id := records[0].ID()
	g := GroupReport{Namespace: text.Line(id.Namespace), Name: text.Line(id.Name), Enforced: true, Members: []MemberReport{}, Changes: []ChangeReport{}}
	byUrgency := []api.Phase{api.Idle, api.Progressing, api.Stuck, api.Halted}
	worst := slices.MaxFunc(records, func(a, b *api.RolloutGroup) int {
		return slices.Index(byUrgency, a.Status.Phase) - slices.Index(byUrgency, b.Status.Phase)
	})
	g.Phase = text.Line(string(worst.Status.Phase))
	listed := map[string]bool{}
	for _, record := range records {
		for _, run := range record.Status.Members {
			for _, name := range run.Releases {
				if !listed[name] {
					g.Members = append(g.Members, MemberReport{Release: text.Name(name), Wave: int(run.Wave), Stage: text.Line(run.Stage), Gate: GateReport(text.Line(run.Gate))})
				}
				listed[name] = true
			}
			g.Enforced = g.Enforced && (GateReport(run.Gate) == GateWhole || GateReport(run.Gate) == GateSources)
		}
		places := record.Places()
		for i := range record.Status.Changes {
			g.Changes = append(g.Changes, describeChange(&record.Status.Changes[i], places, commands))
		}
	}
	rank := map[bool]int{true: 0, false: 1} // a halted one comes first
	slices.SortStableFunc(g.Changes, func(a, b ChangeReport) int {
		return cmp.Or(rank[a.Halted]-rank[b.Halted], slices.Compare(a.Paths, b.Paths))
	})
	return g
}

func describeChange(recorded *api.Change, places map[release.Key]api.Place, commands shell.Shell) ChangeReport {
	c := ChangeReport{Paths: api.PathsOf(recorded), Commit: text.Line(recorded.Commit), Halted: recorded.HaltedBy != "", Commands: []string{}, Steps: []StepReport{}}
	approveFirst := ""
	for _, run := range recorded.Steps {
		for _, name := range run.Releases {
			step := describeStep(name, run.Progress, places[api.KeyOf(name)].Verdict)
			if approveFirst == "" && step.Hold == string(schedule.Halted) {
				approveFirst = commands.CommandOn("values-watcher approve", api.KeyOf(name))
			}
			c.Steps = append(c.Steps, step)
		}
	}
	if c.Halted {
		c.Advice = fmt.Sprintf("Correct or revert the change. To let it go on as it is, remove %s from %s, or approve it for one member at a time.",
			release.RolloutAnnotation, text.Name(recorded.HaltedBy))
		c.Commands = shell.Runnable(commands.CommandOn("values-watcher explain", api.KeyOf(recorded.HaltedBy)), approveFirst)
	}
	return c
}

func describeStep(name string, progress api.Progress, verdict api.Verdict) StepReport {
	step := StepReport{
		Release: text.Name(name), State: api.StepState(text.Line(string(progress.State))), Message: text.Line(progress.Message),
		Since: timeOrNil(progress.Since), Until: timeOrNil(progress.Until), TimeOnly: progress.TimeOnly,
	}
	if progress.State != api.StepWaiting {
		return step
	}
	if verdict.Hold == "" {
		step.Message = cmp.Or(step.Message, "with no hold: for its debounce, or for Flux")
		return step
	}
	step.Hold, step.Message = text.Line(verdict.Hold), text.Line("for "+verdict.For)
	if schedule.Hold(verdict.Hold).Row().Planned {
		step.Until = timeOrNil(verdict.Until)
	}
	return step
}

func timeOrNil(t time.Time) *time.Time {
	if t.IsZero() {
		return nil
	}
	return new(t.UTC().Truncate(time.Second))
}
