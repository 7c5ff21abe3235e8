// Command demo plays the main job on a real kube-apiserver on loopback.
package main

import (
	"flag"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/test/harness"
)

// keepFor bounds -keep, so that a forgotten demo stops by itself.
const keepFor = 2 * time.Hour

func main() {
	keep := flag.Bool("keep", false, "stay up afterwards, and print a kubeconfig")
	flag.Parse()
	harness.Script(func(t harness.T) {
		w := play(t, os.Stdout)
		if !*keep {
			return
		}
		fmt.Printf("\nThe cluster and the watcher stay up for %.0f hours, or until Ctrl-C. In another terminal:\n\n", keepFor.Hours())
		fmt.Printf("  export KUBECONFIG=%s\n  kubectl -n %[2]s edit configmap web-values\n  kubectl -n %[2]s get helmreleases,events\n", w.Cluster.Kubeconfig, w.Namespace)
		fmt.Printf("  %s explain web -n %s\n", w.Binary, w.Namespace)
		select {
		case <-t.Context().Done():
		case <-time.After(keepFor):
		}
	})
}

func play(t harness.T, out io.Writer) *harness.World {
	say := func(format string, args ...any) { _, _ = fmt.Fprintf(out, format+"\n", args...) }
	say("Building values-watcher, and starting etcd and kube-apiserver on loopback")
	w := harness.NewEnv(t, harness.Options{}).NamedWorld(t, "apps")
	w.InstallGate()
	x := w.Launch(w.Shipped()).AwaitReady()
	say("Running values-watcher beside %s\n", w.Flux.Name)

	say("1. The HelmRelease apps/web has opted in. Its ConfigMap says name: Not_A_Name.")
	w.Values("web-values", "name: Not_A_Name")
	w.Release("web", harness.From("ConfigMap/web-values"))
	rel := w.AwaitStalled("web")
	say("   Stalled (%s) at revision %d. Flux will not look at it again.\n", rel.Status.Stalled.Reason, rel.Status.Latest.Number)

	say("2. Someone fixes the ConfigMap, and does nothing else.")
	fixedAt := time.Now()
	w.Values("web-values", "name: web")
	rel = w.AwaitReady("web")
	say("   Ready %.1f s later, at revision %d.", time.Since(fixedAt).Seconds(), rel.Status.Latest.Number)
	say("   Event: %s", w.AwaitEvent("web", "ReconcileRequested").Message)
	say("   values_watcher_triggers_total: %v\n", x.Metric("triggers_total"))

	say("3. Someone adds a comment to the same key.")
	w.Values("web-values", "name: web # lower case only")
	x.AwaitMetric(1, "skipped_total", "reason=cosmetic")
	say("   Skipped as cosmetic. Still revision %d.", w.Get("web").Status.Latest.Number)
	say("   values_watcher_triggers_total: %v", x.Metric("triggers_total"))

	showCheck(w, say)
	showHalt(w, x, say)
	return w
}

func showCheck(w *harness.World, say func(string, ...any)) {
	const change = `{apiVersion: v1, kind: ConfigMap, metadata: {name: web-values}, data: {value.yaml: "name: web"}}`
	say("\n4. A pull request has value.yaml for values.yaml. Its check runs values-watcher diff -f - --check.")
	stdout, _, code := w.Pipe(w.Cluster.Config, change, "diff", "-f", "-", "--check", "-n", w.Namespace)
	for line := range strings.Lines(stdout) {
		if line = strings.TrimRight(line, "\n"); line != "" {
			say("   %s", line)
		}
	}
	say("   Exit code %d, and nothing has reached the cluster.", code)
}

func showHalt(w *harness.World, x *harness.Watcher, say func(string, ...any)) {
	const members = 6
	upgraded := func() int {
		return w.Count(func(r *release.Release) bool { return r.Policy.Rollout != nil && r.Status.Latest.Number > 1 })
	}
	say("\n5. Six releases share a ConfigMap, in the rollout group shop. Someone puts a bad value into it.")
	w.Values("shop-values", "replicas: 2")
	w.Each(members, func(i int) {
		name := fmt.Sprint("shop", i+1)
		w.Release(name, harness.From("ConfigMap/shop-values"), harness.Setting("rollout", "shop"))
		w.AwaitInstalled(name)
	})
	w.Values("shop-values", "name: Not_A_Name")
	say("   Event on shop1: %s", w.AwaitEvent("shop1", "RolloutHalted").Message)
	x.AwaitMetric(members-1, "release_state", "state=halted")
	w.AwaitRelease("shop1", "shown with its failed revision", func(r *release.Release) bool { return r.Status.Latest.Number > 1 })
	say("   Releases that have had the bad value: %d of %d\n", upgraded(), members)

	say("6. Someone reverts it.")
	w.Values("shop-values", "replicas: 2")
	x.AwaitMetric(members, "rollout_members", "stage=done")
	say("   All are Ready. Releases that Helm has touched: %d of %d", upgraded(), members)
}
