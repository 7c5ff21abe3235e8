package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/values-watcher/values-watcher/internal/command/diagnose"
	"github.com/values-watcher/values-watcher/internal/command/inspect"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

const defaultWaitTimeout = 10 * time.Minute

// commitDigits also takes a revision as Flux writes it, such as main@sha1:1a2b3c4.
var commitDigits = regexp.MustCompile(`^(?:.*:)?([0-9a-f]{7,64})$`)

type waitFlags struct {
	selectionFlags
	revision string
}

// arrivalList is the JSON of wait.
type arrivalList struct {
	Releases []diagnose.Arrival `json:"releases"`
}

func newWaitCommand(cluster *clusterFlags) *cobra.Command {
	f := &waitFlags{}
	f.cluster = cluster
	cmd := &cobra.Command{
		Use:   "wait [NAME]",
		Short: "Wait until HelmReleases are Ready with the values that are now in their sources",
		Long: "Wait for one release, or all in a namespace. Unlike kubectl wait, it does not take a\n" +
			"release for done that is still Ready with the old values. It only reads.\n\n" +
			"Exits with 0 once all are delivered; with 2 as soon as one has failed with the current\n" +
			"values or cannot get them; and with 1 at the timeout, or if no release matches.",
		Example: `  # Let a pipeline go on once its commit is deployed
  values-watcher wait -n apps --revision "$(git rev-parse HEAD)"`,
		Args:              releaseName(0, 1),
		ValidArgsFunction: f.completeRelease,
		RunE:              f.run,
	}
	f.addTo(cmd, defaultWaitTimeout)
	cmd.Flags().StringVar(&f.revision, "revision", "", "first wait for Flux to apply this commit")
	f.addShowSecrets(cmd)
	f.addWatcherFlags(cmd)
	return cmd
}

func (f *waitFlags) run(cmd *cobra.Command, args []string) error {
	if err := f.checkSelection(args); err != nil {
		return err
	}
	if cmd.Flags().Changed("revision") { // an empty variable must not skip the wait
		match := commitDigits.FindStringSubmatch(strings.ToLower(strings.TrimSpace(f.revision)))
		if match == nil {
			return fmt.Errorf("--revision must be a commit's hash, of 7 digits or more, not %q", f.revision)
		}
		f.revision = match[1]
	}
	var arrivals []diagnose.Arrival
	began := time.Now()
	err := f.inspect(cmd.Context(), func(ctx context.Context, in *inspect.Inspector) (err error) {
		arrivals, err = in.Wait(ctx, f.chosen(args), f.revision, func(a diagnose.Arrival) {
			fmt.Fprintf(cmd.ErrOrStderr(), "%s  %s/%s: %s\n", time.Since(began).Round(time.Second), a.Namespace, a.Name, a.Message)
		})
		return err
	})
	if len(arrivals) > 0 {
		if err := f.print(cmd.OutOrStdout(), arrivalList{arrivals}, func(p *page) { f.render(p, arrivals) }); err != nil {
			return err
		}
	}
	return f.conclude(arrivals, err)
}

func (f *waitFlags) conclude(arrivals []diagnose.Arrival, err error) error {
	names := map[diagnose.ArrivalState][]string{}
	for _, a := range arrivals {
		names[a.State] = append(names[a.State], a.Namespace+"/"+a.Name)
	}
	_, late := errors.AsType[timeoutError](err)
	switch {
	case errors.Is(err, inspect.ErrNoMatch):
		return fmt.Errorf("%w %s", err, f.where())
	case late && len(arrivals) > 0:
		return fmt.Errorf("timed out after %s, waiting for %s", f.timeout, text.List(names[diagnose.Waiting]))
	case late && f.revision != "":
		return fmt.Errorf("timed out after %s: the commit has not been applied, and no HelmRelease matches %s", f.timeout, f.where())
	case err != nil:
		return err
	case len(names[diagnose.Failed]) > 0:
		return verdictError("not delivered: " + text.List(names[diagnose.Failed]))
	case len(names[diagnose.Unknowable]) > 0:
		return errors.New("cannot tell whether these have their current values: " + text.List(names[diagnose.Unknowable]))
	}
	return nil
}

func (f *waitFlags) render(p *page, arrivals []diagnose.Arrival) {
	looks := map[diagnose.ArrivalState]style{diagnose.Failed: red, diagnose.Waiting: yellow, diagnose.Unknowable: yellow}
	var rows [][]cell
	delivered := 0
	for _, a := range arrivals {
		name := a.Name
		if f.allNamespaces {
			name = a.Namespace + "/" + name
		}
		if rows = append(rows, []cell{{text: name}, {string(a.State), looks[a.State]}, {text: a.Message}}); a.State == diagnose.Delivered {
			delivered++
		}
	}
	p.table("", rows)
	p.line(fmt.Sprintf("%d of %d releases are delivered", delivered, len(arrivals)))
}
