// Package kustomize builds a folder with Flux's generator and kustomize's library. It does so in worker processes.
// kustomize has global state, and fetches any URL that a file names, so a worker is given no git and no network.
package kustomize

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	flux "github.com/fluxcd/pkg/kustomize"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/openapi"

	"github.com/values-watcher/values-watcher/internal/command/manifest"
	"github.com/values-watcher/values-watcher/internal/command/repository"
	"github.com/values-watcher/values-watcher/internal/command/worker"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

const (
	maxWorkers = 8
	maxMemory  = 1 << 30
)

// limits are those of one folder.
var limits = worker.Limits{Time: 5 * time.Minute, Memory: maxMemory}

// These are how kustomize's errors show that a worker has refused to fetch something.
var (
	errOffline = errors.New("a remote file is never fetched")
	noGit      = "no 'git' program on path"
)

// gcPercent is high, since a build makes much garbage and keeps little.
const gcPercent = 400

// ServeIfWorker must be among the first calls of a program that uses New. In a worker process it never returns.
func ServeIfWorker() {
	worker.Serve(func(request *repository.BuildRequest) repository.Output {
		http.DefaultTransport = &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return nil, errOffline }}
		_ = os.Setenv("TMPDIR", filepath.Dir(request.Top)) // kustomize makes a folder for each clone that it tries
		return build(request)
	}, gcPercent)
}

// New returns a builder, and the function that ends its processes.
func New() (_ repository.Builder, stop func()) {
	pool := worker.NewPool[repository.BuildRequest, repository.Output](min(runtime.GOMAXPROCS(0), maxWorkers), limits)
	return func(ctx context.Context, request *repository.BuildRequest) (repository.Output, error) {
		out, err := pool.Do(ctx, request)
		if err != nil && ctx.Err() == nil {
			return repository.Output{Read: []string{""}, Failure: err.Error()}, nil
		}
		return out, err
	}, pool.Close
}

func build(request *repository.BuildRequest) (out repository.Output) {
	files := newRecorder(request.Top)
	documents, err := run(request, files)
	out = repository.Output{
		Documents: documents, Read: slices.Sorted(maps.Keys(files.read)), Steering: files.steering(),
		Remote: files.remote, Unreliable: files.remoteComponent,
	}
	if err != nil {
		if in, isAboutObject := errors.AsType[manifest.BuiltError](err); isAboutObject {
			files.last = filepath.Join(request.Top, in.FileAmong(slices.Sorted(maps.Keys(files.loaded)), func(name string) []byte {
				content, _ := os.ReadFile(filepath.Join(request.Top, name)) //nolint:gosec // the build has read it
				return content
			}))
		}
		out.Failure = explain(err, filepath.Join(request.Top, request.Path), files)
		refused := strings.Contains(err.Error(), errOffline.Error()) || strings.Contains(err.Error(), noGit)
		mayNeedRemote := files.remote && !aboutAFile.MatchString(err.Error())
		out.Unreliable = out.Unreliable || refused || mayNeedRemote
	}
	return out
}

func run(request *repository.BuildRequest, files *recorder) (documents []manifest.Document, err error) {
	defer func() {
		if recover() != nil { // kustomize does not check every input
			err = errors.New("kustomize cannot handle it")
		}
		if files.ownSchema {
			openapi.ResetOpenAPI()
		}
	}()
	folder := filepath.Join(request.Top, request.Path)
	if err := generate(request, folder, files); err != nil {
		return nil, err
	}
	if documents, ok := buildInParts(folder, files); ok {
		return documents, nil
	}
	objects, err := buildWhole(folder, files)
	for _, o := range objects {
		documents = append(documents, o.Document)
	}
	return documents, err
}

// builtObject is a document, with what makes it the same object as another.
type builtObject struct {
	manifest.Document
	id, name string
}

func buildWhole(folder string, files *recorder) (objects []builtObject, _ error) {
	// These are the options of Flux's own Build, which also parses Kubernetes' schema anew for each folder.
	options := &krusty.Options{LoadRestrictions: types.LoadRestrictionsNone, PluginConfig: types.DisabledPluginConfig()}
	built, err := krusty.MakeKustomizer(options).Run(files, folder)
	if err != nil {
		return nil, err
	}
	for _, r := range built.Resources() {
		id := r.CurId()
		o := builtObject{id: fmt.Sprintln(id.Gvk, id.EffectiveNamespace(), id.Name), name: id.Name}
		o.JSON, err = r.MarshalJSON()
		if err == nil && r.GetApiVersion() == "" {
			err = errors.New("missing apiVersion")
		}
		if err != nil {
			return nil, manifest.BuiltError{Kind: id.Kind, Name: id.Name, Err: err}
		}
		if id.Kind == release.Kind {
			o.YAML, _ = r.RNode.String() // it serves only for warnings
		}
		objects = append(objects, o)
	}
	return objects, nil
}

// generate lays over the files the kustomization.yaml that Flux makes of a folder and a Kustomization.
func generate(request *repository.BuildRequest, folder string, files *recorder) error {
	var spec map[string]any
	if err := json.Unmarshal(request.Spec, &spec); err != nil {
		return err
	}
	if files.kustomizationIn(folder) == "" {
		if err := files.scan(folder); err != nil {
			return err
		}
	}
	components, _, _ := unstructured.NestedStringSlice(spec, "components") // the generator reports a wrong type
	for _, component := range components {
		files.record(filepath.Join(folder, component))
	}
	generator := flux.NewGenerator(request.Top, unstructured.Unstructured{Object: map[string]any{"spec": spec}})
	content, name, _, err := generator.GenerateManifest(folder)
	files.generatedName, files.generated = name, content
	return err
}
