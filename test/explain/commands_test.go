package explain_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	"github.com/values-watcher/values-watcher/test/flux"
	"github.com/values-watcher/values-watcher/test/harness"
)

func TestStatusListsReleasesAndChecksThem(t *testing.T) {
	u := newUser(t)
	team := "metadata: {labels: {team: " + u.Namespace + "}}"
	other := u.Neighbour()
	other.Release("far", team, harness.Unlabelled)
	u.Release("good", team)
	u.stall("bad")
	u.AwaitReady("good")
	other.AwaitReady("far")

	u.awaitRow("NAME WATCHED SUSPENDED READY VALUES STUCK FINDING SUMMARY\nbad yes no False current yes RetriesExhausted out of retries")
	u.awaitRow("\ngood yes no True current no -")
	u.Await(func() error {
		stdout, stderr, code := u.command("status", "-n", u.Namespace, "--check")
		u.lacks(stdout, "far", "NAMESPACE")
		return harness.Unless(code == 2 && stderr == "values-watcher: stuck: "+u.Namespace+"/bad\n", "exit code %d: %s", code, stderr)
	})

	stdout, _ := u.run(0, "status", "-A", "-l", "team="+u.Namespace, "--check")
	u.has(squeeze(stdout), "NAMESPACE NAME", other.Namespace+" far no no True current no NotWatched", u.Namespace+" good")
	u.lacks(stdout, "bad")
}

func TestJSONAndYAMLKeepTheirShape(t *testing.T) {
	u := newUser(t)
	stdout, _ := u.run(0, "status", "-n", u.Namespace, "-o", "json")
	u.has(stdout, `"releases": []`)
	u.Release("web", harness.From("ConfigMap/cfg?"), harness.Unlabelled)
	u.AwaitReady("web")

	var want map[string]any
	u.Must(json.Unmarshal(fmt.Appendf(nil, `{
		"namespace": %[1]q, "name": "web", "watched": false, "suspended": false, "ready": "True", "values": "current", "stuck": false,
		"findings": [{"code": "NotWatched", "stuck": false, "summary": "not opted in with the label valueswatcher.dev/watch",
			"detail": "values-watcher does not trigger this release when its sources change.", "fluxMessage": "",
			"commands": ["kubectl label helmrelease web -n %[1]s valueswatcher.dev/watch=enabled --overwrite"]}],
		"sources": [{"kind": "ConfigMap", "name": "cfg", "key": "values.yaml", "usedFor": "values", "optional": true,
			"state": "missing", "writer": "", "writtenAt": null}],
		"watcher": {"action": "none", "rule": "not-watched", "hold": "", "message": "It leaves the release alone, because it is not watched."},
		"rollout": {"group": "", "wave": 0, "gated": false, "held": false},
		"links": [], "notChecked": []}`, u.Namespace), &want))
	explained := maps.Clone(want)
	explained["links"], explained["notChecked"] = nil, nil
	for _, link := range [][3]string{
		{"commit", "right", "no Kustomization applies it"},
		{"variables", "right", "no Kustomization on the way has any"},
		{"makers", "right", "nothing else makes the release or its sources"},
		{"chart", "unseen", "the HelmRepository " + u.Namespace + "/charts: the cluster does not serve that kind"},
		{"sources", "right", "the values merge"},
		{"turn", "right", "nothing holds a change back"},
		{"dependencies", "right", "no change waits for a dependency"},
		{"release", "right", "it is Ready, and revision 1 has the current values"},
		{"storage", "unseen", "whether Helm's storage agrees with Flux: it has no revision of the release, and Flux names none"},
		{"pods", "unseen", "which workloads it should have, from Helm's storage: Helm's storage does not have revision 1"},
	} {
		links, _ := explained["links"].([]any)
		explained["links"] = append(links, map[string]any{"name": link[0], "state": link[1], "message": link[2]})
		if notes, _ := explained["notChecked"].([]any); link[1] == "unseen" {
			explained["notChecked"] = append(notes, link[2])
		}
	}
	for _, format := range []string{"json", "yaml"} {
		for command, want := range map[string]map[string]any{"explain web": explained, "status": {"releases": []any{want}}} {
			stdout, _ := u.run(0, append(strings.Fields(command), "-n", u.Namespace, "-o", format)...)
			var got map[string]any
			u.Must(yaml.Unmarshal([]byte(stdout), &got))
			if diff := cmp.Diff(want, got); diff != "" || json.Valid([]byte(stdout)) != (format == "json") {
				t.Errorf("%s -o %s printed\n%s\n%s", command, format, stdout, diff)
			}
		}
	}
}

func TestTheContextGivesTheNamespaceAndIsCarriedIntoCommands(t *testing.T) {
	u := newUser(t)
	u.Release("web", harness.Unlabelled, harness.NoController)
	path := u.Kubeconfig(u.config)
	config, err := clientcmd.LoadFromFile(path)
	u.Must(err)
	config.Contexts["my prod"] = config.Contexts[config.CurrentContext].DeepCopy()
	config.Contexts["my prod"].Namespace = u.Namespace
	u.Must(clientcmd.WriteToFile(*config, path))

	stdout, _ := u.run(0, "explain", "web", "--kubeconfig", path, "--context", "my prod")
	u.has(stdout, "--overwrite --kubeconfig="+path+" '--context=my prod'\n")
	stdout, _ = u.run(0, "status", "--kubeconfig", path, "--context", "my prod")
	u.has(stdout, "web")
}

func TestBadInputGetsAnErrorThatNamesTheCause(t *testing.T) {
	u := newUser(t)
	u.Release("shop", harness.NoController)
	for args, want := range map[string]string{
		"explain":                         "the name of one HelmRelease",
		"explain a b":                     "got 2",
		"explain apps/web":                "its namespace with -n",
		"explain Web":                     "cannot be the name",
		"explain shpo -n " + u.Namespace:  "did you mean shop?",
		"explain other -n " + u.Namespace: "HelmRelease other not found in the namespace " + u.Namespace,
		"explain web -o table":            "json or yaml",
		"status web":                      "values-watcher explain web",
		"status -A -n apps":               "not both",
		"status -n ../x":                  "--namespace must be",
		"status -l a=(":                   "--selector must be",
		"status --timeout 0":              "--timeout must be",
		"status --stalled-retries -1":     "--stalled-retries must be",
		"status --context nowhere":        "nowhere",
	} {
		stdout, stderr := u.run(1, append(strings.Fields(args), "--check")...)
		if u.has(stderr, want); stdout != "" {
			t.Errorf("%s printed %q", args, stdout)
		}
	}
}

func TestTheShellCompletesReleasesNamespacesAndFormats(t *testing.T) {
	u := newUser(t)
	u.Release("web", harness.NoController)
	u.Release("db", harness.NoController)
	for args, want := range map[string]string{
		"explain -n " + u.Namespace + " w":     "web\n:4\n",
		"explain -n " + u.Namespace + " web d": ":4\n",
		"explain --context nowhere w":          ":4\n",
		"status -n flux-":                      "flux-system\n:4\n",
		"status -o j":                          "json\nyaml\n:4\n",
	} {
		if got, _ := u.run(0, strings.Fields("__complete "+args)...); got != want {
			t.Errorf("%s completes to %q, want %q", args, got, want)
		}
	}
	script, _ := u.run(0, "completion", "bash")
	u.has(script, "values-watcher")
}

func TestStatusOfAThousandReleasesReadsEachSourceOnceAndWritesNothing(t *testing.T) {
	const releases, own = 1000, 100
	t.Parallel()
	w := harness.NewEnv(t, harness.Options{NoFlux: true}).World(t) // in a shared cluster, each later explain would list them all
	u := user{w, w.Cluster.Config}
	u.Must(flux.InstallCRD(t.Context(), u.Cluster, u.Version))
	u.Values("shared", strings.Repeat("# a comment\n", 100)+"a: 1")
	u.Source("Secret/shared", "values.yaml", "password: "+password)
	u.Release("base", harness.NoController)
	u.Each(own, func(i int) { u.Values(fmt.Sprint("own-", i), "b: 2") })
	u.Each(releases, func(i int) {
		u.Release(fmt.Sprint("r-", i), harness.NoController, "{metadata: {labels: {crowd: "+u.Namespace+"}}, spec: {dependsOn: [{name: base}]}}",
			harness.From("ConfigMap/shared", "Secret/shared", fmt.Sprint("ConfigMap/own-", i%own)))
	})
	through := u.Proxy(u.config)
	u.config = through.Config

	began := time.Now()
	stdout, _ := u.run(0, "status", "-A", "-l", "crowd="+u.Namespace)
	t.Logf("status -A took %s", time.Since(began))
	got := map[string]int{"rows": strings.Count(stdout, " pending ")}
	for _, request := range through.Requests("", "") {
		got[request.Verb+" "+request.Resource]++
	}
	want := map[string]int{
		"rows": releases, "get ": 1, "get customresourcedefinitions": 1, "get namespaces": 1,
		"list helmreleases":    5, // pages of the chosen, and of all
		"get helmrepositories": 2, "get configmaps": own + 1, "get secrets": 1,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
