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
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/values-watcher/values-watcher/internal/command/apply"
	"github.com/values-watcher/values-watcher/internal/command/manifest"
	"github.com/values-watcher/values-watcher/internal/command/reader"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// store is the cluster as an apply.Store.
type store struct{ in *Inspector }

func (s store) Source(id source.ID) (*apply.StoredSource, error) {
	isTrue := func(b *bool) bool { return b != nil && *b }
	obj, err := s.in.Source(id)
	switch obj := obj.(type) {
	case *corev1.Secret:
		data := manifest.SourceData{Data: convert[string](obj.Data), Immutable: isTrue(obj.Immutable)}
		return &apply.StoredSource{ObjectMeta: obj.ObjectMeta, SourceData: data}, nil
	case *corev1.ConfigMap:
		data := manifest.SourceData{Data: obj.Data, Binary: convert[string](obj.BinaryData), Immutable: isTrue(obj.Immutable)}
		return &apply.StoredSource{ObjectMeta: obj.ObjectMeta, SourceData: data}, nil
	}
	return nil, err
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
	case ref.Kind == release.Kind || ref.Kind == manifest.KindKustomization: // diff needs only the right to list these
		return ifServed(s.in.ListedJSON(gitops.Ref{Kind: ref.Kind, Key: ref.Key}))
	}
	return ifServed(s.in.JSON(apiVersion, gitops.Ref{Kind: ref.BareKind(), Key: ref.Key}))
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
