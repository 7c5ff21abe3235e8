package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/values-watcher/values-watcher/internal/command/inspect"
	"github.com/values-watcher/values-watcher/internal/command/manifest"
	"github.com/values-watcher/values-watcher/internal/command/preview"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

type diffFlags struct {
	selectionFlags
	files []string
}

func newDiffCommand(cluster *clusterFlags) *cobra.Command {
	f := &diffFlags{}
	f.cluster = cluster
	cmd := &cobra.Command{
		Use:   "diff (-f FILE|DIR|- [NAME] | NAME)",
		Short: "Show which values a change would alter, and which releases would upgrade",
		Long: "Lay the ConfigMaps, Secrets and HelmReleases of the input over those in the cluster,\n" +
			"and report on each release that they touch. With a name and no input, compare what\n" +
			"that release has deployed with what its sources hold. It only reads.\n\n" +
			"Exits with 0 if the command worked and 1 if not; with --check, 2 if a release would\nbe left with invalid or missing values.",
		Example: `  # What would this pull request do?
  kustomize build apps | values-watcher diff -f - -n apps --check -o markdown

  # What has Flux yet to deploy?
  values-watcher diff web -n apps`,
		Args:              releaseName(0, 1),
		ValidArgsFunction: f.completeRelease,
		RunE:              f.run,
	}
	cmd.Flags().StringArrayVarP(&f.files, "filename", "f", nil, "manifests: a file, a directory, or - for standard input; may be repeated")
	f.addTo(cmd, defaultTimeout, formatMarkdown)
	cmd.Flags().BoolVar(&f.check, "check", false, "exit with 2 if a release would be left with invalid or missing values")
	f.addShowSecrets(cmd)
	f.addWatcherFlags(cmd, "watch-all-releases", "trigger", "no-cross-namespace-refs")
	return cmd
}

func (f *diffFlags) run(cmd *cobra.Command, args []string) error {
	if err := f.checkSelection(args); err != nil {
		return err
	}
	diff, err := f.compare(cmd, args)
	if err != nil {
		return err
	}
	render := renderDiff
	if f.output == formatMarkdown {
		render = renderDiffMarkdown
	}
	if err := f.print(cmd.OutOrStdout(), diff, func(p *page) { render(p, diff) }); err != nil {
		return err
	}
	f.printNotChecked(cmd.ErrOrStderr(), notesOf(diff))
	var broken []string
	for _, r := range diff.Releases {
		if r.Effect == preview.Invalid || r.Effect == preview.Missing {
			broken = append(broken, r.Namespace+"/"+r.Name)
		}
	}
	if f.check && len(broken) > 0 {
		return verdictError("invalid or missing values: " + text.List(broken))
	}
	return nil
}

func (f *diffFlags) compare(cmd *cobra.Command, args []string) (diff preview.Diff, err error) {
	if len(f.files) == 0 && len(args) == 0 {
		return diff, errors.New("diff takes manifests with -f, or the name of a HelmRelease")
	} else if len(f.files) == 0 {
		err = f.inspect(cmd.Context(), func(ctx context.Context, in *inspect.Inspector) (err error) {
			diff, err = in.Pending(ctx, f.key(args[0]))
			return err
		})
		return diff, err
	}
	// Unless -n narrows it, the input says which namespaces to look at.
	f.allNamespaces = f.namespace == "" && len(args) == 0
	if _, err := f.connect(); err != nil {
		return diff, err
	}
	input, err := manifest.Read(f.files, cmd.InOrStdin(), f.namespace)
	if err != nil {
		return diff, err
	}
	err = f.inspect(cmd.Context(), func(ctx context.Context, in *inspect.Inspector) (err error) {
		diff, err = in.Diff(ctx, input, f.chosen(args))
		return err
	})
	return diff, err
}

func renderDiff(p *page, diff preview.Diff) {
	looks := map[preview.Effect]style{preview.Upgrade: cyan, preview.Invalid: red, preview.Missing: red, preview.Unknown: yellow}
	several := slices.ContainsFunc(diff.Releases, func(r preview.Release) bool { return r.Namespace != diff.Releases[0].Namespace })
	var rows [][]cell
	for _, r := range diff.Releases {
		name := r.Name
		if several {
			name = r.Namespace + "/" + name
		}
		rows = append(rows, withLines([]cell{{text: name}, {string(r.Effect), looks[r.Effect]}}, linesOf(r))...)
	}
	if len(rows) > 0 {
		p.table("", rows)
	}
	p.line(summaryOf(diff))
}

func linesOf(r preview.Release) (lines []string) {
	for _, c := range r.Changes {
		lines = append(lines, showChange(c))
	}
	for _, o := range r.Overridden {
		lines = append(lines, o.Path+" is overridden by "+o.By)
	}
	if r.Message != "" {
		lines = append(lines, r.Message)
	}
	if place := r.Rollout; place.Order > 0 {
		lines = append(lines, fmt.Sprintf("number %d in the rollout %s", place.Order, place.Group))
	}
	if len(r.NotChecked) > 0 && r.Effect == preview.Unknown {
		lines = append(lines, "not checked: "+r.NotChecked[0])
	}
	return lines
}

func summaryOf(diff preview.Diff) string {
	if len(diff.Releases) == 0 {
		return "The input touches no HelmRelease"
	}
	count := map[preview.Effect]int{}
	for _, r := range diff.Releases {
		count[r.Effect]++
	}
	summary := fmt.Sprintf("%d of %d releases would upgrade", count[preview.Upgrade], len(diff.Releases))
	if broken := count[preview.Invalid] + count[preview.Missing]; broken > 0 {
		summary += fmt.Sprintf(", %d would have invalid or missing values", broken)
	}
	if count[preview.Unknown] > 0 {
		summary += fmt.Sprintf(", %d not checked", count[preview.Unknown])
	}
	return summary
}

// notesOf lists each thing that was not checked, once.
func notesOf(diff preview.Diff) []string {
	var notes []string
	for _, r := range diff.Releases {
		notes = append(notes, r.NotChecked...)
	}
	slices.Sort(notes)
	return slices.Concat(diff.NotChecked, slices.Compact(notes))
}
