package schedule

import (
	"cmp"
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// The commands run no scheduler. A hold is either one that the release itself shows, or one that the watcher notes on it.

// Shown returns the first wait that the trigger's own release shows, or nil.
func Shown(t *Trigger) *Wait {
	for i := range holds {
		row := &holds[i]
		if !row.Shown || row.exempts&t.kind() != 0 {
			continue
		}
		wait := row.check(t)
		if wait != nil && !wait.ranOut(t.Now) {
			wait.Hold = row.Name
			return wait
		}
	}
	return nil
}

// Note returns the wait as the state annotation has it.
func (w *Wait) Note() release.NotedWait {
	return release.NotedWait{
		Hold: string(w.Hold), For: cmp.Or(w.brief, w.For), Until: w.Until.UTC().Round(time.Second), Refused: w.Refused, Stuck: w.Stuck,
		Kind: w.On.Kind, Namespace: w.On.Key.Namespace, Name: w.On.Key.Name,
	}
}

// Noted returns the wait that a note tells of, or nil if there is none or it has run out.
func Noted(note release.NotedWait, now time.Time) *Wait {
	wait := &Wait{
		Hold: Hold(text.Line(note.Hold)), For: text.Line(note.For), Until: note.Until, Refused: note.Refused, Stuck: note.Stuck,
		On: gitops.Ref{Kind: note.Kind, Key: release.Key{Namespace: note.Namespace, Name: note.Name}},
	}
	if note.Hold == "" || wait.ranOut(now) {
		return nil
	}
	return wait
}

// First returns the wait whose hold is tried first. Either may be nil.
func First(a, b *Wait) *Wait {
	if a == nil || b != nil && slices.Index(Holds(), b.Hold) < slices.Index(Holds(), a.Hold) {
		return b
	}
	return a
}
