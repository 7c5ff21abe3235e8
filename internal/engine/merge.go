package engine

import (
	"slices"

	"github.com/values-watcher/values-watcher/internal/release"
	"github.com/values-watcher/values-watcher/internal/source"
	"github.com/values-watcher/values-watcher/internal/values"
)

// lightLimit is the most that a look merges by itself. Larger values take many
// times their size to parse, so they go to the Merge queue, one at a time, and
// neither multiply the memory nor hold up other releases.
const lightLimit = 64 << 10

// merged is the result for one fingerprint. While that holds, no YAML is parsed.
type merged struct {
	fingerprint uint64
	result      values.Result
	// view is what was merged, until a look has used it. A source that changes
	// faster than it can be merged would otherwise never get a decision.
	view source.View
}

func (m *merged) covers(view source.View) bool {
	return m != nil && m.fingerprint == view.Fingerprint(source.Values)
}

// dropView keeps a look from acting on sources that are known to be out of date.
func (m *merged) dropView() {
	if m != nil {
		m.view = nil
	}
}

// Merge merges a release's values that were too large for a look, and queues the look again.
func (e *Engine) Merge(key release.Key) { e.finishMerge(key, e.beginMerge(key)) }

// beginMerge returns what there is to merge, or nil.
func (e *Engine) beginMerge(key release.Key) *look {
	e.mu.Lock()
	defer e.mu.Unlock()
	t, view := e.trackers[key], e.index.View(key)
	if t == nil || !t.watched || !view.Complete() || t.merged.covers(view) {
		return nil
	}
	return &look{t: t, rel: t.rel, view: view, decisions: t.decisions}
}

func (e *Engine) finishMerge(key release.Key, l *look) {
	if l != nil {
		e.keep(l, e.memo.Compute(l.rel, l.view, values.Limit))
	}
	e.ports.Queues.Look(key, 0)
}

// mergeLight reports whether the values were small enough to merge at once.
func (e *Engine) mergeLight(l *look) bool {
	result := e.memo.Compute(l.rel, l.view, lightLimit)
	if result.Fault == values.TooLarge {
		e.ports.Queues.Merge(l.rel.Key)
		return false
	}
	e.keep(l, result)
	return true
}

func (e *Engine) keep(l *look, result values.Result) {
	e.mu.Lock()
	defer e.mu.Unlock()
	t := l.t
	if t.rel.Generation != l.rel.Generation {
		return
	}
	t.merged = &merged{fingerprint: l.view.Fingerprint(source.Values), result: result}
	if t.decisions == l.decisions && slices.Equal(t.rel.Policy.AlsoWatch, l.rel.Policy.AlsoWatch) {
		t.merged.view = l.view
	}
}

// takeValues gives the look its merged values, and reports false if they have yet to be merged.
func (l *look) takeValues() bool {
	m := l.t.merged
	switch {
	case m.covers(l.view):
		if m.result.Fault == values.Missing {
			// Costs nothing, and the fingerprint does not tell a missing key from a missing object.
			m.result = values.Compute(l.rel, l.view, lightLimit)
		}
	case m != nil && m.view != nil:
		l.view, l.behind = m.view, true
	default:
		return false
	}
	l.facts.Values, m.view = m.result, nil
	l.t.decisions++
	return true
}
