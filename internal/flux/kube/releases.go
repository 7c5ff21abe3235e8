package kube

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// ErrNoReleaseAPI means that the cluster serves no version of HelmRelease that we know.
var ErrNoReleaseAPI = errors.New("the cluster does not serve HelmReleases (v2, v2beta2 or v2beta1); install Flux's helm-controller")

// ReleaseVersion returns the newest version of the HelmRelease API that the cluster serves.
func (c *Client) ReleaseVersion(ctx context.Context) (string, error) {
	group, err := discover[metav1.APIGroup](ctx, c, "/apis", release.Group)
	if err != nil && !apierrors.IsNotFound(err) {
		return "", err
	}
	for _, version := range []string{release.V2, release.V2beta2, release.V2beta1} {
		if slices.ContainsFunc(group.Versions, func(v metav1.GroupVersionForDiscovery) bool { return v.Version == version }) {
			return version, nil
		}
	}
	return "", ErrNoReleaseAPI
}

// Releases returns the resource of HelmReleases in an API version.
func Releases(version string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: release.Group, Version: version, Resource: release.Resource}
}

// GetRelease reads one release.
func (c *Client) GetRelease(ctx context.Context, version string, key release.Key) (*release.HelmRelease, error) {
	obj, err := Get[release.HelmRelease](ctx, c, Releases(version), key.Namespace, key.Name)
	if err == nil {
		obj.Bound()
	}
	return obj, err
}

// ListReleases is List for releases.
func (c *Client) ListReleases(ctx context.Context, version, namespace string, options metav1.ListOptions,
	each func(*release.HelmRelease),
) (metav1.ListMeta, error) {
	return List(ctx, c, Releases(version), namespace, options, func(obj *release.HelmRelease) { obj.Bound(); each(obj) })
}
