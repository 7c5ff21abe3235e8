package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/values-watcher/values-watcher/internal/command/apply"
	"github.com/values-watcher/values-watcher/internal/command/inspect"
	"github.com/values-watcher/values-watcher/internal/command/manifest"
	"github.com/values-watcher/values-watcher/internal/command/preview"
	"github.com/values-watcher/values-watcher/internal/command/reader"
	"github.com/values-watcher/values-watcher/internal/command/render"
)

// renderTimeout is the default of --timeout with --render, which downloads charts.
const renderTimeout = 15 * time.Minute

type diffFlags struct {
	selectionFlags
	files, base    []string
	kustomization  string
	render, strict bool
}

func newDiffCommand(cluster *clusterFlags) *cobra.Command {
	f := &diffFlags{}
	f.cluster = cluster
	cmd := &cobra.Command{
		Use:   "diff (-f FILE|DIR|- [NAME] | NAME)",
		Short: "Show which values a change would alter, and which releases would upgrade",
		Long: "Lay the manifests of the input over the cluster as Flux would apply them, and report\n" +
			"on each release that they touch. With a name and no input, compare what that release\n" +
			"has deployed with what its sources hold. It only reads.\n\n" +
			"Exits with 0 if the command worked and 1 if not; with --check, 2 if a release would\nbe left with invalid or missing values, or would lose a volume.",
		Example: `  # What would this pull request do?
  kustomize build apps | values-watcher diff -f - --kustomization apps --render --check -o markdown

  # The same with no cluster
  values-watcher diff --base main.yaml -f branch.yaml --kustomization apps --check

  # What has Flux yet to deploy?
  values-watcher diff web -n apps`,
		Args:              releaseName(0, 1),
		ValidArgsFunction: f.completeRelease,
		RunE:              f.run,
	}
	flags := cmd.Flags()
	flags.StringArrayVarP(&f.files, "filename", "f", nil, "manifests: a file, a directory, or - for standard input; may be repeated")
	flags.StringArrayVar(&f.base, "base", nil, "compare with these manifests, and not with a cluster; may be repeated")
	flags.StringVar(&f.kustomization, "kustomization", "", "the input is all that this Kustomization, NAME or NAMESPACE/NAME, applies; the rest is pruned")
	flags.BoolVar(&f.render, "render", false, "render each chart, to show the objects that change and the keys that it ignores")
	f.addTo(cmd, defaultTimeout, formatMarkdown)
	flags.BoolVar(&f.check, "check", false, "exit with 2 if a release would be left with invalid or missing values, or would lose a volume")
	flags.BoolVar(&f.strict, "strict", false, "as --check, and also for an ignored key or anything that was not checked")
	f.addShowSecrets(cmd)
	f.addWatcherFlags(cmd, "watch-all-releases", "trigger", "no-cross-namespace-refs")
	return cmd
}

func (f *diffFlags) run(cmd *cobra.Command, args []string) error {
	if err := cmp.Or(f.checkSelection(args), f.checkInputs(args)); err != nil {
		return err
	}
	if f.render && !cmd.Flags().Changed("timeout") {
		f.timeout = renderTimeout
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
	if objections := diff.Objections(f.strict); objections != "" && (f.check || f.strict) {
		return verdictError(objections)
	}
	return nil
}

func (f *diffFlags) checkInputs(args []string) error {
	switch {
	case len(f.files) == 0 && (len(f.base) > 0 || f.kustomization != ""):
		return errors.New("--base and --kustomization need manifests with -f")
	case len(f.files) == 0 && len(args) == 0:
		return errors.New("diff takes manifests with -f, or the name of a HelmRelease")
	case slices.Contains(f.files, "-") && slices.Contains(f.base, "-"):
		return errors.New("only one of -f and --base can be standard input")
	}
	return nil
}

func (f *diffFlags) compare(cmd *cobra.Command, args []string) (diff preview.Diff, err error) {
	proposal, err := f.proposal(cmd, args)
	if err != nil {
		return diff, err
	} else if len(f.base) > 0 {
		return f.compareWithBase(cmd, proposal)
	}
	err = f.inspect(cmd.Context(), func(_ context.Context, in *inspect.Inspector) error {
		return f.withRenderer(in.Reader, func(renderer render.Renderer) (err error) {
			if proposal.Renderer = renderer; proposal.Input == nil {
				diff, err = in.Pending(f.key(args[0]), renderer)
			} else {
				diff, err = in.Diff(proposal)
			}
			return err
		})
	})
	return diff, err
}

// proposal reads the input. That comes before connecting, so that a slow build in a pipe does not use up the timeout.
func (f *diffFlags) proposal(cmd *cobra.Command, args []string) (proposal inspect.Proposal, err error) {
	if err := f.validate(); err != nil || len(f.files) == 0 {
		return proposal, err
	}
	// Unless -n narrows it, the input says which namespaces to look at.
	f.allNamespaces = f.namespace == "" && len(args) == 0
	if len(f.base) > 0 {
		f.namespace = cmp.Or(f.namespace, "default")
	} else if f.namespace == "" {
		if _, f.namespace, err = f.cluster.load(); err != nil {
			return proposal, err
		}
	}
	proposal = inspect.Proposal{
		Options: apply.Options{Kustomization: f.kustomization, Namespace: f.namespace, Only: !f.allNamespaces},
		Chosen:  f.chosen(args), Progress: progressOn(cmd.ErrOrStderr()),
	}
	proposal.Input, err = manifest.Read(f.files, cmd.InOrStdin(), f.namespace)
	return proposal, err
}

// withRenderer calls use with a renderer, or with nil without --render. The cluster may be nil.
func (f *diffFlags) withRenderer(cluster *reader.Reader, use func(render.Renderer) error) error {
	if !f.render {
		return use(nil)
	}
	renderer, err := newRenderer(render.Options{Cluster: cluster, ShowSecrets: f.watcher.ShowSecrets})
	if err != nil {
		return err
	}
	defer renderer.Close()
	return use(renderer)
}

func (f *diffFlags) compareWithBase(cmd *cobra.Command, proposal inspect.Proposal) (diff preview.Diff, err error) {
	base, err := manifest.Read(f.base, cmd.InOrStdin(), f.namespace)
	if err != nil && !errors.Is(err, manifest.ErrEmpty) { // a new folder has no manifest on the main branch
		return preview.Diff{}, fmt.Errorf("--base: %w", err)
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), f.timeout)
	defer cancel()
	err = f.withRenderer(nil, func(renderer render.Renderer) (err error) {
		proposal.Renderer = renderer
		diff, err = inspect.DiffFromBase(ctx, base, proposal, f.watcher)
		return err
	})
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("no result within %s; raise --timeout", f.timeout)
	}
	return diff, err
}
