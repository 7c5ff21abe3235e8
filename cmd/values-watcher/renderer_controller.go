//go:build controller

package main

import (
	"errors"

	"github.com/values-watcher/values-watcher/internal/command/render"
	"github.com/values-watcher/values-watcher/internal/command/repository"
)

// The image's program leaves out Helm's engine and kustomize, to save the controller's memory.

func newRenderer(render.Options) (render.Renderer, error) { return nil, needsFullProgram("--render") }

func newBuilder() (_ repository.Builder, stop func(), _ error) {
	return nil, nil, needsFullProgram("--path")
}

func needsFullProgram(flag string) error {
	return errors.New(flag + " needs the full program, and this is the smaller one of the controller's image; " +
		"take values-watcher from a release archive, or build it with go install ./cmd/values-watcher")
}
