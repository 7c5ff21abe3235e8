package memory

import (
	"maps"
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
	state release.State
	// hashes tells a source that was recreated, which changes its HMAC, from one that was edited.
	hashes map[string]uint64

	annotation string // as last seen
	err        error  // of parsing that; the annotation is then left alone
	synced     string // the encoding last read or written
	wrote      bool
	restored   bool // synced has been written a second time, after being stripped
}

// Err returns why the annotation cannot be read.
func (s *Stored) Err() error { return s.err }

// observe reports whether the state was taken from the release.
func (s *Stored) observe(rel *release.Release) (adopted bool) {
	if rel.State != s.annotation {
		var state release.State
		state, s.err = release.ParseState(rel.State)
		s.annotation = rel.State
		if adopted = s.err == nil && rel.State != "" && !s.wrote; adopted {
			s.state, s.synced, s.hashes = state, state.Encode(), nil
		}
	}
	if rel.Status.Ready.True() {
		s.state.Retry = release.Retry{}
	}
	return adopted
}

// awaitsForce reports whether the state holds a force for a lookup that no Helm attempt has followed.
func (s *Stored) awaitsForce(rel *release.Release) bool {
	return s.state.ForcedAfter != "" && s.state.ForcedAfter == rel.AttemptMark()
}

// setAwaitsForce stores that. Nothing else could tell the next process that the change is undelivered.
func (s *Stored) setAwaitsForce(rel *release.Release, awaits bool) {
	if awaits {
		s.state.ForcedAfter = rel.AttemptMark()
	} else if s.awaitsForce(rel) {
		s.state.ForcedAfter = ""
	}
}

// observeLookups keeps one entry for each also-watch source. A new one starts
// from what its source holds now: opting in is no change.
func (s *Stored) observeLookups(rel *release.Release, view source.View) {
	if rel.Policy.Unreadable(release.AlsoWatchAnnotation) {
		return // keep the entries for when the annotation is mended
	}
	lookups := view.With(source.Lookup)
	if len(lookups) == 0 {
		s.state.Lookups, s.state.ForcedAfter, s.hashes = nil, "", nil
		return
	}
	macs, hashes := map[string]string{}, map[string]uint64{}
	for _, r := range lookups {
		entry := release.LookupEntry(r.Use)
		mac, hash, hashed := r.Last.HMAC, r.Last.Hash, true
		if s.lookupChanged(r) {
			mac = s.state.Lookups[entry]
			hash, hashed = s.hashes[entry]
		}
		if macs[entry] = mac; hashed {
			hashes[entry] = hash
		}
	}
	s.state.Lookups, s.hashes = macs, hashes
}

func (s *Stored) lookupChanged(r source.Reading) bool {
	entry := release.LookupEntry(r.Use)
	mac, known := s.state.Lookups[entry]
	hash, hashed := s.hashes[entry]
	return known && mac != r.Last.HMAC && (!hashed || hash != r.Last.Hash)
}

// changedLookups returns the also-watch entries that differ from what was last delivered.
func (s *Stored) changedLookups(view source.View) (changed source.View) {
	for _, r := range view {
		if r.Role == source.Lookup && s.lookupChanged(r) {
			changed = append(changed, r)
		}
	}
	return changed
}

// acceptLookups takes the view's also-watch entries as delivered.
func (s *Stored) acceptLookups(view source.View) {
	lookups := view.With(source.Lookup)
	if len(lookups) == 0 {
		return
	}
	s.state.Lookups, s.hashes = maps.Clone(s.state.Lookups), maps.Clone(s.hashes)
	for _, r := range lookups {
		entry := release.LookupEntry(r.Use)
		s.state.Lookups[entry], s.hashes[entry] = r.Last.HMAC, r.Last.Hash
	}
}

// WithTrigger returns the state that goes into the same patch as a trigger.
func (s Stored) WithTrigger(f *decide.Facts, d decide.Decision, now time.Time) Stored {
	if f.Values.Fault != values.Invalid { // with invalid values, nothing is rendered
		s.acceptLookups(f.Sources)
	}
	switch row := d.Row(); {
	case row.Delivers == decide.Lookup && d.Action == decide.Force:
		s.state.ForcedAfter = f.Release.AttemptMark()
	case row.Repeats.Per == decide.PerForce:
		s.state.ForcedAfter = ""
	case row.Repeats.Per == decide.PerStall:
		s.state.Retry = release.Retry{Scope: f.Release.RetryScope(), Count: f.Sent[decide.PerStall] + 1, Last: now.UTC()}
	}
	return s
}

// NeedsWrite reports whether the annotation is worth a patch of its own.
func (s *Stored) NeedsWrite(rel *release.Release) bool {
	encoded := s.state.Encode()
	return s.err == nil && encoded != rel.State && (encoded != s.synced || rel.State == "" && !s.restored)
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

// Written takes over the snapshot from a patch that has landed.
func (s *Stored) Written(snapshot Stored) {
	snapshot.annotation, snapshot.err = s.annotation, s.err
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
