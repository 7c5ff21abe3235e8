package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/values-watcher/values-watcher/internal/decide/memory"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// Values take many times their size to parse, so there are three lanes. A reconcile
// merges small ones by itself. Medium and large ones have a queue each, with one worker.
// So they do not multiply the memory, and no merge waits behind a much larger one.
const (
	lightLimit  = 64 << 10
	mediumLimit = 512 << 10
)

// MergeJob is a release in the queue of medium merges, or of large ones.
type MergeJob struct {
	Key   release.Key
	Large bool
}

// ErrOvertaken means that a merge has found newer input than the engine has yet been told of.
var ErrOvertaken = errors.New("its values have changed since they were first read")

// mergeInput is a merge to be done outside the lock.
type mergeInput struct {
	*memory.Merge
	tracker *tracker
}

// dueMerge observes a release's sources, and returns the merge that its reconcile needs first, or nil.
func (e *Engine) dueMerge(key release.Key) *mergeInput {
	e.mu.Lock()
	defer e.mu.Unlock()
	t := e.trackers[key]
	if t == nil || !t.watched {
		return nil
	}
	m, o := &t.memory, e.observation(t, e.ports.Now())
	m.ObserveSources(o)
	if !m.NeedsValues(o) || m.Merged.Usable(o.Sources) {
		return nil
	}
	return &mergeInput{m.Merged.Input(t.rel, o.Sources), t}
}

// mergeLight reports whether the values were small enough to merge at once, and in memory.
func (e *Engine) mergeLight(input *mergeInput) bool {
	view, _ := input.Sources.Pinned()
	results := e.memo.ComputeAll(input.Release, view, lightLimit)
	if beyond(results, input.Release, view, lightLimit) && input.Release.Excess().Unlisted == nil {
		e.ports.Queues.Merge(MergeJob{Key: input.Release.Key})
		return false
	}
	e.keep(input, memory.WithLeaves(results, input.Release, view, lightLimit))
	return true
}

// beyond reports whether a merge needs a higher limit. The memo can spare a release its merge, but not that for its leaves.
func beyond(results values.Results, rel *release.Release, view source.View, limit int) bool {
	needsLeaves := rel.Staged() && results.Fault() == values.NoFault
	return results.Fault() == values.TooLarge || needsLeaves && !values.Fits(rel, view, limit)
}

// Merge merges a release's values that a reconcile could not, and queues the release again.
func (e *Engine) Merge(ctx context.Context, job MergeJob) error {
	return e.finishMerge(ctx, job, e.beginMerge(job.Key))
}

// beginMerge returns what there is to merge, or nil.
func (e *Engine) beginMerge(key release.Key) *mergeInput {
	e.mu.Lock()
	defer e.mu.Unlock()
	t, view := e.trackers[key], e.view(key)
	isWatched := t != nil && t.watched
	if !isWatched || !view.Complete() || t.memory.Merged.Covers(view) {
		return nil
	}
	return &mergeInput{t.memory.Merged.Input(t.rel, view), t}
}

func (e *Engine) finishMerge(ctx context.Context, job MergeJob, input *mergeInput) error {
	if input != nil {
		limit := mediumLimit
		if job.Large {
			limit = values.Limit
		}
		rel, view, err := e.load(ctx, input.Release, input.Sources, limit)
		if err != nil {
			return fmt.Errorf("merge the values of HelmRelease %s: %w", job.Key, err)
		}
		results := e.memo.ComputeAll(rel, view, limit)
		if beyond(results, rel, view, limit) && !job.Large {
			e.ports.Queues.Merge(MergeJob{Key: job.Key, Large: true})
			return nil
		}
		e.keep(input, memory.WithLeaves(results, rel, view, limit))
	}
	e.ports.Queues.Reconcile(job.Key, 0)
	return nil
}

// load reads again what was dropped from memory, unless the sizes already show that it is past the limit.
func (e *Engine) load(ctx context.Context, rel *release.Release, view source.View, limit int) (*release.Release, source.View, error) {
	inline := rel.Excess().Inline
	if view.Size() > limit || inline > limit {
		return rel, view, nil
	}
	view, err := e.index.Load(ctx, view)
	if changed, is := errors.AsType[source.ChangedError](err); is {
		e.reread(changed.ID, "")
		return nil, nil, ErrOvertaken
	}
	if err != nil || inline == 0 {
		return rel, view, err
	}
	whole, err := e.ports.Reader.GetRelease(ctx, rel.Key)
	if err != nil {
		return nil, nil, err
	}
	rel = rel.WithInline(whole)
	if rel == nil {
		return nil, nil, ErrOvertaken
	}
	return rel, view, nil
}

func (e *Engine) keep(input *mergeInput, results memory.Values) {
	e.mu.Lock()
	defer e.mu.Unlock()
	input.tracker.memory.Merged.Keep(input.Merge, results, input.tracker.rel)
}
