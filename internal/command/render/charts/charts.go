// Package charts gets the chart that Flux has for a release, or will fetch for it. It builds a chart that is in the repository
// under review, takes source-controller's own copy where that is the one, and otherwise asks the chart's repository.
package charts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/values-watcher/values-watcher/internal/command/reader"
	"github.com/values-watcher/values-watcher/internal/command/render"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/text"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// The sizes of downloads are limited as source-controller limits them by default.
const (
	maxChart = 10 << 20
	// maxIndex is also the limit of a whole GitRepository or Bucket.
	maxIndex = 50 << 20
)

// Finder reads each object, downloads each file and packs each folder once. It is safe for concurrent use.
type Finder struct {
	// Cluster is nil if there is none.
	Cluster *reader.Reader
	// CacheDir keeps charts and indexes for later runs. With "", nothing is kept.
	CacheDir string

	pruned  sync.Once
	results sync.Map
	// unreachable holds the hosts at which source-controller has not answered.
	unreachable sync.Map
}

// once returns the result of the first call with a key, which must be comparable.
func once[T any](f *Finder, key any, get func() (T, error)) (T, error) {
	first, _ := f.results.LoadOrStore(key, sync.OnceValues(get))
	return first.(func() (T, error))()
}

// finding is the search for one release's chart.
type finding struct {
	*Finder
	side render.ReleaseInput
}

// Find returns the chart of a side's release. The error wraps a Refusal if Flux would get none either.
func (f *Finder) Find(ctx context.Context, side render.ReleaseInput) (*Chart, error) {
	search, obj := finding{f, side}, side.Release
	own := obj.Metadata.Namespace
	if ref := obj.Spec.ChartRef; ref.Name != "" {
		return search.ofReference(ctx, reference{ref.Kind, cmp.Or(ref.Namespace, own), ref.Name})
	}
	// helm-controller makes a HelmChart of the template, beside the chart's source.
	template := obj.Spec.Chart.Spec
	if template.Chart == "" {
		return nil, errors.New("the HelmRelease has neither spec.chartRef nor spec.chart.spec.chart")
	}
	made := source{reference: reference{kindChart, cmp.Or(template.SourceRef.Namespace, own), own + "-" + obj.Metadata.Name}}
	made.spec.SourceSpec = gitops.SourceSpec{
		Chart: template.Chart, Version: template.Version, ReconcileStrategy: template.ReconcileStrategy,
		ValuesFiles: template.ValuesFiles, IgnoreMissingValuesFiles: template.IgnoreMissingValuesFiles,
	}
	made.spec.SourceRef.Kind, made.spec.SourceRef.Name = template.SourceRef.Kind, template.SourceRef.Name
	made.live, _ = f.read(made.reference) // without it, the chart comes from its source
	return search.ofHelmChart(ctx, made)
}

// ofReference returns the chart that a chartRef names.
func (f finding) ofReference(ctx context.Context, at reference) (*Chart, error) {
	if files := f.files(at); files != nil && at.kind == kindExternal {
		archive, err := f.packArtifact(files)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", at, err)
		}
		return &Chart{Content: Content{Archive: archive}, RevisionUnknown: true}, nil
	}
	from, err := f.existing(at)
	if err != nil {
		return nil, err
	} else if at.kind == kindChart {
		return f.ofHelmChart(ctx, from)
	}
	return f.ofArtifact(ctx, from)
}

// ofArtifact returns the chart of an OCIRepository or ExternalArtifact, whose digest helm-controller adds to the version.
func (f finding) ofArtifact(ctx context.Context, from source) (*Chart, error) {
	var notServed error
	has := from.artifact()
	if has != nil {
		archive, err := f.artifact(ctx, has, maxChart, f.cache())
		if err == nil {
			return ofRevision(archive, has.Revision), nil
		}
		notServed, from.spec.Ref.Digest = err, has.Revision[strings.LastIndex(has.Revision, "@")+1:]
	}
	if from.kind != kindOCI {
		return nil, cmp.Or(notServed, fmt.Errorf("%s has no artifact", from))
	} else if err := unfilled(from); err != nil {
		return nil, err
	}
	pulled, err := f.fromOCIRepository(ctx, from)
	if err != nil {
		return nil, both(notServed, fmt.Errorf("%s: %w", from, err))
	} else if has != nil {
		pulled.revision = has.Revision
	}
	return ofRevision(pulled.Archive, pulled.revision), nil
}

// both puts why source-controller's copy was not used, if it was tried, before why the source did not serve either.
func both(notServed, err error) error {
	if notServed == nil {
		return err
	}
	return fmt.Errorf("%w; %w", notServed, Doubt(err, "Flux has its copy"))
}

// unfilled returns an error if what a source fetches depends on a variable whose value is not known.
func unfilled(s source) error {
	asked := fmt.Sprint(s.spec.URL, s.spec.Ref, s.spec.Chart, s.spec.Version, s.spec.ValuesFiles)
	if values.HasPlaceholder(asked) || strings.Contains(asked, "${") {
		return fmt.Errorf("what %s fetches depends on a variable that is not known", s)
	}
	return nil
}

// ofHelmChart returns the chart that source-controller builds for a HelmChart.
func (f finding) ofHelmChart(ctx context.Context, made source) (*Chart, error) {
	if err := unfilled(made); err != nil {
		return nil, err
	}
	want := made.spec
	at := reference{want.SourceRef.Kind, made.namespace, want.SourceRef.Name}
	if files := f.files(at); files != nil {
		content, err := f.build(ctx, files, want)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", at, err)
		}
		return builtBy(made, &Chart{Content: content, RevisionUnknown: followsRevision(want)}), nil
	}
	from, errSource := f.existing(at)
	var notServed error
	if has := made.artifact(); has != nil && (from.live == nil || !from.edited()) {
		archive, err := f.artifact(ctx, has, maxChart, f.cache())
		if err == nil {
			return &Chart{Content: Content{Archive: archive}}, nil
		}
		if notServed, want.Version = err, has.Revision; len(want.ValuesFiles) > 0 {
			want.Version, _, _ = strings.Cut(has.Revision, "+")
		}
	}
	if err := cmp.Or(errSource, unfilled(from)); err != nil {
		return nil, both(notServed, err)
	}
	chart, err := f.fetch(ctx, from, want)
	if err != nil {
		return nil, both(notServed, fmt.Errorf("%s: %w", from, err))
	}
	return builtBy(made, chart), nil
}

// builtBy gives a chart the generation of its HelmChart, which source-controller appends if there are valuesFiles.
func builtBy(made source, chart *Chart) *Chart {
	if len(made.spec.ValuesFiles) > 0 {
		chart.generation, chart.spec = made.nextGeneration(), fmt.Sprint(fetched(made.spec))
	}
	return chart
}

// followsRevision reports whether source-controller appends the source's revision to the version of a chart that it builds of files.
func followsRevision(want gitops.Spec) bool { return want.ReconcileStrategy == "Revision" }

// fetch gets a chart from its source, as source-controller would.
func (f finding) fetch(ctx context.Context, from source, want gitops.Spec) (*Chart, error) {
	if from.kind == kindRepository {
		content, err := f.fromHelmRepository(ctx, from, want)
		return &Chart{Content: content}, err
	}
	has := from.artifact()
	if has == nil {
		return nil, errors.New("a chart from a " + text.Name(from.kind) + " is known only once Flux has fetched that in a cluster")
	}
	files, err := f.unpack(ctx, has)
	if err != nil {
		return nil, err
	}
	chart := &Chart{Provisional: true}
	if followsRevision(want) {
		chart.revision = shorten(has.Revision)
	}
	chart.Content, err = f.build(ctx, files, want)
	return chart, Doubt(err, LaterCommit)
}
