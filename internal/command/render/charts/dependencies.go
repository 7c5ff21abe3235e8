package charts

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
	"sigs.k8s.io/yaml"

	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

const chartFile = "Chart.yaml"

// requirement is an entry of a chart's dependencies, or of its lock file.
type requirement struct {
	Name       string `json:"name"`
	Alias      string `json:"alias"`
	Version    string `json:"version"`
	Repository string `json:"repository"`
}

// metadata is what we decode of a Chart.yaml, of a lock file, and of their forerunners.
type metadata struct {
	Name         string        `json:"name"`
	Dependencies []requirement `json:"dependencies"`
}

// decodeMetadata returns nothing for a malformed file. Helm's loader reports that later, in a worker.
func decodeMetadata(data []byte) (decoded metadata) {
	if yaml.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &decoded) != nil {
		return metadata{}
	}
	return decoded
}

// lacking returns the dependencies that source-controller would add to the files of a chart.
func lacking(files []*archive.BufferedFile) []requirement {
	required, present := requirements(files), subcharts(files)
	if len(required) == len(present) { // then source-controller looks no closer
		return nil
	}
	missing := map[string]requirement{}
	for _, r := range required {
		if name := cmp.Or(r.Alias, r.Name); !slices.Contains(present, name) {
			missing[name] = r
		}
	}
	var inOrder []requirement
	for _, name := range slices.Sorted(maps.Keys(missing)) {
		inOrder = append(inOrder, missing[name])
	}
	return inOrder
}

// requirements returns a chart's dependencies. A lock file takes the place of the chart's own list, even if it is stale.
func requirements(files []*archive.BufferedFile) []requirement {
	for _, name := range []string{"requirements.lock", "Chart.lock", "requirements.yaml", chartFile} {
		i := slices.IndexFunc(files, func(file *archive.BufferedFile) bool { return file.Name == name })
		if i < 0 {
			continue
		}
		if listed := decodeMetadata(files[i].Data).Dependencies; listed != nil || path.Ext(name) == ".lock" {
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
			names = append(names, nameInPackage(file.Data))
		}
	}
	return names
}

// nameInPackage returns the name of a packaged chart, or "" if that cannot be read.
func nameInPackage(data []byte) (name string) {
	_ = eachFile(data, archive.MaxDecompressedChartSize, func(file string, content io.Reader) error {
		if _, within, _ := strings.Cut(file, "/"); within != chartFile {
			return nil
		}
		encoded, _ := io.ReadAll(io.LimitReader(content, archive.MaxDecompressedFileSize))
		name = decodeMetadata(encoded).Name
		return io.EOF
	})
	return name
}

// dependencies gets what the chart in a folder lacks. As in source-controller, their own dependencies are not added.
func (f *Finder) dependencies(ctx context.Context, files fs.FS, folder string, lacks []requirement) ([]Dependency, error) {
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

func (f *Finder) localDependency(files fs.FS, folder string, r requirement) (Archive, error) {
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
func (f *Finder) remoteDependency(ctx context.Context, r requirement) (Archive, error) {
	repository := gitops.SourceSpec{URL: r.Repository}
	switch scheme, _, _ := strings.Cut(r.Repository, "://"); scheme {
	case "oci":
		repository.Type = "oci"
	case "http", "https":
	default:
		return Archive{}, Refuse("source-controller takes only a URL for its repository, and no alias")
	}
	return f.fromRepository(ctx, repository, access{anonymous: true, short: true}, r.Name, r.Version)
}
