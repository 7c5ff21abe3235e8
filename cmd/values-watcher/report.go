package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"github.com/values-watcher/values-watcher/internal/command/diagnose"
	"github.com/values-watcher/values-watcher/internal/command/inspect"
	"github.com/values-watcher/values-watcher/internal/flux/kube"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

const (
	plainExitCodes = "Exits with 0 if the command worked and 1 if not."
	exitCodesHelp  = "Exits with 0 if the command worked and 1 if not; with --check, 2 if a release is stuck."
	defaultTimeout = 2 * time.Minute
	// commandMemory has the garbage of a large merge collected before it doubles the heap.
	commandMemory = 192 << 20
)

// verdictError is a bad answer, and not a failure of the command. It exits with 2.
type verdictError string

func (v verdictError) Error() string { return string(v) }

// timeoutError says that --timeout has passed.
type timeoutError struct{ error }

// reportFlags is what the commands that only read have in common.
type reportFlags struct {
	cluster           *clusterFlags
	namespace, output string
	formats           []string
	check             bool
	timeout           time.Duration
	watcher           diagnose.Options
}

// addTo adds the flags that all have. Formats are those besides JSON and YAML.
func (f *reportFlags) addTo(cmd *cobra.Command, timeout time.Duration, formats ...string) {
	f.formats = append([]string{"json", "yaml"}, formats...)
	f.addScope(cmd, timeout)
	cmd.Flags().StringVarP(&f.output, "output", "o", "", strings.Join(f.formats, " or ")+" (default: text)")
	// Registering fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(f.formats, cobra.ShellCompDirectiveNoFileComp))
}

// addScope is addTo for a command that prints only text.
func (f *reportFlags) addScope(cmd *cobra.Command, timeout time.Duration) {
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVarP(&f.namespace, "namespace", "n", "", "namespace (default: that of the kubeconfig's context)")
	flags.DurationVar(&f.timeout, "timeout", timeout, "longest time to take")
	_ = cmd.RegisterFlagCompletionFunc("namespace", f.completeNamespace)
}

// addWatcherFlags adds the flags of run that have these names, or with none, all that a diagnosis depends on.
func (f *reportFlags) addWatcherFlags(cmd *cobra.Command, only ...string) {
	const usage = "assume a watcher that runs with this flag"
	const unused = "has no effect: the watcher notes the end of its wait"
	flags := &pflag.FlagSet{}
	flags.BoolVar(&f.watcher.WatchAllReleases, "watch-all-releases", false, usage)
	flags.IntVar(&f.watcher.StalledRetries, "stalled-retries", 0, usage)
	flags.Var(&f.watcher.Trigger, "trigger", usage)
	flags.DurationVar(&f.watcher.DependencyWait, "dependency-wait", defaultDependencyWait, unused)
	flags.DurationVar(&f.watcher.RevisionWait, "revision-wait", defaultRevisionWait, unused)
	flags.BoolVar(&f.watcher.NoCrossNamespaceRefs, "no-cross-namespace-refs", false, usage)
	flags.VisitAll(func(flag *pflag.Flag) {
		if len(only) == 0 || slices.Contains(only, flag.Name) {
			cmd.Flags().AddFlag(flag)
		}
	})
}

func (f *reportFlags) addShowSecrets(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.watcher.ShowSecrets, "show-secrets", false, "show what comes from Secrets, or may")
}

// addDiagnosisFlags adds what status and explain have besides.
func (f *reportFlags) addDiagnosisFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.check, "check", false, "exit with 2 if a release is stuck")
	f.addShowSecrets(cmd)
	f.addWatcherFlags(cmd)
}

func (f *reportFlags) validate() error {
	switch {
	case f.output != "" && !slices.Contains(f.formats, f.output):
		return fmt.Errorf("--output must be %s, not %q", strings.Join(f.formats, " or "), f.output)
	case f.namespace != "" && len(validation.IsDNS1123Label(f.namespace)) > 0:
		return fmt.Errorf("--namespace must be the name of a namespace (lower-case letters, digits and hyphens), not %q", f.namespace)
	case f.timeout <= 0:
		return fmt.Errorf("--timeout must be more than 0, not %s", f.timeout)
	case f.watcher.DependencyWait < 0 || f.watcher.RevisionWait < 0:
		return errors.New("--dependency-wait and --revision-wait must be 0 or more")
	case f.watcher.StalledRetries < 0:
		return fmt.Errorf("--stalled-retries must be 0 or more, not %d", f.watcher.StalledRetries)
	}
	return nil
}

// connect returns a client, and fills in the namespace.
func (f *reportFlags) connect() (*kube.Client, error) {
	if err := f.validate(); err != nil {
		return nil, err
	}
	// The libraries' logs would repeat our errors, without making them printable.
	if _, err := newLogger(io.Discard, "error", "console"); err != nil {
		return nil, err
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(commandMemory)
	}
	config, namespace, err := f.cluster.load()
	if err != nil {
		return nil, err
	}
	f.namespace = cmp.Or(f.namespace, namespace)
	return kube.New(config)
}

// inspect runs read against the cluster, within the timeout.
func (f *reportFlags) inspect(ctx context.Context, read func(*inspect.Inspector) error) error {
	client, err := f.connect()
	if err != nil {
		return err
	}
	options := f.watcher
	options.ClusterFlags = f.cluster.given()
	ctx, cancel := context.WithTimeout(ctx, f.timeout)
	defer cancel()
	inspector, err := inspect.New(ctx, client, options)
	if err == nil {
		err = read(inspector)
	}
	switch {
	case err == nil || ctx.Err() == nil:
		return err
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return timeoutError{fmt.Errorf("no result from the cluster at %s within %s; check that it is up, or raise --timeout", client.Config.Host, f.timeout)}
	}
	return errors.New("interrupted")
}

// print writes data as JSON or YAML, or else the text that render makes.
func (f *reportFlags) print(out io.Writer, data any, render func(*page)) error {
	switch f.output {
	case "json":
		encoder := json.NewEncoder(out)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "  ")
		return encoder.Encode(data)
	case "yaml":
		encoded, err := yaml.Marshal(data)
		if err == nil {
			_, err = out.Write(encoded)
		}
		return err
	}
	p := newPage(out)
	render(p)
	_, err := io.WriteString(out, p.String())
	return err
}

// verdict returns a verdictError if --check asks for it.
func (f *reportFlags) verdict(stuck []string) error {
	if !f.check || len(stuck) == 0 {
		return nil
	}
	return verdictError("stuck: " + text.List(stuck))
}

func stuckNames(reports []diagnose.Report) (names []string) {
	for _, r := range reports {
		if r.Stuck {
			names = append(names, r.Namespace+"/"+r.Name)
		}
	}
	return names
}
