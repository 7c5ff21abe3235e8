package gitops

import (
	"strings"

	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// The kinds of Flux's, and of flux-operator's.
const (
	KindKustomization  = "Kustomization"
	KindRepository     = "GitRepository"
	KindHelmRepository = "HelmRepository"
	KindBucket         = "Bucket"
	KindChart          = release.KindHelmChart
	KindOCI            = release.KindOCIRepository
	KindExternal       = release.KindExternalArtifact
	KindResourceSet    = "ResourceSet"
	KindInputProvider  = "ResourceSetInputProvider"
)

const (
	sourceGroup   = "source.toolkit.fluxcd.io"
	operatorGroup = "fluxcd.controlplane.io"
)

// kinds says how each is served, newest version first, and what the flux command calls it, if it knows the kind.
var kinds = map[string]struct {
	group    string
	versions []string
	word     string
}{
	KindKustomization:  {"kustomize.toolkit.fluxcd.io", []string{"v1"}, "kustomization"},
	KindRepository:     {sourceGroup, []string{"v1"}, "source git"},
	KindHelmRepository: {sourceGroup, []string{"v1", "v1beta2"}, "source helm"},
	KindBucket:         {sourceGroup, []string{"v1", "v1beta2"}, "source bucket"},
	KindChart:          {sourceGroup, []string{"v1", "v1beta2"}, "source chart"},
	KindOCI:            {sourceGroup, []string{"v1", "v1beta2"}, "source oci"},
	KindExternal:       {sourceGroup, []string{"v1"}, ""},
	KindResourceSet:    {operatorGroup, []string{"v1"}, ""},
	KindInputProvider:  {operatorGroup, []string{"v1"}, ""},
	release.Kind:       {release.Group, []string{release.V2, release.V2beta2, release.V2beta1}, "helmrelease"},
}

// Resources returns the API versions under which a kind may be served, newest first. It returns none for a kind that we do not know.
func Resources(kind string) (resources []schema.GroupVersionResource) {
	for _, version := range kinds[kind].versions {
		resource, _ := apimeta.UnsafeGuessKindToResource(schema.GroupVersionKind{Group: kinds[kind].group, Version: version, Kind: kind})
		resources = append(resources, resource)
	}
	return resources
}

// IsSource reports whether a kind is one of source-controller's.
func IsSource(kind string) bool { return kinds[kind].group == sourceGroup }

// Word returns what follows "flux resume" or "flux reconcile" for a kind, or "" if the flux command does not know it.
func Word(kind string) string { return kinds[kind].word }

// GetCommand returns the command that shows how an object of a kind fares, without its name.
func GetCommand(kind string) string {
	first, rest, _ := strings.Cut(Word(kind), " ")
	if first == "" {
		return "kubectl describe " + strings.ToLower(kind)
	}
	return strings.TrimSpace("flux get " + first + "s " + rest)
}
