package release

import (
	"cmp"
	"strings"
)

// The kinds of object whose artifact can be a release's chart.
const (
	KindHelmChart        = "HelmChart"
	KindOCIRepository    = "OCIRepository"
	KindExternalArtifact = "ExternalArtifact"
)

// ChartObject names the object whose artifact is a release's chart.
type ChartObject struct {
	Kind string
	Key  Key
	// Template is the ChartTemplate.Hash of spec.chart, from which helm-controller makes the object. It is 0 for a chartRef.
	Template uint32
	// FollowsCommits means that a commit can change the chart without an edit of the release.
	FollowsCommits bool
}

// ChartTemplate is the part of spec.chart.spec, and of a HelmChart's spec, that decides which chart is built.
type ChartTemplate struct {
	Chart, Version, SourceKind, SourceName, ReconcileStrategy string
	ValuesFiles                                               []string
}

// Hash is the same whether or not the API server has filled in the defaults.
func (t ChartTemplate) Hash() uint32 {
	return hashOf(t.Chart, cmp.Or(t.Version, "*"), t.SourceKind, t.SourceName, cmp.Or(t.ReconcileStrategy, "ChartVersion"), strings.Join(t.ValuesFiles, "\x00"))
}

func (o *HelmRelease) chartObject() ChartObject {
	m, ref, spec := &o.Metadata, o.Spec.ChartRef, &o.Spec.Chart.Spec
	from := spec.SourceRef
	switch {
	case ref.Name != "":
		key := Key{Namespace: shared(cmp.Or(ref.Namespace, m.Namespace)), Name: clip(ref.Name)}
		return ChartObject{Kind: shared(ref.Kind), Key: key, FollowsCommits: ref.Kind == KindHelmChart || ref.Kind == KindOCIRepository}
	case from.Name != "": // helm-controller makes the HelmChart beside its source
		key := Key{Namespace: shared(cmp.Or(from.Namespace, m.Namespace)), Name: m.Namespace + "-" + m.Name}
		template := ChartTemplate{spec.Chart, spec.Version, from.Kind, from.Name, spec.ReconcileStrategy, spec.ValuesFiles}
		return ChartObject{Kind: KindHelmChart, Key: key, Template: template.Hash(), FollowsCommits: from.Kind == "GitRepository"}
	}
	return ChartObject{}
}

// Artifact is what a ChartObject holds. It is never changed once shared.
type Artifact struct {
	// Revision is what Status.ChartRevision will be once Flux has attempted it.
	Revision string
	// Identity is the same for all releases that get the same chart.
	Identity uint32
	// Template is the ChartTemplate.Hash of a HelmChart's spec.
	Template uint32
	// Name is the last part of the chart's path or URL, which is its name by convention.
	Name string
	// Building means that source-controller has yet to act on the object's spec. Failure is the reason for which it could not.
	Building bool
	Failure  string
}

// Usable reports whether the artifact is known, and Flux would take it.
func (a *Artifact) Usable() bool { return a != nil && !a.Building && a.Failure == "" }

// PlainVersion drops the v before a chart's version. A registry's tag may lack it where the chart itself has it.
func PlainVersion(version string) string { return strings.TrimPrefix(version, "v") }

// IsVersion reports whether Helm's storage would give this version for it. Flux puts the first digits of a digest into a version.
func (a *Artifact) IsVersion(version string) bool {
	_, digest, _ := strings.Cut(a.Revision, ":")
	_, digits, _ := strings.Cut(version, "+")
	return a.Revision == PlainVersion(version) || digits != "" && strings.HasPrefix(digest, digits)
}

// ArtifactFrom returns the release's artifact, given that of the object as it was found, or nil if there is no such object.
func (c ChartObject) ArtifactFrom(found *Artifact) *Artifact {
	switch {
	case c.Template != 0 && (found == nil || found.Template != c.Template): // helm-controller has yet to write it
		return &Artifact{Building: true}
	case found == nil:
		return &Artifact{Failure: "NotFound"}
	case found.Usable() && found.Revision == "":
		return nil
	}
	return found
}

// HasNewChart reports whether Flux would take another chart than it last attempted.
func (r *Release) HasNewChart() bool {
	return r.Artifact.Usable() && r.Artifact.Revision != r.Status.ChartRevision
}

// MayGetRenamedChart reports whether a chart with another name may be on its way. Flux uninstalls a release for that, before it records any attempt.
func (r *Release) MayGetRenamedChart() bool {
	a := r.Artifact
	namesKnown := a != nil && a.Name != "" && r.Status.ChartName != ""
	renamed := namesKnown && a.Name != r.Status.ChartName
	return renamed && (a.Building || r.HasNewChart())
}
