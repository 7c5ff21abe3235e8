package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/values-watcher/values-watcher/internal/command/inspect"
	"github.com/values-watcher/values-watcher/watcher"
)

type approveFlags struct {
	reportFlags
	yes bool
}

func newApproveCommand(cluster *clusterFlags) *cobra.Command {
	f := &approveFlags{}
	f.cluster = cluster
	cmd := &cobra.Command{
		Use:   "approve NAME [-n NAMESPACE] [--yes]",
		Short: "Let a HelmRelease's present change pass a window, a freeze, a soak or a halt",
		Long: "Show the paths that will change, ask, and let this change of this release go now. A\n" +
			"further edit needs a new approval. It needs the right to patch the release.\n\n" +
			"Exits with 0 if the change is approved or none waits, and 1 if not.",
		Example: `  # Let an urgent change through a freeze
  values-watcher approve web -n apps`,
		Args:              releaseName(1, 1),
		ValidArgsFunction: f.completeRelease,
		RunE:              func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0]) },
	}
	f.addScope(cmd, defaultTimeout)
	cmd.Flags().BoolVarP(&f.yes, "yes", "y", false, "do not ask")
	f.addWatcherFlags(cmd, "watch-all-releases", "no-cross-namespace-refs")
	return cmd
}

func (f *approveFlags) run(cmd *cobra.Command, name string) error {
	var shown inspect.Approval
	err := f.inspect(cmd.Context(), func(ctx context.Context, in *inspect.Inspector) (err error) {
		shown, err = in.Approval(ctx, f.key(name))
		return err
	})
	if err != nil {
		return err
	}
	if err := f.print(cmd.OutOrStdout(), nil, func(p *page) { renderApproval(p, shown) }); err != nil {
		return err
	}
	if f.printNotChecked(cmd.ErrOrStderr(), shown.NotChecked); shown.Token == "" {
		return nil
	}
	if !f.yes {
		if err := askToApprove(cmd); err != nil {
			return err
		}
	}
	if err := f.inspect(cmd.Context(), func(ctx context.Context, in *inspect.Inspector) error { return approve(ctx, in, shown) }); err != nil {
		return err
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "Approved this change of %s.\n", shown.Release.Key)
	return err
}

// approve reads the change once more, since a token that is out of date would lie on the release until those values came back.
func approve(ctx context.Context, in *inspect.Inspector, shown inspect.Approval) error {
	now, err := in.Approval(ctx, shown.Release.Key)
	if err != nil {
		return err
	}
	if now.Token != shown.Token {
		return errors.New("not approved: the change has been edited or has gone since it was shown; run the command again")
	}
	err = watcher.Approve(ctx, in.Client(), shown.Release, shown.Token)
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("not approved: that needs the right to patch the release: %w", err)
	}
	return in.Client().Advise(err)
}

func renderApproval(p *page, a inspect.Approval) {
	name := a.Release.Key.String()
	switch {
	case a.Token == "":
		p.paragraph("", "Nothing to approve for "+name+": "+a.Why+".")
		return
	case a.Unseen:
		p.paragraph("", name+" has a change that waits. Its paths could not be shown, since a source could not be read.")
	case len(a.Changes)+len(a.Paths) == 0:
		p.line(name + " will be upgraded, with no path that is known to change.")
	default:
		p.line(p.paint(name+" will change:", bold))
	}
	for _, c := range a.Changes {
		p.line("  " + showChange(c))
	}
	for _, path := range a.Paths {
		p.line("  " + path)
	}
	if a.WaitsFor != "" {
		p.paragraph("", "It waits for "+a.WaitsFor+".")
	}
	if a.StillWaitsFor != "" {
		p.paragraph("", "Once approved, it still waits for "+a.StillWaitsFor+". No approval passes that.")
	}
}

func askToApprove(cmd *cobra.Command) error {
	in, isFile := cmd.InOrStdin().(*os.File)
	if !isFile || !term.IsTerminal(int(in.Fd())) { //nolint:gosec // a descriptor fits an int
		return errors.New("not approved: there is no terminal to ask on; pass --yes")
	}
	fmt.Fprint(cmd.ErrOrStderr(), "Approve? [y/N] ")
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(in).ReadString('\n') // the end of the input is a no
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-cmd.Context().Done():
	}
	return errors.New("not approved")
}
