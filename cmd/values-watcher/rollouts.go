package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/values-watcher/values-watcher/internal/api"
	"github.com/values-watcher/values-watcher/internal/command/inspect"
	"github.com/values-watcher/values-watcher/internal/command/rollouts"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

type rolloutsFlags struct {
	selectionFlags
	watch bool
}

func newRolloutsCommand(cluster *clusterFlags) *cobra.Command {
	f := &rolloutsFlags{}
	f.cluster = cluster
	cmd := &cobra.Command{
		Use:   "rollouts [-n NAMESPACE | -A] [--watch]",
		Short: "Show each staged rollout, and how far its changes have come",
		Long: "Show each group and its changes: the paths and the commit, who has proved each, who runs it,\n" +
			"who waits and for what, and what to do about a halt. It reads the watcher's RolloutGroups,\n" +
			"and prints no value.\n\n" + plainExitCodes,
		Example: `  # Where is my change?
  values-watcher rollouts -n apps

  # Follow it
  values-watcher rollouts -n apps --watch

  # The groups that are halted
  values-watcher rollouts -A -o json | jq -r '.groups[] | select(.phase == "Halted") | .name'`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	cmd.Flags().BoolVarP(&f.allNamespaces, "all-namespaces", "A", false, "cover the groups of all namespaces")
	f.reportFlags.addTo(cmd, defaultTimeout)
	cmd.Flags().BoolVarP(&f.watch, "watch", "w", false, "print again at each change, until interrupted or until a --timeout that you give")
	f.addWatcherFlags(cmd)
	return cmd
}

func (f *rolloutsFlags) run(cmd *cobra.Command) error {
	if err := f.checkSelection(nil); err != nil {
		return err
	}
	if f.watch {
		return f.follow(cmd)
	}
	return f.inspect(cmd.Context(), func(in *inspect.Inspector) error {
		found, err := rollouts.Read(in, f.chosen(nil).Namespace)
		if err != nil {
			return err
		}
		return f.show(cmd, found)
	})
}

func (f *rolloutsFlags) follow(cmd *cobra.Command) error {
	if !cmd.Flags().Changed("timeout") {
		f.timeout = math.MaxInt64
	}
	show := func(found rollouts.Rollouts) error {
		switch f.output {
		case "yaml":
			fmt.Fprintln(cmd.OutOrStdout(), "---")
		case "":
			fmt.Fprintln(cmd.OutOrStdout(), "---", time.Now().Format(time.TimeOnly))
		}
		return f.show(cmd, found)
	}
	warn := func(err error) { fmt.Fprintf(cmd.ErrOrStderr(), "Trying again: %s\n", text.Line(err.Error())) }
	return f.inspect(cmd.Context(), func(in *inspect.Inspector) error {
		return rollouts.Follow(in.Ctx, in, f.chosen(nil).Namespace, show, warn)
	})
}

func (f *rolloutsFlags) show(cmd *cobra.Command, found rollouts.Rollouts) error {
	if len(found.Groups) == 0 && f.output == "" {
		fmt.Fprintf(cmd.ErrOrStderr(), "No rollouts found %s.\n", f.where())
	}
	defer f.printNotChecked(cmd.ErrOrStderr(), found.NotChecked)
	return f.print(cmd.OutOrStdout(), found, func(p *page) {
		for i, g := range found.Groups {
			if i > 0 {
				p.line("")
			}
			renderGroup(p, g, time.Now())
		}
	})
}

func renderGroup(p *page, g rollouts.GroupReport, now time.Time) {
	name := g.Namespace + "/" + g.Name
	if g.Namespace == "" {
		name = g.Name + " (shared)"
	}
	short := func(release string) string { return strings.TrimPrefix(release, g.Namespace+"/") }
	var stages, counts []string
	inStage, withGate := map[string]int{}, map[rollouts.GateReport][]string{}
	for _, m := range g.Members {
		inStage[m.Stage]++
		if inStage[m.Stage] == 1 {
			stages = append(stages, m.Stage)
		}
		withGate[m.Gate] = append(withGate[m.Gate], short(m.Release))
	}
	for _, stage := range stages {
		counts = append(counts, fmt.Sprintf("%d %s", inStage[stage], stage))
	}
	p.line(p.paint(name, bold) + ": " + strings.Join(counts, ", ") + " (" + g.Phase + ")")
	if ungated := withGate[rollouts.GateNone]; len(ungated) > 0 {
		p.paragraph("  ", "The group is not enforced. Without a gate, Flux's own interval can apply a change to "+text.List(ungated)+".")
	}
	if partly := withGate[rollouts.GateSources]; len(partly) > 0 {
		p.paragraph("  ", "A parent chart writes the spec of "+text.List(partly)+", which is not held. Stage the parent.")
	}
	if len(g.Changes) == 0 && inStage["unknown"] == 0 {
		p.line("  No change is on its way.")
	}
	for _, c := range g.Changes {
		renderChange(p, c, short, now)
	}
}

func renderChange(p *page, c rollouts.ChangeReport, short func(string) string, now time.Time) {
	title := "Change"
	if c.Halted {
		title = p.paint("Halted", red)
	}
	title += ": " + strings.Join(c.Paths, ", ")
	if c.Commit != "" {
		title += " (commit " + c.Commit + ")"
	}
	p.line("\n  " + title)
	looks := map[api.StepState]style{api.StepFailed: red, api.StepSuperseded: red, api.StepWaiting: yellow}
	var rows [][]cell
	for _, r := range rowsOf(c.Steps, short) {
		rows = append(rows, slices.Concat(cells(text.List(r.names)), []cell{{string(r.State), looks[r.State]}}, cells(timeOf(r.StepReport, now), r.Message)))
	}
	if len(rows) > 0 {
		p.table("    ", rows)
	}
	p.paragraph("    ", c.Advice)
	for _, command := range c.Commands {
		p.line("      " + p.paint(command, cyan))
	}
}

// stepRow is the members of which the same is said, so that a large group stays readable. Since is the earliest of theirs.
type stepRow struct {
	rollouts.StepReport
	names []string
}

func rowsOf(steps []rollouts.StepReport, short func(string) string) (rows []*stepRow) {
	byText := map[string]*stepRow{}
	for _, step := range steps {
		said := fmt.Sprint(step.State, step.Message, step.Until)
		row := byText[said]
		if row == nil {
			row = &stepRow{StepReport: step}
			byText[said], rows = row, append(rows, row)
		}
		row.names = append(row.names, short(step.Release))
		if step.Since != nil && (row.Since == nil || step.Since.Before(*row.Since)) {
			row.Since = step.Since
		}
	}
	return rows
}

// timeOf says how long a soak or a wait has lasted, and how long it has to go.
func timeOf(step rollouts.StepReport, now time.Time) string {
	var parts []string
	if step.Since != nil {
		parts = append(parts, text.Age(*step.Since, now))
	}
	if step.Until != nil {
		parts = append(parts, text.Age(now, *step.Until)+" left")
	}
	return strings.Join(parts, ", ")
}
