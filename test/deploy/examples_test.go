package deploy_test

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/values-watcher/values-watcher/test/harness"
)

// externalSecrets has no schema: the operator's API module would take minutes to build.
const externalSecrets = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: externalsecrets.external-secrets.io}
spec:
  group: external-secrets.io
  scope: Namespaced
  names: {kind: ExternalSecret, plural: externalsecrets}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]`

func TestEveryExampleBuildsAndFitsFluxsSchemas(t *testing.T) {
	a := newAdmin(t)
	a.restrict("apps")
	a.world.Apply(read(t, tool(t, "example-crds.yaml")))
	a.world.Apply(externalSecrets)
	a.kubectl("wait", "--for=condition=Established", "crd", "--all")
	built := 0
	must(t, fs.WalkDir(os.DirFS(a.dir), "examples", func(file string, _ fs.DirEntry, err error) error {
		if err == nil && path.Base(file) == "kustomization.yaml" {
			a.kubectl("apply", "--server-side", "--force-conflicts", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "--kustomize", path.Dir(file))
			built++
		}
		return err
	}))
	if built < 9 {
		t.Errorf("only %d examples were found", built)
	}
}

// asFlux writes the kustomization that kustomize-controller would make of a Kustomization, beside its path.
func (u *user) asFlux(example, resource string) (dir string) {
	u.t.Helper()
	spec, _, _ := unstructured.NestedMap(u.kustomize(example).ofKind("Kustomization")[0].Object, "spec")
	dir = path.Join(path.Dir(spec["path"].(string)), "as-flux")
	content, err := yaml.Marshal(map[string]any{"resources": []string{resource}, "components": spec["components"], "images": spec["images"], "patches": spec["patches"]})
	must(u.t, err)
	u.write(dir+"/kustomization.yaml", string(content))
	return dir
}

func TestBothInstallsFromGitRecoverAStalledRelease(t *testing.T) {
	t.Run("Kustomization", func(t *testing.T) {
		a := newAdmin(t)
		a.apply(a.asFlux("examples/install-with-kustomization", "../base"))
		a.kubectl("get", "validatingadmissionpolicybinding", "values-watcher", gateName)
		a.startWithoutForwarding(a.deployment("flux-system", "values-watcher")).recovers("apps")
	})
	t.Run("HelmRelease", func(t *testing.T) {
		a := newAdmin(t)
		release := a.kustomize("examples/install-with-helmrelease")[0].Object
		chart, _, _ := unstructured.NestedString(release, "spec", "chart", "spec", "chart")
		values, err := yaml.Marshal(release["spec"].(map[string]any)["values"])
		must(t, err)
		a.helm("install", "values-watcher", chart, "-n", "flux-system", a.values(string(values)))
		t.Cleanup(func() { a.helm("uninstall", "values-watcher", "-n", "flux-system") })
		a.startWithoutForwarding(a.deployment("flux-system", "values-watcher")).recovers("apps")

		a.world.Await(func() error {
			_, err := a.try(tool(t, "kubectl"), "label", "helmrelease", a.world.Namespace, "a=b", "-n", "apps", "--dry-run=server",
				"--as=system:serviceaccount:flux-system:values-watcher")
			return harness.Unless(err != nil && strings.Contains(err.Error(), "may not change labels"), "got %v", err)
		})
	})
}

// Flux takes a folder that has a kustomization as one resource, and does not look further into it.
func TestAClusterThatSyncsFromTheRootAppliesNothingOfTheCopy(t *testing.T) {
	t.Parallel()
	if applied := newUser(t).kustomize("infrastructure/values-watcher"); len(applied) > 0 {
		t.Errorf("it would apply %v", applied)
	}
}

// startWithoutForwarding turns --events-addr off, since its host exists only in a real cluster.
func (a *admin) startWithoutForwarding(d *appsv1.Deployment) *pod {
	a.t.Helper()
	container := &d.Spec.Template.Spec.Containers[0]
	container.Args = append(container.Args, "--events-addr=")
	return a.start(d, a.world.Binary)
}

func TestOnePatchOptsInEveryReleaseThatHasNotOptedOut(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	release := func(namespace, name, labels string) string {
		return fmt.Sprintf("\n---\napiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {namespace: %s, name: %s, labels: {%s}}", namespace, name, labels)
	}
	releases := read(t, u.dir, "examples/opt-in-folder/releases.yaml") + release("apps", "legacy", "valueswatcher.dev/watch: disabled") + release("infra", "ingress", "")
	u.write("examples/opt-in-folder/releases.yaml", releases)
	var watched []string
	for _, o := range u.kustomize("examples/opt-in-folder") {
		if o.GetLabels()["valueswatcher.dev/watch"] == "enabled" {
			watched = append(watched, o.GetName())
		}
	}
	if slices.Sort(watched); !slices.Equal(watched, []string{"api", "ingress", "web"}) {
		t.Errorf("the patch opts in %v", watched)
	}
}

func TestNetworkPolicyNamesTheWatchersPods(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	from := one[networkingv1.NetworkPolicy](t, u.kustomize("examples/notifications"), "NetworkPolicy").Spec.Ingress[0].From[0]
	for _, install := range []objects{u.kustomize("deploy/base"), u.chart()} {
		if !selects(t, from.PodSelector, one[appsv1.Deployment](t, install, "Deployment")) {
			t.Errorf("%v does not select the pod", from.PodSelector)
		}
	}
}

func TestChartsPolicyIsTheBasesForItsOwnAccount(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	const kind = "ValidatingAdmissionPolicy"
	want := one[admissionv1.ValidatingAdmissionPolicy](t, u.kustomize("deploy/base").outsideTheGate(), kind).Spec
	want.MatchConditions[0].Expression = `request.userInfo.username == "system:serviceaccount:ops:robot"`

	got := one[admissionv1.ValidatingAdmissionPolicy](t, u.chart("--set=serviceAccount.name=robot", "--namespace=ops").outsideTheGate(), kind).Spec

	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
