package diagnose

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/values"
	"github.com/values-watcher/values-watcher/internal/flux/workload"
)

// trail is the Trail of a scene.
type trail struct {
	around
	// objects holds the YAML of each object by "KIND NAME".
	objects   map[string]string
	revisions []Revision
	workloads []workload.Workload
	refusal   error
}

func objectOf[T any](t *trail, kind, name string) (*T, error) {
	manifest, exists := t.objects[kind+" "+name]
	if !exists || manifest == forbidden {
		return nil, map[bool]error{true: errForbidden, false: t.refusal}[exists]
	}
	obj := new(T)
	return obj, yaml.Unmarshal([]byte(manifest), obj)
}

func (t *trail) Kustomization(key release.Key) (*Kustomization, error) {
	k, err := objectOf[Kustomization](t, gitops.KindKustomization, key.Name)
	if k != nil {
		k.Metadata.Namespace, k.Metadata.Name, k.Metadata.ResourceVersion = key.Namespace, key.Name, "100"
	}
	return k, err
}

func (t *trail) FluxSource(ref gitops.Ref) (*FluxSource, error) {
	return objectOf[FluxSource](t, ref.Kind, ref.Key.Name)
}

func (t *trail) Metadata(id source.ID) (*metav1.ObjectMeta, error) {
	return objectOf[metav1.ObjectMeta](t, id.Kind, id.Name)
}

func (t *trail) Revisions(*release.Object) ([]Revision, error) { return t.revisions, t.refusal }

func (t *trail) Workloads(*release.Object) (workload.Snapshot, error) {
	return workload.Snapshot{Workloads: t.workloads}, t.refusal
}

func (*trail) Substituted(*release.Object, source.View) values.Substitutions {
	return values.Substitutions{values.Inline: {Texts: []source.Content{source.NewContent("hunter2")}}}
}

const fromGit = `metadata: {labels: {kustomize.toolkit.fluxcd.io/name: apps, kustomize.toolkit.fluxcd.io/namespace: flux}}`

// with is a release from Git, among objects that are given as "KIND NAME" and YAML in turn.
func with(objects ...string) scene {
	t := &trail{objects: map[string]string{}}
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
		"read by a run that failed":       {scene: variables(kustomization("", failed), writtenAgo(30*time.Second, "")), codes: stale},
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

func stored(revisions ...Revision) scene {
	return scene{patches: list(`status: {storageNamespace: apps}`), trail: &trail{revisions: revisions}}
}

func TestItComparesHelmsStorageWithFluxsHistory(t *testing.T) {
	rolledBack := Revision{Number: 3, Status: statusDeployed, RolledBackTo: 1}
	afterFailure := func(revisions ...Revision) scene {
		s := stored(revisions...)
		s.patches, s.conditions = append(s.patches, failedOnce), stalled("x")
		s.conditions[0].Reason = release.ReasonMissingRollbackTarget
		return s
	}
	atWork := stored(rolledBack)
	atWork.conditions = upgrading()
	tell(t, map[string]story{
		"as Flux left it":     {scene: stored(Revision{Number: 1, Status: statusDeployed})},
		"rolled back":         {scene: stored(rolledBack), codes: "ChangedByHand", says: list("rolled back to revision 1", "Flux will undo it", "flux suspend helmrelease web")},
		"uninstalled":         {scene: stored(), codes: "ChangedByHand", says: list("does not have revision 1")},
		"while Flux upgrades": {scene: atWork},
		"rolled back after a failure": {
			scene: afterFailure(Revision{Number: 2, Status: "failed"}, rolledBack), codes: "RetriesExhausted! ChangedByHand", never: list("half applied"),
		},
		"adopted": {
			scene: afterFailure(Revision{Number: 1, Status: statusDeployed}, Revision{Number: 2, Status: "failed"}), codes: "RetriesExhausted!",
			says: list("Helm has one, revision 1", "helm rollback web 1 -n apps --force-conflicts"),
		},
		"never good": {scene: afterFailure(Revision{Number: 2, Status: "failed"}), codes: "RetriesExhausted!", never: list("Helm has", "helm rollback")},
	})
}

func running(c workload.Container, objects ...string) scene {
	s := with(objects...)
	c.Name, c.Started = "app", now.Add(-time.Hour)
	s.trail.workloads = []workload.Workload{{Kind: "Deployment", Namespace: "shop", Name: "web", Pods: []workload.Pod{{Name: "web-1", Ready: true, Containers: []workload.Container{c}}}}}
	return s
}

func TestItLooksAtThePodsOfAReleaseThatIsReady(t *testing.T) {
	reads := func(key string) workload.Container {
		return workload.Container{Inputs: []workload.Input{{ID: source.ID{Kind: source.Secret, Name: "db"}, Key: key}}}
	}
	tell(t, map[string]story{
		"crashing": {
			scene: running(workload.Container{Waiting: workload.CrashLoop}), codes: "WorkloadUnhealthy!", says: list("CrashLoopBackOff", "kubectl logs web-1 -n shop --container=app --previous"),
		},
		"a Secret that was written since": {
			scene: running(reads("a"), "Secret db", writtenAgo(time.Minute, "")), codes: "PodsOutdated", says: list("Secret/db", "kubectl rollout restart deployment web -n shop"),
		},
		"one that was only annotated since": {scene: running(reads(source.AllKeys), "Secret db", writtenAgo(2*time.Hour, ""))},
		"another writer's key":              {scene: running(reads("b"), "Secret db", writtenAgo(time.Minute, ""))},
		"a chart's own":                     {scene: running(reads("a"), "Secret db", strings.Replace(writtenAgo(time.Minute, ""), "{time", "{manager: helm-controller, time", 1))},
		"not for this user":                 {scene: scene{trail: &trail{refusal: errForbidden}}, says: list("their pods: you may not", "Helm's storage agrees with Flux: you may not")},
	})
}

func TestItSaysWhyAChartIsNotBuilt(t *testing.T) {
	artifact := func(d time.Duration) string { return `status: {artifact: {lastUpdateTime: "` + ago(d) + `"}}` }
	chart := func(spec string, fetched time.Duration) scene {
		return with("HelmChart apps-web", `{spec: {sourceRef: {kind: GitRepository, name: fleet}, `+spec+`}, `+artifact(time.Hour)+`}`, "GitRepository fleet", artifact(fetched))
	}
	sharded := func(status string) scene {
		return with("HelmChart apps-web", `{spec: {sourceRef: {kind: HelmRepository, name: charts}}, status: {`+readyAgo(status, "X", "", 0)+`}}`,
			"HelmRepository charts", `metadata: {labels: {sharding.fluxcd.io/key: one}}`)
	}
	waiting := sharded("False")
	waiting.conditions = notReady("SourceNotReady", "x")
	tell(t, map[string]story{
		"with no chart yet":    {scene: waiting, codes: "ChartUnavailable!"},
		"a commit since":       {scene: chart("valuesFiles: [prod.yaml]", 0), codes: "ValuesFilesStale", says: list("prod.yaml", "reconcileStrategy: Revision", "belongs in Git")},
		"no commit since":      {scene: chart("valuesFiles: [prod.yaml]", 2*time.Hour)},
		"built at each commit": {scene: chart("valuesFiles: [prod.yaml], reconcileStrategy: Revision", 0)},
		"no valuesFiles":       {scene: chart("", 0)},
		"in another shard":     {scene: sharded("False"), codes: "ChartUnavailable!", says: list("is in no shard, and the HelmRepository apps/charts is in the shard one", `key":"one"`)},
		"built all the same":   {scene: sharded("True")},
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

func TestWaitConsultsTheTrailBeforeItsVerdict(t *testing.T) {
	mended := variables(kustomization("", ran("1s")), writtenAgo(0, ""))
	mended.conditions = stalled("x")
	for name, tc := range map[string]struct {
		scene
		state ArrivalState
		says  string
	}{
		"a variable on its way":       {variables(kustomization("", ran("1s")), writtenAgo(0, "")), Waiting, "ConfigMap/vars"},
		"one that may mend a failure": {mended, Waiting, "ConfigMap/vars"},
		"one that cannot arrive":      {variables(kustomization("suspend: true", ran("1s")), writtenAgo(0, "")), Failed, "suspended"},
		"a rollback by hand":          {stored(Revision{Number: 2, Status: statusDeployed, RolledBackTo: 1}), Failed, "rolled back"},
		"suspended with its values":   {scene{patches: list(suspended, `{metadata: {generation: 3}, status: {observedGeneration: 3}}`), trail: &trail{}}, Delivered, "Ready"},
		"suspended, and edited since": {scene{patches: list(suspended, `{metadata: {generation: 4}, status: {observedGeneration: 4}}`), trail: &trail{}}, Failed, "suspended"},
		"a read that failed":          {scene{trail: &trail{refusal: errors.New("timeout")}}, Waiting, "timeout"},
		"a read that is forbidden":    {scene{trail: &trail{refusal: errForbidden}}, Delivered, "not checked (explain says why): whether Helm's storage"},
		"pods that crash":             {running(workload.Container{Waiting: workload.CrashLoop}), Delivered, "but Deployment/web"},
	} {
		if got := Arrive(tc.stage(t)); got.State != tc.state || !strings.Contains(got.Message, tc.says) || got.Recheck != (tc.state == Waiting) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestReadyAndAnAttemptedDigestAreNoProof(t *testing.T) {
	undone := scene{patches: list(`status: {failures: 1, upgradeFailures: 1, history: [{version: 3, status: deployed, action: rollback}, {version: 2, status: failed}]}`)}
	tell(t, map[string]story{
		"a post-renderer that was rolled back": {scene: undone, codes: "UpgradeUndone!", says: list("revision 3", "kubectl events", force)},
		"a service account without its rights": {
			scene: scene{conditions: notReady("StateError", "secrets is forbidden")}, codes: "NotReady", values: ValuesPending, says: list("no revision with them"),
		},
	})
	if got := Arrive(undone.stage(t)); got.State != Failed {
		t.Errorf("wait says %+v", got)
	}
}
