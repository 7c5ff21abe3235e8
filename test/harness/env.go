// Package harness holds what the end-to-end tests, the demo and the benchmark
// share: a cluster with a helm-controller, a namespace to play in, and the real
// watcher binary under the RBAC that ships with it.
package harness

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/values-watcher/values-watcher/internal/flux/kube"
	"github.com/values-watcher/values-watcher/test/cluster"
	"github.com/values-watcher/values-watcher/test/flux"
)

// T is the part of *testing.T that the harness uses.
type T interface {
	Helper()
	Context() context.Context
	Cleanup(func())
	Failed() bool
	Logf(format string, args ...any)
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// Options describe an Env.
type Options struct {
	// Flux.Binary defaults to $HELM_CONTROLLER.
	Flux flux.Options
	// NoFlux leaves out the helm-controller and Flux's CRDs.
	NoFlux bool
	// NoPolicy leaves out the admission policy that limits the watcher's patches.
	NoPolicy bool
	// EmptyKey leaves the watcher's key as an install brings it.
	EmptyKey       bool
	APIServerFlags []string
}

// Env is a cluster that has the watcher's CRD, key Secret, RBAC and admission policy.
type Env struct {
	Cluster *cluster.Cluster
	Flux    *flux.Flux // nil with NoFlux
	// Binary is values-watcher.
	Binary string

	reader *kube.Client
}

var quiet = sync.OnceFunc(func() {
	klog.SetOutput(io.Discard)
	klog.SetLogger(logr.Discard())
	ctrllog.SetLogger(logr.Discard())
})

// built is the binary and its directory. One serves every Env of the process.
var built struct {
	sync.Mutex
	binary, dir string
}

// Binary builds values-watcher once. Main and Script remove it at the end.
func Binary() (_ string, err error) {
	built.Lock()
	defer built.Unlock()
	if built.dir == "" {
		if built.dir, err = os.MkdirTemp("", "values-watcher-bin-"); err != nil {
			return "", err
		}
	}
	if built.binary == "" {
		built.binary, err = cluster.BuildWatcher(built.dir)
	}
	return built.binary, err
}

func startEnv(ctx context.Context, options Options) (_ *Env, err error) {
	quiet()
	e := &Env{}
	if e.Binary, err = Binary(); err != nil {
		return nil, err
	}
	if e.Cluster, err = cluster.Start(ctx, options.APIServerFlags...); err != nil {
		return nil, err
	}
	if err := e.install(ctx, options); err != nil {
		e.stop()
		return nil, err
	}
	return e, nil
}

func (e *Env) install(ctx context.Context, options Options) error {
	manifests, files := []byte(namespaceManifest(fluxNamespace)), []string{"rbac.yaml", "key.yaml"}
	if !options.NoPolicy {
		files = append(files, "policy.yaml")
	}
	for _, file := range files {
		content, err := readBase(file)
		if err != nil {
			return err
		}
		manifests = fmt.Appendf(manifests, "\n---\n%s", content)
	}
	if err := e.Cluster.Apply(ctx, manifests); err != nil {
		return err
	}
	err := e.installRolloutGroupCRD(ctx)
	if err == nil && !options.EmptyKey {
		err = e.fillKey(ctx)
	}
	if err != nil {
		return err
	}
	if e.reader, err = kube.New(e.Cluster.Config); err != nil || options.NoFlux {
		return err
	}
	if options.Flux.Binary == "" {
		options.Flux.Binary = os.Getenv("HELM_CONTROLLER")
	}
	e.Flux, err = flux.Start(ctx, e.Cluster, options.Flux)
	return err
}

// readBase reads a file of deploy/base.
func readBase(file string) ([]byte, error) {
	root, err := cluster.Root()
	if err != nil {
		return nil, err
	}
	return os.ReadFile(filepath.Join(root, "deploy", "base", file))
}

func (e *Env) stop() {
	if e.Flux != nil {
		e.Flux.Stop()
	}
	e.Cluster.Stop()
}

// NewEnv starts a cluster that is the test's alone.
func NewEnv(t T, options Options) *Env {
	t.Helper()
	e, err := startEnv(t.Context(), options)
	if err != nil {
		t.Fatalf("cannot start the test cluster: %v", err)
	}
	t.Cleanup(e.stop)
	return e
}

type sharedEnv struct {
	once sync.Once
	env  *Env
	err  error
}

// shared has a *sharedEnv for each name.
var shared sync.Map

// New returns a World in the cluster that the package's tests share.
func New(t T) *World {
	t.Helper()
	// A test that pauses a reconcile takes one worker.
	return Shared(t, "", Options{Flux: flux.Options{Workers: 16}})
}

// Shared returns a World in a cluster that all tests share which give this name, and so these options.
func Shared(t T, name string, options Options) *World {
	t.Helper()
	stored, _ := shared.LoadOrStore(name, &sharedEnv{})
	s := stored.(*sharedEnv)
	s.once.Do(func() { s.env, s.err = startEnv(context.Background(), options) })
	if s.err != nil {
		t.Fatalf("cannot start the test cluster: %v", s.err)
	}
	return s.env.World(t)
}

// Main is the TestMain of a package that uses the harness.
func Main(m *testing.M) {
	m.Run()
	for name, stored := range shared.Range {
		if env := stored.(*sharedEnv).env; env != nil {
			if name == "" {
				fmt.Println("The scenarios ran on", env.Flux.Name)
			}
			env.stop()
		}
	}
	_ = os.RemoveAll(built.dir)
}
