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
	t, was := e.snapshot(key)
	if !was.lacksHistory { // it may have been learnt otherwise, since a read that failed
		return nil
	}
	rel := was.rel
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

// catchUp finds out whether the watch shows the newest version of a release. If not, the next version has it tried again.
func (e *Engine) catchUp(ctx context.Context, key release.Key) error {
	t, was := e.snapshot(key)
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
		t.memory.Rendering().CaughtUp(was.rendering)
	}
	return nil
}

// beforeRead is how a release stood when a read began.
type beforeRead struct {
	rel          *release.Release
	rendering    memory.RenderCheck
	lacksHistory bool
}

func (e *Engine) snapshot(key release.Key) (*tracker, beforeRead) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if t := e.trackers[key]; t != nil {
		return t, beforeRead{t.rel, *t.memory.Rendering(), t.memory.Staging.LacksHistory()}
	}
	return nil, beforeRead{}
}
