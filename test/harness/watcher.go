package harness

import (
	"bytes"
	"context"
	"errors"
	"os/exec"
	"slices"
	"strings"
	"sync"

	"k8s.io/client-go/rest"

	"github.com/values-watcher/values-watcher/test/cluster"
	"github.com/values-watcher/values-watcher/test/proxy"
)

// Watcher is a running values-watcher.
type Watcher struct {
	*cluster.Process
	// Proxy sees all of its requests. It is nil for one that Launch started.
	Proxy                   *proxy.Proxy
	MetricsAddr, HealthAddr string

	world *World
	// scraping makes the subtests that share it take turns, since it refuses more than a few scrapes at once.
	scraping *sync.Mutex
}

// Watch starts a watcher of the World's releases under the shipped RBAC, with
// a short debounce unless the flags say otherwise, and waits until it is ready.
func (w *World) Watch(flags ...string) *Watcher {
	w.T.Helper()
	return w.Start(w.Proxy(w.Shipped()), flags...).AwaitReady()
}

// Shipped returns the config of the ServiceAccount in deploy/base.
func (w *World) Shipped() *rest.Config {
	w.T.Helper()
	config, err := w.Cluster.As(w.T.Context(), fluxNamespace, "values-watcher")
	w.Must(err)
	return config
}

// Proxy starts a proxy for a config.
func (w *World) Proxy(config *rest.Config) *proxy.Proxy {
	w.T.Helper()
	p, err := proxy.Start(config)
	w.Must(err)
	w.T.Cleanup(p.Stop)
	return p
}

// Start is Watch through a given proxy, without the wait.
func (w *World) Start(through *proxy.Proxy, flags ...string) *Watcher {
	w.T.Helper()
	x := w.Launch(through.Config, slices.Concat([]string{w.SelectorFlag(), "--debounce=100ms", "--log-level=trace"}, flags)...)
	x.Proxy = through
	return x
}

// SelectorFlag keeps a watcher to the World's releases.
func (w *World) SelectorFlag() string { return "--watch-label-selector=" + worldLabel + "=" + w.label }

// Launch starts values-watcher run with these flags and loopback addresses, as
// if in flux-system. At the end of the test it must stop cleanly.
func (w *World) Launch(config *rest.Config, flags ...string) *Watcher {
	w.T.Helper()
	if w.gate != "" {
		flags = append([]string{"--gate=" + w.gate}, flags...)
	}
	x := &Watcher{world: w, scraping: &sync.Mutex{}, MetricsAddr: cluster.FreeAddress(), HealthAddr: cluster.FreeAddress()}
	args := slices.Concat([]string{"run", "--kubeconfig=" + w.Kubeconfig(config)}, flags,
		[]string{"--metrics-addr=" + x.MetricsAddr, "--health-addr=" + x.HealthAddr})
	var err error
	x.Process, err = cluster.StartProcess(w.Cluster.Dir, append([]string{"RUNTIME_NAMESPACE=" + fluxNamespace, "GORACE=atexit_sleep_ms=0"}, w.Environment...), w.Binary, args...)
	w.Must(err)
	w.T.Cleanup(func() {
		if !x.Exited() && x.Stop() != 0 {
			w.T.Errorf("the watcher did not stop cleanly")
		}
		if log := x.Log(); strings.Contains(log, "DATA RACE") || strings.Contains(log, "\npanic: ") {
			w.T.Errorf("the watcher had a race or a panic:\n%s", log)
		} else if w.T.Failed() {
			w.T.Logf("the watcher's log ends:\n%s", x.LogTail())
		}
	})
	return x
}

// Kubeconfig writes a config to a file.
func (w *World) Kubeconfig(config *rest.Config) string {
	w.T.Helper()
	path, err := w.Cluster.WriteKubeconfig(config)
	w.Must(err)
	return path
}

// Command runs values-watcher to its end.
func (w *World) Command(config *rest.Config, args ...string) (stdout, stderr string, exitCode int) {
	w.T.Helper()
	return w.Pipe(config, "", args...)
}

// Pipe is Command with something on standard input.
func (w *World) Pipe(config *rest.Config, stdin string, args ...string) (stdout, stderr string, exitCode int) {
	w.T.Helper()
	var out, errOut bytes.Buffer
	cmd := exec.CommandContext(w.T.Context(), w.Binary, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{"KUBECONFIG=" + w.Kubeconfig(config), "GORACE=atexit_sleep_ms=0"}, &out, &errOut
	cmd.Stdin = strings.NewReader(stdin)
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		w.Must(err)
	}
	return out.String(), errOut.String(), cmd.ProcessState.ExitCode()
}

// In returns the watcher for use in a subtest, whose failure shows what it has logged about that World. Nil stays nil.
func (x *Watcher) In(w *World) *Watcher {
	if x == nil {
		return nil
	}
	w.T.Cleanup(func() {
		if w.T.Failed() {
			lines := slices.DeleteFunc(strings.Split(x.Log(), "\n"), func(line string) bool { return !strings.Contains(line, `"`+w.Namespace+"/") })
			w.T.Logf("the watcher's log ends:\n%s", strings.Join(lines[max(len(lines)-40, 0):], "\n"))
		}
	})
	shared := *x
	shared.world = w
	return &shared
}

// Ready asks /readyz. An error holds its answer.
func (x *Watcher) Ready() error {
	_, err := x.world.get(x.HealthAddr, "/readyz")
	return err
}

// AwaitReady waits for /readyz.
func (x *Watcher) AwaitReady() *Watcher {
	x.world.T.Helper()
	ctx, cancel := context.WithTimeout(x.world.T.Context(), x.world.Patience)
	defer cancel()
	x.world.Must(x.Await(ctx, x.Ready))
	return x
}

// Metrics returns the text of /metrics.
func (x *Watcher) Metrics() string {
	x.world.T.Helper()
	x.scraping.Lock()
	defer x.scraping.Unlock()
	return x.world.scrape(x.MetricsAddr)
}

// Metric is World.Metric for this watcher.
func (x *Watcher) Metric(name string, labels ...string) float64 {
	x.world.T.Helper()
	x.scraping.Lock()
	defer x.scraping.Unlock()
	return x.world.Metric(x.MetricsAddr, name, labels...)
}

// AwaitMetric waits until Metric is want.
func (x *Watcher) AwaitMetric(want float64, name string, labels ...string) {
	x.world.T.Helper()
	x.world.Await(func() error {
		got := x.Metric(name, labels...)
		return Unless(got == want, "%s%v is %v, not %v", name, labels, got, want)
	})
}

// AwaitState waits until a release's release_state is this.
func (x *Watcher) AwaitState(name, state string) {
	x.world.T.Helper()
	x.AwaitMetric(1, "release_state", "name="+name, "state="+state)
}

// AwaitLog waits until the log holds this text.
func (x *Watcher) AwaitLog(text string) {
	x.world.T.Helper()
	x.world.Await(func() error { return Unless(strings.Contains(x.Log(), text), "the log does not have %q", text) })
}

// Patches returns the patches that the watcher has sent to a release, landed or not. "" is any release.
func (x *Watcher) Patches(name string) []proxy.Request {
	return slices.DeleteFunc(x.Proxy.Requests("patch", "helmreleases"), func(r proxy.Request) bool { return name != "" && r.Name != name })
}
