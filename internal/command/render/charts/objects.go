package charts

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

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

// object is the part that we decode of any of source-controller's kinds.
type object struct {
	Metadata struct {
		Generation int64 `json:"generation"`
	} `json:"metadata"`
	Spec   spec `json:"spec"`
	Status struct {
		ObservedGeneration int64     `json:"observedGeneration"`
		Artifact           *artifact `json:"artifact"`
	} `json:"status"`
}

type spec struct {
	URL           string `json:"url"`
	Type          string `json:"type"`
	Ref           ref    `json:"ref"`
	LayerSelector struct {
		MediaType string `json:"mediaType"`
	} `json:"layerSelector"`
	Endpoint   string `json:"endpoint"`
	BucketName string `json:"bucketName"`

	Insecure        bool `json:"insecure"`
	PassCredentials bool `json:"passCredentials"`
	SecretRef       struct {
		Name string `json:"name"`
	} `json:"secretRef"`

	Chart                    string   `json:"chart"`
	Version                  string   `json:"version"`
	ValuesFiles              []string `json:"valuesFiles"`
	IgnoreMissingValuesFiles bool     `json:"ignoreMissingValuesFiles"`
	SourceRef                struct {
		Kind string `json:"kind"`
		Name string `json:"name"`
	} `json:"sourceRef"`
}

// ref is the spec.ref of an OCIRepository or GitRepository.
type ref struct {
	Digest       string `json:"digest"`
	SemVer       string `json:"semver"`
	SemverFilter string `json:"semverFilter"`
	Tag          string `json:"tag"`
	Branch       string `json:"branch"`
	Commit       string `json:"commit"`
	Name         string `json:"name"`
}

type artifact struct {
	URL      string `json:"url"`
	Digest   string `json:"digest"`
	Revision string `json:"revision"`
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
		var given object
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
func (f *Finder) read(ctx context.Context, at reference) (*object, error) {
	if f.Cluster == nil || resources[at.kind] == "" {
		return nil, nil
	}
	return once(f, fmt.Sprintf("object %#v", at), func() (*object, error) {
		ctx, cancel := context.WithTimeout(ctx, readTime)
		defer cancel()
		for _, version := range []string{"v1", "v1beta2"} {
			resource := schema.GroupVersionResource{Group: "source.toolkit.fluxcd.io", Version: version, Resource: resources[at.kind]}
			if found, err := kube.Get[object](ctx, f.Cluster, resource, at.namespace, at.name); !apierrors.IsNotFound(err) {
				return found, err
			}
		}
		return nil, nil
	})
}
