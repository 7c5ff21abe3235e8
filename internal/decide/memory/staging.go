package memory

import (
	"reflect"
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/change"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// Staging follows the changes of a release that is in a group or has a calendar. It is nil for any other.
type Staging struct {
	record change.Record
	// looked means that the sources have been read, which hold the key of the stored record. Opened means
	// that this has been read or given up. Until then a source that is missing may bring the key back.
	looked, opened bool
	pending        change.Set
	// recent is the last few values that were pending. Flux may turn out to have read one of them, just before the next edit.
	recent     []version
	recall     recall
	passedOver passedOver
	// withdrawn is what noteWithdrawn keeps.
	withdrawn change.Set
	Soak      Soak
	// generation is the last that a trial has met.
	generation int64
	// sealed is the stored form of sealedRecord under sealedWith. Key is the present one.
	sealed          string
	sealedRecord    change.Record
	key, sealedWith change.Key
}

// version is what Helm would have been given at one time.
type version struct {
	digest    *values.Digest
	rendering release.Rendering
	// chart is the revision of its artifact, or "".
	chart  string
	leaves change.Set
}

const maxRecent = 3

func (s *Staging) crashed() bool { return s != nil && s.record.Crash.Cause != "" }

// Record returns a snapshot.
func (s *Staging) Record() change.Record { return s.record }

// open reads the stored record, once the view is complete.
func (s *Staging) open(sealed string, view source.View) {
	s.looked, s.key = true, change.KeyOf(view)
	if !s.opened {
		s.record, s.opened = s.key.Open(sealed)
	}
}

// seal returns the record as it is to be stored.
func (s *Staging) seal(record change.Record) string {
	if s.sealed == "" || !reflect.DeepEqual(record, s.sealedRecord) || s.key != s.sealedWith {
		s.sealed, s.sealedRecord, s.sealedWith = s.key.Seal(&record), record, s.key
	}
	return s.sealed
}

// observeValues notes what Flux has taken by itself, and returns what is left for a trigger to bring.
func (s *Staging) observeValues(f *decide.Facts, leaves change.Set, earlier earlierSpec, now time.Time) (staging decide.Staging) {
	rel, r := f.Release, &s.record
	if s.opened = s.opened || !unusable(f.Values) && !f.InGrace; !s.opened || f.Values.Fault == values.Missing {
		s.pending = nil
		return staging
	}
	// No digest covers an also-watch source, so one that has changed keeps its old leaf until a trigger of ours.
	lookups := change.OfKeys(slices.DeleteFunc(f.Sources.With(source.Lookup), rel.Wrote))
	changed, delivered := lookups.Split(change.OfKeys(f.ChangedKeys.With(source.Lookup)).Has)
	s.startFromRecall(rel, earlier, delivered)
	r.Complete(rel)
	settled := leaves.Union(delivered).Union(r.Given.Where(changed.HasPath))
	chart := s.chartLeaf(f)
	s.followAttempts(f, settled, chart, lookups, now)

	staging.Wanted = leaves.Union(lookups).Union(chart)
	if f.KeepsSomethingBetter() { // no trigger is going to bring them
		staging.Wanted = settled.Union(chart)
	}
	before := r.Given
	if before == nil && f.Comparison() == values.Equal { // only the spec is new
		_, before = settled.Split(change.OfSpec(rel.Rendering).Has)
	}
	if r.Given == nil { // any of the values may be new otherwise
		before = before.Union(earlier.leaves(rel))
	}
	if r.Given == nil && !rel.HasNewChart() {
		before = before.Union(chart)
	}
	// A restored release has lost the record of its chart, and Helm's storage may have stood in for that.
	staging.NewChart = rel.HasNewChart() && (!rel.Restored() || !before.Has(chart[0]))
	wasPending := s.pending
	s.pending = staging.Wanted.Since(before)
	if phase := rel.Phase(); rel.Gated && (phase == release.AwaitingDependency || phase == release.AtGate) {
		unrun := r.Unrun(rel).Where(staging.Wanted.Shows) // it has to pass the holds again
		s.pending, staging.Unrun = s.pending.Union(unrun), len(unrun) > 0
	}
	if unusable(f.Values) {
		s.pending = nil
	} else {
		s.noteWithdrawn(wasPending, staging.Wanted, lookups.Union(chart))
	}
	staging.Pending, staging.BarredBy = s.pending, r.BarredBy
	staging.Reverts = r.IsRevert(rel, staging.Wanted)
	staging.Begun = len(s.pending) == 0 && r.AwaitsHelm()
	staging.Approved = rel.Approved != "" && rel.Approved == decide.Approval(rel, f.Sources)
	return staging
}

// chartLeaf returns the leaf of the chart that Flux would take now. While that is not known, the release keeps the one that it was given.
func (s *Staging) chartLeaf(f *decide.Facts) change.Set {
	switch rel := f.Release; {
	case rel.Artifact.Usable():
		return change.OfChart(rel.Artifact)
	case rel.Artifact == nil && f.Unseen:
		return change.OfUnseenChart(rel)
	}
	return s.record.Given.Chart()
}

// followAttempts notes what Flux has attempted. Settled is all the present leaves but the chart's, with also-watch sources as delivered.
func (s *Staging) followAttempts(f *decide.Facts, settled, chart, lookups change.Set, now time.Time) {
	rel, r := f.Release, &s.record
	if s.fluxHasAttempted(f) && !s.awaitsAnswer(rel) {
		attempted := settled.Union(chart)
		if rel.HasNewChart() || f.Unseen {
			attempted = settled.Union(r.Given.Chart())
		}
		onlyLookups := !slices.ContainsFunc(attempted.Since(r.Given), func(l change.Leaf) bool { return !lookups.HasPath(l) })
		s.takeAttempt(rel, attempted, onlyLookups, now)
		s.recent = nil
		return
	}
	if i := s.attemptedVersion(rel); i >= 0 {
		s.takeAttempt(rel, s.recent[i].leaves, false, now)
		s.recent = s.recent[i+1:]
	}
	next := version{digest: f.Values.Desired, rendering: rel.Rendering, chart: chartRevision(rel), leaves: settled.Union(chart)}
	n := len(s.recent)
	known := n > 0 && s.recent[n-1].digest.Same(next.digest) && s.recent[n-1].chart == next.chart
	if next.digest != nil && !known {
		s.recent = append(slices.Clone(s.recent[max(n+1-maxRecent, 0):]), next)
	}
}

// chartRevision returns that of the chart which Flux would take now, or "".
func chartRevision(rel *release.Release) string {
	if !rel.Artifact.Usable() {
		return ""
	}
	return rel.Artifact.Revision
}

// noteWithdrawn follows the leaves that the release was to get, or has tried, and is no longer to have. That is a sign that a fix is on its
// way to a member that fails with them. Those that were barred are stored. The others are not, or each edit would cost a write.
func (s *Staging) noteWithdrawn(wasPending, wanted, routine change.Set) {
	r := &s.record
	r.Withdrawn = change.Withdrawn(r.Withdrawn, r.Barred(), wanted, routine)
	if len(s.pending) == 0 {
		s.withdrawn = nil
	} else {
		s.withdrawn = change.Withdrawn(s.withdrawn, wasPending.Union(r.OwnChanges()), wanted, routine)
	}
}

// awaitsAnswer reports whether Flux may be trying a change of which its status shows nothing yet. A revert does not end that trial.
func (s *Staging) awaitsAnswer(rel *release.Release) bool {
	return rel.Outstanding() && len(s.record.Unattempted(rel)) > 0
}

// attemptedVersion returns the index of the recent values that Flux has attempted, or -1.
func (s *Staging) attemptedVersion(rel *release.Release) int {
	return slices.IndexFunc(s.recent, func(v version) bool {
		sameChart := v.chart == "" || v.chart == rel.Status.ChartRevision
		return v.rendering == rel.Rendering && sameChart && rel.AttemptedSpec() && v.digest.Compare(rel.Status.AttemptedDigest) == values.Equal
	})
}

// fluxHasAttempted reports whether Flux's last attempt had the present spec and values, and either the present chart or the one that was given.
func (s *Staging) fluxHasAttempted(f *decide.Facts) bool {
	rel, comparison := f.Release, f.Comparison()
	// Without a digest to compare, all that can be said is that nothing is known to be on its way.
	presumably := comparison == values.Incomparable && !unusable(f.Values) && !f.Changed && !rel.Outstanding() && !rel.Held &&
		(!rel.NeedsPass() || s.record.Given == nil) // behind the gate, Flux takes nothing by itself
	knownChart := rel.Artifact.Usable() && !rel.HasNewChart() || s.record.ChartAttempted(rel)
	return rel.AttemptedSpec() && !rel.NeverAttempted() && knownChart && (comparison == values.Equal || presumably)
}

// takeAttempt takes what Flux has attempted. If nothing but also-watch sources are new in that, Helm has not run, so they are on no trial.
func (s *Staging) takeAttempt(rel *release.Release, current change.Set, onlyLookups bool, now time.Time) {
	r, attempt := &s.record, change.LastAttempt(rel)
	if rel.Artifact == nil { // Flux may take other charts, and we would not know their leaves
		attempt.Chart = ""
	}
	unknown := r.Given == nil
	s.forgetPassedOver(current, attempt.Digest)
	if !slices.Equal(r.Given, current) {
		if onlyLookups {
			r.Given = current
		}
		r.Give(rel, current, attempt, unknown, now)
	}
	if r.Generation != rel.Generation {
		r.Interrupt()
	}
	r.Generation, r.Digest, r.Chart = rel.Generation, attempt.Digest, attempt.Chart
	if unknown && rel.Deployed() { // only the status can say how long it has run
		r.Start(Earliest(rel.Status.Ready.Since.Add(time.Second), now), false)
		r.Pass(now.Add(-rel.Soak()))
	}
}

// observeStatus moves the trials on. Forcing means that a force has yet to be attempted, and owed that one has yet to be deployed.
// ValuesKnown means that observeValues is about to find out which trials Flux's last attempt has kept.
func (s *Staging) observeStatus(o Observation, forcing, owed, valuesKnown bool) {
	r, rel, now := &s.record, o.Release, o.Now
	if rel.Suspended {
		s.pending = nil
	}
	r.Dropped = change.Lift(r.Dropped, func(bar change.Bar, _ change.Leaf) bool { return bar.Expired(now) })
	if r.Crash.Revision != rel.Status.Latest.Number { // a new revision is a new try
		r.Crash = change.Crash{}
	}
	if len(r.Trials) == 0 {
		return
	}
	r.NoteAttempt(rel)
	sameValues := s.attemptedGiven(rel)
	isGiven := sameValues && rel.AttemptedGeneration() == r.Generation && !forcing
	ranUnknownValues := !sameValues && !valuesKnown && !r.AwaitsHelm()
	switch newSpec := s.takeGeneration(rel); {
	case isGiven && (rel.Failed() || rel.Undone() || s.crashed()):
		r.Fail(rel.Undone())
	case newSpec || ranUnknownValues || interrupted(o):
		r.Interrupt()
	case isGiven && rel.LastAttemptDeployed() && !owed:
		r.Start(now, rel.Status.Helm.IsRollback)
	}
	s.Soak.conclude(r, rel, now)
}

// attemptedGiven reports whether Flux's last attempt had the values and the chart that the release was given.
func (s *Staging) attemptedGiven(rel *release.Release) bool {
	r := &s.record
	sameValues := r.Digest == values.TagOf(rel.Status.AttemptedDigest) || r.Digest == 0 && !rel.Unanswered()
	return sameValues && r.ChartAttempted(rel)
}

// takeGeneration reports whether a new spec starts the soak again. One that the gate holds does so only once,
// since the release still runs what it was given, and can prove that.
func (s *Staging) takeGeneration(rel *release.Release) (newSpec bool) {
	newSpec = rel.Generation != s.record.Generation && (!rel.SpecHeld() || rel.Generation != s.generation)
	s.generation = rel.Generation
	return newSpec
}

// interrupted reports whether a release with a soak has stopped being healthy, without failing. A Ready
// that our own gate keeps Flux from renewing does not count, and nor does a correction of drift, during which it is Unknown. Nor does
// a dependency that is upgraded again and again, behind which no soak would ever end.
func interrupted(o Observation) bool {
	rel, ready := o.Release, o.Release.Status.Ready
	atGate := rel.Gated && ready.FalseBecause(release.ReasonDependencyNotReady) && (rel.GateClosed() || rel.Outstanding())
	return rel.Soak() > 0 && (rel.Suspended || ready.Status == "False" && !atGate && !o.BehindRestless)
}

// given returns the record as it is once a trigger has landed.
func (s *Staging) given(f *decide.Facts, d decide.Decision, now time.Time) change.Record {
	r := s.record
	if d.RunsHelm(f) && f.Wanted != nil && !unusable(f.Values) {
		attempt := change.Attempt{Digest: f.Values.Desired.Tag(f.Release.Status.AttemptedDigest), Chart: chartRevision(f.Release)}
		if f.Unseen {
			attempt = change.Attempt{}
		}
		r.Give(f.Release, f.Wanted, attempt, f.Approved, now)
		r.BarredBy = nil
	}
	return r
}

// KeepBars takes the other members' bars on the pending change.
func (s *Staging) KeepBars(bars []change.Bar) { s.record.BarredBy = bars }
