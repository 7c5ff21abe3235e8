package inspect

import (
	"context"
	"encoding/json"
	"errors"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/values-watcher/values-watcher/internal/command/apply"
	"github.com/values-watcher/values-watcher/internal/command/manifest"
	"github.com/values-watcher/values-watcher/internal/command/reader"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/kube"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// store is the cluster as an apply.Store.
type store struct{ in *Inspector }

func (s store) Source(id source.ID) (*apply.Source, error) {
	key := client.ObjectKey{Namespace: id.Namespace, Name: id.Name}
	var configMap corev1.ConfigMap
	var secret corev1.Secret
	into, known := map[string]client.Object{source.ConfigMap: &configMap, source.Secret: &secret}[id.Kind]
	if !known || !release.ValidKey(key) {
		return nil, nil
	}
	if err := s.in.Get(s.in.Ctx, key, into); kube.IsAbsent(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	isTrue := func(b *bool) bool { return b != nil && *b }
	if id.Kind == source.Secret {
		return &apply.Source{ObjectMeta: secret.ObjectMeta, Source: manifest.Source{Data: convert[string](secret.Data), Immutable: isTrue(secret.Immutable)}}, nil
	}
	data := manifest.Source{Data: configMap.Data, Binary: convert[string](configMap.BinaryData), Immutable: isTrue(configMap.Immutable)}
	return &apply.Source{ObjectMeta: configMap.ObjectMeta, Source: data}, nil
}

func convert[To, From string | []byte](data map[string]From) map[string]To {
	converted := make(map[string]To, len(data))
	for key, content := range data {
		converted[key] = To(content)
	}
	return converted
}

func (s store) Object(apiVersion string, ref manifest.Ref) (json.RawMessage, error) {
	if !release.ValidKey(ref.Key) {
		return nil, nil
	} else if ref.Kind != release.Kind {
		return ifServed(s.in.JSON(apiVersion, gitops.Ref(ref)))
	}
	return reader.Once(s.in.Reader, "JSON of the release "+ref.Key.String(), func() (found json.RawMessage, err error) {
		options := metav1.ListOptions{FieldSelector: "metadata.name=" + ref.Key.Name} // the right to list them is enough
		_, err = kube.List(s.in.Ctx, s.in.Client, kube.Releases(s.in.version), ref.Key.Namespace, options, func(object *json.RawMessage) { found = *object })
		return found, err
	})
}

func (s store) Kustomization(key release.Key) (*gitops.Object, error) {
	return ifServed(s.in.Object("", gitops.Ref{Kind: gitops.KindKustomization, Key: key}))
}

func (s store) Kustomizations(namespace string) ([]*gitops.Object, error) {
	return ifServed(s.in.Objects(gitops.KindKustomization, namespace))
}

func (s store) Releases(namespace string) ([]*release.Object, error) {
	objects, err := s.in.Releases(namespace, "")
	return objects, s.in.Advise(err)
}

// ifServed takes a kind that the cluster lacks for one that has no objects.
func ifServed[T any](found T, err error) (T, error) {
	if errors.Is(err, reader.ErrNotServed) {
		return found, nil
	}
	return found, err
}

// sourceReader lets the index read the sources of a store or a plan.
type sourceReader func(source.ID) (*apply.Source, error)

func (read sourceReader) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	id := reader.IDOf(key, into)
	src, err := read(id)
	if err != nil {
		return err
	} else if src == nil {
		return apierrors.NewNotFound(corev1.Resource(id.Kind), id.Name)
	}
	switch obj := into.(type) {
	case *corev1.Secret:
		obj.ObjectMeta, obj.Data = src.ObjectMeta, convert[[]byte](src.Data)
	case *corev1.ConfigMap:
		obj.ObjectMeta, obj.Data, obj.BinaryData = src.ObjectMeta, src.Data, convert[[]byte](src.Binary)
	}
	return nil
}
