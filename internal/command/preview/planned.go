package preview

import (
	"fmt"
	"strings"

	"github.com/values-watcher/values-watcher/internal/command/assess"
	"github.com/values-watcher/values-watcher/internal/decide/schedule"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// addPlannedWait says for which window, freeze or setting an upgrade would wait now.
func (d *Differ) addPlannedWait(r *ReleaseReport, rel *release.Release) {
	if r.Effect != Upgrade {
		return
	}
	if err := rel.NamespaceUnread(); err != nil {
		r.noteHarmless(fmt.Sprintf("whether the Namespace %s opts its releases in, or has a window or a freeze: %s", text.Name(rel.Key.Namespace), WhyUnread(err)))
	}
	wait := schedule.Planned(rel, d.Now)
	if wait == nil || !rel.Policy.Watched(d.Settings.WatchAllReleases) || rel.Failed() { // a fix waits for none of them
		return
	}
	message := r.Message + "; it will wait for " + wait.Describe()
	if wait.Hold.Row().Planned && assess.MayRevert(rel, d.Now) {
		message += ", unless it reverts the release's last change"
	}
	switch {
	case rel.Gated:
	case rel.GateUnknown:
		message += ", if the gate is installed"
	default:
		message += "; without a gate, that is not enforced"
	}
	r.Message = text.Line(strings.TrimPrefix(message, "; "))
}

// canWait reports whether a change can wait at all. A first install never does, nor a spec that a parent chart writes.
func (c *change) canWait() bool {
	return c.oldRel != nil && (!c.oldRel.HasParentChart || !c.specChanges())
}
