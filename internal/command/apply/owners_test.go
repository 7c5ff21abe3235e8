package apply

import (
	"strings"
	"testing"
)

func TestAnObjectGetsTheVariablesOfTheKustomizationThatAppliesIt(t *testing.T) {
	named := func(name string) string { return kustomization(name, "postBuild: {substitute: {A: "+name+"}}") }
	in := func(namespace, manifest string) string { return strings.Replace(manifest, "flux-system", namespace, 1) }
	web, both := helmRelease("web", "values: {a: '${A}'}"), named("one")+named("two")
	running := appliedBy("one", helmRelease("web", ""))
	gets := func(value string) []string { return lines(`{"a":"` + value + `"}`) }
	check(t, map[string]row{
		"the labels in the cluster":       {live: both + running, input: web, want: gets("one")},
		"the flag before those":           {live: both + running, input: web, kustomization: "two", want: gets("two")},
		"its own labels before the flag":  {live: both, input: appliedBy("one", web), kustomization: "two", want: gets("one")},
		"none":                            {live: both, input: web, want: lines("is edited", "no Kustomization is known to apply it")},
		"none, and it runs as plain text": {live: both + web, input: web},
		"a name in another namespace":     {live: in("team", named("one")), input: web, kustomization: "one", want: gets("one")},
		"flux-system before the others":   {live: named("one") + in("team", kustomization("one", "")), input: web, kustomization: "one", want: gets("one")},
		"a name with its namespace":       {live: kustomization("one", "") + in("team", named("one")), input: web, kustomization: "team/one", want: gets("one")},
		"a name that two have":            {live: in("a", named("one")) + in("b", named("one")), kustomization: "one", want: lines("have that name; pass NAMESPACE/NAME")},
		"a name that none has":            {live: both, kustomization: "three", want: lines("neither in the cluster nor in the input")},
		"its targetNamespace":             {live: kustomization("one", "targetNamespace: shop"), input: web, kustomization: "one", want: lines("shop/web is edited")},
		"a new source goes with its reader": {
			live: both + running, input: helmRelease("web", "valuesFrom: [{kind: ConfigMap, name: cfg-1}]") + configMap("cfg-1", "values.yaml: 'a: ${B}'"),
			want: lines("fails: the Kustomization flux-system/one would fail: ConfigMap/cfg-1: the variable B is not set", "is edited", "is refused"),
		},
		"what a parent has patched in": {
			live:  kustomization("parent", "patches: [{patch: x}]") + appliedBy("parent", named("one")),
			input: kustomization("one", "") + web, kustomization: "one", want: gets("one"),
		},
	})
}
