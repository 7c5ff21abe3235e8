package apply

import "testing"

func TestADependencyThatNeverGetsReadyIsFound(t *testing.T) {
	needs := func(name, on string) string { return helmRelease(name, "dependsOn: [{"+on+"}]") }
	db := helmRelease("db", "")
	const edited = "apps/web is edited"
	check(t, map[string]row{
		"it is in the cluster":       {live: db, input: needs("web", "name: db"), want: lines(edited)},
		"it is in the input":         {input: db + needs("web", "name: db"), want: lines("apps/db is edited", edited)},
		"it is in another namespace": {live: db, input: needs("web", "name: db, namespace: data"), want: lines(edited, "the HelmRelease data/db, which does not exist")},
		"it was absent before":       {live: needs("web", "name: db"), input: needs("web", "name: db")},
		"it is pruned": {
			live: kustomization("apps", "") + appliedBy("apps", db) + needs("web", "name: db"), kustomization: "apps",
			want: lines("apps/db is pruned", edited, "HelmRelease/db is not in the input, so it is pruned, and it depends on that"),
		},
		"it is the release itself": {input: needs("web", "name: web"), want: lines(edited, "makes a cycle")},
		"a long cycle": {
			live: needs("a", "name: b") + needs("b", "name: web"), input: needs("web", "name: a"),
			want: lines(edited, "is refused: its dependsOn makes a cycle, by way of apps/a, apps/b, apps/web"),
		},
		"a cycle of others":       {live: needs("a", "name: b") + needs("b", "name: a"), input: needs("web", "name: a"), want: lines(edited)},
		"a cycle with readyExpr":  {live: needs("a", "name: web, readyExpr: 'true'"), input: needs("web", "name: a"), want: lines(edited)},
		"its own has a readyExpr": {live: needs("a", "name: web"), input: needs("web", "name: a, readyExpr: 'true'"), want: lines(edited)},
		"a Kustomization's": {
			live: kustomization("apps", ""), input: kustomization("apps", "dependsOn: [{name: infra}]"),
			want: lines("fails: the Kustomization flux-system/apps would wait for ever: it depends on the Kustomization flux-system/infra, which does not exist"),
		},
		"one that may not be read": {
			live: kustomization("apps", ""), input: kustomization("apps", "dependsOn: [{name: infra}]"), forbidden: "infra",
			want: lines("not checked: whether the Kustomization flux-system/infra exists"),
		},
	})
}
