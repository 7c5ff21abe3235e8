package memory

import (
	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/change"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// A staged release may already have a change waiting when the watcher first sees it, or when its history has been lost.
// A digest does not tell which values are new, so all of them would count, and any that another member has
// failed with would halt this one. Helm's storage does tell.

// recall is a read of the values that Helm has deployed.
type recall struct {
	// done means that there has been one, when the release's newest revision had this number.
	done     bool
	revision int
	// leaves and chartVersion are what it has found.
	leaves       change.Set
	chartVersion string
}

// earlierSpec is the spec that Flux has attempted, while it has yet to attempt a later one. A release that is staged meanwhile has no record of it.
type earlierSpec struct {
	generation int64
	rendering  release.Rendering
}

func (e *earlierSpec) observe(old, rel *release.Release) {
	switch {
	case rel.AttemptedSpec():
		*e = earlierSpec{}
	case old.AttemptedSpec():
		*e = earlierSpec{old.Generation, old.Rendering}
	}
}

// leaves returns those of the spec that Flux has attempted, or is free to. They are nil if that is not known.
func (e earlierSpec) leaves(rel *release.Release) change.Set {
	switch {
	case !rel.SpecHeld():
		return change.OfSpec(rel.Rendering)
	case e.generation != 0 && e.generation == rel.AttemptedGeneration():
		return change.OfSpec(e.rendering)
	}
	return nil
}

// LacksHistory reports whether the release is staged, and what it runs is unknown.
func (s *Staging) LacksHistory() bool { return s != nil && s.history.Ran == nil }

// NeedsRecall reports whether Helm's storage is to be read before the release's change is judged.
func (s *Staging) NeedsRecall(f *decide.Facts) bool {
	if !s.LacksHistory() {
		return false
	}
	rel := f.Release
	recorded := !rel.Upgrading() && (!rel.Status.Helm.OfOtherAttempt || rel.Failed()) // Flux says Ready a moment before it records the revision
	installed := rel.Status.Latest.Number > 0 || rel.Restored()
	isRead := s.recall.done && s.recall.revision == rel.Status.Latest.Number
	isStored := installed && recorded
	return f.Wanted != nil && isStored && !isRead
}

// Recalled takes that read, which began at this version of the release. The leaves are nil if it has found none.
func (s *Staging) Recalled(rel *release.Release, leaves change.Set, chartVersion string) {
	s.recall = recall{true, rel.Status.Latest.Number, leaves, chartVersion}
}

// startFromRecall makes the deployed values, with the also-watch sources as delivered, what the release runs.
func (s *Staging) startFromRecall(rel *release.Release, earlier earlierSpec, lookups change.Set) {
	leaves := s.recall.leaves
	s.recall.leaves = nil
	if leaves == nil || s.history.Ran != nil || s.recall.revision != rel.Status.Latest.Number {
		return
	}
	// Nothing but Helm's storage is left of a restored release's spec. That shows the chart, and cannot vouch for post-renderers.
	sameChart := rel.Restored() && rel.Artifact.Usable() && rel.Artifact.IsVersion(s.recall.chartVersion)
	if sameChart {
		leaves = leaves.Union(change.OfChart(rel.Artifact))
	}
	if sameChart && rel.Rendering.PostRenderers == 0 {
		leaves = leaves.Union(change.OfSpec(rel.Rendering))
	}
	leaves = leaves.Union(earlier.leaves(rel))
	s.history.Ran, s.history.Attempt = leaves.Union(lookups), change.Attempt{Generation: rel.AttemptedGeneration()}
}
