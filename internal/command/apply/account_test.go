package apply

import "testing"

func TestEachEditIsModelledHarmlessOrNotChecked(t *testing.T) {
	widget := func(size string) string { return object("example.test/v1", "Widget", "x", "spec: {size: "+size+"}") }
	role := func(verb string) string {
		return object("rbac.authorization.k8s.io/v1", "Role", "x", "rules: [{verbs: ["+verb+"]}]")
	}
	login := func(password string) string {
		return object("v1", "Secret", "login", "stringData: {password: "+password+"}")
	}
	charts := object(sourceVersion, "HelmRepository", "charts", "spec: {url: 'https://charts.test', secretRef: {name: login}}")
	copied := func(data string) string {
		return with("annotations: {replicator.v1.mittwald.de/replicate-to: shop}", configMap("x", data))
	}
	set := object("fluxcd.controlplane.io/v1", "ResourceSet", "set", "spec: {resources: [{metadata: {name: x}}]}")
	apps := kustomization("apps", "")
	check(t, map[string]row{
		"a workload":                   {input: object("apps/v1", "Deployment", "x", "spec: {replicas: 2}")},
		"a new object of another kind": {input: widget("1"), want: lines("what the Widget apps/x, which is new, does to a release: diff does not model that kind")},
		"an edited one":                {live: widget("1"), input: widget("2"), want: lines("which is edited")},
		"an untouched one":             {live: widget("1"), input: widget("1")},
		"one that may not be read":     {live: widget("1"), input: widget("1"), forbidden: "x", want: lines("which cannot be compared")},
		"a pruned one":                 {live: apps + appliedBy("apps", widget("1")), kustomization: "apps", want: lines("which is pruned")},
		"a new role":                   {input: role("get")},
		"an edited role":               {live: role("get"), input: role("list"), want: lines("the Role apps/x, which is edited")},
		"a ConfigMap that none reads":  {live: configMap("x", "a: a"), input: configMap("x", "a: b")},
		"one that is copied":           {live: copied("a: a"), input: copied("a: b"), want: lines("a controller copies it to other namespaces")},
		"one that a ResourceSet names": {live: set, input: set + configMap("x", ""), want: lines("the ResourceSet apps/set names it")},
		"a source's password":          {live: charts + login("a"), input: charts + login("b"), want: lines("the HelmRepository apps/charts takes credentials")},
		"a Kustomization's interval":   {live: apps, input: kustomization("apps", "retryInterval: 1m")},
		"a Kustomization's account":    {live: apps, input: kustomization("apps", "serviceAccountName: x"), want: lines("the change edits its serviceAccountName")},
		"a release's account": {
			live: helmRelease("web", ""), input: helmRelease("web", "serviceAccountName: x"),
			want: lines("is edited", "what the edited serviceAccountName of the HelmRelease apps/web does"),
		},
	})
}
