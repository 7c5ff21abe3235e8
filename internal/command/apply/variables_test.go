package apply

import "testing"

func TestVariablesAreFilledInAsFluxDoes(t *testing.T) {
	const fromOneAndTwo = "substituteFrom: [{kind: ConfigMap, name: one}, {kind: ConfigMap, name: two, optional: true}]"
	apps := func(postBuild string) string { return kustomization("apps", "postBuild: {"+postBuild+"}") }
	one, two := configMap("flux-system/one", "A: first"), configMap("flux-system/two", "A: second")
	web := func(value string) string { return helmRelease("web", "values: {a: '"+value+"'}") }
	gets := func(value string) string { return `apps/web is edited, with the values {"a":"` + value + `"}` }
	fromSecret := apps("substituteFrom: [{kind: Secret, name: made}]") + object("v1", "Secret", "flux-system/made", "stringData: {A: made}") +
		externalSecret("flux-system/made", "refreshInterval: 1h")
	rows := map[string]row{
		"the last source wins":       {live: apps(fromOneAndTwo) + one + two, want: lines(gets("second"))},
		"substitute wins over all":   {live: apps(fromOneAndTwo+", substitute: {A: own}") + one + two, want: lines(gets("own"))},
		"an absent optional source":  {live: apps(fromOneAndTwo) + one, want: lines(gets("first"))},
		"line breaks are dropped":    {live: apps(`substitute: {A: "x\nz"}`), want: lines(gets("xz"))},
		"a default":                  {live: apps("substitute: {B: b}"), input: web("${A:=usual}"), want: lines(gets("usual"))},
		"no variables, no default":   {live: apps(""), input: web("${A:=usual}"), want: lines(gets("${A:=usual}"))},
		"the strategy Always":        {live: apps("substituteStrategy: Always"), input: web("${A:=usual}"), want: lines(gets("usual"))},
		"substitution is turned off": {live: apps("substitute: {A: a}"), input: saying("substitute: disabled", web("${A}")), want: lines(gets("${A}"))},
		"--var fills a gap":          {live: apps("substitute: {B: b}"), variables: map[string]string{"A": "flag"}, want: lines(gets("flag"))},
		"--var overrides nothing":    {live: apps("substitute: {A: own}"), variables: map[string]string{"A": "flag"}, want: lines(gets("own"))},
		"one that is not set": {
			live: apps("substitute: {B: b}"), input: web("x${A}"),
			want: lines("fails: the Kustomization flux-system/apps would fail: HelmRelease/web: the variable A is not set", gets("x"), "is refused"),
		},
		"one that an older Flux has left empty": {live: apps("substitute: {B: b}") + web("x"), input: web("x${A}")},
		"a source that may not be read": {
			live: apps(fromOneAndTwo) + one, forbidden: "one",
			want: lines("is edited", "is not checked: the variable A in HelmRelease/web: ConfigMap/one in flux-system: you may not read it"),
		},
		"a later source that may not be read": {
			live: apps(fromOneAndTwo) + one + two, forbidden: "two",
			want: lines(gets("first"), "whether a later source overrides the variable A"),
		},
		"a Secret whose maker stays": {
			live: fromSecret, input: web("${A}") + externalSecret("flux-system/made", "refreshInterval: 1h"), want: lines(gets("made")),
		},
		"a Secret whose maker is edited": {
			live: fromSecret, input: web("${A}") + externalSecret("flux-system/made", "refreshInterval: 2h"),
			want: lines("is edited", "a controller makes it for ExternalSecret/made"),
		},
		"one that the Kustomization must apply before it has it": {
			live: apps(fromOneAndTwo) + appliedBy("apps", one), input: web("${NEW}") + configMap("flux-system/one", "A: first, NEW: x"),
			want: lines("never gets the new variable NEW", gets("x"), "is refused"),
		},
		"a key that is no name": {
			live: apps(fromOneAndTwo) + one, input: configMap("flux-system/one", "A: first, a-b: x"),
			want: lines("fails: the Kustomization flux-system/apps would fail: a key of ConfigMap/one is no name for a variable"),
		},
	}
	for name, r := range rows {
		r.kustomization = "apps"
		if r.input == "" {
			r.input = web("${A}")
		}
		rows[name] = r
	}
	check(t, rows)
}

func TestAnEditedVariableReachesReleasesThatTheInputLacks(t *testing.T) {
	live := kustomization("apps", "postBuild: {substituteFrom: [{kind: ConfigMap, name: vars}]}") +
		configMap("flux-system/vars", "A: a, B: b") + appliedBy("apps", helmRelease("web", ""))
	reaches := func(names string) []string {
		return lines("not checked: what the Kustomization flux-system/apps applies: the change edits its variable "+names+", and its manifests are not in the input",
			"apps/web is edited", "apps/web is not checked")
	}
	check(t, map[string]row{
		"another value":          {live: live, input: configMap("flux-system/vars", "A: z, B: b"), want: reaches("A")},
		"a removed one":          {live: live, input: configMap("flux-system/vars", "A: a"), want: reaches("B")},
		"a new one":              {live: live, input: configMap("flux-system/vars", "A: a, B: b, C: c"), want: reaches("C")},
		"a new one, but no text": {live: live, input: configMap("flux-system/vars", "A: a, B: b, C: ''")},
	})
}
