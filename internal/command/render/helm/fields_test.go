package helm

import (
	"fmt"
	"testing"
)

// entries returns app with a further ConfigMap, whose entries are a template in YAML's flow style.
func entries(template string) files {
	return app.with(files{"templates/more.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: more}, data: { " + template + " }}"})
}

// pods returns a chart of one workload, whose pods' spec and annotations are values, and of a ConfigMap and a Secret.
func pods(kind, annotations string) files {
	return files{"values.yaml": "{a: one, b: one, replicas: 1}", "templates/all.yaml": `
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {a: {{ .Values.a }}, b: {{ .Values.b }}}}
---
{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {c: "{{ .Values.c }}"}}
---
apiVersion: apps/v1
kind: ` + kind + `
metadata: {name: web}
spec:
  replicas: {{ .Values.replicas }}
  template:
    metadata: {annotations: { ` + annotations + ` }}
    spec: {{ toJson .Values.pod }}`}
}

func TestWhatChangesInsideAnObjectIsListed(t *testing.T) {
	pod := func(container string) given {
		return set("pod: {containers: [{name: a, image: a, " + container + "}]}")
	}
	web := pods("Deployment", "")
	labelled := files{"templates/a.yaml": `{apiVersion: v1, kind: ConfigMap, data: {chart: v{{ .Chart.Version }}},
  metadata: {name: a, labels: {helm.sh/chart: app-{{ .Chart.Version }}, version: v{{ .Chart.Version }}}}}`}
	runAll(t, map[string]scenario{
		"a number keeps its type": {after: set("replicas: 2"), want: want{objects: moreReplicas, fields: "spec.replicas 1 > 2"}},
		"a map is filled":         {after: set("resources: {limits: {cpu: 1}}"), want: want{objects: restarts, fields: "containers[0].resources.limits.cpu - > 1"}},
		"a null is no field":      {chart: web, before: pod("args: null"), after: pod("args: [a], tty: null"), want: want{objects: restarts, fields: "containers[0].args[0] - > a"}},
		"an item is put first": {
			chart: web, before: pod("env: [{name: A, value: a}, {name: B, value: b}]"), after: pod("env: [{name: C, value: c}, {name: A, value: a}, {name: B, value: d}]"),
			want: want{objects: restarts, fields: "containers[0].env[0] - > map[name:C value:c], containers[0].env[2].value b > d"},
		},
		"a file ends in its line break": {
			chart: withData("{{ .Values.text }}\n"), before: set("text: a"), after: set("text: b"), want: want{objects: "changed ConfigMap/more", fields: "data.entry a\n > b\n"},
		},
		"the chart's labels are told apart": {
			chart: labelled, next: labelled, before: given{spec: version("1.0.0")}, after: given{spec: version("2.0.0")},
			want: want{objects: "changed ConfigMap/a", fields: `data.chart v1.0.0 > v2.0.0, metadata.labels.helm\.sh/chart app-1.0.0 > app-2.0.0 label, metadata.labels.version v1.0.0 > v2.0.0`},
		},
	})
}

func TestEachImageThatChangesIsListed(t *testing.T) {
	pod := func(containers string) given { return set("pod: {containers: [" + containers + "]}") }
	web, two := pods("Deployment", ""), pod("{name: a, image: 'a:1'}, {name: b, image: 'host:5000/b:1'}")
	change := func(containers, images string) scenario {
		return scenario{chart: web, before: two, after: pod(containers), want: want{objects: restarts, images: images}}
	}
	runAll(t, map[string]scenario{
		"another repository":     change("{name: a, image: 'c:1'}, {name: b, image: 'host:5000/b:1'}", "a:1 > c:1"),
		"a container is put in":  change("{name: c, image: 'c:1'}, {name: a, image: 'a:1'}, {name: b, image: 'host:5000/b:2'}", "host:5000/b:1 > host:5000/b:2, - > c:1"),
		"a container is renamed": change("{name: a, image: 'a:1'}, {name: c, image: 'host:5000/b@sha256:0'}", "host:5000/b:1 > host:5000/b@sha256:0"),
		"one goes, one repeats":  change("{name: a, image: 'a:1'}, {name: c, image: 'a:1'}", "host:5000/b:1 > -"),
		"a new release":          {isNew: true, want: want{objects: installed, images: "- > nginx:1.0"}},
		"in a custom resource":   {chart: things("free: {image: '{{ .Values.image.tag }}'}"), after: set("image: {tag: '2'}"), want: want{objects: restarts + ", changed Thing/a", images: "nginx:1.0 > nginx:2, 1.0 > 2"}},
	})
}

func TestAChangeThatNoRunningPodReadsGetsAWarning(t *testing.T) {
	const (
		fromAll = "envFrom: [{configMapRef: {name: settings}}]"
		warned  = "ConfigMap/settings changes, but the pods of %s/web read it only when they start"
	)
	change := func(chart files, container, edit string, w want) scenario {
		pod := "pod: {volumes: [{name: v, configMap: {name: settings}}], containers: [{name: a, image: a, " + container + "}]}\n"
		return scenario{chart: chart, before: set(pod), after: set(pod + edit), want: w}
	}
	web, quiet := pods("Deployment", ""), want{objects: "changed ConfigMap/settings"}
	loud := want{objects: quiet.objects, warnings: fmt.Sprintf(warned, "Deployment")}
	runAll(t, map[string]scenario{
		"its environment":        change(web, fromAll, "a: two", loud),
		"a file with subPath":    change(web, "volumeMounts: [{name: v, mountPath: /a, subPath: a}]", "a: two", loud),
		"a StatefulSet":          change(pods("StatefulSet", ""), fromAll, "a: two", want{objects: quiet.objects, warnings: fmt.Sprintf(warned, "StatefulSet")}),
		"a key of a Secret":      change(web, "env: [{name: C, valueFrom: {secretKeyRef: {name: login, key: c}}}]", "c: two", want{objects: "changed Secret/login", warnings: "Secret/login changes"}),
		"another key":            change(web, "env: [{name: B, valueFrom: {configMapKeyRef: {name: settings, key: b}}}]", "a: two", quiet),
		"a folder is kept fresh": change(web, "volumeMounts: [{name: v, mountPath: /a}]", "a: two", quiet),
		"a checksum":             change(pods("Deployment", "sum: {{ .Values.a }}"), fromAll, "a: two", want{objects: quiet.objects + ", " + restarts}),
		"each upgrade restarts":  change(pods("Deployment", "roll: {{ randAlpha 5 }}"), fromAll, "a: two", quiet),
		"Reloader restarts":      change(pods("Deployment", "reloader.stakater.com/auto: 'true'"), fromAll, "a: two", quiet),
		"it is scaled to zero":   change(web, fromAll, "a: two\nreplicas: 0", want{objects: quiet.objects + ", " + moreReplicas}),
	})
}
