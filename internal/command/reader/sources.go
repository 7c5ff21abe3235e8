package reader

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/values-watcher/values-watcher/internal/flux/kube"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// maxSourceBytes is how much of the ConfigMaps and Secrets is kept.
const maxSourceBytes = 16 << 20

// IDOf names a ConfigMap or a Secret.
func IDOf(key client.ObjectKey, obj client.Object) source.ID {
	id := source.ID{Kind: source.ConfigMap, Namespace: key.Namespace, Name: key.Name}
	if _, isSecret := obj.(*corev1.Secret); isSecret {
		id.Kind = source.Secret
	}
	return id
}

// firstRead is a source as it was first read.
type firstRead struct {
	version string
	// kept is nil if there was no room for it.
	kept client.Object
}

// Get reads a ConfigMap or a Secret. One that could not be kept is read again, and any version but the first is refused.
func (r *Reader) Get(ctx context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	id, justRead := IDOf(key, into), false
	first, err := Once(r, "source "+id.Kind+" "+key.String(), func() (firstRead, error) {
		justRead = true
		err := r.Client.Get(ctx, key, into)
		return firstRead{into.GetResourceVersion(), r.keep(into)}, err
	})
	if err != nil || justRead {
		return err
	}
	switch kept := first.kept.(type) {
	case *corev1.Secret:
		*into.(*corev1.Secret) = *kept
	case *corev1.ConfigMap:
		*into.(*corev1.ConfigMap) = *kept
	default:
		err = r.Client.Get(ctx, key, into)
		if kube.IsAbsent(err) || err == nil && into.GetResourceVersion() != first.version {
			return source.ChangedError{ID: id}
		}
	}
	return err
}

// keep returns a copy that shares the source's maps, or nil if there is no room.
func (r *Reader) keep(obj client.Object) (kept client.Object) {
	var size int
	switch obj := obj.(type) {
	case *corev1.Secret:
		kept, size = new(*obj), obj.Size()
	case *corev1.ConfigMap:
		kept, size = new(*obj), obj.Size()
	}
	// The maps of a source with many small keys take several times its encoded size.
	total := r.sourceBytes.Add(int64(4 * size))
	if total > maxSourceBytes {
		return nil
	}
	return kept
}

// Source returns a *corev1.ConfigMap or a *corev1.Secret, or nil if it does not exist.
func (r *Reader) Source(id source.ID) (client.Object, error) {
	key := release.Key{Namespace: id.Namespace, Name: id.Name}
	obj := map[string]client.Object{source.ConfigMap: &corev1.ConfigMap{}, source.Secret: &corev1.Secret{}}[id.Kind]
	if obj == nil || !release.ValidKey(key) {
		return nil, nil
	}
	if err := r.Get(r.Ctx, key, obj); err != nil {
		return nil, unlessAbsent(err)
	}
	return obj, nil
}

// Metadata returns that of a ConfigMap or a Secret, or nil if it does not exist.
func (r *Reader) Metadata(id source.ID) (*metav1.ObjectMeta, error) {
	obj, err := r.Source(id)
	switch obj := obj.(type) {
	case *corev1.Secret:
		return &obj.ObjectMeta, nil
	case *corev1.ConfigMap:
		return &obj.ObjectMeta, nil
	}
	return nil, err
}

// Secret returns every key of a Secret as it was first read, and reports whether that is still known. One that does not exist has none.
func (r *Reader) Secret(id source.ID) (contents map[string]source.Content, known bool) {
	obj, err := r.Source(id)
	contents = map[string]source.Content{}
	if secret, found := obj.(*corev1.Secret); found {
		for name, data := range secret.Data {
			contents[name] = source.NewContent(string(data))
		}
	}
	return contents, err == nil
}
