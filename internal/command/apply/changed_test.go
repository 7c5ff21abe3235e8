package apply

import "testing"

func TestAnObjectIsEditedIfApplyingItWouldChangeTheCluster(t *testing.T) {
	widget := func(spec string) string { return object("example.test/v1", "Widget", "x", "spec: {"+spec+"}") }
	// Flux has written the field a, and another manager the field b.
	writtenBy := func(manager string) string {
		return with("managedFields: [{manager: kustomize-controller, fieldsV1: {'f:spec': {'f:a': {}}}}, {manager: "+manager+", fieldsV1: {'f:spec': {'f:b': {}}}}]", widget("a: 1, b: 1"))
	}
	edited := lines("which is edited")
	check(t, map[string]row{
		"a default of the API server":    {live: widget("a: 1, b: 1"), input: widget("a: 1")},
		"a new field":                    {live: widget("a: 1"), input: widget("a: 1, b: 1"), want: edited},
		"a new label":                    {live: widget(""), input: with("labels: {a: b}", widget("")), want: edited},
		"a status":                       {live: widget(""), input: widget("") + "status: {ready: true}"},
		"an item that loses a field":     {live: widget("list: [{a: 1, b: 1}]"), input: widget("list: [{a: 1}]"), want: edited},
		"an emptied list":                {live: widget("list: [1]"), input: widget("list: []"), want: edited},
		"a field that Flux has written":  {live: writtenBy("operator"), input: widget("b: 1"), want: edited},
		"a field of another controller":  {live: writtenBy("operator"), input: widget("a: 1")},
		"a field that kubectl has added": {live: writtenBy("kubectl-edit"), input: widget("a: 1"), want: edited},
		"the same, where Flux merges":    {live: saying("ssa: Merge", writtenBy("kubectl-edit")), input: saying("ssa: Merge", widget("a: 1"))},
	})
}

func TestAnEditThatFluxSkipsOrCannotApplyIsReported(t *testing.T) {
	web := helmRelease("web", "valuesFrom: [{kind: ConfigMap, name: cfg}]")
	was, is := configMap("cfg", "values.yaml: 'a: 1'"), configMap("cfg", "values.yaml: 'a: 2'")
	const immutable = "immutable: true\n"
	skips := func(setting string) []string {
		return lines("is edited", "warns: Flux does not apply ConfigMap/cfg, which has kustomize.toolkit.fluxcd.io/"+setting)
	}
	check(t, map[string]row{
		"it is ignored":              {live: web + was, input: saying("ssa: Ignore", is), want: skips("ssa: Ignore")},
		"the cluster's is":           {live: web + saying("reconcile: disabled", was), input: is, want: skips("reconcile: disabled")},
		"it is present":              {live: web + was, input: saying("ssa: IfNotPresent", is), want: skips("ssa: IfNotPresent")},
		"it is not present":          {live: web, input: saying("ssa: IfNotPresent", is), want: lines("is edited")},
		"it is skipped and the same": {live: web + was, input: saying("ssa: Ignore", was)},
		"it is immutable":            {live: web + was + immutable, input: is + immutable, want: lines("fails: ConfigMap/cfg is immutable", "is edited", "is refused")},
		"it is forced":               {live: web + was + immutable, input: saying("force: enabled", is) + immutable, want: lines("is edited")},
		"its Kustomization forces":   {live: kustomization("apps", "force: true") + web + appliedBy("apps", was) + immutable, input: is + immutable, want: lines("is edited")},
	})
}
