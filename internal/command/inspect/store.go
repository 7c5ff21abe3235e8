package inspect

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"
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

func (s store) Source(id source.ID) (*apply.StoredSource, error) {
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
		return &apply.StoredSource{ObjectMeta: secret.ObjectMeta, SourceData: manifest.SourceData{Data: convert[string](secret.Data), Immutable: isTrue(secret.Immutable)}}, nil
	}
	data := manifest.SourceData{Data: configMap.Data, Binary: convert[string](configMap.BinaryData), Immutable: isTrue(configMap.Immutable)}
	return &apply.StoredSource{ObjectMeta: configMap.ObjectMeta, SourceData: data}, nil
}

func convert[To, From string | []byte](data map[string]From) map[string]To {
	converted := make(map[string]To, len(data))
	for key, content := range data {
		converted[key] = To(content)
	}
	return converted
}

func (s store) Object(apiVersion string, ref manifest.Ref) (json.RawMessage, error) {
	isInPath := func(name string) bool { return len(content.IsPathSegmentName(name)) == 0 && !manifest.IsUnknown(name) }
	switch {
	case ref.Key.Name == "" || !isInPath(ref.Key.Name) || !isInPath(ref.Key.Namespace):
		return nil, nil
	case ref.Kind != release.Kind && ref.Kind != manifest.KindKustomization:
		return ifServed(s.in.JSON(apiVersion, gitops.Ref{Kind: ref.BareKind(), Key: ref.Key}))
	}
	resource := kube.Releases(s.in.version)
	if ref.Kind == manifest.KindKustomization {
		resource = gitops.Resources(ref.Kind)[0]
	}
	list := func(namespace, selector string) (map[release.Key]json.RawMessage, error) { // the right to list them is enough
		all := map[release.Key]json.RawMessage{}
		_, err := kube.List(s.in.Ctx, s.in.Client, resource, namespace, metav1.ListOptions{FieldSelector: selector}, func(object *json.RawMessage) {
			var m metav1.PartialObjectMetadata
			_ = json.Unmarshal(*object, &m) // the API server has checked it
			all[reader.KeyOf(&m)] = *object
		})
		if apierrors.IsNotFound(err) {
			return nil, nil
		}
		return all, err
	}
	what := "JSON of each " + ref.Kind
	if s.in.IsOneOfMany(what, ref.Key.String()) {
		all, err := reader.Within(s.in.Reader, what, ref.Key.Namespace, func(namespace string) (map[release.Key]json.RawMessage, error) { return list(namespace, "") })
		return all[ref.Key], err
	}
	one, err := reader.Once(s.in.Reader, what+" named "+ref.Key.String(), func() (map[release.Key]json.RawMessage, error) {
		return list(ref.Key.Namespace, "metadata.name="+ref.Key.Name)
	})
	return one[ref.Key], err
}

func (s store) Inventory(key release.Key) (entries []apply.InventoryEntry, complete bool) {
	k, _ := s.Kustomization(key) // whoever needs more of it says that it is unread
	if k == nil {
		return nil, false
	}
	inventory := k.Inventory()
	for _, applied := range inventory {
		ref := manifest.Ref{Kind: manifest.KindOf(applied.APIVersion, applied.Kind), Key: release.Key{Namespace: applied.Namespace, Name: applied.Name}}
		entries = append(entries, apply.InventoryEntry{Ref: ref, APIVersion: applied.APIVersion})
	}
	return entries, inventory != nil && k.Spec.KubeConfig == nil
}

// schemas returns the OpenAPI document of an API version, or nil if the cluster serves its group only in others.
func (s store) schemas(apiVersion string) ([]byte, error) {
	group, version, _ := strings.Cut(apiVersion, "/")
	groups, err := s.in.Groups()
	if err != nil || len(groups[group]) == 0 {
		return nil, cmp.Or(err, error(reader.ErrNotServed))
	} else if !slices.Contains(groups[group], version) {
		return nil, nil
	}
	return s.in.Client.OpenAPI(s.in.Ctx, apiVersion)
}

func (s store) Kustomization(key release.Key) (*gitops.Resource, error) {
	if !release.ValidKey(key) {
		return nil, nil
	}
	return ifServed(s.in.Object("", gitops.Ref{Kind: gitops.KindKustomization, Key: key}))
}

func (s store) Kustomizations(namespace string) ([]*gitops.Resource, error) {
	return ifServed(s.in.Objects(gitops.KindKustomization, namespace))
}

func (s store) Releases(namespace string) ([]*release.HelmRelease, error) {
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
type sourceReader func(source.ID) (*apply.StoredSource, error)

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
