package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/values-watcher/values-watcher/internal/api"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/test/harness"
)

func TestRecordShowsAHaltOutlastsItsDeletionAndGoesWithTheLastMember(t *testing.T) {
	w := newWorld(t)
	x := w.WatchGated()
	installed(w, x, "a b c", inShop)
	w.AwaitRolloutGroup("shop", api.Idle)

	w.Values("values", bad)

	first := w.AwaitRolloutGroup("shop", api.Halted)
	equal(t, "who halts it", first.Status.HaltedBy, "a")
	equal(t, "finalizers", len(first.Finalizers), 0)
	w.DeleteRolloutGroup("shop")
	equal(t, "it is the same object", w.AwaitRolloutGroup("shop", api.Halted).UID == first.UID, false)

	w.Delete("a")
	w.Await(func() error { return unless(w.RolloutGroup("shop").Status.Counts.Members == 2, "a is still a member") })
	x.Kill()
	w.DeleteRolloutGroup("shop")
	w.DeleteSource("ConfigMap/values")
	w.Values("values", bad)
	x = w.WatchGated()
	w.AwaitRolloutGroup("shop", api.Halted)
	x.AwaitMetric(2, "release_state", "state=halted")
	untouched(t, w, "b c", 1)

	w.Delete("b")
	x.Kill()
	w.Delete("c")
	w.WatchGated()
	w.Await(func() error { return unless(w.RolloutGroup("shop") == nil, "the record is still there") })
}

func TestRecordNamesNothingFromInsideASecret(t *testing.T) {
	w := newWorld(t)
	x := w.WatchGated()
	w.Source("Secret/users", "values.yaml", "users: {}")
	installed(w, x, "a b", inShop, harness.From("ConfigMap/values", "Secret/users"), frozen)

	w.Values("values", "a: 2")
	w.Source("Secret/users", "values.yaml", "users: {alice: hunter2}")

	const want = "[(in Secret/users key values.yaml) a]"
	w.Await(func() error {
		changes := w.RolloutGroup("shop").Status.Changes
		return unless(len(changes) == 1 && fmt.Sprint(changes[0].Paths) == want, "the changes are %+v", changes)
	})
	stored, err := json.Marshal([]any{w.RolloutGroup("shop"), w.Get("a").State})
	w.Must(err)
	equal(t, "a leak in "+string(stored), strings.Contains(string(stored), "alice") || strings.Contains(string(stored), "hunter2"), false)
}

func TestFirstStartMakesTheKeyAndALaterOneKeepsIt(t *testing.T) {
	t.Parallel()
	w := harness.NewEnv(t, harness.Options{EmptyKey: true}).World(t)
	w.Watch().Stop()
	key := string(w.KeySecret().Data["key"])
	equal(t, "the key is long enough", len(key) >= 32, true)

	noWrites(t, w.Watch())

	equal(t, "the key", string(w.KeySecret().Data["key"]), key)
}

func TestReleaseThatMovesToAnotherShardStaysHeld(t *testing.T) {
	w := newWorld(t)
	x := w.WatchGated(w.SelectorFlag() + ",!moved")
	installed(w, x, "moves optsout", frozen)
	w.Values("values", "a: 2")
	heldBy(w, "moves", "freeze")
	heldBy(w, "optsout", "freeze")

	w.Patch("moves", "metadata: {labels: {moved: x}}")
	w.Await(func() error { return unless(x.Metric("release_state", "name=moves") == 0, "it is still watched") })
	w.Patch("optsout", harness.Unlabelled)

	w.AwaitRelease("optsout", "free of the annotation", func(r *release.Release) bool { return !r.Held })
	equal(t, "the release that has moved is held", w.Get("moves").Held, true)
}
