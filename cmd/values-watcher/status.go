package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/values-watcher/values-watcher/internal/command/diagnose"
	"github.com/values-watcher/values-watcher/internal/command/inspect"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

const (
	// maxSummary keeps a row of the table readable; explain has the whole text.
	maxSummary = 120
	maxNotes   = 10
)

type statusFlags struct {
	selectionFlags
	source string
}

// releaseList is the JSON of status.
type releaseList struct {
	Releases []diagnose.Report `json:"releases"`
}

func newStatusCommand(cluster *clusterFlags) *cobra.Command {
	f := &statusFlags{}
	f.cluster = cluster
	cmd := &cobra.Command{
		Use:   "status [-n NAMESPACE | -A] [-l SELECTOR] [--source KIND/NAME]",
		Short: "List HelmReleases, whether their values are current, and what holds them up",
		Long: "List HelmReleases, watched or not, with whether Flux has attempted their current\n" +
			"values and the main finding about each. It only reads, and needs no running watcher.\n\n" + exitCodesHelp,
		Example: `  # Every release in the cluster
  values-watcher status -A

  # Fail a pipeline if one of a team's releases is stuck
  values-watcher status -n apps -l team=shop --check

  # Who reads this ConfigMap?
  values-watcher status -n apps --source ConfigMap/common

  # The names of the stuck releases
  values-watcher status -A -o json | jq -r '.releases[] | select(.stuck) | .name'`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("status takes no name; for one release, run values-watcher explain %s", text.Name(args[0]))
			}
			return nil
		},
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	f.addTo(cmd, defaultTimeout)
	cmd.Flags().StringVar(&f.source, "source", "", "list only the releases that use this source, such as ConfigMap/common")
	f.addDiagnosisFlags(cmd)
	return cmd
}

func (f *statusFlags) run(cmd *cobra.Command) error {
	if err := f.checkSelection(nil); err != nil {
		return err
	}
	used, ok := source.ParseID(f.source)
	if !ok && cmd.Flags().Changed("source") {
		return fmt.Errorf("--source must be ConfigMap/NAME or Secret/NAME, not %q", f.source)
	}
	var reports []diagnose.Report
	var terminating *diagnose.Finding
	err := f.inspect(cmd.Context(), func(in *inspect.Inspector) (err error) {
		chosen := f.chosen(nil)
		chosen.Source = used
		reports, err = in.Status(chosen)
		if err == nil && len(reports) == 0 { // no row carries it
			terminating = diagnose.CRDFinding(in, in.Options.Shell, time.Now())
		}
		return err
	})
	if err != nil {
		return err
	}
	if err := f.print(cmd.OutOrStdout(), releaseList{reports}, func(p *page) { f.render(p, reports) }); err != nil {
		return err
	}
	if f.output == "" {
		f.printNotes(cmd.ErrOrStderr(), reports)
	}
	stuck := stuckNames(reports)
	if terminating != nil {
		fmt.Fprintf(cmd.ErrOrStderr(), "%s: %s. %s\n", terminating.Code, terminating.Summary, terminating.Detail)
		stuck = []string{"the HelmRelease CRD"}
	}
	return f.verdict(stuck)
}

func (f *statusFlags) render(p *page, reports []diagnose.Report) {
	if len(reports) == 0 {
		return
	}
	rows := [][]cell{cells("NAMESPACE", "NAME", "WATCHED", "SUSPENDED", "READY", "VALUES", "STUCK", "FINDING", "SUMMARY")}
	// The columns of a rollout appear only where there is one, and after those that scripts may count on.
	const afterStuck = 7
	grouped := slices.ContainsFunc(reports, func(r diagnose.Report) bool { return r.Rollout.Group != "" })
	if grouped {
		rows[0] = slices.Insert(rows[0], afterStuck, cells("GROUP", "WAVE")...)
	}
	for _, r := range reports {
		row := cells(r.Namespace, r.Name, watchedOf(r), yesNo(r.Suspended), r.Ready, string(r.Values), yesNo(r.Stuck))
		if grouped {
			row = append(row, cells(cmp.Or(r.Rollout.Group, "-"), waveOf(r.Rollout))...)
		}
		if len(r.Findings) == 0 {
			row = append(row, cells("-", "")...)
		} else {
			main := r.Findings[0]
			row = append(row, cell{string(main.Code), findingStyle(main)}, cell{text: summaryInRow(main)})
		}
		rows = append(rows, row)
	}
	if !f.allNamespaces {
		for i := range rows {
			rows[i] = rows[i][1:]
		}
	}
	p.table("", rows)
}

// printNotes says what the table cannot: that it is empty, or what was not checked.
func (f *statusFlags) printNotes(out io.Writer, reports []diagnose.Report) {
	if len(reports) == 0 {
		where := f.where()
		if f.source != "" {
			where += " that use " + text.Name(f.source)
		}
		fmt.Fprintf(out, "No HelmReleases found %s.\n", where)
	}
	printUnenforced(out, reports)
	var notes []string
	releases := map[string]int{}
	for _, r := range reports {
		for _, note := range r.NotChecked {
			releases[note]++
			if releases[note] == 1 {
				notes = append(notes, note)
			}
		}
	}
	slices.SortStableFunc(notes, func(a, b string) int { return releases[b] - releases[a] })
	for i, note := range notes {
		notes[i] = fmt.Sprintf("%s [%d of %d releases]", note, releases[note], len(reports))
	}
	f.printNotChecked(out, notes)
}

func summaryInRow(f diagnose.Finding) string {
	if f.Code == diagnose.Held { // its end says when the change will go
		return f.Summary
	}
	return text.Shorten(f.Summary, maxSummary)
}

func watchedOf(r diagnose.Report) string {
	if r.WatchUnknown() {
		return "unknown"
	}
	return yesNo(r.Watched)
}

// printUnenforced names the releases with a finding about their gate, which a row with another finding does not show.
func printUnenforced(out io.Writer, reports []diagnose.Report) {
	names := map[diagnose.Code][]string{}
	for _, r := range reports {
		for _, f := range r.Findings[min(1, len(r.Findings)):] {
			names[f.Code] = append(names[f.Code], r.Namespace+"/"+r.Name)
		}
	}
	if ungated := names[diagnose.NoGate]; len(ungated) > 0 {
		fmt.Fprintf(out, "\nWithout a gate, a group, window or freeze is not enforced: %s\n", text.List(ungated))
	}
	if partly := names[diagnose.PartialGate]; len(partly) > 0 {
		fmt.Fprintf(out, "\nA spec that a parent chart writes is not held, so stage the parent of: %s\n", text.List(partly))
	}
}

func waveOf(place diagnose.RolloutReport) string {
	switch {
	case place.Group == "":
		return "-"
	case place.Wave == release.LastWave:
		return "last"
	}
	return strconv.Itoa(place.Wave)
}

func findingStyle(f diagnose.Finding) style {
	switch {
	case f.Stuck:
		return red
	case f.Code == diagnose.NotWatched:
		return plain
	}
	return yellow
}
