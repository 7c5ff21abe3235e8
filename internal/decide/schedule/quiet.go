package schedule

import (
	"fmt"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// quietWait bounds the hold, since members that flap in turn are never all quiet.
func quietWait(s *decide.Settings) time.Duration { return max(time.Minute, 5*s.Debounce) }

// quiet holds the start of a rollout while the sources of a member ahead are changing. Copies of a
// ConfigMap are not edited at one instant, and the canary's may come last. After a restart, it
// holds any change until every member's record has been read, since that may bar it.
func quiet(t *Trigger) *Wait {
	g, self := t.member()
	if g == nil {
		return nil
	}
	await := func(m *member, what string) *Wait {
		return &Wait{On: aRelease(m.Key), For: fmt.Sprintf("the sources of %s, in the rollout %s, to be %s", text.Name(m.Key.String()), g.ID.Name, what)}
	}
	if len(g.unread) > 0 {
		return await(g.unread[len(g.unread)-1], "read")
	}
	if !g.unproven(self) {
		return nil
	}
	for _, m := range g.all.ahead(self) {
		changing := t.standingOf(m.Key).Progress == decide.Seen || t.chartIsComing(m.Key)
		if changing && !t.waives(aRelease(m.Key)) {
			return await(m, "quiet")
		}
	}
	return nil
}
