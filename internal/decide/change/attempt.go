package change

import (
	"fmt"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// To be given a change is not yet to try it: Flux may stop at a dependency, or read newer values first.

// Attempt is how Flux's status will show what a release is given, besides the generation. A part that cannot be foreseen is zero.
type Attempt struct {
	// Digest is a values.TagOf.
	Digest uint64
	// Chart is as in release.Status.ChartRevision.
	Chart string
}

// LastAttempt returns the one that the release's status shows.
func LastAttempt(rel *release.Release) Attempt {
	return Attempt{values.TagOf(rel.Status.AttemptedDigest), rel.Status.ChartRevision}
}

// attemptTag stands for all of that attempt.
func attemptTag(rel *release.Release) uint64 {
	return xxhash.Sum64String(fmt.Sprintln(LastAttempt(rel), rel.AttemptedGeneration()))
}

// ChartAttempted reports whether Flux's last attempt had the chart that the release was given, as far as that is known.
func (r *Record) ChartAttempted(rel *release.Release) bool {
	return r.Chart == "" || r.Chart == rel.Status.ChartRevision
}

// NoteAttempt takes a status. Flux may later come back to the attempt that it had before a trial.
func (r *Record) NoteAttempt(rel *release.Release) {
	attempted := attemptTag(rel)
	r.editTrials(func(t *Trial) {
		if t.After != attempted {
			t.After = 0
		}
	})
	// An attempt that a later change has overtaken can still fail, and Flux may never get to that change.
	if later := slices.IndexFunc(r.Trials, func(t Trial) bool { return t.After != 0 }); later > 0 && rel.Failed() && !rel.Canceled() {
		for i := range later {
			r.Trials[i].Failed, r.Trials[i].Since = true, time.Time{}
		}
	}
}

// GivenAfter returns the leaves that the release has been given since the attempt that this version of it shows.
func (r *Record) GivenAfter(rel *release.Release) Set {
	return r.leavesOf(func(t *Trial) bool {
		return t.neverRan() && t.After != 0 && t.After == attemptTag(rel)
	})
}

// Untry takes leaves out of the trials, since Flux is known not to have tried them.
func (r *Record) Untry(leaves Set) {
	r.editTrials(func(t *Trial) { _, t.Leaves = t.Leaves.Split(leaves.Has) })
}

// Unattempted returns the leaves that the release has been given without an approval, and on which Flux has not begun.
func (r *Record) Unattempted(rel *release.Release) Set {
	return r.leavesOf(func(t *Trial) bool { return !t.NoProof && t.unattempted(rel) })
}

// Unrun is Unattempted, with the leaves that Flux has recorded and then kept from Helm, as when it lacks the rights to read Helm's storage.
func (r *Record) Unrun(rel *release.Release) Set {
	return r.leavesOf(func(t *Trial) bool {
		return !t.NoProof && (t.unattempted(rel) || t.neverRan() && rel.Status.Helm.OfOtherAttempt)
	})
}

// NeverRan reports whether the release has been given a leaf, and has neither deployed it nor failed with it.
func (r *Record) NeverRan(l Leaf) bool {
	return slices.ContainsFunc(r.Trials, func(t Trial) bool { return t.neverRan() && t.Leaves.Has(l) })
}

func (t *Trial) neverRan() bool { return t.Since.IsZero() && !t.Interrupted && !t.Failed }

// Untested returns the leaves that the release has not put to any test. To drop one says nothing against it.
func (r *Record) Untested(rel *release.Release) Set {
	return r.leavesOf(func(t *Trial) bool { return t.untested(rel) })
}

func (t *Trial) untested(rel *release.Release) bool {
	return t.Found && !t.Failed || t.unattempted(rel)
}

// unattempted is false while a reconcile prepares, since that may have read the values without recording their digest yet.
// One that began just before a suspension may not even show that much, until Flux has answered the request.
func (t *Trial) unattempted(rel *release.Release) bool {
	sameAttempt := t.After == attemptTag(rel) || rel.NeverAttempted()
	return sameAttempt && !t.Failed && rel.Phase() != release.Preparing && (!rel.Suspended || !rel.Outstanding())
}
