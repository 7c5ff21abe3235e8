package deploy_test

import (
	"crypto/sha256"
	"crypto/x509"
	"debug/elf"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/values-watcher/values-watcher/test/cluster"
)

const wantVersion = "values-watcher v1.2.3 (commit 0123abc,"

// make runs a target of the repository's Makefile, for this machine's platform only.
func (u *user) make(args ...string) error {
	repository, err := filepath.Abs(root)
	if err != nil {
		return err
	}
	_, err = u.try("make", slices.Concat([]string{
		"-C", repository, "DIST=" + u.path("dist"), "IMG=", "PUSH=", "VERSION=v1.2.3", "COMMIT=0123abc",
		"ARCHS=" + runtime.GOARCH, "PLATFORMS=" + runtime.GOOS + "/" + runtime.GOARCH,
	}, args)...)
	return err
}

// startRegistry runs an image registry on loopback, and returns its address.
func (u *user) startRegistry() string {
	u.t.Helper()
	address, crane := cluster.FreeAddress(), tool(u.t, "crane")
	registry, err := cluster.StartProcess(u.dir, u.env, crane, "registry", "serve", "--address="+address)
	must(u.t, err)
	u.t.Cleanup(registry.Kill)
	must(u.t, registry.Await(u.t.Context(), func() error {
		_, err := u.try(crane, "catalog", address)
		return err
	}))
	return address
}

type imageConfig struct {
	OS, Architecture string
	Config           struct {
		Entrypoint []string
		User       string
	}
}

// unpack pulls an image for this machine's architecture into the directory rootfs, and returns its entry point.
func (u *user) unpack(image string) (config imageConfig, entrypoint string) {
	u.t.Helper()
	crane, platform := tool(u.t, "crane"), "--platform=linux/"+runtime.GOARCH
	must(u.t, json.Unmarshal([]byte(u.run(crane, "config", platform, image)), &config))
	u.run(crane, "export", platform, image, "rootfs.tar")
	must(u.t, os.Mkdir(u.path("rootfs"), 0o750))
	u.run("tar", "-xpf", "rootfs.tar", "-C", "rootfs")
	if len(config.Config.Entrypoint) != 1 {
		u.t.Fatalf("the entry point is %q", config.Config.Entrypoint)
	}
	return config, u.path("rootfs" + config.Config.Entrypoint[0])
}

func TestImageIsStaticAndNonRootAndItsEntryPointRuns(t *testing.T) {
	u := newUser(t)
	must(t, u.make("image"))

	// A registry is the one way to load an archive without a daemon.
	image := u.startRegistry() + "/loaded"
	u.run(tool(t, "crane"), "push", "dist/values-watcher-image-"+runtime.GOARCH+".tar", image)
	config, entrypoint := u.unpack(image)

	if config.OS != "linux" || config.Architecture != runtime.GOARCH || config.Config.User != "65532:65532" {
		t.Errorf("the image is %+v", config)
	}
	binary, err := elf.Open(entrypoint)
	must(t, err)
	defer binary.Close()
	if slices.ContainsFunc(binary.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		t.Error("the binary needs a dynamic loader")
	}
	if info, err := os.Stat(entrypoint); err != nil || info.Mode().Perm()&0o077 != 0o055 {
		t.Errorf("the image's user must be able to run the binary, and not to write it: %v, %v", info, err)
	}
	if !x509.NewCertPool().AppendCertsFromPEM([]byte(read(t, u.dir, "rootfs/etc/ssl/certs/ca-certificates.crt"))) {
		t.Error("the image has no root certificates")
	}
	if runtime.GOOS != "linux" {
		t.Skip("the entry point runs on Linux only")
	}
	if got := u.run(entrypoint, "version"); !strings.HasPrefix(got, wantVersion) {
		t.Errorf("version says %q", got)
	}
}

// deploy runs make deploy, and stands in for the controller that would report the rollout.
func (a *admin) deploy(args ...string) *appsv1.Deployment {
	a.t.Helper()
	done := make(chan error, 1)
	go func() { done <- a.make(append(args, "deploy")...) }()
	deployments := a.world.Cluster.Clientset.AppsV1().Deployments("flux-system")
	changes, err := deployments.Watch(a.t.Context(), metav1.ListOptions{FieldSelector: "metadata.name=values-watcher"})
	must(a.t, err)
	defer changes.Stop()
	for {
		select {
		case err := <-done:
			must(a.t, err)
			return a.deployment("flux-system", "values-watcher")
		case change := <-changes.ResultChan():
			d, ok := change.Object.(*appsv1.Deployment)
			if !ok {
				a.t.Fatalf("the watch ended: %v", change)
			}
			if d.Status.ObservedGeneration < d.Generation {
				d.Status = appsv1.DeploymentStatus{ObservedGeneration: d.Generation, Replicas: 1, UpdatedReplicas: 1, ReadyReplicas: 1, AvailableReplicas: 1}
				_, err := deployments.UpdateStatus(a.t.Context(), d, metav1.UpdateOptions{})
				must(a.t, err)
			}
		}
	}
}

func newDeployer(t *testing.T) *admin {
	t.Helper()
	a := newAdmin(t)
	a.env = append(a.env, "PATH="+filepath.Dir(tool(t, "kubectl"))+string(os.PathListSeparator)+os.Getenv("PATH"))
	t.Cleanup(func() { a.kubectl("delete", "--ignore-not-found", "--kustomize=deploy/base") })
	return a
}

func TestMakeDeployGoesFromACloneToARecoveredRelease(t *testing.T) {
	a := newDeployer(t)
	tag := a.startRegistry() + "/team/values-watcher:v1"

	d := a.deploy("IMG=" + tag)

	image := watcherIn(t, d).Image
	if want := tag + "@" + strings.TrimSpace(a.run(tool(t, "crane"), "digest", tag)); image != want {
		t.Fatalf("the pod's image is %s, want %s", image, want)
	}
	if tags := a.run(tool(t, "crane"), "ls", strings.TrimSuffix(tag, ":v1")); !strings.Contains(tags, ".sbom") {
		t.Errorf("no SBOM was pushed: %s", tags)
	}
	if runtime.GOOS != "linux" {
		t.Skip("the entry point runs on Linux only")
	}
	_, entrypoint := a.unpack(image)
	a.start(d, entrypoint).recovers("apps")
}

func TestMakeDeployTakesAnImageThatTheNodesHave(t *testing.T) {
	a := newDeployer(t)
	if image := watcherIn(t, a.deploy("IMG=values-watcher:dev", "PUSH=false")).Image; image != "values-watcher:dev" {
		t.Errorf("the pod's image is %s", image)
	}
}

func TestMakeSaysWhatIsWrong(t *testing.T) {
	a := newDeployer(t)
	nobody := cluster.FreeAddress()
	for _, c := range []struct {
		args []string
		want string
	}{
		{[]string{"deploy"}, "make deploy IMG="},
		{[]string{"deploy", "IMG=a b", "PUSH=false"}, "IMG is not an image's name"},
		{[]string{"deploy", "IMG=a", "PUSH=no"}, "PUSH is true or false"},
		{[]string{"deploy", "IMG=a", "PUSH=false", "KUBECONFIG=" + a.path("none")}, "Choose a cluster"},
		{[]string{"deploy", "IMG=values-watcher:dev"}, "names no registry"},
		{[]string{"deploy", "IMG=a", "PUSH=false", "TIMEOUT=1s"}, "The watcher is not ready"},
		{[]string{"image", "IMG=" + nobody + "/Capitals"}, "is not of the form"},
		{[]string{"image", "VERSION=a/b"}, "VERSION may hold only"},
		{[]string{"dist", "PLATFORMS=linux"}, "PLATFORMS is a list of OS/ARCH"},
	} {
		if err := a.make(c.args...); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("make %s: want an error that says %q, got %v", c.args, c.want, err)
		}
	}
}

func TestDistArchiveMatchesItsChecksumAndReportsTheCommit(t *testing.T) {
	u := newUser(t)
	must(t, u.make("dist"))

	archive := fmt.Sprintf("values-watcher_v1.2.3_%s_%s.tar.gz", runtime.GOOS, runtime.GOARCH)
	want := fmt.Sprintf("%x  %s\n", sha256.Sum256([]byte(read(t, u.dir, "dist", archive))), archive)
	if got := read(t, u.dir, "dist/checksums.txt"); got != want {
		t.Errorf("checksums.txt has %q, want %q", got, want)
	}
	if sbom := read(t, u.dir, "dist", archive+".sbom.json"); !strings.Contains(sbom, "k8s.io/client-go") {
		t.Errorf("the SBOM does not list client-go: %.300s", sbom)
	}
	u.run("tar", "-xzf", "dist/"+archive, "values-watcher", "LICENSE")
	if got := u.run(u.path("values-watcher"), "version"); !strings.HasPrefix(got, wantVersion) {
		t.Errorf("version says %q", got)
	}
}

func TestGeneratedFilesAreUpToDate(t *testing.T) {
	u := newUser(t)
	u.run(u.path("deploy/scripts/generate"))
	must(t, fs.WalkDir(os.DirFS(u.dir), "deploy", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && read(t, u.dir, path) != read(t, root, path) {
			t.Errorf("%s is out of date: run make generate", path)
		}
		return err
	}))
}

// No test has a Docker daemon, so this is the part of the Dockerfile that can go stale unseen.
func TestDockerContextHoldsEveryPackageOfTheBinary(t *testing.T) {
	repository, err := filepath.Abs(root)
	must(t, err)
	packages := newUser(t).run("go", "-C", repository, "list", "-deps",
		"-f", "{{if and .Module .Module.Main}}{{slice .ImportPath (len .Module.Path)}}{{end}}", "./cmd/values-watcher")
	if packages == "" {
		t.Fatal("go list found no packages")
	}
	for _, pkg := range strings.Fields(packages) {
		if top := strings.Split(pkg, "/")[1]; !strings.Contains(read(t, root, ".dockerignore"), "\n!"+top+"\n") {
			t.Errorf(".dockerignore leaves out %s", pkg)
		}
	}
}
