package charts

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"sigs.k8s.io/yaml"

	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

const chartFile = "Chart.yaml"

// metadata is what we decode of a Chart.yaml, of a lock file, and of their forerunners.
type metadata struct {
	Name         string             `json:"name"`
	Dependencies []chart.Dependency `json:"dependencies"`
}

// decodeMetadata returns nothing for a malformed file. Helm's loader reports that later, in a worker.
func decodeMetadata(data []byte) (decoded metadata) {
	if err := yaml.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &decoded); err != nil {
		return metadata{}
	}
	return decoded
}

// lacking returns the dependencies that source-controller would add to the files of a chart.
func lacking(files []*archive.BufferedFile) []chart.Dependency {
	required, present := requirements(files), subcharts(files)
	if len(required) == len(present) { // then source-controller looks no closer
		return nil
	}
	missing := map[string]chart.Dependency{}
	for _, r := range required {
		name := cmp.Or(r.Alias, r.Name)
		if !slices.Contains(present, name) {
			missing[name] = r
		}
	}
	var inOrder []chart.Dependency
	for _, name := range slices.Sorted(maps.Keys(missing)) {
		inOrder = append(inOrder, missing[name])
	}
	return inOrder
}

// requirements returns a chart's dependencies. A lock file takes the place of the chart's own list, even if it is stale.
func requirements(files []*archive.BufferedFile) []chart.Dependency {
	for _, name := range []string{"requirements.lock", "Chart.lock", "requirements.yaml", chartFile} {
		i := slices.IndexFunc(files, func(file *archive.BufferedFile) bool { return file.Name == name })
		if i < 0 {
			continue
		}
		listed := decodeMetadata(files[i].Data).Dependencies
		if listed != nil || path.Ext(name) == ".lock" {
			return listed
		}
	}
	return nil
}

// subcharts returns the names of the charts that are in a chart's folder "charts".
func subcharts(files []*archive.BufferedFile) (names []string) {
	for _, file := range files {
		within, isBelow := strings.CutPrefix(file.Name, "charts/")
		entry, rest, _ := strings.Cut(within, "/")
		switch {
		case !isBelow || strings.HasPrefix(entry, "_") || strings.HasPrefix(entry, "."):
		case rest == chartFile:
			names = append(names, decodeMetadata(file.Data).Name)
		case rest == "" && path.Ext(entry) == ".tgz":
			names = append(names, decodeMetadata(chartFileIn(file.Data)).Name)
		}
	}
	return names
}

// dependencies gets what the chart in a folder lacks. As in source-controller, their own dependencies are not added.
func (f *Finder) dependencies(ctx context.Context, files fs.FS, folder string, lacks []chart.Dependency) ([]Dependency, error) {
	var all []Dependency
	for _, r := range lacks {
		next := Dependency{Alias: r.Alias, Range: r.Version, Local: r.Repository == "" || strings.HasPrefix(r.Repository, "file://")}
		var err error
		if next.Local {
			next.Archive, err = f.localDependency(files, folder, r)
		} else {
			next.Archive, err = f.remoteDependency(ctx, r)
		}
		if err != nil {
			return nil, fmt.Errorf("the chart's dependency %s: %w", text.Name(r.Name), err)
		}
		all = append(all, next)
	}
	return all, nil
}

func (f *Finder) localDependency(files fs.FS, folder string, r chart.Dependency) (Archive, error) {
	at := inSource(folder, "charts", r.Name)
	if r.Repository != "" {
		address, err := url.Parse(r.Repository)
		if err != nil {
			return Archive{}, Refuse("its repository is malformed")
		}
		at = inSource(folder, address.Host, address.Path)
	}
	found, err := f.packChart(files, at)
	return found.Archive, err
}

// remoteDependency sends no credentials, since any file of a pull request can name the server.
// source-controller would take those of a HelmRepository with the same URL.
func (f *Finder) remoteDependency(ctx context.Context, r chart.Dependency) (Archive, error) {
	repository := gitops.SourceSpec{URL: r.Repository}
	switch scheme, _, _ := strings.Cut(r.Repository, "://"); scheme {
	case "oci":
		repository.Type = "oci"
	case "http", "https":
	default:
		return Archive{}, Refuse("source-controller takes only a URL for its repository, and no alias")
	}
	return f.fromRepository(ctx, repository, access{anonymous: true, incomplete: true}, r.Name, r.Version)
}
