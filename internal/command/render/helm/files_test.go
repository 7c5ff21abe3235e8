package helm

import (
	"fmt"
	"io/fs"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/values-watcher/values-watcher/internal/command/render"
)

const inGit = "chart: {spec: {chart: ./charts/app, sourceRef: {kind: GitRepository, name: self}}}"

// in returns the files with a folder before each name.
func (f files) in(folder string) files {
	moved := files{}
	for name, content := range f {
		moved[folder+name] = content
	}
	return moved
}

func (f files) tree() fs.FS {
	tree := fstest.MapFS{}
	for name, content := range f {
		tree[name] = &fstest.MapFile{Data: []byte(content)}
	}
	return &tree // a map is not comparable
}

// local returns a repository with app in charts/app, which has some dependencies.
func local(dependencies string) files {
	return app.with(files{"Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.0, dependencies: [" + dependencies + "]}"}).in("charts/app/")
}

func TestAChartInTheRepositoryIsBuiltAsSourceControllerBuildsIt(t *testing.T) {
	sub := files{"templates/map.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: '{{ .Chart.Name }}-{{ .Chart.Version }}'}}"}
	folder := sub.with(files{"Chart.yaml": "{apiVersion: v2, name: sub, version: 1.0.0}"})
	repository := newServer()
	repository.publish("sub", "1.0.0", sub)
	repository.publish("sub", "1.1.0", sub)
	remote := func(version string) string {
		return "{name: sub, version: '" + version + "', repository: '" + repository.URL + "'}"
	}
	const nearby, unreachable = "{name: sub, version: 1.x, repository: 'file://../sub'}", "{name: sub, version: 1.x, repository: 'http://127.0.0.1:1'}"
	change := func(spec string, after files, w want) scenario {
		return scenario{before: given{spec: inGit, tree: local("").tree()}, after: given{spec: strings.Replace(inGit, "./charts/app", spec, 1), tree: after.tree()}, want: w}
	}
	edit := func(after files, w want) scenario { return change("charts/app", after, w) }
	added := func(name string) want { return want{objects: "added ConfigMap/" + name} }
	broken := files{"charts/app/templates/old/x.yaml": "{{"}
	runAll(t, map[string]scenario{
		"an edited template":       edit(local("").with(withData("x").in("charts/app/")), added("more")),
		"a broken template":        edit(local("").with(broken), want{invalid: "templates/old/x.yaml"}),
		"one that is ignored":      edit(local("").with(broken).with(files{"charts/app/.helmignore": "old/"}), want{}),
		"a hidden one":             edit(local("").with(files{"charts/app/templates/.x.swp": "{{"}), want{}),
		"a malformed .helmignore":  edit(local("").with(files{"charts/app/.helmignore": "**/a"}), want{invalid: ".helmignore in charts/app is malformed"}),
		"a malformed Chart.yaml":   edit(local("").with(files{"charts/app/Chart.yaml": "name: app"}), want{invalid: "it cannot be loaded"}),
		"a file that is too large": edit(local("").with(files{"charts/app/large": strings.Repeat("x", 6<<20)}), want{notChecked: "larger than 5 MiB"}),
		"an absent folder":         change("charts/ap", local(""), want{invalid: "the GitRepository apps/self: it has no chart at charts/ap"}),
		"a folder with no chart":   change("charts", local(""), want{invalid: "it has no Chart.yaml in charts"}),
		"a path with a slash":      change("/charts/app", local(""), want{invalid: "starts with a slash"}),
		"a chart at the top":       change("./", app.with(files{"Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.0}"}), want{}),
		"a package":                change("app.tgz", files{"app.tgz": string(pack("app", "1.0.0", withData("x")))}, added("more")),

		"valuesFiles from the top": change("charts/app, valuesFiles: [charts/app/values.yaml, ./big.yaml]", local("").with(files{"big.yaml": "replicas: 9"}), want{objects: moreReplicas}),
		"not from the chart":       change("charts/app, valuesFiles: [values.yaml]", local(""), want{invalid: "valuesFiles names values.yaml"}),
		"an absent one, excused":   change("charts/app, valuesFiles: [charts/app/values.yaml, no.yaml], ignoreMissingValuesFiles: true", local(""), want{}),

		"a vendored folder":      edit(local(unreachable).with(folder.in("charts/app/charts/sub/")), added("sub-1.0.0")),
		"a vendored package":     edit(local(unreachable+", {name: sub, alias: b, version: 1.x, repository: 'file://../sub'}").with(folder.in("charts/sub/")).with(files{"charts/app/charts/x.tgz": string(pack("sub", "1.0.0", sub))}), want{objects: "added ConfigMap/b-1.0.0, added ConfigMap/sub-1.0.0"}),
		"a folder nearby":        edit(local(nearby).with(folder.in("charts/sub/")), added("sub-1.0.0")),
		"an absent one":          edit(local(nearby), want{invalid: "the chart's dependency sub: it has no chart at charts/sub"}),
		"one of another version": edit(local(strings.Replace(nearby, "1.x", "2.x", 1)).with(folder.in("charts/sub/")), want{invalid: "needs the version 2.x of its dependency sub"}),
		"one outside the source": edit(local(strings.Replace(nearby, "../sub", "../../../../etc", 1)), want{invalid: "it has no chart at etc"}),
		"a remote one":           edit(local(remote("1.x")), added("sub-1.1.0")),
		"a locked one":           edit(local(remote("1.x")).with(files{"charts/app/Chart.lock": "dependencies: [" + remote("1.0.0") + "]"}), added("sub-1.0.0")),
		"an absent version":      edit(local(remote("2.x")), want{invalid: "it has no version 2.x of the chart sub"}),
		"a server that is down":  edit(local(unreachable), want{notChecked: "the chart's dependency sub: index.yaml"}),
		"a repository's alias":   edit(local("{name: sub, version: 1.x, repository: '@stable'}"), want{invalid: "no alias"}),
	})
}

func TestEveryWayToASourceLeadsToItsFiles(t *testing.T) {
	const external = "chartRef: {kind: ExternalArtifact, name: app}"
	root := app.with(files{"Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.0}"})
	helmChart := map[string]string{"HelmChart": "spec: {chart: charts/app, sourceRef: {kind: Bucket, name: b}}"}
	runAll(t, map[string]scenario{
		"a HelmChart":                 {isNew: true, after: given{spec: "chartRef: {kind: HelmChart, name: app}", sources: helmChart, tree: local("").tree()}, want: want{objects: installed}},
		"an artifact":                 {isNew: true, after: given{spec: external, tree: root.tree()}, want: want{objects: installed}},
		"an artifact with a folder":   {isNew: true, after: given{spec: external, tree: root.in("app/").tree()}, want: want{objects: installed}},
		"an artifact that is empty":   {isNew: true, after: given{spec: external, tree: files{}.tree()}, want: want{invalid: "it has no files"}},
		"a HelmRepository never does": {isNew: true, after: given{tree: files{}.tree()}, want: want{objects: installed}},
	})
}

func TestTheVersionOfAChartInTheRepositoryChangesOnlyWhereFluxAppendsARevision(t *testing.T) {
	t.Parallel()
	r := newRenderer(t, render.Options{})
	edited := local("").with(files{"charts/app/README.md": "new"})
	for strategy, changes := range map[string]bool{"ChartVersion": false, "Revision": true} {
		spec := strings.Replace(inGit, "sourceRef", "reconcileStrategy: "+strategy+", sourceRef", 1)
		got := scenario{before: given{spec: spec, tree: local("").tree()}, after: given{spec: spec, tree: edited.tree()}}.run(t, r)
		if (got.ChartBefore.Version != got.ChartAfter.Version) != changes || got.ChartBefore.Digest == got.ChartAfter.Digest {
			t.Errorf("with %s, the charts are %+v and %+v", strategy, got.ChartBefore, got.ChartAfter)
		}
	}
}

func TestAChartInTheRepositoryIsTheSameAsThePackageThatFluxHasMadeOfIt(t *testing.T) {
	c, chart := newCluster(t), withData("{{ .Chart.Version }}")
	const spec = "spec: {chart: ./charts/app, reconcileStrategy: Revision, sourceRef: {kind: GitRepository, name: self}}"
	c.fetched("helmcharts/apps-web", spec+"\n", "1.0.0+0123456789ab", pack("app", "1.0.0+0123456789ab", chart))
	before, after := given{spec: "chart: {" + spec + "}"}, given{spec: "chart: {" + spec + "}", tree: local("").with(chart.in("charts/app/")).tree()}
	got := c.renderer().Compare(t.Context(), before.side("web", ""), after.side("web", ""))
	if (want{}).check(t, got); got.ChartBefore != got.ChartAfter {
		t.Errorf("the charts are %+v and %+v", got.ChartBefore, got.ChartAfter)
	}
}

// watched counts how often files are opened.
type watched struct {
	files         fs.FS
	chart, others atomic.Int64
}

func (w *watched) Open(name string) (fs.File, error) {
	if strings.HasPrefix(name, "charts/app") {
		w.chart.Add(1)
	} else {
		w.others.Add(1)
	}
	return w.files.Open(name)
}

func TestAChartThatReleasesShareIsReadOnceAndAlone(t *testing.T) {
	t.Parallel()
	r, tree := newRenderer(t, render.Options{}), &watched{files: local("").with(files{"other/file": "x"}).tree()}
	var opened []int64
	for i := range 2 {
		name := fmt.Sprint("web-", i)
		want{objects: "added Deployment/" + name}.check(t, r.Compare(t.Context(), render.ReleaseInput{}, given{spec: inGit, tree: tree}.side(name, "")))
		opened = append(opened, tree.chart.Load())
	}
	if opened[0] != opened[1] || tree.others.Load() > 0 {
		t.Errorf("the chart's files were opened %v times, and others %d times", opened, tree.others.Load())
	}
}
