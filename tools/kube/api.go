// Package kube pins the programs and the API modules that the test cluster is made from.
package kube

// Flux's CRDs are generated from these. Keep the modules that the main go.mod also has at its versions.
import (
	_ "github.com/fluxcd/helm-controller/api/v2"              // HelmRelease
	_ "github.com/fluxcd/kustomize-controller/api/v1"         // Kustomization
	_ "github.com/fluxcd/notification-controller/api/v1beta3" // Alert and Provider, for the examples
	_ "github.com/fluxcd/source-controller/api/v1"            // the sources
)
