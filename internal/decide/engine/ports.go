package engine

import (
	"context"
	"log/slog"
	"time"

	"github.com/values-watcher/values-watcher/index"
	"github.com/values-watcher/values-watcher/internal/api"
	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/change"
	"github.com/values-watcher/values-watcher/internal/decide/schedule"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/workload"
)

// Ports is the world outside.
type Ports struct {
	Reader  Reader
	Writer  Writer
	Queues  Queues
	Metrics Metrics
	Log     *slog.Logger
	Now     func() time.Time
	// Key seals what is stored of staged releases.
	Key change.SealingKey
	// ContentCache keeps the content of sources. Nil is one with the usual limit.
	ContentCache *source.ContentCache
}

// Reader reads from the API server. Its calls may block, and are never made under the engine's lock.
type Reader interface {
	index.Reader
	// GetRelease reads a release that the watch does not show, or does not keep whole.
	GetRelease(ctx context.Context, key release.Key) (*release.Release, error)
	// ListUnlabelled hands over the releases that the watch leaves out for lack of our label.
	ListUnlabelled(ctx context.Context, each func(*release.Release)) error
	// Deployed reads the revision that Helm has deployed. It is zero if that cannot be had.
	Deployed(ctx context.Context, rel *release.Release) (Revision, error)
	// GetGroup reads a group's record.
	GetGroup(ctx context.Context, id release.GroupID) (*api.RolloutGroup, error)
	// Workloads reads a release's workloads, their pods, and what Helm has applied. It returns ErrUpgrading if Flux has moved on from rel.
	Workloads(ctx context.Context, rel *release.Release) (workload.Sample, error)
}

// Revision is what the engine needs of one in Helm's storage.
type Revision struct {
	// Values is JSON.
	Values       []byte
	ChartVersion string
}

// Writer is every way in which the engine changes the cluster.
type Writer interface {
	// Annotate writes annotations if the release still has its resourceVersion,
	// and returns the new one, or "" if this writer writes nothing. It may block,
	// and is never called under the engine's lock.
	Annotate(ctx context.Context, rel *release.Release, changes release.Annotations) (string, error)
	// RequestKustomization sets requestedAt on a Kustomization. It may block too.
	RequestKustomization(ctx context.Context, key release.Key, token string) (written bool, err error)
	// PutGroup creates a group's record or, if it has a resourceVersion, replaces that version. It returns the new one.
	PutGroup(ctx context.Context, group *api.RolloutGroup) (string, error)
	// DeleteGroup deletes a group's record.
	DeleteGroup(ctx context.Context, group *api.RolloutGroup) error
	// Emit must not block.
	Emit(Event)
}

// discard is the Writer of a dry run.
type discard struct{}

func (discard) Annotate(context.Context, *release.Release, release.Annotations) (string, error) {
	return "", nil
}

func (discard) RequestKustomization(context.Context, release.Key, string) (bool, error) {
	return false, nil
}

func (discard) PutGroup(context.Context, *api.RolloutGroup) (string, error) { return "", nil }

func (discard) DeleteGroup(context.Context, *api.RolloutGroup) error { return nil }

func (discard) Emit(Event) {}

// Metrics takes the counts. It is safe for concurrent use.
type Metrics interface {
	// Triggered counts a landed trigger. The action is a decide.Action or DryRun.
	Triggered(key release.Key, reason decide.Reason, action string, delay time.Duration)
	Skipped(reason decide.Skip, changes int)
	Ended(outcome decide.Outcome, took time.Duration)
	PatchFailed(err error)
	// SetState creates a release's series, and Forget removes them.
	SetState(key release.Key, state decide.State)
	// SetHold takes what a release's trigger waits for, or nil.
	SetHold(key release.Key, wait *schedule.Wait)
	Forget(key release.Key)
	// SetRollout takes a group's figures, or nil once it has no member.
	SetRollout(id release.GroupID, figures *schedule.GroupFigures)
}

// DryRun is the action of a trigger that was not sent.
const DryRun = "dry-run"

// Queues call back the Engine's method of the same name, never twice at once
// for one key, and again after an error. Adding to them must not block.
type Queues interface {
	Read(id source.ID)
	Reconcile(key release.Key, after time.Duration)
	Merge(job MergeJob)
	Do(task BackgroundTask, after time.Duration)
}
