package preview

import (
	"fmt"
	"strings"

	"github.com/values-watcher/values-watcher/internal/decide/schedule"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// addPlannedWait says for which window, freeze or setting an upgrade would wait now. Gated means that Flux could not go ahead by itself.
func (d *Differ) addPlannedWait(r *Release, rel *release.Release, gated bool) {
	if r.Effect != Upgrade {
		return
	}
	if err := rel.NamespaceUnread(); err != nil {
		r.NotChecked = withLine(r.NotChecked, fmt.Sprintf("whether the Namespace %s opts its releases in, or has a window or a freeze: %s",
			text.Name(rel.Key.Namespace), WhyUnread(err)))
	}
	wait := schedule.Planned(rel, d.Now)
	if wait == nil || !rel.Policy.Watched(d.Settings.WatchAllReleases) || rel.Failed() { // a fix waits for none of them
		return
	}
	message := r.Message + "; it will wait for " + wait.Describe()
	if !gated {
		message += "; without a gate, that is not enforced"
	}
	r.Message = text.Line(strings.TrimPrefix(message, "; "))
}

// isGated reports whether the release has a gate that would keep this change from Flux.
func (c *change) isGated() bool {
	// The admission policy adds its gate to whatever is applied, so the input need not have it.
	return c.was.GatesSpec || c.rel.GatesSpec || c.rel.Gated && !c.respecified()
}
