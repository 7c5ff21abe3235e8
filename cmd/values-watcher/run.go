package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/metrics"
	"github.com/values-watcher/values-watcher/watcher"
)

// The other commands accept these flags too.
const (
	defaultDependencyWait = 10 * time.Minute
	defaultRevisionWait   = 5 * time.Minute
)

type runFlags struct {
	watcher.Options
	allNamespaces           bool
	metricsAddr, healthAddr string
	logLevel, logEncoding   string
}

func newRunCommand(cluster *clusterFlags) *cobra.Command {
	f := &runFlags{}
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Watch the sources of HelmReleases, and trigger Flux when they change",
		Long: "Watch the ConfigMaps and Secrets of the HelmReleases that are labelled\n" +
			"valueswatcher.dev/watch=enabled, and trigger Flux when their values change.",
		Example: `  # See what it would do to every release, and write nothing
  values-watcher run --dry-run --watch-all-releases --log-encoding console

  # Serve two tenants, with Roles alone
  values-watcher run --watch-namespaces team-a,team-b`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd.Context(), cluster) },
	}
	f.addTo(cmd.Flags())
	return cmd
}

func (f *runFlags) addTo(flags *pflag.FlagSet) {
	flags.SortFlags = false
	durationVar(flags, &f.Debounce, "debounce", 2*time.Second, "quiet time before a trigger; steady edits delay it by at most five times this; 0 is off")
	durationVar(flags, &f.MissingGrace, "missing-grace", 30*time.Second, "how long a deleted source may stay away before that counts")
	flags.IntVar(&f.FlapBurst, "flap-burst", 10, "triggers that a release gets freely, before --flap-interval applies")
	durationVar(flags, &f.FlapInterval, "flap-interval", time.Minute, "time between a release's triggers once its burst is used up; 0 is off")
	durationVar(flags, &f.DependencyWait, "dependency-wait", defaultDependencyWait, "longest wait for a dependency to apply its own change; 0 is off")
	durationVar(flags, &f.RevisionWait, "revision-wait", defaultRevisionWait, "longest wait for the rest of a Git commit to reach a release; 0 is off")
	flags.Var(&f.Trigger, "trigger", "default for the trigger annotation: auto, request (never force) or force")
	flags.BoolVar(&f.WakeKustomizations, "wake-kustomizations", false, "after a recovery, reconcile the Kustomization whose health check failed; needs patch on it")
	flags.IntVar(&f.RolloutParallel, "rollout-parallel", 4, "members of a rollout group that may be under way at once")
	flags.BoolVar(&f.NoCrossNamespaceRefs, "no-cross-namespace-refs", false, "give each namespace rollout groups of its own")
	flags.StringVar(&f.Gate, "gate", "", "the ServiceAccount on which to tell the gate's policy what is watched; the installs set this")
	flags.StringVar(&f.KeySecret, "key-secret", "values-watcher-key", "the Secret in the watcher's namespace with the key for what it stores of rollouts")
	flags.IntVar(&f.StalledRetries, "stalled-retries", 0, "retries of a Stalled release whose values did not change")
	durationVar(flags, &f.StalledRetryInterval, "stalled-retry-interval", 5*time.Minute, "wait before the first retry; it doubles")
	flags.BoolVar(&f.DryRun, "dry-run", false, "decide, log and count, but write nothing")

	flags.BoolVar(&f.WatchAllReleases, "watch-all-releases", false, "watch every release unless its label opts out")
	flags.StringSliceVar(&f.Namespaces, "watch-namespaces", nil, "watch these namespaces only; Roles in them are then enough")
	flags.BoolVar(&f.allNamespaces, "watch-all-namespaces", true, "if false, watch only the watcher's own namespace ($RUNTIME_NAMESPACE)")
	flags.StringVar(&f.LabelSelector, "watch-label-selector", "", "watch only the HelmReleases with these labels; each selector has its own lease")
	flags.IntVar(&f.Concurrent, "concurrent", 4, "patches in flight at most, and as many reads")

	flags.StringVar(&f.EventsAddr, "events-addr", "", "URL of Flux's notification-controller, to forward events to")
	flags.StringVar(&f.metricsAddr, "metrics-addr", ":8080", "address of /metrics; 0 is off")
	flags.StringVar(&f.healthAddr, "health-addr", ":9440", "address of /healthz and /readyz; 0 is off")
	flags.StringVar(&f.logLevel, "log-level", "info", "trace, debug, info or error")
	flags.StringVar(&f.logEncoding, "log-encoding", "json", "json or console")

	e := &f.Election
	flags.BoolVar(&e.Enabled, "enable-leader-election", false, "work only while holding a lease, so that replicas can stand by")
	flags.StringVar(&e.Namespace, "leader-election-namespace", "", "namespace of the lease (default: the watcher's own)")
	flags.BoolVar(&e.ReleaseOnCancel, "leader-election-release-on-cancel", true, "give up the lease when stopping")
	flags.DurationVar(&e.LeaseDuration, "leader-election-lease-duration", 35*time.Second, "how long a standby waits for a silent leader")
	flags.DurationVar(&e.RenewDeadline, "leader-election-renew-deadline", 30*time.Second, "how long the leader tries to renew before it stops work")
	flags.DurationVar(&e.RetryPeriod, "leader-election-retry-period", 5*time.Second, "time between attempts to take or renew the lease")
}

// resolve fills in what depends on the watcher's own namespace.
func (f *runFlags) resolve(ownNamespace string) {
	for i, namespace := range f.Namespaces {
		f.Namespaces[i] = strings.TrimSpace(namespace)
	}
	if !f.allNamespaces && len(f.Namespaces) == 0 {
		f.Namespaces = []string{ownNamespace}
	}
	f.OwnNamespace, f.Election.Namespace = ownNamespace, cmp.Or(f.Election.Namespace, ownNamespace)
}

func (f *runFlags) run(ctx context.Context, cluster *clusterFlags) error {
	log, err := newLogger(os.Stderr, f.logLevel, f.logEncoding)
	if err != nil {
		return err
	}
	// A wrong flag is reported even where there is no cluster.
	restConfig, namespace, clusterErr := cluster.load()
	f.resolve(cmp.Or(os.Getenv("RUNTIME_NAMESPACE"), namespace, "default"))
	if err := cmp.Or(f.Check(), clusterErr); err != nil {
		return err
	}

	saveMemory()
	recorder, scrape := metrics.NewHandler(buildVersion())
	w, err := watcher.New(restConfig, f.Options, recorder, log)
	if err != nil {
		return err
	}
	stopMetrics, err := serve("--metrics-addr", f.metricsAddr, metricsHandler(scrape), log)
	if err != nil {
		return err
	}
	stopHealth, err := serve("--health-addr", f.healthAddr, healthHandler(w.Ready), log)
	if err != nil {
		return errors.Join(err, stopMetrics())
	}
	err = w.Run(ctx)
	if err == nil {
		log.Info("stopped")
	}
	return errors.Join(err, stopHealth(), stopMetrics())
}

// saveMemory trades some CPU at a start, the only time that the watcher is busy, for memory. GOGC, if it is set, has the last word.
func saveMemory() {
	runtime.MemProfileRate = 0 // no profile is served
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(40)
	}
}

// duration is a flag that reads a duration as the annotations do, days included.
type duration time.Duration

func durationVar(flags *pflag.FlagSet, into *time.Duration, name string, byDefault time.Duration, usage string) {
	*into = byDefault
	flags.Var((*duration)(into), name, usage)
}

func (d *duration) Set(value string) error {
	parsed, err := release.ParseDuration(value)
	*d = duration(parsed)
	return err
}

func (d *duration) String() string { return time.Duration(*d).String() }
func (*duration) Type() string     { return "duration" }
