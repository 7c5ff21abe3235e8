package explain_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/values-watcher/values-watcher/internal/command/preview"
	"github.com/values-watcher/values-watcher/test/harness"
)

func namespace(name, metadata string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Namespace, metadata: {name: %s, %s}}\n", name, metadata)
}

const optedIn = "labels: {valueswatcher.dev/watch: enabled}"

func TestDiffSaysThatAChangeWillWaitByTheSettingsOfTheNamespace(t *testing.T) {
	u := newUser(t)
	u.Values("common", "a: 1")
	u.installed("web", harness.From("ConfigMap/common"), harness.Unlabelled)
	u.annotateNamespace("freeze", "2099-01-02T08:00:00Z")
	edit := configMap("common", "a: 2")
	waits := "it will wait for the end of the freeze on the Namespace " + u.Namespace + ", until 2099-01-02T08:00:00Z; without a gate, that is not enforced"

	unwatched := u.diff(0, edit)
	u.has(unwatched, "not watched")
	u.lacks(unwatched, "will wait")
	u.has(u.diff(0, edit+namespace(u.Namespace, optedIn)), waits)
	blind := u.viewer().diff(0, edit)
	u.has(blind, "whether the Namespace "+u.Namespace+" opts its releases in")
	u.lacks(blind, "not watched")

	u.Apply(namespace(u.Namespace, optedIn+", annotations: {valueswatcher.dev/freeze: '2099-01-02T08:00:00Z'}"))
	u.has(u.diff(0, edit), waits)
	u.lacks(u.diff(0, helmRelease("new", echoChart)), "will wait")
	u.Values("common", "a: 2")
	u.has(u.output(0, "diff", "web"), waits)
}

func TestDiffDoesNotPromiseAWaitToWhatMayBeARevert(t *testing.T) {
	u := newUser(t)
	u.Values("common", "a: 1")
	u.installed("web", harness.From("ConfigMap/common"), frozen)
	u.lacks(u.diff(0, configMap("common", "a: 2")), "revert")
	u.Values("common", "a: 2")
	u.Reconcile("web")
	u.AwaitDeployed("web", "a: 2")
	u.has(u.diff(0, configMap("common", "a: 1")), "the freeze on the HelmRelease, unless it reverts the release's last change")
}

func TestDiffNumbersEachGroupOfOneNameApart(t *testing.T) {
	u := newUser(t)
	members := func(inline string) (all string) {
		for _, name := range []string{"one", "two", "shared-1", "shared-2"} {
			all += fmt.Sprintf("---\n{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: web, namespace: %s, %s, "+
				"annotations: {valueswatcher.dev/rollout: shop}}, spec: {interval: 1h, values: {%s}, %s}}\n", name, optedIn, inline, echoChart)
		}
		const shares = "annotations: {valueswatcher.dev/shared-rollouts: shop}"
		return all + namespace("shared-1", shares) + namespace("shared-2", shares)
	}
	base := filepath.Join(t.TempDir(), "base.yaml")
	u.Must(os.WriteFile(base, []byte(members("a: 1")), 0o600))
	for flag, want := range map[string]string{
		"--no-cross-namespace-refs=false": "one shop 1, shared-1 shop 1, shared-2 shop 2, two shop 1, ",
		"--no-cross-namespace-refs":       "one one/shop 1, shared-1 shared-1/shop 1, shared-2 shared-2/shop 1, two two/shop 1, ",
	} {
		stdout, stderr, _ := u.Pipe(u.config, members("a: 2"), "diff", "-f", "-", "--base", base, "-o", "json", flag)
		var diff preview.Diff
		if err := json.Unmarshal([]byte(stdout), &diff); err != nil {
			t.Fatal(err, stderr)
		}
		got := ""
		for _, r := range diff.Releases {
			got += fmt.Sprintf("%s %s %d, ", r.Namespace, r.Rollout.Group, r.Rollout.Order)
		}
		if got != want {
			t.Errorf("with %s: got %q, want %q", flag, got, want)
		}
	}
}
