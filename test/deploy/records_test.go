package deploy_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/values-watcher/values-watcher/test/harness"
)

const (
	crdKind, crdName  = "CustomResourceDefinition", "rolloutgroups.valueswatcher.dev"
	viewRole, keyName = "values-watcher-view", "values-watcher-key"
)

// forRecords says what an install brings for the records. The Secret counts only if it is empty, and is the one that the watcher asks for.
func (all objects) forRecords(t *testing.T) string {
	t.Helper()
	deployment, key := one[appsv1.Deployment](t, all, "Deployment"), keyName
	for _, arg := range watcherIn(t, deployment).Args {
		if name, ok := strings.CutPrefix(arg, "--key-secret="); ok {
			key = name
		}
	}
	contents, parts := all.contents(), []string{}
	for part, object := range map[string]string{"crd": crdKind + " /" + crdName, "view": "ClusterRole /" + viewRole} {
		if contents[object] != nil {
			parts = append(parts, part)
		}
	}
	if cmp.Equal(contents["Secret "+deployment.Namespace+"/"+key], map[string]any{"apiVersion": "v1", "kind": "Secret", "type": "Opaque"}) {
		parts = append(parts, "key")
	}
	slices.Sort(parts)
	return strings.Join(parts, " ")
}

func TestEveryInstallBringsTheCRDAndAnEmptyKeyUnlessItMayNot(t *testing.T) {
	t.Parallel()
	const all = "crd key view"
	u := newUser(t)
	for dir, want := range map[string]string{"deploy/base": all, "old-cluster": all, "several": all, "flux-system": all, "tenant": "key"} {
		if got := u.kustomize(dir).forRecords(t); got != want {
			t.Errorf("%s has %q, want %q", dir, got, want)
		}
	}
	for values, want := range map[string]string{
		"{}":                                 all,
		"fullnameOverride: other":            all,
		"watch: {namespaces: [a, b]}":        all,
		"rbac: {create: false}":              "crd key",
		"crd: {enabled: false}":              "key",
		"watch: {namespaces: [flux-system]}": "key",
		"{crd: {enabled: true}, watch: {namespaces: [flux-system]}}": all,
	} {
		if got := u.chart(u.values(values)).forRecords(t); got != want {
			t.Errorf("%s has %q, want %q", values, got, want)
		}
	}
	expectSame(t, u.kustomize("deploy/base"), u.chart(), crdKind)
}

func TestChartsShareTheCRDWhichAnUpgradeBringsAndAnUninstallKeeps(t *testing.T) {
	a := newAdmin(t)
	a.restrict("ops", "more-ops")
	a.write("old/Chart.yaml", "{apiVersion: v2, name: values-watcher, version: 0.4.0}")
	a.install("first", "old", "ops")
	const notOurs = "does not install or upgrade the CRD"
	upgrade := func(name string, ownsTheCRD bool, flags ...string) {
		t.Helper()
		a.kubectl("patch", "crd", crdName, "--type=merge", `--patch={"spec": {"names": {"singular": "outdated"}}}`, "--field-manager=helm")
		notes := a.helm(append([]string{"upgrade", name, "deploy/chart", "--namespace=ops", "--force-conflicts"}, flags...)...)
		upgraded := a.kubectl("get", "crd", crdName, "--output=jsonpath={.spec.names.singular}") == "rolloutgroup"
		if upgraded != ownsTheCRD || strings.Contains(notes, notOurs) == ownsTheCRD {
			t.Errorf("%s has upgraded the CRD: %t, and says: %s", name, upgraded, notes)
		}
	}

	a.helm("upgrade", "first", "deploy/chart", "--namespace=ops")
	a.record()
	a.install("second", "deploy/chart", "ops")
	a.install("first", "deploy/chart", "more-ops", "--set=watch.namespaces={ops,more-ops},fullnameOverride=third")
	upgrade("first", true)
	upgrade("second", false)

	a.helm("uninstall", "first", "--namespace=more-ops")
	a.helm("uninstall", "first", "--namespace=ops")
	a.kubectl("get", "clusterrole", viewRole)
	upgrade("second", true, "--set=crd.enabled=true", "--take-ownership")
	a.helm("upgrade", "second", "deploy/chart", "--namespace=ops", "--set=crd.enabled=false")
	a.helm("uninstall", "second", "--namespace=ops")
	if a.world.RolloutGroup("shop") == nil {
		t.Error("the record is gone")
	}
	if left := a.kubectl("get", "secrets", "--namespace=ops", "--output=name"); left != "" {
		t.Errorf("the uninstall leaves %s", left)
	}
}

func TestTenantInstallsTheChartWithNoRightBeyondItsNamespace(t *testing.T) {
	a := newAdmin(t)
	namespace := a.world.Namespace
	a.kubectl("create", "rolebinding", "tenant", "--namespace="+namespace, "--clusterrole=cluster-admin", "--user=tenant")

	a.helm("install", "mine", "deploy/chart", "--namespace="+namespace, "--set=watch.namespaces={"+namespace+"}", "--kube-as-user=tenant")

	a.helm("uninstall", "mine", "--namespace="+namespace, "--kube-as-user=tenant")
}

func TestUpgradeLeavesTheKeyAsItIs(t *testing.T) {
	helm := func(flag string) []string {
		return []string{"upgrade", "--install", "values-watcher", "deploy/chart", "--namespace=flux-system", flag}
	}
	for name, c := range map[string]struct {
		program string
		args    []string
	}{
		"kubectl apply": {"kubectl", []string{"apply", "--kustomize=deploy/base"}},
		// This is the request with which kustomize-controller applies, and corrects drift.
		"server-side apply": {"kubectl", []string{"apply", "--kustomize=deploy/base", "--server-side", "--force-conflicts", "--field-manager=kustomize-controller"}},
		"Helm 4":            {"helm", helm("--force-conflicts")},
		"Helm 3's merge":    {"helm", helm("--server-side=false")},
	} {
		t.Run(name, func(t *testing.T) {
			a := newAdmin(t)
			t.Cleanup(func() {
				a.helm("uninstall", "values-watcher", "--namespace=flux-system", "--ignore-not-found")
				a.kubectl("delete", "--ignore-not-found", "--kustomize=deploy/base")
			})
			a.run(tool(t, c.program), c.args...)
			a.world.Await(func() error { // The API server takes a moment to load a Role.
				_, err := a.try(tool(t, "kubectl"), "patch", "secret", keyName, "--namespace=flux-system", "--type=merge", `--patch={"stringData": {"key": "random"}}`,
					"--field-manager=values-watcher", "--as=system:serviceaccount:flux-system:values-watcher")
				return err
			})
			a.kubectl("label", "secret", keyName, "--namespace=flux-system", "--overwrite", "app.kubernetes.io/name=drift")

			a.run(tool(t, c.program), c.args...)

			if secret := a.world.KeySecret(); string(secret.Data["key"]) != "random" || secret.Labels["app.kubernetes.io/name"] != "values-watcher" {
				t.Errorf("want the same key, and the label put back: %v", secret)
			}
		})
	}
}

// expectRight waits until kubectl auth can-i gives this answer.
func (a *admin) expectRight(user, question string, want bool) {
	a.t.Helper()
	a.world.Await(func() error { // The API server takes a moment to load a Role.
		answer, _ := a.try(tool(a.t, "kubectl"), append([]string{"auth", "can-i", "--as=" + user}, strings.Fields(question)...)...)
		return harness.Unless(strings.HasPrefix(answer, map[bool]string{true: "yes", false: "no"}[want]), "may %s %s? %s", user, question, answer)
	})
}

func TestWatcherMayKeepItsRecordsAndFillItsKeyButMakeNoSecret(t *testing.T) {
	for dir, c := range map[string]struct{ own, watched string }{
		"deploy/base": {"flux-system", "team-b"},
		"several":     {"flux-system", "team-b"},
		"tenant":      {"team-a", "team-a"},
	} {
		t.Run(dir, func(t *testing.T) {
			a := newAdmin(t)
			a.restrict("team-a", "team-b", "team-c")
			a.world.InstallRolloutGroupCRD()
			a.apply(dir)
			watcher := "system:serviceaccount:" + c.own + ":values-watcher"
			for _, verb := range []string{"get", "list", "watch", "create", "update", "delete"} {
				a.expectRight(watcher, verb+" rolloutgroups -n "+c.own, true)
				a.expectRight(watcher, verb+" rolloutgroups -n "+c.watched, true)
			}
			for question, want := range map[string]bool{
				"get secret/" + keyName: true, "patch secret/" + keyName: true,
				"create secret/" + keyName: false, "create secrets": false, "delete secret/" + keyName: false, "patch secret/other": false,
			} {
				a.expectRight(watcher, question+" -n "+c.own, want)
			}
		})
	}
}

// The cluster has no controller-manager to aggregate roles, so the test does that.
func TestViewersMayReadTheRecordsAndNoMore(t *testing.T) {
	a := newAdmin(t)
	a.apply("deploy/base")
	roles, err := a.world.Cluster.Clientset.RbacV1().ClusterRoles().List(t.Context(), metav1.ListOptions{})
	must(t, err)
	view := roles.Items[slices.IndexFunc(roles.Items, func(role rbacv1.ClusterRole) bool { return role.Name == "view" })]
	for _, role := range roles.Items {
		if labels.SelectorFromSet(view.AggregationRule.ClusterRoleSelectors[0].MatchLabels).Matches(labels.Set(role.Labels)) {
			a.kubectl("create", "rolebinding", role.Name, "--clusterrole="+role.Name, "--user=viewer", "--namespace="+a.world.Namespace)
		}
	}

	for verb, want := range map[string]bool{"get": true, "list": true, "watch": true, "create": false, "update": false, "patch": false, "delete": false} {
		a.expectRight("viewer", fmt.Sprintf("%s %s -n %s", verb, crdName, a.world.Namespace), want)
	}
}
