package explain_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/values-watcher/values-watcher/test/cluster"
	"github.com/values-watcher/values-watcher/test/harness"
)

const (
	fromCfg = ", valuesFrom: [{kind: ConfigMap, name: cfg}]"
	fromDB  = ", valuesFrom: [{kind: Secret, name: db}]"
	fromOCI = "chartRef: {kind: OCIRepository, name: chart}"
	hasVars = "{prune: true, postBuild: {substitute: {TAG: v1}, substituteFrom: [{kind: ConfigMap, name: vars}, {kind: Secret, name: vars, optional: true}]}}"
)

func object(apiVersion, kind, name, rest string) string {
	return fmt.Sprintf("---\n{apiVersion: %s, kind: %s, metadata: {name: %s}, %s}\n", apiVersion, kind, name, rest)
}

func ociRepository(chart, ref string) string {
	return object("source.toolkit.fluxcd.io/v1", "OCIRepository", "chart", "spec: {interval: 1h, url: 'oci://charts.test/"+chart+"', ref: {"+ref+"}}")
}

func kustomization(name, spec string) string {
	return object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name, "spec: {interval: 1h, sourceRef: {kind: GitRepository, name: fleet}, "+spec[1:])
}

func variables(data string) string { return object("v1", "ConfigMap", "vars", "data: {"+data+"}") }

func crd(group, kind, plural string) string {
	return object("apiextensions.k8s.io/v1", "CustomResourceDefinition", plural+"."+group, fmt.Sprintf("spec: {group: %s, scope: Namespaced, names: {kind: %s, plural: %s}, "+
		"versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}", group, kind, plural))
}

// applyAsFlux applies manifests as the Kustomization apps does, and waits until their kinds are served.
func (u user) applyAsFlux(manifests ...string) {
	u.T.Helper()
	labels := strings.TrimSuffix(strings.TrimPrefix(u.AppliedBy("apps"), "metadata: {"), "}")
	for _, manifest := range manifests {
		objects, err := cluster.Parse([]byte(strings.Replace(manifest, "metadata: {", "metadata: {namespace: "+u.Namespace+", "+labels+", ", 1)))
		u.Must(err)
		u.Await(func() error {
			return u.Cluster.Client.Apply(u.T.Context(), client.ApplyConfigurationFromUnstructured(objects[0]), client.FieldOwner("kustomize-controller"), client.ForceOwnership)
		})
	}
}

// foretells runs diff --check on each input, and looks for a text in what it prints. A text that begins with "!" fails the check.
func (u user) foretells(cases map[string]string, flags ...string) {
	u.T.Helper()
	for input, want := range cases {
		text, fails := strings.CutPrefix(want, "!")
		u.has(u.diff(map[bool]int{true: 2}[fails], input, append(flags, "--check")...), text)
	}
}

func TestDiffKnowsWhatAKustomizationDoesWithItsManifests(t *testing.T) {
	shared := newGitUser(t)
	shared.Apply(crd("external-secrets.io", "ExternalSecret", "externalsecrets"))
	if _, err := shared.Cluster.Clientset.RESTClient().Get().AbsPath("/apis/source.toolkit.fluxcd.io/v1/ocirepositories").DoRaw(t.Context()); err != nil {
		shared.Apply(crd("source.toolkit.fluxcd.io", "OCIRepository", "ocirepositories"))
	}
	for name, story := range map[string]func(user){
		"variables are filled in":                fillsInVariables,
		"an edited variable finds its releases":  followsAnEditedVariable,
		"a Secret may be made by a controller":   knowsMadeSecrets,
		"an OCIRepository decides the chart":     followsTheOCIRepository,
		"what is left out is pruned":             prunes,
		"a repository is compared":               comparesARepositoryWithTheCluster,
		"some edits are not applied, or refused": knowsWhatIsNotApplied,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			story(user{shared.Env.World(t), shared.config})
		})
	}
}

func fillsInVariables(u user) {
	u.Source("ConfigMap/vars", "ENV", "prod")
	u.Source("Secret/vars", "PW", password)
	u.GitObject("Kustomization", "apps", hasVars, "{}")
	web := helmRelease("web", echoChart+fromCfg)
	u.applyAsFlux(configMap("cfg", "env: prod\ntag: v1"), web)
	u.AwaitReady("web")
	const same = "env: ${ENV}\ntag: ${TAG}\n"
	u.foretells(map[string]string{
		configMap("cfg", same):                                                                  "web none\n",
		configMap("cfg", same+"a: ${NO:=x}-$${NO}"):                                             `web upgrade a: added "x-${NO}"`,
		configMap("cfg", same+"a: x${PW:2:5}x"):                                                 "web upgrade a: added (masked)",
		configMap("cfg", same+"a: ["):                                                           "!web invalid ConfigMap/cfg key values.yaml is invalid YAML",
		configMap("cfg", same+"a: ${NO}"):                                                       "!the variable NO is not set",
		configMap("cfg", same) + variables("ENV: stage"):                                        "web upgrade env: prod -> stage",
		configMap("cfg-1", same) + strings.Replace(web, "cfg", "cfg-1", 1):                      "web none\n",
		configMap("cfg", same) + kustomization("apps", strings.Replace(hasVars, "v1", "v2", 1)): "web upgrade tag: v1 -> v2",
	})
	viewer := u.viewer()
	viewer.foretells(map[string]string{
		configMap("cfg", same):           "web unknown not checked: the variable ENV, TAG",
		configMap("cfg", same+"a: 1"):    "web upgrade a: added 1\n",
		configMap("cfg", same+"a: ["):    "!web invalid",
		configMap("cfg", same+"${MORE}"): "web unknown",
	})
	viewer.diff(2, configMap("cfg", same+"a: 1"), "--strict")
}

func followsAnEditedVariable(u user) {
	u.Source("ConfigMap/vars", "ENV", "prod")
	u.GitObject("Kustomization", "apps", hasVars, "{}")
	u.applyAsFlux(helmRelease("web", echoChart+", values: {env: prod}"), helmRelease("api", echoChart+", values: {a: 1}"))
	u.foretells(map[string]string{
		variables("ENV: stage"):            "the change edits its variable ENV, and its manifests are not in the input\n0 of 2",
		variables("ENV: prod"):             "touches no HelmRelease",
		variables("ENV: prod, not-one: x"): "!is no name for a variable",
	})
}

func knowsMadeSecrets(u user) {
	external := func(key string) string {
		return object("external-secrets.io/v1", "ExternalSecret", "from-vault", "spec: {target: {name: db}, dataFrom: [{extract: {key: "+key+"}}]}")
	}
	web := helmRelease("web", echoChart+fromDB)
	u.foretells(map[string]string{
		web:                 "!web missing",
		web + external("a"): "a controller makes it for ExternalSecret/from-vault",
		web + object("bitnami.com/v1alpha1", "SealedSecret", "db", "spec: {}"):             "web upgrade",
		web + object("cert-manager.io/v1", "Certificate", "tls", "spec: {secretName: db}"): "web upgrade",
	})
	u.Source("Secret/db", "values.yaml", "a: 1")
	u.applyAsFlux(external("a"), web)
	u.AwaitReady("web")
	u.foretells(map[string]string{external("a"): "web none", external("b"): "web unknown"})
}

func followsTheOCIRepository(u user) {
	u.applyAsFlux(ociRepository("echo", "tag: 1.0.0"), helmRelease("web", fromOCI), helmRelease("api", echoChart))
	renamed := strings.Replace(echoChart, "echo", "other", 1)
	u.foretells(map[string]string{
		ociRepository("echo", "tag: 1.0.0"):                                               "web none\n0 of 1",
		ociRepository("echo", "tag: 1.1.0"):                                               "to 1.1.0\n1 of 1",
		ociRepository("echo", "semver: 1.x"):                                              "web unknown",
		ociRepository("other", "tag: 1.0.0"):                                              "if its Chart.yaml has another name, Flux uninstalls",
		helmRelease("api", renamed):                                                       "api upgrade the chart's name changes to other, so Flux uninstalls",
		helmRelease("api", renamed+", upgrade: {chartNameChangeStrategy: InPlaceUpdate}"): "api upgrade the chart changes to other\n",
	})
}

func prunes(u user) {
	cfg, web := configMap("cfg", "a: 1"), helmRelease("web", echoChart+fromCfg)
	entry := func(name, kind string) string { return fmt.Sprintf("{id: %s_%s__%s}", u.Namespace, name, kind) }
	u.GitObject("Kustomization", "apps", "{prune: true}", "{inventory: {entries: ["+entry("cfg", "ConfigMap")+", "+entry("web", "HelmRelease")+"]}}")
	u.applyAsFlux(cfg, web)
	u.AwaitReady("web")
	u.foretells(map[string]string{web: "web unknown the input leaves out ConfigMap/cfg, which was applied with the release and may be pruned; add it, or pass --kustomization"})
	u.foretells(map[string]string{
		web + cfg: "web none\n",
		web:       "!web missing ConfigMap/cfg is not in the input, so it is pruned",
		cfg:       "web uninstall",
		configMap("cfg-1", "a: 2") + strings.Replace(web, "cfg", "cfg-1", 1): "web upgrade a: 1 -> 2",
	}, "--kustomization=apps")
	u.has(u.diff(1, web, "--kustomization=aps"), "neither in the cluster nor in the input")
	u.has(u.diff(2, web+cfg+kustomization("other", "{path: ./other, prune: true}"), "--strict"), "it is new, and its manifests are not in the input")
	u.diff(0, web+cfg, "--strict")
	u.PatchSource("ConfigMap/cfg", "metadata: {annotations: {kustomize.toolkit.fluxcd.io/prune: disabled}}")
	u.foretells(map[string]string{web: "web none"}, "--kustomization="+u.Namespace+"/apps")
}

func knowsWhatIsNotApplied(u user) {
	u.GitObject("Kustomization", "apps", "{prune: true}", "{}")
	web := helmRelease("web", echoChart+fromCfg+", values: {own: 1}")
	immutable := func(content string) string {
		return strings.Replace(configMap("fixed", content), ", data:", ", immutable: true, data:", 1)
	}
	u.applyAsFlux(configMap("cfg", "a: 1"), web, immutable("a: 1"), helmRelease("api", echoChart+", valuesFrom: [{kind: ConfigMap, name: fixed}]"))
	u.Patch("web", "spec: {values: {a: 9}}")
	u.AwaitDeployed("web", `{"a":9,"own":1}`)
	const sealed = "ENC[AES256_GCM,data:eA==,iv:eA==,tag:eA==,type:str]"
	u.foretells(map[string]string{
		web + configMap("cfg", "a: 2"): "web none a is overridden by spec.values",
		immutable("a: 2"):              "!apps would fail: ConfigMap/fixed is immutable",
		immutable("a: 1"):              "0 of 1",
		strings.Replace(configMap("cfg", "b: 2"), "{name:", "{annotations: {kustomize.toolkit.fluxcd.io/ssa: IfNotPresent}, name:", 1): "web none warning: Flux does not apply ConfigMap/cfg",
		configMap("cfg", "pw: "+sealed+"\nsops:\n  mac: "+sealed):                                                                      "!is still encrypted with SOPS",
		configMap("cfg", "a: 1") + strings.Replace(web, "own: 1", "own: 1, tag: 1.10", 1):                                              "tag in spec.values: 1.10 is read as 1.1; quote it",
	})
	u.GitObject("Kustomization", "apps", "{decryption: {provider: sops}}", "{}")
	whole := strings.Replace(configMap("cfg", sealed), ", data:", ", sops: {mac: x}, data:", 1)
	u.foretells(map[string]string{whole: "web unknown", configMap("cfg", "pw: "+sealed+"\nsops:\n  mac: "+sealed): "!is still encrypted"})
}

func TestDiffWithABaseNeedsNoCluster(t *testing.T) {
	u := newUser(t)
	u.config = &rest.Config{} // an empty kubeconfig
	others := helmRelease("web", fromOCI+fromCfg) + helmRelease("api", echoChart+fromDB)
	cfg, chart := configMap("cfg", "a: 1\nenv: ${ENV}"), ociRepository("echo", "tag: 1.0.0")
	base := filepath.Join(t.TempDir(), "main.yaml")
	u.Must(os.WriteFile(base, []byte(cfg+chart+others), 0o600))
	u.foretells(map[string]string{
		cfg + chart + others:                    "2 releases none\n",
		configMap("cfg", "a: 2\nenv: ${ENV}"):   "web upgrade a: 1 -> 2",
		configMap("cfg", "a: [\nenv: ${ENV}"):   "!web invalid",
		configMap("cfg", "a: 1\nenv: ${OTHER}"): "web unknown",
		ociRepository("echo", "tag: 2.0.0"):     "web upgrade the chart changes from 1.0.0 to 2.0.0",
		chart + others:                          "pass --kustomization",
		helmRelease("new", echoChart+fromDB):    "Secret/db in " + u.Namespace + ": it is neither in the input nor in the base",
	}, "--base", base)
	u.foretells(map[string]string{chart + others: "!web missing ConfigMap/cfg", cfg + others: "!web missing OCIRepository/chart"}, "--base", base, "--kustomization=apps")
	u.diff(0, cfg+chart+others, "--base", base, "--strict")
	u.diff(2, configMap("cfg", "a: 1\nenv: ${OTHER}"), "--base", base, "--strict")

	withVars := cfg + chart + others + kustomization("apps", "{prune: true, postBuild: {substituteFrom: [{kind: ConfigMap, name: vars}]}}")
	u.Must(os.WriteFile(base, []byte(withVars+variables("ENV: prod")), 0o600))
	u.foretells(map[string]string{withVars + variables("ENV: stage"): "web upgrade env: prod -> stage"}, "--base", base, "--kustomization=apps")
}

func TestDiffOfAReleaseGoesByWhatHelmHas(t *testing.T) {
	u := newUser(t)
	u.Values("cfg", "a: 2")
	u.staged("web", harness.From("ConfigMap/cfg"), "Ready False StateError forbidden")
	u.PatchStatus("web", fmt.Sprintf(`status: {lastAttemptedConfigDigest: "sha256:%x"}`, sha256.Sum256([]byte("a: 2\n"))))
	u.store("web", 1, "deployed", `{"a": 1}`)
	const want = "Helm does not have these values, and gets them once Flux is past StateError"
	u.has(u.output(0, "diff", "web"), "web upgrade a: (masked) -> 2", want)
	u.has(u.viewer().output(0, "diff", "web"), want)
	u.store("web", 1, "deployed", `{"a": 2}`)
	u.has(u.output(0, "diff", "web"), "web none")
}
