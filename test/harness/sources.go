package harness

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// Values sets values.yaml, the only key of a ConfigMap.
func (w *World) Values(name, content string) {
	w.T.Helper()
	w.Source("ConfigMap/"+name, "values.yaml", content)
}

// Source creates "ConfigMap/NAME" or "Secret/NAME", or replaces it, with these keys and contents.
func (w *World) Source(id string, keysAndContents ...string) {
	w.T.Helper()
	obj := w.source(id)
	switch data := pairs(keysAndContents); obj := obj.(type) {
	case *corev1.ConfigMap:
		obj.Data = data
	case *corev1.Secret:
		obj.StringData = data
	}
	err := w.Cluster.Client.Create(w.T.Context(), obj, client.FieldOwner("editor"))
	if apierrors.IsAlreadyExists(err) {
		err = w.Cluster.Client.Update(w.T.Context(), obj, client.FieldOwner("editor"))
	}
	w.Must(err)
}

// PatchSource sends a merge patch, written in YAML.
func (w *World) PatchSource(id, patch string, options ...client.PatchOption) {
	w.T.Helper()
	w.Must(w.Cluster.Client.Patch(w.T.Context(), w.source(id), client.RawPatch(types.MergePatchType, w.toJSON(patch)), options...))
}

// DeleteSource deletes a source.
func (w *World) DeleteSource(id string) {
	w.T.Helper()
	w.Must(w.Cluster.Client.Delete(w.T.Context(), w.source(id)))
}

func (w *World) source(id string) client.Object {
	kind, name, _ := strings.Cut(id, "/")
	meta := metav1.ObjectMeta{Namespace: w.Namespace, Name: name}
	if kind == "Secret" {
		return &corev1.Secret{ObjectMeta: meta}
	}
	return &corev1.ConfigMap{ObjectMeta: meta}
}

func (w *World) toJSON(document string) []byte {
	w.T.Helper()
	converted, err := yaml.YAMLToJSON([]byte(document))
	w.Must(err)
	return converted
}

func pairs(list []string) map[string]string {
	paired := map[string]string{}
	for pair := range slices.Chunk(list, 2) {
		paired[pair[0]] = pair[1]
	}
	return paired
}
