package memory

import (
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// Edit remembers what only the events say about an edit.
type Edit struct {
	// commit came with the edit that has this number. While its trigger is held, later commits can arrive.
	commit      string
	number      uint32
	chartEdited bool
	// notices limits the events about edits that have no effect, since a flapping source has many. It is nil until the first.
	notices *Throttle
}

// PinCommit keeps the commit that brought the present edit, unless it has one.
func (m *Memory) PinCommit(find func() string) {
	if m.Edit().number != m.Debounce.edits {
		m.Edit().number, m.Edit().commit = m.Debounce.edits, find()
	}
}

// Commit returns the one that PinCommit has kept, or "".
func (e *Edit) Commit() string { return e.commit }

// ChartEdited reports whether the last new chart has come from an edit of its object, and not by itself.
func (e *Edit) ChartEdited() bool { return e.chartEdited }

// Before returns the release's sources as they were before the edits that wait, or nil if those are too large.
func (m *Memory) Before(view source.View) source.View { return view.AsMarked(m.Baseline.marks) }

// TakeNotice reports whether there may be one more event about an edit that has no effect, and counts it.
func (e *Edit) TakeNotice(s *decide.Settings, now time.Time) bool {
	if e.notices == nil {
		e.notices = &Throttle{}
	}
	if now.Before(e.notices.FreeAt(now)) {
		return false
	}
	e.notices.Spend(s, now)
	return true
}
