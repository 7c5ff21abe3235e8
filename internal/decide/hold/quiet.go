package hold

import (
	"fmt"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// quiet holds the start of a rollout until no member's sources are changing.
// Copies of a ConfigMap are not edited at one instant, and the canary's may come last.
type quiet struct{}

// quietWait bounds it, since members that flap in turn are never all quiet.
func quietWait(s *decide.Settings) time.Duration { return max(time.Minute, 5*s.Debounce) }

func (quiet) check(t *Trigger) *Wait {
	id, group, member := t.staged()
	if group == nil || member.Broken || group.Started() {
		return nil
	}
	var first *release.Key // by name, so that the answer does not depend on the order of a map
	for key := range group.Keys() {
		if key != member.Key && t.standing(key).Unsettled && (first == nil || key.String() < first.String()) {
			first = &key
		}
	}
	if first == nil {
		return nil
	}
	return &Wait{For: fmt.Sprintf("the sources of %s, in the rollout %s, to be quiet", text.Name(first.String()), id), On: Object{release.Kind, *first}}
}
