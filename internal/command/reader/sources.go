package reader

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// maxSourceBytes is how much of the ConfigMaps and Secrets is kept.
const maxSourceBytes = 16 << 20

// firstRead is a source as it was first read.
type firstRead struct {
	metadata *metav1.ObjectMeta
	// whole is nil if there was no room for it.
	whole client.Object
}

// IDOf names a ConfigMap or a Secret.
func IDOf(key client.ObjectKey, obj client.Object) source.ID {
	id := source.ID{Kind: source.ConfigMap, Namespace: key.Namespace, Name: key.Name}
	if _, isSecret := obj.(*corev1.Secret); isSecret {
		id.Kind = source.Secret
	}
	return id
}

// Get reads a ConfigMap or a Secret. One that could not be kept is read again, and any version but the first is refused.
func (r *Reader) Get(ctx context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	justRead := false
	first, err := r.first(IDOf(key, into), func() (client.Object, error) {
		justRead = true
		return into, r.Client.Get(ctx, key, into)
	})
	if err != nil || justRead {
		return err
	}
	switch whole := first.whole.(type) {
	case *corev1.Secret:
		*into.(*corev1.Secret) = *whole
	case *corev1.ConfigMap:
		*into.(*corev1.ConfigMap) = *whole
	default:
		if err := r.Client.Get(ctx, key, into); err != nil || into.GetResourceVersion() == first.metadata.ResourceVersion {
			return err
		}
		return source.ChangedError{ID: IDOf(key, into)}
	}
	return nil
}

func (r *Reader) first(id source.ID, read func() (client.Object, error)) (firstRead, error) {
	return Once(r, "source "+id.Kind+" "+id.Namespace+"/"+id.Name, func() (first firstRead, _ error) {
		obj, err := read()
		if err != nil {
			return first, err
		}
		var size int
		switch obj := obj.(type) {
		case *corev1.Secret:
			first, size = firstRead{new(obj.ObjectMeta), new(*obj)}, obj.Size()
		case *corev1.ConfigMap:
			first, size = firstRead{new(obj.ObjectMeta), new(*obj)}, obj.Size()
		}
		first.metadata.Annotations = nil // kubectl apply keeps a copy of the content there
		// The maps of a source with many small keys take several times its encoded size.
		if r.sourceBytes.Add(int64(4*size)) > maxSourceBytes {
			first.whole = nil
		}
		return first, nil
	})
}

// Metadata returns that of a ConfigMap or a Secret, without its annotations, or nil if it does not exist.
func (r *Reader) Metadata(id source.ID) (*metav1.ObjectMeta, error) {
	key := release.Key{Namespace: id.Namespace, Name: id.Name}
	into, known := map[string]client.Object{source.ConfigMap: &corev1.ConfigMap{}, source.Secret: &corev1.Secret{}}[id.Kind]
	if !known || !release.ValidKey(key) {
		return nil, nil
	}
	first, err := r.first(id, func() (client.Object, error) { return into, r.Client.Get(r.Ctx, key, into) })
	return first.metadata, unlessAbsent(err)
}

// Secret returns every key of a Secret as it was first read, and reports whether that is still known. One that does not exist has none.
func (r *Reader) Secret(id source.ID) (contents map[string]source.Content, known bool) {
	var secret corev1.Secret
	if metadata, err := r.Metadata(id); metadata == nil {
		return nil, err == nil
	}
	err := r.Get(r.Ctx, client.ObjectKey{Namespace: id.Namespace, Name: id.Name}, &secret)
	contents = make(map[string]source.Content, len(secret.Data))
	for name, data := range secret.Data {
		contents[name] = source.NewContent(string(data))
	}
	return contents, err == nil
}
