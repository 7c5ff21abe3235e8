package watcher

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/dynamic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/kube"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

const (
	// dependencyTimeout is short because a trigger is waiting on that read, and can go without it.
	dependencyTimeout = 2 * time.Second
	listTimeout       = time.Minute
)

// cluster is the API server as the engine sees it.
type cluster struct {
	*eventSink
	client  *kube.Client
	dynamic dynamic.Interface
	options *Options
	lease   *guardedLease
	ledger  *release.Ledger
	// settings are those of the Namespaces.
	settings *namespaces
	// version is the HelmRelease version last discovered.
	version atomic.Value
	// unpacking lets one revision of Helm's be in memory at a time.
	unpacking sync.Mutex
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

// Annotate is our only write to a release.
func (c *cluster) Annotate(ctx context.Context, rel *release.Release, changes release.Annotations) (string, error) {
	if err := c.settings.unread(); err != nil { // the patch could let a change through a freeze that we have not seen
		return "", err
	}
	patched, err := c.patchMetadata(ctx, kube.Releases(rel.Version), rel.Key, map[string]any{"resourceVersion": rel.ResourceVersion, "annotations": changes})
	if err != nil {
		return "", err
	}
	return patched.ResourceVersion, nil
}

// RequestKustomization is our only write to a Kustomization.
func (c *cluster) RequestKustomization(ctx context.Context, key release.Key, token string) (bool, error) {
	resource := gitops.Resources(gitops.KindKustomization)[0]
	_, err := c.patchMetadata(ctx, resource, key, map[string]any{"annotations": release.Annotations{release.RequestedAt: &token}})
	return err == nil, err
}

// patchMetadata returns the object's new metadata, which is all that the reply holds.
func (c *cluster) patchMetadata(ctx context.Context, resource schema.GroupVersionResource, key release.Key, metadata map[string]any,
	dryRun ...string,
) (*metav1.PartialObjectMetadata, error) {
	patch, err := json.Marshal(map[string]any{"metadata": metadata})
	if err != nil {
		return nil, err
	}
	var patched *metav1.PartialObjectMetadata
	err = c.write(ctx, func(ctx context.Context) (err error) {
		patched, err = c.client.Metadata.Resource(resource).Namespace(key.Namespace).
			Patch(ctx, key.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: name, DryRun: dryRun})
		return err
	})
	return patched, err
}

// write sends a request that must not outlast the lease.
func (c *cluster) write(ctx context.Context, send func(context.Context) error) error {
	if err := c.lease.check(); err != nil {
		return err
	}
	ctx, cancelWrite := c.lease.whileHeld(ctx)
	defer cancelWrite()
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return send(ctx)
}

func (c *cluster) GetRelease(ctx context.Context, key release.Key) (*release.Release, error) {
	ctx, cancel := context.WithTimeout(ctx, dependencyTimeout)
	defer cancel()
	version, _ := c.version.Load().(string)
	obj, err := c.client.GetRelease(ctx, version, key)
	if err != nil {
		return nil, err
	}
	return obj.Release(), nil
}

func (c *cluster) ListUnlabelled(ctx context.Context, each func(*release.Release)) (err error) {
	version, served := c.version.Load().(string)
	if c.options.WatchAllReleases || !served {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	options := metav1.ListOptions{LabelSelector: withSelector("!"+release.WatchLabel, c.options.LabelSelector)}
	for _, namespace := range c.options.Namespaces {
		_, failed := c.client.ListReleases(ctx, version, namespace, options, func(obj *release.HelmRelease) { each(obj.Release()) })
		err = errors.Join(err, failed)
	}
	return err
}

// withSelector adds a requirement to a label selector, which may be empty.
func withSelector(requirement, selector string) string {
	return strings.TrimSuffix(requirement+","+strings.TrimSpace(selector), ",")
}
