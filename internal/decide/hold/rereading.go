package hold

import "github.com/values-watcher/values-watcher/internal/flux/source"

// rereading holds a trigger for a differing digest until the sources have been
// read since that digest appeared. Flux may be ahead of us, and not behind.
type rereading struct{}

func (rereading) check(t *Trigger) (wait *Wait) {
	if !t.Decision.Row().FromDigest {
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
