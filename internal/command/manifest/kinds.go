package manifest

import (
	"cmp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/maker"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// Kinds and groups that diff looks into.
const (
	KindKustomization = gitops.KindKustomization
	KindNamespace     = "Namespace"
	KindGenerator     = "ArtifactGenerator.source.extensions.fluxcd.io"

	// KustomizeGroup is also the prefix of kustomize-controller's labels and annotations.
	KustomizeGroup = "kustomize.toolkit.fluxcd.io"
	// SourceGroup has the kinds that a chart comes from.
	SourceGroup = "source.toolkit.fluxcd.io"

	kustomizeConfigGroup = "kustomize.config.k8s.io"
)

// Ref names an object. Its Kind is as KindOf spells it.
type Ref struct {
	Kind string
	Key  release.Key
}

// KindOf returns a kind that diff reads, or one of the core group, as it is. Any other gets its group, as in Bucket.s3.example.com.
func KindOf(apiVersion, kind string) string {
	group, _, hasGroup := strings.Cut(apiVersion, "/")
	isRelease := group == release.Group && kind == release.Kind
	if !hasGroup || isRelease || isRelevant(group, kind) {
		return kind
	}
	return kind + "." + group
}

// BareKind returns the kind without the group that KindOf may have added.
func (r Ref) BareKind() string { return strings.Split(r.Kind, ".")[0] }

// RefOf returns the Ref of a ConfigMap or a Secret.
func RefOf(id source.ID) Ref {
	return Ref{id.Kind, release.Key{Namespace: id.Namespace, Name: id.Name}}
}

// CompareRefs orders objects by kind, namespace and name.
func CompareRefs(a, b Ref) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), release.CompareKeys(a.Key, b.Key))
}

// ID is the reverse of RefOf.
func (r Ref) ID() source.ID {
	return source.ID{Kind: r.Kind, Namespace: r.Key.Namespace, Name: r.Key.Name}
}

func (r Ref) String() string { return text.Name(r.BareKind()) + "/" + text.Name(r.Key.Name) }

// Describe returns safe text such as "the HelmRelease apps/web".
func (r Ref) Describe() string { return gitops.Ref{Kind: r.BareKind(), Key: r.Key}.Describe() }

// HoldsKeys reports whether the object is a ConfigMap or a Secret.
func (r Ref) HoldsKeys() bool { return r.Kind == source.ConfigMap || r.Kind == source.Secret }

// IsModelled reports whether diff reads more of an object than its name. All such kinds have a namespace.
func (o *Manifest) IsModelled() bool {
	return o.HoldsKeys() || o.Kind == release.Kind || isRelevant(strings.Split(o.APIVersion, "/")[0], o.Kind)
}

// isRelevant reports whether objects of a kind bear on a release without being one, or a source of one.
func isRelevant(group, kind string) bool {
	isKustomization := group == KustomizeGroup && kind == KindKustomization
	return group == SourceGroup || isKustomization || maker.Is(group, kind)
}

// misspelt returns the kind that was probably meant, or "". One that is merely skipped would let the check pass.
func misspelt(group, kind string) string {
	core := []string{source.ConfigMap, source.Secret, release.Kind}
	kinds := map[string][]string{
		"v1": core, release.Group: core, KustomizeGroup: {KindKustomization},
		SourceGroup: {gitops.KindOCI, gitops.KindHelmRepository, gitops.KindRepository, gitops.KindChart},
	}[group]
	return meant(kind, kinds)
}

// misspeltGroup returns the group of Flux's that was probably meant, or "".
func misspeltGroup(group string) string {
	return meant(group, []string{release.Group, KustomizeGroup, SourceGroup})
}

// meant returns the one of some words that another is a misspelling of, or "".
func meant(word string, words []string) string {
	if slices.Contains(words, word) {
		return ""
	}
	return text.Nearest(norm.NFKC.String(word), words)
}
