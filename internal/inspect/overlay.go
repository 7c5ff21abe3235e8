package inspect

import (
	"context"
	"encoding/json"
	"maps"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/values-watcher/values-watcher/internal/manifest"
	"github.com/values-watcher/values-watcher/internal/source"
)

// onceReader reads each source once, so that both sides of a diff see the same version of it.
type onceReader struct {
	client.Reader
	reads sync.Map
}

func idOf(key client.ObjectKey, obj client.Object) source.ID {
	id := source.ID{Kind: source.ConfigMap, Namespace: key.Namespace, Name: key.Name}
	if _, isSecret := obj.(*corev1.Secret); isSecret {
		id.Kind = source.Secret
	}
	return id
}

// Get shares the object's maps between callers.
func (r *onceReader) Get(ctx context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	read, _ := r.reads.LoadOrStore(idOf(key, into), sync.OnceValues(func() (client.Object, error) {
		obj := into.DeepCopyObject().(client.Object)
		return obj, r.Reader.Get(ctx, key, obj)
	}))
	obj, err := read.(func() (client.Object, error))()
	switch obj := obj.(type) {
	case *corev1.Secret:
		*into.(*corev1.Secret) = *obj
	case *corev1.ConfigMap:
		*into.(*corev1.ConfigMap) = *obj
	}
	return err
}

// overlay reads the sources as they would be once the input is applied.
type overlay struct {
	client.Reader
	input map[source.ID]*manifest.Source
}

func (o overlay) Get(ctx context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	err := o.Reader.Get(ctx, key, into)
	applied := o.input[idOf(key, into)]
	if applied == nil {
		return err
	}
	stays := foreignKeys(into.GetManagedFields())
	switch obj := into.(type) {
	case *corev1.Secret:
		obj.Data = apply(obj.Data, applied.Data, stays)
	case *corev1.ConfigMap:
		obj.Data, obj.BinaryData = apply(obj.Data, applied.Data, stays), apply(obj.BinaryData, applied.Binary, stays)
	}
	return nil
}

func apply[Content string | []byte](live map[string]Content, applied map[string]string, stays map[string]bool) map[string]Content {
	data := map[string]Content{}
	maps.Copy(data, live)
	maps.DeleteFunc(data, func(key string, _ Content) bool { return !stays[key] })
	for key, content := range applied {
		data[key] = Content(content)
	}
	return data
}

// foreignKeys returns the keys that other writers have added to an object which
// Flux applies. It leaves those alone, but takes away what kubectl has added.
func foreignKeys(writes []metav1.ManagedFieldsEntry) map[string]bool {
	keys, byFlux := map[string]bool{}, false
	for _, write := range writes {
		byFlux = byFlux || write.Manager == source.FluxWriter
		var fields map[string]map[string]struct{}
		if write.Manager == source.FluxWriter || strings.HasPrefix(write.Manager, "kubectl") || write.FieldsV1 == nil ||
			json.Unmarshal(write.FieldsV1.GetRawBytes(), &fields) != nil {
			continue
		}
		for _, section := range []string{"f:data", "f:binaryData"} {
			for field := range fields[section] {
				keys[strings.TrimPrefix(field, "f:")] = true
			}
		}
	}
	if !byFlux {
		return nil
	}
	return keys
}
