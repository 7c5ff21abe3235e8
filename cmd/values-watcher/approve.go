package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"

	"github.com/values-watcher/values-watcher/internal/command/approve"
	"github.com/values-watcher/values-watcher/internal/command/inspect"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
	"github.com/values-watcher/values-watcher/watcher"
)

type approveFlags struct {
	selectionFlags
	group, reason string
	yes           bool
}

func newApproveCommand(cluster *clusterFlags) *cobra.Command {
	f := &approveFlags{}
	f.cluster = cluster
	cmd := &cobra.Command{
		Use:   "approve (NAME | -l SELECTOR | --group NAME) [--reason TEXT] [--yes]",
		Short: "Let a HelmRelease's present change pass a window, a freeze, a halt, or its turn in a rollout",
		Long: "Show all that will change, ask once, and let the present change of each release go now. A\n" +
			"further edit needs a new approval. It needs the right to patch the releases.\n\n" +
			"Exits with 0 if each change is approved or none waits, and 1 if not.",
		Example: `  # Let an urgent change through a freeze
  values-watcher approve web -n apps --reason "INC-42: the certificate expires tonight"

  # The same for all members of a rollout at once, with no canary
  values-watcher approve --group shop -n apps`,
		Args:              releaseName(0, 1),
		ValidArgsFunction: f.completeRelease,
		RunE:              f.run,
	}
	f.addScope(cmd, defaultTimeout)
	flags := cmd.Flags()
	flags.BoolVarP(&f.allNamespaces, "all-namespaces", "A", false, "with --selector or --group: look in all namespaces")
	flags.StringVarP(&f.selector, "selector", "l", "", "approve the releases with these labels, such as team=shop")
	flags.StringVar(&f.group, "group", "", "approve the members of this rollout")
	flags.StringVar(&f.reason, "reason", "", "why, in one line; the Approved event has it, with your name")
	flags.BoolVarP(&f.yes, "yes", "y", false, "do not ask")
	f.addWatcherFlags(cmd, "watch-all-releases", "no-cross-namespace-refs")
	return cmd
}

// check makes sure that an empty variable in a script cannot select every release.
func (f *approveFlags) check(cmd *cobra.Command, args []string) error {
	f.selector, f.group = strings.TrimSpace(f.selector), strings.ToLower(strings.TrimSpace(f.group))
	selects := f.selector != "" || f.group != ""
	emptySelector := cmd.Flags().Changed("selector") && f.selector == ""
	emptyGroup := cmd.Flags().Changed("group") && f.group == ""
	switch {
	case emptySelector || emptyGroup:
		return errors.New("--selector and --group cannot be empty")
	case len(args) > 0 && (selects || f.allNamespaces):
		return errors.New("pass either a name, or --selector, --group and --all-namespaces")
	case len(args) == 0 && !selects:
		return errors.New("approve takes the name of one HelmRelease, or --selector or --group; values-watcher status lists them")
	}
	return f.checkSelection(args)
}

func (f *approveFlags) run(cmd *cobra.Command, args []string) error {
	if err := f.check(cmd, args); err != nil {
		return err
	}
	var all []approve.Approval
	var note string
	chosen := f.chosen(args)
	chosen.Group = f.group
	err := f.inspect(cmd.Context(), func(in *inspect.Inspector) (err error) {
		note, err = watcher.ApprovalNote(in.Ctx, in.Client, f.reason)
		if err != nil {
			return err
		}
		all, err = approve.Read(in, chosen)
		return err
	})
	switch {
	case err != nil:
		return err
	case len(all) == 0 && f.group != "":
		return fmt.Errorf("no HelmRelease %s is in the rollout %s", f.where(), text.Name(f.group))
	case len(all) == 0:
		return fmt.Errorf("%w %s", inspect.ErrNoMatch, f.where())
	case len(args) > 0 && all[0].Err != nil:
		return fmt.Errorf("cannot approve %s: %w", all[0].Release.Key, all[0].Err)
	}
	if err := f.print(cmd.OutOrStdout(), nil, func(p *page) { renderApprovals(p, all) }); err != nil {
		return err
	}
	return f.approveAll(cmd, chosen, all, note)
}

const patchesAtOnce = 8

// approveAll asks once. A release that cannot be approved does not stop the others.
func (f *approveFlags) approveAll(cmd *cobra.Command, chosen inspect.Selection, all []approve.Approval, note string) error {
	var failed []string
	var due []approve.Approval
	for _, a := range all {
		if a.Token != "" {
			due = append(due, a)
		} else if a.Err != nil && !a.NothingHeld {
			failed = append(failed, a.Release.Key.String())
		}
	}
	if len(due) > 0 && !f.yes {
		if err := askToApprove(cmd); err != nil {
			return err
		}
	}
	err := f.inspect(cmd.Context(), func(in *inspect.Inspector) error {
		if len(due) == 0 {
			return nil
		}
		// The changes are read once more, since a token that is out of date would lie on its release until those values came back.
		now, err := approve.Recheck(in, chosen)
		if err != nil {
			return err
		}
		written, errs := make([]bool, len(due)), make([]error, len(due))
		workqueue.ParallelizeUntil(context.Background(), patchesAtOnce, len(due), func(i int) { written[i], errs[i] = grant(in, due[i], now, note) })
		for i, a := range due {
			name := a.Release.Key.String()
			switch {
			case written[i]:
				fmt.Fprintf(cmd.OutOrStdout(), "Approved this change of %s.\n", name)
			case errs[i] == nil:
				fmt.Fprintf(cmd.OutOrStdout(), "The change of %s waits no longer.\n", name)
			case in.Ctx.Err() == nil:
				failed = append(failed, name)
				fmt.Fprintf(cmd.ErrOrStderr(), "Cannot approve %s: %s\n", name, text.Line(errs[i].Error()))
			}
		}
		return in.Ctx.Err()
	})
	if err == nil && len(failed) > 0 {
		return errors.New("not approved: " + text.List(failed))
	}
	return err
}

// grant writes the approval of the change that was shown, if that still waits.
func grant(in *inspect.Inspector, shown approve.Approval, rechecked map[release.Key]approve.Consent, note string) (written bool, err error) {
	now, found := rechecked[shown.Release.Key]
	switch {
	case !found:
		return false, errors.New("it has been deleted, or is no longer among those chosen")
	case now.Err != nil:
		return false, now.Err
	case now.Token == "" && !now.Unseen:
		return false, nil
	case now.Token != shown.Token:
		return false, errors.New("the change has been edited or has gone since it was shown; run the command again")
	}
	err = watcher.Approve(in.Ctx, in.Client, shown.Release, shown.Token, note)
	if apierrors.IsForbidden(err) {
		return false, fmt.Errorf("that needs the right to patch the release: %w", err)
	}
	return err == nil, in.Client.Advise(err)
}

// renderApprovals says each thing once, and names all the releases that it is true of.
func renderApprovals(p *page, all []approve.Approval) {
	type account struct{ title, body string }
	var accounts []account
	names := map[account][]string{}
	for _, a := range all {
		body := &page{width: p.width}
		renderApproval(body, a)
		said := account{titleOf(a), body.String()}
		if names[said] == nil {
			accounts = append(accounts, said)
		}
		names[said] = append(names[said], a.Release.Key.String())
	}
	for i, said := range accounts {
		if i > 0 {
			p.line("")
		}
		p.paragraph("", p.paint(strings.Replace(said.title, "NAMES", strings.Join(names[said], ", "), 1), bold))
		_, _ = p.WriteString(said.body)
	}
}

// titleOf has NAMES where the names of the releases belong.
func titleOf(a approve.Approval) string {
	switch {
	case a.Err != nil && a.NothingHeld:
		return "Nothing to approve for NAMES: " + text.Line(a.Err.Error()) + "."
	case a.Err != nil:
		return "Cannot approve NAMES: " + text.Line(a.Err.Error()) + "."
	case a.Token == "":
		return "Nothing to approve for NAMES: " + a.Why + "."
	case len(a.Changes)+len(a.Paths) > 0:
		return "NAMES will change:"
	case len(a.NotChecked) > 0:
		return "NAMES will be upgraded, with a change that could not be shown."
	}
	return "NAMES will be upgraded, with no path that is known to change."
}

func renderApproval(p *page, a approve.Approval) {
	for _, c := range a.Changes {
		p.line("  " + showChange(c, math.MaxInt).String()) // the end of a long value is approved too
	}
	for _, path := range a.Paths {
		p.line("  " + path)
	}
	if len(a.NotChecked) > 0 {
		p.line("Could not show or check:")
	}
	for _, note := range a.NotChecked {
		p.line("  " + note)
	}
	if a.WaitsFor != "" {
		p.paragraph("", "It waits for "+a.WaitsFor+".")
	}
	_, inGroup := a.Release.Group(false)
	if inGroup && a.Token != "" {
		p.paragraph("", "An approved member of a rollout waits for no canary. To try a change on one member first, approve only that one.")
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
