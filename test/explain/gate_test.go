package explain_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/test/flux"
	"github.com/values-watcher/values-watcher/test/harness"
)

var printedPass = regexp.MustCompile(`kubectl annotate helmrelease .* valueswatcher.dev/held- 'valueswatcher.dev/pass=([^']+)' ` + release.RequestedAt + `=(\S+)`)

// follow does what the one command in a text does.
func (u user) follow(name, text string) {
	u.T.Helper()
	commands := printedPass.FindAllStringSubmatch(text, -1)
	if len(commands) != 1 {
		u.T.Fatalf("there are %d commands that give a pass in:\n%s", len(commands), text)
	}
	u.Patch(name, fmt.Sprintf("metadata: {annotations: {%s: null, %s: %q, %s: %q}}",
		release.HeldAnnotation, release.PassAnnotation, commands[0][1], release.RequestedAt, commands[0][2]))
}

func (u user) renewLease(at time.Time) {
	u.T.Helper()
	u.Apply(fmt.Sprintf("{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: values-watcher-leader-election-00ff, namespace: flux-system}, "+
		"spec: {holderIdentity: a, leaseDurationSeconds: 600, renewTime: %q}}", at.UTC().Format("2006-01-02T15:04:05.000000Z")))
}

func TestWithNoWatcherAChangeIsStuckAndThePrintedCommandLetsItGo(t *testing.T) {
	t.Parallel()
	w := harness.NewEnv(t, harness.Options{}).World(t) // a lease speaks for the whole cluster
	u := user{w, w.Cluster.Config}
	u.InstallGate()
	u.installed("web", harness.Setting("rollout", "shop"))
	through := u.Proxy(u.config)
	user{w, through.Config}.output(0, "status", "--check")
	if reads := len(through.Requests("", "leases")) + len(through.Requests("", "events")); reads > 0 {
		t.Errorf("with nothing waiting, status has made %d reads of leases and events", reads)
	}

	u.Patch("web", "spec: {values: {a: 1}}")
	u.has(u.output(0, "explain", "web"), "its gate is closed for its edited spec", "there is no lease")
	recorded := user{u.Neighbour(), u.config}
	recorded.Release("web", harness.NoController, harness.Setting("rollout", "shop"))
	recorded.record("shop", webIs("Idle", "done"))
	u.renewLease(time.Now())
	u.lacks(u.output(0, "explain", "web"), "whether a watcher", "lapsed")
	u.lacks(recorded.output(0, "rollouts"), "Not checked")
	u.renewLease(time.Now().Add(-time.Hour))
	u.has(recorded.output(0, "rollouts"), "1 done", "whether the records are up to date: no watcher is running")

	u.has(u.output(2, "status", "--check"), "no watcher is running")
	u.lacks(u.output(0, "explain", "web", "-o", "json"), `"commands": null`)
	text := u.output(2, "explain", "web", "--check")
	u.has(text, "WatcherDown (stuck)", "lapsed 50m ago")
	u.follow("web", text)
	u.AwaitDeployed("web", "a: 1")

	u.Patch("web", "spec: {values: {a: 2}}")
	u.has(u.output(2, "explain", "web", "--check"), "WatcherDown (stuck)")

	// This watcher has no election, so that lease says nothing of it. Only its gate tells that it watches the new release.
	u.installed("db", frozen, harness.Unlabelled)
	u.WatchGated("--watch-all-releases")
	u.Patch("db", "spec: {values: {a: 1}}")
	u.awaitState("db", "held", awaitsApproval)
	u.has(u.explain("db", "Held", "ValuesNotApplied"), "the end of the freeze", "there is no lease")
}

func TestEachCommandKnowsOfAHeldChart(t *testing.T) {
	u := newUser(t)
	u.Push("app", flux.Chart{Version: "1.0.0"})
	u.installed("web", harness.ChartRef("OCIRepository/app"), harness.Setting("rollout", u.Namespace), frozen)
	u.WatchGated()
	u.awaitState("web", "recorded", hasRecord)
	u.explain("web")

	u.Push("app", flux.Chart{Version: "1.1.0"})
	u.awaitState("web", "held", awaitsApproval)

	text := u.explain("web", "Held")
	u.has(text, "the end of the freeze", "values-watcher approve web")
	u.lacks(text, "not enforced")
	u.has(u.output(0, "status", "--check"), "the end of the freeze")
	u.has(u.output(1, "wait", "web", "--timeout=5s"), "the end of the freeze")
	u.awaitOutput("rollouts", "[chart version]", "web waiting")
	var all struct{ Groups []struct{ Enforced bool } }
	u.Must(json.Unmarshal([]byte(u.output(0, "rollouts", "-o", "json")), &all))
	if len(all.Groups) != 1 || !all.Groups[0].Enforced {
		t.Errorf("the groups are %+v, want one that is enforced", all.Groups)
	}

	u.has(u.output(0, "approve", "web", "--yes"), "[chart version]: echo 1.0.0", " -> echo 1.1.0 (digest ")
	u.output(0, "wait", "web", "--timeout=1m")
	if revision := u.HelmRevision("web"); revision != 2 {
		t.Errorf("wait has ended at revision %d, want 2", revision)
	}
}

func TestAGateIsClaimedOnlyWhereItIsKnown(t *testing.T) {
	u := newUser(t)
	u.Values("common", "a: 1")
	u.installed("web", harness.From("ConfigMap/common"), frozen)
	u.installed("child", frozen, fmt.Sprintf("metadata: {labels: {%s: platform, %s: infra}}", release.ParentNameLabel, release.ParentNamespaceLabel))
	viewer, edit := u.viewer(), configMap("common", "a: 2")
	u.explain("web", "NoGate")
	u.has(u.diff(0, edit), "that is not enforced")
	u.has(viewer.explain("web"), "whether a gate enforces")

	u.WatchGated()
	u.awaitState("web", "noted as gated", func(s release.StoredState) bool { return s.Gated })

	u.explain("web")
	if text := u.diff(0, edit); !strings.Contains(text, "it will wait for the end of the freeze") || strings.Contains(text, "gate") {
		t.Errorf("diff has doubts of the gate:\n%s", text)
	}
	u.lacks(viewer.explain("web"), "whether a gate enforces")
	u.has(u.explain("child", "PartialGate"), "infra/platform", "Stage that release too")
}

func TestChartsAreReadOnlyForTheReleasesThatAreJudged(t *testing.T) {
	u := newUser(t)
	u.InstallGate()
	u.Each(20, func(i int) {
		u.Release(fmt.Sprint("r-", i), harness.NoController, frozen, harness.ChartRef(fmt.Sprint("OCIRepository/r-", i)))
	})
	chartReads := func(args ...string) (gets, lists int) {
		through := u.Proxy(u.config)
		user{u.World, through.Config}.output(0, args...)
		return len(through.Requests("get", "ocirepositories")), len(through.Requests("list", "ocirepositories"))
	}
	// The findings may look at the sources too.
	if gets, lists := chartReads("explain", "r-0"); gets > 2 || lists > 1 {
		t.Errorf("explain has made %d gets and %d lists of charts", gets, lists)
	}
	if gets, lists := chartReads("status"); gets > 0 || lists > 2 {
		t.Errorf("status has made %d gets and %d lists of charts", gets, lists)
	}
}
