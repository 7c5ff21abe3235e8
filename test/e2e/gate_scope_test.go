package e2e

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/test/cluster"
	"github.com/values-watcher/values-watcher/test/harness"
)

// goesUnasked waits until Flux has deployed these values with no pass. It spares Flux its back-off.
func goesUnasked(w *harness.World, names, values string) {
	w.T.Helper()
	for name := range strings.FieldsSeq(names) {
		w.Reconcile(name)
		w.AwaitDeployed(name, values)
	}
}

func TestGateCoversOnlyWhatItsWatcherWatches(t *testing.T) {
	w := newWorld(t)
	elsewhere := w.Neighbour()
	const inShard = "metadata: {labels: {team: a, owner: x}}"
	releases := [][2]string{
		{"plain", "{}"}, {"tiered", "{tier: web}"}, {"unlabelled", "{valueswatcher.dev/watch: null}"},
		{"out", "{valueswatcher.dev/watch: disabled}"}, {"team", "{team: c}"}, {"tier", "{tier: db}"}, {"ownerless", "{owner: null}"}, {"legacy", "{legacy: x}"},
	}
	w.Each(len(releases), func(i int) {
		installed(w, nil, releases[i][0], frozen, inShard, "metadata: {labels: "+releases[i][1]+"}")
	})
	installed(elsewhere, nil, "web", frozen, inShard)
	flags := []string{"--watch-namespaces=" + w.Namespace, w.SelectorFlag() + ",team in (a,b),tier notin (db),owner,!legacy"}

	x := w.WatchGated(append(flags, "--watch-all-releases")...)
	held(w, "plain tiered unlabelled", "freeze", func() {
		w.Values("values", "a: 2")
		elsewhere.Values("values", "a: 2")
		for _, name := range []string{"plain", "tiered", "unlabelled"} {
			w.Reconcile(name)
		}
	})
	goesUnasked(w, "out team tier ownerless legacy", "a: 2")
	goesUnasked(elsewhere, "web", "a: 2")

	x.Stop()
	x = w.WatchGated(flags...)
	goesUnasked(w, "unlabelled", "a: 2")
	refused(w, "plain", func() { w.Reconcile("plain") })

	x.Stop()
	w.WatchGated(append(flags, "--dry-run")...)
	goesUnasked(w, "plain tiered", "a: 2")
}

func TestReleasesThatWereAnnotatedBeforeTheInstallAreHeldFromThenOn(t *testing.T) {
	w := newWorld(t)
	installed(w, nil, "a b c", inShop)
	w.InstallGate()

	refused(w, "a b c", func() { // the watcher has yet to start
		w.Values("values", bad)
		for _, name := range []string{"a", "b", "c"} {
			w.Reconcile(name)
		}
	})
	var x *harness.Watcher
	refused(w, "b c", func() { x = w.WatchGated() })
	haltsAtA(w, x, func() {})

	w.Values("values", "a: 1")
	w.AwaitDeployed("a", "a: 1")
	untouched(t, w, "b c", 1)
}

func TestChangesWaitWhileTheWatcherIsDownUntilACommandOrAnUninstallLetsThemGo(t *testing.T) {
	w := newWorld(t)
	x := w.WatchGated("--enable-leader-election")
	installed(w, x, "source spec replaced", inShop)
	x.Stop()

	refused(w, "source spec replaced", func() {
		w.Values("values", "a: 2")
		w.Reconcile("source")
		w.Patch("spec", "spec: {values: {b: 1}}")
		w.Replace("replaced", fromValues, inShop)
		w.Reconcile("replaced")
	})

	w.Await(func() error {
		output, code := command(w, "status --check")
		return unless(code != 0 && strings.Contains(output, "WatcherDown"), "status says, with exit code %d: %s", code, output)
	})
	for name, values := range map[string]string{"source": "a: 2", "spec": "{a: 2, b: 1}"} {
		runAdvice(t, w, name)
		w.AwaitDeployed(name, values)
	}
	settle(w, "source")
	refused(w, "source", func() { // the command was for one change
		w.Values("values", "a: 3")
		w.Reconcile("source")
	})

	w.Patch("replaced", setting("held", "true"))
	account := w.GateAccount()
	leases, err := w.Cluster.Clientset.CoordinationV1().Leases(account.Namespace).List(t.Context(), metav1.ListOptions{})
	w.Must(err)
	equal(t, "the lease would go with the account", slices.ContainsFunc(leases.Items, func(lease coordinationv1.Lease) bool {
		return len(lease.OwnerReferences) == 1 && lease.OwnerReferences[0].UID == account.UID
	}), true)
	w.Must(w.Cluster.Client.Delete(t.Context(), account))

	w.Await(func() error { // the API server takes a moment to see that
		w.Reconcile("replaced")
		return unless(w.HelmRevision("replaced") > 1, "the gate is still closed")
	})
	w.AwaitDeployed("replaced", "a: 3")
	goesUnasked(w, "source", "a: 3")
}

// runAdvice runs the one kubectl command that explain gives, in a shell.
func runAdvice(t *testing.T, w *harness.World, name string) {
	t.Helper()
	stdout, _ := explain(w, name)
	advice := regexp.MustCompile(`kubectl .*`+release.PassAnnotation+`.*`).FindAllString(stdout, -1)
	if len(advice) != 1 {
		t.Fatalf("explain gives %d commands:\n%s", len(advice), stdout)
	}
	kubectl, err := cluster.Tool("kubectl")
	w.Must(err)
	shell := exec.CommandContext(t.Context(), "sh", "-c", `"$0"`+strings.TrimPrefix(advice[0], "kubectl"), kubectl)
	shell.Env = append(os.Environ(), "KUBECONFIG="+w.Cluster.Kubeconfig, "KUBECACHEDIR="+t.TempDir())
	if output, err := shell.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", advice[0], err, output)
	}
}
