package memory

import (
	"reflect"
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/change"
	"github.com/values-watcher/values-watcher/internal/decide/schedule"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// maxSealed keeps the history well within the 256 KiB that an object's annotations may take.
const maxSealed = 96 << 10

// Staging follows the changes of a release that is in a group or has a calendar. It is nil for any other.
type Staging struct {
	history change.History
	// opened means that the stored history has been read, or given up.
	opened bool
	// halt is the note of one, where the history that had it cannot be opened.
	halt *Notes
	// These are for plan.Member. Pending is nil unless it is known.
	pending, keys         change.Set
	pendingKnown, reverts bool
	pendingSince          time.Time
	recall                recall
	Soak                  Soak
	// generation is the last that a trial has met.
	generation int64

	key change.SealingKey
	// sealed is the stored form of sealedHistory. Cut means that it has only the bars.
	sealed        string
	sealedHistory change.History
	cut           bool
}

func (s *Staging) crashed() bool { return s != nil && s.history.Crash.Cause != "" }

// IsCut reports whether the history is too large to be stored whole.
func (s *Staging) IsCut() bool { return s != nil && s.cut }

// SetTies takes the plan's, and reports whether they are new.
func (s *Staging) SetTies(ties []change.Tie) (changed bool) {
	changed, s.history.Ties = !slices.Equal(s.history.Ties, ties), ties
	return changed
}

// open reads the stored history. That of an earlier version needs the sources, and one that is missing may yet come back.
func (s *Staging) open(state release.StoredState, o Observation) {
	if s == nil || s.opened {
		return
	}
	s.key, s.history = o.Key, change.History{}
	s.opened = s.key.Open(o.Release.Key.String(), state.History, &s.history)
	switch {
	case s.opened:
	case state.Changes == "":
		s.history, s.opened = change.History{Crash: state.Crash}, true
	case o.Sources.Complete():
		s.history, s.opened = change.Migrate(state.Changes, o.Release, o.Sources, o.Now)
	}
	if s.history.Ran == nil && state.Wait.Hold == string(schedule.Halted) {
		s.halt = &Notes{Wait: state.Wait, Approval: state.Approval}
	}
	s.followNext(o.Release, o.Now)
}

// seal returns the history as it is to be stored.
func (s *Staging) seal(name release.Key, h change.History) string {
	if reflect.DeepEqual(h, s.sealedHistory) {
		return s.sealed
	}
	s.sealed, s.sealedHistory = s.key.Seal(name.String(), h), h
	s.cut = len(s.sealed) > maxSealed
	if s.cut {
		s.sealed = s.key.Seal(name.String(), change.History{Bars: h.Bars, Crash: h.Crash})
	}
	return s.sealed
}

// observeValues notes what Flux has taken by itself, and returns what is left for a trigger to bring. Owed is as in observeStatus.
func (s *Staging) observeValues(f *decide.Facts, leaves change.Set, earlier earlierSpec, owed bool, now time.Time) (staging decide.Staging) {
	rel, h := f.Release, &s.history
	if !unusable(f.Values) && !f.InGrace { // no source is going to come back, so a history that is still sealed stays so
		s.opened = true
	}
	was, wasKnown := s.pending, s.pendingKnown
	s.pending, s.pendingKnown, s.keys = nil, false, pathsOf(f.Sources)
	if !s.opened || f.Values.Fault == values.Missing {
		return staging
	}
	// No digest covers an also-watch source, so one that has changed keeps its old leaf until a trigger of ours.
	lookups := change.OfKeys(slices.DeleteFunc(f.Sources.With(source.Lookup), rel.Wrote))
	isChanged := change.OfKeys(f.ChangedKeys.With(source.Lookup)).Has
	changed, delivered := lookups.Where(isChanged), lookups.Without(isChanged)
	s.startFromRecall(rel, earlier, delivered)
	h.Complete(rel)
	settled, chart := leaves.Union(delivered).Union(h.Ran.Where(changed.HasPath)), s.chartLeaf(f)
	if s.fluxHasAttempted(f) {
		s.takeAttempt(f, settled, chart, lookups, owed, now)
	}

	staging.Wanted = leaves.Union(lookups).Union(chart)
	if f.KeepsSomethingBetter() { // no trigger is going to bring them
		staging.Wanted = settled.Union(chart)
	}
	before := h.Ran
	if before == nil {
		before = presumedRan(f, settled, chart, earlier)
	}
	// A restored release has lost the record of its chart, and Helm's storage may have stood in for that.
	staging.NewChart = rel.HasNewChart() && (!rel.Restored() || !before.Has(chart[0]))
	staging.Approved = rel.Approved != "" && rel.Approved == decide.Approval(rel, f.Sources)
	if unusable(f.Values) {
		return staging
	}
	s.pending, s.pendingKnown, s.keys = staging.Wanted.Since(before), true, pathsOf(f.PendingKeys())
	if !slices.Equal(was, s.pending) {
		s.pendingSince = editedAt(f, wasKnown, now)
	}
	s.reverts = len(s.pending) > 0 && isRevert(h, rel, staging.Wanted, now)
	staging.Pending, staging.Reverts = s.pending, s.reverts
	hasPass := h.Next != nil && slices.Equal(h.Next.Leaves, s.pending) && mayAttempt(rel)
	staging.Begun = hasPass || len(s.pending) == 0 && h.Trial.AwaitsHelm()
	staging.Overtaken = h.Trial.Overtook && !h.Trial.Deployed && !h.Trial.Failed
	s.keepHalt(f)
	return staging
}

// editedAt returns when a change came. Of one that was there at the start, only the times of the sources can tell.
func editedAt(f *decide.Facts, seenLive bool, now time.Time) (at time.Time) {
	if seenLive {
		return now
	}
	for _, r := range f.PendingKeys() {
		at = Latest(at, r.Last.WrittenAt)
	}
	if f.Release.SpecHeld() || f.Release.HasNewChart() {
		return time.Time{}
	}
	return at
}

func pathsOf(keys source.View) change.Set {
	paths := make([]change.Leaf, len(keys))
	for i, r := range keys {
		paths[i] = change.PathOf(change.KeyPath(r.Use))
	}
	return change.NewSet(paths...)
}

func isRevert(h *change.History, rel *release.Release, to change.Set, now time.Time) bool {
	return h.IsRevert(to, now) || h.IsRevert(h.Uncompleted(rel, to), now)
}

// presumedRan returns what a release with no history is known to run. Any of the rest may be new.
func presumedRan(f *decide.Facts, settled, chart change.Set, earlier earlierSpec) (ran change.Set) {
	if f.Comparison() == values.Equal { // only the spec is new
		ran = settled.Without(change.OfSpec(f.Release.Rendering).Has)
	}
	if !f.Release.HasNewChart() {
		ran = ran.Union(chart)
	}
	return ran.Union(earlier.leaves(f.Release))
}

// keepHalt has a change that was halted stay so, though the history and the record may have gone with the key.
func (s *Staging) keepHalt(f *decide.Facts) {
	if s.halt == nil || s.halt.Approval != decide.Approval(f.Release, f.Sources) {
		s.halt = nil
		return
	}
	s.history.Ties = nil
	by := release.Key{Namespace: s.halt.Wait.Namespace, Name: s.halt.Wait.Name}
	for _, l := range s.pending {
		s.history.Ties = append(s.history.Ties, change.Tie{By: by, Mine: l, Theirs: l, End: change.Failed})
	}
	if !s.LacksHistory() || s.recall.done { // until then, all its values count as the change
		s.halt = nil
	}
}

// chartLeaf returns the leaf of the chart that Flux would take now. While that is not known, the release keeps the one that it has.
func (s *Staging) chartLeaf(f *decide.Facts) change.Set {
	rel := f.Release
	switch {
	case rel.Artifact.Usable():
		return change.OfChart(rel.Artifact)
	case rel.Artifact == nil && f.RefusedWithPass:
		return change.OfUnseenChart(rel)
	}
	return s.history.Ran.Chart()
}
