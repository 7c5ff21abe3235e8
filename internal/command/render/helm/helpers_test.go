package helm

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/fluxcd/pkg/apis/meta"
	gocmp "github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/values-watcher/values-watcher/internal/command/preview"
	"github.com/values-watcher/values-watcher/internal/command/render"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

func TestMain(m *testing.M) {
	ServeIfWorker()
	empty, err := os.MkdirTemp("", "docker")
	if err != nil || os.Setenv("DOCKER_CONFIG", empty) != nil { // so that no test sees the user's logins
		os.Exit(1)
	}
	defer os.RemoveAll(empty)
	m.Run()
}

// files are the files of a chart, by their paths.
type files map[string]string

func (f files) with(more files) files {
	all := maps.Clone(f)
	maps.Copy(all, more)
	return all
}

// app is a chart of the usual kind.
var app = files{
	"values.yaml": `
replicas: 1
image: {repository: nginx, tag: "1.0", pullPolicy: IfNotPresent}
selector: web
resources: {}
ingress: {enabled: false, annotations: {}, hosts: []}
persistence: {enabled: false, size: 2Gi}
unused: 1`,
	"templates/deployment.yaml": `
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}}
spec:
  replicas: {{ .Values.replicas }}
  selector: {matchLabels: {app: {{ .Values.selector }}}}
  template:
    metadata: {labels: {app: {{ .Values.selector }}}}
    spec:
      containers:
        - name: app
          {{- with .Values.image }}
          image: {{ .repository }}:{{ .tag }}
          imagePullPolicy: {{ .pullPolicy }}
          {{- end }}
          resources: {{ toYaml .Values.resources | nindent 12 }}`,
	"templates/ingress.yaml": `{{ if .Values.ingress.enabled }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: {{ .Release.Name }}, annotations: {{ toJson .Values.ingress.annotations }}}
spec: {rules: [{{ range .Values.ingress.hosts }}{host: {{ .host }}},{{ end }}]}
{{ end }}`,
	"templates/claim.yaml": `{{ if .Values.persistence.enabled }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data{{ if .Values.persistence.keep }}, annotations: {helm.sh/resource-policy: keep}{{ end }}}
spec: {resources: {requests: {storage: {{ .Values.persistence.size }}}}}
{{ end }}`,
}

// withData returns app with a further ConfigMap, whose one entry is a template.
func withData(template string) files {
	return app.with(files{"templates/more.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: more}\ndata:\n  entry: |\n    " + template})
}

func tarball(folder string, content files) []byte {
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	entries := tar.NewWriter(zipped)
	for _, name := range slices.Sorted(maps.Keys(content)) {
		_ = entries.WriteHeader(&tar.Header{Name: folder + name, Size: int64(len(content[name])), Mode: 0o600}) // a buffer does not fail
		_, _ = entries.Write([]byte(content[name]))
	}
	_, _ = entries.Close(), zipped.Close()
	return packed.Bytes()
}

func pack(name, version string, content files) []byte {
	return tarball(name+"/", files{"Chart.yaml": fmt.Sprintf("{apiVersion: v2, name: %s, version: %s}", name, version)}.with(content))
}

// server plays a Helm repository, a registry, source-controller or the API server: it has a body for each path.
type server struct {
	*httptest.Server
	mu       sync.Mutex
	bodies   map[string][]byte
	requests []*http.Request
	index    map[string][]any
	// intercept may answer a request in the place of the bodies, and then reports true. It must be set before the first request.
	intercept func(http.ResponseWriter, *http.Request) bool
}

// newServer starts a server that lasts as long as the tests do. A Renderer knows a file by its URL, so no port may be used twice.
func newServer() *server {
	s := newUnstartedServer()
	s.Start()
	return s
}

func newUnstartedServer() *server {
	s := &server{bodies: map[string][]byte{}, index: map[string][]any{}}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		body, found := s.bodies[r.URL.Path]
		s.requests = append(s.requests, r)
		s.mu.Unlock()
		if s.intercept != nil && s.intercept(w, r) {
			return
		}
		if w.Header().Set("Content-Type", "application/json"); !found {
			w.WriteHeader(http.StatusNotFound)
		}
		w.Header().Set("Content-Length", fmt.Sprint(len(body)))
		_, _ = w.Write(body)
	}))
	return s
}

func (s *server) serve(path string, body []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.bodies[path] = body
}

func (s *server) asked(path string) (requests []*http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.requests), func(r *http.Request) bool { return r.URL.Path != path })
}

func (s *server) publish(name, version string, content files) {
	file := name + "-" + version + ".tgz"
	s.serve("/"+file, pack(name, version, content))
	s.index[name] = append(s.index[name], map[string]any{"version": version, "urls": []string{file}})
	index, _ := yaml.Marshal(map[string]any{"entries": s.index})
	s.serve("/index.yaml", index)
}

func toJSON(document string) []byte {
	encoded, err := yaml.YAMLToJSON([]byte(document))
	if err != nil {
		panic(err)
	}
	return encoded
}

// given is one side of a change, in YAML.
type given struct {
	// values are inline, and secret is a values file in a Secret.
	values, secret string
	// spec has further fields of the HelmRelease, which by default takes the chart app from the HelmRepository charts.
	spec, status string
	// sources are manifests by their kind.
	sources map[string]string
	// tree has the files of every source that is not a Helm repository, or is nil.
	tree fs.FS
}

func (g given) side(name, repository string) render.ReleaseInput {
	obj := &release.HelmRelease{}
	obj.Metadata.Namespace, obj.Metadata.Name = "apps", name
	const chart = "chart: {spec: {chart: app, sourceRef: {kind: HelmRepository, name: charts}}}"
	for document, into := range map[*string]any{new(chart): &obj.Spec, &g.status: &obj.Status} {
		_ = json.Unmarshal(toJSON(*document), into)
	}
	if err := json.Unmarshal(toJSON(g.spec), &obj.Spec); err != nil {
		panic(err)
	}
	if g.values != "" {
		obj.Spec.Values = toJSON(g.values)
	}
	var view source.View
	if g.secret != "" {
		if len(obj.Spec.ValuesFrom) == 0 {
			obj.Spec.ValuesFrom = []meta.ValuesReference{{Kind: source.Secret, Name: "secret"}}
		}
		view = source.View{{Use: obj.Release().Uses()[0], Last: source.KeyContent{Presence: source.Found, Content: source.NewContent(g.secret)}}}
	} else if len(obj.Spec.ValuesFrom) > 0 {
		view = source.View{{Use: obj.Release().Uses()[0], Last: source.KeyContent{Presence: source.Unread}}}
	}
	return render.ReleaseInput{
		Release: obj, Values: (&values.Tracer{}).Trace(obj.Release(), view, values.Current),
		Files: func(_, _, _ string) fs.FS { return g.tree },
		Manifests: func(kind, _, _ string) []byte {
			if manifest, found := g.sources[kind]; found {
				return toJSON(manifest)
			} else if kind == "HelmRepository" && repository != "" {
				return toJSON("spec: {url: " + repository + "}")
			}
			return nil
		},
	}
}

// want is a result. Its lists are joined by commas, and its messages need only be part of the real ones.
// Fields and images are compared only if they are set.
type want struct{ objects, fields, images, ignored, warnings, invalid, notChecked, assumed string }

func spell(v *preview.ValueReport) string {
	switch {
	case v == nil:
		return "-"
	case v.Masked:
		return "*"
	}
	return fmt.Sprint(v.Value)
}

func (w want) check(t testing.TB, got preview.Rendering) {
	t.Helper()
	var objects, fields, images, ignored []string
	for _, o := range got.Objects {
		objects = append(objects, o.Type+" "+o.Kind+"/"+o.Name+map[bool]string{true: " restarts"}[o.RestartsPods]+map[bool]string{true: " hook"}[o.Hook])
		for _, f := range o.Fields {
			fields = append(fields, strings.Replace(f.Path, "spec.template.spec.", "", 1)+" "+spell(f.From)+" > "+spell(f.To)+map[bool]string{true: " label"}[f.IsChartLabel])
		}
	}
	for _, i := range got.Images {
		spelt := func(image string) string { return strings.Replace(cmp.Or(image, "-"), preview.Masked, "*", 1) }
		images = append(images, spelt(i.From)+" > "+spelt(i.To))
	}
	if w.fields == "" {
		fields = nil
	}
	if w.images == "" {
		images = nil
	}
	for _, i := range got.Ignored {
		ignored = append(ignored, strings.TrimSuffix(i.Path+" for "+i.Near, " for ")+map[bool]string{true: " was read"}[i.WasRead])
	}
	part := func(whole, part string) string {
		if part != "" && strings.Contains(whole, part) {
			return part
		}
		return whole
	}
	seen := want{
		strings.Join(objects, ", "), strings.Join(fields, ", "), strings.Join(images, ", "), strings.Join(ignored, ", "),
		part(strings.Join(got.Warnings, "\n"), w.warnings), part(got.Invalid, w.invalid),
		part(strings.Join(got.NotChecked, "\n"), w.notChecked), part(strings.Join(got.Assumed, "\n"), w.assumed),
	}
	if diff := gocmp.Diff(w, seen, gocmp.AllowUnexported(w)); diff != "" {
		t.Errorf("the result differs (-want +got):\n%s", diff)
	}
}

// scenario is a change to the release apps/web, with no cluster.
type scenario struct {
	// chart is app if it is nil. It has the version 1.0.0, and next 2.0.0.
	chart, next   files
	before, after given
	isNew, isGone bool
	want
}

func (s scenario) run(t *testing.T, r *Renderer) preview.Rendering {
	repository := newServer()
	if s.chart == nil {
		s.chart = app
	}
	if repository.publish("app", "1.0.0", s.chart); s.next != nil {
		repository.publish("app", "2.0.0", s.next)
		repository.publish("other", "1.0.0", s.next)
	}
	var before, after render.ReleaseInput
	if !s.isNew {
		before = s.before.side("web", repository.URL)
	}
	if !s.isGone {
		after = s.after.side("web", repository.URL)
	}
	got := r.Compare(t.Context(), before, after)
	s.check(t, got)
	return got
}

func newRenderer(t testing.TB, options render.Options) *Renderer {
	patient := limits
	patient.Time *= 10 // for the race detector on a busy machine
	r := newWithin(options, patient)
	t.Cleanup(r.Close)
	return r
}

func runAll(t *testing.T, scenarios map[string]scenario) { runAllWith(t, render.Options{}, scenarios) }

func runAllWith(t *testing.T, options render.Options, scenarios map[string]scenario) {
	t.Parallel()
	r := newRenderer(t, options)
	for name, s := range scenarios {
		t.Run(name, func(t *testing.T) { s.run(t, r) })
	}
}

func set(values string) given { return given{values: values} }
