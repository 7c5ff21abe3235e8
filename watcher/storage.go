package watcher

import (
	"context"
	"encoding/json"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/values-watcher/values-watcher/internal/flux/kube"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// maxRevision bounds what one revision in Helm's storage may unpack to. Most of that is the chart.
const maxRevision = 8 << 20

// DeployedValues reads only the release's own namespace: a tenant chooses spec.storageNamespace.
func (c *cluster) DeployedValues(ctx context.Context, rel *release.Release) ([]byte, error) {
	c.unpacking.Lock()
	defer c.unpacking.Unlock()
	ctx, cancel := context.WithTimeout(ctx, dependencyTimeout)
	defer cancel()
	obj, err := c.client.GetRelease(ctx, rel.Version, rel.Key)
	if err != nil || obj.Remote() || obj.StoredAs().Namespace != rel.Key.Namespace || obj.DeployedRevision() == 0 {
		return nil, err
	}
	stored := struct {
		Config json.RawMessage `json:"config"`
	}{Config: []byte("{}")} // Helm leaves empty values out
	switch err := c.client.GetRevision(ctx, obj.StoredAs(), obj.DeployedRevision(), maxRevision, &stored); {
	case apierrors.IsNotFound(err) || apierrors.IsForbidden(err) || errors.Is(err, kube.ErrUnreadableRevision):
		return nil, nil
	case err != nil:
		return nil, err
	}
	return stored.Config, nil
}
