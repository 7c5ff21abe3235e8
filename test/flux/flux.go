// Package flux runs a helm-controller beside a test cluster: a real one if
// given its binary, and otherwise the stand-in.
package flux

import (
	"context"
	"debug/buildinfo"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/mod/semver"
	"k8s.io/apimachinery/pkg/types"

	"github.com/values-watcher/values-watcher/test/cluster"
	"github.com/values-watcher/values-watcher/test/standin"
)

// IgnoreLabel hides a HelmRelease from the helm-controller, as if none were running.
const IgnoreLabel = "test.valueswatcher.dev/ignore"

// dependencyPoll is far longer than Flux's 30 seconds, so that no test passes or fails by its coming round.
const dependencyPoll = 10 * time.Minute

// Options choose the helm-controller.
type Options struct {
	// Binary is a real helm-controller, and Flags are further flags for it.
	Binary string
	Flags  []string
	// OldStandIn has the stand-in behave as helm-controller 1.0 did.
	OldStandIn bool
	// Workers is how many releases it reconciles at once; 0 is its default.
	Workers int
	// CancelOnRequest turns on the feature CancelHealthCheckOnNewRevision, where the controller has it.
	CancelOnRequest bool
	// Git adds the CRDs of Kustomizations and GitRepositories, with no controller.
	Git bool
}

// Flux is a running helm-controller.
type Flux struct {
	// Name says what is running, and Version which HelmRelease API it uses.
	Name, Version string
	// WatchesSources means that it has a watcher of its own.
	WatchesSources bool
	// Recent means helm-controller 1.5 or later, which has RetryOnFailure and CancelHealthCheckOnNewRevision.
	Recent bool
	// Process and MetricsAddr are set for a real one.
	Process     *cluster.Process
	MetricsAddr string

	binary  string
	standIn *standin.Controller
	sources sources
	cluster *cluster.Cluster
	stop    context.CancelFunc
	running sync.WaitGroup
	pauses  sync.Map // release name to *Pause
}

// Start installs the CRDs and starts the helm-controller. The caller must Stop it.
func Start(ctx context.Context, c *cluster.Cluster, options Options) (*Flux, error) {
	f := &Flux{cluster: c}
	ctx, f.stop = context.WithCancel(context.WithoutCancel(ctx))
	start := f.startStandIn
	if options.Binary != "" {
		start = f.startReal
	}
	err := f.serveCharts(ctx)
	if err == nil {
		err = start(ctx, options)
	}
	if err == nil && options.Git {
		err = installGitCRDs(ctx, c)
	}
	if err != nil {
		f.Stop()
		return nil, err
	}
	return f, nil
}

// Stop ends the helm-controller.
func (f *Flux) Stop() {
	if f.Process != nil {
		f.Process.Kill()
	}
	f.stop()
	f.running.Wait()
}

func (f *Flux) startStandIn(ctx context.Context, options Options) error {
	f.Name, f.Version, f.WatchesSources = "a stand-in for helm-controller", "v2", true
	f.Recent = !options.OldStandIn
	if err := InstallCRD(ctx, f.cluster, f.Version); err != nil {
		return err
	}
	standIn, err := standin.New(f.cluster.Config, standin.Options{
		Selector: "!" + IgnoreLabel, Old: options.OldStandIn, RequeueDependency: dependencyPoll,
		Workers: options.Workers, CancelOnRequest: options.CancelOnRequest,
	})
	if err != nil {
		return fmt.Errorf("start the helm-controller stand-in: %w", err)
	}
	f.standIn = standIn
	f.running.Go(func() { standIn.Run(ctx) })
	return nil
}

func (f *Flux) startReal(ctx context.Context, options Options) error {
	info, err := buildinfo.ReadFile(options.Binary)
	if err != nil {
		return fmt.Errorf("HELM_CONTROLLER must be the path of a helm-controller binary: %w", err)
	}
	// Its own version is not recorded in the binary, but each release requires the API module of the same number.
	version := "v0"
	for _, dep := range info.Deps {
		if dep.Path == "github.com/fluxcd/helm-controller/api" {
			version = dep.Version
		}
	}
	f.Name, f.Version, f.WatchesSources = "the real helm-controller "+version, "v2", semver.Compare(version, "v1.4.0") >= 0
	if semver.Major(version) == "v0" {
		f.Version = "v2beta2"
	}
	if err := installCRD(ctx, f.cluster, semver.Compare(version, "v1.6.0") < 0, []string{f.Version}); err != nil {
		return err
	}
	f.runPods(ctx)
	f.binary, f.Recent = options.Binary, semver.Compare(version, "v1.5.0") >= 0
	flags := slices.Clone(options.Flags)
	if options.Workers > 0 {
		flags = append(flags, fmt.Sprint("--concurrent=", options.Workers))
	}
	if options.CancelOnRequest && f.Recent {
		flags = append(flags, "--feature-pauses=CancelHealthCheckOnNewRevision=true")
	}
	return f.Restart(ctx, flags...)
}

// Restart starts the real helm-controller afresh, with these further flags.
func (f *Flux) Restart(ctx context.Context, flags ...string) (err error) {
	if f.Process != nil {
		f.Process.Kill()
	}
	f.MetricsAddr = cluster.FreeAddress()
	flags = slices.Concat(flags, []string{"--metrics-addr=" + f.MetricsAddr, "--health-addr=" + cluster.FreeAddress(), "--watch-label-selector=!" + IgnoreLabel,
		"--requeue-dependency=" + dependencyPoll.String()})
	f.Process, err = cluster.StartProcess(f.cluster.Dir, []string{"KUBECONFIG=" + f.cluster.Kubeconfig}, f.binary, flags...)
	if err != nil {
		return err
	}
	return f.Process.Await(ctx, func() error {
		response, err := (&http.Client{Timeout: time.Second}).Get("http://" + f.MetricsAddr + "/metrics")
		if err != nil {
			return err
		}
		return response.Body.Close()
	})
}

// Pause holds a release's reconcile after it has read the values, and before it records their digest.
type Pause struct {
	// Reached is closed once a reconcile waits there.
	Reached chan struct{}
	// Open lets it, and all later ones, go on.
	Open func()

	reach  func()
	opened chan struct{}
}

// Hold pauses the next reconcile of a release.
func (f *Flux) Hold(key types.NamespacedName) *Pause {
	p := &Pause{Reached: make(chan struct{}), opened: make(chan struct{})}
	p.reach, p.Open = sync.OnceFunc(func() { close(p.Reached) }), sync.OnceFunc(func() { close(p.opened) })
	f.pauses.Store(key, p)
	return p
}

func (f *Flux) download(ctx context.Context, key types.NamespacedName) error {
	stored, _ := f.pauses.Load(key)
	if p, held := stored.(*Pause); held {
		p.reach()
		select {
		case <-p.opened:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}
