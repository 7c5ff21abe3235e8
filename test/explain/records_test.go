package explain_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/values-watcher/values-watcher/test/cluster"
	"github.com/values-watcher/values-watcher/test/harness"
	"github.com/values-watcher/values-watcher/test/proxy"
)

// record writes a RolloutGroup of the group shop, as a watcher would. In its status, NS is the user's namespace.
func (u user) record(name, status string) {
	u.T.Helper()
	u.Apply(fmt.Sprintf("{apiVersion: valueswatcher.dev/v1, kind: RolloutGroup, metadata: {name: %s, namespace: %s}, spec: {group: shop}, "+
		"status: {counts: {members: 1, pending: 0, underWay: 0, soaking: 0, failed: 0, done: 0}, %s}}", name, u.Namespace, strings.ReplaceAll(status, "NS", u.Namespace)))
}

func webIs(phase, stage string) string {
	return fmt.Sprintf("phase: %s, members: [{releases: [NS/web], wave: 1, stage: %s, gate: whole}]", phase, stage)
}

func TestRolloutsTitlesAChangeWithEachPathOnceAndItsCommit(t *testing.T) {
	u := newUser(t)
	u.record("shop", webIs("Progressing", "soaking")+`, moreChanges: 2,
		changes: [{paths: [image, image, "a\e[2J"], commit: 1a2b3c4, steps: [{releases: [NS/web], state: soaking, message: "\e[2J"}]}]`)
	u.record("shop.shard-1", "phase: Idle, members: [{releases: [NS/db], wave: 1, stage: done, gate: whole}]")

	text := u.output(0, "rollouts")
	u.has(text, `Change: image, a\x1b[2J (commit 1a2b3c4)`, "1 soaking", "1 done", "(Progressing)", "2 more changes", "it has 2 records")
	u.has(u.output(0, "rollouts", "-o", "json"), `"commit": "1a2b3c4"`)
}

func TestRolloutsFollowsAGroupThroughABrokenConnectionUntilItIsInterrupted(t *testing.T) {
	u := newUser(t)
	u.record("shop", webIs("Idle", "done"))
	viewer := u.viewer()
	u.grant(u.Namespace, rolloutGroups, "list", "watch")
	through := u.Proxy(viewer.config)
	following, err := cluster.StartProcess(u.Cluster.Dir, []string{"KUBECONFIG=" + u.Kubeconfig(through.Config)}, u.Binary, "rollouts", "-n", u.Namespace, "-w", "-o", "json")
	u.Must(err)
	t.Cleanup(following.Kill)
	awaitPrinted := func(text string) {
		t.Helper()
		u.Await(func() error {
			return harness.Unless(strings.Contains(following.Log(), text), "%q is not in:\n%s", text, following.Log())
		})
	}
	awaitPrinted(`"Idle"`)
	u.record("shop", webIs("Progressing", "pending"))
	awaitPrinted(`"Progressing"`)

	through.SetFault(proxy.Refuse(http.StatusServiceUnavailable))
	through.Cut()
	awaitPrinted("Trying again")
	watches := len(through.Requests("watch", "rolloutgroups"))
	u.record("shop", webIs("Halted", "failed"))
	through.SetFault(nil)
	awaitPrinted(`"Halted"`)

	lists := len(through.Requests("list", "rolloutgroups"))
	u.record("shop", webIs("Halted", "failed")+", record: unseen")
	u.Await(func() error {
		again := len(through.Requests("list", "rolloutgroups")) > lists && len(through.Requests("watch", "rolloutgroups")) > watches
		return harness.Unless(again, "it has not watched and read again")
	})
	u.record("shop", webIs("Stuck", "pending"))
	awaitPrinted(`"Stuck"`)
	if code, documents := following.Stop(), strings.Count(following.Log(), `"groups"`); code != 0 || documents != 4 {
		t.Errorf("it has exited with %d after %d documents, want 0 and 4:\n%s", code, documents, following.Log())
	}
	u.has(u.output(0, "rollouts", "--watch", "--timeout=4s"), "--- ", "1 pending (Stuck)")
}
