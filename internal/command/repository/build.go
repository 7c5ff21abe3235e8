package repository

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/values-watcher/values-watcher/internal/command/manifest"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// Builder builds a folder as kustomize-controller does, up to its variables. The package kustomize has it.
type Builder func(context.Context, *BuildRequest) (Output, error)

// BuildRequest is a folder to build.
type BuildRequest struct {
	// Top is the artifact on disk, and Path the folder in it.
	Top, Path string
	// Spec is the JSON of the Kustomization's spec.
	Spec []byte
}

// Output is the result of a BuildRequest. Its paths are below Top.
type Output struct {
	Documents []manifest.Document
	// Failure says why the folder does not build, or is "".
	Failure string
	// Read has each file and folder on which the result depends, whether it exists or not. Steering are the files that hold no objects of their own.
	Read, Steering []string
	// Remote means that a remote base was left out. Unreliable means that this may have changed the other objects, or caused the failure.
	Remote, Unreliable bool
}

// Build is what becomes of a Kustomization's folder. It is never changed once made.
type Build struct {
	// Set is nil if there is a Failure, or if the objects are not known.
	Set     *manifest.Set
	Failure string
	// Incomplete says why the Set is not all, or is "".
	Incomplete string
	// Digest is the same for two builds if what is lacking cannot differ by any file of the repository.
	Digest string
	// Files are the names in the repository of all that was read.
	Files []string

	// read are the paths of the artifact on which it depends, and inputs their digest.
	read   []string
	inputs string
}

// BuildFields are those of a Kustomization's spec that change what kustomize makes of its folder.
var BuildFields = []string{
	"targetNamespace", "namePrefix", "nameSuffix", "patches", "patchesStrategicMerge", "patchesJson6902",
	"components", "ignoreMissingComponents", "images", "buildMetadata",
}

// builds are those of one request, in any artifact.
type builds struct {
	sync.Mutex
	done []*Build
}

// Build builds a folder with a Kustomization's spec. An object that names no namespace is put into the one given.
// An earlier build serves if the files that it read are the same here, so a change costs only what it touches.
func (a *Artifact) Build(folder string, spec map[string]any, namespace string) (*Build, error) {
	wanted := map[string]any{}
	for _, field := range BuildFields {
		if value := spec[field]; value != nil {
			wanted[field] = value
		}
	}
	encoded, err := json.Marshal(wanted)
	if err != nil {
		return nil, err
	}
	request := &BuildRequest{Path: Clean(folder), Spec: encoded}
	earlier := a.commit.repository.builds.Get(fmt.Sprintf("%q %q %s", request.Path, namespace, encoded), func() *builds { return &builds{} })
	earlier.Lock()
	defer earlier.Unlock()
	for _, b := range earlier.done {
		if a.digest(b.read...) == b.inputs {
			return b, nil
		}
	}
	out, err := a.run(request)
	if err != nil {
		return nil, err
	}
	b := a.buildOf(out, namespace)
	earlier.done = append(earlier.done, b)
	return b, nil
}

func (a *Artifact) run(request *BuildRequest) (_ Output, err error) {
	if !a.folders[request.Path] {
		return Output{Read: []string{request.Path}, Failure: "its path " + text.Name("./"+request.Path) + " is no folder of its source"}, nil
	}
	request.Top, err = a.onDisk()
	if err != nil {
		return Output{}, err
	}
	r := a.commit.repository
	return r.builder(r.ctx, request)
}

func (a *Artifact) buildOf(out Output, namespace string) *Build {
	b := &Build{read: out.Read, inputs: a.digest(out.Read...), Files: a.inRepository(out.Read), Failure: out.Failure}
	b.Digest = b.inputs
	foreign := a.foreignIn(out.Read)
	switch {
	case len(foreign) > 0:
		b.Failure, b.Incomplete = "", "it reads "+text.Name(foreign[0])+", which comes from another repository"
		return b
	case out.Unreliable:
		b.Failure, b.Incomplete = "", "it needs a remote base, which is never fetched"
		return b
	case out.Remote:
		b.Incomplete = "it has a remote base, which is never fetched"
		b.Digest = a.digest(out.Steering...)
	}
	if b.Failure != "" {
		return b
	}
	var err error
	b.Set, err = manifest.Built(out.Documents, namespace)
	if fault, failed := errors.AsType[manifest.BuiltError](err); failed {
		name := fault.FileAmong(b.Files, func(name string) []byte { return a.commit.files[name].content })
		b.Failure = strings.TrimPrefix(name+": "+fault.Error(), ": ")
	}
	return b
}
