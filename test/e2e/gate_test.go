package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/test/harness"
)

const (
	frozen    = "metadata: {annotations: {valueswatcher.dev/freeze: 'true'}}"
	thawed    = "metadata: {annotations: {valueswatcher.dev/freeze: null}}"
	suspended = "spec: {suspend: true}"
	resumed   = "spec: {suspend: false}"
	badSpec   = "spec: {values: {" + bad + "}}"
)

var inShop = setting("rollout", "shop")

// scenario plays in a namespace of its own, behind the gate. The watcher is nil if none is running.
type scenario func(*testing.T, *harness.World, *harness.Watcher)

// behindTheGate plays scenarios side by side, with one gate and one watcher.
func behindTheGate(t *testing.T, scenarios map[string]scenario) {
	t.Helper()
	home := newWorld(t)
	play(t, home, home.WatchGated(), scenarios)
}

func play(t *testing.T, home *harness.World, x *harness.Watcher, scenarios map[string]scenario) {
	t.Helper()
	for name, scenario := range scenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := home.NeighbourFor(t)
			scenario(t, w, x.In(w))
		})
	}
}

// installed deploys releases that read the ConfigMap values, and waits until the watcher, if any, has seen that.
func installed(w *harness.World, x *harness.Watcher, names string, patches ...string) {
	w.T.Helper()
	w.Values("values", "a: 1")
	all := strings.Fields(names)
	w.Each(len(all), func(i int) {
		w.Release(all[i], append([]string{fromValues}, patches...)...)
		w.AwaitReady(all[i])
		settle(w, all[i])
		if x != nil {
			x.AwaitMetric(1, "release_state", "namespace="+w.Namespace, "name="+all[i], "state=current")
		}
	})
}

// refused makes a change, and waits until the gate has since turned Flux away from each of these releases. Helm must have run nothing on them.
func refused(w *harness.World, names string, change func()) {
	w.T.Helper()
	all := strings.Fields(names)
	revisions, refusals := make([]int, len(all)), make([]int, len(all))
	for i, name := range all {
		revisions[i] = w.HelmRevision(name)
	}
	change()
	for i, name := range all { // Flux tries again after each refusal, so one that this count hides does not matter
		refusals[i] = len(w.Refusals(name))
	}
	for i, name := range all {
		w.Await(func() error {
			turnedAway := len(w.Refusals(name)) > refusals[i]
			if now := w.HelmRevision(name); now != revisions[i] {
				w.T.Fatalf("Helm has taken %s from revision %d to %d", name, revisions[i], now)
			}
			return unless(turnedAway, "Flux has not been refused for %s: %+v", name, w.Object(name).Status)
		})
	}
}

// heldBy waits until the watcher says that it holds a release's change for this reason.
func heldBy(w *harness.World, name, reason string) {
	w.T.Helper()
	w.Await(func() error {
		events := w.Events(name, "Held")
		for _, event := range events {
			if strings.Contains(event.Message, reason) {
				return nil
			}
		}
		return unless(false, "no event says that %s is held by %q: %v", name, reason, events)
	})
}

// held is refused, and then waits until the watcher too has decided to hold the change.
func held(w *harness.World, names, reason string, change func()) {
	w.T.Helper()
	before := map[string]int{}
	for name := range strings.FieldsSeq(names) {
		before[name] = w.HelmRevision(name)
	}
	refused(w, names, change)
	for name, revision := range before {
		heldBy(w, name, reason)
		w.Must(unless(w.HelmRevision(name) == revision, "Helm has run on %s", name))
	}
}

// haltsAtA makes a bad change for the members a, b and c of a group, of which only a may get it.
func haltsAtA(w *harness.World, x *harness.Watcher, change func()) {
	w.T.Helper()
	refused(w, "b c", func() {
		change()
		w.AwaitEvent("a", "RolloutHalted")
		x.AwaitMetric(2, "release_state", "namespace="+w.Namespace, "state=halted")
		w.Reconcile("b")
		w.Reconcile("c")
	})
}

// arrives lifts a release's freeze, after which one upgrade must bring these values.
func arrives(t *testing.T, w *harness.World, name, values string) {
	t.Helper()
	before := w.HelmRevision(name)
	w.Patch(name, thawed)
	equal(t, "revision of "+name, revision(w.AwaitDeployed(name, values)), before+1)
}

func patchEach(w *harness.World, names, patch string) {
	w.T.Helper()
	for name := range strings.FieldsSeq(names) {
		w.Patch(name, patch)
	}
}

// untouched waits until releases are Ready, which they must be at this revision.
func untouched(t *testing.T, w *harness.World, names string, want int) {
	t.Helper()
	for name := range strings.FieldsSeq(names) {
		w.AwaitReady(name)
		equal(t, "revision of "+name, w.HelmRevision(name), want)
	}
}

func TestHeldSourceIsNotDeployedHoweverFluxComesToIt(t *testing.T) {
	behindTheGate(t, map[string]scenario{
		"Flux watches the source itself":                fluxWatchesTheSource,
		"Flux's interval comes right after the edit":    intervalComesFirst,
		"the freeze is set while it is suspended":       frozenWhileSuspended,
		"its Namespace is frozen while it is suspended": namespaceFrozenWhileSuspended,
		"a window is set together with the edit":        windowWithAnEdit,
		"it is restored from a backup":                  restoredWhileFrozen,
		"its group is restored from a backup":           groupIsRestored,
		"its values are too large to have a digest":     valuesHaveNoDigest,
	})
}

func fluxWatchesTheSource(t *testing.T, w *harness.World, x *harness.Watcher) {
	if !w.Flux.WatchesSources {
		t.Skip(w.Flux.Name, "has no watcher of its own")
	}
	installed(w, x, "a b c", inShop)
	edit := func(values string) {
		w.PatchSource("ConfigMap/values", "{metadata: {labels: {reconcile.fluxcd.io/watch: Enabled}}, data: {values.yaml: '"+values+"'}}")
	}

	refused(w, "b c", func() {
		edit(bad)
		w.AwaitEvent("a", "RolloutHalted")
	})

	edit("a: 1")
	w.AwaitDeployed("a", "a: 1")
	untouched(t, w, "b c", 1)
}

func intervalComesFirst(t *testing.T, w *harness.World, x *harness.Watcher) {
	installed(w, x, "web", frozen, "spec: {interval: 1s}", setting("debounce", "3s"))

	held(w, "web", "freeze", func() { w.Values("values", "a: 2") })

	arrives(t, w, "web", "a: 2")
}

func suspend(w *harness.World, name string) {
	w.T.Helper()
	w.Patch(name, suspended)
	w.AwaitRelease(name, "seen to be suspended", func(r *release.Release) bool { return r.Status.ObservedGeneration == r.Generation })
}

func frozenWhileSuspended(t *testing.T, w *harness.World, x *harness.Watcher) {
	installed(w, x, "web")
	suspend(w, "web")
	w.Values("values", "a: 2")
	w.Patch("web", frozen)

	held(w, "web", "freeze", func() { w.Patch("web", resumed) })

	arrives(t, w, "web", "a: 2")
}

func namespaceFrozenWhileSuspended(t *testing.T, w *harness.World, x *harness.Watcher) {
	installed(w, x, "web")
	suspend(w, "web")
	w.Values("values", "a: 2")
	w.PatchNamespace(frozen)
	w.Release("witness")
	w.AwaitRelease("witness", "known to the watcher as staged", func(r *release.Release) bool { return r.State != "" })

	held(w, "web", "the Namespace "+w.Namespace, func() { w.Patch("web", resumed) })

	w.PatchNamespace(thawed)
	equal(t, "revision", revision(w.AwaitDeployed("web", "a: 2")), 2)
}

func windowWithAnEdit(_ *testing.T, w *harness.World, x *harness.Watcher) {
	installed(w, x, "inline source")
	inThreeDays := setting("window", time.Now().UTC().AddDate(0, 0, 3).Format("Mon")+" 02:00-03:00 UTC")

	held(w, "inline source", "window", func() {
		w.Patch("inline", inThreeDays+"\nspec: {values: {b: 1}}")
		w.Patch("source", inThreeDays)
		w.Values("values", "a: 2")
		w.Reconcile("source")
	})

	patchEach(w, "inline source", "metadata: {annotations: {valueswatcher.dev/window: null}}")
	w.AwaitDeployed("inline", "{a: 2, b: 1}")
	w.AwaitDeployed("source", "a: 2")
}

// lose deletes releases and leaves what Helm has made. It returns a patch for each with its annotations, as a backup would have them.
func lose(w *harness.World, names string) (backup map[string]string) {
	w.T.Helper()
	backup = map[string]string{}
	for name := range strings.FieldsSeq(names) {
		backup[name] = w.Export(name)
		suspend(w, name)
		w.Delete(name)
	}
	w.Await(func() error {
		return unless(w.Count(func(*release.Release) bool { return true }) == 0, "the releases have not gone")
	})
	return backup
}

func restoredWhileFrozen(t *testing.T, w *harness.World, x *harness.Watcher) {
	installed(w, x, "web", frozen)
	backup := lose(w, "web")
	w.Values("values", "a: 2")

	refused(w, "web", func() {
		w.Release("web", fromValues, backup["web"])
	})
	contains(t, w.AwaitEvent("web", "Held").Message, "freeze")

	equal(t, "values", w.Rendered("web", "values"), `{"a":1}`)
	arrives(t, w, "web", "a: 2")
}

func groupIsRestored(t *testing.T, w *harness.World, x *harness.Watcher) {
	installed(w, x, "a b c", inShop)
	backup := lose(w, "a b c")
	w.Values("values", bad)

	for name, annotations := range backup {
		w.Release(name, fromValues, annotations)
	}

	x.AwaitMetric(2, "release_state", "namespace="+w.Namespace, "state=halted")
	w.AwaitEvent("", "RolloutHalted")
	spared := slices.DeleteFunc([]string{"a", "b", "c"}, func(name string) bool { return w.HelmRevision(name) > 1 }) // any may go first
	if len(spared) != 2 {
		t.Fatalf("%v have been spared, want two", spared)
	}
	w.Values("values", "a: 2")
	for name := range backup {
		w.AwaitDeployed(name, "a: 2")
	}
	untouched(t, w, strings.Join(spared, " "), 2)
}

func valuesHaveNoDigest(t *testing.T, w *harness.World, x *harness.Watcher) {
	deep := "b: " + strings.Repeat("[", 210) + strings.Repeat("]", 210)
	w.Values("deep", deep)
	installed(w, x, "web", frozen, from("ConfigMap/deep", "ConfigMap/values"))
	w.AwaitEvent("web", "ValuesTooLarge")

	held(w, "web", "freeze", func() {
		w.Values("values", "a: 2")
		w.Reconcile("web")
	})

	arrives(t, w, "web", "{a: 2, "+deep+"}")
}
