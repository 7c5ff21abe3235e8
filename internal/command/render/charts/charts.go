// Package charts gets the chart that Flux has for a release, or will fetch for it. It takes
// source-controller's own copy where that is the one, and otherwise asks the chart's repository.
package charts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/opencontainers/go-digest"

	"github.com/values-watcher/values-watcher/internal/command/reader"
	"github.com/values-watcher/values-watcher/internal/command/render"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// The sizes of downloads are limited as source-controller limits them by default.
const (
	maxChart = 10 << 20
	// maxIndex is also the limit of a whole GitRepository or Bucket.
	maxIndex = 50 << 20
)

// Archive is a gzipped tar file, which has not been looked into.
type Archive struct {
	Data   []byte
	Digest digest.Digest
}

// Chart is an archive, and what Flux does to it before Helm sees it.
type Chart struct {
	Archive
	// Folder is where the chart is, if the archive is a whole GitRepository or Bucket.
	Folder string
	// ValuesFiles take the place of the chart's values.yaml.
	ValuesFiles              []string
	IgnoreMissingValuesFiles bool
	// Build is what Flux appends to the chart's version, after a plus.
	Build string
}

// Key is the same for two charts if they are.
func (c *Chart) Key() string {
	return fmt.Sprintf("%s %q %q %t %s", c.Digest, c.Folder, c.ValuesFiles, c.IgnoreMissingValuesFiles, c.Build)
}

// Finder reads each object and downloads each file once. It is safe for concurrent use.
type Finder struct {
	// Cluster is nil if there is none.
	Cluster *reader.Reader

	results sync.Map
	// unreachable holds the hosts at which source-controller has not answered.
	unreachable sync.Map
}

// once returns the result of the first call with a key.
func once[T any](f *Finder, key string, get func() (T, error)) (T, error) {
	first, _ := f.results.LoadOrStore(key, sync.OnceValues(get))
	return first.(func() (T, error))()
}

// finding is the search for one release's chart.
type finding struct {
	*Finder
	manifests render.Manifests
}

// Find returns a release's chart. The manifests take the place of the cluster's objects, and may be nil.
func (f *Finder) Find(ctx context.Context, obj *release.Object, manifests render.Manifests) (*Chart, error) {
	search, own := finding{f, manifests}, obj.Metadata.Namespace
	if ref := obj.Spec.ChartRef; ref.Name != "" {
		from, err := search.existing(reference{ref.Kind, cmp.Or(ref.Namespace, own), ref.Name})
		if err != nil {
			return nil, err
		} else if ref.Kind == kindChart {
			return search.ofHelmChart(ctx, from)
		}
		return search.ofArtifact(ctx, from)
	}
	// helm-controller makes a HelmChart of the template, beside the chart's source.
	template := obj.Spec.Chart.Spec
	if template.Chart == "" {
		return nil, errors.New("the HelmRelease has neither spec.chartRef nor spec.chart.spec.chart")
	}
	made := source{reference: reference{kindChart, cmp.Or(template.SourceRef.Namespace, own), own + "-" + obj.Metadata.Name}}
	made.spec.SourceSpec = gitops.SourceSpec{Chart: template.Chart, Version: template.Version, ValuesFiles: template.ValuesFiles, IgnoreMissingValuesFiles: template.IgnoreMissingValuesFiles}
	made.spec.SourceRef.Kind, made.spec.SourceRef.Name = template.SourceRef.Kind, template.SourceRef.Name
	made.live, _ = f.read(made.reference) // without it, the chart comes from its source
	return search.ofHelmChart(ctx, made)
}

// ofArtifact returns the chart of an OCIRepository or ExternalArtifact, whose digest helm-controller adds to the version.
func (f finding) ofArtifact(ctx context.Context, from source) (*Chart, error) {
	var notServed error
	if has := from.artifact(); has != nil {
		archive, err := f.artifact(ctx, has, maxChart)
		if err == nil {
			return &Chart{Archive: archive, Build: shortDigest(has.Revision)}, nil
		}
		notServed, from.spec.Ref.Digest = err, has.Revision[strings.LastIndex(has.Revision, "@")+1:]
	}
	if from.kind != kindOCI {
		return nil, cmp.Or(notServed, fmt.Errorf("%s has no artifact", from))
	}
	pulled, err := f.pull(ctx, from, from.spec.URL, from.spec.Ref, from.spec.LayerSelector.MediaType)
	if err != nil {
		return nil, both(notServed, fmt.Errorf("%s: %w", from, err))
	}
	return &Chart{Archive: pulled.Archive, Build: shortDigest(pulled.manifest.String())}, nil
}

// both puts why source-controller's copy was not used, if it was tried, before why the source did not serve either.
func both(notServed, err error) error {
	if notServed == nil {
		return err
	}
	return fmt.Errorf("%w; %w", notServed, err)
}

func shortDigest(revision string) string {
	const length = 12
	if _, sum, found := strings.Cut(revision, ":"); found && len(sum) >= length {
		return sum[:length]
	}
	return ""
}

func (f finding) ofHelmChart(ctx context.Context, made source) (*Chart, error) {
	want := made.spec
	from, errSource := f.existing(reference{want.SourceRef.Kind, made.namespace, want.SourceRef.Name})
	var notServed error
	if has := made.artifact(); has != nil && (from.live == nil || !from.edited()) {
		archive, err := f.artifact(ctx, has, maxChart)
		if err == nil {
			return &Chart{Archive: archive}, nil
		}
		if notServed, want.Version = err, has.Revision; len(want.ValuesFiles) > 0 {
			want.Version, _, _ = strings.Cut(has.Revision, "+")
		}
	}
	if errSource != nil {
		return nil, both(notServed, errSource)
	}
	chart, err := f.fetch(ctx, from, want)
	if err != nil {
		return nil, both(notServed, fmt.Errorf("%s: %w", from, err))
	}
	if chart.ValuesFiles, chart.IgnoreMissingValuesFiles = want.ValuesFiles, want.IgnoreMissingValuesFiles; len(want.ValuesFiles) > 0 {
		chart.Build = strconv.FormatInt(made.nextGeneration(), 10)
	}
	return chart, nil
}

// fetch gets a chart from its source, as source-controller would.
func (f finding) fetch(ctx context.Context, from source, want gitops.Spec) (*Chart, error) {
	switch {
	case from.kind == kindRepository && from.spec.Type == "oci":
		pulled, err := f.pull(ctx, from, strings.TrimSuffix(from.spec.URL, "/")+"/"+want.Chart, gitops.Version{SemVer: cmp.Or(want.Version, "*")}, chartLayer)
		return &Chart{Archive: pulled.Archive}, err
	case from.kind == kindRepository:
		archive, err := f.fromIndex(ctx, from, want.Chart, cmp.Or(want.Version, "*"))
		return &Chart{Archive: archive}, err
	case from.artifact() == nil:
		return nil, errors.New("a chart from a " + text.Name(from.kind) + " is known only once Flux has fetched that in a cluster")
	}
	archive, err := f.artifact(ctx, from.artifact(), maxIndex)
	return &Chart{Archive: archive, Folder: want.Chart}, err
}

// source is an object of source-controller, as it will be.
type source struct {
	reference
	spec gitops.Spec
	// live is the object in the cluster, or nil.
	live *gitops.Object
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
	s.SecretRef.Name, s.PassCredentials, s.Insecure, s.ReconcileStrategy = "", false, false, ""
	s.Type, s.Version, s.ValuesFiles = cmp.Or(s.Type, "default"), cmp.Or(s.Version, "*"), slices.Concat([]string{""}, s.ValuesFiles)
	return gitops.Spec{SourceRef: gitops.Reference{Kind: spec.SourceRef.Kind, Name: spec.SourceRef.Name}, SourceSpec: s}
}
