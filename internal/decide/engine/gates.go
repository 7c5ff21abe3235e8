package engine

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// SetGate takes the news of whether the gate's policy is in force for all that this engine watches.
func (e *Engine) SetGate(inForce bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.gateInForce != inForce {
		e.gateInForce = inForce
		e.setAgain((*release.Release).Staged)
	}
}

func (e *Engine) gateOf(rel *release.Release, watched bool) release.Gate {
	if !e.gateInForce || !watched || !rel.CanHaveGate() {
		return release.Gate{}
	}
	return release.Gate{Gated: true, Artifact: e.git.ArtifactOf(rel.Chart)}
}

// noteBypass takes a version of a release that directly follows the one that is known.
func (e *Engine) noteBypass(rel *release.Release) {
	t := e.trackers[rel.Key]
	follows := t != nil && t.rel.UID == rel.UID && !t.writes.supersedes(rel)
	if follows && rel.BypassedGate(t.rel) {
		t.memory.Stored().NoteBypass()
	}
}

// A release that loses our label leaves the watch, and no reconcile would ever take our annotations off it.

// OpenAbandonedGates opens the gates of the releases that lost the label while no watcher was running.
func (e *Engine) OpenAbandonedGates() { e.ports.Queues.Do(BackgroundTask{Kind: findGates}, 0) }

func (e *Engine) findGates(ctx context.Context) error {
	err := e.ports.Reader.ListUnlabelled(ctx, func(rel *release.Release) {
		if hasGateAnnotation(rel) && e.isAbandoned(rel) {
			e.ports.Queues.Do(BackgroundTask{Kind: openGate, Key: rel.Key}, 0)
		}
	})
	if apierrors.IsForbidden(err) { // that namespace's watch reports it
		return nil
	}
	return err
}

func (e *Engine) openGate(ctx context.Context, key release.Key) error {
	err := e.removeGateAnnotations(ctx, key)
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("open the gate of HelmRelease %s: %w", key, err)
	}
	return nil
}

// removeGateAnnotations reads a release, and takes them off it if it is still abandoned.
func (e *Engine) removeGateAnnotations(ctx context.Context, key release.Key) error {
	rel, err := e.ports.Reader.GetRelease(ctx, key)
	if err != nil {
		return err
	}
	if !hasGateAnnotation(rel) || rel.Deleting || !e.isAbandoned(rel) {
		return nil
	}
	removals := release.Annotations{release.HeldAnnotation: nil, release.PassAnnotation: nil, release.GenerationAnnotation: nil}
	if _, err := e.ports.Writer.Annotate(ctx, rel, removals); err != nil {
		return err
	}
	e.ports.Log.Info("opened the gate of a release that is no longer watched", "release", key.String())
	return nil
}

func hasGateAnnotation(rel *release.Release) bool {
	return rel.Held || rel.Pass != nil || rel.HasGenerationAnnotation
}

// isAbandoned is false for a release that has only moved to another shard, whose watcher goes on holding it.
func (e *Engine) isAbandoned(rel *release.Release) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.trackers[rel.Key] == nil && !rel.InNamespace(e.namespaces[rel.Key.Namespace]).Policy.Watched(e.settings.WatchAllReleases)
}
