// Package e2e holds the scenarios of the run command. Each uses the real binary
// on a real kube-apiserver, and the real helm-controller given HELM_CONTROLLER.
package e2e

import (
	"strings"
	"testing"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/test/harness"
)

const (
	// bad fails the test chart for good.
	bad                 = "name: Not_A_Name"
	uninstallsOnFailure = "spec: {upgrade: {remediation: {strategy: uninstall, remediateLastFailure: true}}}"
)

var (
	from       = harness.From
	setting    = harness.Setting
	unless     = harness.Unless
	fromValues = from("ConfigMap/values")
)

func TestMain(m *testing.M) { harness.Main(m) }

func newWorld(t *testing.T) *harness.World {
	t.Helper()
	t.Parallel()
	return harness.New(t)
}

// healthy is a world with the release web, deployed from the ConfigMap values.
func healthy(t *testing.T, patches ...string) *harness.World {
	t.Helper()
	w := newWorld(t)
	deploy(w, patches...)
	return w
}

func deploy(w *harness.World, patches ...string) {
	w.T.Helper()
	w.Values("values", "a: 1")
	w.Release("web", append([]string{fromValues}, patches...)...)
	settle(w, "web")
}

// settle waits until Flux has done all that it will do unasked. A real one often
// has one more reconcile queued after an install, which would pick up the test's edit.
func settle(w *harness.World, name string) {
	w.T.Helper()
	w.AwaitRelease(name, "idle", (*release.Release).AtRest)
	w.Reconcile(name)
	w.AwaitRelease(name, "idle again", (*release.Release).AtRest)
}

// stalled is a world in which the first install of web has failed on bad values.
func stalled(t *testing.T, patches ...string) *harness.World {
	t.Helper()
	w := newWorld(t)
	w.Values("values", bad)
	w.Release("web", append([]string{fromValues}, patches...)...)
	settle(w, "web")
	w.AwaitStalled("web")
	return w
}

func dependsOn(name string) string { return "spec: {dependsOn: [{name: " + name + "}]}" }

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in %q", part, text)
		}
	}
}

func revision(rel *release.Release) int { return rel.Status.Latest.Number }

func triggered(rel *release.Release) bool { return rel.Tokens.Requested != "" }

// triggers waits until the watcher is done with web, and checks its triggers so far.
func triggers(t *testing.T, x *harness.Watcher, state string, requests, forces float64) {
	t.Helper()
	x.AwaitState("web", state)
	equal(t, "requests", x.Metric("triggers_total", "action=request"), requests)
	equal(t, "forces", x.Metric("triggers_total", "action=force"), forces)
}

// command runs one of the commands in the world's namespace, as an administrator. It returns all that it has printed.
func command(w *harness.World, line string) (output string, exitCode int) {
	w.T.Helper()
	stdout, stderr, exitCode := w.Command(w.Cluster.Config, append(strings.Fields(line), "-n", w.Namespace)...)
	return stdout + stderr, exitCode
}

// noWrites checks that the watcher has sent nothing but reads.
func noWrites(t *testing.T, x *harness.Watcher) {
	t.Helper()
	for _, request := range x.Proxy.Requests("", "") {
		if request.Verb != "get" && request.Verb != "list" && request.Verb != "watch" {
			t.Errorf("the watcher wrote: %+v", request)
		}
	}
}

// canary adds a release, and waits until the watcher has triggered it. All that
// happened to releases and ConfigMaps before has then been looked at.
func canary(w *harness.World, x *harness.Watcher) {
	w.T.Helper()
	w.Values("canary", "a: 1")
	w.Release("canary", from("ConfigMap/canary"), harness.NoController)
	x.AwaitState("canary", "current")
	w.Values("canary", "a: 2")
	x.AwaitMetric(1, "release_triggers_total", "name=canary")
}
