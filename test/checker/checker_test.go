package checker

import (
	"flag"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide/plan"
)

var (
	edits   = flag.Int("edits", 0, "explore this many edits, in place of the usual small bounds")
	crashes = flag.Int("crashes", 1, "with -edits: how often the watcher may crash")
	prompt  = flag.Bool("prompt", true, "with -edits: plan and write after each step")
	acts    = flag.Int("acts", 1, "with -edits: how often a person may act")
)

var shapes = []Shape{
	{Name: "canary", Waves: [members]int32{0, 1, 1}, Parallel: 2},
	{Name: "waves", Waves: [members]int32{2, 0, 1}, Parallel: 1},
	{Name: "chain", Waves: [members]int32{0, 1, 2}, DependsOn: [members][]int{nil, {0}, {1}}, Parallel: 2},
	{Name: "canary-needs-last", Waves: [members]int32{0, 1, 2}, DependsOn: [members][]int{{2}}, Parallel: 2},
	{Name: "flat", Parallel: 2},
	{Name: "window", Waves: [members]int32{0, 1, 2}, Parallel: 2, Window: true},
	{Name: "canary-needs-held-specs", Waves: [members]int32{0, 1, 1}, DependsOn: [members][]int{{1}, {2}}, Inline: true, Parallel: 2},
}

func TestPlanKeepsItsPromisesInEveryState(t *testing.T) {
	all := []Bounds{{Edits: 1}, {Edits: 1, Crashes: 1, Acts: 1, Prompt: true}, {Edits: 2, Prompt: true}}
	if *edits > 0 {
		all = []Bounds{{*edits, *crashes, *acts, *prompt}}
	}
	for _, shape := range shapes {
		t.Run(shape.Name, func(t *testing.T) {
			for _, bounds := range all {
				result := Explore(shape, bounds, plan.Decide)
				if t.Logf("%+v: %d states", bounds, result.States); result.Violation != "" {
					t.Fatal(result)
				}
			}
		})
	}
}

// Each case puts a fault into the plan.
func TestCheckerFindsAFaultyPlan(t *testing.T) {
	for name, c := range map[string]struct {
		bounds     Bounds
		spoil      func(*plan.Verdict)
		want, step string
	}{
		"a revert waits for nobody": {Bounds{Edits: 2, Prompt: true}, func(v *plan.Verdict) {
			if v.Reverts && v.Asks {
				v.Go, v.Urgent = true, true
			}
		}, secondMember, "no longer works"},
		"the pass does not wait for the record": {Bounds{Edits: 1, Crashes: 1, Acts: 1}, func(v *plan.Verdict) { v.Urgent = true }, secondMember, "deleted"},
		"a halt is not reported":                {Bounds{Edits: 1}, func(v *plan.Verdict) { v.MemberWait = plan.MemberWait{} }, "a change never arrives", "fails"},
	} {
		t.Run(name, func(t *testing.T) {
			result := Explore(shapes[0], c.bounds, func(r plan.Record, g plan.Group, now time.Time) plan.Plan {
				p := plan.Decide(r, g, now)
				for i := range p.Verdicts {
					c.spoil(&p.Verdicts[i])
				}
				return p
			})
			hasStep := slices.ContainsFunc(result.Trace, func(step string) bool { return strings.Contains(step, c.step) })
			if !strings.HasPrefix(result.Violation, c.want) || !hasStep {
				t.Errorf("want %q after a step with %q, got %s", c.want, c.step, result)
			}
		})
	}
}
