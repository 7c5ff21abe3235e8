package e2e

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/test/harness"
)

// joinsLate has cart opt in with a new password waiting, after the canary has failed with the zone that cart runs.
// The record takes the place of Helm's, unless it is "".
func joinsLate(t *testing.T, record string) (*harness.World, *harness.Watcher) {
	t.Helper()
	w := newWorld(t)
	label := func(value string) string {
		return fmt.Sprintf("metadata: {labels: {%s: %s}}", release.WatchLabel, value)
	}
	w.Values("canary", "zone: a")
	w.Values("cart", "zone: b\npassword: 1")
	w.Release("canary", harness.From("ConfigMap/canary"), setting("rollout", "shop"), setting("wave", "0"))
	w.Release("cart", harness.From("ConfigMap/cart"), setting("rollout", "shop"), label("disabled"))
	settle(w, "canary")
	settle(w, "cart")
	switch {
	case w.Flux.Process == nil:
		w.StoreRevision("cart", 1, cmp.Or(record, `{"config": {"zone": "b", "password": 1}}`))
	case record != "":
		w.DeleteSource("Secret/sh.helm.release.v1.cart.v1")
		w.StoreRevision("cart", 1, record)
	}
	x := w.Watch()
	w.Values("canary", "zone: b\n"+bad)
	x.AwaitState("canary", "stalled")
	w.Values("cart", "zone: b\npassword: 2")
	w.Patch("cart", label("enabled"))
	return w, x
}

func TestMemberThatJoinsWithAChangeIsJudgedByWhatHelmHasDeployed(t *testing.T) {
	w, _ := joinsLate(t, "")

	w.AwaitDeployed("cart", "zone: b\npassword: 2")
	equal(t, "halts", len(w.Events("", "RolloutHalted")), 0)
}

func TestMemberWhoseStoredValuesCannotBeReadCountsThemAllAsItsChange(t *testing.T) {
	for name, record := range map[string]string{
		"corrupt":   `{"config": {"zone": "b", "password": 1`,
		"too large": `{"chart": "` + strings.Repeat("x", 9<<20) + `", "config": {"zone": "b", "password": 1}}`,
	} {
		t.Run(name, func(t *testing.T) {
			_, x := joinsLate(t, record)

			x.AwaitState("cart", "halted")
		})
	}
}
