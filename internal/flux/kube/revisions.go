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
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// ErrUnreadableRevision stands in for the decoder's own error, which could quote the values.
var ErrUnreadableRevision = errors.New("it is too large, or not as Helm writes it")

// RevisionSecret returns the name of the Secret in which Helm keeps a revision.
func RevisionSecret(of release.Key, number int) string {
	return fmt.Sprintf("sh.helm.release.v1.%s.v%d", of.Name, number)
}

// GetRevision decodes one revision from Helm's storage, unless it unpacks to more than limit bytes.
func (c *Client) GetRevision(ctx context.Context, of release.Key, number int, limit int64, into any) error {
	var secret corev1.Secret
	key := types.NamespacedName{Namespace: of.Namespace, Name: RevisionSecret(of, number)}
	if err := c.Get(ctx, key, &secret); err != nil {
		return err
	}
	return DecodeRevision(secret.Data["release"], limit, into)
}

// DecodeRevision is GetRevision for the data of a Secret that has been read.
func DecodeRevision(data []byte, limit int64, into any) error {
	unzipped, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(data)))
	if err == nil {
		err = json.NewDecoder(io.LimitReader(unzipped, limit)).Decode(into)
	}
	if err != nil {
		return ErrUnreadableRevision
	}
	return nil
}

// DeployedRevision returns the number of the newest revision that Helm's storage calls deployed, or 0. It reads only metadata.
func (c *Client) DeployedRevision(ctx context.Context, of release.Key) (number int, err error) {
	selector := labels.Set{"owner": "helm", "name": of.Name, "status": "deployed"}
	list, err := c.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("secrets")).Namespace(of.Namespace).
		List(ctx, metav1.ListOptions{LabelSelector: selector.String()})
	if err != nil {
		return 0, err
	}
	for i := range list.Items {
		version, _ := strconv.Atoi(list.Items[i].Labels["version"]) // what is no number is not Helm's
		number = max(number, version)
	}
	return number, nil
}
