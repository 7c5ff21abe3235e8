package harness

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/kube"
)

// The test plays the parts of kustomize-controller and source-controller. These need Options.Flux.Git.

// AppliedBy is a patch that labels an object as a Kustomization of the World's namespace would.
func (w *World) AppliedBy(kustomization string) string {
	return fmt.Sprintf("metadata: {labels: {kustomize.toolkit.fluxcd.io/name: %s, kustomize.toolkit.fluxcd.io/namespace: %s}}", kustomization, w.Namespace)
}

// ApplyValues writes a ConfigMap's values.yaml as kustomize-controller does for a Kustomization.
func (w *World) ApplyValues(kustomization, name, content string) {
	w.T.Helper()
	metadata := strings.Replace(w.AppliedBy(kustomization), "{", "{name: "+name+", ", 1)
	manifest := fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, %s, data: {values.yaml: %q}}", metadata, content)
	w.Must(w.Cluster.Client.Patch(w.T.Context(), w.source("ConfigMap/"+name), client.RawPatch(types.ApplyPatchType, w.toJSON(manifest)),
		client.FieldOwner("kustomize-controller"), client.ForceOwnership))
}

// GitObject creates or replaces a Kustomization, GitRepository or HelmChart, given its spec and status in YAML.
func (w *World) GitObject(kind, name, spec, status string) {
	w.T.Helper()
	resource := gitops.Resources(kind)[0]
	manifest := w.toJSON(fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s}, spec: %s, status: %s}", resource.GroupVersion(), kind, name, spec, status))
	for _, subresource := range [][]string{nil, {"status"}} {
		w.Must(w.api().Patch(types.ApplyPatchType).AbsPath("/apis", resource.Group, resource.Version).Namespace(w.Namespace).
			Resource(resource.Resource).Name(name).SubResource(subresource...).Param("fieldManager", "flux").Param("force", "true").
			Body(manifest).Do(w.T.Context()).Error())
	}
}

// Kustomization reads one.
func (w *World) Kustomization(name string) *gitops.Resource {
	w.T.Helper()
	obj, err := kube.Get[gitops.Resource](w.T.Context(), w.reader, gitops.Resources(gitops.KindKustomization)[0], w.Namespace, name)
	w.Must(err)
	return obj
}
