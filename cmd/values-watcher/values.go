package main

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/values-watcher/values-watcher/internal/command/inspect"
	"github.com/values-watcher/values-watcher/internal/command/preview"
)

func newValuesCommand(cluster *clusterFlags) *cobra.Command {
	f := &reportFlags{cluster: cluster}
	cmd := &cobra.Command{
		Use:   "values NAME [PATH]",
		Short: "Show a HelmRelease's merged values, and where each comes from",
		Long: "List the values that Flux would give Helm now, each with its origin and the origins\n" +
			"that it overrides. The chart's own defaults are not among them. It only reads.\n\n" + plainExitCodes,
		Example: `  # Who sets the log level?
  values-watcher values web log.level -n apps`,
		Args:              releaseName(1, 2),
		ValidArgsFunction: f.completeRelease,
		RunE: func(cmd *cobra.Command, args []string) error {
			var origins preview.Origins
			err := f.inspect(cmd.Context(), func(in *inspect.Inspector) (err error) {
				origins, err = in.Origins(f.key(args[0]), strings.Join(args[1:], ""))
				return err
			})
			if err != nil {
				return err
			}
			defer f.printNotChecked(cmd.ErrOrStderr(), origins.NotChecked)
			return f.print(cmd.OutOrStdout(), origins, func(p *page) { renderOrigins(p, origins) })
		},
	}
	f.addTo(cmd, defaultTimeout)
	f.addShowSecrets(cmd)
	return cmd
}

func renderOrigins(p *page, origins preview.Origins) {
	if len(origins.Values) == 0 {
		p.line("No values found.")
		return
	}
	rows := [][]cell{cells("PATH", "VALUE", "ORIGIN", "OVERRIDES")}
	for _, leaf := range origins.Values {
		rows = append(rows, append(cells(leaf.Path, showValue(&leaf.ValueReport, maxValue), cmp.Or(leaf.Origin, "uncertain")), cell{strings.Join(leaf.Overrides, ", "), yellow}))
	}
	p.table("", rows)
}
