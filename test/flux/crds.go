package flux

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/values-watcher/values-watcher/test/cluster"
)

// InstallCRD serves HelmReleases in exactly these versions, and stores the first.
// All have the v2 schema, the only one that Flux's API module still generates.
func InstallCRD(ctx context.Context, c *cluster.Cluster, served ...string) error {
	return installCRD(ctx, c, false, served)
}

func installCRD(ctx context.Context, c *cluster.Cluster, old bool, served []string) error {
	path, err := cluster.Tool("helmrelease-crd.yaml")
	if err != nil {
		return err
	}
	generated, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	objects, err := cluster.Parse(generated)
	if err != nil {
		return err
	}
	crd := objects[0].Object
	versions, _, _ := unstructured.NestedSlice(crd, "spec", "versions")
	v2, _ := versions[0].(map[string]any)
	if old { // an old controller's CRD prunes the field
		unstructured.RemoveNestedField(v2, strings.Fields("schema openAPIV3Schema properties spec properties valuesFrom items properties literal")...)
	}
	versions = nil
	for _, name := range []string{"v2", "v2beta2", "v2beta1"} {
		version := runtime.DeepCopyJSON(v2)
		version["name"], version["served"], version["storage"] = name, slices.Contains(served, name), name == served[0]
		versions = append(versions, version)
	}
	if err := unstructured.SetNestedSlice(crd, versions, "spec", "versions"); err != nil {
		return err
	}
	manifest, err := json.Marshal(crd)
	if err != nil {
		return err
	}
	return establish(ctx, c, manifest, "helm.toolkit.fluxcd.io/"+served[0], "helmreleases")
}

// installGitCRDs installs the kinds that carry a commit to a release.
func installGitCRDs(ctx context.Context, c *cluster.Cluster) error {
	return errors.Join(installOtherCRD(ctx, c, "kustomize.toolkit.fluxcd.io", "Kustomization", "kustomizations"),
		installOtherCRD(ctx, c, sourceGroup, "GitRepository", "gitrepositories"))
}

// installOtherCRD installs a kind of another of Flux's controllers, without a schema.
func installOtherCRD(ctx context.Context, c *cluster.Cluster, group, kind, plural string) error {
	const version = "served: true, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}"
	manifest := fmt.Appendf(nil, `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[2]s.%[3]s}
spec:
  group: %[3]s
  scope: Namespaced
  names: {kind: %[1]s, plural: %[2]s}
  versions: [{name: v1, storage: true, %[4]s}, {name: v1beta2, storage: false, %[4]s}]
`, kind, plural, group, version)
	return establish(ctx, c, manifest, group+"/v1", plural)
}

func establish(ctx context.Context, c *cluster.Cluster, crd []byte, groupVersion, plural string) error {
	if err := c.Apply(ctx, crd); err != nil {
		return err
	}
	return wait.PollUntilContextTimeout(ctx, 25*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		api := c.Clientset.RESTClient()
		return api.Get().AbsPath("/apis", groupVersion).Do(ctx).Error() == nil &&
			api.Get().AbsPath("/apis", groupVersion, plural).Param("limit", "1").Do(ctx).Error() == nil, nil
	})
}
