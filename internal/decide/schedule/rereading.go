package schedule

import (
	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// rereading holds a trigger for a differing digest until the sources have been
// read since that digest appeared. Flux may be ahead of us, and not behind.
// It does the same for a new spec or chart at its gate, whose commit may have changed a source too, and for a fix, which passes other holds.
// And a force has its also-watch sources read again: it renders their newest content, which would otherwise get a second one.
func rereading(t *Trigger) (wait *Wait) {
	atGate := t.Release.SpecHeld() || t.NewChart
	matters := map[source.Role]bool{
		source.Values: t.Decision.Row().FromDigest || atGate || t.Standing.Broken,
		source.Lookup: t.Decision.Action == decide.Force,
	}
	for _, r := range t.Sources {
		if !matters[r.Role] || !r.ReadAt.Before(t.StatusAt) {
			continue
		}
		if wait == nil {
			wait = &Wait{For: "a fresh read of " + r.ID.String()}
		}
		if !r.Stale { // if it is, a read is on its way
			wait.Reread = append(wait.Reread, r.ID)
		}
	}
	return wait
}
