package memory

import (
	"cmp"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// Baseline is the sources as of the last trigger, or the last reconcile that
// found the release up to date, and how Flux has answered for those values.
type Baseline struct {
	marks  source.Marks
	merged values.Results
	// missed counts the triggers in the period PerValues, and repaired is the one in PerRepair.
	missed        uint8
	repaired      bool
	taken, agreed bool
	answer        answer
	// escalatedAt is the RetryScope of the attempt that has had its one trigger in the period PerAttempt.
	escalatedAt string

	// These outlast a generation.
	moved bool
	// attempted is the sources as they last were when Flux had attempted their values, and attemptedTag its digest then.
	attempted    source.Marks
	attemptedTag uint64
	// variants holds the ways of merging that fit what Flux has recorded for this release. Zero is unknown.
	variants values.Variants
}

// answer is why Flux is no longer expected to attempt the values.
type answer uint8

const (
	awaited answer = iota
	// ignored means that Flux has answered our requests, and kept another digest.
	ignored
	// notAsked means that the trigger was not written, as in a dry run.
	notAsked
)

func (b *Baseline) reset() {
	*b = Baseline{moved: b.moved, attempted: b.attempted, attemptedTag: b.attemptedTag, variants: b.variants}
}

func (b *Baseline) noteEdit(changed source.View) {
	for _, r := range changed.With(source.Values) {
		b.missed, b.answer = 0, awaited
		b.repaired = b.repaired && r.Last.Presence == source.Found
	}
}

func (b *Baseline) observe(rel *release.Release, view source.View, merged values.Results) {
	if !b.taken {
		b.taken, b.marks, b.merged = true, view.Marks(), merged
	}
	edited := len(view.Since(b.marks).With(source.Values)) > 0
	// A match says which variant Flux uses only if Flux has had its chance to record these values.
	if !edited && rel.Phase().Final() {
		matching := merged.Matching(values.PossibleVariants(rel), rel.Status.AttemptedDigest)
		b.variants = cmp.Or(matching&b.variants, matching, b.variants) // an upgrade of Flux can change it
	}
	result, _ := b.result(rel, merged, edited)
	if result.Desired.Compare(rel.Status.AttemptedDigest) == values.Equal {
		b.agreed, b.missed, b.answer, b.attemptedTag = true, 0, awaited, values.TagOf(rel.Status.AttemptedDigest)
		b.attempted = b.marks
		if edited {
			b.attempted = view.Marks()
		}
	}
	if rel.Status.Ready.True() {
		b.escalatedAt = ""
	}
	if unusable(result) || !rel.Status.Ready.FalseBecause(release.ReasonValuesError) && !rel.Outstanding() {
		b.repaired = false
	}
}

func (b *Baseline) candidates(rel *release.Release) values.Variants {
	possible := values.PossibleVariants(rel)
	return cmp.Or(possible&b.variants, possible)
}

// result picks the variant to go by. After an edit, one under which the values
// are as before proves nothing by matching Flux's digest, and must not hide the edit.
func (b *Baseline) result(rel *release.Release, merged values.Results, edited bool) (result values.Result, asBefore bool) {
	among := b.candidates(rel)
	changed := merged.ChangedSince(among, b.merged)
	if edited && changed != 0 {
		among = changed
	}
	return merged.Best(among, rel.Status.AttemptedDigest), changed == 0
}

func (b *Baseline) compare(rel *release.Release, view source.View, merged values.Results) (result values.Result, h decide.Remembered) {
	since := view.Since(b.marks)
	valueKeys, kubeConfig := since.With(source.Values), since.With(source.KubeConfig)
	h.First, h.Changed, h.KubeConfigChanged = !b.moved, len(valueKeys) > 0, len(kubeConfig) > 0
	h.ChangedKeys = append(append(h.ChangedKeys, valueKeys...), kubeConfig...)
	result, h.AsBefore = b.result(rel, merged, h.Changed)
	h.Variant = b.candidates(rel).First()
	if h.Changed {
		h.Before = view.AsMarked(b.marks)
	}
	h.ChangedSinceAttempt = view
	// With another digest, Flux has read values that we never saw.
	if view.SameUses(b.attempted) && b.attemptedTag == values.TagOf(rel.Status.AttemptedDigest) {
		h.ChangedSinceAttempt = view.Since(b.attempted)
	}
	h.BaselinePending = h.Changed && b.merged.Matching(b.candidates(rel), rel.Status.AttemptedDigest) == 0
	h.Agreed = b.agreed && (result.Desired != nil || merged.Merging(b.candidates(rel)) == 0)
	h.Sent[decide.PerValues] = int(b.missed)
	if b.repaired {
		h.Sent[decide.PerRepair] = 1
	}
	if b.escalatedAt != "" && b.escalatedAt == rel.RetryScope() {
		h.Sent[decide.PerAttempt] = 1
	}
	return result, h
}

// move makes the sources in the facts the baseline: what they show has been dealt with.
func (b *Baseline) move(f *decide.Facts) {
	if !b.taken || b.merged != f.AllValues || len(f.Sources.Since(b.marks)) > 0 {
		b.taken, b.marks, b.merged = true, f.Sources.Marks(), f.AllValues
	}
	b.moved = true
}

// triggered takes a trigger that has landed on this generation.
func (b *Baseline) triggered(f *decide.Facts, d decide.Decision) {
	b.move(f)
	b.repaired = f.Values.Fault != values.Invalid
	switch d.Row().Repeats.Per {
	case decide.PerValues:
		b.missed++
	case decide.PerAttempt:
		b.escalatedAt = f.Release.RetryScope()
	default: // counted elsewhere, or not at all
	}
}

// noteAnswer gives up on the values if the facts show that Flux has ignored every request for them.
func (b *Baseline) noteAnswer(f *decide.Facts) {
	if b.answer == awaited && f.GaveUp() {
		b.answer = ignored
	}
}
