package memory

import (
	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/change"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// A staged release may already have a change waiting when the watcher first sees it, or when its record has been lost.
// A digest does not tell which values are new, so all of them would count, and any that another member has
// failed with would halt this one. Helm's storage does tell.

// recall is a read of the values that Helm has deployed.
type recall struct {
	// revision is the newest that the release had at the last read, and leaves what that has found.
	revision int
	leaves   change.Set
}

// LacksRecord reports whether the release is staged, and what it was last given is unknown.
func (s *Staging) LacksRecord() bool { return s != nil && s.record.Given == nil }

// NeedsRecall reports whether Helm's storage is to be read before the release's change is judged.
func (s *Staging) NeedsRecall(f *decide.Facts) bool {
	if !s.LacksRecord() {
		return false
	}
	rel := f.Release
	recorded := !rel.Upgrading() && (!rel.Status.Helm.OfOtherAttempt || rel.Failed()) // Flux says Ready a moment before it records the revision
	return f.Wanted != nil && s.recall.revision != rel.Status.Latest.Number && recorded
}

// Recalled takes that read, which began at this version of the release. The leaves are nil if it has found none.
func (s *Staging) Recalled(rel *release.Release, leaves change.Set) {
	s.recall = recall{rel.Status.Latest.Number, leaves}
}

// startFromRecall makes the deployed values, with the also-watch sources as delivered, what the release was last given.
func (s *Staging) startFromRecall(rel *release.Release, lookups change.Set) {
	leaves := s.recall.leaves
	if s.recall.leaves = nil; leaves == nil || s.record.Given != nil || s.recall.revision != rel.Status.Latest.Number {
		return
	}
	if !rel.SpecHeld() {
		leaves = leaves.Union(change.OfSpec(rel))
	}
	s.record.Given, s.record.Generation = leaves.Union(lookups), rel.AttemptedGeneration()
}
