package memory

import (
	"maps"
	"strconv"
	"strings"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// No digest covers an also-watch source. So the state annotation has what was last
// delivered of each, and marks a force for one until Helm has deployed an upgrade after it.

// observeLookups keeps one entry for each also-watch source. A new one starts
// from what its source holds now: opting in is no change.
func (s *Stored) observeLookups(rel *release.Release, view source.View) {
	if rel.Policy.Unreadable(release.AlsoWatchAnnotation) {
		return // keep the entries for when the annotation is mended
	}
	lookups := view.With(source.Lookup)
	if len(lookups) == 0 {
		s.state.Lookups, s.hashes = nil, nil
		s.forgetForce()
		return
	}
	macs, hashes := map[string]string{}, map[string]uint64{}
	for _, r := range lookups {
		entry := release.LookupEntry(r.Use)
		mac, hash, hashed := r.Last.HMAC, r.Last.Hash, true
		if s.lookupChanged(rel, r) {
			mac = s.state.Lookups[entry]
			hash, hashed = s.hashes[entry]
		}
		macs[entry] = mac
		if hashed {
			hashes[entry] = hash
		}
	}
	s.state.Lookups, s.hashes = macs, hashes
}

func (s *Stored) lookupChanged(rel *release.Release, r source.Reading) bool {
	entry := release.LookupEntry(r.Use)
	mac, known := s.state.Lookups[entry]
	hash, hashed := s.hashes[entry]
	onlyRecreated := hashed && hash == r.Last.Hash
	differs := known && mac != r.Last.HMAC
	return differs && !onlyRecreated && !rel.Wrote(r)
}

// changedLookups returns the also-watch entries that differ from what was last delivered.
func (s *Stored) changedLookups(rel *release.Release, view source.View) (changed source.View) {
	for _, r := range view {
		if r.Role == source.Lookup && s.lookupChanged(rel, r) {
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

// owesLookup reports whether a force for a lookup has gone, and Helm has deployed no upgrade since.
func (s *Stored) owesLookup() bool { return s.state.ForcedAfter != "" }

// hasForcedAgain reports whether that force has had its one repeat, with these values.
func (s *Stored) hasForcedAgain(rel *release.Release) bool {
	return s.owesLookup() && s.state.ForcedAgain == valuesMark(rel)
}

// lookupHasFailed reports whether the repeat has come to nothing too.
func (s *Stored) lookupHasFailed(rel *release.Release) bool {
	return s.hasForcedAgain(rel) && rel.AtRest()
}

// awaitsForce reports whether no Helm attempt at all has followed the first force.
func (s *Stored) awaitsForce(rel *release.Release) bool {
	return s.state.ForcedAfter == rel.AttemptMark() && !s.hasForcedAgain(rel)
}

// followLookupForce moves the mark on while the force has not been attempted, and clears it once an upgrade is deployed.
func (s *Stored) followLookupForce(rel *release.Release, awaitsAttempt bool) {
	if awaitsAttempt {
		s.state.ForcedAfter = rel.AttemptMark()
	}
	if !s.owesLookup() {
		return
	}
	answered := !rel.Outstanding() || !awaitsAttempt && rel.Failed()
	if answered && s.state.ForcedWith == "" {
		s.state.ForcedWith = valuesMark(rel)
	}
	latest := rel.Status.Latest
	if awaitsAttempt {
		s.state.Undeployed = !latest.Deployed
		return
	}
	s.state.Undeployed = s.state.Undeployed || !latest.Deployed
	newRevision := s.state.Undeployed || !strings.HasPrefix(s.state.ForcedAfter, strconv.Itoa(latest.Number)+"/")
	if newRevision && rel.AtRest() && hasRendered(rel) {
		s.forgetForce()
	}
}

func (s *Stored) forgetForce() {
	s.state.ForcedAfter, s.state.ForcedWith, s.state.ForcedAgain, s.state.Undeployed = "", "", "", false
}

// hasRendered reports whether the release's newest revision is deployed, and has rendered the chart, as a rollback does not.
func hasRendered(rel *release.Release) bool { return rel.Deployed() && !rel.Status.Helm.IsRollback }

// valuesMark stands for the values that Flux last attempted.
func valuesMark(rel *release.Release) string { return rel.Keyed(rel.Status.AttemptedDigest) }
