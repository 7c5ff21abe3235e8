// Package templates runs a chart's templates as Helm's engine does, but parses them once for all renderings.
// It is only a shortcut: whatever fails here, for any cause, must be given to Helm's engine, which has the last word.
package templates

import (
	"cmp"
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"
	"text/template"
	"text/template/parse"

	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/engine"

	"github.com/values-watcher/values-watcher/internal/command/once"
)

const (
	// maxKept is how many sets of templates an Engine keeps, and maxParsed how many bytes of single ones.
	maxKept, maxParsed = 8, 8 << 20
	// unnamed is the name under which a text is parsed.
	unnamed = "gotpl"
	// maxDepth is how deep templates may include each other.
	maxDepth = 200
)

var (
	errLeftToHelm = errors.New("only Helm's engine can render this")

	// defines finds an action that adds to the named templates.
	defines = regexp.MustCompile(`\{\{-?\s*(define|block)\b`)
	// stub takes the place of each template in the chart that Helm's engine gets.
	stub = []byte("{{ runParsed . }}")
)

// Engine renders charts. Two versions of a chart share the templates that are the same in both. It is not safe for concurrent use.
type Engine struct {
	// empty has the functions, and no template.
	empty  *template.Template
	trees  once.Memo[[]*parse.Tree]
	recent []*set
}

// New returns an Engine that has parsed nothing yet.
func New() *Engine {
	return &Engine{empty: template.New(unnamed).Option("missingkey=zero").Funcs(new(encodings).helmFuncs())}
}

// Parse returns the trees of a text and of the templates that it defines. They must not be changed.
func (e *Engine) Parse(text string) ([]*parse.Tree, error) {
	return e.trees.Get(text, maxParsed, func(text string) (trees []*parse.Tree, err error) {
		parsed, err := template.Must(e.empty.Clone()).Parse(text)
		if err != nil {
			return nil, err
		}
		for _, t := range parsed.Templates() {
			trees = append(trees, t.Tree)
		}
		return trees, nil
	})
}

// file is a template under the name that Helm gives it.
type file struct {
	name   string
	source *common.File
}

// set is the parsed templates of a chart, and of the subcharts that are switched on.
type set struct {
	files  []file
	parsed *template.Template
	depth  int
}

// Render returns the output of each template. It changes the chart and the values. Funcs take the place of Helm's functions of those names.
// Helm's engine still chooses the templates, their order and what each is given. It runs a stub for each, which calls the parsed one.
func (e *Engine) Render(c *chart.Chart, top common.Values, funcs template.FuncMap) (map[string]string, error) {
	s, err := e.setOf(takeTemplates(c))
	if err != nil {
		return nil, err
	}
	s.parsed.Funcs(funcs)
	runParsed := func(context common.Values) (string, error) {
		return s.include(context["Template"].(common.Values)["Name"].(string), context)
	}
	return engine.Engine{CustomTemplateFuncs: template.FuncMap{"runParsed": runParsed}}.Render(c, top)
}

// takeTemplates returns the templates of a chart and its subcharts, and leaves stubs in their places.
func takeTemplates(c *chart.Chart) (files []file) {
	var stubs []*common.File
	for _, source := range c.Templates {
		isPartial := strings.HasPrefix(path.Base(source.Name), "_")
		if isPartial || !strings.EqualFold(c.Metadata.Type, "library") {
			files = append(files, file{path.Join(c.ChartFullPath(), source.Name), source})
		}
		if !isPartial {
			stubs = append(stubs, &common.File{Name: source.Name, Data: stub})
		}
	}
	c.Templates = stubs
	for _, sub := range c.Dependencies() {
		files = append(files, takeTemplates(sub)...)
	}
	return files
}

func (e *Engine) setOf(files []file) (*set, error) {
	// Of two definitions of a name the later counts, and Helm parses the deepest files first.
	slices.SortStableFunc(files, func(a, b file) int {
		return cmp.Or(cmp.Compare(strings.Count(b.name, "/"), strings.Count(a.name, "/")), cmp.Compare(b.name, a.name))
	})
	if i := slices.IndexFunc(e.recent, func(s *set) bool { return slices.Equal(s.files, files) }); i >= 0 {
		return e.recent[i], nil
	}
	s := &set{files: files, parsed: template.Must(e.empty.Clone())}
	s.parsed.Funcs(template.FuncMap{"include": s.include, "tpl": s.tpl})
	for i, f := range files {
		if i > 0 && files[i-1].name == f.name { // as when a chart has two subcharts of one name
			return nil, errLeftToHelm
		}
		trees, err := e.Parse(string(f.source.Data))
		if err != nil {
			return nil, err
		}
		for _, tree := range trees {
			name := tree.Name
			if name == unnamed {
				name = f.name
			}
			template.Must(s.parsed.AddParseTree(name, tree))
		}
	}
	e.recent = append(e.recent[max(len(e.recent)-maxKept+1, 0):], s)
	return s, nil
}

func (s *set) include(name string, data any) (string, error) {
	return s.execute(s.parsed.Lookup(name), data)
}

// tpl spares the copy of all templates that Helm makes for each call, which only a text with definitions needs.
func (s *set) tpl(text string, data any) (string, error) {
	if strings.Contains(text, "{{") {
		if defines.MatchString(text) {
			return "", errLeftToHelm
		}
		parsed, err := s.parsed.New(unnamed).Parse(text)
		if err != nil {
			return "", err
		}
		text, err = s.execute(parsed, data)
		if err != nil {
			return "", err
		}
	}
	return strings.ReplaceAll(text, "<no value>", ""), nil
}

func (s *set) execute(t *template.Template, data any) (string, error) {
	if t == nil || s.depth >= maxDepth {
		return "", errLeftToHelm
	}
	s.depth++
	defer func() { s.depth-- }()
	var output strings.Builder
	err := t.Execute(&output, data)
	return output.String(), err
}
