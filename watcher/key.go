package watcher

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/values-watcher/values-watcher/internal/decide/change"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// keyField is where the Secret of --key-secret has the key.
const keyField = "key"

// loadKey returns the key that seals what the watcher stores. It waits out an API server that gives no answer, since
// another key opens nothing. Without the Secret or the rights, the key lasts only as long as the process.
func (w *Watcher) loadKey(ctx context.Context, c *cluster) change.SealingKey {
	secret := release.Key{Namespace: w.options.OwnNamespace, Name: w.options.KeySecret}
	for backoff := relistBackoff; ; {
		text, err := c.readOrMakeKey(ctx, secret)
		switch {
		case err == nil:
			return sha256.Sum256(text)
		case apierrors.IsNotFound(err) || apierrors.IsForbidden(err) || apierrors.IsInvalid(err):
			w.log.Error("cannot keep the key in its Secret, so a restart forgets which changes are proved, and what a revert is",
				"secret", secret.String(), "error", w.client.Advise(err).Error())
			return w.ownKey
		case !apierrors.IsConflict(err):
			w.log.Error("cannot read the key, and will retry", "secret", secret.String(), "error", w.client.Advise(err).Error())
		}
		pause(ctx, backoff.Step())
		if ctx.Err() != nil {
			return w.ownKey
		}
	}
}

// readOrMakeKey fills the Secret, which the installs bring empty. The right to create one would let the watcher make tokens.
func (c *cluster) readOrMakeKey(ctx context.Context, key release.Key) ([]byte, error) {
	var secret corev1.Secret
	err := c.Get(ctx, key, &secret)
	if err != nil || len(secret.Data[keyField]) > 0 {
		return secret.Data[keyField], err
	}
	text := []byte(rand.Text() + rand.Text())
	patch, err := json.Marshal(map[string]any{"metadata": map[string]string{"resourceVersion": secret.ResourceVersion}, "data": map[string][]byte{keyField: text}})
	if err != nil || c.options.DryRun {
		return text, err
	}
	return text, c.write(ctx, func(ctx context.Context) error {
		_, err := c.client.Metadata.Resource(sourceResource(source.Secret)).Namespace(key.Namespace).
			Patch(ctx, key.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: name})
		return err
	})
}
