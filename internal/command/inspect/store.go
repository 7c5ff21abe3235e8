package inspect

import (
	"context"
	"encoding/json"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/values-watcher/values-watcher/internal/command/apply"
	"github.com/values-watcher/values-watcher/internal/command/diagnose"
	"github.com/values-watcher/values-watcher/internal/command/manifest"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/kube"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// store is the cluster as an apply.Store. It reads each object once.
type store struct {
	ctx     context.Context
	in      *Inspector
	sources *onceReader
	reads   sync.Map
}

func (in *Inspector) newStore(ctx context.Context) *store {
	return &store{ctx: ctx, in: in, sources: &onceReader{Reader: in.client}}
}

// remember returns the result of the first read under a key.
func remember[T any](s *store, key any, read func() (T, error)) (T, error) {
	kept, _ := s.reads.LoadOrStore(key, sync.OnceValues(read))
	return kept.(func() (T, error))()
}

func (s *store) Source(id source.ID) (*apply.Source, error) {
	key := client.ObjectKey{Namespace: id.Namespace, Name: id.Name}
	var configMap corev1.ConfigMap
	var secret corev1.Secret
	into, known := map[string]client.Object{source.ConfigMap: &configMap, source.Secret: &secret}[id.Kind]
	if !known || !diagnose.ValidKey(key) {
		return nil, nil
	}
	if err := s.sources.Get(s.ctx, key, into); kube.IsAbsent(err) {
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

func (s *store) Object(apiVersion string, ref manifest.Ref) (json.RawMessage, error) {
	if !diagnose.ValidKey(ref.Key) {
		return nil, nil
	}
	return remember(s, ref, func() (found json.RawMessage, err error) {
		if ref.Kind == release.Kind { // the right to list them is enough
			options := metav1.ListOptions{FieldSelector: "metadata.name=" + ref.Key.Name}
			_, err = kube.List(s.ctx, s.in.client, kube.Releases(s.in.version), ref.Key.Namespace, options, func(object *json.RawMessage) { found = *object })
			return found, err
		}
		resource, _ := meta.UnsafeGuessKindToResource(schema.FromAPIVersionAndKind(apiVersion, ref.Kind))
		object, err := kube.Get[json.RawMessage](s.ctx, s.in.client, resource, ref.Key.Namespace, ref.Key.Name)
		if resource.Version = "v1beta2"; resource.Group == manifest.SourceGroup && apierrors.IsNotFound(err) && !kube.IsAbsent(err) {
			object, err = kube.Get[json.RawMessage](s.ctx, s.in.client, resource, ref.Key.Namespace, ref.Key.Name) // v1 came with Flux 2.6
		}
		if apierrors.IsNotFound(err) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		return *object, nil
	})
}

var kustomizations = gitops.Resources(gitops.KindKustomization)[0]

func (s *store) Kustomization(key release.Key) (*gitops.Object, error) {
	if !diagnose.ValidKey(key) {
		return nil, nil
	}
	return remember(s, key, func() (*gitops.Object, error) {
		k, err := kube.Get[gitops.Object](s.ctx, s.in.client, kustomizations, key.Namespace, key.Name)
		if apierrors.IsForbidden(err) { // the Role of wait --revision may only list them
			all, listErr := s.Kustomizations(key.Namespace)
			for _, k := range all {
				if k.Key() == key {
					return k, nil
				}
			}
			return nil, listErr
		} else if apierrors.IsNotFound(err) {
			return nil, nil
		}
		return k, err
	})
}

func (s *store) Kustomizations(namespace string) ([]*gitops.Object, error) {
	return remember(s, "kustomizations in "+namespace, func() (all []*gitops.Object, err error) {
		_, err = kube.List(s.ctx, s.in.client, kustomizations, namespace, metav1.ListOptions{}, func(k *gitops.Object) { all = append(all, k) })
		return all, client.IgnoreNotFound(err)
	})
}

func (s *store) Releases(namespace string) ([]*release.Object, error) {
	return remember(s, "releases in "+namespace, func() ([]*release.Object, error) {
		objects, err := s.in.list(s.ctx, namespace, "")
		return objects, s.in.advise(err)
	})
}

// sourceReader lets the index read the sources of a store or a plan.
type sourceReader func(source.ID) (*apply.Source, error)

func (read sourceReader) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	id := idOf(key, into)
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
