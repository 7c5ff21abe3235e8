package schedule

import (
	"fmt"
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/change"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// halted holds a change that another member has failed with, or has given up before it was proved.
func halted(t *Trigger) *Wait {
	g, self := t.member()
	if g == nil || len(self.Pending) == 0 {
		return nil
	}
	refuse := func(by release.Key, what string, final bool) *Wait {
		return t.watching(&Wait{
			On: aRelease(by), Refused: final, strength: ofFailure,
			For: fmt.Sprintf("%s, which %s and halts the rollout %s", text.Name(by.String()), what, g.ID.Name),
		})
	}
	for _, bar := range t.BarsOn(self.Key, t.BarredBy, t.Now) {
		switch by := g.members[bar.By]; {
		case t.waivesAt(aRelease(bar.By), ofFailure) || by != nil && by.triesAgain(bar):
		case by != nil && by.Standing.Progress == decide.Failed && bar.Until.IsZero() && by.Record.Crash.Cause != "":
			return refuse(bar.By, "has failed its soak ("+by.Record.Crash.Cause+")", true)
		case bar.Failed:
			retrying := by != nil && by.Standing.Progress == decide.Failed && !by.Standing.Final && bar.Until.IsZero()
			return refuse(bar.By, "has failed", !retrying)
		default:
			return refuse(bar.By, "has given this change up before the end of its soak", true)
		}
	}
	if m := t.blockedAhead(g, self); m != nil {
		wait := refuse(m.Key, "has values that are missing or invalid", true)
		wait.strength = ofDependency // nothing has failed with the change, so this release can be its canary
		return wait
	}
	return nil
}

// blockedAhead returns a member of an earlier wave whose values do not merge, and that may be to get the change first.
// What its values would be is not known, so a source in common is the sign of that.
func (t *Trigger) blockedAhead(g *Group, self *member) *member {
	for _, m := range g.blocked.ahead(self) {
		if m.Wave < self.Wave && !t.Standing.Broken && !t.waives(aRelease(m.Key)) && t.readsSameName(m.Key) && t.canGoBefore(m.Key) {
			return m
		}
	}
	return nil
}

// member returns the release's group and its place there, or nil.
func (t *Trigger) member() (*Group, *member) {
	g := t.groupOf[t.Release.Key]
	if g == nil {
		return nil, nil
	}
	return g, g.members[t.Release.Key]
}

// canGoBefore reports whether another member could get a change ahead of this one, once its values are corrected.
func (t *Trigger) canGoBefore(other release.Key) bool {
	return !t.isNeededBy(other) && !t.behindFailure(other)
}

func (t *Trigger) readsSameName(other release.Key) bool {
	theirs := t.cluster.Sources(other)
	return slices.ContainsFunc(t.pendingKeys(), func(own source.Reading) bool {
		return slices.ContainsFunc(theirs, func(r source.Reading) bool { return r.Kind == own.Kind && r.Name == own.Name && r.Key == own.Key })
	})
}

// triesAgain reports whether the member is on its way to another try of all that is barred, as with a fix of something else.
func (m *member) triesAgain(bar change.Bar) bool {
	onItsWay := m.Standing.Pending() || m.Standing.Soaking
	stays := func(l change.Leaf) bool { return m.Pending.Has(l) || m.trying.Has(l) && !m.Pending.HasPath(l) }
	return onItsWay && len(bar.Leaves.Where(stays)) == len(bar.Leaves)
}

// isToRun reports whether the member has yet to get a leaf, or to prove it.
func (m *member) isToRun(l change.Leaf) bool { return m.trying.Has(l) || m.Pending.Has(l) }

// BarsOn returns the bars on a member's pending change, one for each release that they are of. Known is
// those that the member has stored: they stay for as long as it has the change, whatever their time.
func (s *Scheduler) BarsOn(key release.Key, known []change.Bar, now time.Time) (bars []change.Bar) {
	const enough = 4
	g := s.groupOf[key]
	if g == nil || len(g.members[key].Pending) == 0 {
		return nil
	}
	self := g.members[key]
	consider := func(candidates []change.Bar, keepExpired bool) {
		for _, bar := range change.Lift(candidates, func(bar change.Bar, l change.Leaf) bool { return !g.bars(self, bar.By, l) }) {
			i := slices.IndexFunc(bars, func(other change.Bar) bool { return other.By == bar.By })
			switch {
			case bar.Expired(now) && !keepExpired:
			case i >= 0:
				bars[i].Leaves, bars[i].Failed = bars[i].Leaves.Union(bar.Leaves), bars[i].Failed || bar.Failed
			case len(bars) < enough:
				bars = append(bars, bar)
			}
		}
	}
	for i := 0; i < len(g.barring) && len(bars) < enough; i++ {
		consider(g.barring[i].bars, false)
	}
	consider(g.leftBehind, false)
	consider(known, true)
	return bars
}

// bars reports whether one release's bar on a leaf applies to a member.
func (g *Group) bars(self *member, by release.Key, l change.Leaf) bool {
	hasIt := self.Record.Replaced.Has(l) || slices.ContainsFunc(self.bars, func(own change.Bar) bool { return own.Failed && own.Leaves.Has(l) })
	if by == self.Key || !self.Pending.Has(l) || hasIt {
		return false
	}
	if other := g.members[by]; other != nil {
		return !other.Record.Runs(l)
	}
	return !g.hasLeft(by)
}

// hasLeft reports whether a person has taken a release out of the group. One that
// has been created again can be read before the watch has made it a member.
func (g *Group) hasLeft(key release.Key) bool {
	settings := g.scheduler.settings
	rel, _ := g.scheduler.cluster.Release(key)
	if rel == nil || rel.Deleting {
		return false
	}
	id, _ := rel.Group(settings.NoCrossNamespaceRefs)
	return id != g.ID || !rel.Policy.Watched(settings.WatchAllReleases)
}
