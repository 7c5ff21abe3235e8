package main

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/values-watcher/values-watcher/internal/command/diagnose"
	"github.com/values-watcher/values-watcher/internal/command/inspect"
	"github.com/values-watcher/values-watcher/internal/command/wait"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

const defaultWaitTimeout = 10 * time.Minute

// commitDigits also takes a revision as Flux writes it, such as main@sha1:1a2b3c4.
var commitDigits = regexp.MustCompile(`^(?:.*:)?([0-9a-f]{7,64})$`)

type waitFlags struct {
	selectionFlags
	revision    string
	allowUnseen []string
}

// arrivalList is the JSON of wait.
type arrivalList struct {
	Releases []wait.Arrival `json:"releases"`
}

func newWaitCommand(cluster *clusterFlags) *cobra.Command {
	f := &waitFlags{}
	f.cluster = cluster
	cmd := &cobra.Command{
		Use:   "wait [NAME]",
		Short: "Wait until HelmReleases are Ready with the values that are now in their sources",
		Long: "Wait for one release, or all in a namespace. Unlike kubectl wait, it does not take a\n" +
			"release for done that is still Ready with the old values: each link from the commit to\n" +
			"the pods must be seen to be right. It only reads.\n\n" +
			"Exits with 0 once all are delivered; with 2 as soon as a link is wrong; and with 1 at the\n" +
			"timeout, if you may not read a link, or if no release matches.",
		Example: `  # Let a pipeline go on once its commit is deployed
  values-watcher wait -n apps --revision "$(git rev-parse HEAD)"`,
		Args:              releaseName(0, 1),
		ValidArgsFunction: f.completeRelease,
		RunE:              f.run,
	}
	f.addTo(cmd, defaultWaitTimeout)
	cmd.Flags().StringVar(&f.revision, "revision", "", "first wait for Flux to apply this commit")
	cmd.Flags().StringSliceVar(&f.allowUnseen, "allow-unseen", nil, "links that may stay unseen, such as pods or storage, or all")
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
	allowed, err := f.linksAllowedUnseen()
	if err != nil {
		return err
	}
	var arrivals []wait.Arrival
	began := time.Now()
	err = f.inspect(cmd.Context(), func(in *inspect.Inspector) (err error) {
		arrivals, err = wait.For(in, wait.Request{Chosen: f.chosen(args), Revision: f.revision, AllowUnseen: allowed}, func(a wait.Arrival) {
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

func (f *waitFlags) linksAllowedUnseen() (allowed []diagnose.LinkName, _ error) {
	for _, word := range f.allowUnseen {
		name := diagnose.LinkName(strings.ToLower(strings.TrimSpace(word)))
		switch {
		case name == "all":
			allowed = append(allowed, wait.MayStayUnseen()...)
		case slices.Contains(wait.MayStayUnseen(), name):
			allowed = append(allowed, name)
		default:
			return nil, fmt.Errorf("--allow-unseen takes all, or some of %s, not %q", wait.Join(wait.MayStayUnseen()), word)
		}
	}
	return allowed, nil
}

func (f *waitFlags) conclude(arrivals []wait.Arrival, err error) error {
	names := map[wait.ArrivalState][]string{}
	for _, a := range arrivals {
		names[a.State] = append(names[a.State], a.Namespace+"/"+a.Name)
	}
	_, late := errors.AsType[timeoutError](err)
	switch {
	case errors.Is(err, inspect.ErrNoMatch):
		return fmt.Errorf("%w %s", err, f.where())
	case late && len(arrivals) > 0:
		return fmt.Errorf("timed out after %s, waiting for %s", f.timeout, text.List(names[wait.Waiting]))
	case late && f.revision != "":
		return fmt.Errorf("timed out after %s: the commit has not been applied, and no HelmRelease matches %s", f.timeout, f.where())
	case err != nil:
		return err
	case len(names[wait.Failed]) > 0:
		return verdictError("not delivered: " + text.List(names[wait.Failed]))
	case len(names[wait.Unknowable]) > 0:
		return errors.New("cannot tell whether these have their current values: " + text.List(names[wait.Unknowable]))
	}
	return nil
}

func (f *waitFlags) render(p *page, arrivals []wait.Arrival) {
	looks := map[wait.ArrivalState]style{wait.Failed: red, wait.Waiting: yellow, wait.Unknowable: yellow}
	var rows [][]cell
	delivered := 0
	for _, a := range arrivals {
		name := a.Name
		if f.allNamespaces {
			name = a.Namespace + "/" + name
		}
		rows = append(rows, []cell{{text: name}, {string(a.State), looks[a.State]}, {text: a.Message}})
		if a.State == wait.Delivered {
			delivered++
		}
	}
	p.table("", rows)
	p.line(fmt.Sprintf("%d of %d releases are delivered", delivered, len(arrivals)))
}
