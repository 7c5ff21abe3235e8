package release

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// The conditions are as helm-controller 1.6.2 writes them.
const (
	ready         = `{type: Ready, status: "True", reason: UpgradeSucceeded}`
	inProgress    = `{type: Ready, status: Unknown, reason: Progressing}`
	prerequisites = `{type: Reconciling, status: "True", reason: Progressing, message: Fulfilling prerequisites}`
	withRetry     = `{type: Reconciling, status: "True", reason: ProgressingWithRetry, message: Helm rollback succeeded}`
	retryInterval = `{type: Reconciling, status: "True", reason: ProgressingWithRetry, message: retrying after 10m0s}`
	outOfRetries  = `{type: Stalled, status: "True", reason: RetriesExceeded}`
	notReleased   = `{type: Released, status: "False", reason: UpgradeFailed}`

	failedOnce = "failures: 1, upgradeFailures: 1, history: [{version: 2, status: failed}]"
)

func running(action string) string {
	return `{type: Reconciling, status: "True", reason: Progressing, message: "Running '` + action + `' action with timeout of 1m30s"}`
}

func notReady(reason string) string { return `{type: Ready, status: "False", reason: ` + reason + `}` }

func withStatus(t *testing.T, spec, status string, conditions ...string) *Release {
	t.Helper()
	return decode(t, fmt.Sprintf(`{apiVersion: helm.toolkit.fluxcd.io/v2, metadata: {generation: 1}, spec: {%s},
  status: {lastAttemptedGeneration: 1, lastAttemptedRevision: 1.0.0, lastAttemptedReleaseAction: upgrade, conditions: [%s], %s}}`,
		spec, strings.Join(conditions, ", "), status))
}

func TestEachStatusHasOnePhase(t *testing.T) {
	retries := func(n int) string { return fmt.Sprintf("upgrade: {remediation: {retries: %d}}", n) }
	for name, c := range map[string]struct {
		rel *Release
		// want is the phase, then the phase once a request is outstanding, then which of Failed and Failing hold.
		want string
	}{
		"healthy":                    {withStatus(t, "", "", ready), "idle queued"},
		"starting a reconcile":       {withStatus(t, "", "", ready, prerequisites), "preparing preparing"},
		"upgrading":                  {withStatus(t, "", "", inProgress, running("upgrade")), "running running"},
		"upgraded a moment ago":      {withStatus(t, "", "", ready, running("upgrade")), "preparing preparing"},
		"testing":                    {withStatus(t, "", "", inProgress, running("test")), "running running"},
		"correcting drift":           {withStatus(t, "", "", ready, running("correct cluster drift")), "running running"},
		"about to remediate":         {withStatus(t, retries(1), failedOnce, notReady("UpgradeFailed"), notReleased, running("upgrade")), "preparing preparing failed failing"},
		"rolling back":               {withStatus(t, retries(1), failedOnce, notReady("UpgradeFailed"), notReleased, running("rollback")), "running running failed failing"},
		"with retries left":          {withStatus(t, retries(2), failedOnce, notReady("RollbackSucceeded"), withRetry), "retrying queued failed failing"},
		"with retries for ever":      {withStatus(t, retries(-1), failedOnce, notReady("RollbackSucceeded"), withRetry), "backing-off queued failed failing"},
		"under RetryOnFailure":       {withStatus(t, "", failedOnce, notReady("UpgradeFailed"), retryInterval), "backing-off queued failed failing"},
		"trying again":               {withStatus(t, "", failedOnce, inProgress, notReleased, running("upgrade")), "running running failed failing"},
		"trying new values":          {withStatus(t, "", "", inProgress, notReleased, running("upgrade")), "running running"},
		"an error in the template":   {withStatus(t, retries(2), "failures: 3", notReady("UpgradeFailed"), running("upgrade")), "backing-off queued failed failing"},
		"a missing source":           {withStatus(t, "", "", notReady("ValuesError"), prerequisites), "obstructed queued failing"},
		"a dependency":               {withStatus(t, "", "", notReady("DependencyNotReady"), prerequisites), "awaiting-dependency queued"},
		"a chart that is not built":  {withStatus(t, "", "", notReady("SourceNotReady"), prerequisites), "awaiting-chart queued"},
		"out of retries":             {withStatus(t, "", failedOnce, notReady("UpgradeFailed"), outOfRetries), "exhausted queued failed"},
		"the same, and in progress":  {withStatus(t, "", failedOnce, inProgress, outOfRetries), "exhausted queued failed"},
		"a reference that is denied": {withStatus(t, "", "", notReady("AccessDenied"), `{type: Stalled, status: "True", reason: AccessDenied}`), "stalled queued failed"},
	} {
		got := c.rel.Phase().String()
		c.rel.Tokens.Requested = "now"
		got += " " + c.rel.Phase().String() + map[bool]string{true: " failed"}[c.rel.Failed()] + map[bool]string{true: " failing"}[c.rel.Failing()]
		if got != c.want {
			t.Errorf("%s: %q, want %q", name, got, c.want)
		}
	}
}

func TestAnActionMayTakeItsOwnTimeout(t *testing.T) {
	const spec = "timeout: 6s, upgrade: {timeout: 2m}, rollback: {timeout: 3m}"
	terse := func(action string) string { return strings.Replace(running(action), " with timeout of 1m30s", "", 1) }
	for condition, want := range map[string]time.Duration{
		running("upgrade"): 90 * time.Second, // the spec may have changed since it began
		terse("upgrade"):   2 * time.Minute,
		terse("rollback"):  3 * time.Minute,
		terse("test"):      6 * time.Second,
		prerequisites:      6 * time.Second,
	} {
		if got := withStatus(t, spec, "", condition).ActionTimeout; got != want {
			t.Errorf("%s: %s, want %s", condition, got, want)
		}
	}
}

func TestAFailedUpgradeUninstallsOnlyWhereItIsRemediated(t *testing.T) {
	for upgrade, want := range map[string]bool{
		"{remediation: {strategy: uninstall}}":                                               false,
		"{remediation: {strategy: uninstall, remediateLastFailure: false}}":                  false,
		"{remediation: {strategy: uninstall, remediateLastFailure: true}}":                   true,
		"{remediation: {strategy: uninstall, retries: 1, remediateLastFailure: false}}":      true,
		"{remediation: {strategy: uninstall, retries: -1}}":                                  true,
		"{remediation: {strategy: uninstall, retries: 1}, strategy: {name: RetryOnFailure}}": false,
		"{remediation: {retries: 1}}":                                                        false,
	} {
		if got := withStatus(t, "upgrade: "+upgrade, "").UninstallsOnFailure(); got != want {
			t.Errorf("%s: %t", upgrade, got)
		}
	}
}
