package hold

import (
	"fmt"
	"slices"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/rollout"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// turn holds a member of a group until the members before it have come through, and a place is free.
type turn struct{}

// staged returns the trigger's group, or nil if it has none or brings the release nothing new.
func (t *Trigger) staged() (id rollout.ID, group *rollout.Group, member rollout.Member) {
	id, isMember := rollout.IDOf(t.Release, t.Settings.NoCrossNamespaceRefs)
	if !isMember || !t.Decision.RunsHelm(t.Facts) {
		return id, nil, member
	}
	if group = t.Cluster.Group(id); group != nil {
		member, _ = group.Member(t.Release.Key)
	}
	return id, group, member
}

func (turn) check(t *Trigger) *Wait {
	if r := t.Release.Policy.Rollout; r != nil && r.Group == "" && t.Decision.RunsHelm(t.Facts) {
		return &Wait{For: "the annotation " + release.RolloutAnnotation + " to be corrected"}
	}
	id, group, _ := t.staged()
	if group == nil {
		return nil
	}
	self := t.Release.Key
	// Within a group, dependsOn has no bound: a soak can take longer than --dependency-wait.
	dependencies, _ := dependenciesOf(t.Cluster, t.Release)
	for _, key := range dependencies {
		if m, _ := group.Member(key); (m.Pending || m.UnderWay) && !dependsOn(t.Cluster, key, self) {
			return &Wait{For: fmt.Sprintf("the dependency %s, which goes first in the rollout %s", text.Name(key.String()), id),
				On: Object{release.Kind, key}, InGroup: true}
		}
	}
	blocker, blocked := group.Blocker(self, t.Settings.RolloutParallel, func(other release.Key) bool {
		return slices.Contains(Prerequisites(t.Cluster, t.Settings, other), self)
	})
	if !blocked {
		return nil
	}
	return &Wait{
		For: fmt.Sprintf("its turn in the rollout %s, after %s (%s)", id, text.Name(blocker.Key.String()), blocker.Stage()),
		On:  Object{release.Kind, blocker.Key}, InGroup: true,
	}
}

func (turn) reserve(t *Trigger) {
	if id, group, _ := t.staged(); group != nil {
		t.Cluster.Reserve(id, t.Release.Key)
	}
}

// maxDetours is how many members of other groups the search for prerequisites goes on from.
const maxDetours = 16

// Prerequisites returns the members, of any group, that must have their change
// before a release can: those that it depends on, those ahead of them in another group, and so on.
func Prerequisites(c Cluster, settings *decide.Settings, of release.Key) (found []release.Key) {
	groupOf := func(key release.Key) (id rollout.ID, member bool) {
		if rel, _ := c.Release(key); rel != nil {
			return rollout.IDOf(rel, settings.NoCrossNamespaceRefs)
		}
		return id, false
	}
	own, _ := groupOf(of)
	seen := map[release.Key]bool{of: true}
	add := func(key release.Key) (added bool) {
		if added = !seen[key]; added {
			seen[key], found = true, append(found, key)
		}
		return added
	}
	for i, starts := 0, []release.Key{of}; i < min(len(starts), maxDetours); i++ {
		rel, _ := c.Release(starts[i])
		dependencies, _ := dependenciesOf(c, rel)
		for _, key := range dependencies {
			id, member := groupOf(key)
			if !member || c.Group(id) == nil {
				continue
			}
			if m, _ := c.Group(id).Member(key); !m.Pending {
				continue
			}
			add(key)
			if ahead := c.Group(id).Front(1)[0].Key; id != own && add(ahead) {
				starts = append(starts, ahead)
			}
		}
	}
	return found
}

// Contradiction describes a dependency of a release that has a later wave in its group, or returns "".
func Contradiction(c Cluster, settings *decide.Settings, rel *release.Release) string {
	id, member := rollout.IDOf(rel, settings.NoCrossNamespaceRefs)
	if !member {
		return ""
	}
	dependencies, _ := dependenciesOf(c, rel)
	for _, key := range dependencies {
		dep, _ := c.Release(key)
		if dep == nil {
			continue
		}
		if theirs, _ := rollout.IDOf(dep, settings.NoCrossNamespaceRefs); theirs == id && dep.Policy.Rollout.Wave > rel.Policy.Rollout.Wave {
			return fmt.Sprintf("its wave in the rollout %s comes before that of %s, which it depends on. dependsOn wins, so that release goes first",
				id, text.Name(key.String()))
		}
	}
	return ""
}
