package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/values-watcher/values-watcher/test/harness"
)

// tenant returns a ServiceAccount that has the watcher's rights in the world's namespace alone, and may keep its key and records in flux-system.
func tenant(w *harness.World) *rest.Config {
	w.T.Helper()
	w.Apply(fmt.Sprintf("{apiVersion: v1, kind: ServiceAccount, metadata: {name: tenant, namespace: %s}}", w.Namespace))
	grant(w, w)
	w.GrantKeyAndSharedRecords("tenant")
	config, err := w.Cluster.As(w.T.Context(), w.Namespace, "tenant")
	w.Must(err)
	return config
}

func grant(home, to *harness.World) {
	home.T.Helper()
	home.Apply(fmt.Sprintf(`
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: tenant, namespace: %s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: values-watcher}
subjects: [{kind: ServiceAccount, name: tenant, namespace: %s}]`, to.Namespace, home.Namespace))
}

func TestForbiddenNamespaceHoldsUpNoOtherAndJoinsOnceAllowed(t *testing.T) {
	w := healthy(t)
	other := w.Neighbour()
	deploy(other)
	x := w.Start(w.Proxy(tenant(w)), "--watch-namespaces="+other.Namespace+", "+w.Namespace).AwaitReady()

	w.Values("values", "a: 2")
	other.Values("values", "a: 2")

	w.AwaitDeployed("web", "a: 2")
	equal(t, "watches in the allowed namespace", x.Metric("watch_up", "namespace="+w.Namespace), 3)
	contains(t, x.Metrics(), fmt.Sprintf(`watch_up{kind="Secret",namespace=%q} 0`, other.Namespace))
	contains(t, x.Log(), "watch is down", "forbidden", other.Namespace)
	grant(w, other)
	other.AwaitDeployed("web", "a: 2")
	x.AwaitMetric(6, "watch_up")
}

func TestWatchAllNamespacesFalseKeepsToTheWatchersOwn(t *testing.T) {
	w := newWorld(t)

	x := w.Watch("--watch-all-namespaces=false")

	equal(t, "watches", x.Metric("watch_up", "namespace=flux-system"), 3)
	for _, request := range slices.Concat(x.Proxy.Requests("list", ""), x.Proxy.Requests("watch", "")) {
		if request.Resource != "namespaces" { // its own may have settings, and is in no namespace
			equal(t, "namespace of "+request.Resource, request.Namespace, "flux-system")
		}
	}
}

func TestEachShardLeadsWithItsOwnLease(t *testing.T) {
	a := healthy(t)
	b := a.World(t)
	deploy(b)
	shardA, shardB := a.Watch("--enable-leader-election"), b.Watch("--enable-leader-election")

	a.Values("values", "a: 2")
	b.Values("values", "a: 3")

	a.AwaitDeployed("web", "a: 2")
	b.AwaitDeployed("web", "a: 3")
	for _, shard := range []*harness.Watcher{shardA, shardB} {
		triggers(t, shard, "current", 1, 0)
		equal(t, "stood by", strings.Contains(shard.Log(), "standing by"), false)
	}
}
