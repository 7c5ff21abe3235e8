package charts

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/values-watcher/values-watcher/internal/command/reader"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

const (
	kindChart      = "HelmChart"
	kindRepository = "HelmRepository"
	kindOCI        = "OCIRepository"
	kindExternal   = "ExternalArtifact"

	// readTime bounds one request to the API server.
	readTime = 30 * time.Second
)

type reference struct{ kind, namespace, name string }

func (r reference) String() string {
	return "the " + text.Name(r.kind) + " " + text.Name(r.namespace+"/"+r.name)
}

// existing returns a source from the manifests, or else from the cluster.
func (f finding) existing(at reference) (source, error) {
	live, err := f.read(at)
	found := source{reference: at, live: live}
	var manifest []byte
	if f.side.Manifests != nil {
		manifest = f.side.Manifests(at.kind, at.namespace, at.name)
	}
	switch {
	case manifest != nil:
		var given gitops.Resource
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

// files returns the files of a source that is the repository under review, or nil.
func (f finding) files(at reference) fs.FS {
	if f.side.Files == nil || at.kind == kindRepository || at.kind == kindOCI || at.kind == kindChart {
		return nil
	}
	return f.side.Files(at.kind, at.namespace, at.name)
}

// read returns an object of the cluster, or nil if there is none.
func (f *Finder) read(at reference) (*gitops.Resource, error) {
	if f.Cluster == nil || !gitops.IsSource(at.kind) {
		return nil, nil
	}
	found, err := f.Cluster.Object("", gitops.Ref{Kind: at.kind, Key: release.Key{Namespace: at.namespace, Name: at.name}})
	if errors.Is(err, reader.ErrNotServed) {
		return nil, nil
	}
	return found, err
}
