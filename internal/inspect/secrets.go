package inspect

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/values-watcher/values-watcher/internal/source"
)

// secretKeeper keeps every key of the Secrets that are read through it. The
// index keeps values alone, but Helm's errors can also quote a kubeconfig, or
// whatever a chart looks up, and what is to be redacted must be known.
type secretKeeper struct {
	client.Reader

	mu   sync.Mutex
	kept map[source.ID]map[string]source.Content
}

func newSecretKeeper(reader client.Reader) *secretKeeper {
	return &secretKeeper{Reader: reader, kept: map[source.ID]map[string]source.Content{}}
}

func (k *secretKeeper) Get(ctx context.Context, key client.ObjectKey, into client.Object, options ...client.GetOption) error {
	err := k.Reader.Get(ctx, key, into, options...)
	if secret, ok := into.(*corev1.Secret); ok && err == nil {
		contents := make(map[string]source.Content, len(secret.Data))
		for name, data := range secret.Data {
			contents[name] = source.NewContent(string(data))
		}
		k.mu.Lock()
		defer k.mu.Unlock()
		k.kept[source.ID{Kind: source.Secret, Namespace: key.Namespace, Name: key.Name}] = contents
	}
	return err
}
