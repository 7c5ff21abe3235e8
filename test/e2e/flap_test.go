package e2e

import (
	"fmt"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestTwoOperatorsThatFightAreThrottledAndTheLastValueIsDelivered(t *testing.T) {
	w := healthy(t)
	const burst, interval = 2, 5 * time.Second
	x := w.Watch("--debounce=0", fmt.Sprint("--flap-burst=", burst), fmt.Sprint("--flap-interval=", interval))
	began, n := time.Now(), 1
	write := func() {
		n++
		w.PatchSource("ConfigMap/values", fmt.Sprintf("data: {values.yaml: 'a: %d'}", n), client.FieldOwner(fmt.Sprint("operator-", n%2)))
	}
	for range burst {
		write()
		w.AwaitDeployed("web", fmt.Sprint("a: ", n))
	}

	w.Await(func() error {
		write()
		return unless(n > 30 && x.Metric("release_state", "state=throttled") == 1, "not throttled after %d edits", n)
	})

	contains(t, w.AwaitEvent("web", "Throttled").Message, "ConfigMap/values", "operator-0", "operator-1")
	w.AwaitDeployed("web", fmt.Sprint("a: ", n))
	if sent := int(x.Metric("triggers_total")); sent > burst+int(time.Since(began)/interval) {
		t.Errorf("%d triggers in %s", sent, time.Since(began))
	}
}
