package repository_test

import (
	"strings"
	"testing"
)

func TestANewChartIsSeenByAnyWay(t *testing.T) {
	via := func(chart, sources string) files { return files{"apps/api.yaml": release("api", chart) + sources} }
	oci := func(url, tag string) files {
		return via("chartRef: {kind: OCIRepository, name: app}", source("OCIRepository", "apps/app", "url: 'oci://"+url+"', ref: {tag: "+tag+"}"))
	}
	inGit := func(tag string) files {
		return via("chart: {spec: {chart: app, sourceRef: {kind: GitRepository, name: app}}}", source("GitRepository", "apps/app", "url: 'https://git.test/app', ref: {tag: "+tag+"}"))
	}
	helmChart := func(version string) files {
		return via("chartRef: {kind: HelmChart, name: app}", source("HelmChart", "apps/app", "chart: app, version: "+version+", sourceRef: {kind: HelmRepository, name: charts}"))
	}
	tell(t, map[string]story{
		"a tag":              {before: oci("a.test/app", "1.0.0"), after: oci("a.test/app", "2.0.0"), effects: "api upgrade", says: "from 1.0.0 to 2.0.0"},
		"a mirror":           {before: oci("a.test/app", "1.0.0"), after: oci("b.test/mirror-app", "1.0.0"), effects: "api unknown", lacks: "so Flux uninstalls", verdict: failsStrict},
		"a tag in Git":       {before: inGit("v1"), after: inGit("v2"), effects: "api unknown", verdict: failsStrict},
		"a HelmChart":        {before: helmChart("1.0.0"), after: helmChart("2.0.0"), effects: "api upgrade", says: "from 1.0.0 to 2.0.0"},
		"a repository's URL": {after: files{"apps/charts.yaml": source("HelmRepository", "apps/charts", "url: 'https://other.test'")}, effects: "api unknown, web unknown", verdict: failsStrict},
		"its interval":       {after: files{"apps/charts.yaml": strings.Replace(fleet["apps/charts.yaml"], "1h", "2h", 1)}, effects: "api none, web none"},
		"its credentials":    {after: files{"apps/charts.yaml": source("HelmRepository", "apps/charts", "url: 'https://charts.test', secretRef: {name: x}")}, effects: "api unknown, web unknown", says: "secretRef", verdict: failsStrict},
		"a misspelt source":  {after: files{"apps/api.yaml": strings.Replace(fleet["apps/api.yaml"], "name: charts", "name: chrats", 1)}, effects: "api unknown", says: "chrats exists", verdict: failsStrict},
		"the same target":    {before: via("releaseName: api", ""), after: via("releaseName: api, targetNamespace: apps", ""), effects: "api none"},
		"another name":       {before: via("", ""), after: via("targetNamespace: apps", ""), effects: "api upgrade", says: "Flux uninstalls it"},
	})
}

// ownChart is a chart of the repository, with a library beside it.
var ownChart = files{
	"charts/app/Chart.yaml":          chartYAML("app", "1.0.0"),
	"charts/app/templates/cm.yaml":   `{apiVersion: v1, kind: ConfigMap, metadata: {name: out}, data: {a: "{{ .Values.a }}{{ include "lib.x" . }}"}}`,
	"charts/lib/Chart.yaml":          "{apiVersion: v2, name: lib, version: 1.0.0, type: library}",
	"charts/lib/templates/_help.tpl": `{{ define "lib.x" }}x{{ end }}`,
	"apps/web/web.yaml":              ownRelease("web", ""),
}

func chartYAML(name, version string) string {
	return "{apiVersion: v2, name: " + name + ", version: " + version + ", dependencies: [{name: lib, version: 1.0.0, repository: 'file://../lib'}]}"
}

func ownRelease(name, chartSpec string) string {
	return release(name, fromCfg+", chart: {spec: {chart: ./charts/app, sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}, "+chartSpec+"}}")
}

func TestAChartInTheRepositoryIsRendered(t *testing.T) {
	next := files{"charts/app/Chart.yaml": chartYAML("app", "1.1.0")}
	broken := files{"charts/app/templates/cm.yaml": "{{ .Values.none.x }}"}
	library := files{"charts/lib/templates/_help.tpl": `{{ define "lib.x" }}z{{ end }}`}
	old := files{
		"charts/app/Chart.yaml":        "{apiVersion: v1, name: app, version: 1.0.0}",
		"charts/app/requirements.yaml": "dependencies: [{name: lib, version: 1.0.0, repository: 'file://../lib'}]",
	}
	claim := func(annotations string) files {
		return files{"charts/app/templates/claim.yaml": "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: '{{ .Release.Name }}', annotations: {" + annotations + "}}}"}
	}
	stories := map[string]story{
		"an edit of values":      {after: editCfg, effects: "web upgrade", says: "ConfigMap/out changed"},
		"an edit elsewhere":      {before: broken, after: files{"README.md": "x"}},
		"a new version":          {after: next.with(library), effects: "web upgrade", says: "from 1.0.0 to 1.1.0"},
		"a broken template":      {after: next.with(broken), effects: "web invalid", verdict: failsCheck},
		"the same version":       {after: library, effects: "web none", says: "only with a new version"},
		"an old chart's library": {before: old, after: library, effects: "web none", says: "only with a new version"},
		"broken with no version": {after: broken, effects: "web invalid", verdict: failsCheck},
		"each commit":            {before: files{"apps/web/web.yaml": ownRelease("web", "reconcileStrategy: Revision")}, after: files{"README.md": "x"}, effects: "web upgrade", says: "each commit"},
		"another name":           {after: files{"charts/app/Chart.yaml": chartYAML("other", "1.0.0")}, effects: "web upgrade", says: "so Flux uninstalls"},
		"a removed chart":        {after: files{"charts/app": gone}, effects: "web missing", verdict: failsCheck},
		"a newer Kubernetes":     {after: files{"charts/app/Chart.yaml": strings.Replace(next["charts/app/Chart.yaml"], "{", "{kubeVersion: '>=1.99', ", 1)}, effects: "web invalid", verdict: failsCheck},
		"a pruned claim":         {before: claim(""), after: files{"apps/web/web.yaml": gone}, effects: "web uninstall", says: "PersistentVolumeClaim/web removed", verdict: failsCheck},
		"a renamed release":      {before: claim(""), after: files{"apps/web/web.yaml": ownRelease("www", "")}, effects: "web uninstall, www upgrade", verdict: failsCheck},
		"a claim that is kept":   {before: claim("helm.sh/resource-policy: keep"), after: files{"apps/web/web.yaml": gone}, effects: "web uninstall"},
	}
	for name, s := range stories {
		s.before, s.render = ownChart.with(s.before), true
		stories[name] = s
	}
	tell(t, stories)
}
