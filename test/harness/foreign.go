package harness

import (
	"fmt"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

// Kinds of other projects, whose controllers a test plays.
var (
	ExternalSecret = schema.GroupVersionKind{Group: "external-secrets.io", Version: "v1", Kind: "ExternalSecret"}
	SealedSecret   = schema.GroupVersionKind{Group: "bitnami.com", Version: "v1alpha1", Kind: "SealedSecret"}
	Certificate    = schema.GroupVersionKind{Group: "cert-manager.io", Version: "v1", Kind: "Certificate"}
	ResourceSet    = schema.GroupVersionKind{Group: "fluxcd.controlplane.io", Version: "v1", Kind: "ResourceSet"}
	FlaggerCanary  = schema.GroupVersionKind{Group: "flagger.app", Version: "v1beta1", Kind: "Canary"}
	ArgoRollout    = schema.GroupVersionKind{Group: "argoproj.io", Version: "v1alpha1", Kind: "Rollout"}
)

// InstallKind serves a namespaced kind without a schema, and with a status subresource. A CRD that is
// there already stays as it is, so parallel tests may all call it, with the same version.
func (w *World) InstallKind(kind schema.GroupVersionKind) {
	w.T.Helper()
	ctx, plural := w.T.Context(), pluralOf(kind)
	err := w.api().Post().AbsPath("/apis/apiextensions.k8s.io/v1/customresourcedefinitions").SetHeader("Content-Type", "application/json").
		Body(w.toJSON(fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[4]s.%[1]s}
spec:
  group: %[1]s
  scope: Namespaced
  names: {kind: %[3]s, plural: %[4]s}
  versions:
  - name: %[2]s
    served: true
    storage: true
    subresources: {status: {}}
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
`, kind.Group, kind.Version, kind.Kind, plural))).Do(ctx).Error()
	if !apierrors.IsAlreadyExists(err) {
		w.Must(err)
	}
	w.Await(func() error {
		served, err := w.Cluster.Clientset.Discovery().ServerResourcesForGroupVersion(kind.GroupVersion().String())
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == plural }) {
			return fmt.Errorf("%s is not discovered", kind)
		}
		return w.ofKind(w.api().Get(), kind).Param("limit", "1").Do(ctx).Error()
	})
}

func pluralOf(kind schema.GroupVersionKind) string {
	plural, _ := meta.UnsafeGuessKindToResource(kind)
	return plural.Resource
}

func (w *World) ofKind(request *rest.Request, kind schema.GroupVersionKind) *rest.Request {
	root := "/apis"
	if kind.Group == "" {
		root = "/api"
	}
	return request.AbsPath(root, kind.Group, kind.Version).Namespace(w.Namespace).Resource(pluralOf(kind))
}

// Foreign is an object of another project's kind, in a World.
type Foreign struct {
	Kind schema.GroupVersionKind
	Name string

	w *World
}

// Foreign installs a kind, and creates an object of it with no status. Its spec and metadata come from a YAML merge patch, as in "spec: {a: 1}".
func (w *World) Foreign(kind schema.GroupVersionKind, name, patch string) Foreign {
	w.T.Helper()
	w.InstallKind(kind)
	manifest := w.toJSON(fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %q}}", kind.GroupVersion(), kind.Kind, name))
	manifest, err := jsonpatch.MergePatch(manifest, w.toJSON(patch))
	w.Must(err)
	w.Must(w.ofKind(w.api().Post(), kind).SetHeader("Content-Type", "application/json").Body(manifest).Do(w.T.Context()).Error())
	return Foreign{kind, name, w}
}

// Existing returns an object that something else has created, so that the test can play its controller.
func (w *World) Existing(kind schema.GroupVersionKind, name string) Foreign {
	return Foreign{kind, name, w}
}

func (f Foreign) do(request *rest.Request) *unstructured.Unstructured {
	f.w.T.Helper()
	body, err := f.w.ofKind(request, f.Kind).Name(f.Name).Do(f.w.T.Context()).Raw()
	f.w.Must(err)
	obj := &unstructured.Unstructured{}
	f.w.Must(obj.UnmarshalJSON(body))
	return obj
}

// Get reads the object.
func (f Foreign) Get() *unstructured.Unstructured {
	f.w.T.Helper()
	return f.do(f.w.api().Get())
}

// Patch sends a merge patch, written in YAML. A change of the spec makes a new generation.
func (f Foreign) Patch(patch string) {
	f.w.T.Helper()
	f.do(f.w.api().Patch(types.MergePatchType).Body(f.w.toJSON(patch)))
}

// SetStatus replaces the status with this YAML, in which $GENERATION stands for the object's present generation.
func (f Foreign) SetStatus(status string) {
	f.w.T.Helper()
	status = strings.ReplaceAll(status, "$GENERATION", fmt.Sprint(f.Get().GetGeneration()))
	patch := fmt.Appendf(nil, `[{"op": "add", "path": "/status", "value": %s}]`, f.w.toJSON(status))
	f.do(f.w.api().Patch(types.JSONPatchType).SubResource("status").Body(patch))
}

// Delete deletes the object. No garbage collector runs, so what it owns stays.
func (f Foreign) Delete() {
	f.w.T.Helper()
	f.w.Must(f.w.ofKind(f.w.api().Delete(), f.Kind).Name(f.Name).Do(f.w.T.Context()).Error())
}

// Owns is a patch that makes the object the controlling owner of another, as for PatchSource.
func (f Foreign) Owns() string {
	f.w.T.Helper()
	return fmt.Sprintf("metadata: {ownerReferences: [{apiVersion: %s, kind: %s, name: %q, uid: %q, controller: true}]}",
		f.Kind.GroupVersion(), f.Kind.Kind, f.Name, f.Get().GetUID())
}
