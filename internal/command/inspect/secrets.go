package inspect

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// keptSecrets bounds what a secretKeeper holds, in bytes.
const keptSecrets = 16 << 20

// secretKeeper keeps every key of the Secrets that are read through it. The
// index keeps values alone, but Helm's errors can also quote a kubeconfig, or
// whatever a chart looks up, and what is to be redacted must be known.
type secretKeeper struct {
	client.Reader

	mu    sync.Mutex
	first map[source.ID]keptSecret
	bytes int
}

type keptSecret struct {
	resourceVersion string
	contents        map[string]source.Content // nil if there was no room
}

func newSecretKeeper(reader client.Reader) *secretKeeper {
	return &secretKeeper{Reader: reader, first: map[source.ID]keptSecret{}}
}

func (k *secretKeeper) Get(ctx context.Context, key client.ObjectKey, into client.Object, options ...client.GetOption) error {
	err := k.Reader.Get(ctx, key, into, options...)
	secret, ok := into.(*corev1.Secret)
	if !ok || err != nil {
		return err
	}
	contents, size := contentsOf(secret)
	k.mu.Lock()
	defer k.mu.Unlock()
	id := idOf(key, into)
	if _, known := k.first[id]; !known {
		if k.bytes+size > keptSecrets {
			contents, size = nil, 0
		}
		k.first[id], k.bytes = keptSecret{secret.ResourceVersion, contents}, k.bytes+size
	}
	return nil
}

// contents returns a Secret as it was first read, and reports whether that is still known. One that was not found has none.
func (k *secretKeeper) contents(ctx context.Context, id source.ID) (_ map[string]source.Content, known bool) {
	k.mu.Lock()
	first, found := k.first[id]
	k.mu.Unlock()
	if !found || first.contents != nil {
		return first.contents, true
	}
	var secret corev1.Secret
	err := k.Reader.Get(ctx, client.ObjectKey{Namespace: id.Namespace, Name: id.Name}, &secret)
	contents, _ := contentsOf(&secret)
	return contents, err == nil && secret.ResourceVersion == first.resourceVersion
}

func contentsOf(secret *corev1.Secret) (contents map[string]source.Content, bytes int) {
	const entry = 100
	contents = make(map[string]source.Content, len(secret.Data))
	for name, data := range secret.Data {
		contents[name], bytes = source.NewContent(string(data)), bytes+entry+len(name)+len(data)
	}
	return contents, bytes
}
