package watcher

import (
	"context"
	"encoding/json"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/values-watcher/values-watcher/internal/decide/engine"
	"github.com/values-watcher/values-watcher/internal/flux/kube"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// maxRevision bounds what one revision in Helm's storage may unpack to. Most of that is the chart.
const maxRevision = 8 << 20

// Deployed reads only the release's own namespace: a tenant chooses spec.storageNamespace.
func (c *cluster) Deployed(ctx context.Context, rel *release.Release) (engine.Revision, error) {
	c.unpacking.Lock()
	defer c.unpacking.Unlock()
	ctx, cancel := context.WithTimeout(ctx, dependencyTimeout)
	defer cancel()
	obj, err := c.client.GetRelease(ctx, rel.Version, rel.Key)
	if err != nil || obj.Remote() || obj.StoredAs().Namespace != rel.Key.Namespace {
		return engine.Revision{}, err
	}
	number := obj.DeployedRevision()
	if rel.Restored() {
		number, err = c.client.DeployedRevision(ctx, obj.StoredAs())
	}
	var stored struct {
		Config json.RawMessage `json:"config"`
		Chart  struct {
			Metadata struct {
				Version string `json:"version"`
			} `json:"metadata"`
		} `json:"chart"`
	}
	stored.Config = []byte("{}") // Helm leaves empty values out
	if err == nil && number > 0 {
		err = c.client.GetRevision(ctx, obj.StoredAs(), number, maxRevision, &stored)
	}
	switch {
	case apierrors.IsNotFound(err) || apierrors.IsForbidden(err) || errors.Is(err, kube.ErrUnreadableRevision):
		return engine.Revision{}, nil
	case err != nil || number == 0:
		return engine.Revision{}, err
	}
	return engine.Revision{Values: stored.Config, ChartVersion: text.Clip(stored.Chart.Metadata.Version)}, nil
}
