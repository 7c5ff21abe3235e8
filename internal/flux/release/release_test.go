package release

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/values-watcher/values-watcher/internal/flux/source"
)

func decode(t *testing.T, manifest string) *Release {
	t.Helper()
	encoded, err := yaml.YAMLToJSON([]byte(manifest))
	if err != nil {
		t.Fatal(err)
	}
	var o HelmRelease
	if err := json.Unmarshal(encoded, &o); err != nil {
		t.Fatal(err)
	}
	return o.Release()
}

// everyVersion is what all the API versions have. More of the status may follow it.
const everyVersion = `
kind: HelmRelease
metadata:
  name: web
  namespace: apps
  uid: uid-1
  resourceVersion: "41"
  generation: 3
  deletionTimestamp: "2026-03-01T13:00:00Z"
  labels: {valueswatcher.dev/watch: enabled}
  annotations:
    valueswatcher.dev/trigger: force
    valueswatcher.dev/state: '{"version":1}'
    reconcile.fluxcd.io/requestedAt: r2
    reconcile.fluxcd.io/forceAt: f2
    reconcile.fluxcd.io/resetAt: x2
spec:
  chart: {spec: {chart: web, sourceRef: {kind: HelmRepository, name: charts}}}
  suspend: true
  timeout: 1m30s
  dependsOn: [{name: db}, {name: ingress, namespace: infra}]
  upgrade: {remediation: {retries: 2, strategy: uninstall}}
  values: {id: 9007199254740993}
  valuesFrom: [{kind: Secret, name: db, valuesKey: password, targetPath: db.password, optional: true}]
status:
  observedGeneration: 2
  lastAttemptedRevision: 1.2.3
  lastHandledReconcileAt: r1
  failures: 6
  installFailures: 1
  upgradeFailures: 5
  conditions:
  - {type: Released, status: "False", reason: UpgradeFailed, message: hunter2}
  - {type: Ready, status: "False", reason: RollbackSucceeded, message: hunter2, lastTransitionTime: "2026-03-01T13:00:00+01:00"}
`

const sinceV2beta2 = `  - {type: Stalled, status: "True", reason: RetriesExceeded}
  - {type: Reconciling, status: "True", reason: Progressing, lastTransitionTime: soon}
  lastAttemptedGeneration: 3
  lastAttemptedConfigDigest: sha256:abc
  lastHandledForceAt: f1
  lastHandledResetAt: x1
  history: [{version: 5, status: deployed}, {version: 4, status: failed}]
`

func TestAReleaseIsReadInEveryAPIVersion(t *testing.T) {
	want := &Release{
		Key: Key{Namespace: "apps", Name: "web"}, UID: "uid-1", ResourceVersion: "41", Generation: 3, Deleting: true,
		Policy: Policy{Watch: new(true), Trigger: TriggerForce}, Tokens: Tokens{"r2", "f2", "x2"}, State: `{"version":1}`,
		Suspended: true, Timeout: 90 * time.Second, ActionTimeout: 90 * time.Second,
		Install: FailurePolicy{Uninstall: true}, Upgrade: FailurePolicy{Retries: 2, Uninstall: true},
		TargetNamespace: "apps", Chart: ChartObject{Kind: KindHelmChart, Key: Key{Namespace: "apps", Name: "apps-web"}, Template: 479849140},
		Rendering: Rendering{ // the hashes are a part of the state format
			Chart: 1729649519, Further: "1550622142 chart.spec.sourceRef.kind\n1734802618 chart.spec.sourceRef.name\n2046878005 upgrade.remediation.strategy\n",
		},
		Inline:     []byte(`{"id":9007199254740993}`),
		ValuesFrom: []meta.ValuesReference{{Kind: "Secret", Name: "db", ValuesKey: "password", TargetPath: "db.password", Optional: true}},
		DependsOn:  []Key{{Namespace: "apps", Name: "db"}, {Namespace: "infra", Name: "ingress"}},
		Status: Status{
			ObservedGeneration: 2, AttemptedChart: "1.2.3", ChartRevision: "1.2.3", Handled: Tokens{Requested: "r1"},
			Failures: 6, InstallFailures: 1, UpgradeFailures: 5, LastActionFailed: true,
			Ready: Condition{"False", "RollbackSucceeded", time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)},
		},
	}
	check := func(version, moreStatus string, canForce bool) {
		t.Helper()
		want.Version = version
		got := decode(t, "apiVersion: helm.toolkit.fluxcd.io/"+version+everyVersion+moreStatus)
		if diff := cmp.Diff(want, got, cmp.AllowUnexported(Release{})); diff != "" || got.CanForce() != canForce {
			t.Errorf("%s: can force %t (-want +got):\n%s", version, got.CanForce(), diff)
		}
		if strings.Contains(fmt.Sprintf("%+v", got), "hunter2") {
			t.Errorf("%s: a condition's message, which may quote a Secret, was kept", version)
		}
	}
	check("v2beta1", "  lastReleaseRevision: 5\n  lastAttemptedValuesChecksum: 0a4d55a8\n", false)

	s := &want.Status
	s.AttemptedGeneration, s.AttemptedDigest, s.Handled, s.Latest = 3, "sha256:abc", Tokens{"r1", "f1", "x1"}, Revision{5, true}
	s.Stalled, s.Reconciling = Condition{Status: "True", Reason: "RetriesExceeded"}, Condition{Status: "True", Reason: "Progressing"}
	check("v2beta2", sinceV2beta2, true)

	s.AttemptedChart, s.ChartRevision = "1.2.3sha256:0c1", "sha256:0c1"
	check("v2", sinceV2beta2+"  lastAttemptedRevisionDigest: sha256:0c1\n", true)
}

func TestAnOddTimeoutDoesNotFailTheRelease(t *testing.T) {
	for timeout, want := range map[string]time.Duration{
		"null": 5 * time.Minute, "0s": 5 * time.Minute, "99999999999h": 5 * time.Minute, "2000000h": MaxDuration,
	} {
		if got := decode(t, "spec: {timeout: "+timeout+"}").Timeout; got != want {
			t.Errorf("timeout %s is %v, want %v", timeout, got, want)
		}
	}
}

func TestAReleaseUsesItsValuesThenItsKubeConfigThenItsLookups(t *testing.T) {
	const manifest = `
metadata: {namespace: apps, annotations: {valueswatcher.dev/also-watch: Secret/tls}}
spec:
  valuesFrom: [{kind: ConfigMap, name: web}, {kind: Secret, name: db, valuesKey: password}, {kind: ConfigMap, name: web}]
  kubeConfig: `
	web, db := use("ConfigMap", "web", "values.yaml", source.Values), use("Secret", "db", "password", source.Values)
	remote := func(kind, key string) source.Use { return use(kind, "remote", key, source.KubeConfig) }
	for kubeConfig, uses := range map[string][]source.Use{
		"null":                                 nil,
		"{secretRef: {name: remote, key: kc}}": {remote("Secret", "kc")},
		"{secretRef: {name: remote}}":          {remote("Secret", "value"), remote("Secret", "value.yaml")},
		"{configMapRef: {name: remote}}":       {remote("ConfigMap", source.AllKeys)},
	} {
		want := append(append([]source.Use{web, db, web}, uses...), use("Secret", "tls", source.AllKeys, source.Lookup))
		if diff := cmp.Diff(want, decode(t, manifest+kubeConfig).Uses(), cmp.AllowUnexported(Release{})); diff != "" {
			t.Errorf("kubeConfig %s (-want +got):\n%s", kubeConfig, diff)
		}
	}
}

func TestAPatchedReleaseIsACopy(t *testing.T) {
	before := Release{ResourceVersion: "1", Tokens: Tokens{"a", "a", "a"}, State: "kept"}
	shared := before
	got := shared.With(Annotations{RequestedAt: new("b"), ForceAt: new("c"), StateAnnotation: nil}, "2")
	if diff := cmp.Diff(&Release{ResourceVersion: "2", Tokens: Tokens{"b", "c", "a"}}, got, cmp.AllowUnexported(Release{})); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if !cmp.Equal(before, shared, cmp.AllowUnexported(Release{})) {
		t.Errorf("the shared release became %+v", shared)
	}
}
