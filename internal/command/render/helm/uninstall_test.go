package helm

import (
	"testing"

	"github.com/values-watcher/values-watcher/internal/command/render"
)

const (
	removed          = "removed Deployment/web"
	removedWithClaim = removed + ", removed PersistentVolumeClaim/data"
)

func TestThePrunedReleasesObjectsAreListedAsRemoved(t *testing.T) {
	object := func(metadata string) files {
		return app.with(files{"templates/more.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {" + metadata + "}}"})
	}
	scenarios := map[string]scenario{
		"a claim":                  {before: set("persistence: {enabled: true}"), want: want{objects: removedWithClaim}},
		"a claim that Helm keeps":  {before: set("persistence: {enabled: true, keep: true}"), want: want{objects: removed}},
		"a policy spelt otherwise": {chart: object("name: a, annotations: {helm.sh/resource-policy: ' Keep'}"), want: want{objects: removed}},
		"a hook":                   {chart: object("generateName: a, annotations: {helm.sh/hook: pre-install}"), want: want{objects: removed}},
		"a name made of a Secret": {
			chart: object("name: '{{ .Values.password }}'"), before: given{secret: "password: canary"}, want: want{objects: "removed ConfigMap/" + withheldName + ", " + removed},
		},
		"an error made of a Secret": {chart: withData("{{ fail .Values.password }}"), before: given{secret: "password: canary"}, want: want{notChecked: "fails: redacted"}},
		"values that were not read": {before: given{spec: unread}, want: want{objects: removed, notChecked: "whether further objects are removed"}},
		"a chart that is gone":      {before: given{spec: version("0.9.0")}, want: want{notChecked: "apps/web, the objects that are removed: the HelmRepository"}},
		"it was never installed":    {before: given{status: "conditions: [{type: Ready, status: 'False'}]"}},
	}
	for name, s := range scenarios {
		s.isGone = true
		scenarios[name] = s
	}
	runAll(t, scenarios)
}

func TestHelmsStorageServesForAPrunedReleaseThatCannotBeRendered(t *testing.T) {
	c := newCluster(t)
	const deployed = "history: [{version: 1, status: deployed}]"
	expect := func(before given, w want) {
		t.Helper()
		before.status = deployed
		w.check(t, c.renderer().Compare(t.Context(), before.side("web", ""), render.ReleaseInput{}))
	}
	expect(given{}, want{notChecked: "the objects that are removed"})
	c.revision(1, `manifest: "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}}\n---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}}"`)
	expect(given{}, want{objects: removedWithClaim})
	expect(given{secret: "password: canary"}, want{objects: "removed Deployment/" + withheldName + ", removed PersistentVolumeClaim/" + withheldName})
	c.fetched("helmcharts/apps-web", chartOfApp, "1.0.0", pack("app", "1.0.0", app))
	expect(set("ingress: null"), want{objects: removedWithClaim})
	expect(given{spec: unread}, want{objects: removed + ", removed PersistentVolumeClaim/" + withheldName})
}
