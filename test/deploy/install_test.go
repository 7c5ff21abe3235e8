package deploy_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/values-watcher/values-watcher/test/harness"
)

func TestKustomizeInstallRecoversAStalledRelease(t *testing.T) {
	a := newAdmin(t)
	a.apply("plain")
	d := a.deployment("flux-system", "values-watcher")

	a.start(d, a.world.Binary).recovers("apps")

	a.awaitScope("flux-system", "namespace *")
	a.staged("apps").awaitClosed()

	// The namespace does enforce the standard.
	d.Spec.Template.Spec.Containers[0].SecurityContext.SeccompProfile = nil
	if err := a.admit(d); err == nil || !strings.Contains(err.Error(), "violates PodSecurity") {
		t.Errorf("a pod with no seccomp profile got: %v", err)
	}
}

func TestMonitoredInstallIsScrapedAndRecoversAStalledRelease(t *testing.T) {
	a := newAdmin(t)
	a.installMonitoringCRDs()
	a.apply("monitored")
	d := a.deployment("flux-system", "values-watcher")

	p := a.start(d, a.world.Binary)

	p.expectScraped(d, a.kustomize("monitored"))
	p.recovers("apps")
}

func TestTenantInstallsTheWatcherAndAnAdministratorAddsAGateForItsNamespaceAlone(t *testing.T) {
	a := newAdmin(t)
	a.restrict("team-a")
	a.kubectl("create", "rolebinding", "tenant", "--namespace=team-a", "--clusterrole=cluster-admin", "--user=tenant")
	a.t.Cleanup(func() { a.kubectl("delete", "rolebinding", "tenant", "--namespace=team-a") })
	a.kubectl("apply", "--as=tenant", "--kustomize=tenant")
	a.t.Cleanup(func() { a.kubectl("delete", "--kustomize=tenant") })

	p := a.start(a.deployment("team-a", "values-watcher"), a.world.Binary)

	p.recovers("team-a")
	p.expectNoSecretsOf("flux-system")
	own, others := a.staged("team-a"), a.staged("apps")
	a.awaitScope("team-a", "namespace team-a")
	own.awaitOpen()

	const files = "--filename=deploy/base/crd.yaml,deploy/base/policy.yaml,deploy/base/gate.yaml,tenant-gate.yaml"
	a.kubectl("apply", files)
	t.Cleanup(func() { a.kubectl("delete", files) })
	own.awaitClosed()

	p.Stop()
	a.kubectl("annotate", "serviceaccount", gateName, "--namespace=team-a", "--overwrite", "valueswatcher.dev/scope=namespace *; all-releases")
	a.staged("team-a", harness.Unlabelled).awaitClosed()
	must(t, others.attempt())
}

func TestOneWatcherServesSeveralNamespacesWithRolesAlone(t *testing.T) {
	a := newAdmin(t)
	a.restrict("team-b", "team-c")
	a.apply("several")

	p := a.start(a.deployment("flux-system", "values-watcher"), a.world.Binary)

	p.recovers("team-b")
	p.recovers("team-c")
	p.expectNoSecretsOf("flux-system")
}

func TestSidecarRecoversAStalledRelease(t *testing.T) {
	a := newAdmin(t)
	a.installMonitoringCRDs()
	a.apply("flux-system")
	a.apply("monitored-sidecar")
	d := a.deployment("flux-system", "helm-controller")

	p := a.start(d, a.world.Binary)

	p.expectScraped(d, a.kustomize("monitored-sidecar"))
	p.recovers("apps")
}

func TestSidecarLeavesHelmControllerAlone(t *testing.T) {
	t.Parallel()
	rendered := newUser(t).kustomize("flux-system")
	d := one[appsv1.Deployment](t, rendered, "Deployment")
	sidecar, policy := watcherIn(t, d), one[networkingv1.NetworkPolicy](t, rendered, "NetworkPolicy").Spec
	before := one[appsv1.Deployment](t, parse(t, read(t, "testdata/gotk-components.yaml")), "Deployment").Spec.Template.Spec

	before.Containers = append(before.Containers, sidecar)
	if diff := cmp.Diff(before, d.Spec.Template.Spec); diff != "" {
		t.Errorf("the component does more than append a container:\n%s", diff)
	}
	if sidecar.ReadinessProbe != nil || sidecar.StartupProbe != nil {
		t.Error("the sidecar has a probe that can make helm-controller unready")
	}
	for _, ours := range sidecar.Ports {
		for _, theirs := range before.Containers[0].Ports {
			if ours.Name == theirs.Name || ours.ContainerPort == theirs.ContainerPort {
				t.Errorf("the port %v clashes with helm-controller's %v", ours, theirs)
			}
		}
	}
	for _, port := range []int32{before.Containers[0].Ports[0].ContainerPort, sidecar.Ports[0].ContainerPort} {
		open := slices.ContainsFunc(policy.Ingress[0].Ports, func(p networkingv1.NetworkPolicyPort) bool { return p.Port.IntVal == port })
		if !open || !selects(t, &policy.PodSelector, d) {
			t.Errorf("the NetworkPolicy does not open the pod's metrics port %d", port)
		}
	}
}

func TestFluxInstanceGetsTheSameSidecarAsBootstrap(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	want := u.kustomize("flux-system").ofKind("Deployment").contents()
	var instance struct {
		Spec struct{ Kustomize map[string]any }
	}
	example := strings.Replace(read(t, u.dir, "deploy/components/sidecar/flux-instance.yaml"), "image: values-watcher", "image: REGISTRY/values-watcher:v1", 1)
	must(t, yaml.Unmarshal([]byte(example), &instance))

	// The Flux Operator puts these patches into a kustomization of Flux's manifests.
	instance.Spec.Kustomize["resources"] = []string{"gotk-components.yaml"}
	kustomization, err := yaml.Marshal(instance.Spec.Kustomize)
	must(t, err)
	u.write("flux-system/kustomization.yaml", string(kustomization))

	if diff := cmp.Diff(want, u.kustomize("flux-system").ofKind("Deployment").contents()); diff != "" {
		t.Error(diff)
	}
}

func TestChartInstallRecoversAStalledReleaseAndItsStandbyTakesOver(t *testing.T) {
	a := newAdmin(t)
	a.helm("upgrade", "--install", "values-watcher", "deploy/chart", "-n", "flux-system", "-f", "chart-values.yaml")
	t.Cleanup(func() { a.helm("uninstall", "values-watcher", "-n", "flux-system") })
	d := a.deployment("flux-system", "values-watcher")
	budget := one[policyv1.PodDisruptionBudget](t, parse(t, a.helm("get", "manifest", "values-watcher", "-n", "flux-system")), "PodDisruptionBudget")
	if *d.Spec.Replicas != 2 || !selects(t, budget.Spec.Selector, d) || budget.Spec.MaxUnavailable.IntValue() != 1 {
		t.Errorf("%d replicas with the budget %v", *d.Spec.Replicas, budget.Spec)
	}
	container := &d.Spec.Template.Spec.Containers[0]
	container.Args = append(container.Args, "--leader-election-retry-period=200ms")

	leader, standby := a.start(d, a.world.Binary), a.start(d, a.world.Binary)
	leader.recovers("apps")
	leader.Stop()
	standby.recovers("more-apps")
	a.awaitScope("flux-system", "namespace *")
	a.staged("apps").awaitClosed()
}

func TestChartWithEveryOptionRecoversAStalledRelease(t *testing.T) {
	a := newAdmin(t)
	a.installMonitoringCRDs()
	a.restrict("ops", "team-d", "team-e")
	var forwarded atomic.Bool
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { forwarded.Store(true) }))
	t.Cleanup(receiver.Close)
	a.helm("install", "shard", "deploy/chart", "-n", "ops", a.values(fmt.Sprintf(`
watch: {namespaces: [team-d, team-e], allReleases: true, labelSelector: "shard in (a, b)"}
eventsAddr: %s
log: {level: debug, encoding: console}
monitoring: {podMonitor: {enabled: true, interval: 30s}, prometheusRule: {enabled: true}, dashboard: {enabled: true}}
serviceAccount: {name: robot, annotations: {team: ops}}
imagePullSecrets: [{name: login}]
extraArgs: [--debounce=0]
extraEnv: [{name: SSL_CERT_FILE, value: /ca/ca.crt}]
extraVolumes: [{name: ca, configMap: {name: ca}}]
extraVolumeMounts: [{name: ca, mountPath: /ca}]
podLabels: {team: ops, app.kubernetes.io/name: mine}
podSecurityContext: {runAsUser: 1000}
priorityClassName: system-cluster-critical
tolerations: [{operator: Exists}]`, receiver.URL)))
	t.Cleanup(func() { a.helm("uninstall", "shard", "-n", "ops") })
	d := a.deployment("ops", "shard-values-watcher")

	p := a.start(d, a.world.Binary)

	p.recovers("team-e", harness.Unlabelled, "metadata: {labels: {shard: a}}")
	a.world.Await(func() error { return harness.Unless(forwarded.Load(), "no event was forwarded") })
	p.expectScraped(d, parse(t, a.helm("get", "manifest", "shard", "-n", "ops")))
	p.expectNoSecretsOf("ops")
	a.staged("team-d", harness.Unlabelled, "metadata: {labels: {shard: b}}").awaitClosed()
	must(t, a.staged("team-d", "metadata: {labels: {shard: c}}").attempt())
	must(t, a.staged("ops", "metadata: {labels: {shard: b}}").attempt())
}

func TestFluxUninstallWouldLeaveTheWatcherAlone(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	for _, o := range slices.Concat(u.kustomize("monitored"), u.kustomize("several"), u.chart(allMonitoring)) {
		if owner, ok := o.GetLabels()["app.kubernetes.io/part-of"]; ok {
			t.Errorf("%s %s is labelled as part of %s", o.GetKind(), o.GetName(), owner)
		}
	}
}

func (a *admin) installMonitoringCRDs() {
	a.t.Helper()
	a.world.Apply(read(a.t, "testdata/monitoring-crds.yaml"))
	a.world.Await(func() error {
		_, err := a.try(tool(a.t, "kubectl"), "get", "podmonitors,prometheusrules")
		return err
	})
}

// expectScraped follows the PodMonitor to the metrics, as the Prometheus Operator would.
func (p *pod) expectScraped(d *appsv1.Deployment, rendered objects) {
	p.t.Helper()
	monitor := one[struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
		Spec     struct {
			Selector  metav1.LabelSelector `json:"selector"`
			Endpoints []struct {
				Port        string `json:"port"`
				HonorLabels bool   `json:"honorLabels"`
			} `json:"podMetricsEndpoints"`
		} `json:"spec"`
	}](p.t, rendered, "PodMonitor")
	if monitor.Metadata.Namespace != d.Namespace || !selects(p.t, &monitor.Spec.Selector, d) {
		p.t.Errorf("the PodMonitor does not select the pod: %+v", monitor)
	}
	endpoint := monitor.Spec.Endpoints[0]
	if !endpoint.HonorLabels {
		p.t.Error("the PodMonitor would rename the label namespace")
	}
	if metrics, err := p.get(endpoint.Port, "/metrics"); !strings.Contains(metrics, "values_watcher_build_info") {
		p.t.Errorf("the port %s does not have the watcher's metrics: %v", endpoint.Port, err)
	}
}

func selects(t *testing.T, selector *metav1.LabelSelector, d *appsv1.Deployment) bool {
	t.Helper()
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	must(t, err)
	return !parsed.Empty() && parsed.Matches(labels.Set(d.Spec.Template.Labels))
}
