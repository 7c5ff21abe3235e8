package standin

import (
	"context"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// memory is what Helm's storage would hold of a release, and what the finalizer of its HelmRelease would go by.
type memory struct {
	// Mutex is held for the whole of a reconcile.
	sync.Mutex
	newest   atomic.Int64
	rendered *corev1.ConfigMap
	// manifests has the ConfigMap of each revision that was applied.
	manifests map[int]*corev1.ConfigMap
	// stored has the Secret of each revision that is in the cluster too.
	stored map[int]*corev1.Secret

	uid       types.UID
	suspended bool
	helmChart string
	// status is the whole of it, of which v2beta1 shows a part.
	status Status
}

func (c *Controller) memoryOf(key types.NamespacedName) *memory {
	known, _ := c.memories.LoadOrStore(key, &memory{manifests: map[int]*corev1.ConfigMap{}, stored: map[int]*corev1.Secret{}})
	return known.(*memory)
}

// Newest makes a cluster a Storage.
func (m *memory) Newest() int { return int(m.newest.Load()) }

// finalize follows the deletion of a HelmRelease. One that was suspended leaves its Helm release for the next of that name.
func (c *cluster) finalize(ctx context.Context) {
	if !c.suspended {
		c.Uninstall(ctx)
		c.deleteChart(ctx, c.helmChart)
	}
	c.uid, c.helmChart, c.status = "", "", Status{}
}

// Revision returns the number of the newest revision in Helm's storage, whatever the release's status says. It is 0 if there is none.
func (c *Controller) Revision(key types.NamespacedName) int { return c.memoryOf(key).Newest() }

// RollBack does what helm rollback does: it makes a new revision from an earlier one, and leaves the HelmRelease alone.
func (c *Controller) RollBack(ctx context.Context, key types.NamespacedName, earlier int) {
	m := c.memoryOf(key)
	m.Lock()
	defer m.Unlock()
	(&cluster{Controller: c, memory: m}).RollBack(ctx, m.Newest()+1, earlier)
}
