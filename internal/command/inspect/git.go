package inspect

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/values-watcher/values-watcher/internal/command/diagnose"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/kube"
)

// getFlux reads one of Flux's objects in the newest API version that is served. It returns nil if there is none.
func getFlux[T any](ctx context.Context, client *kube.Client, ref gitops.Ref) (*T, error) {
	if !diagnose.ValidKey(ref.Key) {
		return nil, nil
	}
	for _, resource := range gitops.Resources(ref.Kind) {
		if obj, err := kube.Get[T](ctx, client, resource, ref.Key.Namespace, ref.Key.Name); !apierrors.IsNotFound(err) {
			return obj, err
		}
	}
	return nil, nil
}
