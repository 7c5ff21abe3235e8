// Package memory holds what the watcher remembers of one release between
// reconciles, and makes the facts for the rules from it. Each piece of memory has
// one owner, whose fields are private. Nothing here has a client or a clock, or is
// safe for concurrent use.
package memory

import (
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/change"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// Memory is the memory of one release.
type Memory struct {
	Timeline Timeline
	Debounce Debounce
	Merged   Merged
	Baseline Baseline
	Order    DependencyOrder
	Staging  *Staging
	// Standing is the last result of Settle.
	Standing decide.Standing
	active   *active
}

// Observation is a watched release and its sources at one moment.
type Observation struct {
	Release  *release.Release
	Sources  source.View
	Settings *decide.Settings
	Now      time.Time
	// Key seals the history of a staged release. A command does not have it.
	Key change.SealingKey
	// DependencyIsHeld means that Flux keeps the release waiting for a dependency that is at its gate, or whose sources never rest.
	DependencyIsHeld bool
	// Once marks the single look of a command, which starts no clock.
	Once bool
}

// Values is a merge of a release's sources. Only a staged release has Leaves.
type Values struct {
	values.Results
	Leaves change.Set
}

// WithLeaves completes the results of a merge. For a staged release that takes one more, within the limit.
func WithLeaves(results values.Results, rel *release.Release, view source.View, limit int) Values {
	if !rel.Staged() {
		return Values{Results: results}
	}
	return Values{results, change.Of(rel, view, limit)}
}

// First returns the memory and the facts of a watcher that starts now. The
// values are ignored unless the sources are complete.
func First(o Observation, merged values.Results) (*Memory, *decide.Facts) {
	m := &Memory{}
	m.ObserveRelease(nil, o.Release, o.Now)
	m.ObserveSources(o)
	if !o.Sources.Complete() { // a command asks about the values of a suspended release too
		return m, m.WaitingFacts(o)
	}
	return m, m.Facts(o, WithLeaves(merged, o.Release, o.Sources, values.Limit))
}

// ObserveRelease takes the next version of the release. The old one is nil at first.
func (m *Memory) ObserveRelease(old, rel *release.Release, now time.Time) {
	m.Timeline.observe(old, rel, now)
	wasStaged := m.Staging != nil
	if rel.Staged() != wasStaged {
		m.Merged.reset()
		m.Staging = nil
		if rel.Staged() {
			m.Staging = &Staging{}
		}
	}
	if rel.Gated || m.active != nil {
		m.Gate().observe(old, rel, now)
	}
	if old == nil {
		m.Standing.Progress = decide.Seen
		return
	}
	if !rel.SameSpec(old) { // Flux reconciles a new spec by itself, unless it has to get past the gate
		m.Merged.reset()
		m.Baseline.reset()
		m.Debounce.atGate = rel.SpecHeld()
	}
	if rel.HasNewChart() && (!old.Artifact.Usable() || old.Artifact.Revision != rel.Artifact.Revision) {
		m.Debounce.atGate = m.Debounce.atGate || rel.NeedsPass()
		m.Gate().noteEdit(rel)
		m.Edit().chartEdited = old.Artifact != nil && old.Artifact.Building
	}
	if !slices.Equal(rel.Policy.AlsoWatch, old.Policy.AlsoWatch) {
		m.Merged.DropView()
	}
	m.Delivery().observe(old, rel)
	m.RenderCheck().observe(old, rel)
	m.use().earlierSpec.observe(old, rel)
	m.Staging.followNext(rel, now)
}

// ObserveSources takes in what has changed in the sources and the state annotation.
func (m *Memory) ObserveSources(o Observation) {
	rel := o.Release
	adopted := m.Stored().observe(rel)
	if adopted {
		m.adoptState(rel)
	}
	m.Delivery().observe(rel, rel)
	m.Stored().followLookupForce(rel, m.Delivery().awaitsLookupForce())
	m.Staging.open(m.Stored().state, o)
	if !o.Sources.Complete() {
		return
	}
	changed := m.Debounce.observe(o.Sources, rel.Policy.DebounceOr(o.Settings.Debounce), o.Now)
	if len(changed) > 0 {
		m.Standing.Progress = decide.Seen // until Settle, so that the release keeps its turn while its values are merged
		m.Baseline.noteEdit(changed)
		m.Gate().noteEdit(rel)
		m.Throttle().noteWriters(changed, o.Settings, o.Now)
		m.Warnings().noteEdit()
	}
	m.Stored().observeLookups(rel, o.Sources) // a new entry's baseline must not wait for a debounce or a resume
	rendered := m.RenderCheck().takeRendered(rel, o.Sources)
	if rendered {
		m.Stored().acceptLookups(o.Sources)
	}
}

// adoptState takes over what an earlier process has stored.
func (m *Memory) adoptState(rel *release.Release) {
	if m.Stored().awaitsForce(rel) {
		m.Delivery().adoptForce(rel)
	}
	m.Warnings().incident = m.Warnings().incident || m.Stored().state.Incident
	state := m.Stored().state
	if m.Staging != nil && state.History+state.Changes != "" {
		m.Staging.opened = false
	}
}

// NeedsValues reports whether the rules would get as far as the merged values.
func (m *Memory) NeedsValues(o Observation) bool {
	// A generation's baseline is taken at once, or an edit during the debounce would be part of it.
	// A staged release must close its gate, and take its place in the line, before the debounce.
	debouncing := o.Now.Before(m.Debounce.current().until) && m.Baseline.taken && m.Staging == nil
	return o.Sources.Complete() && !o.Release.Suspended && !debouncing
}

// WaitingFacts returns the facts of a release that does not need its values.
func (m *Memory) WaitingFacts(o Observation) *decide.Facts {
	m.observeTrial(o)
	return m.timingFacts(o)
}

func (m *Memory) timingFacts(o Observation) *decide.Facts {
	f := &decide.Facts{Release: o.Release, Watched: true, Sources: o.Sources, DefaultTrigger: o.Settings.Trigger}
	f.Unread = !o.Sources.Complete()
	f.Debouncing = !awaitTime(f, m.Debounce.current().until, o.Now)
	return f
}

// awaitTime reports whether a time has come. If not, it has the release reconciled then.
func awaitTime(f *decide.Facts, at, now time.Time) (hasCome bool) {
	if now.Before(at) {
		f.Next = Earliest(f.Next, at)
		return false
	}
	return true
}

func (m *Memory) observeTrial(o Observation) {
	if m.Staging == nil || !m.Staging.opened {
		return
	}
	forcing, owed := m.forcing(o.Release), m.Stored().owesLookup()
	if !forcing && m.Stored().lookupHasFailed(o.Release) { // no force is to come, so the next member must be the canary
		trial := &m.Staging.history.Trial
		trial.NoProof, owed = trial.NoProof || trial.AwaitsHelm(), false
	}
	m.Staging.observeStatus(o, forcing, owed)
}

// Facts takes the merge of the observed sources, and returns the facts.
// Those that depend on other releases are left to the caller.
func (m *Memory) Facts(o Observation, merged Values) *decide.Facts {
	f, rel := m.timingFacts(o), o.Release
	merged.Results = merged.Following(m.Baseline.merged, rel)
	m.Baseline.observe(rel, o.Sources, merged.Results)
	m.Debounce.share(m.Baseline.marks)
	m.Stored().observeLookups(rel, o.Sources)
	f.AllValues = merged.Results
	f.Values, f.Remembered = m.Baseline.compare(rel, o.Sources, merged.Results)
	f.OwnWrite = onlyOwnWrite(f)
	lookups := m.Stored().changedLookups(rel, o.Sources)
	f.ChangedKeys, f.LookupChanged = append(f.ChangedKeys, lookups...), len(lookups) > 0
	m.addForces(f)
	m.addGrace(f, o)
	m.addRetries(f, o)
	m.addRefusals(f, o.Now)
	if m.Staging != nil {
		f.Staging = m.Staging.observeValues(f, merged.Leaves, m.use().earlierSpec, m.Stored().owesLookup(), o.Now)
		m.observeTrial(o)
		f.LacksPass = m.lacksPass(f)
	}
	return f
}

func (m *Memory) addForces(f *decide.Facts) {
	rel := f.Release
	force := m.Delivery().force
	if force != nil && unusable(f.Values) { // a repeat that meets such values has not had its chance
		force.repeated, m.Stored().state.ForcedAgain = false, ""
	}
	f.Requested = m.Delivery().requested
	f.Swallowed, f.Sent[decide.PerForce] = m.Delivery().unansweredForce()
	if f.Swallowed == "" && m.Stored().owesLookup() && rel.Ready() { // the force was attempted, and undone
		f.Swallowed = decide.Changed
	}
	if m.Stored().hasForcedAgain(rel) {
		f.Sent[decide.PerForce] = 1
	}
}

func (m *Memory) addGrace(f *decide.Facts, o Observation) {
	gone := m.Stored().observeMissing(f, o)
	if !gone.IsZero() {
		f.InGrace = !awaitTime(f, gone.Add(o.Settings.MissingGrace), o.Now)
	}
}

func (m *Memory) addRetries(f *decide.Facts, o Observation) {
	rel := f.Release
	if m.Stored().err == nil {
		f.Retries, f.Sent[decide.PerStall] = rel.Policy.RetriesOr(o.Settings.StalledRetries), m.Stored().state.Retried(rel)
	}
	retried := f.Sent[decide.PerStall]
	if retried < f.Retries && rel.OutOfRetries() {
		due := m.Stored().nextRetry(rel, m.Timeline.exhaustedAt, retried, o.Settings.StalledRetryInterval)
		f.RetryDue = awaitTime(f, due, o.Now)
	}
}

// onlyOwnWrite reports whether all that is new in the values has been written by the release's own upgrade.
// Of edits from before the baseline, only their order is known.
func onlyOwnWrite(f *decide.Facts) bool {
	rel, candidates := f.Release, f.ChangedKeys.With(source.Values)
	if !slices.ContainsFunc(f.Sources, rel.Wrote) {
		return false
	}
	all := f.Sources.With(source.Values)
	if len(candidates) == 0 && len(all) > 0 {
		candidates = source.View{slices.MaxFunc(all, func(a, b source.Reading) int { return a.Last.WrittenAt.Compare(b.Last.WrittenAt) })}
	}
	byOthers := slices.ContainsFunc(candidates, func(r source.Reading) bool { return !rel.Wrote(r) })
	return len(candidates) > 0 && !byOthers && !rel.Held
}

// Decided takes a decision. A trigger counts only once it has landed.
func (m *Memory) Decided(f *decide.Facts, d decide.Decision) {
	if !f.Debouncing && !f.Unread || d.Action == decide.None {
		m.Debounce.end()
	}
	if d.Row().UpToDate {
		m.Baseline.move(f)
		m.Stored().upToDate(f)
	}
	if d.HadValues(f) {
		m.Baseline.noteAnswer(f)
	}
}

// Triggered takes a trigger that has landed, or that a dry run has not written. Rel is the release as it is by now.
func (m *Memory) Triggered(f *decide.Facts, d decide.Decision, rel *release.Release, written bool, heardAt, decidedAt, now time.Time) {
	if rel.Generation == f.Release.Generation {
		m.Baseline.triggered(f, d)
	}
	if f.RefusedWithPass { // a further request would not bring Flux to our digest either
		m.Baseline.missed = decide.MaxMissed
	}
	if s := m.Staging; s != nil {
		s.triggered(f, d, rel, written, decidedAt)
		m.Standing.UnderWay = m.Standing.UnderWay || written && d.RunsHelm(f) // it keeps its place until its next reconcile
	}
	if written {
		m.Delivery().start(f, d, heardAt, now)
		return
	}
	// Flux owes no answer, and its silence about these values is no news.
	m.Baseline.missed, m.Baseline.answer, m.Delivery().force = decide.MaxMissed, notAsked, nil
	m.Stored().forgetForce()
}

// Earliest returns the first of the times that are set.
func Earliest(times ...time.Time) time.Time {
	var first time.Time
	for _, t := range times {
		if !t.IsZero() && (first.IsZero() || t.Before(first)) {
			first = t
		}
	}
	return first
}

// Latest returns the last of two times.
func Latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// unusable reports whether the values cannot be given to Flux.
func unusable(r values.Result) bool { return r.Fault == values.Missing || r.Fault == values.Invalid }
