package deploy_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"
)

const allMonitoring = "--set=monitoring.podMonitor.enabled=true,monitoring.prometheusRule.enabled=true,monitoring.dashboard.enabled=true"

var rbacKinds = []string{"ServiceAccount", "ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"}

func expectSame(t *testing.T, want, got objects, kinds ...string) {
	t.Helper()
	if len(want.ofKind(kinds...)) == 0 {
		t.Fatalf("there is no %v to compare", kinds)
	}
	if diff := cmp.Diff(want.ofKind(kinds...).contents(), got.ofKind(kinds...).contents()); diff != "" {
		t.Error(diff)
	}
}

func TestChartPassesHelmsLinter(t *testing.T) {
	t.Parallel()
	newUser(t).helm("lint", "--strict", "deploy/chart", allMonitoring, "--set=replicas=2")
}

func TestChartGrantsTheSameRightsAsKustomize(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	expectSame(t, u.kustomize("deploy/base"), u.chart(), rbacKinds...)
	expectSame(t, u.kustomize("several"), u.chart("--set=watch.namespaces={team-b,team-c}"), rbacKinds...)
	expectSame(t, u.kustomize("tenant"), u.chart("--set=watch.namespaces={team-a}", "--namespace=team-a"), rbacKinds...)
	expectSame(t, u.kustomize("plain"), u.chart("--set=wakeKustomizations=true"), rbacKinds...)
}

func TestChartShipsTheSameAlertsAndDashboardAsKustomize(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	component := u.kustomize("monitored")
	expectSame(t, component, u.chart(allMonitoring), "PrometheusRule", "ConfigMap")

	var plain map[string]any
	must(t, yaml.Unmarshal([]byte(read(t, u.dir, "deploy/components/monitoring/alerts.yaml")), &plain))
	if diff := cmp.Diff(any(plain), component.ofKind("PrometheusRule")[0].Object["spec"]); diff != "" {
		t.Errorf("the PrometheusRule differs from the plain file:\n%s", diff)
	}
}

func TestEveryInstallRunsTheSameContainer(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	base := one[appsv1.Deployment](t, u.kustomize("deploy/base"), "Deployment")
	chart := one[appsv1.Deployment](t, u.chart(), "Deployment")
	sidecar := one[appsv1.Deployment](t, u.kustomize("flux-system"), "Deployment")

	logFlags := cmpopts.IgnoreSliceElements(func(arg string) bool { return strings.HasPrefix(arg, "--log-") })
	if diff := cmp.Diff(base.Spec.Template.Spec, chart.Spec.Template.Spec, logFlags); diff != "" {
		t.Errorf("the chart's pod differs from the base's:\n%s", diff)
	}
	addresses := cmpopts.IgnoreSliceElements(func(arg string) bool { return strings.Contains(arg, "-addr=") })
	gateless := watcherIn(t, base)
	gateless.Args = slices.DeleteFunc(gateless.Args, func(arg string) bool { return arg == "--gate="+gateName })
	own := cmpopts.IgnoreFields(corev1.Container{}, "Image", "Ports", "LivenessProbe", "ReadinessProbe")
	if diff := cmp.Diff(gateless, watcherIn(t, sidecar), addresses, own); diff != "" {
		t.Errorf("the sidecar differs from the base's container:\n%s", diff)
	}
}

func TestChartMakesOnlyWhatIsAskedFor(t *testing.T) {
	t.Parallel()
	const rights, policy = "ClusterRole ClusterRoleBinding Deployment Role RoleBinding Secret", " ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding"
	u := newUser(t)
	for values, want := range map[string]string{
		"{}": rights + " ServiceAccount" + policy,
		"{replicas: 3, podDisruptionBudget: {enabled: false}}":                                          rights + " ServiceAccount" + policy,
		"serviceAccount: {create: false, name: mine}":                                                   rights + policy,
		"admissionPolicy: {enabled: false}":                                                             rights + " ServiceAccount",
		"rbac: {create: false}":                                                                         "Deployment Secret ServiceAccount" + policy,
		"{rbac: {create: false}, replicas: 2}":                                                          "Deployment PodDisruptionBudget Secret ServiceAccount" + policy,
		"{rbac: {create: false}, watch: {namespaces: [flux-system]}}":                                   "Deployment Secret ServiceAccount",
		"{rbac: {create: false}, watch: {namespaces: [flux-system]}, admissionPolicy: {enabled: true}}": "Deployment Secret ServiceAccount" + policy,
	} {
		var kinds []string
		for _, o := range u.chart(u.values(values), "--set=gates.enabled=false,crd.enabled=false") {
			kinds = append(kinds, o.GetKind())
		}
		if slices.Sort(kinds); strings.Join(kinds, " ") != want {
			t.Errorf("%s makes %v, want %s", values, kinds, want)
		}
	}
}

func TestInstallsBeforeKubernetes130GoWithoutThePolicies(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	for _, install := range []objects{u.chart("--kube-version=1.29.4-eks-1"), u.kustomize("old-cluster")} {
		if policies := install.ofKind("ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"); len(policies) > 0 {
			t.Errorf("the install has %v", policies)
		}
	}
}

func TestChartGrantsItsRightsToAnAccountThatExists(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	rendered := u.chart(u.values("serviceAccount: {create: false, name: mine}"))
	runsAs := one[appsv1.Deployment](t, rendered, "Deployment").Spec.Template.Spec.ServiceAccountName
	if granted := one[rbacv1.ClusterRoleBinding](t, rendered, "ClusterRoleBinding").Subjects[0].Name; runsAs != "mine" || granted != "mine" {
		t.Errorf("the pod runs as %s, and %s has the rights", runsAs, granted)
	}
}

func TestChartValuesReachTheContainer(t *testing.T) {
	t.Parallel()
	u, digest := newUser(t), "sha256:"+strings.Repeat("a", 64)
	for values, want := range map[string]string{
		"rolloutParallel: 2":                       "--rollout-parallel=2",
		"noCrossNamespaceRefs: true":               "--no-cross-namespace-refs",
		"trigger: request":                         "--trigger=request",
		"wakeKustomizations: true":                 "--wake-kustomizations",
		"dryRun: true":                             "--dry-run",
		"log: {level: trace}":                      "--log-level=trace",
		`watch: {labelSelector: "!a/b, c in (d)"}`: "--watch-label-selector=!a/b, c in (d)",
		`extraArgs: ["--x=a: #b"]`:                 "--x=a: #b",
		`image: {repository: a/b, tag: "1.10"}`:    "a/b:1.10",
		"image: {digest: '" + digest + "'}":        "values-watcher@" + digest,

		"resources: {limits: {memory: 1Gi}}":           "GOMEMLIMIT=921MiB",
		"resources: {limits: {memory: 0.5Gi}}":         "GOMEMLIMIT=460MiB",
		"resources: {limits: {memory: 500M}}":          "GOMEMLIMIT=429MiB",
		"resources: {limits: {memory: 268435456}}":     "GOMEMLIMIT=230MiB",
		"extraEnv: [{name: GOMEMLIMIT, value: 10GiB}]": "GOMEMLIMIT=10GiB",
		"resources: {limits: {memory: null}}":          "GOMEMLIMIT=",
		"resources: null":                              "GOMEMLIMIT=",
	} {
		container := watcherIn(t, one[appsv1.Deployment](t, u.chart(u.values(values)), "Deployment"))
		limit := "GOMEMLIMIT="
		for _, variable := range container.Env {
			if variable.Name == "GOMEMLIMIT" {
				limit += variable.Value
			}
		}
		if got := slices.Concat(container.Args, []string{container.Image, limit}); !slices.Contains(got, want) {
			t.Errorf("%s gives %q, want %s", values, got, want)
		}
	}
}

func TestChartChangesAndDropsSingleAlerts(t *testing.T) {
	t.Parallel()
	type rule struct {
		Alert, Expr, For    string
		Labels, Annotations map[string]string
	}
	u := newUser(t)
	rules := func(flag string) map[string]rule {
		var spec struct{ Groups []struct{ Rules []rule } }
		text, err := yaml.Marshal(u.chart(flag).ofKind("PrometheusRule")[0].Object["spec"])
		must(t, err)
		must(t, yaml.Unmarshal(text, &spec))
		byName := map[string]rule{}
		for _, r := range spec.Groups[0].Rules {
			byName[r.Alert] = r
		}
		return byName
	}
	want := rules(allMonitoring)
	rate, absent := want["ValuesWatcherTriggerRateHigh"], want["ValuesWatcherAbsent"]
	rate.Expr = "sum(rate(values_watcher_triggers_total[5m])) * 60 > 50"
	absent.For, absent.Labels["severity"] = "30m", "critical"
	want[rate.Alert], want[absent.Alert] = rate, absent
	delete(want, "ValuesWatcherReleaseStalled")

	if diff := cmp.Diff(want, rules("--values=chart-alerts.yaml")); diff != "" {
		t.Error(diff)
	}
}

func TestChartNamesTheValueThatIsWrong(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	for values, want := range map[string]string{
		"replicaCount: 2":                          "replicaCount",
		"replicas: -1":                             "replicas",
		"watch: {namespace: [apps]}":               "namespace",
		"watch: {namespaces: apps}":                "namespaces",
		"watch: {namespaces: ['a,b']}":             "namespaces",
		"watch: {namespaces: [a, a]}":              "namespaces",
		"watch: {namespaces: ['']}":                "namespaces",
		"trigger: never":                           "trigger",
		"dryRun: 'false'":                          "dryRun",
		"eventsAddr: notification-controller":      "eventsAddr",
		"log: {level: loud}":                       "level",
		"image: {tag: 1.10}":                       "tag",
		"resources: {limits: {memory: 256m}}":      "memory",
		"podDisruptionBudget: {maxUnavailable: 0}": "maxUnavailable",
		"serviceAccount: {create: false}":          "serviceAccount.name is needed",
		"monitoring: {prometheusRule: {enabled: true, alerts: {Absent: {enabled: false}}}}": "there is no alert Absent",
	} {
		_, err := u.try(tool(t, "helm"), append(slices.Clone(helmTemplate), u.values(values))...)
		if err == nil {
			t.Errorf("%s is accepted", values)
		} else if _, said, _ := strings.Cut(err.Error(), "\n"); !strings.Contains(said, want) {
			t.Errorf("%s: the error does not say %q: %s", values, want, said)
		}
	}
}
