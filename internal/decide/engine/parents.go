package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// A Kustomization whose health check has failed on a release stays failed until
// its next try, though the release has recovered. Each recovery pays for one
// request to it at most, so this cannot loop.

// noteRecovery has the release's Kustomization woken, if that is asked for.
func (e *Engine) noteRecovery(rel *release.Release, sources source.View) {
	parent := rel.AppliedBy
	if !e.settings.WakeKustomizations || parent == nil {
		return
	}
	// Its reconcile would put the values from Git back over a fix that was made by hand.
	fixedByHand := func(r source.Reading) bool {
		return r.Last.AppliedBy != nil && *r.Last.AppliedBy == *parent && strings.HasPrefix(r.Last.Writer, "kubectl")
	}
	if slices.ContainsFunc(sources, fixedByHand) {
		return
	}
	e.parents[*parent] = true
	e.checkParent(*parent)
}

// checkParent acts on a recovery once the Kustomization has no reconcile under way.
func (e *Engine) checkParent(key release.Key) {
	if !e.parents[key] {
		return
	}
	switch e.git.LastResult(key) {
	case gitops.InProgress: // its health check may yet pass
	case gitops.FailedHealthCheck:
		delete(e.parents, key)
		e.ports.Queues.Do(BackgroundTask{Kind: wakeParent, Key: key}, 0)
	case gitops.Other:
		delete(e.parents, key)
	}
}

func (e *Engine) wakeParent(ctx context.Context, key release.Key) error {
	e.mu.Lock()
	failed := e.git.LastResult(key) == gitops.FailedHealthCheck // a retry may come much later
	e.mu.Unlock()
	if !failed {
		return nil
	}
	written, err := e.ports.Writer.RequestKustomization(ctx, key, e.ports.Now().UTC().Format(time.RFC3339Nano))
	switch {
	case apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || apierrors.IsInvalid(err):
		e.ports.Log.Error("cannot wake a Kustomization", "kustomization", key.String(), "error", err.Error())
	case err != nil:
		return fmt.Errorf("patch Kustomization %s: %w", key, err)
	default:
		e.ports.Log.Info("woke a Kustomization", "kustomization", key.String(), "dryRun", !written)
	}
	return nil
}
