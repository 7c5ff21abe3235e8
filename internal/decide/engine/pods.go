package engine

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/workload"
)

// ErrUpgrading means that Flux was at work on a release while its pods were read, so that they tell nothing.
var ErrUpgrading = errors.New("the release is being upgraded")

// checkPods reads the pods of a release in its soak.
func (e *Engine) checkPods(ctx context.Context, key release.Key) {
	began := e.ports.Now()
	t, rel := e.dueForLook(key, began)
	if t == nil {
		return
	}
	var pods workload.Sample
	var err error
	remote := len(rel.KubeConfig) > 0
	if !remote {
		pods, err = e.ports.Reader.Workloads(ctx, rel)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	staging := t.memory.Staging
	switch {
	case staging == nil:
	case remote || apierrors.IsForbidden(err):
		staging.CannotSeePods(began)
	case errors.Is(err, ErrUpgrading):
		staging.MissedPods(t.rel, "Flux is at work on the release", began)
	case err != nil:
		e.ports.Log.Error("cannot read the pods of a release in its soak, and will retry", "release", key.String(), "error", err.Error())
		staging.MissedPods(t.rel, "its pods cannot be read, for a cause that the watcher logs", began)
	default:
		staging.SawPods(rel, pods, began)
	}
	e.ports.Queues.Reconcile(key, 0)
}

func (e *Engine) dueForLook(key release.Key, now time.Time) (*tracker, *release.Release) {
	e.mu.Lock()
	defer e.mu.Unlock()
	t := e.trackers[key]
	if t == nil {
		return nil, nil
	}
	at := t.memory.Staging.NextLook(t.rel)
	switch {
	case at.IsZero():
		return nil, nil
	case now.Before(at):
		e.ports.Queues.Do(BackgroundTask{Kind: checkPods, Key: key}, at.Sub(now))
		return nil, nil
	}
	return t, t.rel
}
