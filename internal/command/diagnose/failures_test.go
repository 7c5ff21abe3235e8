package diagnose

import (
	"strconv"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const owned = `metadata: {labels: {kustomize.toolkit.fluxcd.io/name: shop, kustomize.toolkit.fluxcd.io/namespace: flux-system}}`

func upgrading() []condition {
	const message = "Running 'upgrade' action with timeout of 5m0s"
	return []condition{is("Reconciling", "True", "Progressing", message), is("Ready", "Unknown", "Progressing", message)}
}

func TestItExplainsAReleaseThatHasFailed(t *testing.T) {
	stall := stalled("timed out")
	rolledBack := []condition{stall[0], is("Ready", "False", "RollbackSucceeded", "rolled back"), is("Remediated", "True", "RollbackSucceeded", "rolled back"), stall[2]}
	tell(t, map[string]story{
		"out of retries": {
			scene: scene{conditions: stall}, codes: "RetriesExhausted!", values: ValuesCurrent,
			says: list("for 10s after UpgradeFailed", upgradeFailure+"timed out", force, "new comment"),
		},
		"after a rollback": {scene: scene{conditions: rolledBack}, codes: "RetriesExhausted!", says: list("timed out"), never: list("FluxMessage:rolled back")},
		"after a rollback, with retries left": {
			scene: scene{conditions: rolledBack[1:], patches: list(failedOnce)}, codes: "NotReady", says: list("timed out"),
		},
		"after a failed test": {
			scene: scene{conditions: []condition{stall[0], is("Ready", "False", "TestFailed", "x"), is("Released", "True", "", ""), is("TestSuccess", "False", "TestFailed", "pod failed")}},
			codes: "RetriesExhausted!", says: list("pod failed"),
		},
		"with nothing to roll back to": {
			scene: scene{conditions: []condition{is("Stalled", "True", "MissingRollbackTarget", ""), stall[1]}}, codes: "RetriesExhausted!", says: list("could not roll back"),
		},
		"where a force could uninstall": {
			scene: scene{conditions: stall, patches: list(uninstalls)}, codes: "RetriesExhausted!", says: list("would uninstall the release"), never: list(force),
		},
		"with a force on its way": {
			scene: scene{conditions: stall, patches: list(requested(ago(0)), `metadata: {annotations: {reconcile.fluxcd.io/forceAt: "`+ago(0)+`"}}`)},
			codes: "RequestNotHandled RetriesExhausted",
		},
		"suspended": {scene: scene{conditions: stall, patches: list(suspended)}, codes: "RetriesExhausted", never: list(force)},
		"on a Flux without force": {
			scene: scene{patches: list(oldAPI), conditions: []condition{is("Ready", "False", "UpgradeFailed", "upgrade retries exhausted"), stall[2]}},
			codes: "RetriesExhausted!", says: list("timed out", "flux suspend helmrelease web -n apps"), never: list(force),
		},
		"in progress for ever": {
			scene: scene{conditions: []condition{stall[0], is("Ready", "Unknown", "Progressing", "reconciliation in progress"), stall[2]}},
			codes: "StalledInProgress! RetriesExhausted!", says: list("timed out", force),
		},
		"a failure that outlived its values": {
			scene: scene{conditions: stalled("hunter2")[1:]}, codes: "StaleStatus!", says: list("Before helm-controller 1.5", force),
		},
		"Ready with no history": {scene: scene{patches: list(`status: {history: null}`)}, codes: "StaleStatus!", says: list("older helm-controller")},
		"Ready a moment before its history": {
			scene: scene{patches: list(`status: {history: null}`), conditions: []condition{{Type: "Ready", Status: "True", LastTransitionTime: ago(0)}}}, codes: "StaleStatus",
		},
		"failing a little": {scene: scene{conditions: notReady("UpgradeFailed", "boom"), patches: list(failedOnce)}, codes: "NotReady", says: list("boom")},
		"failing again and again": {
			scene: scene{conditions: notReady("UpgradeFailed", "boom"), patches: list(`status: {failures: 5}`)}, codes: "NotReady!", says: list("failed 5 times"),
		},
		"failing for long": {scene: scene{conditions: []condition{old(is("Ready", "False", "ArtifactFailed", "no chart"))}}, codes: "NotReady!", says: list("for 60m")},
	})
}

func TestItTellsADriftLoopFromOneCorrection(t *testing.T) {
	const enabled, message = `spec: {driftDetection: {mode: enabled}}`, "correcting cluster drift"
	ready, drifted := is("Ready", "Unknown", "Progressing", message), is("Drifted", "True", "DriftDetected", "Deployment/apps/web changed")
	tell(t, map[string]story{
		"no drift": {scene: scene{patches: list(enabled)}},
		"a loop": {
			scene: scene{patches: list(enabled), conditions: []condition{is("Reconciling", "True", "ProgressingWithRetry", message), ready, drifted}},
			codes: "Drifting!", says: list("Deployment/apps/web changed", "driftDetection.ignore", "kubectl events -n apps --for helmrelease/web"),
		},
		"a loop on an older controller": {
			scene: scene{patches: list(enabled), conditions: []condition{old(is("Reconciling", "True", "ProgressingWithRetry", message)), old(ready)}}, codes: "Drifting!",
		},
		"a loop on the oldest, which stays Ready": {
			scene: scene{patches: list(enabled), conditions: []condition{is("Reconciling", "True", "ProgressingWithRetry", "succeeded"), is("Ready", "True", "", "succeeded")}},
			codes: "Drifting!",
		},
		"one correction": {
			scene: scene{patches: list(enabled), conditions: []condition{
				is("Reconciling", "True", "Progressing", "Running 'correct cluster drift' action with timeout of 5m0s"), old(is("Ready", "True", "", "")),
			}},
			codes: "Drifting",
		},
		"warnings only": {scene: scene{patches: list(`spec: {driftDetection: {mode: warn}}`), conditions: []condition{is("Ready", "True", "", ""), drifted}}, codes: "Drifting"},
	})
}

func TestItNoticesAControllerThatIsNotAnswering(t *testing.T) {
	const writes = `metadata: {managedFields: [{time: "2026-03-01T11:30:00Z"}, {time: "2026-03-01T11:59:59Z", subresource: status}]}`
	slow := upgrading()
	slow[0] = old(is("Reconciling", "True", "Progressing", "Running 'upgrade' action with timeout of 45m0s"))
	tell(t, map[string]story{
		"an answered request": {scene: scene{patches: list(requested("x"), `status: {lastHandledReconcileAt: x}`)}},
		"a fresh request":     {scene: scene{patches: list(requested(ago(5 * time.Second)))}, codes: "RequestNotHandled", says: list("for 5s")},
		"an old request on a shard": {
			scene: scene{patches: list(requested(ago(time.Hour)), `metadata: {labels: {sharding.fluxcd.io/key: b}}`)}, codes: "RequestNotHandled!", says: list("for 60m", "the shard b"),
		},
		"a token in seconds": {
			scene: scene{patches: list(requested(strconv.FormatInt(now.Unix()-600, 10)))}, codes: "RequestNotHandled!", says: list("for 10m"),
		},
		"a token that is no time": {scene: scene{patches: list(requested("please"), writes)}, codes: "RequestNotHandled!", says: list("for 30m")},
		"a token from the future": {scene: scene{patches: list(requested(ago(-time.Hour)), writes)}, codes: "RequestNotHandled!", says: list("for 30m")},
		"a release that it has never seen": {
			scene: scene{patches: list(neverTried), conditions: []condition{}}, codes: "RequestNotHandled!", values: ValuesPending, says: list("not seen generation 2", "Ready:Unknown"),
		},
		"a request behind a long upgrade": {scene: scene{patches: list(requested(ago(time.Hour))), conditions: slow}},
		"an upgrade that never ends":      {scene: scene{conditions: []condition{old(upgrading()[0]), upgrading()[1]}}, codes: "RequestNotHandled!", says: list("past its timeout")},
		"a back-off after a template error": {
			scene: scene{patches: list(failedOnce), conditions: []condition{old(upgrading()[0]), is("Ready", "False", "UpgradeFailed", "boom")}}, codes: "NotReady",
		},
	})
}

func TestItExplainsSuspensionAndDeletion(t *testing.T) {
	const later = `metadata: {generation: 3}`
	tell(t, map[string]story{
		"suspended and observed": {scene: scene{patches: list(suspended)}, says: list("Suspended:true")},
		"suspended and stale": {
			scene: scene{patches: list(suspended, later)}, codes: "SuspendedStale!", says: list("generation 3", "InProgress", "flux resume"), never: list("Git"),
		},
		"suspended in Git": {scene: scene{patches: list(suspended, later, owned)}, codes: "SuspendedStale!", says: list("flux-system/shop", "set in Git")},
		"deleted long ago": {
			scene: scene{patches: list(deleting), data: map[string]string{"cfg": gone}}, codes: "Deleting!",
			says: list("for 60m, held by finalizers.fluxcd.io", "flux uninstall", "being deleted."),
		},
		"deleted just now": {scene: scene{patches: list(deleting, `metadata: {deletionTimestamp: "`+ago(time.Second)+`"}`)}, codes: "Deleting"},
		"held by another":  {scene: scene{patches: list(deleting, `metadata: {finalizers: [example.com/backup]}`)}, codes: "Deleting!", says: list("example.com/backup", "Flux does not hold it")},
		"failing to uninstall": {
			scene: scene{patches: list(deleting), conditions: notReady("UninstallFailed", "hook failed")}, codes: "Deleting!", says: list("hook failed"),
		},
		"with its CRD": {
			scene: scene{patches: list(deleting), around: &around{crd: metav1.ObjectMeta{DeletionTimestamp: new(metav1.NewTime(now.Add(-3 * time.Hour))), Finalizers: list("customresourcecleanup.apiextensions.k8s.io")}}},
			codes: "CRDTerminating! Deleting!", says: list("for 3h, held by customresourcecleanup", "can cost data", "[flux uninstall --dry-run]"),
		},
	})
}
