package templates

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"text/template"

	"github.com/google/go-cmp/cmp"
	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/engine"
)

type files map[string]string

var base = files{
	"Chart.yaml":  "{apiVersion: v2, name: app, version: 1.0.0}",
	"values.yaml": "{a: {n: 1000000, f: 0.5, 'yes': 'no', list: [1, null, <b>], long: " + strings.Repeat("word ", 30) + "}, text: '{{ .Release.Name }}'}",
	"file.txt":    "content",
}

func prepare(t *testing.T, more files) (*chart.Chart, common.Values) {
	all := maps.Clone(base)
	maps.Copy(all, more)
	var loaded []*archive.BufferedFile
	for _, name := range slices.Sorted(maps.Keys(all)) {
		loaded = append(loaded, &archive.BufferedFile{Name: name, Data: []byte(all[name])})
	}
	c, err := loader.LoadFiles(loaded)
	if err != nil {
		t.Fatal(err)
	}
	top, err := util.ToRenderValues(c, nil, common.ReleaseOptions{Name: "web"}, common.DefaultCapabilities)
	if err != nil {
		t.Fatal(err)
	}
	return c, top
}

func one(text string) files { return files{"templates/a.yaml": text} }

func TestTheOutputIsThatOfHelmsEngine(t *testing.T) {
	for name, more := range map[string]files{
		"what a template is given":  one(`{{ .Template.Name }} {{ .Template.BasePath }} {{ .Chart.Name }} {{ .Files.Get "file.txt" }} {{ .Values.none }}`),
		"encodings":                 one(`{{ toYaml .Values }} {{ mustToYaml .Values.a }} {{ toJson .Values }} {{ mustToJson nil }} {{ toYaml nil }} {{ toYaml .Chart }}`),
		"decodings":                 one(`{{ fromYaml (toYaml .Values) }} {{ fromJson (toJson .Values) }} {{ fromYamlArray "[1, y]" }} {{ fromJsonArray "[1]" }} {{ fromYaml "{1: a}" }}`),
		"decodings of nothing":      one(`{{ fromYaml "" | toJson }} {{ fromYaml "null" | toJson }} {{ fromYamlArray "" | toJson }} {{ fromJson "null" | toJson }}`),
		"a decoding is not shared":  one(`{{ $_ := set (fromYaml "a: 1") "a" 2 }}{{ fromYaml "a: 1" }}`),
		"tpl":                       one(`{{ tpl .Values.text . }} {{ tpl "" . }} {{ tpl "a <no value>" . | len }} {{ tpl "{{ tpl .Values.text . }}{{ .Values.none }}{{ include \"x\" 1 }}" . | len }}{{ define "x" }}x{{ end }}`),
		"tpl of nothing in tpl":     one(`{{ tpl "a{{ tpl \"{{/* b */}}\" . }}" . }} {{ tpl "{{- /* c */ -}}" . }}`),
		"include":                   one(`{{ define "x" }}{{ .none }}{{ end }}{{ include "x" .Values | len }} {{ template "x" .Values }}`),
		"required":                  one(`{{ required "no" false }} {{ required "no" .Values.a }} {{ getHostByName "localhost" }}`),
		"one file includes another": {"templates/a.yaml": `{{ include (print .Template.BasePath "/b.yaml") . }}`, "templates/b.yaml": "{{ .Template.Name }}", "templates/c.yaml": ""},
		"one file sets a value":     {"templates/a.yaml": "{{ .Values.b }}", "templates/b.yaml": `{{ $_ := set .Values "b" 1 }}`, "templates/c.yaml": "{{ .Values.b }}"},
		"which definition counts": {
			"templates/_a.tpl": `{{ define "x" }}a{{ end }}`, "templates/_b.tpl": `{{ define "x" }}b{{ end }}`, "templates/x.yaml": `{{ include "x" . }}{{ include "y" . }}`,
			"charts/sub/Chart.yaml": "{apiVersion: v2, name: sub, version: 1.0.0}", "charts/sub/templates/_a.tpl": `{{ define "x" }}sub{{ end }}{{ define "y" }}y{{ end }}`,
			"charts/sub/templates/x.yaml": `{{ include "x" . }} {{ .Chart.Name }}`,
			"charts/lib/Chart.yaml":       "{apiVersion: v2, name: lib, version: 1.0.0, type: library}", "charts/lib/templates/a.yaml": `{{ define "y" }}lib{{ end }}{{ broken }}`,
		},
	} {
		want, err := engine.Render(prepare(t, more))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		c, top := prepare(t, more)
		got, err := New().Render(c, top, nil)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v (-Helm's +ours):\n%s", name, err, diff)
		}
	}
}

func TestWhatOnlyHelmsEngineKnowsIsAnError(t *testing.T) {
	for _, text := range []string{
		`{{ fromYaml "a: [" }}`, `{{ fromYaml "[]" }}`, `{{ fromJson "" }}`, `{{ toToml .Values }}`, `{{ env "HOME" }}`, `{{ fail "a" }}`, `{{ required "a" "" }}`,
		`{{ include "none" . }}`, `{{ tpl "{{- define \"x\" }}{{ end }}" . }}`, `{{ define "x" }}{{ include "x" . }}{{ end }}{{ include "x" . }}`,
	} {
		c, top := prepare(t, one(text))
		if got, err := New().Render(c, top, nil); err == nil {
			t.Errorf("%s gives %v", text, got)
		}
	}
}

func TestAChartIsParsedOnceAndEachRenderingHasItsOwnFunctions(t *testing.T) {
	e := New()
	c, top := prepare(t, one("{{ now }}"))
	for _, now := range []string{"first", "second"} {
		got, err := e.Render(new(*c), top, template.FuncMap{"now": func() string { return now }})
		if err != nil || got["app/templates/a.yaml"] != now || len(e.recent) != 1 {
			t.Errorf("got %v and %v from %d sets, want %s from one", got, err, len(e.recent), now)
		}
	}
}
