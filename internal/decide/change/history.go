package change

import (
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// Day is how long a change stays barred once its release has moved on, and how long going back on one is a revert.
const Day = 24 * time.Hour

// History is what one staged release runs, and what has become of its last change. Flux's status cannot tell that, so it is
// stored on the release, in the same patch as each pass. Its slices are replaced and never changed, so a copy is a snapshot.
// Its JSON is a part of the state format.
type History struct {
	// Ran is the leaves of Flux's last attempt, or nil if they are unknown. Attempt is how the status shows that.
	Ran     Set     `json:"ran,omitempty"`
	Attempt Attempt `json:"attempt,omitzero"`
	// Partial means that Ran has only what an earlier version stored, and awaits Complete.
	Partial bool `json:"partial,omitempty"`
	// Next is what the release has been let have, until Flux attempts it.
	Next  *Next `json:"next,omitempty"`
	Trial Trial `json:"trial,omitzero"`
	// Crash is set if the pods have failed the trial.
	Crash release.Crash `json:"crash,omitzero"`
	// Proved is what the release had last come through a soak with, before a change. Soaking is what it ran well, but was still soaking, before its last.
	Proved  Earlier `json:"proved,omitzero"`
	Soaking Earlier `json:"soaking,omitzero"`
	// Bars are the changes whose trial it has ended without a passed soak, oldest first.
	Bars []Bar `json:"bars,omitempty"`
	// Ties are the plan's, and are kept here so that a halt outlasts the loss of the group's record.
	Ties []Tie `json:"ties,omitempty"`
}

// Attempt is what helm-controller records before it runs Helm. In one that is only expected, a part that cannot be foreseen is zero.
type Attempt struct {
	Generation int64 `json:"generation,omitempty"`
	// Digest is a values.TagOf.
	Digest uint64 `json:"digest,omitempty"`
	// Chart is as in release.Status.ChartRevision.
	Chart string `json:"chart,omitempty"`
}

// LastAttempt returns the one that the release's status shows.
func LastAttempt(rel *release.Release) Attempt {
	return Attempt{rel.AttemptedGeneration(), values.TagOf(rel.Status.AttemptedDigest), rel.Status.ChartRevision}
}

// HasChartOf reports whether an attempt had the chart of this one, as far as that is known.
func (a Attempt) HasChartOf(actual Attempt) bool { return a.Chart == "" || a.Chart == actual.Chart }

// Is reports whether an attempt is this one, as far as that is known.
func (a Attempt) Is(actual Attempt) bool {
	sameValues := a.Digest == 0 || a.Digest == actual.Digest
	return a.Generation == actual.Generation && sameValues && a.HasChartOf(actual)
}

// Next is a change that Flux has yet to attempt.
type Next struct {
	Leaves Set `json:"leaves,omitempty"`
	// Attempt is how the status will show it, and After what that showed when the change was let go.
	Attempt  Attempt `json:"attempt,omitzero"`
	After    Attempt `json:"after,omitzero"`
	Approved bool    `json:"approved,omitempty"`
	Revert   bool    `json:"revert,omitempty"`
}

// Earlier stands for all that a release ran at one time.
type Earlier struct {
	ID uint64 `json:"id"`
	// Until is when going back to it becomes an ordinary change.
	Until time.Time `json:"until"`
}

func (e Earlier) is(leaves Set, now time.Time) bool {
	return now.Before(e.Until) && e.ID == leaves.ID()
}

// IsRevert reports whether the leaves are what the release ran well before its last change, and that was less than a day ago.
func (h *History) IsRevert(to Set, now time.Time) bool {
	return h.Proved.is(to, now) || h.Soaking.is(to, now)
}

// Tie binds a leaf that a member waits with to another member's at the same path, whose fate it shares.
type Tie struct {
	By     release.Key `json:"by"`
	Mine   Leaf        `json:"mine"`
	Theirs Leaf        `json:"theirs"`
	// End is set once the other's is barred. That then holds for as long as this member waits with its own.
	End End `json:"end,omitempty"`
}

// Find takes all that a release with no history is running. That is no change of its own, and proves nothing.
func (h *History) Find(leaves Set, now time.Time) {
	h.Ran, h.Trial = leaves, Trial{Found: leaves, Began: now.UTC()}
}

// Take begins the trial of a change that Flux has attempted. A release has one trial at a time: the new one
// takes over what it keeps of an open one, and all else of that is barred.
func (h *History) Take(next Next, now time.Time) {
	h.Attempt, h.Next = next.Attempt, nil
	if len(next.Leaves) == 0 {
		return
	}
	old, ran := h.Trial, h.Ran.With(next.Leaves)
	h.noteEarlier(ran, next.Revert, now)
	trial := Trial{Leaves: next.Leaves, Was: h.Ran.Since(ran), Began: now.UTC(), NoProof: next.Approved, Revert: next.Revert}
	if old.Open() {
		trial.Was = old.Was.Union(trial.Was.Without(old.Was.HasPath))
		kept := old.Leaves.Where(ran.Shows)
		trial.Leaves = trial.Leaves.Union(kept)
		trial.NoProof = trial.NoProof || old.NoProof && len(kept) > 0
		trial.Revert = trial.Revert && (old.Revert || len(kept) == 0)
		h.Bars = AddBar(h.Bars, old.Bar().Ended(ran, now))
		trial.Found = old.Found.Where(ran.Shows)
	}
	if old.Open() && !old.Failed && len(old.Leaves) > 0 {
		trial.Began, trial.Edits, trial.Overtook = old.Began, old.Edits+1, !old.Deployed
	}
	if !next.Revert {
		h.Bars = supersede(h.Bars, next.Leaves)
	}
	h.Ran, h.Trial, h.Crash = ran, trial, release.Crash{}
}

// noteEarlier keeps the ways back. What a revert leaves is none of them, or it would pass a freeze as the revert of the revert.
func (h *History) noteEarlier(next Set, revert bool, now time.Time) {
	present := Earlier{ID: h.Ran.ID(), Until: now.Add(Day).UTC()}
	switch {
	case revert && h.Soaking.is(next, now):
		h.Soaking = Earlier{}
	case revert:
		h.Proved, h.Soaking = Earlier{}, Earlier{}
	case !h.Trial.Open():
		h.Proved, h.Soaking = present, Earlier{}
	case h.Trial.Deployed && !h.Trial.Failed:
		h.Soaking = present
	}
}

// PassSoak ends the trial well.
func (h *History) PassSoak(timeOnly bool, now time.Time) {
	t := h.Trial
	h.Trial = Trial{Leaves: t.Leaves, Was: t.Was, Deployed: true, NoProof: t.NoProof, Revert: t.Revert, PassedAt: now.UTC(), TimeOnly: timeOnly}
	h.Bars = Lift(h.Bars, func(_ Bar, l Leaf) bool { return h.Runs(l) })
}

// Presume ends the trial of what was found running for longer than its soak. Nobody has seen the pods, so that lifts no bar.
func (h *History) Presume(now time.Time) {
	h.Trial = Trial{Found: h.Trial.Found, Deployed: true, PassedAt: now.UTC()}
}

// Runs reports whether the release has the leaf, and has come through a soak with it.
func (h *History) Runs(l Leaf) bool {
	unproved := h.Trial.Tries(l) || h.Trial.Found.Has(l)
	return h.Ran != nil && h.Ran.Shows(l) && !unproved
}

// Complete adds to Ran what the release is known to have had all along, so that it is not taken for a change:
// the chart, before that could be read, and what an earlier version did not store.
func (h *History) Complete(rel *release.Release) {
	if h.Ran == nil {
		return
	}
	if h.Partial && h.Attempt.Generation == rel.Generation {
		h.Ran, h.Partial = h.Ran.Union(OfFields(rel.Rendering)), false
	}
	if len(h.Ran.Chart()) == 0 && rel.Artifact.Usable() && !rel.HasNewChart() {
		h.Ran = h.Ran.Union(OfChart(rel.Artifact))
	}
}

// Uncompleted returns the leaves as an earlier version would have stored them, as far as they equal those of Ran in the rest.
func (h *History) Uncompleted(rel *release.Release, leaves Set) Set {
	added := OfFields(rel.Rendering).Union(leaves.Chart()).Where(h.Ran.Has).Union(OfTargets(rel, leaves))
	return slices.DeleteFunc(slices.Clone(leaves), added.Has)
}
