package memory

import (
	"cmp"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// maxRetryDelay ends the doubling before it can overflow.
const maxRetryDelay = 30 * 24 * time.Hour

// Stored keeps the state annotation. Once this process has written it, memory is
// the authority, so a tool that strips or pins it starts no loop. Its maps are
// replaced and never changed, so a copy is a snapshot.
type Stored struct {
	state release.StoredState
	// hashes tells a source that was recreated, which changes its HMAC, from one that was edited.
	hashes map[string]uint64

	annotation string // as last seen
	err        error  // of parsing that; the annotation is then left alone
	synced     string // the encoding last read or written
	wrote      bool
	// mayHaveWritten means that a patch of the annotation has had no reply.
	mayHaveWritten bool
	restored       bool // synced has been written a second time, after being stripped
	// bypasses counts the attempts without a pass. One can come while a patch is on its way.
	bypasses int
}

// Err returns why the annotation cannot be read.
func (s *Stored) Err() error { return s.err }

// observe reports whether the state was taken from the release.
func (s *Stored) observe(rel *release.Release) (adopted bool) {
	if rel.State != s.annotation {
		var state release.StoredState
		state, s.err = release.ParseState(rel.State)
		s.annotation = rel.State
		if s.mayHaveWritten { // it is our own, and memory may have moved on since
			s.synced, s.wrote, s.mayHaveWritten = rel.State, true, false
		}
		adopted = s.err == nil && rel.State != "" && !s.wrote
		if adopted {
			s.state, s.synced, s.hashes = state, state.Encode(), nil
		}
	}
	if rel.Status.Ready.True() {
		s.state.Retry = release.Retry{}
	}
	return adopted
}

// observeMissing returns when the grace for a deleted source began, or zero. That of an optional one is stored, since
// a restart must neither end it nor begin it anew. One that went while no watcher ran has its grace from the start.
func (s *Stored) observeMissing(f *decide.Facts, o Observation) time.Time {
	since := &s.state.MissingSince
	if !slices.ContainsFunc(o.Sources, isMissing) {
		*since = time.Time{}
	}
	gone := Latest(o.Sources.LastGone(), *since)
	watcherStarts := f.First && !o.Once
	if gone.IsZero() && watcherStarts && mayHaveLostSource(f) {
		gone = o.Now
	}
	if f.Values.Fault != values.Missing && o.Now.Before(gone.Add(o.Settings.MissingGrace)) {
		*since = gone.UTC()
	}
	return gone
}

func mayHaveLostSource(f *decide.Facts) bool {
	suspects := f.ChangedKeys
	if f.Comparison() == values.Different {
		suspects = slices.Concat(suspects, f.Sources.With(source.Values))
	}
	return slices.ContainsFunc(suspects, isMissing)
}

func isMissing(r source.Reading) bool { return r.Last.Presence == source.ObjectMissing }

// upToDate takes a decision that the release needs nothing.
func (s *Stored) upToDate(f *decide.Facts) {
	rel := f.Release
	s.state.MissingSince = time.Time{}
	if !f.KeepsSomethingBetter() {
		s.acceptLookups(f.Sources) // if they differ, the force was refused and reported
	}
	repeatDeclined := rel.AtRest() && rel.Ready() && !s.hasForcedAgain(rel)
	if repeatDeclined {
		s.forgetForce()
	}
}

// Notes is what the state annotation tells the commands, and the next process, of a trigger that waits.
type Notes struct {
	Wait     release.NotedWait
	Approval string
	Brings   []string
}

// Snapshot returns the state that is to be stored now: with a trigger, if one goes.
func (m *Memory) Snapshot(f *decide.Facts, d decide.Decision, goes bool, notes Notes, settings *decide.Settings, now time.Time) Stored {
	s := *m.Stored()
	s.state.Incident = m.Warnings().incident && settings.Forwards
	s.state.Gated = f.Release.Gated
	s.state.Bypassed = s.state.Bypassed && f.Release.Gated && !goes
	if d.Action != decide.Wait {
		sameTime := notes.Wait
		sameTime.Until = s.state.Wait.Until
		if sameTime != s.state.Wait || s.state.Approval != notes.Approval { // its time alone is no reason for a write
			s.state.Wait = notes.Wait
		}
		s.state.Approval, s.state.Brings = notes.Approval, notes.Brings
	}
	staging := m.Staging
	switch {
	case staging == nil:
		s.state.History, s.state.Changes, s.state.Crash, s.state.SoakWait = "", "", release.Crash{}, release.SoakWait{}
	case staging.opened:
		h := staging.history
		if goes {
			h = afterTrigger(h, f, d, now)
		}
		s.state.History, s.state.Changes, s.state.Crash, s.state.SoakWait = staging.seal(f.Release.Key, h), "", h.Crash, h.Trial.Wait
	}
	if goes {
		s.addTrigger(f, d, now)
	}
	return s
}

func (s *Stored) addTrigger(f *decide.Facts, d decide.Decision, now time.Time) {
	s.state.MissingSince = time.Time{}
	if f.Values.Fault != values.Invalid && !f.KeepsSomethingBetter() { // or else nothing is rendered
		s.acceptLookups(f.Sources)
	}
	row := d.Row()
	switch {
	case row.Delivers == decide.Lookup && d.Action == decide.Force:
		s.state.ForcedAfter, s.state.ForcedAgain, s.state.Undeployed = f.Release.AttemptMark(), "", !f.Release.Status.Latest.Deployed
		s.state.ForcedWith = ""
	case row.Repeats.Per == decide.PerForce && s.owesLookup():
		with := valuesMark(f.Release)
		if cmp.Or(s.state.ForcedWith, with) == with {
			s.state.ForcedAgain = with
		}
		s.state.ForcedWith = ""
	case row.Repeats.Per == decide.PerStall:
		s.state.Retry = release.Retry{Scope: f.Release.RetryScope(), Count: f.Sent[decide.PerStall] + 1, Last: now.UTC()}
	}
}

// NoteBypass takes the news that Flux has made an attempt without a pass.
func (s *Stored) NoteBypass() { s.state.Bypassed, s.bypasses = true, s.bypasses+1 }

// AwaitsMigration reports whether the annotation has what an earlier version stored. That may be sealed with a key that anybody has.
func (s *Stored) AwaitsMigration() bool { return s.state.Changes != "" }

// Bypassed reports whether Flux has made an attempt without a pass, since our last trigger.
func (s *Stored) Bypassed() bool { return s.state.Bypassed }

// Notes returns what the annotation says of a trigger that waits.
func (s *Stored) Notes() Notes { return Notes{s.state.Wait, s.state.Approval, s.state.Brings} }

// Crash returns what was wrong with the pods in their soak, if the release still has that revision. Otherwise it is "".
func (s *Stored) Crash(rel *release.Release) string {
	if s.state.Crash.Revision != rel.Status.Latest.Number {
		return ""
	}
	return s.state.Crash.Cause
}

// SoakWait returns why the release's soak has not begun, or cannot end, and what would change that. Its Cause is "" if nothing holds the soak up.
func (s *Stored) SoakWait(rel *release.Release) release.SoakWait {
	if rel.Suspended { // the annotation is not kept up to date meanwhile
		return release.SoakWait{}
	}
	return s.state.SoakWait
}

// NeedsWrite reports whether the annotation is worth a patch of its own.
func (s *Stored) NeedsWrite(rel *release.Release) bool {
	encoded := s.state.Encode()
	strippedOnce := rel.State == "" && !s.restored
	isNews := encoded != s.synced || strippedOnce
	return s.err == nil && encoded != rel.State && isNews
}

// AddTo adds the annotation to a patch, and returns the snapshot to hand to Written once that has landed.
func (s Stored) AddTo(changes release.Annotations, rel *release.Release) Stored {
	encoded := s.state.Encode()
	if s.err != nil || encoded == rel.State {
		return s
	}
	changes[release.StateAnnotation] = &encoded
	if encoded == "" {
		changes[release.StateAnnotation] = nil
	}
	s.restored, s.synced, s.wrote = encoded == s.synced, encoded, true
	return s
}

// ShownBy reports whether the release has this snapshot's annotation.
func (s *Stored) ShownBy(rel *release.Release) bool { return s.synced == rel.State }

// MayHaveWritten takes a patch that may have landed, though it has returned an error.
func (s *Stored) MayHaveWritten(changes release.Annotations) {
	s.mayHaveWritten = s.mayHaveWritten || changes[release.StateAnnotation] != nil
}

// Written takes over the snapshot from a patch that has landed.
func (s *Stored) Written(snapshot Stored) {
	if s.bypasses != snapshot.bypasses {
		snapshot.state.Bypassed, snapshot.bypasses = true, s.bypasses
	}
	snapshot.annotation, snapshot.err, snapshot.mayHaveWritten = s.annotation, s.err, false
	*s = snapshot
}

// nextRetry returns when an exhausted release is due its next retry. The jitter
// follows from the release, so a restart cannot draw an earlier time.
func (s *Stored) nextRetry(rel *release.Release, exhaustedAt time.Time, retried int, interval time.Duration) time.Time {
	from := exhaustedAt
	if retried > 0 {
		from = s.state.Retry.Last
		if stalled := rel.Status.Stalled.Since; !stalled.IsZero() {
			from = Latest(from, Earliest(stalled, exhaustedAt))
		}
	}
	delay := interval
	for n := 0; n < retried && delay < maxRetryDelay; n++ {
		delay *= 2
	}
	percent := xxhash.Sum64String(string(rel.UID)) % 11
	return from.Add(delay + delay/100*time.Duration(percent))
}
