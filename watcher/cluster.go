package watcher

import (
	"context"
	"encoding/json"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/values-watcher/values-watcher/internal/kube"
	"github.com/values-watcher/values-watcher/internal/release"
)

// dependencyTimeout is short because a trigger is waiting on that read, and can go without it.
const dependencyTimeout = 2 * time.Second

// cluster is the API server as the engine sees it.
type cluster struct {
	client *kube.Client
	// version is the HelmRelease version last discovered.
	version atomic.Value
}

func (c *cluster) discover(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	version, err := c.client.ReleaseVersion(ctx)
	if err == nil {
		c.version.Store(version)
	}
	return version, err
}

func (c *cluster) Get(ctx context.Context, key client.ObjectKey, into client.Object, options ...client.GetOption) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return c.client.Get(ctx, key, into, options...)
}

func (c *cluster) List(ctx context.Context, into client.ObjectList, options ...client.ListOption) error {
	return c.client.List(ctx, into, options...)
}

// Annotate is our only write to a release. The reply holds its metadata alone.
func (c *cluster) Annotate(ctx context.Context, rel *release.Release, changes release.Annotations) (string, error) {
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"resourceVersion": rel.ResourceVersion, "annotations": changes}})
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	patched, err := c.client.Metadata.Resource(releaseResource(rel.Version)).Namespace(rel.Key.Namespace).
		Patch(ctx, rel.Key.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: name})
	if err != nil {
		return "", err
	}
	return patched.ResourceVersion, nil
}

func (c *cluster) DependsOn(ctx context.Context, key release.Key) ([]release.Key, error) {
	ctx, cancel := context.WithTimeout(ctx, dependencyTimeout)
	defer cancel()
	version, _ := c.version.Load().(string)
	obj, err := c.client.GetRelease(ctx, version, key)
	if err != nil {
		return nil, err
	}
	return obj.Release().DependsOn, nil
}
