package engine

import (
	"maps"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/release"
	"github.com/values-watcher/values-watcher/internal/source"
)

// maxRetryDelay ends the doubling before it can overflow.
const maxRetryDelay = 30 * 24 * time.Hour

// storedState keeps the state annotation. Once this process has written it,
// memory is the authority, so a tool that strips or pins it starts no loop.
// Its maps are replaced and never changed, so a copy is a snapshot.
type storedState struct {
	state release.State
	// hashes tells a source that was recreated, which changes its seal, from one that was edited.
	hashes map[string]uint64

	annotation string // as last seen
	err        error  // of parsing that; the annotation is then left alone
	synced     string // the encoding last read or written
	wrote      bool
	restored   bool // synced has been written a second time, after being stripped
}

// observe reports whether the state was taken from the release.
func (s *storedState) observe(rel *release.Release) (adopted bool) {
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

// changedLookups returns the also-watch entries that differ from what was last
// delivered. A new entry starts from what it holds now: opting in is no change.
func (s *storedState) changedLookups(rel *release.Release, view source.View) (changed source.View) {
	if rel.Policy.Unreadable(release.AlsoWatchAnnotation) {
		return nil // keep the seals for when the annotation is mended
	}
	lookups := view.With(source.Lookup)
	if len(lookups) == 0 {
		s.state.Lookups, s.state.ForcedAfter, s.hashes = nil, "", nil
		return nil
	}
	seals, hashes := map[string]string{}, map[string]uint64{}
	for _, r := range lookups {
		entry := release.LookupEntry(r.Use)
		seal, known := s.state.Lookups[entry]
		hash, hashed := s.hashes[entry]
		if known && seal != r.Last.Seal && (!hashed || hash != r.Last.Hash) {
			changed = append(changed, r)
		} else {
			seal, hash, hashed = r.Last.Seal, r.Last.Hash, true
		}
		if seals[entry] = seal; hashed {
			hashes[entry] = hash
		}
	}
	s.state.Lookups, s.hashes = seals, hashes
	return changed
}

// acceptLookups takes the view's also-watch entries as delivered.
func (s *storedState) acceptLookups(view source.View) {
	lookups := view.With(source.Lookup)
	if len(lookups) == 0 {
		return
	}
	s.state.Lookups, s.hashes = maps.Clone(s.state.Lookups), maps.Clone(s.hashes)
	for _, r := range lookups {
		entry := release.LookupEntry(r.Use)
		s.state.Lookups[entry], s.hashes[entry] = r.Last.Seal, r.Last.Hash
	}
}

// noteTrigger makes the state that goes into the same patch as the look's trigger.
func (s *storedState) noteTrigger(l *look) {
	d := l.decision
	if d.Rule != decide.RuleInvalid { // that rule comes before the lookups
		s.acceptLookups(l.view)
	}
	switch {
	case d.Rule == decide.RuleLookup && d.Action == decide.Force:
		s.state.ForcedAfter = l.rel.AttemptMark()
	case d.Rule == decide.RuleSwallowed:
		s.state.ForcedAfter = ""
	case d.Rule == decide.RuleRetry:
		s.state.Retry = release.Retry{Scope: l.rel.RetryScope(), Count: l.facts.Retried + 1, Last: l.now.UTC()}
	}
}

func (s *storedState) needsWrite(rel *release.Release) bool {
	encoded := s.state.Encode()
	return s.err == nil && encoded != rel.State && (encoded != s.synced || rel.State == "" && !s.restored)
}

// addTo adds the annotation to a patch, and makes s what holds once that has landed.
func (s *storedState) addTo(changes release.Annotations, rel *release.Release) {
	encoded := s.state.Encode()
	if s.err != nil || encoded == rel.State {
		return
	}
	changes[release.StateAnnotation] = &encoded
	if encoded == "" {
		changes[release.StateAnnotation] = nil
	}
	s.restored, s.synced, s.wrote = encoded == s.synced, encoded, true
}

// written takes over the snapshot from a patch that has landed.
func (s *storedState) written(snapshot storedState) {
	snapshot.annotation, snapshot.err = s.annotation, s.err
	*s = snapshot
}

// nextRetry returns when an exhausted release is due its next retry. The jitter
// follows from the release, so a restart cannot draw an earlier time.
func (t *tracker) nextRetry(retried int, interval time.Duration) time.Time {
	from := t.exhaustedAt
	if retried > 0 {
		from = t.stored.state.Retry.Last
		if since := earliest(t.rel.Status.Stalled.Since, t.exhaustedAt); since.After(from) && !t.rel.Status.Stalled.Since.IsZero() {
			from = since
		}
	}
	delay := interval
	for n := 0; n < retried && delay < maxRetryDelay; n++ {
		delay *= 2
	}
	percent := xxhash.Sum64String(string(t.rel.UID)) % 11
	return from.Add(delay + delay/100*time.Duration(percent))
}
