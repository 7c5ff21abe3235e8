package repository_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const addB = `[{"op": "add", "path": "/spec/values", "value": {"b": 1}}]`

func patch(kind, content string) string {
	return "patches: [{target: {kind: " + kind + "}, patch: '" + strings.ReplaceAll(content, "'", "''") + "'}]"
}

func TestARepositoryIsBuiltAsFluxWould(t *testing.T) {
	setB := patch("HelmRelease", addB)
	nested := files{
		"cluster/apps.yaml": kustomization("teams", "./teams", ""), "teams/shop.yaml": kustomization("shop", "./shop", ""),
		"shop/apps.yaml": kustomization("apps", "./apps", withVars),
	}
	generated := files{
		"apps/web/cfg.yaml": gone, "apps/web/values.yaml": "a: 1",
		"apps/web/kustomization.yaml": "{namespace: apps, resources: [web.yaml], configMapGenerator: [{name: cfg, files: [values.yaml]}], configurations: [names.yaml]}",
		"apps/web/names.yaml":         "nameReference: [{kind: ConfigMap, fieldSpecs: [{kind: HelmRelease, path: spec/valuesFrom/name}]}]",
	}
	component := files{"extra/kustomization.yaml": "{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, " + setB + "}"}
	tell(t, map[string]story{
		"no edit":                              {after: files{"README.md": "text", "other/broken.yaml": "["}},
		"an edit":                              {after: editCfg, effects: "web upgrade", says: "a: 1 -> 2"},
		"an edit at depth":                     {before: nested, after: editCfg, effects: "web upgrade"},
		"a root that is not there":             {before: files{"cluster/sync.yaml": gone}, after: editCfg, effects: "web upgrade"},
		"a new cluster":                        {before: files{"cluster/sync.yaml": gone, "cluster/apps.yaml": gone, "cluster/vars.yaml": gone}, after: fleet, effects: "api upgrade, web upgrade"},
		"a Kustomization that Flux leaves out": {after: files{"cluster/x.yaml": annotated(kustomization("x", "./absent", ""), "kustomize.toolkit.fluxcd.io/reconcile: disabled")}},
		"a suspended one that never built":     {before: files{"cluster/x.yaml": kustomization("x", "./absent", "suspend: true")}, after: editCfg, effects: "web upgrade"},
		"a file that Git lacks":                {after: files{"apps/new.yaml": release("new", "")}, effects: "new upgrade"},
		"a file that Git ignores":              {after: files{".gitignore": "new.yaml", "apps/new.yaml": "["}},
		"a generated source":                   {before: generated, after: files{"apps/web/values.yaml": "a: 2"}, effects: "web upgrade", says: "a: 1 -> 2"},
		"a patch":                              {after: files{"cluster/apps.yaml": kustomization("apps", "./apps", withVars+", "+patch("HelmRelease, name: web", addB))}, effects: "web upgrade"},
		"a parent's patch": {
			before: nested, after: files{"teams/shop.yaml": kustomization("shop", "./shop", patch("Kustomization", "{kind: Kustomization, metadata: {name: any}, spec: {"+setB+"}}"))},
			effects: "api upgrade, web upgrade", says: "b: <nil> -> 1",
		},
		"a component": {before: component, after: files{"cluster/apps.yaml": kustomization("apps", "./apps", withVars+", components: [../extra]")}, effects: "api upgrade, web upgrade"},
		"a component that comes to exist": {
			before: files{"cluster/apps.yaml": kustomization("apps", "./apps", withVars+", components: [../extra], ignoreMissingComponents: true")}, after: component, effects: "api upgrade, web upgrade",
		},
		"an image": {
			before: files{"apps/api.yaml": release("api", "values: {containers: [{image: 'api:1'}]}")},
			after:  files{"cluster/apps.yaml": kustomization("apps", "./apps", withVars+", images: [{name: api, newTag: '2'}]")}, effects: "api upgrade", says: "api:1 -> api:2",
		},
		"a targetNamespace": {
			after:   files{"cluster/apps.yaml": kustomization("apps", "./apps", withVars+", targetNamespace: shop")},
			effects: "api uninstall, web uninstall, api upgrade, web upgrade", verdict: failsStrict,
		},
		"commonMetadata": {
			after:   files{"cluster/apps.yaml": kustomization("apps", "./apps", withVars+", commonMetadata: {annotations: {valueswatcher.dev/soak: long}}")},
			effects: "api invalid, web invalid", says: "valueswatcher.dev/soak", verdict: failsCheck,
		},
		".sourceignore":          {before: files{"apps/.sourceignore": "draft*"}, after: files{"apps/web/draft.yaml": "["}},
		"a newly ignored file":   {after: files{".sourceignore": "api.yaml"}, effects: "api uninstall"},
		"Flux's default ignores": {after: files{"apps/.sops.yaml": "creation_rules: []"}},
		"the source's ignore":    {after: files{"cluster/sync.yaml": strings.Replace(fleet["cluster/sync.yaml"], "ref:", "ignore: api.yaml, ref:", 1)}, effects: "api uninstall"},
		"a number as typed":      {after: files{"apps/api.yaml": release("api", "values: {tag: 1.10}")}, effects: "api upgrade", says: "1.10 is read as 1.1"},
		"Windows line ends":      {after: files{"apps/api.yaml": "\ufeff" + strings.ReplaceAll(fleet["apps/api.yaml"], "\n", "\r\n")}},
		"two owners": {
			before: files{"cluster/twin.yaml": kustomization("twin", "./apps/web", "")}, after: editCfg, effects: "web upgrade", says: "both apply it",
		},
	})
}

func TestVariablesAreFilledIn(t *testing.T) {
	secrets := func(domain, other string) files {
		return files{
			"cluster/secret.yaml": strings.Replace(encrypted("flux-system/secret", "DOMAIN", domain), "stringData: {", "stringData: {OTHER: 'ENC[AES256_GCM,data:"+other+"]', ", 1),
			"cluster/sync.yaml":   kustomization("flux-system", "./cluster", "decryption: {provider: sops}"),
			"cluster/apps.yaml":   kustomization("apps", "./apps", "postBuild: {substituteFrom: [{kind: Secret, name: secret}]}"),
			"apps/api.yaml":       release("api", "values: {host: '${DOMAIN}', n: 1}"),
		}
	}
	inPatch := files{
		"apps/api.yaml": kustomization("next", "next", patch("HelmRelease", `[{"op": "add", "path": "/spec/values", "value": {"host": "${DOMAIN}"}}]`)),
		"next/r.yaml":   release("next", ""),
	}
	outside := secrets("a", "a").with(files{"cluster/secret.yaml": gone})
	tell(t, map[string]story{
		"an edited variable": {after: files{"cluster/vars.yaml": configMap("flux-system/vars", "ENV: stage")}, effects: "api upgrade", says: "env: prod -> stage"},
		"one folder for two": {
			before: files{"shared/r.yaml": release("${APP}", "values: {a: 1}"), "cluster/two.yaml": kustomization("x", "shared", "postBuild: {substitute: {APP: xx}}") + kustomization("z", "shared", "postBuild: {substitute: {APP: zz}}")},
			after:  files{"shared/r.yaml": release("${APP}", "values: {a: 2}")}, effects: "xx upgrade, zz upgrade",
		},
		"a path from a variable": {
			before: files{"apps/next.yaml": kustomization("next", "./${ENV}", ""), "prod/r.yaml": release("next", "values: {a: 1}"), "stage/r.yaml": release("next", "values: {a: 2}")},
			after:  files{"cluster/vars.yaml": configMap("flux-system/vars", "ENV: stage")}, effects: "api upgrade, next upgrade",
		},
		"a plain Secret": {
			before: secrets("a", "a").with(files{"cluster/secret.yaml": object("v1", "Secret", "flux-system/secret", "stringData: {DOMAIN: old.test}")}),
			after:  files{"cluster/secret.yaml": object("v1", "Secret", "flux-system/secret", "stringData: {DOMAIN: "+password+"}")}, effects: "api upgrade",
		},
		"an untouched encrypted one":  {before: secrets("a", "a"), after: files{"apps/api.yaml": release("api", "values: {host: '${DOMAIN}', n: 2}")}, effects: "api upgrade", says: "encrypted"},
		"an edited encrypted one":     {before: secrets("a", "a"), after: secrets("b", "a"), effects: "api unknown", verdict: failsStrict},
		"an edited one in a patch":    {before: secrets("a", "a").with(inPatch), after: files{"cluster/secret.yaml": secrets("b", "a")["cluster/secret.yaml"]}, says: "flux-system/next applies", verdict: failsStrict},
		"its neighbour":               {before: secrets("a", "a"), after: secrets("a", "b"), verdict: passes},
		"an edited one despite --var": {before: secrets("a", "a"), after: secrets("b", "a"), variables: map[string]string{"DOMAIN": password}, effects: "api unknown", verdict: failsStrict},
		"one that is not in Git":      {before: outside, after: files{"apps/api.yaml": release("api", "values: {host: 'www.${DOMAIN}', n: 1}")}, effects: "api unknown", verdict: failsStrict},
		"one of --var": {
			before: outside, after: files{"apps/api.yaml": release("api", "values: {host: 'www.${DOMAIN}', n: 1}")}, variables: map[string]string{"DOMAIN": "x.test"},
			effects: "api upgrade", says: "x.test -> www.x.test",
		},
		"Git wins over --var":   {after: files{"cluster/vars.yaml": configMap("flux-system/vars", "ENV: stage")}, variables: map[string]string{"ENV": "x"}, effects: "api upgrade", says: "prod -> stage"},
		"one that may be unset": {before: outside, after: files{"apps/svc.yaml": object("v1", "Service", "apps/s", "spec: {externalName: '${NEW}'}")}, says: "NEW", verdict: failsStrict},
		"one that Flux never gets": {
			before:  files{"cluster/vars.yaml": gone, "apps/vars.yaml": fleet["cluster/vars.yaml"]},
			after:   files{"apps/vars.yaml": configMap("flux-system/vars", "ENV: prod, NEW: x"), "apps/api.yaml": release("api", "values: {env: '${NEW}'}")},
			effects: "api invalid", says: "never gets the new variable NEW", verdict: failsCheck,
		},
	})
}

func TestAnExternalArtifactIsMadeOfFolders(t *testing.T) {
	made := func(path, copies string) files {
		return files{
			"cluster/apps.yaml": kustomization("apps", path, withVars+", sourceRef: {kind: ExternalArtifact, name: apps}"),
			"cluster/make.yaml": object("source.extensions.fluxcd.io/v1beta1", "ArtifactGenerator", "flux-system/make",
				"spec: {sources: [{alias: repo, kind: GitRepository, name: flux-system}], artifacts: [{name: apps, copy: ["+copies+"]}]}"),
		}
	}
	all := "{from: '@repo/apps/**', to: '@artifact/x/'}"
	tell(t, map[string]story{
		"a folder's content": {before: made("./x", all), after: editCfg, effects: "web upgrade"},
		"a folder":           {before: made("./x/apps", "{from: '@repo/apps/', to: '@artifact/x/'}"), after: editCfg, effects: "web upgrade"},
		"a later file wins": {
			before: made("./x", all).with(files{"own.yaml": editCfg["apps/web/cfg.yaml"]}), after: made("./x", all+", {from: '@repo/own.yaml', to: '@artifact/x/web/cfg.yaml'}"), effects: "web upgrade",
		},
		"an exclusion":     {before: made("./x", all), after: made("./x", "{from: '@repo/apps/**', to: '@artifact/x/', exclude: ['api.*']}"), effects: "api uninstall"},
		"nothing to copy":  {before: made("./x", all), after: made("./x", "{from: '@repo/aps/**', to: '@artifact/x/'}"), says: "no file matches", verdict: failsCheck},
		"another strategy": {before: made("./x", "{from: '@repo/apps/**', to: '@artifact/x/', strategy: Merge}"), after: editCfg, says: "apps/web/cfg.yaml", verdict: failsStrict},
	})
}

func TestAFolderThatDoesNotBuildFailsWithItsFileAndCause(t *testing.T) {
	listing := func(content string) files { return files{"apps/web/kustomization.yaml": content} }
	secret := "{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: apps}, stringData: {pw: " + password + "}}"
	aliases := "a0: &a0 [x, x]\n"
	for i := range 40 {
		aliases += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	stories := map[string]story{
		"bad YAML":             {after: files{"apps/api.yaml": "a: [\n" + password}, says: "apps/api.yaml"},
		"bad YAML in a list":   {after: listing("resources: [web.yaml, cfg.yaml]").with(files{"apps/web/cfg.yaml": "a: b: " + password}), says: "apps/web/cfg.yaml"},
		"a values file":        {after: files{"apps/values.yaml": "pw: " + password}, says: "apps/values.yaml"},
		"an absent file":       {after: listing("resources: [web.yaml, absent.yaml]"), says: "absent.yaml"},
		"an unknown field":     {after: listing("resource: [web.yaml]"), says: "apps/web/kustomization.yaml"},
		"an object twice":      {after: files{"apps/twin.yaml": fleet["apps/api.yaml"]}, says: "already registered"},
		"an absent folder":     {after: files{"cluster/apps.yaml": kustomization("apps", "./aps", withVars)}, says: "./aps is no folder"},
		"a patch of nothing":   {after: listing("{resources: [web.yaml, cfg.yaml], patches: [{patch: '" + secret + "'}]}"), says: "no resource matches"},
		"a malformed patch":    {after: listing("{resources: [web.yaml, cfg.yaml], patches: [{patch: 'pw: " + password + "'}]}"), says: "patch"},
		"a bad literal":        {after: listing("{secretGenerator: [{name: s, literals: [" + password + "]}]}"), says: "apps/web/kustomization.yaml"},
		"a Secret's key twice": {after: files{"apps/s.yaml": strings.Replace(secret, "{pw:", "{pw: "+password+", pw:", 1)}, says: "apps/s.yaml: line"},
		"a nameless Secret":    {after: files{"apps/s.yaml": strings.Replace(secret, "name: s", "labels: {a: "+password+"}", 1)}, says: "apps/s.yaml"},
		"a number as text":     {after: files{"apps/web/cfg.yaml": configMap("apps/cfg", "a: 1")}, says: "apps/web/cfg.yaml: ConfigMap cfg: data.a must be a string"},
		"a misspelt kind":      {after: files{"apps/api.yaml": strings.Replace(fleet["apps/api.yaml"], "HelmRelease", "Helmrelease", 1)}, says: "apps/api.yaml: there is no kind"},
		"a misspelt group":     {after: files{"apps/api.yaml": strings.Replace(fleet["apps/api.yaml"], "fluxcd", "flux", 1)}, says: "did you mean helm.toolkit.fluxcd.io?"},
		"endless aliases":      {after: files{"apps/api.yaml": aliases}, says: "apps/api.yaml: it is too large to parse"},
		"the same in a list":   {before: listing("resources: [cfg.yaml]").with(files{"cluster/apps.yaml": kustomization("apps", "apps/web", "")}), after: files{"apps/web/cfg.yaml": aliases}, says: "cfg.yaml: it is too large to parse"},
		"a path that leaves":   {after: listing("resources: [../../../outside.yaml]"), says: "outside the repository"},
		"an absolute path":     {after: listing("configMapGenerator: [{name: x, files: [" + os.DevNull + "]}]"), says: "outside the repository"},
		"a symbolic link":      {after: listing("resources: [linked.yaml]").with(files{"apps/web/linked.yaml": link + "web.yaml"}), says: "linked.yaml"},
		"the root itself":      {after: files{"cluster/vars.yaml": "["}, says: "cluster/vars.yaml"},
		"the root's own spec":  {after: files{"cluster/sync.yaml": kustomization("flux-system", "./cluster", "components: [absent]")}, says: "absent"},
		"one that was broken":  {before: files{"apps/api.yaml": "["}, after: editCfg, says: "before the change either"},
	}
	for name, s := range stories {
		s.verdict = failsCheck
		stories[name] = s
	}
	stories["a mended one"] = story{before: files{"apps/api.yaml": "["}, after: fleet, effects: "api unknown, web unknown", says: "did not build before", verdict: failsStrict}
	tell(t, stories)
}

func TestNothingIsFetched(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was asked for", r.URL) }))
	t.Cleanup(server.Close)
	listing := func(more string) files {
		return files{"apps/web/kustomization.yaml": "{resources: [web.yaml, cfg.yaml" + more + "}"}
	}
	remote := listing(", '" + server.URL + "/team/base.git//x?ref=v1', '" + server.URL + "/x.yaml']")
	other := func(tag string) files {
		return files{"cluster/other.yaml": source("GitRepository", "flux-system/other", "url: '"+server.URL+"', ref: {tag: "+tag+"}") +
			kustomization("other", "./apps", "sourceRef: {kind: GitRepository, name: other}")}
	}
	tell(t, map[string]story{
		"an edit beside a remote base": {before: remote, after: editCfg, effects: "web upgrade"},
		"an edit of a remote base":     {before: remote, after: listing(", '" + server.URL + "/y.yaml']"), says: "remote base", verdict: failsStrict},
		"a removed remote base":        {before: remote, after: listing("]"), says: "remote base", verdict: failsStrict},
		"a remote component":           {before: listing("], components: ['" + server.URL + "/a/b.git']"), after: editCfg, says: "remote base", verdict: failsStrict},
		"a remote patch":               {after: listing("], patches: [{path: '" + server.URL + "/p.yaml'}]"), effects: "api unknown, web unknown", says: "remote base", verdict: failsStrict},
		"a remote transformer":         {after: listing("], transformers: ['" + server.URL + "/a/b.git//t']"), effects: "api unknown, web unknown", says: "remote base", verdict: failsStrict},
		"another repository":           {before: other("v1"), after: editCfg, effects: "web upgrade"},
		"its tag":                      {before: other("v1"), after: other("v2"), says: "the change edits its source", verdict: failsStrict},
		"this one under another name": {
			before: files{"cluster/apps.yaml": source("GitRepository", "flux-system/again", "url: 'ssh://git@git.test/fleet.git', ref: {branch: main}") +
				kustomization("apps", "./apps", withVars+", sourceRef: {kind: GitRepository, name: again}")},
			after: editCfg, effects: "web upgrade",
		},
		"another cluster": {
			before: files{"cluster/apps.yaml": kustomization("apps", "./apps", withVars+", kubeConfig: {secretRef: {name: edge}}")}, after: editCfg, says: "another cluster", verdict: failsStrict,
		},
		"a source that a chart makes": {before: files{"cluster/x.yaml": kustomization("x", "./deploy", "sourceRef: {kind: OCIRepository, name: x}")}, after: editCfg, effects: "web upgrade"},
	})
}

func TestTheWorkTreeIsLeftAsItIs(t *testing.T) {
	top := commit(t, fleet)
	editCfg.write(t, top)
	state := func() string {
		index, err := os.ReadFile(filepath.Join(top, ".git", "index"))
		must(t, err)
		return string(index) + git(t, top, "--no-optional-locks", "status", "--porcelain", "--ignored")
	}
	before := state()
	(story{}).diff(t, top)
	if state() != before {
		t.Errorf("the index or the files have changed: %s", git(t, top, "status"))
	}
}
