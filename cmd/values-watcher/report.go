package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"github.com/values-watcher/values-watcher/internal/diagnose"
	"github.com/values-watcher/values-watcher/internal/inspect"
	"github.com/values-watcher/values-watcher/internal/kube"
	"github.com/values-watcher/values-watcher/internal/text"
)

const exitCodesHelp = "Exits with 0 if the command worked and 1 if not; with --check, 2 if a release is stuck."

// errStuck is the answer of --check, not a failure of the command.
var errStuck = errors.New("stuck")

// reportFlags is what status and explain have in common.
type reportFlags struct {
	cluster           *clusterFlags
	namespace, output string
	check             bool
	timeout           time.Duration
	watcher           diagnose.Options
}

func (f *reportFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVarP(&f.namespace, "namespace", "n", "", "namespace (default: that of the kubeconfig's context)")
	flags.StringVarP(&f.output, "output", "o", "", "json or yaml (default: text)")
	flags.BoolVar(&f.check, "check", false, "exit with 2 if a release is stuck")
	flags.DurationVar(&f.timeout, "timeout", 2*time.Minute, "longest time to take")
	flags.BoolVar(&f.watcher.WatchAllReleases, "watch-all-releases", false, "assume a watcher that runs with this flag")
	flags.IntVar(&f.watcher.StalledRetries, "stalled-retries", 0, "assume a watcher that runs with this flag")
	flags.Var(&f.watcher.Trigger, "trigger", "assume a watcher that runs with this flag")
	flags.DurationVar(&f.watcher.DependencyWait, "dependency-wait", defaultDependencyWait, "assume a watcher that runs with this flag")
	flags.DurationVar(&f.watcher.RevisionWait, "revision-wait", defaultRevisionWait, "assume a watcher that runs with this flag")
	flags.BoolVar(&f.watcher.NoCrossNamespaceRefs, "no-cross-namespace-refs", false, "assume a watcher that runs with this flag")
	f.watcher.RolloutParallel = defaultRolloutParallel // it matters only once a rollout has started, which the commands cannot see
	// Registering fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"json", "yaml"}, cobra.ShellCompDirectiveNoFileComp))
	_ = cmd.RegisterFlagCompletionFunc("namespace", f.completeNamespace)
}

func (f *reportFlags) validate() error {
	switch {
	case !slices.Contains([]string{"", "json", "yaml"}, f.output):
		return fmt.Errorf("--output must be json or yaml, not %q", f.output)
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
	// The libraries' logs would repeat our errors, without making them printable.
	if _, err := newLogger(io.Discard, "error", "console"); err != nil {
		return nil, err
	}
	config, namespace, err := f.cluster.load()
	if err != nil {
		return nil, err
	}
	f.namespace = cmp.Or(f.namespace, namespace)
	return kube.New(config)
}

// inspect runs read against the cluster, within the timeout.
func (f *reportFlags) inspect(ctx context.Context, read func(context.Context, *inspect.Inspector) error) error {
	if err := f.validate(); err != nil {
		return err
	}
	client, err := f.connect()
	if err != nil {
		return err
	}
	options := f.watcher
	if f.cluster.kubeconfig != "" {
		options.ClusterFlags = append(options.ClusterFlags, "--kubeconfig="+f.cluster.kubeconfig)
	}
	if f.cluster.context != "" {
		options.ClusterFlags = append(options.ClusterFlags, "--context="+f.cluster.context)
	}
	ctx, cancel := context.WithTimeout(ctx, f.timeout)
	defer cancel()
	inspector, err := inspect.New(ctx, client, options)
	if err == nil {
		err = read(ctx, inspector)
	}
	switch {
	case err == nil || ctx.Err() == nil:
		return err
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return fmt.Errorf("no result from the cluster at %s within %s; check that it is up, or raise --timeout", client.Config.Host, f.timeout)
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

// verdict returns errStuck if --check asks for it.
func (f *reportFlags) verdict(stuck []string) error {
	if !f.check || len(stuck) == 0 {
		return nil
	}
	return fmt.Errorf("%w: %s", errStuck, text.List(stuck))
}

func stuckNames(reports []diagnose.Report) (names []string) {
	for _, r := range reports {
		if r.Stuck {
			names = append(names, r.Namespace+"/"+r.Name)
		}
	}
	return names
}
