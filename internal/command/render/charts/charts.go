// Package charts gets the chart that Flux has for a release, or will fetch for it. It builds a chart that is in the repository
// under review, takes source-controller's own copy where that is the one, and otherwise asks the chart's repository.
package charts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strings"
	"sync"

	"github.com/opencontainers/go-digest"
	"k8s.io/apimachinery/pkg/types"

	"github.com/values-watcher/values-watcher/internal/command/once"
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

	secrets once.Map[types.NamespacedName, map[string][]byte]
	clients once.Map[access, *http.Client]

	indexes  once.Map[download, index]
	archives once.Map[download, Archive]
	pulls    once.Map[download, pulled]

	unpacked        once.Map[digest.Digest, fs.FS]
	packedCharts    once.Map[location, packed]
	packedArtifacts once.Map[fs.FS, Archive]
	built           once.Map[location, Content]

	pruned sync.Once
	// unreachable holds the hosts at which source-controller has not answered.
	unreachable sync.Map
}

// search is a Finder with the input of one release, which takes the place of what the cluster has.
type search struct {
	*Finder
	input render.ReleaseInput
}

// Find returns the chart of a release. The error wraps a Refusal if Flux would get none either.
func (f *Finder) Find(ctx context.Context, input render.ReleaseInput) (*Chart, error) {
	s, obj := search{f, input}, input.Release
	own := obj.Metadata.Namespace
	if ref := obj.Spec.ChartRef; ref.Name != "" {
		return s.ofReference(ctx, reference{ref.Kind, cmp.Or(ref.Namespace, own), ref.Name})
	}
	// helm-controller makes a HelmChart of the template, beside the chart's source.
	template := obj.Spec.Chart.Spec
	if template.Chart == "" {
		return nil, errors.New("the HelmRelease has neither spec.chartRef nor spec.chart.spec.chart")
	}
	helmChart := source{reference: reference{gitops.KindChart, cmp.Or(template.SourceRef.Namespace, own), own + "-" + obj.Metadata.Name}}
	helmChart.spec.SourceSpec = gitops.SourceSpec{
		Chart: template.Chart, Version: template.Version, ReconcileStrategy: template.ReconcileStrategy,
		ValuesFiles: template.ValuesFiles, IgnoreMissingValuesFiles: template.IgnoreMissingValuesFiles,
	}
	helmChart.spec.SourceRef.Kind, helmChart.spec.SourceRef.Name = template.SourceRef.Kind, template.SourceRef.Name
	helmChart.live, _ = f.read(helmChart.reference) // without it, the chart comes from its source
	return s.ofHelmChart(ctx, helmChart)
}

// ofReference returns the chart that a chartRef names.
func (f search) ofReference(ctx context.Context, at reference) (*Chart, error) {
	files := f.files(at)
	if files != nil && at.kind == gitops.KindExternal {
		archive, err := f.packArtifact(files)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", at, err)
		}
		return &Chart{Content: Content{Archive: archive}, RevisionUnknown: true}, nil
	}
	from, err := f.existing(at)
	if err != nil {
		return nil, err
	} else if at.kind == gitops.KindChart {
		return f.ofHelmChart(ctx, from)
	}
	return f.ofArtifact(ctx, from)
}

// ofArtifact returns the chart of an OCIRepository or ExternalArtifact, whose digest helm-controller adds to the version.
func (f search) ofArtifact(ctx context.Context, from source) (*Chart, error) {
	var notServed error
	artifact := from.artifact()
	if artifact != nil {
		archive, err := f.artifact(ctx, artifact, maxChart, f.cache())
		if err == nil {
			return ofRevision(archive, artifact.Revision), nil
		}
		notServed = err
		from.spec.Ref.Digest = artifact.Revision[strings.LastIndex(artifact.Revision, "@")+1:]
	}
	if from.kind != gitops.KindOCI {
		return nil, cmp.Or(notServed, fmt.Errorf("%s has no artifact", from))
	} else if err := unfilled(from); err != nil {
		return nil, err
	}
	pulled, err := f.fromOCIRepository(ctx, from)
	if err != nil {
		return nil, both(notServed, fmt.Errorf("%s: %w", from, err))
	} else if artifact != nil {
		pulled.revision = artifact.Revision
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
func (f search) ofHelmChart(ctx context.Context, helmChart source) (*Chart, error) {
	if err := unfilled(helmChart); err != nil {
		return nil, err
	}
	want := helmChart.spec
	at := reference{want.SourceRef.Kind, helmChart.namespace, want.SourceRef.Name}
	if files := f.files(at); files != nil {
		content, err := f.build(ctx, files, want)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", at, err)
		}
		return builtBy(helmChart, &Chart{Content: content, RevisionUnknown: followsRevision(want)}), nil
	}
	from, errSource := f.existing(at)
	var notServed error
	artifact := helmChart.artifact()
	sourceStays := from.live == nil || !from.edited()
	if artifact != nil && sourceStays {
		archive, err := f.artifact(ctx, artifact, maxChart, f.cache())
		if err == nil {
			return &Chart{Content: Content{Archive: archive}}, nil
		}
		notServed, want.Version = err, artifact.Revision
		if len(want.ValuesFiles) > 0 {
			want.Version, _, _ = strings.Cut(artifact.Revision, "+")
		}
	}
	if err := cmp.Or(errSource, unfilled(from)); err != nil {
		return nil, both(notServed, err)
	}
	chart, err := f.fetch(ctx, from, want)
	if err != nil {
		return nil, both(notServed, fmt.Errorf("%s: %w", from, err))
	}
	return builtBy(helmChart, chart), nil
}

// builtBy gives a chart the generation of its HelmChart, which source-controller appends if there are valuesFiles.
func builtBy(helmChart source, chart *Chart) *Chart {
	if len(helmChart.spec.ValuesFiles) > 0 {
		chart.generation, chart.spec = helmChart.nextGeneration(), fmt.Sprint(fetched(helmChart.spec))
	}
	return chart
}

// followsRevision reports whether source-controller appends the source's revision to the version of a chart that it builds of files.
func followsRevision(want gitops.Spec) bool { return want.ReconcileStrategy == "Revision" }

// fetch gets a chart from its source, as source-controller would.
func (f search) fetch(ctx context.Context, from source, want gitops.Spec) (*Chart, error) {
	if from.kind == gitops.KindHelmRepository {
		content, err := f.fromHelmRepository(ctx, from, want)
		return &Chart{Content: content}, err
	}
	artifact := from.artifact()
	if artifact == nil {
		return nil, errors.New("a chart from a " + text.Name(from.kind) + " is known only once Flux has fetched that in a cluster")
	}
	files, err := f.unpack(ctx, artifact)
	if err != nil {
		return nil, err
	}
	chart := &Chart{Provisional: true}
	if followsRevision(want) {
		chart.revision = shorten(artifact.Revision)
	}
	chart.Content, err = f.build(ctx, files, want)
	return chart, Doubt(err, LaterCommit)
}
