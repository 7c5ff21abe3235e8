package e2e

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/test/harness"
)

func TestSecretReadThroughLookupIsDeliveredEvenIfItChangedWhileDown(t *testing.T) {
	w := newWorld(t)
	w.Source("Secret/tls", "crt", "first", "other", "x")
	w.Release("web", "spec: {values: {lookup: tls}}", setting("also-watch", " secret/tls:crt,\n"))
	settle(w, "web")
	awaitRendered := func(content string) {
		w.Await(func() error {
			got := w.Rendered("web", "lookup")
			return unless(strings.Contains(got, base64.StdEncoding.EncodeToString([]byte(content))), "rendered %s", got)
		})
	}
	x := w.Watch()
	w.AwaitRelease("web", "given its state", func(r *release.Release) bool { return r.State != "" })
	w.Source("Secret/tls", "crt", "first", "other", "y")
	x.AwaitMetric(1, "skipped_total")
	triggers(t, x, "current", 0, 0)

	w.Source("Secret/tls", "crt", "second")
	awaitRendered("second")
	triggers(t, x, "current", 0, 1)
	x.Kill()
	w.Source("Secret/tls", "crt", "third")
	x = w.Watch()

	awaitRendered("third")
	triggers(t, x, "current", 0, 1)
	equal(t, "reason", x.Metric("triggers_total", "reason=changed"), 1)
	equal(t, "revision", revision(w.AwaitReady("web")), 3)
}

func TestChangedKubeConfigSendsARequest(t *testing.T) {
	w := newWorld(t)
	w.Source("Secret/remote", "value", "first")
	w.Source("ConfigMap/remote", "cluster", "first")
	w.Release("secret", harness.NoController, "spec: {kubeConfig: {secretRef: {name: remote}}}")
	w.Release("configmap", harness.NoController, "spec: {kubeConfig: {configMapRef: {name: remote}}}")
	x := w.Watch()

	w.Source("Secret/remote", "value", "second")
	w.Source("ConfigMap/remote", "cluster", "second")

	x.AwaitMetric(2, "triggers_total", "action=request")
	contains(t, w.AwaitEvent("secret", "ReconcileRequested").Message, "Secret/remote")
	contains(t, w.AwaitEvent("configmap", "ReconcileRequested").Message, "ConfigMap/remote")
}
