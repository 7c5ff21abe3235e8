package memory

import (
	"time"

	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// settleTime is how long a status must stand before we act on it alone.
// helm-controller writes a status in two patches, and starts work before it says so.
const settleTime = 500 * time.Millisecond

// Timeline remembers, by this process's clock, when a release's status changed.
// The times in the status are whole seconds, and by another machine's clock.
type Timeline struct {
	// changedAt is when the status, the spec or a request last changed, or the release was first seen.
	changedAt, settledAt time.Time
	progressAt           time.Time
	// exhaustedAt is when the release ran out of retries.
	exhaustedAt time.Time
}

func (t *Timeline) observe(old, rel *release.Release, now time.Time) {
	if old == nil {
		t.changedAt, old = now, rel
		// The status is all there is to go by, or each restart would put off the first retry. Its times are cut to the second.
		if stalled := rel.Status.Stalled.Since; !stalled.IsZero() {
			t.exhaustedAt = Earliest(Latest(stalled, rel.Status.Ready.Since).Add(time.Second), now)
		}
	}
	if rel.Status != old.Status || rel.Tokens != old.Tokens || rel.Generation != old.Generation {
		t.changedAt, t.settledAt = now, now.Add(settleTime)
	}
	if rel.Status != old.Status || rel.Generation != old.Generation {
		t.progressAt = now
	}
	if !rel.OutOfRetries() {
		t.exhaustedAt = time.Time{}
	} else if t.exhaustedAt.IsZero() || !sameAttempt(old, rel) {
		t.exhaustedAt = now
	}
}

// SettledAt returns when the last change can be trusted to be complete.
func (t *Timeline) SettledAt() time.Time { return t.settledAt }

// ProgressAt returns when Flux last wrote a status, or was given a new spec, as by a resume.
func (t *Timeline) ProgressAt() time.Time { return t.progressAt }

// sameAttempt can be false for two Stalled statuses in a row if a watch had a gap between them.
func sameAttempt(a, b *release.Release) bool {
	return a.Generation == b.Generation && a.Status.AttemptedChart == b.Status.AttemptedChart &&
		a.Status.AttemptedDigest == b.Status.AttemptedDigest
}
