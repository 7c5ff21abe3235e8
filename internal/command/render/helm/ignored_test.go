package helm

import "testing"

// parent has a subchart under an alias, which is switched off.
var parent = app.with(files{
	"Chart.yaml":            "{apiVersion: v2, name: app, version: 1.0.0, dependencies: [{name: db, version: 1.0.0, alias: store, condition: store.enabled}]}",
	"values.yaml":           app["values.yaml"] + "\nstore: {enabled: false}",
	"charts/db/Chart.yaml":  "{apiVersion: v2, name: db, version: 1.0.0}",
	"charts/db/values.yaml": "auth: {user: a}",
	"charts/db/templates/a.yaml": `{apiVersion: v1, kind: ConfigMap, metadata: {name: db},
  data: {user: "{{ .Values.auth.user }}", zone: "{{ .Values.global.zone }}"}}`,
})

func TestAKeyThatTheChartNeverReadsIsIgnored(t *testing.T) {
	helper := withData(`{{ include "probe" .Values.probe }}{{ define "probe" }}{{ .period }}{{ end }}`)
	runAll(t, map[string]scenario{
		"swapped letters":           {after: set("image: {tga: '2'}"), want: want{ignored: "image.tga for image.tag"}},
		"a path written as one key": {after: set("image.tag: '2'"), want: want{ignored: `image\.tag for image.tag`}},
		"a misspelt parent":         {after: set("imgae: {tag: '2'}"), want: want{ignored: "imgae.tag for image.tag"}},
		"the wrong case":            {after: set("Replicas: 2"), want: want{ignored: "Replicas for replicas"}},
		"a key one level too high":  {after: set("tag: '2'"), want: want{ignored: "tag for image.tag"}},
		"a key one level too deep":  {after: set("image: {replicas: 2}"), want: want{ignored: "image.replicas for replicas"}},
		"too high, where a helper reads such a key of another node": {
			chart: withData(`{{ include "x" .Values.image }}{{ include "y" .Values }}{{ define "x" }}{{ .tag }}{{ end }}{{ define "y" }}{{ end }}`), after: set("tag: '2'"), want: want{ignored: "tag for image.tag"},
		},
		"a key that two maps have": {
			chart: withData("{{ .Values.cache.tag }}").with(files{"values.yaml": app["values.yaml"] + "\ncache: {tag: a}"}), after: set("tag: '2'"), want: want{ignored: "tag for image.tag"},
		},
		"a map one level too high":    {after: set("annotations: {a: b}"), want: want{ignored: "annotations.a for ingress.annotations.a"}},
		"a key like no other":         {after: set("nonsense: true"), want: want{ignored: "nonsense"}},
		"a default that nobody reads": {after: set("unused: 2"), want: want{ignored: "unused"}},
		"the switch of a feature":     {after: set("ingress: {enabeld: true}"), want: want{ignored: "ingress.enabeld for ingress.enabled"}},
		"in a list":                   {after: set("ingress: {hosts: [{hots: a}]}"), want: want{ignored: "ingress.hosts[0].hots for ingress.hosts[0].host"}},
		"beside a key that works":     {after: set("image: {tag: '2', pullPolcy: Always}"), want: want{objects: restarts, ignored: "image.pullPolcy for image.pullPolicy"}},
		"in a Secret":                 {after: given{secret: "image: {tga: '2'}"}, want: want{ignored: "image.tga for image.tag"}},
		"in a subchart":               {chart: parent, after: set("store: {auth: {usre: b}}"), want: want{ignored: "store.auth.usre for store.auth.user"}},
		"a subchart's key at the top": {chart: parent, after: set("auth: {user: b}"), want: want{ignored: "auth.user for store.auth.user"}},
		"the name behind an alias":    {chart: parent, after: set("db: {enabled: true}"), want: want{ignored: "db.enabled"}},
		"a global that nobody reads":  {chart: parent, after: set("global: {zoen: b}"), want: want{ignored: "global.zoen for global.zone"}},
		"below a named template":      {chart: helper, before: set("probe: {period: 1}"), after: set("probe: {period: 1, other: 2}"), want: want{ignored: "probe.other"}},
		"though any key at the top may be read": {
			chart: withData(`{{ range .Values.parts }}{{ index $.Values . }}{{ end }}`), after: set("imgae: {tag: '2'}"), want: want{ignored: "imgae.tag for image.tag"},
		},
		"beside a computed key": {
			chart: withData(`{{ tpl (printf "{{ .Values.%s }}" (print "a" "b")) . }}`), after: set("{ab: x, nonsense: 1}"),
			want: want{objects: "changed ConfigMap/more", ignored: "nonsense"},
		},
	})
}

func TestAKeyThatWorksByAnyWayIsNotIgnored(t *testing.T) {
	changed := want{objects: "changed ConfigMap/more"}
	computed := withData(`{{ tpl (printf "{{ .Values.%s | default false }}" (print "a" "b")) . }}`)
	runAll(t, map[string]scenario{
		"it is not part of the change":         {before: set("nonsense: 1"), after: set("nonsense: 1")},
		"it is removed":                        {before: set("nonsense: 1")},
		"its feature is switched off":          {after: set("ingress: {annotations: {a/b: c}, hosts: [{host: a}]}")},
		"only a template names it":             {after: set("persistence: {keep: true}")},
		"it is passed on whole":                {after: set("resources: {limits: {cpu: 1}}"), want: want{objects: restarts}},
		"it reaches only the notes":            {chart: app.with(files{"templates/NOTES.txt": "{{ toYaml .Values }}"}), after: set("note: a")},
		"it goes into a checksum":              {chart: withData(`{{ toJson .Values | sha256sum }}`), after: set("any: 1"), want: changed},
		"its name is computed":                 {chart: computed, after: set("ab: x"), want: changed},
		"it has the value of a hidden default": {chart: computed, after: set("ab: false")},
		"another value names it":               {chart: withData(`{{ if .Values.on }}{{ tpl .Values.text . }}{{ end }}`), after: set("{text: '{{ .Values.mine }}', mine: a}")},
		"a file names it":                      {chart: withData(`{{ if .Values.on }}{{ tpl (.Files.Get "f") . }}{{ end }}`).with(files{"f": "{{ .Values.mine }}"}), after: set("mine: a")},
		"dig names it":                         {chart: withData(`{{ if .Values.on }}{{ dig "a" "b" "" .Values.image }}{{ end }}`), after: set("image: {a: {b: c}}")},
		"a helper that is off gets its parent": {chart: withData(`{{ if .Values.on }}{{ include "x" .Values.extra }}{{ end }}`), after: set("extra: {any: a}")},
		"a helper knows its parent by another name": {
			chart: withData(`{{ include "x" (dict "root" .Values.image) }}{{ define "x" }}{{ .root.tag }}{{ if .root.pin }}{{ .root.digest }}{{ end }}{{ end }}`),
			after: set("image: {digest: a}"),
		},
		"it is one more of its kind": {
			chart: withData(`{{ if .Values.on }}{{ range .Values.pools }}{{ . }}{{ end }}{{ end }}`).with(files{"values.yaml": app["values.yaml"] + "\npools: {worker1: a}"}),
			after: set("pools: {worker2: b}"),
		},
		"it holds an anchor":           {after: set("{release: &tag v2, image: {tag: *tag}}"), want: want{objects: restarts}},
		"it switches a subchart on":    {chart: parent, after: set("store: {enabled: true}"), want: want{objects: "added ConfigMap/db"}},
		"its subchart is switched off": {chart: parent, after: set("{store: {auth: {user: b}}, global: {zone: a}}")},
	})
}

func TestAKeyThatTheNewChartNoLongerReadsIsIgnored(t *testing.T) {
	reading := func(key string) files {
		return withData("{{ .Values." + key + " }}").with(files{"values.yaml": app["values.yaml"] + "\nlog: {level: a}"})
	}
	upgrade := func(old, next, values string, w want) scenario {
		return scenario{chart: reading(old), next: reading(next), before: given{values: values, spec: version("1.0.0")}, after: given{values: values, spec: version("2.0.0")}, want: w}
	}
	runAll(t, map[string]scenario{
		"it has moved":      upgrade("level", "log.level", "level: b", want{objects: "changed ConfigMap/more", ignored: "level for log.level was read"}),
		"it is still read":  upgrade("level", "level | lower", "level: b", want{}),
		"it was never read": upgrade("level", "log.level", "nonsense: b", want{objects: "changed ConfigMap/more"}),
	})
}
