package memory

import (
	"testing"

	"github.com/values-watcher/values-watcher/internal/flux/release"
)

func TestARollbackIsNoAnswerToAForce(t *testing.T) {
	status := func(reason string, revision int, failures, upgradeFailures int64) *release.Status {
		return &release.Status{Ready: release.Condition{Reason: reason}, Latest: release.Revision{Number: revision}, Failures: failures, UpgradeFailures: upgradeFailures}
	}
	for name, c := range map[string]struct {
		after   *release.Status
		attempt bool
	}{
		"an upgrade":                         {status("UpgradeSucceeded", 4, 1, 1), true},
		"a rollback":                         {status("RollbackSucceeded", 4, 1, 1), false},
		"a rollback that fails":              {status("RollbackFailed", 4, 2, 1), false},
		"an upgrade, unseen, and a rollback": {status("RollbackSucceeded", 5, 1, 1), true},
		"an upgrade that is uninstalled":     {status("UninstallSucceeded", 4, 2, 2), true},
	} {
		if got := attemptBetween(status("UpgradeFailed", 3, 1, 1), c.after); got != c.attempt {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
