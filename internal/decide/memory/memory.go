// Package memory holds what the watcher remembers of one release between
// reconciles, and makes the facts for the rules from it. Each piece of memory has
// one owner, whose fields are private. Nothing here has a client or a clock, or is
// safe for concurrent use.
package memory

import (
	"slices"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// Release is the memory of one release.
type Release struct {
	Timeline Timeline
	Debounce Debounce
	Merged   Merged
	Baseline Baseline
	Delivery Delivery
	Throttle Throttle
	Order    Order
	Stored   Stored
	Gate     Gate
	Warnings Warnings
	Edit     Edit
}

// Observation is a watched release and its sources at one moment.
type Observation struct {
	Release  *release.Release
	Sources  source.View
	Settings *decide.Settings
	Now      time.Time
}

// First returns the memory and the facts of a watcher that starts now. The
// values are ignored unless the sources are complete.
func First(o Observation, merged values.Results) (*Release, *decide.Facts) {
	m := &Release{}
	m.ObserveRelease(nil, o.Release, o.Now)
	m.ObserveSources(o)
	if !m.NeedsValues(o) {
		return m, m.WaitingFacts(o)
	}
	m.ObserveValues(o, merged)
	return m, m.Facts(o, merged)
}

// ObserveRelease takes the next version of the release. The old one is nil at first.
func (m *Release) ObserveRelease(old, rel *release.Release, now time.Time) {
	m.Timeline.observe(old, rel, now)
	if old == nil {
		return
	}
	if !rel.SameSpec(old) { // Flux reconciles a new spec by itself
		m.Merged.reset()
		m.Baseline.reset()
	}
	if !slices.Equal(rel.Policy.AlsoWatch, old.Policy.AlsoWatch) {
		m.Merged.DropView()
	}
	m.Delivery.observe(old, rel)
}

// ObserveSources takes in what has changed in the sources and the state annotation.
func (m *Release) ObserveSources(o Observation) {
	rel := o.Release
	if m.Stored.observe(rel) && m.Stored.awaitsForce(rel) {
		m.Delivery.adoptForce(rel)
	}
	m.Delivery.observe(rel, rel)
	m.Gate.observe(rel)
	m.Stored.setAwaitsForce(rel, m.Delivery.awaitsLookupForce())
	if !o.Sources.Complete() {
		return
	}
	if changed := m.Debounce.observe(o.Sources, rel.Policy.DebounceOr(o.Settings.Debounce), o.Now); len(changed) > 0 {
		m.Baseline.noteEdit(changed)
		m.Order.noteEdit()
		m.Gate.noteEdit(rel)
		m.Throttle.noteWriters(changed, o.Settings, o.Now)
		m.Warnings.noteEdit()
	}
	m.Stored.observeLookups(rel, o.Sources) // a new entry's baseline must not wait for a debounce or a resume
}

// NeedsValues reports whether the rules would get as far as the merged values.
func (m *Release) NeedsValues(o Observation) bool {
	// A generation's baseline is taken at once, or an edit during the debounce would be part of it.
	// A gate must close before the debounce, but only for a real change.
	debouncing := o.Now.Before(m.Debounce.until) && m.Baseline.taken && !o.Release.Gated
	return o.Sources.Complete() && !o.Release.Suspended && !debouncing
}

// ObserveValues takes the merge of the observed sources.
func (m *Release) ObserveValues(o Observation, merged values.Results) {
	m.Baseline.observe(o.Release, o.Sources, merged)
	m.Debounce.share(m.Baseline.marks)
	m.Stored.observeLookups(o.Release, o.Sources)
}

// WaitingFacts returns the facts of a release that does not need its values.
func (m *Release) WaitingFacts(o Observation) *decide.Facts {
	f := &decide.Facts{Release: o.Release, Watched: true, Sources: o.Sources, DefaultTrigger: o.Settings.Trigger}
	f.Unread = !o.Sources.Complete()
	if f.Debouncing = o.Now.Before(m.Debounce.until); f.Debouncing {
		f.Next = m.Debounce.until
	}
	return f
}

// Facts returns the facts of a release whose values have been observed.
// DependencyReady is left to the caller, who knows the other releases.
func (m *Release) Facts(o Observation, merged values.Results) *decide.Facts {
	f, rel := m.WaitingFacts(o), o.Release
	f.AllValues = merged
	f.Values, f.History = m.Baseline.compare(rel, o.Sources, merged)

	lookups := m.Stored.changedLookups(o.Sources)
	f.ChangedKeys, f.LookupChanged = append(f.ChangedKeys, lookups...), len(lookups) > 0
	if m.Gate.opened {
		f.Sent[decide.PerGate] = 1
	}
	f.Requested = m.Delivery.requested
	f.Swallowed, f.Sent[decide.PerForce] = m.Delivery.unansweredForce()
	if m.Stored.err == nil {
		f.Retries, f.Sent[decide.PerStall] = rel.Policy.RetriesOr(o.Settings.StalledRetries), m.Stored.state.Retried(rel)
	}

	if gone := o.Sources.LastGone(); !gone.IsZero() {
		end := gone.Add(o.Settings.MissingGrace)
		if f.InGrace = o.Now.Before(end); f.InGrace {
			f.Next = Earliest(f.Next, end)
		}
	}
	if retried := f.Sent[decide.PerStall]; retried < f.Retries && rel.OutOfRetries() {
		due := m.Stored.nextRetry(rel, m.Timeline.exhaustedAt, retried, o.Settings.StalledRetryInterval)
		if f.RetryDue = !o.Now.Before(due); !f.RetryDue {
			f.Next = Earliest(f.Next, due)
		}
	}
	return f
}

// Decided takes a decision. A trigger counts only once it has landed. Outdated
// means that the sources have changed since the facts were made.
func (m *Release) Decided(f *decide.Facts, d decide.Decision, outdated bool) {
	if !f.Debouncing && !f.Unread || d.Action == decide.None {
		m.Debounce.end()
	}
	if d.Row().UpToDate {
		m.Baseline.move(f)
		m.Stored.acceptLookups(f.Sources) // if they differ, the force was refused and reported
	}
	if m.Order.settled = d.Action != decide.Wait && !outdated; d.HadValues(f) {
		m.Baseline.noteAnswer(f)
		m.Order.decided(f, d, outdated, m.Baseline.answer == awaited)
	}
}

// GateChange returns what the held annotation needs, in a reconcile that sends no trigger.
func (m *Release) GateChange(f *decide.Facts, d decide.Decision) (closes, opens bool) {
	return m.Gate.change(f, d, m.Baseline.answer == awaited)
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

// unusable reports whether Flux could not use these values either.
func unusable(r values.Result) bool { return r.Fault == values.Missing || r.Fault == values.Invalid }
