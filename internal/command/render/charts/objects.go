package charts

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/kube"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

const (
	kindChart      = "HelmChart"
	kindRepository = "HelmRepository"
	kindOCI        = "OCIRepository"

	// readTime bounds one request to the API server.
	readTime = 30 * time.Second
)

var resources = map[string]string{
	kindChart: "helmcharts", kindRepository: "helmrepositories", kindOCI: "ocirepositories",
	"GitRepository": "gitrepositories", "Bucket": "buckets", "ExternalArtifact": "externalartifacts",
}

type reference struct{ kind, namespace, name string }

func (r reference) String() string {
	return "the " + text.Name(r.kind) + " " + text.Name(r.namespace+"/"+r.name)
}

// existing returns a source from the manifests, or else from the cluster.
func (f finding) existing(ctx context.Context, at reference) (source, error) {
	live, err := f.read(ctx, at)
	found := source{reference: at, live: live}
	var manifest []byte
	if f.manifests != nil {
		manifest = f.manifests(at.kind, at.namespace, at.name)
	}
	switch {
	case manifest != nil:
		var given gitops.Object
		if err := json.Unmarshal(manifest, &given); err != nil {
			return found, fmt.Errorf("%s is malformed: %w", at, err)
		}
		found.spec = given.Spec
	case apierrors.IsForbidden(err):
		return found, fmt.Errorf("you may not read %s (forbidden)", at)
	case err != nil:
		return found, fmt.Errorf("cannot read %s: %w", at, err)
	case live == nil && f.Cluster == nil:
		return found, fmt.Errorf("%s is not in the input", at)
	case live == nil:
		return found, fmt.Errorf("%s is neither in the input nor in the cluster", at)
	default:
		found.spec = live.Spec
	}
	return found, nil
}

// read returns an object of the cluster, or nil if there is none.
func (f *Finder) read(ctx context.Context, at reference) (*gitops.Object, error) {
	if f.Cluster == nil || resources[at.kind] == "" {
		return nil, nil
	}
	return once(f, fmt.Sprintf("object %#v", at), func() (*gitops.Object, error) {
		ctx, cancel := context.WithTimeout(ctx, readTime)
		defer cancel()
		for _, version := range []string{"v1", "v1beta2"} {
			resource := schema.GroupVersionResource{Group: "source.toolkit.fluxcd.io", Version: version, Resource: resources[at.kind]}
			if found, err := kube.Get[gitops.Object](ctx, f.Cluster, resource, at.namespace, at.name); !apierrors.IsNotFound(err) {
				return found, err
			}
		}
		return nil, nil
	})
}
