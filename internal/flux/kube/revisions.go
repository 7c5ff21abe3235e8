package kube

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// ErrUnreadableRevision stands in for the decoder's own error, which could quote the values.
var ErrUnreadableRevision = errors.New("it is too large, or not as Helm writes it")

// GetRevision decodes one revision from Helm's storage, unless it unpacks to more than limit bytes.
func (c *Client) GetRevision(ctx context.Context, of release.Key, number int, limit int64, into any) error {
	var secret corev1.Secret
	key := types.NamespacedName{Namespace: of.Namespace, Name: fmt.Sprintf("sh.helm.release.v1.%s.v%d", of.Name, number)}
	if err := c.Get(ctx, key, &secret); err != nil {
		return err
	}
	unzipped, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(secret.Data["release"])))
	if err != nil || json.NewDecoder(io.LimitReader(unzipped, limit)).Decode(into) != nil {
		return ErrUnreadableRevision
	}
	return nil
}
