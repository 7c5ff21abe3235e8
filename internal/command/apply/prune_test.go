package apply

import "testing"

func TestWhatTheInputLeavesOutIsPrunedAsFluxDoes(t *testing.T) {
	apps, web := kustomization("apps", ""), helmRelease("web", "")
	child := func(spec string) string {
		return apps + appliedBy("apps", kustomization("child", spec)) + appliedBy("child", web)
	}
	reader := func(kind, more string) string {
		return helmRelease("web", "valuesFrom: [{kind: "+kind+", name: cfg, "+more+"}]")
	}
	made := func(metadata string) string {
		return apps + reader("Secret", "") + appliedBy("apps", externalSecret("cfg", "")) + with(metadata, object("v1", "Secret", "cfg", ""))
	}
	const leftOut = "apps/web is pruned: it is not in the input"
	rows := map[string]row{
		"a release":                    {live: apps + appliedBy("apps", web), want: lines(leftOut)},
		"one that stays":               {live: apps + appliedBy("apps", web), input: web},
		"another's":                    {live: apps + appliedBy("other", web)},
		"no prune":                     {live: kustomization("apps", "prune: false") + appliedBy("apps", web)},
		"prune is disabled":            {live: apps + appliedBy("apps", saying("prune: disabled", web))},
		"reconcile is disabled":        {live: apps + appliedBy("apps", saying("reconcile: disabled", web))},
		"it is ignored":                {live: apps + appliedBy("apps", saying("ssa: Ignore", web))},
		"one that may not be read":     {live: apps + appliedBy("apps", saying("prune: disabled", web)), forbidden: "web", want: lines(leftOut)},
		"a suspended Kustomization":    {live: kustomization("apps", "suspend: true") + appliedBy("apps", web), want: lines(leftOut, "prunes when it is resumed")},
		"a Kustomization":              {live: child(""), want: lines("apps/web is pruned: it is pruned with the Kustomization flux-system/child")},
		"a Kustomization that orphans": {live: child("deletionPolicy: Orphan")},
		"a Namespace, whatever says": {
			live: apps + appliedBy("apps", "---\napiVersion: v1\nkind: Namespace\nmetadata: {name: apps}\n") + saying("prune: disabled", web),
			want: lines("also the volume claims", "apps/web is pruned: it is pruned with the Namespace apps"),
		},
		"a required source": {
			live: apps + reader("ConfigMap", "") + appliedBy("apps", configMap("cfg", "")),
			want: lines("is edited", "apps/web lacks: ConfigMap/cfg is not in the input, so it is pruned"),
		},
		"an optional source": {
			live: apps + reader("ConfigMap", "optional: true") + appliedBy("apps", configMap("cfg", "")),
			want: lines("is edited", "apps/web warns: ConfigMap/cfg is not in the input, so it is pruned"),
		},
		"a Secret that its maker owns": {
			live: made("ownerReferences: [{kind: ExternalSecret, name: cfg}]"),
			want: lines("is edited", "apps/web lacks: ExternalSecret/cfg is pruned, and with it Secret/cfg"),
		},
		"a Secret that outlives its maker": {live: made("ownerReferences: []")},
		"a move to another Kustomization": {
			live: apps + appliedBy("apps", web), input: appliedBy("other", web),
			want: lines("is edited", "apps/web is in doubt: Flux may uninstall it and install it again: it moves from the Kustomization flux-system/apps"),
		},
	}
	for name, r := range rows {
		r.kustomization = "apps"
		rows[name] = r
	}
	check(t, rows)
}

func TestNothingIsPrunedUnlessAKustomizationIsNamed(t *testing.T) {
	web := helmRelease("web", "valuesFrom: [{kind: ConfigMap, name: cfg}]")
	cfg := with("managedFields: [{manager: kustomize-controller}]", configMap("cfg", ""))
	check(t, map[string]row{
		"a release": {live: kustomization("apps", "") + appliedBy("apps", web+helmRelease("api", "")), input: web},
		"a source that came with the release": {
			live: kustomization("apps", "") + appliedBy("apps", web+cfg), input: web,
			want: lines("is edited", "is in doubt: the input leaves out ConfigMap/cfg"),
		},
		"a source that came another way": {live: kustomization("apps", "") + appliedBy("apps", web) + appliedBy("other", cfg), input: web},
	})
}
