package engine

import (
	"context"
	"fmt"

	"github.com/values-watcher/values-watcher/internal/decide/change"
	"github.com/values-watcher/values-watcher/internal/decide/memory"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// These reads find out what Helm has deployed, where a release's status does not say.

// recall reads the values of a staged release from Helm's storage.
func (e *Engine) recall(ctx context.Context, key release.Key) error {
	t, rel := e.dueForRecall(key)
	if t == nil {
		return nil
	}
	deployed, err := e.ports.Reader.Deployed(ctx, rel)
	leaves := change.OfStored(rel, deployed.Values)
	e.mu.Lock()
	defer e.mu.Unlock()
	if t.memory.Staging != nil {
		t.memory.Staging.Recalled(rel, leaves, deployed.ChartVersion) // after an error too: the change must not wait for the retries
	}
	e.ports.Queues.Reconcile(key, 0)
	if err != nil {
		return fmt.Errorf("read the deployed values of HelmRelease %s: %w", key, err)
	}
	return nil
}

// dueForRecall returns nil if the release's history has been learnt otherwise, as since a read that failed.
func (e *Engine) dueForRecall(key release.Key) (*tracker, *release.Release) {
	e.mu.Lock()
	defer e.mu.Unlock()
	t := e.trackers[key]
	if t == nil || !t.memory.Staging.LacksHistory() {
		return nil, nil
	}
	return t, t.rel
}

// catchUp finds out whether the watch shows the newest version of a release. If not, the next version has it tried again.
func (e *Engine) catchUp(ctx context.Context, key release.Key) error {
	t, before := e.renderCheckOf(key)
	if t == nil {
		return nil
	}
	rel, err := e.ports.Reader.GetRelease(ctx, key)
	if err != nil {
		return fmt.Errorf("read HelmRelease %s: %w", key, err)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if rel.ResourceVersion == t.rel.ResourceVersion {
		t.memory.RenderCheck().CaughtUp(before)
	}
	return nil
}

// renderCheckOf returns a release's check as it stands before a read.
func (e *Engine) renderCheckOf(key release.Key) (*tracker, memory.RenderCheck) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if t := e.trackers[key]; t != nil {
		return t, *t.memory.RenderCheck()
	}
	return nil, memory.RenderCheck{}
}
