package memory

import (
	"testing"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide/change"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

func TestRevisionThatNobodyAskedForIsNoNewTryEvenAfterAFailure(t *testing.T) {
	for force, wantHalt := range map[string]bool{"": true, "now": false} {
		rel := &release.Release{}
		s := &Staging{history: change.History{Trial: change.Trial{Leaves: change.Set{1}, Since: time.Now(), Revision: 2, Asked: rel.AskMark()}}}
		s.history.Trial.Fail()

		rel.Status.Latest.Number, rel.Tokens.Force = 4, force
		s.followRevision(rel)

		if s.crashed() != wantHalt {
			t.Errorf("with the force %q, the soak has failed: %t", force, s.crashed())
		}
	}
}
