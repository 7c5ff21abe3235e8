package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/values-watcher/values-watcher/internal/diagnose"
	"github.com/values-watcher/values-watcher/internal/inspect"
	"github.com/values-watcher/values-watcher/internal/release"
	"github.com/values-watcher/values-watcher/internal/text"
)

const (
	// maxSummary keeps a row of the table readable; explain has the whole text.
	maxSummary = 120
	maxNotes   = 10
)

type statusFlags struct {
	reportFlags
	allNamespaces bool
	selector      string
}

// releaseList is the JSON of status.
type releaseList struct {
	Releases []diagnose.Report `json:"releases"`
}

func newStatusCommand(cluster *clusterFlags) *cobra.Command {
	f := &statusFlags{reportFlags: reportFlags{cluster: cluster}}
	cmd := &cobra.Command{
		Use:   "status [-n NAMESPACE | -A] [-l SELECTOR]",
		Short: "List HelmReleases, whether their values are current, and what holds them up",
		Long: "List HelmReleases, watched or not, with whether Flux has attempted their current\n" +
			"values and the main finding about each. It only reads, and needs no running watcher.\n\n" + exitCodesHelp,
		Example: `  # Every release in the cluster
  values-watcher status -A

  # Fail a pipeline if one of a team's releases is stuck
  values-watcher status -n apps -l team=shop --check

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
	cmd.Flags().BoolVarP(&f.allNamespaces, "all-namespaces", "A", false, "list the releases of all namespaces")
	cmd.Flags().StringVarP(&f.selector, "selector", "l", "", "list only the releases with these labels, such as team=shop")
	f.addTo(cmd)
	return cmd
}

func (f *statusFlags) run(cmd *cobra.Command) error {
	if f.allNamespaces && f.namespace != "" {
		return errors.New("pass either --namespace or --all-namespaces, not both")
	}
	if _, err := labels.Parse(f.selector); err != nil {
		return fmt.Errorf("--selector must be a label selector such as team=shop: %w", err)
	}
	var result inspect.Result
	err := f.inspect(cmd.Context(), func(ctx context.Context, in *inspect.Inspector) (err error) {
		if f.allNamespaces {
			f.namespace = ""
		}
		result, err = in.List(ctx, f.namespace, f.selector)
		return err
	})
	if err != nil {
		return err
	}
	if err := f.print(cmd.OutOrStdout(), releaseList{result.Reports}, func(p *page) { f.render(p, result.Reports) }); err != nil {
		return err
	}
	if f.output == "" {
		f.printNotes(cmd.ErrOrStderr(), result.Reports)
	}
	stuck := stuckNames(result.Reports)
	if finding, ok := diagnose.CRDFinding(result.Cluster, f.watcher); ok && len(result.Reports) == 0 { // no row carries it
		fmt.Fprintf(cmd.ErrOrStderr(), "%s: %s. %s\n", finding.Code, finding.Summary, finding.Detail)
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
		row := cells(r.Namespace, r.Name, yesNo(r.Watched), yesNo(r.Suspended), r.Ready, string(r.Values), yesNo(r.Stuck))
		if grouped {
			row = append(row, cells(cmp.Or(r.Rollout.Group, "-"), waveOf(r.Rollout))...)
		}
		if len(r.Findings) == 0 {
			row = append(row, cells("-", "")...)
		} else {
			main := r.Findings[0]
			row = append(row, cell{string(main.Code), findingStyle(main)}, cell{text: text.Shorten(main.Summary, maxSummary)})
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
		where := "in the namespace " + text.Name(f.namespace)
		if f.allNamespaces {
			where = "in any namespace"
		}
		if f.selector != "" {
			where += " with those labels"
		}
		fmt.Fprintf(out, "No HelmReleases found %s.\n", where)
	}
	var notes []string
	releases := map[string]int{}
	for _, r := range reports {
		for _, note := range r.NotChecked {
			if releases[note]++; releases[note] == 1 {
				notes = append(notes, note)
			}
		}
	}
	if len(notes) == 0 {
		return
	}
	slices.SortStableFunc(notes, func(a, b string) int { return releases[b] - releases[a] })
	fmt.Fprintln(out, "\nNot checked:")
	for _, note := range notes[:min(len(notes), maxNotes)] {
		fmt.Fprintf(out, "  %s [%d of %d releases]\n", note, releases[note], len(reports))
	}
	if len(notes) > maxNotes {
		fmt.Fprintf(out, "  and %d more; -o json has them all\n", len(notes)-maxNotes)
	}
}

func waveOf(place diagnose.Rollout) string {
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
