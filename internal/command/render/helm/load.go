package helm

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/Masterminds/semver/v3"
	"github.com/opencontainers/go-digest"
	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"sigs.k8s.io/yaml"

	"github.com/values-watcher/values-watcher/internal/command/render/charts"
	"github.com/values-watcher/values-watcher/internal/command/render/keys"
	"github.com/values-watcher/values-watcher/internal/command/render/objects"
	"github.com/values-watcher/values-watcher/internal/command/render/templates"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// maxCached is how many charts a worker keeps loaded.
const maxCached = 4

// askedAPI finds the APIs that a template asks the cluster about.
var askedAPI = regexp.MustCompile(`APIVersions\.Has\s+"([^"]+)"`)

// loaded is a chart as helm-controller gives it to Helm, but for its version. The chart itself is never changed.
type loaded struct {
	*chart.Chart
	key string
	// keys is made when it is first needed.
	keys func() *keys.Chart
	// engine and parser are the same for all charts, since two versions of one have much in common.
	engine *templates.Engine
	parser *objects.Parser
	// templates are the paths of all templates below their charts, and asked the APIs that they ask about.
	templates, asked []string
	// readsVersion means that it mentions the version of Kubernetes.
	readsVersion bool
	schemas      schemas
}

// chartCache keeps the charts that a worker has last used.
type chartCache struct {
	recent []*loaded
	engine *templates.Engine
	parser objects.Parser
}

func (c *chartCache) load(from *charts.Content) (*loaded, error) {
	key := from.Key()
	if i := slices.IndexFunc(c.recent, func(l *loaded) bool { return l.key == key }); i >= 0 {
		return c.recent[i], nil
	}
	built, err := build(from)
	if err != nil {
		return nil, err
	}
	l := &loaded{Chart: built, key: key, engine: c.engine, parser: &c.parser, schemas: schemas{}}
	l.keys = sync.OnceValue(func() *keys.Chart { return keys.Read(built, c.engine.Parse) })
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
	for _, file := range slices.Concat(c.Templates, c.Files) { // any file may be given to tpl
		isText := path.Ext(file.Name) == ".md" || path.Base(file.Name) == "NOTES.txt"
		l.readsVersion = l.readsVersion || !isText && bytes.Contains(file.Data, []byte(versionField))
	}
	l.readsVersion = l.readsVersion || mentionsVersion(c.Values)
	for _, sub := range c.Dependencies() {
		l.survey(sub)
	}
}

// describe loads a chart, and says what it is. It runs in a worker.
func (c *chartCache) describe(from *charts.Content) description {
	l, err := c.load(from)
	if err != nil {
		// Helm has no type for this error. A limit may have been raised in the cluster's Flux.
		isLimit := strings.Contains(err.Error(), "larger than the maximum")
		return description{Fault: err.Error(), Refused: !isLimit}
	}
	return description{Name: l.Name(), Version: l.Metadata.Version, Digest: digestOf(l.Chart)}
}

// digestOf is the same for a chart's folder and for the package that source-controller makes of it, with a longer version.
func digestOf(c *chart.Chart) digest.Digest {
	metadata := *c.Metadata
	if v, err := semver.NewVersion(metadata.Version); err == nil {
		metadata.Version, _, _ = strings.Cut(v.String(), "+")
	}
	var parts []string
	for _, file := range slices.Concat(c.Templates, c.Files) {
		parts = append(parts, file.Name+" "+digest.FromBytes(file.Data).String())
	}
	for _, sub := range c.Dependencies() {
		parts = append(parts, digestOf(sub).String())
	}
	slices.Sort(parts)
	encoded, _ := json.Marshal([]any{metadata, keys.Copy(c.Values), c.Schema, parts}) // all of it was decoded from JSON
	return digest.FromBytes(encoded)
}

// build does to a chart what source-controller does.
func build(from *charts.Content) (*chart.Chart, error) {
	c, err := loader.LoadArchive(bytes.NewReader(from.Data))
	if err != nil {
		return nil, fmt.Errorf("it cannot be loaded: %w", err)
	}
	for _, d := range from.Dependencies {
		sub, err := loadDependency(d)
		if err != nil {
			return nil, err
		}
		c.AddDependency(sub)
	}
	if len(from.ValuesFiles) > 0 {
		c.Values, err = mergeValuesFiles(from, c)
	}
	return c, err
}

func loadDependency(d charts.Dependency) (*chart.Chart, error) {
	sub, err := loader.LoadArchive(bytes.NewReader(d.Data))
	if err != nil {
		return nil, fmt.Errorf("a dependency cannot be loaded: %w", err)
	}
	if d.Local && !chartutil.IsCompatibleRange(d.Range, sub.Metadata.Version) {
		return nil, fmt.Errorf("it needs the version %s of its dependency %s, which has %s", text.Name(d.Range), text.Name(sub.Name()), text.Name(sub.Metadata.Version))
	}
	if d.Alias != "" {
		sub.Metadata.Name = d.Alias
	}
	return sub, nil
}

func mergeValuesFiles(from *charts.Content, c *chart.Chart) (map[string]any, error) {
	if fileNamed(c.Raw, chartutil.ValuesfileName) == nil {
		return nil, errors.New("valuesFiles has no values.yaml to replace in the chart")
	}
	merged := map[string]any{}
	for _, file := range from.ValuesFiles {
		data := file.Data
		if file.InChart {
			among := c.Files
			if path.Clean(file.Name) == chartutil.ValuesfileName {
				among = c.Raw
			}
			if found := fileNamed(among, path.Clean(file.Name)); found != nil {
				data = found.Data
			} else if !from.IgnoreMissingValuesFiles {
				return nil, errors.New("valuesFiles names " + text.Name(file.Name) + ", which the chart does not have")
			}
		}
		var next map[string]any
		if err := yaml.Unmarshal(data, &next); err != nil {
			return nil, errors.New("valuesFiles names " + text.Name(file.Name) + ", which is not a YAML mapping")
		}
		merged = loader.MergeMaps(merged, next)
	}
	return merged, nil
}

func fileNamed(files []*common.File, name string) *common.File {
	if i := slices.IndexFunc(files, func(file *common.File) bool { return file.Name == name }); i >= 0 {
		return files[i]
	}
	return nil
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
