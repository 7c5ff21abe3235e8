package diagnose

import (
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/memory"
	"github.com/values-watcher/values-watcher/internal/decide/schedule"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// Assessment is what a watcher that started now would make of one release. Only the watcher can open its
// record of what the release has run, so Facts.Pending and Facts.Reverts are not to be trusted here.
type Assessment struct {
	Facts    *decide.Facts
	Decision decide.Decision
	Standing decide.Standing
	// Trigger is set if the decision is one.
	Trigger *schedule.Trigger
	// progress is that of its values, were the release watched and not suspended.
	progress decide.Progress
	// notes is what a running watcher has stored about a trigger that waits, and bypassed its note of an attempt without a pass.
	notes    memory.Notes
	bypassed bool
	// crash is what was wrong with its pods in their soak, or "".
	crash string

	// valuesRead means that every valuesFrom key is known. If not, values is zero.
	valuesRead bool
	values     values.Result
	comparison values.Comparison
}

// Assess merges a release's values, and asks the watcher's own memory and rules.
func Assess(rel *release.Release, view source.View, settings *decide.Settings, now time.Time) (a Assessment) {
	var merged values.Results
	if a.valuesRead = view.With(source.Values).Complete(); a.valuesRead {
		merged = values.ComputeAll(rel, view, values.Limit)
		a.values = merged.Best(values.PossibleVariants(rel), rel.Status.AttemptedDigest)
		a.comparison = a.values.Desired.Compare(rel.Status.AttemptedDigest)
	}
	m, facts := memory.First(memory.Observation{Release: rel, Sources: withoutIdleUnread(rel, view), Settings: settings, Now: now, Once: true}, merged)
	facts.Watched = rel.Policy.Watched(settings.WatchAllReleases) && !rel.Deleting
	facts.RetryDue = true // the question is what will happen, not when
	a.Facts, a.Decision, a.notes = facts, decide.Decide(facts), m.Stored().Notes()
	a.bypassed, a.crash = m.Stored().Bypassed(), m.Stored().Crash(rel)
	a.progress = m.Arrival(facts)
	m.Decided(facts, a.Decision)
	if a.Standing = m.Settle(facts, a.Decision, false); a.Decision.Triggers() {
		a.Trigger = m.Trigger(facts, a.Decision, now)
		a.Trigger.StatusAt = time.Time{} // the sources have been read after the status
	}
	return a
}

// withoutIdleUnread leaves out each unread key whose content cannot matter to a
// watcher that starts now, since a user may read less than the watcher.
func withoutIdleUnread(rel *release.Release, view source.View) source.View {
	state, _ := release.ParseState(rel.State)
	return slices.DeleteFunc(slices.Clone(view), func(r source.Reading) bool {
		_, delivered := state.Lookups[release.LookupEntry(r.Use)]
		return r.Last.Presence == source.Unread && r.Role != source.Values && (r.Role != source.Lookup || !delivered)
	})
}
