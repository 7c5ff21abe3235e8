package watcher

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/values-watcher/values-watcher/internal/flux/kube"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// preflight turns a mistake in the set-up into one plain error. A missing CRD, a
// struggling API server and some forbidden namespaces are no such mistake.
func (w *Watcher) preflight(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout+5*time.Second)
	defer cancel()

	needed := []schema.GroupVersionResource{sourceResource(source.ConfigMap), sourceResource(source.Secret)}
	var status apierrors.APIStatus
	version, err := w.client.ReleaseVersion(ctx)
	switch {
	case err == nil:
		needed = append(needed, kube.Releases(version))
	case apierrors.IsUnauthorized(err), !errors.Is(err, kube.ErrNoReleaseAPI) && !errors.As(err, &status):
		return w.client.Advise(err)
	}

	var forbidden error
	for _, namespace := range w.options.Namespaces {
		forbidden = w.mayList(ctx, namespace, needed)
		if forbidden == nil {
			break
		}
	}
	if forbidden == nil && w.options.Election.Enabled && !w.options.DryRun {
		if _, _, err := w.lease().Get(ctx); apierrors.IsForbidden(err) {
			forbidden = err
		}
	}
	return w.client.Advise(forbidden)
}

func (w *Watcher) mayList(ctx context.Context, namespace string, resources []schema.GroupVersionResource) error {
	for _, resource := range resources {
		_, err := w.client.Metadata.Resource(resource).Namespace(namespace).List(ctx, metav1.ListOptions{Limit: 1})
		if apierrors.IsForbidden(err) {
			return err
		}
	}
	return nil
}
