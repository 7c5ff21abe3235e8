package standin_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/test/harness"
	"github.com/values-watcher/values-watcher/test/standin"
)

func status(w *harness.World) standin.Status {
	w.T.Helper()
	encoded, err := w.Cluster.Clientset.RESTClient().Get().AbsPath("/apis", release.Group, w.Version).
		Namespace(w.Namespace).Resource(release.Resource).Name("web").DoRaw(w.T.Context())
	w.Must(err)
	var hr standin.HelmRelease
	w.Must(json.Unmarshal(encoded, &hr))
	return hr.Status
}

// awaitRecord waits for "the history; the reasons of Ready, Released, Remediated and TestSuccess; the failures".
func awaitRecord(w *harness.World, want string) standin.Status {
	w.T.Helper()
	w.Await(func() error {
		s, obj := status(w), w.Object("web")
		var history, reasons []string
		for _, h := range s.History {
			history = append(history, fmt.Sprintf("v%d %s", h.Version, h.Status))
		}
		for _, conditionType := range []string{"Ready", "Released", "Remediated", "TestSuccess"} {
			if c := obj.Condition(conditionType); c.Type != "" {
				reasons = append(reasons, c.Reason)
			}
		}
		got := fmt.Sprintf("%s; %s; %d", strings.Join(history, ", "), strings.Join(reasons, " "), s.Failures)
		return harness.Unless(got == want && obj.Release().AtRest(), "got %q, want %q", got, want)
	})
	return status(w)
}

func upgradeTo(w *harness.World, values string) {
	w.Values("values", values)
	w.Reconcile("web")
}

func recent(t *testing.T, w *harness.World) *harness.World {
	if !w.Flux.Recent {
		t.Skip(w.Flux.Name, "is too old")
	}
	return w
}

func TestHistoryIsCutBehindTheTargetOfARollback(t *testing.T) {
	w := create(t, bad)
	awaitRecord(w, "v1 failed; InstallFailed InstallFailed; 1")
	upgradeTo(w, "a: 1")
	awaitRecord(w, "v2 deployed, v1 superseded; UpgradeSucceeded UpgradeSucceeded; 0")
	upgradeTo(w, bad)
	s := awaitRecord(w, "v3 failed, v2 deployed, v1 superseded; UpgradeFailed UpgradeFailed; 1")
	if s.History[0].ConfigDigest != s.LastAttemptedConfigDigest || s.History[1].ConfigDigest == s.LastAttemptedConfigDigest {
		t.Errorf("the digests are wrong: %+v", s)
	}
	upgradeTo(w, "a: 2")
	awaitRecord(w, "v4 deployed, v3 failed, v2 superseded; UpgradeSucceeded UpgradeSucceeded; 0")
	upgradeTo(w, "rollout: 3")
	s = awaitRecord(w, "v5 deployed, v4 superseded; UpgradeSucceeded UpgradeSucceeded; 0")
	if latest := s.History[0]; time.Since(latest.LastDeployed.Time) < 3*time.Second || !latest.FirstDeployed.Equal(&s.History[1].FirstDeployed) {
		t.Errorf("lastDeployed is not when the action began, or firstDeployed has moved: %+v", s.History)
	}
}

func TestRollbackBringsBackTheEarlierObjects(t *testing.T) {
	w := create(t, "a: 1", "spec: {upgrade: {timeout: 1s, remediation: {remediateLastFailure: true}}}")
	w.AwaitReady("web")
	upgradeTo(w, "rollout: never")
	s := awaitRecord(w, "v3 deployed, v2 failed, v1 superseded; RollbackSucceeded UpgradeFailed RollbackSucceeded; 1")
	if got := w.Rendered("web", "values"); got != `{"a":1}` || s.History[0].ConfigDigest != s.History[2].ConfigDigest {
		t.Errorf("it runs %s, with the history %+v", got, s.History)
	}
}

func TestForceThatFailsAndIsRolledBackEndsReady(t *testing.T) {
	w := recent(t, create(t, "rollout: 3", "spec: {upgrade: {timeout: 1s, remediation: {retries: 3}}}"))
	w.AwaitReady("web")
	w.Must(w.Cluster.Clientset.RESTClient().Delete().AbsPath("/apis/apps/v1/namespaces", w.Namespace, "deployments").Do(t.Context()).Error())
	w.Reconcile("web", release.ForceAt)
	awaitRecord(w, "v3 deployed, v2 failed, v1 superseded; UpgradeSucceeded UpgradeSucceeded; 1")
}

func TestPostRendererThatFailsEndsReadyAndObserved(t *testing.T) {
	w := recent(t, create(t, "a: 1"))
	w.AwaitReady("web")
	w.Patch("web", `spec: {postRenderers: [{kustomize: {patches: [{target: {kind: ConfigMap}, patch: '[{"op":"remove","path":"/missing"}]'}]}}]}`)
	s := awaitRecord(w, "v1 deployed; UpgradeSucceeded UpgradeSucceeded; 1")
	if want := "sha256:a731ddc9dab8678a2ec307a56d76720fb24af23b3cc828287254cbc362c9e834"; s.ObservedPostRenderersDigest != want {
		t.Errorf("got %s, want %s", s.ObservedPostRenderersDigest, want)
	}
}

func TestFailedTestIsRemediatedUnlessItIsIgnored(t *testing.T) {
	for ignore, want := range map[string]string{
		"true":  "v2 deployed, v1 superseded; UpgradeSucceeded UpgradeSucceeded TestFailed; 1",
		"false": "v3 deployed, v2 superseded, v1 superseded; RollbackSucceeded UpgradeSucceeded RollbackSucceeded TestFailed; 1",
	} {
		t.Run(ignore, func(t *testing.T) {
			w := create(t, "a: 1", "spec: {test: {enable: true, ignoreFailures: "+ignore+"}, upgrade: {remediation: {remediateLastFailure: true}}}")
			w.AwaitReady("web")
			upgradeTo(w, "failTest: true")
			awaitRecord(w, want)
		})
	}
}

func TestDriftCorrectionMovesTheTimeOfReadyAndMakesNoRevision(t *testing.T) {
	w := create(t, "a: 1", "spec: {driftDetection: {mode: enabled}}")
	w.AwaitReady("web")
	before := w.Object("web").Condition("Ready").LastTransitionTime
	w.Await(func() error {
		return harness.Unless(time.Since(release.ParseTime(before)) > time.Second, "it is the same second")
	})
	w.DeleteSource("ConfigMap/web-out")
	w.Reconcile("web")
	w.AwaitDeployed("web", "a: 1")
	awaitRecord(w, "v1 deployed; InstallSucceeded InstallSucceeded; 0")
	if w.Object("web").Condition("Ready").LastTransitionTime == before {
		t.Error("Ready has kept its time")
	}
}

func TestValuesShowAsAttemptedThoughHelmsStorageCannotBeRead(t *testing.T) {
	w := create(t, "a: 1")
	w.AwaitReady("web")
	w.Values("values", "a: 2")
	w.Patch("web", "spec: {serviceAccountName: nobody}")
	w.AwaitRelease("web", "in StateError", func(r *release.Release) bool {
		s := status(w)
		return r.Status.Ready.FalseBecause("StateError") && s.LastAttemptedConfigDigest != s.History[0].ConfigDigest
	})
	w.Patch("web", "spec: {serviceAccountName: null}")
	w.AwaitDeployed("web", "a: 2")
}
