package inspect

import (
	"context"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/values-watcher/values-watcher/internal/flux/source"
)

const maxKeptOnce = 16 << 20

// onceReader reads each source once, so that both sides of a diff see the same version of it.
// Past maxKeptOnce it reads a source each time, and refuses any version but the first.
type onceReader struct {
	client.Reader
	reads sync.Map
	// versions has the first resourceVersion of each source.
	versions sync.Map
	bytes    atomic.Int64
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
	id := idOf(key, into)
	read, _ := r.reads.LoadOrStore(id, sync.OnceValues(func() (client.Object, error) {
		obj := into.DeepCopyObject().(client.Object)
		err := r.Reader.Get(ctx, key, obj)
		// The maps of a source with many small keys take several times its encoded size.
		if r.bytes.Add(int64(4*obj.(interface{ Size() int }).Size())) > maxKeptOnce {
			r.reads.Delete(id)
		}
		if first, _ := r.versions.LoadOrStore(id, obj.GetResourceVersion()); err == nil && first != obj.GetResourceVersion() {
			err = source.ChangedError{ID: id}
		}
		return obj, err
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
