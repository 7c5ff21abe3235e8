package helm

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/values-watcher/values-watcher/internal/command/render"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

const (
	installed = "added Deployment/web"
	unread    = "valuesFrom: [{kind: Secret, name: s}]\n"
	byOCIRef  = "chartRef: {kind: OCIRepository, name: app}\n"
)

func answering(code int) func(http.ResponseWriter, *http.Request) bool {
	return func(w http.ResponseWriter, _ *http.Request) bool { w.WriteHeader(code); return true }
}

func fromRepository(spec string) given {
	return given{sources: map[string]string{"HelmRepository": "spec: " + spec}}
}

func TestAChartThatFluxCannotGetIsInvalid(t *testing.T) {
	at := func(code int, more string) given {
		s := newUnstartedServer()
		s.intercept = answering(code)
		s.Start()
		return fromRepository("{url: " + s.URL + more + "}")
	}
	serving := func(archive []byte, more string) given {
		s := newServer()
		s.serve("/index.yaml", []byte("entries: {app: [{version: 1.0.0, urls: [app.tgz]}]}"))
		if archive != nil {
			s.serve("/app.tgz", archive)
		}
		return fromRepository("{url: " + s.URL + more + "}")
	}
	const private, mayLogIn = ", secretRef: {name: login}", "but Flux may log in where we cannot"
	gone, privateVersion := at(404, ""), serving(nil, private)
	privateVersion.spec = version("3.0.0")
	broken := app.with(files{"values.yaml": "a: ["})
	runAll(t, map[string]scenario{
		"a version":     {after: given{spec: version("3.0.0")}, want: want{invalid: "the HelmRepository apps/charts: it has no version 3.0.0 of the chart app"}},
		"a range":       {after: given{spec: version(">1")}, want: want{invalid: "it has no version"}},
		"a chart":       {after: given{spec: "chart: {spec: {chart: ap}}"}, want: want{invalid: "it has no chart ap"}},
		"a name":        {after: given{spec: "chart: {spec: {chart: App}}"}, want: want{invalid: "source-controller refuses the name App"}},
		"an index":      {after: gone, want: want{invalid: "index.yaml: the server answers 404"}},
		"an archive":    {after: serving(nil, ""), want: want{invalid: "the chart app: the server answers 404"}},
		"a web page":    {after: serving([]byte("<html>"), ""), want: want{invalid: "something else than an archive"}},
		"a broken one":  {next: broken, before: given{spec: version("1.0.0")}, want: want{invalid: "it cannot be loaded: cannot load values.yaml"}},
		"a new release": {isNew: true, after: given{spec: version("3.0.0")}, want: want{invalid: "no version 3.0.0"}},

		"values that were not read are no excuse":       {after: given{spec: unread + version("3.0.0")}, want: want{invalid: "no version 3.0.0"}},
		"nor are they for a values file":                {after: given{spec: unread + "chart: {spec: {valuesFiles: [no.yaml]}}"}, want: want{invalid: "no.yaml"}},
		"one absent version in the place of another":    {before: given{spec: version("3.0.0")}, after: given{spec: version("4.0.0")}, want: want{invalid: "no version 4.0.0"}},
		"one absent repository in the place of another": {before: gone, after: at(404, ""), want: want{invalid: "404"}},
		"the chart after an absent one is checked": {
			before: given{spec: version("3.0.0")}, after: set("ingress: null"), want: want{invalid: "templates/ingress.yaml", notChecked: "for want of the chart before the change"},
		},

		"the version was absent before": {before: given{spec: version("3.0.0")}, after: given{spec: version("3.0.0")}, want: want{notChecked: "before the change either"}},
		"the index was absent before":   {before: gone, after: gone, want: want{notChecked: "before the change either"}},
		"the chart was broken before":   {chart: broken, after: set("replicas: 2"), want: want{notChecked: "before the change either"}},
		"the server wants a login":      {after: at(401, ""), want: want{notChecked: "401"}},
		"the server forbids it":         {after: at(403, ""), want: want{notChecked: "403"}},
		"the server is down":            {after: at(503, ""), want: want{notChecked: "503"}},
		"a variable is not known":       {after: given{spec: version(values.Placeholder("VERSION"))}, want: want{notChecked: "depends on a variable"}},
		"the version is a variable":     {after: given{spec: version("${VERSION}")}, want: want{notChecked: "depends on a variable"}},

		"a private index may hide from us":      {after: at(404, private), want: want{notChecked: mayLogIn}},
		"so may one in a cloud":                 {after: at(404, ", provider: aws"), want: want{notChecked: mayLogIn}},
		"a private archive may be a login page": {after: serving([]byte("<html>"), private), want: want{notChecked: mayLogIn}},
		"a private index that shows the chart":  {after: privateVersion, want: want{invalid: "no version 3.0.0"}},
	})
}

func TestAVersionIsNotQuotedIfASecretWasSubstitutedIntoIt(t *testing.T) {
	t.Parallel()
	repository := newServer()
	repository.publish("app", "1.0.0", app)
	after := given{spec: version("canary9f3k")}.side("web", repository.URL)
	after.Values = after.Values.Knowing(values.Substitutions{values.Inline: {Texts: []source.Content{source.NewContent("canary9f3k")}}})
	want{invalid: "no version (withheld) of"}.check(t, newRenderer(t, render.Options{}).Compare(t.Context(), render.ReleaseInput{}, after))
}

func TestTheVersionIsChosenAsSourceControllerDoes(t *testing.T) {
	t.Parallel()
	r := newRenderer(t, render.Options{})
	for name, c := range map[string]struct {
		// listed has versions, each with any further fields of its entry after a comma.
		listed         []string
		wanted, chosen string
	}{
		"zeros in front":           {[]string{"2024.12.1", "2025.01.1"}, ">=2024", "2025.01.1"},
		"a v in front":             {[]string{"1.0.0", "v1.1.0"}, "1.x", "v1.1.0"},
		"no prerelease":            {[]string{"1.0.0", "1.1.0-rc.1"}, "*", "1.0.0"},
		"two parts in a range":     {[]string{"1.0.0", "1.1"}, "*", "1.0.0"},
		"two parts, spelt out":     {[]string{"1.1.5", "1.1"}, "1.1", "1.1"},
		"the last of equal builds": {[]string{"1.0.0+a, created: '2025-01-01T00:00:00Z'", "1.0.0+b, created: '2025-02-01T00:00:00Z'"}, "*", "1.0.0+b"},
		"no invalid entry":         {[]string{"1.0.0", "1.1.0, type: odd"}, "*", "1.0.0"},
	} {
		t.Run(name, func(t *testing.T) {
			repository, index := newServer(), "entries:\n  app:\n"
			for i, entry := range c.listed {
				v, more, _ := strings.Cut(entry, ",")
				repository.serve(fmt.Sprint("/", i), pack("app", "'"+v+"'", app))
				index += fmt.Sprintf("  - {version: '%s', urls: ['%d'], %s}\n", v, i, more)
			}
			repository.serve("/index.yaml", []byte(index))
			if got := r.Compare(t.Context(), render.ReleaseInput{}, given{spec: version(c.wanted)}.side("web", repository.URL)); got.ChartAfter.Version != c.chosen {
				t.Errorf("want %s, got %+v", c.chosen, got)
			}
		})
	}
}

func TestARepositoryIsAskedAsSourceControllerAsksIt(t *testing.T) {
	serving := func(address string, gate func(http.ResponseWriter, *http.Request) bool) given {
		s := newUnstartedServer()
		s.intercept = gate
		s.Start()
		s.serve("/sub/index.yaml", toJSON("entries: {app: [{version: 1.0.0, urls: ['"+address+"']}]}"))
		s.serve("/sub/app.tgz", pack("app", "1.0.0", app))
		return fromRepository("{url: '" + s.URL + "/sub?token=a'}")
	}
	runAll(t, map[string]scenario{
		"with the query of its URL": {isNew: true, want: want{objects: installed}, after: serving("app.tgz", func(w http.ResponseWriter, r *http.Request) bool {
			return r.URL.RawQuery != "token=a" && answering(403)(w, r)
		})},
		"an archive whose gzip is called its encoding": {isNew: true, want: want{objects: installed}, after: serving("app.tgz", func(w http.ResponseWriter, r *http.Request) bool {
			if strings.HasSuffix(r.URL.Path, ".tgz") {
				w.Header().Set("Content-Encoding", "gzip")
			}
			return false
		})},
		"an index that points to a registry": {isNew: true, after: serving("oci://127.0.0.1:1/app:1.0.0", nil), want: want{invalid: "its index points to oci://"}},
	})
}

func TestARegistryIsAskedAsSourceControllerAsksIt(t *testing.T) {
	registry, empty := newServer(), newServer()
	for tag, v := range map[string]string{"1.0.0": "1.0.0", "v1.1.0": "1.1.0", "1.2.0_b": "1.2.0+c", "2.0.0": "1.9.0", "1.9": "1.9.1", "latest": "1.9.0", "2025.01.1": "2025.01.1"} {
		registry.push(tag, pack("app", v, withData(`{{ fail .Chart.Version }}`)))
	}
	pinned := registry.push("3.0.0", pack("app", "2.9.0", withData(`{{ fail .Chart.Version }}`)))
	registry.serve("/v2/app/manifests/"+pinned.String(), registry.bodies["/v2/app/manifests/3.0.0"])
	registry.serve("/v2/app/tags/list", toJSON("tags: [1.0.0, v1.1.0, 1.2.0_b, 2.0.0, '1.9', latest, 2025.01.1]"))
	address := func(s *server) string { return "insecure: true, url: " + strings.Replace(s.URL, "http", "oci", 1) }
	artifact := func(s *server, more string, w want) scenario {
		return scenario{isNew: true, want: w, after: given{spec: byOCIRef, sources: map[string]string{"OCIRepository": "spec: {" + address(s) + "/app, " + more + "}"}}}
	}
	chart := func(v string, w want) scenario {
		after := fromRepository("{type: oci, " + address(registry) + "}")
		after.spec = version(v)
		return scenario{isNew: true, after: after, want: w}
	}
	const helmLayer = "layerSelector: {mediaType: application/vnd.cncf.helm.chart.content.v1.tar+gzip}, "
	mismatch := artifact(registry, "ref: {tag: 2.0.0}", want{}).after
	partial := mismatch
	partial.spec += unread
	runAll(t, map[string]scenario{
		"a tag that differs from the version": {isNew: true, after: partial, want: want{invalid: "refuses the tag 2.0.0, since the chart in it has the version 1.9.0"}},
		"one that differed before":            {before: mismatch, after: mismatch, want: want{notChecked: "before the change either"}},
		"one that a range chooses":            artifact(registry, "ref: {semver: 2.x}", want{invalid: "refuses the tag 2.0.0"}),
		"a tag of two parts":                  artifact(registry, "ref: {tag: '1.9'}", want{invalid: "refuses the tag 1.9"}),
		"a tag with a v":                      artifact(registry, "ref: {tag: v1.1.0}", want{invalid: "fails: 1.1.0+"}),
		"a tag of another build":              artifact(registry, "ref: {tag: 1.2.0_b}", want{invalid: "fails: 1.2.0+"}),
		"a tag that is no version":            artifact(registry, "", want{invalid: "fails: 1.9.0+"}),
		"a digest goes before its tag":        artifact(registry, "ref: {tag: 3.0.0, digest: '"+pinned.String()+"'}", want{invalid: "fails: 2.9.0+"}),
		"a loose version in a range":          artifact(registry, "ref: {semver: '>2000'}", want{invalid: "fails: 2025.1.1+"}),
		"an underscore in a range":            artifact(registry, "ref: {semver: 1.x}", want{invalid: "fails: 1.1.0+"}),
		"an underscore of Helm's in a range":  artifact(registry, helmLayer+"ref: {semver: 1.x}", want{invalid: "fails: 1.2.0+"}),
		"an absent digest":                    artifact(registry, "ref: {digest: 'sha256:"+strings.Repeat("0", 64)+"'}", want{invalid: "has no version"}),
		"an absent range":                     artifact(registry, "ref: {semver: 7.x}", want{invalid: "has no version 7.x"}),
		"an absent repository":                artifact(empty, "ref: {semver: 1.x}", want{invalid: "no such repository"}),
		"an absent layer":                     artifact(registry, "layerSelector: {mediaType: other}", want{invalid: "has no layer"}),
		"a private repository may hide":       artifact(empty, "secretRef: {name: login}", want{notChecked: "Flux may log in"}),
		"a private one that shows its tags":   artifact(registry, "secretRef: {name: login}, ref: {tag: 7.0.0}", want{invalid: "has no version 7.0.0"}),

		"a HelmRepository does not compare the tag":  chart("2.0.0", want{invalid: "fails: 1.9.0"}),
		"it takes a whole version for the tag":       chart("1.1.0", want{invalid: "has no version 1.1.0"}),
		"it sees only strict versions in a range":    chart("<1.2", want{invalid: "fails: 1.0.0"}),
		"it spells a plus as an underscore in a tag": chart("1.2.0+b", want{invalid: "fails: 1.2.0+c"}),
	})
}

func TestBothChartsAreDescribedThoughTheRenderingFails(t *testing.T) {
	t.Parallel()
	r := newRenderer(t, render.Options{})
	with := func(valuesFiles string) given {
		return given{spec: "chart: {spec: {valuesFiles: [" + valuesFiles + "]}}"}
	}
	chart := app.with(files{"same.yaml": "replicas: 1", "big.yaml": "replicas: 9"})
	for name, c := range map[string]struct {
		scenario
		before, after string
		sameFiles     bool
	}{
		"a new version fails":  {scenario{next: withData("{{ fail `no` }}"), before: given{spec: version("1.0.0")}, want: want{invalid: "no"}}, "app 1.0.0", "app 2.0.0", false},
		"a version is absent":  {scenario{after: given{spec: version("3.0.0")}, want: want{invalid: "3.0.0"}}, "app 1.0.0", " ", false},
		"the same valuesFiles": {scenario{chart: chart, before: with("values.yaml"), after: with("values.yaml")}, "app 1.0.0+1", "app 1.0.0+1", true},
		"a further one":        {scenario{chart: chart, before: with("values.yaml"), after: with("values.yaml, same.yaml")}, "app 1.0.0+1", "app 1.0.0+2", true},
		"one that matters":     {scenario{chart: chart, after: with("values.yaml, big.yaml"), want: want{objects: moreReplicas}}, "app 1.0.0", "app 1.0.0+1", false},
	} {
		t.Run(name, func(t *testing.T) {
			got := c.run(t, r)
			before, after := got.ChartBefore, got.ChartAfter
			if before.Name+" "+before.Version != c.before || after.Name+" "+after.Version != c.after || (before.Digest == after.Digest) != c.sameFiles {
				t.Errorf("the charts are %+v and %+v", before, after)
			}
		})
	}
}
