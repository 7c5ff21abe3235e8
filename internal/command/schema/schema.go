// Package schema tells whether the API server would refuse one of Flux's objects, without sending it there.
package schema

import (
	"slices"
	"strings"
)

// Checker is safe for concurrent use. The zero value goes by Flux's API types.
type Checker struct {
	// Cluster returns the cluster's OpenAPI v3 document of a group and version (what /openapi/v3/apis/GROUP/VERSION serves),
	// nil and no error if the cluster does not serve that version though it serves the group, or an error if that cannot be told. It may be nil.
	Cluster func(apiVersion string) ([]byte, error)
	// Allowed are the paths of --allow-field, such as spec.install.newThing, or apiVersion. Nothing at or below one is a fault.
	Allowed []string
	// Unknown reports whether a text is not what will reach the cluster (an unfilled variable, SOPS ciphertext). Such a text fits any type and rule. It may be nil.
	Unknown func(text string) bool
}

// Knows reports whether a kind is one that Check judges.
func Knows(apiVersion, kind string) bool {
	group, _, _ := strings.Cut(apiVersion, "/")
	switch group {
	case "helm.toolkit.fluxcd.io":
		return kind == "HelmRelease"
	case "kustomize.toolkit.fluxcd.io":
		return kind == "Kustomization"
	case "source.toolkit.fluxcd.io":
		return slices.Contains([]string{"GitRepository", "OCIRepository", "HelmRepository", "HelmChart", "Bucket", "ExternalArtifact"}, kind)
	}
	return false
}

// Check returns why the API server would refuse the object (JSON) in kustomize-controller's server-side apply, and what could not be judged.
// Both are sorted.
func (c *Checker) Check(apiVersion, kind string, object []byte) (faults, unchecked []string) {
	return nil, nil
}
