//go:build !controller

package main

import (
	"github.com/values-watcher/values-watcher/internal/command/render"
	"github.com/values-watcher/values-watcher/internal/command/render/helm"
)

// Charts are rendered in further processes of this program, which never reach main.
func init() { helm.ServeIfWorker() }

func newRenderer(options render.Options) (render.Renderer, error) { return helm.New(options), nil }
