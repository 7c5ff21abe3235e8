// Package kube pins the programs and the API modules that the test cluster is made from.
package kube

import (
	_ "github.com/fluxcd/helm-controller/api/v2"      // the source of the HelmRelease CRD
	_ "github.com/fluxcd/kustomize-controller/api/v1" // these two check the examples
	_ "github.com/fluxcd/notification-controller/api/v1beta3"
)
