package main

import (
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/values-watcher/values-watcher/internal/command/inspect"
	"github.com/values-watcher/values-watcher/internal/command/preview"
)

func newHistoryCommand(cluster *clusterFlags) *cobra.Command {
	f := &reportFlags{cluster: cluster}
	cmd := &cobra.Command{
		Use:   "history NAME",
		Short: "Show which values each Helm revision of a HelmRelease has changed",
		Long: "List the revisions in Helm's storage, with the paths that each has added, changed or\n" +
			"removed. Any old value may have come from a Secret, so all are masked. It only reads.\n\n" + plainExitCodes,
		Example: `  # Why did it upgrade last night?
  values-watcher history web -n apps`,
		Args:              releaseName(1, 1),
		ValidArgsFunction: f.completeRelease,
		RunE: func(cmd *cobra.Command, args []string) error {
			var history preview.History
			err := f.inspect(cmd.Context(), func(in *inspect.Inspector) (err error) {
				history, err = in.History(f.key(args[0]))
				return err
			})
			if err != nil {
				return err
			}
			defer f.printNotChecked(cmd.ErrOrStderr(), history.NotChecked)
			return f.print(cmd.OutOrStdout(), history, func(p *page) { renderHistory(p, history, f.watcher.ShowSecrets) })
		},
	}
	f.addTo(cmd, defaultTimeout)
	f.addShowSecrets(cmd)
	return cmd
}

func renderHistory(p *page, history preview.History, withValues bool) {
	if len(history.Revisions) == 0 {
		if len(history.NotChecked) == 0 {
			p.line("Helm has stored no revision of it.")
		}
		return
	}
	rows := [][]cell{cells("REVISION", "WHEN", "CHART", "RESULT", "VALUES")}
	for _, r := range history.Revisions {
		result := cell{text: r.Status}
		if r.Status == "failed" {
			result.look = red
		}
		first := append(cells(strconv.Itoa(r.Revision), r.Time.Format(time.RFC3339), r.ChartVersion), result)
		rows = append(rows, withLines(first, linesOfRevision(r, withValues))...)
	}
	p.table("", rows)
}

func linesOfRevision(r preview.RevisionReport, withValues bool) (lines []string) {
	if r.RolledBackTo > 0 {
		lines = append(lines, fmt.Sprintf("a rollback to revision %d", r.RolledBackTo))
	}
	switch {
	case r.ComparedWith < 0:
		return append(lines, "Helm has kept no earlier revision to compare with")
	case r.ComparedWith != r.Revision-1:
		lines = append(lines, fmt.Sprintf("since revision %d, the last that Helm has kept:", r.ComparedWith))
	}
	for _, c := range r.Changes {
		if withValues {
			lines = append(lines, showChange(c, maxValue).String())
		} else {
			lines = append(lines, c.Path+": "+c.Type)
		}
	}
	if len(r.Changes) == 0 {
		lines = append(lines, "no change")
	}
	return lines
}
