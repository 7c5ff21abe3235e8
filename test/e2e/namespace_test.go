package e2e

import (
	"strings"
	"testing"

	"github.com/values-watcher/values-watcher/test/harness"
)

func watchLabel(value string) string {
	return "metadata: {labels: {valueswatcher.dev/watch: " + value + "}}"
}

func TestNamespacesLabelOptsInItsReleasesUnlessTheirOwnSaysOtherwise(t *testing.T) {
	w := healthy(t, harness.Unlabelled)
	w.Release("out", fromValues, harness.NoController, watchLabel("disabled"))
	x := w.Watch()

	w.PatchNamespace(watchLabel("enabled"))

	x.AwaitState("web", "current")
	noWrites(t, x)
	w.Values("values", "a: 2")
	w.AwaitDeployed("web", "a: 2")
	triggers(t, x, "current", 1, 0)

	w.PatchNamespace(watchLabel("disabled"))

	x.AwaitMetric(0, "release_state", "name=web")
	patches := len(x.Patches("web"))
	w.Values("values", "a: 3")
	canary(w, x) // it has a label of its own
	equal(t, "patches after the Namespace has opted out", len(x.Patches("web")), patches)
	equal(t, "patches of the release that opted out", len(x.Patches("out")), 0)
}

func TestNamespacesFreezeLetsOnlyAnApprovedChangeGo(t *testing.T) {
	w := healthy(t, setting("freeze", "false")) // a release cannot lift it
	w.Release("other", fromValues)
	settle(w, "other")
	w.PatchNamespace(setting("freeze", "true"))
	x := w.Watch()
	w.Values("values", "a: 2")
	contains(t, w.AwaitEvent("web", "Held").Message, "freeze", "the Namespace "+w.Namespace)

	output, code := command(w, "approve web --yes")

	equal(t, "exit code of approve, which said "+output, code, 0)
	w.AwaitDeployed("web", "a: 2")
	w.AwaitEvent("web", "Approved")
	w.Values("values", "a: 3")
	x.AwaitMetric(2, "held_releases", "hold=freeze")
	equal(t, "triggers", x.Metric("triggers_total"), 1)

	w.PatchNamespace("metadata: {annotations: null}")

	equal(t, "revision", revision(w.AwaitDeployed("web", "a: 3")), 3)
	equal(t, "revision of the release that was not approved", revision(w.AwaitDeployed("other", "a: 3")), 2)
}

func TestGroupSpansOnlyNamespacesThatShareIt(t *testing.T) {
	for name, c := range map[string]struct {
		theirs, flag string
		spared       float64
	}{
		"both share it":       {"search, shop", "--no-cross-namespace-refs=false", 1},
		"one shares another":  {"search", "--no-cross-namespace-refs=false", 0},
		"the flag forbids it": {"shop", "--no-cross-namespace-refs", 0},
	} {
		t.Run(name, func(t *testing.T) {
			w, other := twoNamespaces(t, c.theirs)
			x := w.Watch(c.flag, "--debounce=3s")

			other.Values("values", bad) // the later wave's copy comes first
			w.Values("values", bad)

			x.AwaitState("a0", "stalled")
			x.AwaitMetric(c.spared, "release_state", "state=halted")
			x.AwaitMetric(2-c.spared, "release_state", "state=stalled")
		})
	}
}

func TestGroupsStayApartWithoutTheRightToReadNamespaces(t *testing.T) {
	w, other := twoNamespaces(t, "shop")
	account := tenant(w)
	grant(w, other)
	x := w.Start(w.Proxy(account), "--watch-namespaces="+w.Namespace+","+other.Namespace).AwaitReady()
	w.Values("values", bad)
	x.AwaitState("a0", "stalled")

	other.Values("values", bad)

	x.AwaitState("b", "stalled")
	equal(t, "lines of the log about Namespaces", strings.Count(x.Log(), "may not read Namespaces"), 1)
}

// twoNamespaces has the canary a0 in a Namespace that shares the group shop, and the member b in one that shares these groups.
func twoNamespaces(t *testing.T, groups string) (w, other *harness.World) {
	t.Helper()
	w = newWorld(t)
	other = w.Neighbour()
	w.PatchNamespace(setting("shared-rollouts", "shop"))
	other.PatchNamespace(setting("shared-rollouts", groups))
	members(w, "shop", "a0", nil)
	members(other, "shop", "b", nil)
	return w, other
}
