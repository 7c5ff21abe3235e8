package charts

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/values-watcher/values-watcher/internal/flux/gitops"
)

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
	if seen := s.live.Status.ObservedGeneration; seen > 0 && seen != s.live.Metadata.Generation {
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
