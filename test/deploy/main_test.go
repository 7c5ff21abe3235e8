// Package deploy_test installs the watcher in every way that docs/install.md shows, from that
// page's own examples and with the programs that a user would run.
//
// Those that install share a cluster, in which they would clash, so they run one at a time.
package deploy_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/values-watcher/values-watcher/test/cluster"
	"github.com/values-watcher/values-watcher/test/harness"
)

const root = "../.."

func TestMain(m *testing.M) { harness.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return string(content)
}

func tool(t *testing.T, name string) string {
	t.Helper()
	path, err := cluster.Tool(name)
	must(t, err)
	return path
}

// user has a directory with a copy of deploy/, examples/ and the examples of the docs, and neither
// the cluster nor the registry logins of whoever runs the tests.
type user struct {
	t   *testing.T
	dir string
	env []string
}

// example matches a YAML block whose first line names its file.
var example = regexp.MustCompile("(?s)```yaml\n# (\\S+)\n(.*?)```")

func newUser(t *testing.T) *user {
	t.Helper()
	u := &user{t: t, dir: t.TempDir()}
	u.env = []string{"KUBECONFIG=" + u.path("no-cluster"), "KUBECACHEDIR=" + u.path("cache"), "DOCKER_CONFIG=" + u.path("docker"), "MAKEFLAGS="}
	u.write("docker/config.json", "{}")
	must(t, os.CopyFS(u.path("deploy"), os.DirFS(root+"/deploy")))
	must(t, os.CopyFS(u.path("infrastructure/values-watcher"), os.DirFS(root+"/deploy")))
	must(t, os.CopyFS(u.path("examples"), os.DirFS(root+"/examples")))
	for _, file := range example.FindAllStringSubmatch(read(t, root, "docs/install.md")+read(t, root, "docs/alerts.md"), -1) {
		u.write(file[1], file[2])
	}
	must(t, os.CopyFS(u.path("flux-system/sidecar"), os.DirFS(root+"/deploy/components/sidecar")))
	u.write("flux-system/gotk-components.yaml", read(t, "testdata/gotk-components.yaml"))
	u.write("flux-system/gotk-sync.yaml", "")
	return u
}

func (u *user) path(name string) string { return filepath.Join(u.dir, name) }

func (u *user) write(name, content string) {
	u.t.Helper()
	must(u.t, os.MkdirAll(filepath.Dir(u.path(name)), 0o750))
	must(u.t, os.WriteFile(u.path(name), []byte(content), 0o600))
}

// try runs a program in the user's directory. An error holds its standard error.
func (u *user) try(program string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.Command(program, args...) // no context: clean-ups run programs too
	cmd.Dir, cmd.Env, cmd.Stderr = u.dir, append(os.Environ(), u.env...), &stderr
	stdout, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s", filepath.Base(program), strings.Join(args, " "), err, &stderr)
	}
	return string(stdout), err
}

func (u *user) run(program string, args ...string) string {
	u.t.Helper()
	stdout, err := u.try(program, args...)
	must(u.t, err)
	return stdout
}

func (u *user) kubectl(args ...string) string {
	u.t.Helper()
	return u.run(tool(u.t, "kubectl"), args...)
}

func (u *user) helm(args ...string) string {
	u.t.Helper()
	return u.run(tool(u.t, "helm"), args...)
}

// kustomize renders a directory.
func (u *user) kustomize(dir string) objects {
	u.t.Helper()
	return parse(u.t, u.kubectl("kustomize", dir))
}

var helmTemplate = []string{"template", "values-watcher", "deploy/chart", "--namespace=flux-system"}

// chart renders the chart with these flags.
func (u *user) chart(flags ...string) objects {
	u.t.Helper()
	return parse(u.t, u.helm(slices.Concat(helmTemplate, flags)...))
}

// values writes a values file, and returns the flag that names it.
func (u *user) values(content string) string {
	u.t.Helper()
	u.write("values.yaml", content)
	return "--values=values.yaml"
}

type objects []*unstructured.Unstructured

func parse(t *testing.T, manifests string) objects {
	t.Helper()
	parsed, err := cluster.Parse([]byte(manifests))
	must(t, err)
	return parsed
}

func (all objects) ofKind(kinds ...string) objects {
	return slices.DeleteFunc(slices.Clone(all), func(o *unstructured.Unstructured) bool { return !slices.Contains(kinds, o.GetKind()) })
}

// one returns the only object of a kind.
func one[T any](t *testing.T, all objects, kind string) *T {
	t.Helper()
	found := all.ofKind(kind)
	if len(found) != 1 {
		t.Fatalf("%d objects of the kind %s, want one", len(found), kind)
	}
	typed := new(T)
	must(t, runtime.DefaultUnstructuredConverter.FromUnstructured(found[0].Object, typed))
	return typed
}

// contents maps each object's kind, namespace and name to all that is outside its metadata.
func (all objects) contents() map[string]any {
	contents := map[string]any{}
	for _, o := range all {
		content := o.DeepCopy().Object
		delete(content, "metadata")
		contents[o.GetKind()+" "+o.GetNamespace()+"/"+o.GetName()] = content
	}
	return contents
}
