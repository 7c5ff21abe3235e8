package charts

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"reflect"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/values-watcher/values-watcher/internal/command/reader"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// readTime bounds one request to the API server.
const readTime = 30 * time.Second

// reference names a source.
type reference struct{ kind, namespace, name string }

func (r reference) String() string {
	return "the " + text.Name(r.kind) + " " + text.Name(r.namespace+"/"+r.name)
}

// source is an object of source-controller, as it will be.
type source struct {
	reference
	spec gitops.Spec
	// live is the object in the cluster, or nil.
	live *gitops.Resource
}

// edited reports whether the source is new, or will fetch something else than it does.
func (s source) edited() bool {
	return s.live == nil || !reflect.DeepEqual(fetched(s.spec), fetched(s.live.Spec))
}

// artifact returns what source-controller has fetched, if that is what the source asks for.
func (s source) artifact() *gitops.Artifact {
	if s.edited() || s.live.Status.Artifact == (gitops.Artifact{}) {
		return nil
	}
	observed := s.live.Status.ObservedGeneration
	if observed > 0 && observed != s.live.Metadata.Generation {
		return nil
	}
	return &s.live.Status.Artifact
}

func (s source) nextGeneration() int64 {
	switch {
	case s.live == nil:
		return 1
	case s.edited():
		return s.live.Metadata.Generation + 1
	}
	return s.live.Metadata.Generation
}

// fetched returns the fields that say what is fetched, each in one spelling.
func fetched(spec gitops.Spec) gitops.Spec {
	s := spec.SourceSpec
	s.SecretRef, s.CertSecretRef, s.ProxySecretRef = gitops.Reference{}, gitops.Reference{}, gitops.Reference{}
	s.PassCredentials, s.Insecure, s.Provider, s.ServiceAccountName = false, false, "", ""
	s.ReconcileStrategy = cmp.Or(s.ReconcileStrategy, "ChartVersion")
	s.Type, s.Version, s.ValuesFiles = cmp.Or(s.Type, "default"), cmp.Or(s.Version, "*"), slices.Concat([]string{""}, s.ValuesFiles)
	return gitops.Spec{SourceRef: gitops.Reference{Kind: spec.SourceRef.Kind, Name: spec.SourceRef.Name}, SourceSpec: s}
}

// existing returns a source from the manifests, or else from the cluster.
func (f search) existing(at reference) (source, error) {
	live, err := f.read(at)
	found := source{reference: at, live: live}
	var manifest []byte
	if f.input.Manifests != nil {
		manifest = f.input.Manifests(at.kind, at.namespace, at.name)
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
func (f search) files(at reference) fs.FS {
	servesNoFiles := at.kind == gitops.KindHelmRepository || at.kind == gitops.KindOCI || at.kind == gitops.KindChart
	if f.input.Files == nil || servesNoFiles {
		return nil
	}
	return f.input.Files(at.kind, at.namespace, at.name)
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
