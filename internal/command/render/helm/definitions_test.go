package helm

import (
	"fmt"
	"strings"
	"testing"

	"github.com/values-watcher/values-watcher/internal/command/render"
)

const thingSchema = `{type: object, properties: {spec: {type: object, properties: {%s: {type: integer},
  free: {type: object, x-kubernetes-preserve-unknown-fields: true}, labels: {type: object, additionalProperties: {type: string}},
  ports: {type: array, items: {type: object, properties: {port: {type: integer}}}}}}}}`

// definition returns a CRD whose spec has a field, among others.
func definition(kind, field string) string {
	return fmt.Sprintf(`apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %ss.example.com}
spec: {group: example.com, names: {kind: %s}, versions: [{name: v1, schema: {openAPIV3Schema: `+thingSchema+`}}]}
`, strings.ToLower(kind), kind, field)
}

func thing(spec string) files {
	return app.with(files{"templates/thing.yaml": "{apiVersion: example.com/v1, kind: Thing, metadata: {name: a}, spec: { " + spec + " }}"})
}

// things returns app with a custom resource and its CRD.
func things(spec string) files {
	return thing(spec).with(files{"crds/thing.yaml": definition("Thing", "size")})
}

func TestTheChartsCRDsAreListedWhereFluxAppliesThem(t *testing.T) {
	old := app.with(files{"crds/a.yaml": definition("Thing", "size") + "---\n" + definition("Gone", "size"), "crds/same.yaml": definition("Same", "size")})
	next := app.with(files{
		"crds/a.yaml":    definition("Thing", "length") + "---\n" + definition("Other", "size") + "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}",
		"crds/same.yaml": "# A new comment.\n" + definition("Same", "size"),
	})
	upgrade := func(setting string, w want) scenario {
		return scenario{chart: old, next: next, before: given{spec: version("1.0.0")}, after: given{spec: version("2.0.0") + "\nupgrade: {" + setting + "}"}, want: w}
	}
	const added, spec = "added CustomResourceDefinition/others.example.com", "spec.versions[0].schema.openAPIV3Schema.properties.spec.properties."
	replaced := want{objects: added + ", changed CustomResourceDefinition/things.example.com", fields: spec + "length.type - > integer, " + spec + "size.type integer > -"}
	runAll(t, map[string]scenario{
		"CreateReplace":             upgrade("crds: CreateReplace", replaced),
		"server-side apply":         upgrade("serverSideApply: enabled", replaced),
		"client-side apply":         upgrade("serverSideApply: disabled", want{objects: added, warnings: "does not update them without crds: CreateReplace: things.example.com"}),
		"the method is not known":   upgrade("", want{objects: added, warnings: "only for a release that it has installed with server-side apply: things.example.com"}),
		"Skip":                      upgrade("crds: Skip, serverSideApply: enabled", want{warnings: "crds is Skip: others.example.com, things.example.com"}),
		"the chart stays":           {chart: old, after: set("replicas: 2"), want: want{objects: moreReplicas}},
		"an install":                {chart: things(""), isNew: true, want: want{objects: installed + ", added Thing/a, added CustomResourceDefinition/things.example.com"}},
		"an install that skips":     {chart: old, isNew: true, after: given{spec: "install: {crds: Skip}"}, want: want{objects: installed}},
		"a subchart is switched on": {chart: parent.with(files{"charts/db/crds/a.yaml": definition("Other", "size")}), after: set("store: {enabled: true}"), want: want{objects: "added ConfigMap/db, " + added}},
	})
}

func TestHelmsStorageTellsWhetherFluxReplacesCRDs(t *testing.T) {
	c, repository := newCluster(t), newServer()
	repository.publish("app", "1.0.0", app.with(files{"crds/a.yaml": definition("Thing", "size")}))
	repository.publish("app", "2.0.0", app.with(files{"crds/a.yaml": definition("Thing", "length")}))
	c.serve(sources+"helmrepositories/charts", toJSON("spec: {url: "+repository.URL+"}"))
	before, after := given{spec: version("1.0.0"), status: "history: [{version: 3, status: deployed}]"}, given{spec: version("2.0.0")}
	c.revision(3, "apply_method: ssa")
	c.expect(before, after, want{objects: "changed CustomResourceDefinition/things.example.com"})
	c.revision(3, "apply_method: csa")
	c.expect(before, after, want{warnings: "does not update them"})
}

const passesOn = "{{ range $key, $value := .Values.spec }}{{ $key }}: {{ toJson $value }},{{ end }}"

func TestAFieldThatTheChartsCRDLacksIsInvalid(t *testing.T) {
	change := func(before, after, invalid string) scenario {
		return scenario{chart: things(passesOn), before: set("spec: {" + before + "}"), after: set("spec: {" + after + "}"), want: want{objects: "changed Thing/a", invalid: invalid}}
	}
	runAll(t, map[string]scenario{
		"it is misspelt":         change("", "szie: {a: 1, b: 2}", "refuse or drop the unknown field spec.szie of Thing/a"),
		"it is in a list":        change("ports: [{port: 1}]", "ports: [{port: 1}, {prot: 2}]", "the unknown field spec.ports[1].prot"),
		"all are known":          change("", "size: 1, free: {a: {b: c}}, labels: {a: b}, ports: [{port: 1}]", ""),
		"it was there before":    change("ports: [{prot: 1}]", "ports: [{port: 2}, {prot: 1}]", ""),
		"it is null":             change("", "size: 1, szie: null", ""),
		"the CRD is a template":  {chart: thing(passesOn).with(files{"templates/crd.yaml": definition("Thing", "size")}), after: set("spec: {szie: 1}"), want: want{objects: "changed Thing/a", invalid: "spec.szie"}},
		"no schema is at hand":   {chart: thing(passesOn), after: set("spec: {szie: 1}"), want: want{objects: "changed Thing/a", assumed: "the fields of Thing: its chart has no CRD"}},
		"a built-in kind had it": {chart: pods("Deployment", ""), before: set("pod: {containers: [{name: a, image: a, odd: 1}]}"), after: set("pod: {containers: [{name: b, image: a}, {name: a, image: a, odd: 1}]}"), want: want{objects: restarts}},
	})
}

func TestAFieldPassesIfTheClustersSchemaOrTheChartsHasIt(t *testing.T) {
	c := newCluster(t)
	c.serve("/apis", toJSON("groups: [{name: example.com, versions: [{groupVersion: example.com/v1, version: v1}]}]"))
	c.serve("/apis/example.com/v1", toJSON("{groupVersion: example.com/v1, resources: [{name: things, kind: Thing}]}"))
	served := "{x-kubernetes-group-version-kind: [{group: example.com, version: v1, kind: Thing}], " + fmt.Sprintf(thingSchema, "length")[1:]
	c.serve("/openapi/v3/apis/example.com/v1", toJSON("components: {schemas: {thing: "+served+"}}"))
	const changed = "changed Thing/a"
	c.fetched("helmcharts/apps-web", chartOfApp, "1.0.0", pack("app", "1.0.0", thing(passesOn)))
	c.expect(given{}, set("spec: {length: 1}"), want{objects: changed})
	c.expect(given{}, set("spec: {size: 1}"), want{objects: changed, invalid: "the unknown field spec.size"})
	c.fetched("helmcharts/apps-web", chartOfApp, "1.0.0", pack("app", "1.0.0", things(passesOn)))
	c.expect(given{}, set("spec: {size: 1, length: 1}"), want{objects: changed})
	c.expect(given{}, set("spec: {width: 1}"), want{objects: changed, invalid: "the unknown field spec.width"})
}

func TestAnUnknownFieldThatIsDeployedDoesNotKeepAFailedReleaseFromBeingMended(t *testing.T) {
	c := newCluster(t)
	c.fetched("helmcharts/apps-web", chartOfApp, "1.0.0", pack("app", "1.0.0", app))
	failed := given{values: "{resources: {odd: 1}, replicas: 9}", status: "{conditions: [{type: Ready, status: 'False'}], history: [{version: 2, status: failed}, {version: 1, status: deployed}]}"}
	deployed := func(resources string) {
		c.revision(1, "manifest: '{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}}, template: {spec: {containers: [{resources: "+resources+"}]}}}}'")
	}
	c.expect(failed, set("resources: {odd: 1}"), want{objects: moreReplicas})
	deployed("{odd: 1}")
	c.expect(failed, set("resources: {odd: 1}"), want{objects: moreReplicas})
	deployed("{}")
	c.expect(failed, set("resources: {odd: 1}"), want{objects: moreReplicas, invalid: "resources.odd"})
}

func TestAllowFieldLetsAnUnknownFieldThrough(t *testing.T) {
	runAllWith(t, render.Options{AllowedFields: []string{"spec.ports.prot", "spec.template.spec.containers[0].resources.limts"}}, map[string]scenario{
		"of a custom resource": {chart: things(passesOn), after: set("spec: {ports: [{prot: 1}]}"), want: want{objects: "changed Thing/a"}},
		"of a built-in kind":   {after: set("resources: {limts: {cpu: 1}}"), want: want{objects: moreReplicas}},
		"but no other":         {chart: things(passesOn), after: set("spec: {ports: [{protocol: a}]}"), want: want{objects: "changed Thing/a", invalid: "protocol"}},
	})
}
