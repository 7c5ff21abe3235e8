package engine

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/values-watcher/values-watcher/internal/flux/gitops"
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
	if t != nil && t.rel.UID == rel.UID && !t.writes.supersedes(rel) && rel.BypassedGate(t.rel) {
		t.memory.Stored().NoteBypass()
	}
}

// chartUsers has the gated releases that take their chart from each object.
type chartUsers map[gitops.Ref][]release.Key

// move takes two versions of a release, either of which may be nil.
func (c chartUsers) move(old, rel *release.Release) {
	refOf := func(r *release.Release) (ref gitops.Ref) {
		if r != nil && r.Gated {
			ref = gitops.Ref{Kind: r.Chart.Kind, Key: r.Chart.Key}
		}
		return ref
	}
	from, to := refOf(old), refOf(rel)
	if from == to {
		return
	}
	if from.Kind != "" {
		c[from] = slices.DeleteFunc(c[from], func(key release.Key) bool { return key == old.Key })
	}
	if len(c[from]) == 0 {
		delete(c, from)
	}
	if to.Kind != "" {
		c[to] = append(c[to], rel.Key)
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
	rel, err := e.ports.Reader.GetRelease(ctx, key)
	if err == nil && hasGateAnnotation(rel) && !rel.Deleting && e.isAbandoned(rel) {
		if _, err = e.ports.Writer.Annotate(ctx, rel, release.Annotations{release.HeldAnnotation: nil, release.PassAnnotation: nil, release.GenerationAnnotation: nil}); err == nil {
			e.ports.Log.Info("opened the gate of a release that is no longer watched", "release", key.String())
		}
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("open the gate of HelmRelease %s: %w", key, err)
	}
	return nil
}

func hasGateAnnotation(rel *release.Release) bool {
	return rel.Held || rel.Pass != nil || rel.HasGenerationAnnotation
}

// isAbandoned is false for a release that has only moved to another shard, whose watcher goes on holding it.
func (e *Engine) isAbandoned(rel *release.Release) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.trackers[rel.Key] == nil && !rel.In(e.namespaces[rel.Key.Namespace]).Policy.Watched(e.settings.WatchAllReleases)
}
