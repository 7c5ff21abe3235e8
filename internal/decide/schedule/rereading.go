package schedule

import "github.com/values-watcher/values-watcher/internal/flux/source"

// rereading holds a trigger for a differing digest until the sources have been
// read since that digest appeared. Flux may be ahead of us, and not behind.
// It does the same for a new spec at its gate, whose commit may have changed a source too.
func rereading(t *Trigger) (wait *Wait) {
	if !t.Decision.Row().FromDigest && !t.Release.SpecHeld() {
		return nil
	}
	for _, r := range t.Sources {
		if r.Role != source.Values || !r.ReadAt.Before(t.StatusAt) {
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
