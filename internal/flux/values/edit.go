package values

import (
	"sync"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

const (
	// maxEventPath keeps a few paths within one event.
	maxEventPath = 120
	// editLimit is low because these merges run beside the large ones, and a few bytes can ask for a huge list.
	editLimit = 256 << 10
)

// Edit is what an event may say about an edit of a release's sources: never a value, and no path from inside a Secret.
type Edit struct {
	// Changed names the first few paths that have changed, and Overridden those whose edit has no effect. Either may be "".
	Changed, Overridden string
}

// Edits describes edits. It remembers the last, which the next release is likely
// to share, and nothing else. The zero value is ready, and safe for concurrent use.
type Edits struct {
	mu            sync.Mutex
	before, after memoKey
	last          Edit
}

// Describe merges both views, so it is as slow as that.
func (e *Edits) Describe(rel *release.Release, before, after source.View, as Variants) Edit {
	before, hasBefore := before.Pinned()
	after, hasAfter := after.Pinned()
	if !hasBefore || !hasAfter {
		return Edit{}
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	keyBefore, keyAfter := memoKeyOf(rel, before), memoKeyOf(rel, after)
	if keyBefore != e.before || keyAfter != e.after {
		tracer := Tracer{limit: editLimit}
		e.before, e.after, e.last = keyBefore, keyAfter, describeEdit(tracer.Trace(rel, before, as), tracer.Trace(rel, after, as))
	}
	return e.last
}

func describeEdit(before, after *Tree) Edit {
	name := func(path string) string { return text.Name(text.Shorten(path, maxEventPath)) }
	var changed, overridden []string
	for _, path := range PublicChanges(before, after) {
		changed = append(changed, name(path))
	}
	seen := map[string]bool{}
	for _, o := range Overrides(before, after, false) {
		what := "a value of " + o.In
		if !o.Secret {
			what = name(o.Path)
		}
		what += " is overridden by " + o.By
		if !seen[what] {
			seen[what], overridden = true, append(overridden, what)
		}
	}
	return Edit{Changed: text.List(changed), Overridden: text.List(overridden)}
}
