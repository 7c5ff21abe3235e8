package apply

import "testing"

func TestANamespaceWhoseReleasesAreNotFoundIsReported(t *testing.T) {
	const noNamespace = "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: cfg}\n"
	const clusterWide = "---\napiVersion: external-secrets.io/v1\nkind: ClusterExternalSecret\nmetadata: {name: all}\n"
	web := helmRelease("web", "")
	check(t, map[string]row{
		"one may not be listed":     {live: web, input: web + helmRelease("shop/api", ""), forbidden: "shop", want: lines("not checked: the HelmReleases in the namespace shop")},
		"none may be listed":        {input: helmRelease("shop/api", ""), forbidden: "shop", want: lines("error: forbidden")},
		"--namespace was forgotten": {live: helmRelease("shop/api", ""), input: noNamespace, want: lines("the input's objects in the namespace apps: it has no HelmRelease")},
		"it was not":                {live: web, input: noNamespace},
		"it was not, and all namespaces were listed first": {
			live: web + kustomization("apps", "") + appliedBy("apps", clusterWide), input: noNamespace + kustomization("apps", "serviceAccountName: x"),
			want: lines("the change edits its serviceAccountName"),
		},
	})
}
