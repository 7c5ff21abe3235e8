// Command values-watcher makes Flux notice when the ConfigMaps and Secrets
// behind a HelmRelease's values change.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/values-watcher/values-watcher/internal/flux/text"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	if err := newRootCommand().ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "values-watcher:", text.Line(err.Error()))
		if _, isVerdict := errors.AsType[verdictError](err); isVerdict {
			os.Exit(2)
		}
		os.Exit(1)
	}
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "values-watcher",
		Short:         "Make Flux notice when the ConfigMaps and Secrets behind a HelmRelease's values change",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	cluster := &clusterFlags{}
	cluster.addTo(root.PersistentFlags())
	root.AddCommand(newRunCommand(cluster), newStatusCommand(cluster), newExplainCommand(cluster),
		newDiffCommand(cluster), newValuesCommand(cluster), newHistoryCommand(cluster), newWaitCommand(cluster),
		newRolloutsCommand(cluster), newApproveCommand(cluster), newVersionCommand())
	return root
}
