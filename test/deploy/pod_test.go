package deploy_test

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/values-watcher/values-watcher/test/cluster"
	"github.com/values-watcher/values-watcher/test/harness"
)

// admin is a user with a cluster in which the watcher is not installed.
type admin struct {
	*user
	world *harness.World
}

func newAdmin(t *testing.T) *admin {
	t.Helper()
	a := &admin{newUser(t), harness.New(t)}
	a.env = append(a.env, "KUBECONFIG="+a.world.Cluster.Kubeconfig)
	a.restrict("flux-system")
	// The harness has installed these, and an install must work without them.
	a.world.RemoveRolloutGroupCRD()
	for _, file := range []string{"crd.yaml", "key.yaml", "rbac.yaml", "policy.yaml", "gate.yaml"} {
		for _, o := range parse(t, read(t, a.dir, "deploy/base", file)) {
			must(t, client.IgnoreNotFound(a.world.Cluster.Client.Delete(t.Context(), o)))
		}
	}
	return a
}

// restrict makes namespaces that enforce the restricted Pod Security Standard.
func (a *admin) restrict(namespaces ...string) {
	a.t.Helper()
	for _, name := range namespaces {
		a.world.Apply(fmt.Sprintf(`
apiVersion: v1
kind: Namespace
metadata: {name: %s, labels: {pod-security.kubernetes.io/enforce: restricted}}`, name))
	}
}

// apply applies a kustomization until the end of the test.
func (a *admin) apply(dir string) {
	a.t.Helper()
	a.kubectl("apply", "--warnings-as-errors", "--kustomize", dir)
	a.t.Cleanup(func() { a.kubectl("delete", "--wait=false", "--kustomize", dir) }) // newAdmin waits for the CRD to go, and nothing else has a finalizer.
}

func (a *admin) deployment(namespace, name string) *appsv1.Deployment {
	a.t.Helper()
	deployment, err := a.world.Cluster.Clientset.AppsV1().Deployments(namespace).Get(a.t.Context(), name, metav1.GetOptions{})
	must(a.t, err)
	return deployment
}

// admit asks the API server whether it would take a pod of the Deployment.
func (a *admin) admit(d *appsv1.Deployment) error {
	_, err := a.world.Cluster.Clientset.CoreV1().Pods(d.Namespace).Create(a.t.Context(),
		&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: d.Name}, Spec: d.Spec.Template.Spec},
		metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	return err
}

func watcherIn(t *testing.T, d *appsv1.Deployment) corev1.Container {
	t.Helper()
	containers := d.Spec.Template.Spec.Containers
	i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == "values-watcher" })
	if i < 0 {
		t.Fatalf("%s has no container values-watcher", d.Name)
	}
	return containers[i]
}

// pod is the watcher's container, run as a process: the cluster has no kubelet.
type pod struct {
	*admin
	*cluster.Process
	account *rest.Config
	// addresses has the loopback address that stands for each named port.
	addresses   map[string]string
	metricsPort string
}

// start runs a binary with the container's arguments, environment and service account, and waits for its probes.
func (a *admin) start(d *appsv1.Deployment, binary string) *pod {
	t := a.t
	t.Helper()
	must(t, a.admit(d))
	container := watcherIn(t, d)
	p := &pod{admin: a, addresses: map[string]string{}}
	var err error
	p.account, err = a.world.Cluster.As(t.Context(), d.Namespace, d.Spec.Template.Spec.ServiceAccountName)
	must(t, err)

	env, args := environment(t, container, d.Namespace)
	p.moveToLoopback(container, args, "--health-addr=")
	p.metricsPort = p.moveToLoopback(container, args, "--metrics-addr=")
	env = append(env, "KUBECONFIG="+a.world.Kubeconfig(p.account), "GORACE=atexit_sleep_ms=0")
	p.Process, err = cluster.StartProcess(a.dir, env, binary, append(args, "--debounce=100ms")...)
	must(t, err)
	t.Cleanup(func() {
		if code := p.Stop(); code != 0 || t.Failed() || strings.Contains(strings.ToLower(p.Log()), "forbidden") {
			t.Errorf("the watcher ended with code %d, and this log:\n%s", code, p.LogTail())
		}
	})
	for _, probe := range []*corev1.Probe{container.LivenessProbe, container.ReadinessProbe} {
		if probe != nil {
			must(t, p.Await(t.Context(), func() error {
				_, err := p.get(probe.HTTPGet.Port.StrVal, probe.HTTPGet.Path)
				return err
			}))
		}
	}
	return p
}

// environment resolves the container's variables, and their uses in its arguments.
func environment(t *testing.T, container corev1.Container, namespace string) (env, args []string) {
	t.Helper()
	args = slices.Clone(container.Args)
	for _, variable := range container.Env {
		if from := variable.ValueFrom; from != nil {
			if from.FieldRef == nil || from.FieldRef.FieldPath != "metadata.namespace" {
				t.Fatalf("the test cannot resolve %s", variable.Name)
			}
			variable.Value = namespace
		}
		env = append(env, variable.Name+"="+variable.Value)
		for i := range args {
			args[i] = strings.ReplaceAll(args[i], "$("+variable.Name+")", variable.Value)
		}
	}
	return env, args
}

// moveToLoopback rewrites an address flag, and returns the name of the container's port that it had.
func (p *pod) moveToLoopback(container corev1.Container, args []string, flag string) string {
	p.t.Helper()
	for _, port := range container.Ports {
		if i := slices.Index(args, fmt.Sprintf("%s:%d", flag, port.ContainerPort)); i >= 0 {
			p.addresses[port.Name] = cluster.FreeAddress()
			args[i] = flag + p.addresses[port.Name]
			return port.Name
		}
	}
	p.t.Fatalf("%s names none of the container's ports: %v", flag, args)
	return ""
}

func (p *pod) get(port, path string) (string, error) {
	p.t.Helper()
	address, ok := p.addresses[port]
	if !ok {
		p.t.Fatalf("the watcher does not listen on the port %q", port)
	}
	response, err := http.Get("http://" + address + path)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %s", path, response.Status, body)
	}
	return string(body), err
}

func (p *pod) awaitSeries(format string, args ...any) {
	p.t.Helper()
	series := fmt.Sprintf(format, args...)
	must(p.t, p.Await(p.t.Context(), func() error {
		metrics, err := p.get(p.metricsPort, "/metrics")
		return harness.Unless(strings.Contains(metrics, series), "the metrics lack %s (%v)", series, err)
	}))
}

// recovers plays the main job in a namespace: a release stalls, and fixing its ConfigMap is all it takes.
func (p *pod) recovers(namespace string, patches ...string) {
	p.t.Helper()
	w, name := p.world.NamedWorld(p.t, namespace), p.world.Namespace // a name that no other test has
	p.restrict(namespace)
	w.Values(name, "name: Not_A_Name")
	w.Release(name, append(patches, harness.From("ConfigMap/"+name))...)
	w.AwaitStalled(name)
	// helm-controller may still have a reconcile queued, which would find the fix before the watcher does.
	w.Reconcile(name)
	w.AwaitStalled(name)
	p.awaitSeries(`release_state{name=%q,namespace=%q,state="stalled"} 1`, name, namespace)

	w.Values(name, "colour: green")

	w.AwaitDeployed(name, "colour: green")
	w.AwaitEvent(name, "ReconcileRequested")
	p.awaitSeries("release_triggers_total{name=%q,namespace=%q} 1\n", name, namespace)
}

func (p *pod) expectNoSecretsOf(namespace string) {
	p.t.Helper()
	_, err := kubernetes.NewForConfigOrDie(p.account).CoreV1().Secrets(namespace).List(p.t.Context(), metav1.ListOptions{})
	if !apierrors.IsForbidden(err) {
		p.t.Errorf("listing the Secrets of %s must be forbidden, got %v", namespace, err)
	}
}
