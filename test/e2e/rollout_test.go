package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/test/harness"
)

// members deploys releases that read the ConfigMap values, in a group. A name such as b2 has its wave at its end.
func members(w *harness.World, group, names string, patches func(name string) []string) {
	w.T.Helper()
	w.Values("values", "a: 1")
	all := strings.Fields(names)
	w.Each(len(all), func(i int) {
		spec := []string{fromValues, setting("rollout", group)}
		if len(all[i]) > 1 {
			spec = append(spec, setting("wave", all[i][1:]))
		}
		if patches != nil {
			spec = append(spec, patches(all[i])...)
		}
		w.Release(all[i], spec...)
		settle(w, all[i])
	})
}

func explain(w *harness.World, name string) (stdout string, stuck bool) {
	stdout, _, code := w.Command(w.Cluster.Config, "explain", name, "-n", w.Namespace, "--check")
	return stdout, code != 0
}

func TestBadValueStopsAtOneMemberAndItsRevertUpgradesNoOther(t *testing.T) {
	w := newWorld(t)
	members(w, w.Namespace, "a b c d e f", func(string) []string { return []string{shortTimeout} })
	x := w.Watch()

	w.Values("values", neverReady)

	contains(t, w.AwaitEvent("a", "RolloutHalted").Message, "the rollout "+w.Namespace, "spares 5 of its 6")
	x.Kill()
	x = w.Watch()
	x.AwaitMetric(5, "release_state", "state=halted")
	x.AwaitMetric(1, "rollout_halted", "name=a")
	equal(t, "pending members", x.Metric("rollout_members", "stage=pending"), 5)
	stdout, stuck := explain(w, "f")
	contains(t, stdout, w.Namespace+"/a, which has failed", "NoGate", "wave 1")
	equal(t, "stuck, or advised to reconcile", stuck || strings.Contains(stdout, "flux reconcile"), false)
	stdout, _, _ = w.Command(w.Cluster.Config, "status", "-n", w.Namespace)
	contains(t, stdout, "GROUP", "WAVE", w.Namespace)

	w.Values("values", "a: 1")

	x.AwaitMetric(6, "rollout_members", "stage=done")
	equal(t, "releases that have had another revision", w.Count(func(r *release.Release) bool { return revision(r) > 1 }), 1)
	equal(t, "warnings", len(w.Events("", "RolloutHalted")), 1)
}

func TestWavesKeepTheirOrderAndTheLimitAcrossALeaderChange(t *testing.T) {
	w := newWorld(t)
	members(w, w.Namespace, "a2 b2 c d e y0 z0", nil)
	x := w.Watch("--rollout-parallel=2")

	w.Values("values", "rollout: 3")

	most, restarted := 0, false
	w.Await(func() error {
		underWay, done, unfinished := 0, 0, map[int32]bool{}
		var started []int32
		w.Count(func(r *release.Release) bool { // one list is one moment
			finished := r.Status.Ready.True() && r.Status.Ready.Reason == "UpgradeSucceeded"
			if unfinished[r.Policy.Rollout.Wave] = unfinished[r.Policy.Rollout.Wave] || !finished; finished {
				done++
			} else if r.Outstanding() {
				underWay, started = underWay+1, append(started, r.Policy.Rollout.Wave)
			}
			return true
		})
		for _, wave := range started {
			equal(t, fmt.Sprint("a wave before ", wave, " is unfinished"), unfinished[wave-1] || unfinished[wave-2], false)
		}
		if most = max(most, underWay); underWay == 2 && !restarted {
			x.Kill()
			x, restarted = w.Watch("--rollout-parallel=2"), true
		}
		return unless(done == 7, "%d are done", done)
	})
	equal(t, "most under way at once", most, 2)
}

func TestGateKeepsFluxsIntervalFromApplyingABadValue(t *testing.T) {
	w := newWorld(t)
	x := w.WatchGated("--enable-leader-election") // explain goes by its lease
	installed(w, x, "a b c d", inShop, "spec: {interval: 2s}")

	refused(w, "b c d", func() {
		w.Values("values", bad)
		x.AwaitMetric(3, "release_state", "state=halted")
	})

	stdout, stuck := explain(w, "d")
	contains(t, stdout, "Held", "/a, which has failed")
	equal(t, "stuck, in a cycle or without a gate, in "+stdout, stuck || strings.Contains(stdout, "cycle") || strings.Contains(stdout, "NoGate"), false)

	w.Patch("d", harness.Unlabelled)
	w.AwaitRelease("d", "free of the annotation", func(r *release.Release) bool { return !r.Held })
	w.Values("values", "a: 1")
	untouched(t, w, "b c", 1)
}
