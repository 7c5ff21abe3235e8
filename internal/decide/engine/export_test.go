package engine

import (
	"context"

	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// BeginMerge is a Merge that takes as long as the test likes.
func (e *Engine) BeginMerge(key release.Key) (finish func()) {
	input := e.beginMerge(key)
	return func() { _ = e.finishMerge(context.Background(), MergeJob{key, true}, input) }
}
