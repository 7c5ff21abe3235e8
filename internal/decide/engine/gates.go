package engine

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// A release that loses our label leaves the watch, and no reconcile would ever open its gate.

// OpenAbandonedGates opens the gates of the releases that lost the label while no watcher was running.
func (e *Engine) OpenAbandonedGates() { e.ports.Queues.Do(BackgroundTask{Kind: findGates}, 0) }

func (e *Engine) findGates(ctx context.Context) error {
	err := e.ports.Reader.ListUnlabelled(ctx, func(rel *release.Release) {
		if hasGateAnnotation(rel) && !e.tracks(rel.Key) {
			e.ports.Queues.Do(BackgroundTask{Kind: openGate, Key: rel.Key}, 0)
		}
	})
	if apierrors.IsForbidden(err) { // that namespace's watch reports it
		return nil
	}
	return err
}

func (e *Engine) openGate(ctx context.Context, key release.Key) error {
	rel, err := e.ports.Reader.GetRelease(ctx, key)
	if err == nil && hasGateAnnotation(rel) && !rel.Deleting && !e.tracks(key) {
		if _, err = e.ports.Writer.Annotate(ctx, rel, release.Annotations{release.HeldAnnotation: nil, release.GenerationAnnotation: nil}); err == nil {
			e.ports.Log.Info("opened the gate of a release that is no longer watched", "release", key.String())
		}
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("open the gate of HelmRelease %s: %w", key, err)
	}
	return nil
}

func hasGateAnnotation(rel *release.Release) bool { return rel.Held || rel.PassingGeneration != 0 }

func (e *Engine) tracks(key release.Key) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.trackers[key] != nil
}
