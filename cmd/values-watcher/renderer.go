//go:build !controller

package main

import (
	"github.com/values-watcher/values-watcher/internal/command/render"
	"github.com/values-watcher/values-watcher/internal/command/render/helm"
	"github.com/values-watcher/values-watcher/internal/command/repository"
	"github.com/values-watcher/values-watcher/internal/command/repository/kustomize"
)

// Charts are rendered, and folders built, in further processes of this program, which never reach main.
func init() {
	helm.ServeIfWorker()
	kustomize.ServeIfWorker()
}

func newRenderer(options render.Options) (render.Renderer, error) { return helm.New(options), nil }

func newBuilder() (_ repository.Builder, stop func(), _ error) {
	builder, stop := kustomize.New()
	return builder, stop, nil
}
