package engine

import (
	"cmp"
	"context"

	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// BackgroundTask is work with a request to the API server that no reconcile should block on.
type BackgroundTask struct {
	Kind TaskKind
	Key  release.Key
	// For is the namespace whose turn it takes, if that is not the key's own.
	For string
}

// Namespace returns the namespace whose turn it takes.
func (t BackgroundTask) Namespace() string { return cmp.Or(t.For, t.Key.Namespace) }

// TaskKind says what a BackgroundTask is for.
type TaskKind string

const (
	fetchRelease   TaskKind = "read a dependency"
	recallValues   TaskKind = "read the deployed values"
	catchUp        TaskKind = "read a release whose force waits"
	surveyReleases TaskKind = "list the releases that are not watched"
	findGates      TaskKind = "find the gates that were left closed"
	openGate       TaskKind = "open a gate"
	checkPods      TaskKind = "read the pods of a release in its soak"
	planGroup      TaskKind = "plan a group"
	wakeParent     TaskKind = "wake a Kustomization"
)

// Do runs a task.
func (e *Engine) Do(ctx context.Context, task BackgroundTask) error {
	switch task.Kind {
	case fetchRelease:
		e.fetch(ctx, task)
	case recallValues:
		return e.recall(ctx, task.Key)
	case catchUp:
		return e.catchUp(ctx, task.Key)
	case surveyReleases:
		e.survey(ctx)
	case findGates:
		return e.findGates(ctx)
	case openGate:
		return e.openGate(ctx, task.Key)
	case checkPods:
		e.checkPods(ctx, task.Key)
	case planGroup:
		e.planGroup(ctx, release.GroupID{Namespace: task.Key.Namespace, Name: task.Key.Name})
	case wakeParent:
		return e.wakeParent(ctx, task.Key)
	}
	return nil
}
