package gitops

import (
	"cmp"
	"hash/crc32"
	"path"
	"strconv"
	"strings"
	"unique"

	"github.com/fluxcd/pkg/apis/meta"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// ChartKinds lists the kinds whose artifact can be a release's chart.
func ChartKinds() []string { return []string{KindChart, KindOCI, KindExternal} }

// artifact describes the chart that an object of such a kind holds.
func (o *Resource) artifact(kind string) (a release.Artifact) {
	spec, revision := &o.Spec, o.Status.Artifact.Revision
	identity := revision
	switch {
	case kind == KindChart:
		template := release.ChartTemplate{
			Chart: spec.Chart, Version: spec.Version, SourceKind: spec.SourceRef.Kind, SourceName: spec.SourceRef.Name,
			ReconcileStrategy: spec.ReconcileStrategy, ValuesFiles: spec.ValuesFiles,
		}
		a.Revision, a.Template, a.Name = release.PlainVersion(revision), template.Hash(), path.Base(spec.Chart)
		identity = strings.Join(append([]string{a.Name, o.versionWithoutGeneration()}, spec.ValuesFiles...), "\x00")
	case strings.Contains(revision, ":"): // of an ExternalArtifact that names no digest, Flux records a version that only the chart itself has
		a.Revision = commitOf(revision)
		identity = a.Revision
	}
	if kind == KindOCI {
		a.Name = path.Base(spec.URL)
	}
	a.Revision, a.Name = unique.Make(text.Clip(a.Revision)).Value(), unique.Make(text.Clip(a.Name)).Value()
	a.Identity = crc32.ChecksumIEEE([]byte(identity))
	a.Building, a.Failure = o.whyUnusable(kind)
	return a
}

// versionWithoutGeneration drops what source-controller appends to the version of a chart with values files, which differs from one HelmChart to the next.
func (o *Resource) versionWithoutGeneration() string {
	version := release.PlainVersion(o.Status.Artifact.Revision)
	if len(o.Spec.ValuesFiles) == 0 {
		return version
	}
	return strings.TrimSuffix(version, strconv.FormatInt(o.Metadata.Generation, 10))
}

// whyUnusable follows helm-controller, which takes an artifact unless it may be of an earlier spec, or the object is Stalled.
func (o *Resource) whyUnusable(kind string) (building bool, failure string) {
	ready, stalled := o.condition(meta.ReadyCondition), o.condition(meta.StalledCondition)
	current := kind == KindExternal || o.Status.ObservedGeneration == o.Metadata.Generation && stalled.Status != "True"
	switch {
	case current && o.Status.Artifact.Revision != "":
		return false, ""
	case o.Spec.Suspend:
		return false, "Suspended"
	case ready.Status == "False" && (ready.ObservedGeneration == 0 || ready.ObservedGeneration == o.Metadata.Generation):
		return false, text.Clip(cmp.Or(ready.Reason, "Failed"))
	}
	return true, ""
}

// Artifact returns the chart that the entry's object holds.
func (e *Entry) Artifact() *release.Artifact { return new(e.artifact) }

// place is one kind in one namespace, or in all for "".
type place struct{ kind, namespace string }

// SetComplete says whether the catalog has every object of a kind in a namespace; "" is all namespaces.
func (c *Catalog) SetComplete(kind, namespace string, complete bool) {
	c.complete[place{kind, namespace}] = complete
}

// ArtifactOf returns the chart that Flux would take for a release now, or nil if that is not known.
func (c *Catalog) ArtifactOf(chart release.ChartObject) *release.Artifact {
	found := c.artifacts[Ref{chart.Kind, chart.Key}]
	if found == nil && !c.complete[place{chart.Kind, ""}] && !c.complete[place{chart.Kind, chart.Key.Namespace}] {
		return nil
	}
	return chart.ArtifactFrom(found)
}

// BringerOf returns the Kustomization that has applied a release's chartRef, or nil.
func (c *Catalog) BringerOf(chart release.ChartObject) *release.Key {
	if e := c.entries[Ref{chart.Kind, chart.Key}]; e != nil && e.parent.Name != "" {
		return &e.parent
	}
	return nil
}
