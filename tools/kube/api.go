// Package kube pins the programs and the API module that the test cluster is made from.
package kube

import _ "github.com/fluxcd/helm-controller/api/v2" // the source of the HelmRelease CRD
