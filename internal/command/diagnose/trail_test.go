package diagnose

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/values-watcher/values-watcher/internal/flux/release"
)

const fromGit = `metadata: {labels: {kustomize.toolkit.fluxcd.io/name: apps, kustomize.toolkit.fluxcd.io/namespace: flux}}`

// with is a release from Git, among objects that are given as "KIND NAME" and YAML in turn.
func with(objects ...string) scene {
	t := &trail{objects: map[string]string{"GitRepository fleet": "status: {" + readyAgo("True", "Done", "", time.Hour) + "}"}}
	for i := 0; i+1 < len(objects); i += 2 {
		t.objects[objects[i]] = objects[i+1]
	}
	return scene{patches: list(fromGit), trail: t}
}

// writtenAgo is the metadata of a source whose key a was written then.
func writtenAgo(d time.Duration, more string) string {
	return fmt.Sprintf(`{%s managedFields: [{time: %q, fieldsV1: {"f:data": {"f:a": {}}}}, {time: %q, fieldsV1: {"f:metadata": {}}}]}`, more, ago(d), ago(0))
}

// kustomization has variables, and these fields in its spec and its status.
func kustomization(spec, status string) string {
	return `{spec: {interval: 10m, sourceRef: {kind: GitRepository, name: fleet}, postBuild: {substituteFrom: [{kind: ConfigMap, name: vars}]}, ` + spec + `}, status: {` + status + `}}`
}

func readyAgo(status, reason, message string, d time.Duration) string {
	return fmt.Sprintf(`conditions: [{type: Ready, status: %q, reason: %s, message: %q, lastTransitionTime: %q}]`, status, reason, message, ago(d))
}

// ran is the status after a run that ended a minute ago.
func ran(took string) string {
	return readyAgo("True", "Done", "", time.Minute) + fmt.Sprintf(`, history: [{lastReconciled: %q, lastReconciledDuration: %s}]`, ago(time.Minute), took)
}

func variables(k, written string) scene {
	return with("Kustomization apps", k, "ConfigMap vars", written)
}

func TestItFindsAVariableThatAKustomizationHasYetToRead(t *testing.T) {
	const stale = "VariablesNotApplied"
	checking := `conditions: [{type: Ready, status: Unknown, lastTransitionTime: "` + ago(10*time.Second) + `"}, {type: Reconciling, message: Running health checks}]`
	failed := readyAgo("Unknown", "Progressing", "", 0) + `, history: [{lastReconciled: "` + ago(0) + `", lastReconciledStatus: ReconciliationFailed}]`
	tell(t, map[string]story{
		"written before the run": {scene: variables(kustomization("", ran("1s")), writtenAgo(time.Hour, ""))},
		"written after it": {
			scene: variables(kustomization("", ran("1s")), writtenAgo(time.Second, "")), codes: stale,
			says: list("ConfigMap/vars", "flux reconcile kustomization apps -n flux", "(10m)", "reconcile.fluxcd.io/watch=Enabled"),
		},
		"written during its health checks": {scene: variables(kustomization("", ran("40s")), writtenAgo(70*time.Second, "")), codes: stale},
		"in the same second, and earlier":  {scene: variables(kustomization("", ran("100ms")), writtenAgo(time.Minute, `resourceVersion: "99",`))},
		"in the same second, and later":    {scene: variables(kustomization("", ran("100ms")), writtenAgo(time.Minute, `resourceVersion: "101",`)), codes: stale},
		"written by the run itself": {
			scene: variables(kustomization("", ran("100ms")), strings.Replace(writtenAgo(time.Minute, `resourceVersion: "99", `+strings.TrimSuffix(strings.TrimPrefix(fromGit, "metadata: {"), "}")+","),
				"{time", "{manager: kustomize-controller, time", 1)),
			codes: stale,
		},
		"read by a run that still checks": {scene: variables(kustomization("", checking), writtenAgo(30*time.Second, ""))},
		"read by a run that failed":       {scene: variables(kustomization("", failed), writtenAgo(30*time.Second, "")), codes: "CommitsBlocked! " + stale},
		"on a Flux with no history":       {scene: variables(kustomization("", readyAgo("True", "Done", "", time.Minute)), writtenAgo(time.Hour, ""))},
		"suspended": {
			scene: variables(kustomization("suspend: true", ran("1s")), writtenAgo(0, "")), codes: stale + "! CommitsBlocked", says: list("flux resume kustomization apps"),
		},
		"those of its parent": {
			scene: with("Kustomization apps", `metadata: {labels: {kustomize.toolkit.fluxcd.io/name: root, kustomize.toolkit.fluxcd.io/namespace: flux}}`,
				"Kustomization root", kustomization("", ran("1s")), "ConfigMap vars", writtenAgo(0, "")),
			codes: stale, says: list("flux/root"),
		},
		"not for this user": {scene: variables(kustomization("", ran("1s")), forbidden), says: list("has read the variables in ConfigMap/vars: you may not read it")},
	})
}

func TestItSaysWhyNoCommitArrives(t *testing.T) {
	failing := func(spec, reason, message string, d time.Duration) scene {
		return with("Kustomization apps", kustomization(spec, readyAgo("False", reason, message, d)))
	}
	tell(t, map[string]story{
		"a failed build": {
			scene: failing("", "BuildFailed", "no such file hunter2", 0), codes: "CommitsBlocked!", says: list("flux/apps, which applies the release, is not Ready: BuildFailed", "no such file [redacted]"),
		},
		"one that decrypts":     {scene: failing("decryption: {provider: sops}", "BuildFailed", "s3cr3t", 0), codes: "CommitsBlocked!", says: list("withheld"), never: list("s3cr3t")},
		"about a Secret":        {scene: failing("", "ReconciliationFailed", "Secret/x: s3cr3t", 0), codes: "CommitsBlocked!", never: list("s3cr3t")},
		"only its health check": {scene: failing("", "HealthCheckFailed", "", time.Hour)},
		"a moment's wait":       {scene: failing("", "DependencyNotReady", "", time.Second)},
		"a long wait":           {scene: failing("", "DependencyNotReady", "infra is not ready", time.Hour), codes: "CommitsBlocked!", says: list("infra is not ready")},
		"a repository that fails": {
			scene: with("Kustomization apps", kustomization("", ran("1s")), "GitRepository fleet", "status: {"+readyAgo("False", "GitOperationFailed", "", time.Hour)+"}"),
			codes: "CommitsBlocked!", says: list("GitOperationFailed", "flux get sources git fleet -n flux"),
		},
	})
}

func stored(revisions ...RevisionMetadata) scene {
	return scene{patches: list(`status: {storageNamespace: apps}`), trail: &trail{revisions: revisions}}
}

func TestItComparesHelmsStorageWithFluxsHistory(t *testing.T) {
	rolledBack := RevisionMetadata{Number: 3, Status: statusDeployed, RolledBackTo: 1}
	afterFailure := func(revisions ...RevisionMetadata) scene {
		s := stored(revisions...)
		s.patches, s.conditions = append(s.patches, failedOnce), stalled("x")
		s.conditions[0].Reason = release.ReasonMissingRollbackTarget
		return s
	}
	atWork := stored(rolledBack)
	atWork.conditions = upgrading()
	tell(t, map[string]story{
		"as Flux left it":     {scene: stored(RevisionMetadata{Number: 1, Status: statusDeployed})},
		"rolled back":         {scene: stored(rolledBack), codes: "ChangedByHand", says: list("rolled back to revision 1", "Flux will undo it", "flux suspend helmrelease web")},
		"uninstalled":         {scene: stored(), codes: "ChangedByHand", says: list("does not have revision 1")},
		"while Flux upgrades": {scene: atWork},
		"rolled back after a failure": {
			scene: afterFailure(RevisionMetadata{Number: 2, Status: "failed"}, rolledBack), codes: "RetriesExhausted! ChangedByHand", never: list("half applied"),
		},
		"adopted": {
			scene: afterFailure(RevisionMetadata{Number: 1, Status: statusDeployed}, RevisionMetadata{Number: 2, Status: "failed"}), codes: "RetriesExhausted!",
			says: list("Helm has one, revision 1", "helm rollback web 1 -n apps --force-conflicts"),
		},
		"never good": {scene: afterFailure(RevisionMetadata{Number: 2, Status: "failed"}), codes: "RetriesExhausted!", never: list("Helm has", "helm rollback")},
	})
}

func TestItNamesUpgradeCRDsInPlaceOfAForce(t *testing.T) {
	const (
		field = `failed to create typed patch object (apps/w; example.com/v1, Kind=Widget): .spec.size: field not declared in schema`
		codes = "RetriesExhausted!"
	)
	blamed := func(cause string) story {
		return story{scene: scene{conditions: stalled(cause)}, codes: codes, says: list("upgrade.crds: CreateReplace"), never: list("--force")}
	}
	tell(t, map[string]story{
		"a new field":      blamed(field),
		"a new version":    blamed(`no matches for kind "Widget" in version "example.com/v2"`),
		"a new value":      blamed(`Widget.example.com "w" is invalid: spec.mode: Unsupported value: "b"`),
		"a built-in kind":  {scene: scene{conditions: stalled(`no matches for kind "Ingress" in version "networking.k8s.io/v1beta1"`)}, codes: codes, never: list("crds")},
		"replaced any way": {scene: scene{conditions: stalled(field), patches: list(`spec: {upgrade: {crds: CreateReplace}}`)}, codes: codes, never: list("crds")},
	})
}

func TestReadyAndAnAttemptedDigestAreNoProof(t *testing.T) {
	undone := scene{patches: list(`status: {failures: 1, upgradeFailures: 1, history: [{version: 3, status: deployed, action: rollback}, {version: 2, status: failed}]}`)}
	tell(t, map[string]story{
		"a post-renderer that was rolled back": {scene: undone, codes: "UpgradeUndone!", says: list("revision 3", "kubectl events", force)},
		"a service account without its rights": {
			scene: scene{conditions: notReady("StateError", "secrets is forbidden")}, codes: "NotReady", values: ValuesPending, says: list("no revision with them"),
		},
	})
	if got := undone.decisive(t); got.State != Wrong {
		t.Errorf("wait says %+v", got)
	}
}
