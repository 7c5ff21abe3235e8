package change

import (
	"cmp"
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

const (
	// maxTrials bounds the record of a release whose source never rests.
	maxTrials = 8
	// droppedFor is how long a change stays barred once its release has moved on, unless a member still waits with it.
	droppedFor = 24 * time.Hour
)

// Record is what has become of one staged release's changes. Flux's status cannot tell that, so it is stored.
// Its slices are replaced and never changed, so a copy is a snapshot. Its JSON is a part of the state format.
type Record struct {
	// Given is what Flux was last let have, or nil if that is unknown.
	Given Set `json:"given,omitempty"`
	// Generation, Digest and Chart tell whether Flux's last attempt was of Given; see Attempt.
	Generation int64  `json:"generation,omitempty"`
	Digest     uint64 `json:"digest,omitempty"`
	Chart      string `json:"chart,omitempty"`
	// HasFields means that Given has the leaves of OfFields, which an earlier version did not store.
	HasFields bool `json:"hasFields,omitempty"`
	// Attempts counts what it has been given.
	Attempts int `json:"attempts,omitempty"`
	// Trials are the changes in Given that have yet to come through their soak, oldest first.
	Trials []Trial `json:"trials,omitempty"`
	// Proved is the leaves that have come through it, and that others may follow. TimeOnly means that the last soak could not see the pods.
	Proved   Set  `json:"proved,omitempty"`
	TimeOnly bool `json:"timeOnly,omitempty"`
	// Replaced is the leaves that Given no longer has, but that the release runs until Helm has deployed that.
	Replaced Set `json:"replaced,omitempty"`
	// Previous is the ID of what the release had last proved before a change. PreviousInSoak is that of what it
	// ran before its last change, if that was well but still in its soak.
	Previous       uint64 `json:"previous,omitempty"`
	PreviousInSoak uint64 `json:"previousInSoak,omitempty"`
	// Dropped is the changes that were superseded before they were proved.
	Dropped []Bar `json:"dropped,omitempty"`
	// BarredBy repeats the other members' bars on this release's pending change, so that those outlive their members.
	BarredBy []Bar `json:"barredBy,omitempty"`
	// Withdrawn is the leaves of those that have been taken out of the change since. That is a sign of a fix,
	// and outlasts the change, since the other member may still wait for its own.
	Withdrawn Set `json:"withdrawn,omitempty"`
	// Crash is set if the pods have failed a soak.
	Crash Crash `json:"crash,omitzero"`
	// Undone means that Flux has called the release Ready after Given failed. It forgets that failure at the next change of the spec.
	Undone bool `json:"undone,omitempty"`
	// Overtaken means that a change was sent while Helm was at work on the one before, and that none has been deployed or has failed since.
	Overtaken bool `json:"overtaken,omitempty"`
}

// Trial is a change that a release has been given.
type Trial struct {
	Leaves Set `json:"leaves"`
	// Since is when its soak began. It is zero until Helm has deployed it, and after an interruption.
	Since time.Time `json:"since,omitzero"`
	// Failed stays set through a retry, until the trial ends.
	Failed bool `json:"failed,omitempty"`
	// Interrupted means that a soak had begun, so the release does run the change.
	Interrupted bool `json:"interrupted,omitempty"`
	// NoProof marks one that was approved, may not have been rendered, or was found running.
	NoProof bool `json:"noProof,omitempty"`
	// Found marks the last of those: it is all that the release had, and no change of its own.
	Found bool `json:"found,omitempty"`
	// After is the attemptTag of what Flux had attempted before, if that was something else.
	After uint64 `json:"after,omitempty"`
}

// Bar keeps leaves from the other members of a group.
type Bar struct {
	By     release.Key `json:"by"`
	Leaves Set         `json:"leaves"`
	// Failed is false if the member gave the change up before its soak had ended.
	Failed bool `json:"failed,omitempty"`
	// Until is zero for as long as the member has the change.
	Until time.Time `json:"until,omitzero"`
}

// Crash is what was wrong with the pods of one Helm revision.
type Crash struct {
	Revision int    `json:"revision"`
	Cause    string `json:"cause"`
}

// Give takes what Flux has been let have, or has taken by itself. It begins a trial of what is new.
func (r *Record) Give(rel *release.Release, next Set, attempt Attempt, noProof bool, now time.Time) {
	// A new spec interrupts a soak just before it is given, and that says nothing against what the release ran.
	neverWell := slices.ContainsFunc(r.Trials, func(t Trial) bool { return t.Since.IsZero() && (t.Failed || !t.Interrupted) })
	switch {
	case r.Given == nil || slices.Equal(r.Given, next) || neverWell:
	case len(r.Trials) == 0:
		r.Previous, r.PreviousInSoak = r.Given.ID(), 0
	default:
		r.PreviousInSoak = r.Given.ID()
	}
	r.Overtaken, r.Undone = r.Overtaken || r.AwaitsHelm() && rel.Upgrading(), false
	r.noteReplaced(rel, next)
	var trials []Trial
	for _, trial := range r.Trials {
		kept, dropped := trial.Leaves.Split(next.Shows)
		if !trial.untested(rel) {
			r.drop(Bar{By: rel.Key, Leaves: dropped, Failed: trial.Failed, Until: now.Add(droppedFor).UTC()})
		}
		if trial.Leaves = kept; len(kept) > 0 {
			trials = append(trials, trial)
		}
	}
	trial := Trial{Leaves: next.Since(r.Given), NoProof: noProof}
	last := LastAttempt(rel)
	if attempt.Digest == last.Digest && cmp.Or(attempt.Chart, last.Chart) == last.Chart && rel.AttemptedSpec() {
		trial.Found = r.Given == nil && rel.Deployed()
	} else if attempt.Digest != 0 && rel.Status.AttemptedDigest != "" {
		trial.After = attemptTag(rel)
	}
	if len(trials) == maxTrials {
		last := trials[maxTrials-1]
		trials, trial = trials[:maxTrials-1], Trial{Leaves: trial.Leaves.Union(last.Leaves), Failed: last.Failed, NoProof: noProof || last.NoProof}
	}
	trials = append(trials, trial)
	r.Trials, r.Proved, r.Crash = trials, r.Proved.Where(next.Shows), Crash{}
	r.Given, r.HasFields, r.Attempts = next, true, r.Attempts+1
	r.Generation, r.Digest, r.Chart = rel.Generation, attempt.Digest, attempt.Chart
}

// Complete adds to Given what the release is known to have had all along, and the record does not have: the chart, before
// it could be read, and the further fields of the spec. So they are not taken for a change.
func (r *Record) Complete(rel *release.Release) {
	if r.Given == nil {
		return
	}
	if !r.HasFields && r.Generation == rel.Generation {
		r.Given, r.HasFields = r.Given.Union(OfFields(rel.Rendering)), true
	}
	if len(r.Given.Chart()) == 0 && rel.Artifact.Usable() && !rel.HasNewChart() {
		r.Given = r.Given.Union(OfChart(rel.Artifact))
	}
}

// noteReplaced starts from Given if Helm has deployed that. If not, the release still runs what it did before.
func (r *Record) noteReplaced(rel *release.Release, next Set) {
	if s := &rel.Status; !r.AwaitsHelm() || r.Digest == values.TagOf(s.AttemptedDigest) && s.Latest.Deployed && !s.Helm.OfOtherAttempt {
		r.Replaced = r.Given
	}
	_, r.Replaced = r.Replaced.Split(next.Has)
}

func (r *Record) editTrials(edit func(*Trial)) {
	r.Trials = slices.Clone(r.Trials)
	for i := range r.Trials {
		edit(&r.Trials[i])
	}
}

// Fail takes a failure. Any change that has not been proved may be its cause.
func (r *Record) Fail(undone bool) {
	r.Overtaken, r.Undone = false, r.Undone || undone
	r.editTrials(func(t *Trial) { t.Failed, t.Since = true, time.Time{} })
}

// Interrupt has each soak start again.
func (r *Record) Interrupt() {
	r.editTrials(func(t *Trial) { t.Interrupted, t.Since = t.Interrupted || !t.Since.IsZero(), time.Time{} })
}

// Doubt keeps the trials that have yet to begin their soak from proving anything.
func (r *Record) Doubt() {
	r.editTrials(func(t *Trial) { t.NoProof = t.NoProof || t.Since.IsZero() })
}

// Start takes the news that Helm has deployed Given. The rollback of an upgrade that was undone is not that.
func (r *Record) Start(since time.Time, rolledBack bool) {
	if r.Undone && rolledBack {
		return
	}
	r.Overtaken, r.Undone, r.Replaced = false, false, nil
	r.editTrials(func(t *Trial) {
		if t.Since.IsZero() {
			t.Since = since.UTC()
		}
	})
}

// Pass ends the trials whose soak began no later than a time, and reports whether that has proved anything.
func (r *Record) Pass(beganBy time.Time) (passed bool) {
	var open []Trial
	for _, trial := range r.Trials {
		if trial.Since.IsZero() || trial.Since.After(beganBy) {
			open = append(open, trial)
			continue
		}
		r.Dropped = Lift(r.Dropped, func(_ Bar, l Leaf) bool { return trial.Leaves.Has(l) })
		if !trial.NoProof {
			passed, r.Proved = true, r.Proved.Union(trial.Leaves)
		}
	}
	r.Trials = open
	return passed
}

// Lift returns the bars without the leaves that are no longer barred.
func Lift(bars []Bar, lifted func(Bar, Leaf) bool) (left []Bar) {
	for _, bar := range bars {
		if _, bar.Leaves = bar.Leaves.Split(func(l Leaf) bool { return lifted(bar, l) }); len(bar.Leaves) > 0 {
			left = append(left, bar)
		}
	}
	return left
}

// Expired reports whether the bar has run out.
func (b Bar) Expired(now time.Time) bool { return !b.Until.IsZero() && now.After(b.Until) }

// AwaitsHelm reports whether a change has been given that is not in its soak.
func (r *Record) AwaitsHelm() bool {
	return slices.ContainsFunc(r.Trials, func(t Trial) bool { return t.Since.IsZero() })
}

// IsRevert reports whether these leaves are what the release ran with success before. It may have done so before Complete.
func (r *Record) IsRevert(rel *release.Release, to Set) bool {
	ranBefore := func(leaves Set) bool { return leaves.ID() == r.Previous || leaves.ID() == r.PreviousInSoak }
	completions := OfFields(rel.Rendering).Union(to.Chart()).Where(r.Given.Has)
	_, incomplete := to.Split(completions.Has)
	return ranBefore(to) || ranBefore(incomplete)
}

// SoakingSince returns when the oldest soak began, or zero.
func (r *Record) SoakingSince() time.Time {
	for _, trial := range r.Trials {
		if !trial.Since.IsZero() {
			return trial.Since
		}
	}
	return time.Time{}
}

// Trying returns the leaves of all trials.
func (r *Record) Trying() Set { return r.leavesOf(func(*Trial) bool { return true }) }

// OwnChanges is Trying, without what the release was found running.
func (r *Record) OwnChanges() Set { return r.leavesOf(func(t *Trial) bool { return !t.Found }) }

func (r *Record) leavesOf(fits func(*Trial) bool) (leaves Set) {
	for i := range r.Trials {
		if fits(&r.Trials[i]) {
			leaves = leaves.Union(r.Trials[i].Leaves)
		}
	}
	return leaves
}

// Bars returns the changes that the release has failed with, or has dropped.
func (r *Record) Bars(own release.Key) (bars []Bar) {
	for _, trial := range r.Trials {
		if trial.Failed && len(trial.Leaves) > 0 {
			bars = append(bars, Bar{By: own, Leaves: trial.Leaves, Failed: true})
		}
	}
	return append(bars, r.Dropped...)
}

// LeftBehind returns the bars that remain if the release is deleted: each of its trials ends unproved.
func (r *Record) LeftBehind(own release.Key, untested Set, now time.Time) []Bar {
	bars := slices.Clone(r.Dropped)
	for _, trial := range r.Trials {
		if _, tried := trial.Leaves.Split(untested.Has); len(tried) > 0 {
			bars = append(bars, Bar{By: own, Leaves: tried, Failed: trial.Failed, Until: now.Add(droppedFor).UTC()})
		}
	}
	return bars
}

// Runs reports whether the release has come through a soak with the leaf, and still has it.
func (r *Record) Runs(l Leaf) bool {
	return r.Given != nil && r.Given.Shows(l) && !slices.ContainsFunc(r.Trials, func(t Trial) bool { return t.Leaves.Has(l) })
}
