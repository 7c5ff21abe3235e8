// Package assess works out what the watcher makes of a release as it stands, by the watcher's own memory and rules.
// All commands that speak of a release start from that, so they cannot disagree. It has no client and no clock.
package assess

import (
	"fmt"
	"slices"
	"time"

	"github.com/fluxcd/pkg/apis/meta"

	"github.com/values-watcher/values-watcher/internal/api"
	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/memory"
	"github.com/values-watcher/values-watcher/internal/decide/schedule"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// Input is what has been read of one release.
type Input struct {
	Object *release.HelmRelease
	// View holds the readings of the release's uses, in order.
	View source.View
	// Settings are the flags that the watcher is taken to run with.
	Settings *decide.Settings
	Now      time.Time
	// PlaceOf returns what the record of its group says of a member, or zero. It is asked only when that is needed.
	PlaceOf func(*release.Release) api.Place
}

// Assessment is what a watcher that started now would make of one release. Only the watcher can open its
// record of what the release has run, so Facts.Pending and Facts.Reverts are not to be trusted here.
type Assessment struct {
	Input
	Rel      *release.Release
	Facts    *decide.Facts
	Decision decide.Decision
	Standing decide.Standing
	// Trigger is set if the decision is one, and Wait if that would have to wait.
	Trigger *schedule.Trigger
	Wait    *schedule.Wait
	// Progress is how far its values have come, were the release watched and not suspended.
	Progress decide.Progress
	// Notes is what a running watcher has stored about a trigger that waits, and Bypassed its note of an attempt without a pass.
	Notes    memory.Notes
	Bypassed bool
	// Crash is what was wrong with its pods in their soak, or "".
	Crash string
	// SoakWait is what the watcher has noted of a soak that waits for pods.
	SoakWait release.SoakWait

	// ValuesRead means that every valuesFrom key is known. If not, Values is zero.
	ValuesRead bool
	Values     values.Result
	Comparison values.Comparison
	// IgnoresLiteral means that its helm-controller does, so that Rel has been stripped of that field.
	IgnoresLiteral bool
}

// New merges a release's values, and asks the watcher's own memory and rules.
func New(in Input) *Assessment {
	a := assess(in, in.Object.Release())
	if plain := a.withoutIgnoredLiteral(); plain != nil {
		a = plain
	}
	a.Wait = a.FindHold(a.approved())
	return a
}

func assess(in Input, rel *release.Release) *Assessment {
	a := &Assessment{Input: in, Rel: rel, ValuesRead: in.View.With(source.Values).Complete()}
	var merged values.Results
	if a.ValuesRead {
		merged = values.ComputeAll(rel, in.View, values.Limit)
		a.Values = merged.Best(values.PossibleVariants(rel), rel.Status.AttemptedDigest)
		a.Comparison = a.Values.Desired.Compare(rel.Status.AttemptedDigest)
	}
	m, facts := memory.First(memory.Observation{Release: rel, Sources: keysThatMatter(rel, in.View), Settings: in.Settings, Now: in.Now, Once: true}, merged)
	facts.Watched = a.Watched() && !rel.Deleting
	facts.RetryDue = true // the question is what will happen, not when
	a.Facts, a.Decision, a.Notes = facts, decide.Decide(facts), m.Stored().Notes()
	a.Bypassed, a.Crash, a.SoakWait = m.Stored().Bypassed(), m.Stored().Crash(rel), m.Stored().SoakWait(rel)
	a.Progress = m.Arrival(facts)
	m.Decided(facts, a.Decision)
	a.Standing = m.UpdateStanding(facts, a.Decision, false)
	if a.Decision.Triggers() {
		a.Trigger = m.Trigger(facts, a.Decision, in.Now)
		a.Trigger.StatusAt = time.Time{} // the sources have been read after the status
	}
	return a
}

// Watched reports whether the release has opted in.
func (a *Assessment) Watched() bool { return a.Rel.Policy.Watched(a.Settings.WatchAllReleases) }

// keysThatMatter leaves out each unread key whose content cannot matter to a
// watcher that starts now, since a user may read less than the watcher.
func keysThatMatter(rel *release.Release, view source.View) source.View {
	state, _ := release.ParseState(rel.State)
	return slices.DeleteFunc(slices.Clone(view), func(r source.Reading) bool {
		_, delivered := state.Lookups[release.LookupEntry(r.Use)]
		matters := r.Role == source.Values || r.Role == source.Lookup && delivered
		return r.Last.Presence == source.Unread && !matters
	})
}

// withoutIgnoredLiteral assesses the release again without literal, if that is how its helm-controller evidently reads it. Else it returns nil.
func (a *Assessment) withoutIgnoredLiteral() *Assessment {
	hasLiteral := slices.ContainsFunc(a.Rel.ValuesFrom, func(ref meta.ValuesReference) bool { return ref.Literal })
	// Flux must have seen the spec that has literal, or the old digest proves nothing.
	if !hasLiteral || a.Comparison == values.Equal || a.GenerationUnseen() {
		return nil
	}
	rel := *a.Rel
	rel.ValuesFrom = slices.Clone(rel.ValuesFrom)
	for i := range rel.ValuesFrom {
		rel.ValuesFrom[i].Literal = false
	}
	plain := assess(a.Input, &rel)
	refused := plain.Values.Fault == values.Invalid && a.Values.Desired != nil && a.refusesPresentKey()
	attempted := plain.Comparison == values.Equal && rel.Status.AttemptedGeneration == rel.Generation
	if !refused && !attempted {
		return nil
	}
	plain.IgnoresLiteral = true
	return plain
}

// refusesPresentKey reports whether Flux cannot use a key that has not been written since.
func (a *Assessment) refusesPresentKey() bool {
	ready := a.Rel.Status.Ready
	blamed, missing := a.Blamed()
	if !ready.FalseBecause(release.ReasonValuesError) || blamed == nil || missing {
		return false
	}
	return slices.ContainsFunc(a.View, func(r source.Reading) bool { return r.Use == *blamed && !r.Last.WrittenAt.After(ready.Since) })
}

// UnreadNote says why a source could not be checked.
func UnreadNote(r source.Reading) string {
	return text.Line(fmt.Sprintf("%s in %s: %s", r.ID, text.Name(r.Namespace), text.WhyUnread(r.Err)))
}
