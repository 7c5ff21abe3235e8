package engine

import (
	"github.com/values-watcher/values-watcher/internal/memory"
	"github.com/values-watcher/values-watcher/internal/release"
	"github.com/values-watcher/values-watcher/internal/values"
)

// lightLimit is the most that a reconcile merges by itself. Larger values take many
// times their size to parse, so they go to the Merge queue, one at a time, and
// neither multiply the memory nor hold up other releases.
const lightLimit = 64 << 10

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
	if m.ObserveSources(o); !m.NeedsValues(o) || m.Merged.Usable(o.Sources) {
		return nil
	}
	return &mergeInput{m.Merged.Input(t.rel, o.Sources), t}
}

// mergeLight reports whether the values were small enough to merge at once.
func (e *Engine) mergeLight(input *mergeInput) bool {
	results := e.memo.ComputeAll(input.Release, input.Sources, lightLimit)
	if results.Fault() == values.TooLarge {
		e.ports.Queues.Merge(input.Release.Key)
		return false
	}
	e.keep(input, results)
	return true
}

// Merge merges a release's values that were too large for a reconcile, and queues the release again.
func (e *Engine) Merge(key release.Key) { e.finishMerge(key, e.beginMerge(key)) }

// beginMerge returns what there is to merge, or nil.
func (e *Engine) beginMerge(key release.Key) *mergeInput {
	e.mu.Lock()
	defer e.mu.Unlock()
	t, view := e.trackers[key], e.index.View(key)
	if t == nil || !t.watched || !view.Complete() || t.memory.Merged.Covers(view) {
		return nil
	}
	return &mergeInput{t.memory.Merged.Input(t.rel, view), t}
}

func (e *Engine) finishMerge(key release.Key, input *mergeInput) {
	if input != nil {
		e.keep(input, e.memo.ComputeAll(input.Release, input.Sources, values.Limit))
	}
	e.ports.Queues.Reconcile(key, 0)
}

func (e *Engine) keep(input *mergeInput, results values.Results) {
	e.mu.Lock()
	defer e.mu.Unlock()
	input.tracker.memory.Merged.Keep(input.Merge, results, input.tracker.rel)
}
