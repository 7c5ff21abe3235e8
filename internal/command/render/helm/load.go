package helm

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"sigs.k8s.io/yaml"

	"github.com/values-watcher/values-watcher/internal/command/render/charts"
	"github.com/values-watcher/values-watcher/internal/command/render/keys"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// maxCached is how many charts a worker keeps loaded.
const maxCached = 4

// askedAPI finds the APIs that a template asks the cluster about.
var askedAPI = regexp.MustCompile(`APIVersions\.Has\s+"([^"]+)"`)

// loaded is a chart as helm-controller gives it to Helm. It is never changed.
type loaded struct {
	*chart.Chart
	key  string
	keys *keys.Chart
	// templates are the paths of all templates below their charts, and asked the APIs that they ask about.
	templates, asked []string
	schemas          schemas
}

// valuesFileError is a fault of spec.chart.spec.valuesFiles, for which source-controller builds no chart.
type valuesFileError struct{ error }

// chartCache keeps the charts that a worker has last used.
type chartCache struct{ recent []*loaded }

func (c *chartCache) load(from *charts.Chart) (*loaded, error) {
	key := from.Key()
	if i := slices.IndexFunc(c.recent, func(l *loaded) bool { return l.key == key }); i >= 0 {
		return c.recent[i], nil
	}
	built, err := build(from)
	if err != nil {
		return nil, err
	}
	l := &loaded{Chart: built, key: key, keys: keys.Read(built), schemas: schemas{}}
	l.survey(built)
	c.recent = append(c.recent[max(len(c.recent)-maxCached+1, 0):], l)
	return l, nil
}

func (l *loaded) survey(c *chart.Chart) {
	for _, file := range c.Templates {
		l.templates = append(l.templates, file.Name)
		for _, match := range askedAPI.FindAllSubmatch(file.Data, -1) {
			l.asked = append(l.asked, string(match[1]))
		}
	}
	for _, sub := range c.Dependencies() {
		l.survey(sub)
	}
}

// build does to a chart what source-controller and helm-controller do.
func build(from *charts.Chart) (c *chart.Chart, err error) {
	var files []*archive.BufferedFile // those that valuesFiles may name
	if from.Folder != "" {
		c, files, err = loadFolder(from)
	} else if files, err = archive.LoadArchiveFiles(bytes.NewReader(from.Data)); err == nil {
		c, err = loader.LoadFiles(files)
	}
	if err != nil {
		return nil, fmt.Errorf("it cannot be loaded: %w", err)
	}
	if from.Build != "" {
		version, _, _ := strings.Cut(strings.TrimPrefix(c.Metadata.Version, "v"), "+")
		c.Metadata.Version = version + "+" + from.Build
	}
	if len(from.ValuesFiles) > 0 {
		c.Values, err = mergeValuesFiles(from, files)
	}
	return c, err
}

func mergeValuesFiles(from *charts.Chart, files []*archive.BufferedFile) (map[string]any, error) {
	merged := map[string]any{}
	for _, name := range from.ValuesFiles {
		i := slices.IndexFunc(files, func(f *archive.BufferedFile) bool { return f.Name == path.Clean(name) })
		var next map[string]any
		switch {
		case i < 0 && from.IgnoreMissingValuesFiles:
		case i < 0:
			return nil, valuesFileError{errors.New("valuesFiles names " + text.Name(name) + ", which the chart does not have")}
		case yaml.Unmarshal(files[i].Data, &next) != nil:
			return nil, valuesFileError{errors.New("valuesFiles names " + text.Name(name) + ", which is not a YAML mapping")}
		}
		merged = loader.MergeMaps(merged, next)
	}
	return merged, nil
}

// loadFolder loads a chart from the archive of a whole source, and returns the source's values files too.
func loadFolder(from *charts.Chart) (c *chart.Chart, valuesFiles []*archive.BufferedFile, err error) {
	unzipped, err := gzip.NewReader(bytes.NewReader(from.Data))
	if err != nil {
		return nil, nil, err
	}
	folder := strings.TrimPrefix(path.Clean("/"+from.Folder)+"/", "/")
	var own []*archive.BufferedFile
	for entries := tar.NewReader(io.LimitReader(unzipped, 4*archive.MaxDecompressedChartSize)); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, nil, err
		}
		name := path.Clean(header.Name)
		inChart, isOwn := strings.CutPrefix(name, strings.TrimPrefix(folder, "/"))
		isValues := slices.ContainsFunc(from.ValuesFiles, func(file string) bool { return path.Clean(file) == name })
		if header.Typeflag != tar.TypeReg || !isOwn && !isValues {
			continue
		}
		data, err := io.ReadAll(entries)
		if err != nil {
			return nil, nil, err
		}
		if valuesFiles = append(valuesFiles, &archive.BufferedFile{Name: name, Data: data}); isOwn {
			own = append(own, &archive.BufferedFile{Name: inChart, Data: bytes.TrimPrefix(data, []byte("\ufeff"))})
		}
	}
	if c, err = loader.LoadFiles(own); err != nil {
		return nil, nil, err
	}
	for _, d := range c.Metadata.Dependencies {
		if !slices.ContainsFunc(c.Dependencies(), func(sub *chart.Chart) bool { return sub.Name() == d.Name }) {
			return nil, nil, errors.New("source-controller has yet to fetch its dependency " + text.Name(d.Name))
		}
	}
	return c, valuesFiles, nil
}

// clone returns a copy that Helm may change, as it does when it switches subcharts off.
func clone(c *chart.Chart) *chart.Chart {
	metadata := *c.Metadata
	metadata.Dependencies = slices.Clone(metadata.Dependencies)
	for i, d := range metadata.Dependencies {
		metadata.Dependencies[i] = new(*d)
	}
	copied := &chart.Chart{Metadata: &metadata, Templates: c.Templates, Values: keys.Copy(c.Values), Schema: c.Schema, Files: c.Files}
	for _, sub := range c.Dependencies() {
		copied.AddDependency(clone(sub))
	}
	return copied
}
