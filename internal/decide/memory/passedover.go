package memory

import (
	"github.com/values-watcher/values-watcher/internal/decide/change"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// passedOver spares the other members a halt when a release's change is replaced between our trigger and Flux's read.
//
// Flux records the digest of each attempt before it runs Helm. So if the watch shows it go from the digest before a
// change straight to that of values without the change, it has never tried that. A list shows nothing of the kind.
type passedOver struct {
	// leaves had not been attempted when Flux took up the values with this digest, which is a values.TagOf.
	leaves change.Set
	digest uint64
}

// observeAttempt takes the next version of the release.
func (s *Staging) observeAttempt(old, rel *release.Release) {
	if s != nil && change.LastAttempt(old) != change.LastAttempt(rel) {
		s.passedOver = passedOver{s.record.GivenAfter(old), values.TagOf(rel.Status.AttemptedDigest)}
		s.record.NoteAttempt(rel)
	}
}

// NoteGap takes the news that versions of the release may have been missed.
func (s *Staging) NoteGap() {
	if s != nil {
		s.passedOver = passedOver{}
	}
}

// forgetPassedOver takes the leaves of the values that Flux has attempted, and their digest.
func (s *Staging) forgetPassedOver(attempted change.Set, digest uint64) {
	if s.passedOver.digest == digest {
		_, replaced := s.passedOver.leaves.Split(attempted.Shows)
		s.record.Untry(replaced)
	}
	s.passedOver = passedOver{}
}
