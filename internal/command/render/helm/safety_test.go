package helm

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/values-watcher/values-watcher/internal/command/preview"
	"github.com/values-watcher/values-watcher/internal/command/render"
	"github.com/values-watcher/values-watcher/internal/command/worker"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// inFull writes all of a result, with what its pointers lead to.
func inFull(result preview.Rendering) string {
	encoded, _ := json.Marshal(result)
	return string(encoded)
}

func TestAResultIsTheSameWhateverASecretHolds(t *testing.T) {
	t.Parallel()
	named := func(kind, name string) files {
		return app.with(files{"templates/more.yaml": "{{ with .Values.password }}\napiVersion: v1\nkind: " + kind + "\nmetadata: {name: " + name + "}\n{{ end }}"})
	}
	failing := func(with string) files {
		return withData(`{{ with .Values.password }}{{ fail (` + with + `) }}{{ end }}`)
	}
	const spill = "valuesFrom: [{kind: Secret, name: s, targetPath: password}]"
	r := newRenderer(t, render.Options{})
	for name, s := range map[string]scenario{
		"an error quotes it":    {chart: failing(`print "bad " .`), want: want{invalid: "templates/more.yaml:6 fails: bad redacted"}},
		"an error scrambles it": {chart: failing(`splitList "" . | reverse | join "-" | b32enc`), want: want{invalid: "templates/more.yaml:6 fails"}},
		"only the real value fails": {
			chart: withData(`{{ if hasPrefix "canary" (.Values.password | default "") }}{{ fail .Values.password }}{{ end }}`), want: want{invalid: "templates/more.yaml:6 fails" + withheld},
		},
		"it is a template":   {chart: withData(`{{ tpl (.Values.password | default "") . }}`), after: given{secret: "password: '{{ %s }}'"}, want: want{invalid: withheld}},
		"it breaks the YAML": {after: given{secret: "selector: '*%s'"}, want: want{invalid: withheld}},
		"it is a name":       {chart: named("ConfigMap", "{{ . }}"), want: want{objects: "added ConfigMap/" + withheldName}},
		"it is a kind":       {chart: named("{{ . }}", "a"), want: want{objects: "added (a kind that is withheld)/" + withheldName}},
		"it is a bad name":   {chart: named("ConfigMap", "{{ upper . }}"), want: want{objects: "added ConfigMap/" + withheldName, invalid: "not a valid name"}},
		"it is a field": {
			chart: named("ConfigMap", "a, {{ . }}: 1"), after: given{spec: "upgrade: {serverSideApply: enabled}"}, want: want{objects: "added ConfigMap/a", invalid: "an unknown field of ConfigMap/a" + withheld},
		},
		"it is encoded, cut and hashed": {
			chart: entries(`{{ with .Values.password }}whole: {{ . }}, encoded: {{ b64enc . }}, cut: {{ substr 6 7 . | quote }}, length: "{{ len . }}", sum: {{ sha256sum . }},
  {{ end }}plain: "{{ .Values.replicas }}"`),
			after: given{values: "replicas: 2"},
			want:  want{objects: "changed ConfigMap/more, " + moreReplicas, fields: "data.cut - > *, data.encoded - > *, data.length - > *, data.plain 1 > 2, data.sum - > *, data.whole - > *, spec.replicas 1 > 2"},
		},
		"it is a key":    {chart: entries(`{{ with .Values.password }}{{ . }}: a,{{ end }} b: c`), want: want{objects: "changed ConfigMap/more", fields: "data.(masked) - > *"}},
		"it is an image": {after: given{secret: "image: {tag: %s}"}, want: want{objects: restarts, fields: "containers[0].image nginx:1.0 > *", images: "nginx:1.0 > *"}},
		"no other value renders": {
			chart: entries(`{{ if and .Values.on (not (hasPrefix "canary" (.Values.password | default ""))) }}{{ fail "no" }}{{ end }}a: "{{ .Values.password }}"`),
			after: given{values: "'on': true"}, want: want{objects: "changed ConfigMap/more", fields: "(masked).(masked)  > *"},
		},
		"it is an unknown field of a custom resource": {
			chart: things("{{ with .Values.password }}{{ . }}: 1{{ end }}"), want: want{objects: "changed Thing/a", invalid: "the unknown field spec.(masked) of Thing/a"},
		},
		"the schema rejects it": {
			chart: app.with(files{"values.schema.json": `{"properties": {"password": {"pattern": "^x"}}}`}), want: want{invalid: `password: it fails "pattern"`},
		},
		"it spills into a key": {
			after: given{secret: "a,%s=b", spec: spill}, want: want{ignored: "(a path made of the value of Secret/s key values.yaml), password"},
		},
		"it spills into a key that the schema rejects": {
			chart: files{"values.schema.json": `{"properties": {"password": {}}, "additionalProperties": false}`}, after: given{secret: "a,%s=b", spec: spill}, want: want{invalid: withheld},
		},
	} {
		t.Run(name, func(t *testing.T) {
			format := s.after.secret
			if format == "" {
				format = "password: %s"
			}
			var results []string
			for _, password := range []string{"canary9f3k", "canaryzzq71x"} {
				s.after.secret = fmt.Sprintf(format, password)
				results = append(results, inFull(s.run(t, r)))
			}
			if results[0] != results[1] || strings.Contains(strings.ToLower(results[0]), "canary") {
				t.Errorf("the Secret shows:\n%s\n%s", results[0], results[1])
			}
		})
	}
}

func TestAFieldIsMaskedIfItDependsOnASecret(t *testing.T) {
	field := func(template string) files { return entries(`a: "` + template + `"`) }
	changed := func(fields string) want { return want{objects: "changed ConfigMap/more", fields: fields} }
	secret := func(values string) given { return given{secret: values} }
	runAll(t, map[string]scenario{
		"a switch":               {chart: field("{{ .Values.debug }}"), before: secret("debug: false"), after: secret("debug: true"), want: changed("data.a * > *")},
		"a number":               {chart: field("{{ .Values.pin }}"), before: secret("pin: 0"), after: secret("pin: 1"), want: changed("data.a * > *")},
		"a text like a stand-in": {chart: field("{{ trunc 1 .Values.pw }}"), before: secret("pw: rose"), after: secret("pw: 7up"), want: changed("data.a * > *")},
		"its neighbour is shown": {
			chart: entries(`a: "{{ .Values.pw }}", b: "{{ .Values.b }}"`), before: secret("pw: x"), after: given{secret: "pw: x", values: "b: 2"}, want: changed("data.b  > 2"),
		},
		"also where the chart refuses the stand-ins": {
			chart:  entries(`{{ if not (has (.Values.mode | default "x") (list "x" "z")) }}{{ fail "no" }}{{ end }}b: "{{ .Values.b }}"`),
			before: secret("mode: z"), after: given{secret: "mode: z", values: "b: 2"}, want: changed("data.b  > 2"),
		},
		"a rendered Secret has only its keys named": {
			chart:  app.with(files{"templates/s.yaml": `{apiVersion: v1, kind: Secret, metadata: {name: s}, data: {a: {{ b64enc .Values.a }}, same: YQ==}, stringData: {b: {{ .Values.a }}}}`}),
			before: set("a: p"), after: set("a: q"), want: want{objects: "changed Secret/s", fields: "data.a * > *, stringData.b * > *"},
		},
	})
}

// withCanaryIn returns a release of app as it is, and with a spec into which a Kustomization has substituted a Secret.
func withCanaryIn(spec string) (before, after render.ReleaseInput) {
	repository := newServer()
	repository.publish("app", "1.0.0", app)
	after = given{spec: spec}.side("web", repository.URL)
	after.Values = after.Values.Knowing(values.Substitutions{values.Inline: {Texts: []source.Content{source.NewContent("canary9f3k")}}})
	return given{}.side("web", repository.URL), after
}

func TestASecretThatWasSubstitutedIntoTheCommonMetadataIsMasked(t *testing.T) {
	t.Parallel()
	before, after := withCanaryIn("commonMetadata: {annotations: {a: canary9f3k}}")
	want{objects: moreReplicas, fields: "metadata.(masked).(masked) - > *"}.check(t, newRenderer(t, render.Options{}).Compare(t.Context(), before, after))
}

func TestAPostRendererIsNotQuotedIfASecretWasSubstitutedIntoIt(t *testing.T) {
	t.Parallel()
	_, after := withCanaryIn("postRenderers: [{kustomize: {patches: [{patch: 'canary9f3k'}]}}]")
	want{invalid: "a post-renderer fails" + withheld}.check(t, newRenderer(t, render.Options{}).Compare(t.Context(), render.ReleaseInput{}, after))
}

func TestShowSecretsShowsHelmsOwnMessage(t *testing.T) {
	t.Parallel()
	scenario{
		chart: withData(`{{ with .Values.password }}{{ fail . }}{{ end }}`), after: given{secret: "password: canary"}, want: want{invalid: "fails: canary"},
	}.run(t, newRenderer(t, render.Options{ShowSecrets: true}))
}

func TestShowSecretsShowsTheFields(t *testing.T) {
	t.Parallel()
	scenario{
		chart:  app.with(files{"templates/s.yaml": `{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: {{ .Values.a }}}}`}),
		before: given{secret: "a: p"}, after: given{secret: "a: q"}, want: want{objects: "changed Secret/s", fields: "stringData.a p > q"},
	}.run(t, newRenderer(t, render.Options{ShowSecrets: true}))
}

func TestNamesAreShownThoughAllValuesAreInASecret(t *testing.T) {
	t.Parallel()
	scenario{
		chart: withData(`{{ if not (has .Values.image.pullPolicy (list "Always" "IfNotPresent")) }}{{ fail "no policy" }}{{ end }}`),
		isNew: true, after: given{secret: "image: {pullPolicy: Always}"}, want: want{objects: "added ConfigMap/more, added Deployment/web"},
	}.run(t, newRenderer(t, render.Options{}))
}

func TestAChartReachesNothingOutsideItself(t *testing.T) {
	elsewhere, file := newServer(), filepath.Join(t.TempDir(), "schema.json")
	elsewhere.serve("/schema.json", []byte("false"))
	if err := os.WriteFile(file, []byte("false"), 0o600); err != nil {
		t.Fatal(err)
	}
	schema := func(text string) files { return app.with(files{"values.schema.json": text}) }
	installed := "added Deployment/web"
	runAll(t, map[string]scenario{
		"the environment":      {isNew: true, chart: withData(`{{ env "HOME" }}`), want: want{invalid: `function "env" not defined`}},
		"a name server":        {isNew: true, chart: withData(`{{ fail (printf "[%s]" (getHostByName "localhost")) }}`), want: want{invalid: "fails: []"}},
		"a file":               {isNew: true, chart: withData(`{{ fail (printf "[%s]" (.Files.Get "` + file + `")) }}`), want: want{invalid: "fails: []"}},
		"a schema in a file":   {isNew: true, chart: schema(`{"$ref": "file://` + file + `"}`), want: want{objects: installed, notChecked: "outside the chart"}},
		"a schema by its path": {isNew: true, chart: schema(`{"$ref": "` + file + `"}`), want: want{objects: installed, notChecked: "does not compile"}},
		"a schema on a server": {isNew: true, chart: schema(`{"$schema": "` + elsewhere.URL + `/schema.json"}`), want: want{objects: installed, notChecked: "does not compile"}},
		"the user's terminal":  {isNew: true, chart: withData(`{{ fail "a\x1b[2J\nb" }}`), want: want{invalid: `fails: a\x1b[2J b`}},
	})
	if len(elsewhere.asked("/schema.json")) > 0 {
		t.Error("the schema was fetched")
	}
}

func TestAChartThatCostsTooMuchIsNotChecked(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		worker.Limits
		chart files
		why   string
	}{
		"time":   {worker.Limits{Time: time.Second, Memory: limits.Memory}, withData(`{{ range 99999999 }}{{ range 99999999 }}{{ end }}{{ end }}`), "takes longer than 1s"},
		"memory": {worker.Limits{Time: time.Hour, Memory: 128 << 20}, withData(`{{ range 99999 }}{{ repeat 999999 "x" }}{{ end }}`), "more than 128 MiB of memory"},
		"size":   {worker.Limits{Time: time.Hour, Memory: limits.Memory}, app.with(files{"large": strings.Repeat("x", 6<<20)}), "larger than the maximum file size"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newWithin(render.Options{}, c.Limits)
			defer r.Close()
			scenario{chart: c.chart, want: want{notChecked: c.why}}.run(t, r)
			if c.Time == time.Hour { // the next release gets a new worker
				scenario{after: set("replicas: 2"), want: want{objects: "changed Deployment/web"}}.run(t, r)
			}
		})
	}
}

func TestADownloadThatIsTooLargeIsRefused(t *testing.T) {
	t.Parallel()
	repository := newServer()
	repository.publish("app", "1.0.0", app)
	repository.serve("/app-1.0.0.tgz", make([]byte, 10<<20+1))
	got := newRenderer(t, render.Options{}).Compare(t.Context(), render.ReleaseInput{}, given{}.side("web", repository.URL))
	want{notChecked: "larger than 10 MiB"}.check(t, got)
}
