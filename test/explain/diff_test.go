package explain_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/values-watcher/values-watcher/internal/command/preview"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/test/harness"
)

func configMap(name, content string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {values.yaml: %q}}\n", name, content)
}

func helmRelease(name, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: %s}, spec: {interval: 60m, %s}}\n", name, spec)
}

const echoChart = "chart: {spec: {chart: echo, sourceRef: {kind: HelmRepository, name: charts}}}"

// diff returns all that diff prints about the input, without padding.
func (u user) diff(wantCode int, input string, flags ...string) string {
	u.T.Helper()
	stdout, stderr, code := u.Pipe(u.config, input, append([]string{"diff", "-f", "-", "-n", u.Namespace}, flags...)...)
	u.lacks(stdout+stderr, password, "\x1b")
	if code != wantCode {
		u.T.Fatalf("diff exited with %d, want %d:\n%s%s", code, wantCode, stdout, stderr)
	}
	return squeeze(stdout + stderr)
}

// shop makes web and api, which share a ConfigMap that api overrides.
func (u user) shop() {
	u.T.Helper()
	u.Values("common", "log: {level: info}")
	u.Release("web", harness.From("ConfigMap/common"))
	u.Release("api", harness.From("ConfigMap/common"), "spec: {values: {log: {level: warn}}}")
	u.AwaitInstalled("web")
	u.AwaitInstalled("api")
}

func TestDiffSaysWhichValueWouldChangeAndWhichIsOverridden(t *testing.T) {
	u := newUser(t)
	u.shop()
	edit := configMap("common", "log: {level: debug}")

	u.has(u.diff(0, edit, "--check"), "api none log.level is overridden by spec.values\nweb upgrade log.level: info -> debug\n1 of 2 releases would upgrade")
	u.has(u.diff(0, edit, "web"), "1 of 1 releases")
	u.has(u.diff(1, edit, "wbe"), "not found")
	u.has(u.diff(0, edit, "-l", "team=none"), "touches no HelmRelease")
	u.has(u.diff(0, configMap("common", "log: {level: \"`@all` <b>\\e\"}"), "-o", "markdown"), "**1 of 2 releases", "- `log.level`: `info` → `` \"`@all` <b>")
	u.has(u.diff(2, configMap("common", "log: [\n"), "--check"), "2 releases invalid api, web\nConfigMap/common key values.yaml is invalid YAML at line 1")
	u.has(u.diff(2, strings.Replace(edit, "values.yaml", "values.yml", 1), "--check"), "2 releases missing api, web", "did you mean values.yml?")
	u.has(u.diff(0, configMap("common", "log: {level: '${LEVEL}'}"), "--check"), "web unknown not checked:", "Flux may substitute")
	u.has(u.diff(0, strings.Replace(edit, "{name:", "{namespace: other, name:", 1)), "touches no", "the namespace other")
	u.has(u.diff(0, edit, "-n", "default"), "the namespace default: it has no HelmRelease")
	u.has(u.diff(1, edit+"\tbad"), "standard input is invalid YAML at line 3")

	stdout, _ := u.run(0, "status", "-n", u.Namespace, "--source", "cm/common")
	u.has(stdout, "web", "api")
	_, stderr := u.run(0, "status", "-n", u.Namespace, "--source", "Secret/common")
	u.has(stderr, "No HelmReleases found", "that use Secret/common")
}

func TestDiffOfAHelmReleaseCoversWhatElseMakesHelmRun(t *testing.T) {
	u := newUser(t)
	u.shop()
	const from = ", valuesFrom: [{kind: ConfigMap, name: common}]"
	for input, want := range map[string]string{
		helmRelease("web", echoChart+from):                                                     "web none\n",
		helmRelease("web", echoChart+from+", timeout: 1m"):                                     "web none\n",
		helmRelease("web", echoChart+from+", values: {a: '1'}"):                                `web upgrade a: added "1"`,
		helmRelease("web", echoChart+from+", values: {a: 1}, suspend: true"):                   "web none a: added 1\nit is suspended",
		helmRelease("web", echoChart+from+", values: {a: '${A}'}"):                             "web unknown",
		helmRelease("web", echoChart+from+", releaseName: other"):                              "web upgrade its Helm name",
		helmRelease("web", strings.Replace(echoChart, "echo", "echo, version: 2.0.0", 1)+from): "web upgrade the chart changes from 1.0.0 to 2.0.0",
		helmRelease("web", strings.Replace(echoChart, "echo", "echo, version: 2.x", 1)+from):   "web unknown",
		helmRelease("web", echoChart+", upgrade: {preserveValues: true}"):                      "log.level: removed info\nupgrade.preserveValues keeps",
		helmRelease("new", echoChart+from):                                                     "new upgrade log.level: added info\na new release",
		helmRelease("new", echoChart+", valuesFrom: [{kind: Secret, name: absent}]"):           "new missing",
	} {
		u.has(u.diff(0, input), want)
	}
}

func TestDiffKnowsWhenTheWatcherForces(t *testing.T) {
	u := newUser(t)
	u.Values("cfg", "name: Not_A_Name")
	u.Release("web", harness.From("ConfigMap/cfg"))
	u.AwaitStalled("web")
	u.settle("web")
	comment := configMap("cfg", "name: Not_A_Name # again")
	u.has(u.diff(0, comment), "web upgrade the watcher forces it")
	u.has(u.diff(0, comment, "--trigger=request"), "web none")
	u.Patch("web", harness.Unlabelled)
	u.has(u.diff(0, configMap("cfg", "a: 1")), "web none", "only with flux reconcile")
}

func TestDiffKeepsTheKeysThatFluxLeavesAlone(t *testing.T) {
	u := newUser(t)
	u.ApplyValues("apps", "cfg", "a: 1")
	u.PatchSource("ConfigMap/cfg", "data: {added: 'b: 1'}", client.FieldOwner("operator"))
	u.Release("web", harness.From("ConfigMap/cfg", "ConfigMap/cfg:added"))
	u.AwaitInstalled("web")
	u.has(u.diff(0, configMap("cfg", "a: 2"), "--check"), "web upgrade a: (masked) -> 2\n1 of 1")
}

func TestDiffKeepsAKeyThatAnotherControllerAppliedAsStringData(t *testing.T) {
	u := newUser(t)
	secret := func(key string) string {
		return fmt.Sprintf(`{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "stringData": {%q: "a: 1"}}`, key)
	}
	for writer, key := range map[string]string{"kustomize-controller": "values.yaml", "operator": "added"} {
		u.Must(u.Cluster.Clientset.CoreV1().RESTClient().Patch(types.ApplyPatchType).Namespace(u.Namespace).Resource("secrets").Name("db").
			Param("fieldManager", writer).Body([]byte(secret(key))).Do(t.Context()).Error())
	}
	u.Release("web", harness.From("Secret/db", "Secret/db:added"))
	u.AwaitInstalled("web")
	u.has(u.diff(0, secret("values.yaml"), "--check"), "web none")
}

func TestThePreviewIsWhatHappens(t *testing.T) {
	u := newUser(t)
	random := rand.New(rand.NewPCG(3, 4))
	document := func() string {
		return fmt.Sprintf("{a: %d, m: {b: %d}} # %d", random.IntN(2), random.IntN(2), random.Int())
	}
	u.Values("x", document())
	u.Values("z", "{a: 0}")
	releases := map[string][]string{
		"one": {harness.From("ConfigMap/x")}, "later": {harness.From("ConfigMap/x", "ConfigMap/z")}, "earlier": {harness.From("ConfigMap/z", "ConfigMap/x")},
		"inline": {harness.From("ConfigMap/x"), "spec: {values: {m: {b: 7}}}"}, "text": {harness.From("ConfigMap/z@whole")},
	}
	for name, patches := range releases {
		u.Release(name, patches...)
		u.AwaitInstalled(name)
	}
	u.Watch("--flap-interval=0")
	seen := map[preview.Effect]int{}
	for range 8 {
		name, content := "x", document()
		if random.IntN(3) == 0 {
			name, content = "z", fmt.Sprintf("{a: %d}", random.IntN(2))
		}
		var diff preview.Diff
		u.Must(json.Unmarshal([]byte(u.diff(0, configMap(name, content), "-o", "json")), &diff))
		want := map[string]int{}
		for name := range releases {
			want[name] = u.Get(name).Status.Latest.Number
		}
		for _, r := range diff.Releases {
			seen[r.Effect]++
			if r.Effect == preview.Upgrade {
				want[r.Name]++
			}
		}

		u.Values(name, content)
		u.run(0, "wait", "-n", u.Namespace)
		for name, revision := range want {
			if got := u.AwaitRelease(name, "idle", (*release.Release).AtRest).Status.Latest.Number; got != revision {
				t.Fatalf("%s is at revision %d, and %d was foretold: %+v", name, got, revision, diff)
			}
		}
	}
	if seen[preview.Upgrade] < 3 || seen[preview.None] < 3 {
		t.Errorf("the changes are too alike: %v", seen)
	}
}

func TestCommandsListOnlySoManyPathsAndCountTheRest(t *testing.T) {
	u := newUser(t)
	u.Values("cfg", "a: ["+strings.Repeat("1,", 1005)+"]")
	u.Release("web", harness.From("ConfigMap/cfg"), harness.NoController)

	out := u.diff(0, configMap("cfg", "a: ["+strings.Repeat("2,", 1005)+"]"), "-o", "json")

	u.has(out, `"effect": "upgrade"`, `"a[999]"`, "5 more paths")
	u.lacks(out, `"a[1000]"`)
	u.store("web", 1, "deployed", `{"a": [`+strings.Repeat("3,", 1004)+`3]}`)
	for _, command := range []string{"values", "history", "diff"} {
		out := u.output(0, command, "web")
		u.has(out, "a[999]", "5 more paths")
		u.lacks(out, "a[1000]")
	}
}
