package explain_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/test/flux"
	"github.com/values-watcher/values-watcher/test/harness"
)

func TestAHealthyReleaseShowsItsSourcesAndThenItsPendingEdit(t *testing.T) {
	u := newUser(t)
	u.Values("cfg", "replicas: 1")
	u.Release("web", harness.From("ConfigMap/cfg", "Secret/extra?"))
	u.AwaitReady("web")
	u.settle("web")
	u.has(squeeze(u.explain("web")), "Values: current", "ConfigMap/cfg values.yaml values found editor ", "s ago",
		"Secret/extra values.yaml values missing (optional)", "right: commit, variables, makers, sources, turn, dependencies, release",
		"is not stuck, as far as could be checked.", "unseen: chart, storage, pods", // the stand-in has none of those
		"The watcher triggers when they change")

	u.Values("cfg", "replicas: 2")
	u.has(u.explain("web", "ValuesNotApplied"), "next interval (1h)", "It requests a reconcile")
}

func TestAStalledReleaseIsExplainedUntilTheWatcherDoesWhatWasForetold(t *testing.T) {
	u := newUser(t)
	u.stall("web")
	u.has(u.explain("web", "RetriesExhausted!"), "Helm install failed", "[redacted]", "flux reconcile helmrelease web -n "+u.Namespace+" --force\n")

	u.Source("Secret/web", "values.yaml", "fixed: true")
	u.has(u.explain("web", "ValuesNotApplied!"), "never will", "flux reconcile helmrelease web -n "+u.Namespace+"\n", "is stuck.", "It requests a reconcile")

	watcher := u.Watch()
	u.AwaitDeployed("web", "fixed: true")
	watcher.AwaitMetric(1, "triggers_total", "action=request", "reason=missed")
	u.explain("web")
}

func TestAMissingKeyGetsANearMatch(t *testing.T) {
	u := newUser(t)
	u.Source("ConfigMap/typo", "values.yml", "a: 1", "other", "")
	u.Source("ConfigMap/binary")
	u.PatchSource("ConfigMap/binary", "binaryData: {values.yaml: YTogMQ==}")
	u.Release("web", harness.From("ConfigMap/typo", "ConfigMap/binary", "Secret/absent"))
	u.AwaitReason("web", release.ReasonValuesError)
	u.has(u.explain("web", "SourceMissing!", "SourceMissing!", "SourceMissing!"),
		"ConfigMap/typo key values.yaml is missing: did you mean values.yml?", "under binaryData", "the Secret does not exist")
}

func TestAReleaseThatSaysInProgressForEverIsCalledStalled(t *testing.T) {
	u := newUser(t)
	u.stall("web")
	u.DeleteSource("Secret/web")
	u.Reconcile("web")
	u.AwaitReason("web", release.ReasonValuesError)
	u.Source("Secret/web", "values.yaml", "name: "+password)
	u.Reconcile("web")
	u.AwaitStalled("web")
	u.has(u.explain("web", "StalledInProgress!", "RetriesExhausted!"), "Helm install failed")
}

func TestAWaitIsFollowedToItsRootAcrossNamespaces(t *testing.T) {
	u := newUser(t)
	other := user{u.Neighbour(), u.config}
	other.stall("db")
	waits := map[string]string{"web": "api", "api": "db, namespace: " + other.Namespace, "hen": "egg", "egg": "hen", "lost": "../Nothing"}
	for name, dependency := range waits {
		u.Release(name, "spec: {dependsOn: [{name: "+dependency+"}]}")
	}
	for name := range waits {
		u.AwaitReason(name, release.ReasonDependencyNotReady)
	}
	u.has(u.explain("web", "DependencyNotReady!"), other.Namespace+"/db, which is Stalled", "values-watcher explain db -n "+other.Namespace)
	u.has(u.explain("hen", "DependencyNotReady!"), fmt.Sprintf("cycle: %[1]s/hen -> %[1]s/egg -> %[1]s/hen", u.Namespace))
	u.has(u.explain("lost", "DependencyNotReady!"), "does not exist")
	u.has(u.viewer().explain("web", "DependencyNotReady"), "the dependency "+other.Namespace+"/db: you may not read it")
}

func TestRevertedValuesLeaveAStaleFailureOnOlderControllersOnly(t *testing.T) {
	u := newUser(t)
	u.Source("Secret/web", "values.yaml", "a: 1")
	u.Release("web", harness.From("Secret/web"))
	u.AwaitReady("web")
	u.Source("Secret/web", "values.yaml", "breakTemplate: true")
	u.Reconcile("web")
	u.AwaitReason("web", release.ReasonUpgradeFailed)
	u.Source("Secret/web", "values.yaml", "a: 1")
	u.Reconcile("web")
	if u.AwaitRelease("web", "idle", func(r *release.Release) bool { return r.AtRest() && r.Status.Failures == 0 }).Ready() {
		u.explain("web")
	} else {
		u.has(u.explain("web", "StaleStatus!"), "--force")
	}
}

func TestACorrectionOfDriftThatNeverHoldsIsCalledDrifting(t *testing.T) {
	u := newUser(t)
	if u.Flux.Process == nil {
		t.Skip("the stand-in does not correct drift; set HELM_CONTROLLER")
	}
	u.Release("web", "spec: {driftDetection: {mode: enabled}}")
	u.AwaitReady("web")
	u.Apply(fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE]}]
  validations: [{expression: request.dryRun}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}
`, u.Namespace))
	u.Await(func() error {
		probe := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: u.Namespace, GenerateName: "probe-"}}
		return harness.Unless(u.Cluster.Client.Create(t.Context(), probe) != nil, "the policy is not in force")
	})
	u.DeleteSource("ConfigMap/web-out")
	u.Reconcile("web")
	u.has(u.explain("web", "Drifting!"), "keeps the release reconciling")
}

func TestAReleaseThatHasNotOptedInIsCoveredAndItsSettingsAreChecked(t *testing.T) {
	u := newUser(t)
	u.Release("web", harness.Unlabelled, harness.Setting("debunce", "1s"), harness.Setting("retries", "many"))
	u.AwaitReady("web")
	u.has(u.explain("web", "BadSetting", "BadSetting", "NotWatched"), "valueswatcher.dev/debounce?", "a whole number", "kubectl label helmrelease web")
	text, _ := u.run(0, "explain", "web", "-n", u.Namespace, "--watch-all-releases")
	u.lacks(text, "NotWatched")
}

func TestAClusterIsExplainedFromBeforeFluxToItsRemoval(t *testing.T) {
	t.Parallel()
	w := harness.NewEnv(t, harness.Options{NoFlux: true}).World(t)
	u := user{w, w.Cluster.Config}
	_, stderr := u.run(1, "status")
	u.has(stderr, "does not serve HelmReleases")

	u.Version = release.V2beta1
	u.Must(flux.InstallCRD(t.Context(), u.Cluster, u.Version))
	u.staged("web", "metadata: {finalizers: [finalizers.fluxcd.io]}", "Ready False InstallFailed install retries exhausted")
	u.has(u.explain("web", "RetriesExhausted!"), "flux suspend helmrelease web", "recorded no digest")

	crd := "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/" + release.Resource + "." + release.Group
	u.Must(u.Cluster.Clientset.RESTClient().Delete().AbsPath(crd).Do(t.Context()).Error())
	u.AwaitRelease("web", "being deleted", func(r *release.Release) bool { return r.Deleting })
	u.has(u.explain("web", "CRDTerminating!", "Deleting"), "held by customresourcecleanup", "can cost data", "flux uninstall --dry-run")
	_, stderr = u.run(2, "status", "-n", metav1.NamespaceDefault, "--check")
	u.has(stderr, "No HelmReleases found", "CRDTerminating")
}
