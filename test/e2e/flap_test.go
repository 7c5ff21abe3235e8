package e2e

import (
	"fmt"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestTwoOperatorsThatFightAreThrottledAndTheLastValueIsDelivered(t *testing.T) {
	w := healthy(t)
	x := w.Watch("--debounce=0", "--flap-burst=2", "--flap-interval=15s")
	write := func(n int) {
		w.PatchSource("ConfigMap/values", fmt.Sprintf("data: {values.yaml: 'a: %d'}", n), client.FieldOwner(fmt.Sprint("operator-", n%2)))
	}
	for n := 2; n <= 3; n++ {
		write(n)
		x.AwaitMetric(float64(n-1), "triggers_total")
	}
	w.AwaitDeployed("web", "a: 3")

	for n := 4; n <= 50; n++ {
		write(n)
	}

	x.AwaitState("web", "throttled")
	contains(t, w.AwaitEvent("web", "Throttled").Message, "ConfigMap/values", "operator-0", "operator-1")
	w.AwaitDeployed("web", "a: 50")
	triggers(t, x, "current", 3, 0)
}
