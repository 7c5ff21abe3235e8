//go:build controller

package main

import (
	"errors"

	"github.com/values-watcher/values-watcher/internal/command/render"
)

// newRenderer refuses, because the image's program leaves out Helm's engine to save the controller's memory.
func newRenderer(render.Options) (render.Renderer, error) {
	return nil, errors.New("--render needs the full program, and this is the smaller one of the controller's image; " +
		"take values-watcher from a release archive, or build it with go install ./cmd/values-watcher")
}
