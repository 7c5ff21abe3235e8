package main

import (
	"cmp"
	"time"

	"github.com/spf13/cobra"
)

// longTimeout is the default of --timeout with --render, which downloads charts, and with --path.
const longTimeout = 15 * time.Minute

type diffFlags struct {
	selectionFlags
	files, base    []string
	path, baseRef  string
	kustomization  string
	variables      []string
	allowedFields  []string
	kubeVersion    string
	render, strict bool
}

func newDiffCommand(cluster *clusterFlags) *cobra.Command {
	f := &diffFlags{}
	f.cluster = cluster
	cmd := &cobra.Command{
		Use:   "diff (--path DIR [NAME] | -f FILE|DIR|- [NAME] | NAME)",
		Short: "Show which values a change would alter, and which releases would upgrade",
		Long: "Build a cluster's folder of a Git repository as Flux would, or take manifests, and report\n" +
			"on each release that they change. With a name and no input, compare what that release\n" +
			"has deployed with what its sources hold. It only reads.\n\n" +
			"Exits with 0 if the command worked and 1 if not; with --check, 2 if Flux would refuse\nthe change, or a release would break or lose a volume.",
		Example: `  # What would this pull request do? It needs no cluster.
  values-watcher diff --path clusters/production --base-ref origin/main --render --check

  # What would these manifests do to the cluster?
  kustomize build apps | values-watcher diff -f - --kustomization apps

  # What has Flux yet to deploy?
  values-watcher diff web -n apps`,
		Args:              releaseName(0, 1),
		ValidArgsFunction: f.completeRelease,
		RunE:              f.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&f.path, "path", "", "the folder of a Git work tree that Flux builds the cluster from")
	flags.StringVar(&f.baseRef, "base-ref", "", "compare --path with this commit or branch, and not with a cluster")
	flags.StringArrayVarP(&f.files, "filename", "f", nil, "manifests: a file, a directory, or - for standard input; may be repeated")
	flags.StringArrayVar(&f.base, "base", nil, "compare -f with these manifests, and not with a cluster; may be repeated")
	flags.StringVar(&f.kustomization, "kustomization", "", "-f is all that this Kustomization, NAME or NAMESPACE/NAME, applies; the rest is pruned")
	flags.StringArrayVar(&f.variables, "var", nil, "KEY=VALUE: a variable that is not in Git; may be repeated")
	flags.StringSliceVar(&f.allowedFields, "allow-field", nil, "an unknown field to let through, such as spec.install.retries of a later Flux; may be repeated")
	flags.BoolVar(&f.render, "render", false, "render each chart, to show what changes in its objects, and the keys that it ignores")
	flags.StringVar(&f.kubeVersion, "kube-version", "", "render for this version of Kubernetes, such as 1.34 (default: the cluster's)")
	f.addTo(cmd, defaultTimeout, formatMarkdown)
	flags.BoolVar(&f.check, "check", false, "exit with 2 if Flux would refuse the change, or a release would break or lose a volume")
	flags.BoolVar(&f.strict, "strict", false, "as --check, and also for an ignored key, or anything that the change can affect and was not checked")
	f.addShowSecrets(cmd)
	f.addWatcherFlags(cmd, "watch-all-releases", "trigger", "no-cross-namespace-refs")
	return cmd
}

func (f *diffFlags) run(cmd *cobra.Command, args []string) error {
	if err := cmp.Or(f.checkSelection(args), f.checkInputs(args)); err != nil {
		return err
	}
	if (f.render || f.path != "") && !cmd.Flags().Changed("timeout") {
		f.timeout = longTimeout
	}
	diff, err := f.compare(cmd, args)
	if err != nil {
		return err
	}
	layout := renderDiff
	if f.output == formatMarkdown {
		layout = renderDiffMarkdown
	}
	if err := f.print(cmd.OutOrStdout(), diff, func(p *page) { layout(p, diff) }); err != nil {
		return err
	}
	f.printNotChecked(cmd.ErrOrStderr(), notesOf(diff))
	objections := diff.Objections(f.strict)
	if objections != "" && (f.check || f.strict) {
		return verdictError(objections)
	}
	return nil
}
