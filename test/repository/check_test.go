package repository_test

import (
	"strings"
	"testing"
)

func TestWhatIsGoneIsPruned(t *testing.T) {
	const kept = "kustomize.toolkit.fluxcd.io/prune: disabled"
	spaceAbove := files{"apps/space.yaml": gone, "cluster/space.yaml": fleet["apps/space.yaml"]}
	apps := func(spec string) files {
		return spaceAbove.with(files{"cluster/apps.yaml": kustomization("apps", "./apps", withVars+", "+spec)})
	}
	noApps := files{"cluster/apps.yaml": gone}
	external := files{
		"apps/api.yaml": release("api", "valuesFrom: [{kind: Secret, name: db}]"),
		"apps/db.yaml":  object("external-secrets.io/v1", "ExternalSecret", "apps/db", "spec: {}"),
	}
	tell(t, map[string]story{
		"a release":                    {after: files{"apps/api.yaml": gone}, effects: "api uninstall"},
		"one that is kept":             {before: files{"apps/api.yaml": annotated(fleet["apps/api.yaml"], kept)}, after: files{"apps/api.yaml": gone}},
		"a suspended one":              {before: files{"apps/api.yaml": release("api", "suspend: true")}, after: files{"apps/api.yaml": gone}, effects: "api none"},
		"no prune":                     {before: apps("prune: false"), after: files{"apps/api.yaml": gone}},
		"a Kustomization":              {before: spaceAbove, after: noApps, effects: "api uninstall, web uninstall", says: "pruned with the Kustomization flux-system/apps"},
		"one that orphans":             {before: apps("deletionPolicy: Orphan"), after: noApps},
		"a suspended Kustomization":    {before: apps("suspend: true"), after: noApps},
		"one that deletes at last":     {before: apps("prune: false, deletionPolicy: Delete"), after: noApps, effects: "api uninstall, web uninstall"},
		"one above that":               {before: spaceAbove.with(files{"cluster/apps.yaml": kustomization("teams", "teams", ""), "teams/a.yaml": fleet["cluster/apps.yaml"]}), after: noApps, effects: "api uninstall, web uninstall"},
		"a Namespace":                  {before: spaceAbove, after: files{"cluster/space.yaml": gone}, effects: "api uninstall, web uninstall", says: "pruned with the Namespace apps", verdict: failsStrict},
		"a renamed Kustomization":      {before: spaceAbove, after: files{"cluster/apps.yaml": kustomization("shop", "./apps", withVars)}, effects: "api unknown, web unknown", says: "may uninstall it", verdict: failsStrict},
		"a move with no prune":         {before: apps("prune: false"), after: files{"cluster/apps.yaml": kustomization("shop", "./apps", withVars)}},
		"the root itself":              {before: spaceAbove, after: files{"cluster/sync.yaml": gone}, effects: "api uninstall, web uninstall", verdict: failsStrict},
		"a source":                     {after: files{"apps/web/cfg.yaml": gone}, effects: "web missing", verdict: failsCheck},
		"what makes a Secret":          {before: external, after: files{"apps/db.yaml": gone}, effects: "api missing", says: "ExternalSecret/db is pruned, and with it Secret/db", verdict: failsCheck},
		"the source of a chart":        {after: files{"apps/charts.yaml": gone}, effects: "api missing, web missing", verdict: failsCheck},
		"the source of variables":      {after: files{"cluster/vars.yaml": gone}, effects: "api invalid", says: "from which it takes variables, does not exist", verdict: failsCheck},
		"a release's target":           {before: files{"apps/x.yaml": "{apiVersion: v1, kind: Namespace, metadata: {name: x}}", "apps/api.yaml": release("api", "targetNamespace: x")}, after: files{"apps/x.yaml": gone}, effects: "api missing", verdict: failsCheck},
		"a Kustomization's own source": {after: files{"cluster/sync.yaml": kustomization("flux-system", "./cluster", "")}, says: "which is its source", verdict: failsCheck},
	})
}

func TestWhatFluxRefusesFailsTheCheck(t *testing.T) {
	api := func(spec string) files { return files{"apps/api.yaml": release("api", "values: {env: prod}, "+spec)} }
	needs := func(name, on string) string { return kustomization(name, "./empty", "dependsOn: [{name: "+on+"}]") }
	empty := files{"empty/README.md": ""}
	unset := files{"apps/svc.yaml": object("v1", "Service", "apps/s", "spec: {externalName: '${NONE}'}")}
	kubeconfig := func(key string) files {
		return api("kubeConfig: {secretRef: {name: edge}}").with(files{"apps/edge.yaml": object("v1", "Secret", "apps/edge", "stringData: {"+key+": x}")})
	}
	tell(t, map[string]story{
		"an unknown field":       {after: api("valueFrom: []"), effects: "api invalid", says: "did you mean valuesFrom?", verdict: failsCheck},
		"an allowed one":         {after: api("later: true"), allowed: []string{"spec.later"}, effects: "api unknown", verdict: failsStrict},
		"a day":                  {after: files{"apps/charts.yaml": strings.Replace(fleet["apps/charts.yaml"], "1h", "1d", 1)}, effects: "api invalid, web invalid", verdict: failsCheck},
		"a Kustomization's typo": {after: files{"cluster/apps.yaml": kustomization("apps", "./apps", withVars+", wiat: true")}, says: "wiat", verdict: failsCheck},
		"a neighbour's fault":    {after: editCfg.with(api("timeout: 1d")), effects: "api invalid, web invalid", verdict: failsCheck},
		"no namespace":           {after: files{"apps/x.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: x}}"}, says: "has no namespace", verdict: failsCheck},
		"no decryption":          {after: files{"cluster/s.yaml": encrypted("apps/s", "k", "a")}, says: "no decryption", verdict: failsCheck},
		"an unset variable":      {after: unset, says: "Service/s: the variable NONE is not set", verdict: failsCheck},
		"one that --var sets":    {after: unset, variables: map[string]string{"NONE": "x"}},
		"one in a name":          {after: files{"apps/x.yaml": release("x${NONE}", "")}, effects: "x invalid", verdict: failsCheck},
		"a removed variable":     {after: files{"cluster/vars.yaml": configMap("flux-system/vars", "OTHER: x")}, effects: "api invalid", verdict: failsCheck},
		"an older fault":         {before: unset, after: editCfg, effects: "web upgrade", says: "a fault that is older", verdict: failsStrict},
		"an older one elsewhere": {before: unset, after: files{"cluster/x.yaml": object("v1", "Service", "apps/x", "")}},

		"an absent dependency":      {after: api("dependsOn: [{name: db}]"), effects: "api missing", says: "apps/db, which does not exist", verdict: failsCheck},
		"a sound one":               {after: api("dependsOn: [{name: web}]"), effects: "api none"},
		"a removed one":             {before: api("dependsOn: [{name: web}]"), after: files{"apps/web/web.yaml": gone}, effects: "api missing, web uninstall", verdict: failsCheck},
		"a cycle":                   {before: api("dependsOn: [{name: web}]"), after: files{"apps/web/web.yaml": release("web", fromCfg+", dependsOn: [{name: api}]")}, effects: "web invalid", says: "cycle", verdict: failsCheck},
		"a Kustomization's":         {before: empty, after: files{"cluster/x.yaml": needs("x", "none")}, says: "does not exist", verdict: failsCheck},
		"the root as one":           {before: empty.with(files{"cluster/sync.yaml": gone}), after: files{"cluster/x.yaml": needs("x", "flux-system")}},
		"a removed Kustomization":   {before: empty.with(files{"cluster/x.yaml": needs("x", "z"), "cluster/z.yaml": needs("z", "apps")}), after: files{"cluster/z.yaml": gone}, says: "wait for ever", verdict: failsCheck},
		"a cycle of Kustomizations": {before: empty, after: files{"cluster/x.yaml": needs("x", "z") + needs("z", "x")}, says: "cycle", verdict: failsCheck},
		"one that may be elsewhere": {before: files{"apps/set.yaml": resourceSet("HelmRelease")}, after: api("dependsOn: [{name: db}]"), effects: "api none", says: "whether the HelmRelease apps/db exists", verdict: failsStrict},

		"a window":              {after: files{"apps/api.yaml": annotated(fleet["apps/api.yaml"], "valueswatcher.dev/window: sometimes")}, effects: "api invalid", verdict: failsCheck},
		"a Namespace's freeze":  {after: files{"apps/space.yaml": annotated(fleet["apps/space.yaml"], "valueswatcher.dev/freeze: soon")}, says: "on the Namespace apps", verdict: failsCheck},
		"a kubeconfig":          {before: kubeconfig("value"), after: editCfg, effects: "web upgrade"},
		"one under another key": {before: kubeconfig("value"), after: kubeconfig("config"), effects: "api missing", says: "its kubeconfig", verdict: failsCheck},
	})
}

func resourceSet(kind string) string {
	return object("fluxcd.controlplane.io/v1", "ResourceSet", "apps/set", "spec: {resources: [{kind: "+kind+"}]}")
}

func TestWhatIsNotUnderstoodIsNotPassed(t *testing.T) {
	other := func(apiVersion, kind, spec string) files {
		return files{"apps/x.yaml": object(apiVersion, kind, "apps/x", "spec: {"+spec+"}")}
	}
	sops := func(ciphertext string) files {
		return files{"apps/web/web.yaml": release("web", "valuesFrom: [{kind: ConfigMap, name: cfg}, {kind: Secret, name: db}]"), "apps/db.yaml": encrypted("apps/db", "values.yaml", ciphertext)}
	}
	set := files{"apps/set.yaml": resourceSet("Kustomization")}
	credentials := func(content string) files {
		return files{"apps/charts.yaml": source("HelmRepository", "apps/charts", "url: 'https://charts.test', secretRef: {name: login}") + object("v1", "Secret", "apps/login", "stringData: {password: "+content+"}")}
	}
	tell(t, map[string]story{
		"a harmless kind":           {before: other("apps/v1", "Deployment", "replicas: 1"), after: other("apps/v1", "Deployment", "replicas: 2")},
		"an unknown kind":           {after: other("example.test/v1", "Widget", ""), says: "the Widget apps/x, which is new", verdict: failsStrict},
		"one of a familiar name":    {after: other("example.test/v1", "Secret", ""), says: "does not model", verdict: failsStrict},
		"an untouched one":          {before: other("example.test/v1", "Widget", ""), after: editCfg, effects: "web upgrade"},
		"a new claim":               {after: other("v1", "PersistentVolumeClaim", "")},
		"a pruned claim":            {before: other("v1", "PersistentVolumeClaim", ""), after: files{"apps/x.yaml": gone}, says: "which is pruned", verdict: failsStrict},
		"a ResourceSet":             {before: set, after: files{"apps/set.yaml": resourceSet("HelmRelease")}, says: "the ResourceSet apps/set", verdict: failsStrict},
		"an untouched ResourceSet":  {before: set, after: editCfg.with(files{"README.md": "x"}), effects: "web upgrade"},
		"a file that one may read":  {before: set, after: files{"tenants/x.yaml": release("x", "")}, says: "tenants/x.yaml", verdict: failsStrict},
		"a source that one may":     {before: set, after: files{"apps/x.yaml": configMap("apps/x", "")}, says: "its readers are not in the input", verdict: failsStrict},
		"a source that none reads":  {after: files{"apps/x.yaml": configMap("apps/x", "")}},
		"an edited SOPS file":       {before: sops("a"), after: sops("b"), effects: "web unknown", verdict: failsStrict},
		"an untouched one beside":   {before: sops("a"), after: editCfg, effects: "web unknown", says: "encrypted"},
		"an edit that outranks one": {before: sops("a").with(files{"apps/api.yaml": release("api", "valuesFrom: [{kind: Secret, name: db}], values: {a: 1}")}), after: files{"apps/api.yaml": release("api", "valuesFrom: [{kind: Secret, name: db}], values: {a: 2}")}, effects: "api upgrade"},
		"a moved SOPS file":         {before: sops("a"), after: files{"apps/web/web.yaml": release("web", "valuesFrom: [{kind: Secret, name: db}, {kind: ConfigMap, name: cfg}]")}, effects: "web unknown", verdict: failsStrict},
		"an ignore rule":            {before: files{"cluster/apps.yaml": kustomization("apps", "./apps", withVars+", ignore: [{paths: [/data]}]")}, after: editCfg, effects: "web upgrade", says: "ignore rules", verdict: failsStrict},
		"a source outside Git":      {after: files{"apps/web/web.yaml": release("web", "valuesFrom: [{kind: ConfigMap, name: cgf}]")}, effects: "web unknown", verdict: failsStrict},
		"a release's account":       {after: files{"apps/web/web.yaml": release("web", fromCfg+", serviceAccountName: x")}, effects: "web unknown", says: "serviceAccountName", verdict: failsStrict},
		"a release's timeout":       {after: files{"apps/web/web.yaml": release("web", fromCfg+", timeout: 1m, install: {crds: Skip}")}, effects: "web none"},
		"a resumed release":         {before: files{"apps/api.yaml": release("api", "suspend: true")}, after: files{"apps/api.yaml": release("api", "")}, effects: "api unknown", verdict: failsStrict},
		"a Kustomization's account": {after: files{"cluster/apps.yaml": kustomization("apps", "./apps", withVars+", serviceAccountName: x")}, says: "serviceAccountName", verdict: failsStrict},
		"the root's branch":         {after: files{"cluster/sync.yaml": strings.Replace(fleet["cluster/sync.yaml"], "main", "next", 1)}, says: "the change edits its source", verdict: failsStrict},
		"a repository's password":   {before: credentials("a"), after: credentials(password), says: "takes credentials", verdict: failsStrict},
	})
}
