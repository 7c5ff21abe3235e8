package explain_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

// workTree is a Git repository whose folder apps is a cluster's root.
type workTree struct {
	user
	top string
}

func (u user) newWorkTree() workTree {
	top, err := os.MkdirTemp("", "fleet")
	u.Must(err)
	u.T.Cleanup(func() { _ = os.RemoveAll(top) })
	w := workTree{u, top}
	w.git("init", "--quiet")
	u.Must(os.Mkdir(filepath.Join(w.top, "apps"), 0o700))
	return w
}

func (w workTree) git(args ...string) string {
	w.T.Helper()
	cmd := exec.Command("git", append([]string{"-C", w.top, "-c", "user.name=test", "-c", "user.email=test@example.test"}, args...)...)
	cmd.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
	out, err := cmd.Output()
	w.Must(err)
	return strings.TrimSpace(string(out))
}

func (w workTree) write(manifests ...string) {
	w.Must(os.WriteFile(filepath.Join(w.top, "apps", "all.yaml"), []byte(strings.Join(manifests, "")), 0o600))
}

func (w workTree) commit(manifests ...string) (hash string) {
	w.write(manifests...)
	w.git("add", "--all")
	w.git("commit", "--quiet", "--message=change")
	return w.git("rev-parse", "HEAD")
}

// shell runs a script in the work tree, where values-watcher is in $RUNNER_TEMP.
func (w workTree) shell(wantCode int, script string, env ...string) string {
	w.T.Helper()
	cmd := exec.CommandContext(w.T.Context(), "bash", "-eo", "pipefail", "-c", script)
	cmd.Dir, cmd.Env = w.top, append([]string{"PATH=" + os.Getenv("PATH"), "RUNNER_TEMP=" + filepath.Dir(w.Binary), "KUBECONFIG=" + w.Kubeconfig(w.config), "GORACE=atexit_sleep_ms=0"}, env...)
	out, _ := cmd.CombinedOutput()
	w.lacks(string(out), password)
	if cmd.ProcessState.ExitCode() != wantCode {
		w.T.Fatalf("%s exited with %d, want %d:\n%s", script, cmd.ProcessState.ExitCode(), wantCode, out)
	}
	return squeeze(string(out))
}

func (w workTree) diff(wantCode int, flags string) string {
	w.T.Helper()
	return w.shell(wantCode, `"$RUNNER_TEMP/values-watcher" diff `+flags)
}

func comparesARepositoryWithTheCluster(u user) {
	w := u.newWorkTree()
	sealed := func(text string) string {
		return object("v1", "Secret", "db", fmt.Sprintf("stringData: {values.yaml: 'ENC[AES256_GCM,data:%s]'}, sops: {mac: x}", text))
	}
	cfg, web, api := configMap("cfg", "a: 1"), helmRelease("web", echoChart+fromCfg+", values: {b: 1, c: [{d: 1, e: 1}]}"), helmRelease("api", echoChart+fromDB)
	entry := func(name, groupKind string) string {
		return fmt.Sprintf("{id: %s_%s_%s, v: v1}", u.Namespace, name, groupKind)
	}
	u.GitObject("Kustomization", "apps", "{path: ./apps, prune: true, decryption: {provider: sops}, sourceRef: {kind: GitRepository, name: fleet}, targetNamespace: "+u.Namespace+"}",
		"{lastAppliedRevision: 'main@sha1:"+w.commit(cfg, web, api, sealed("one"))+"', inventory: {entries: ["+entry("cfg", "_ConfigMap")+", "+entry("web", "helm.toolkit.fluxcd.io_HelmRelease")+"]}}")
	u.applyAsFlux(cfg, web, api, object("v1", "Secret", "db", "stringData: {values.yaml: 'pw: "+password+"'}"))
	u.AwaitReady("web")
	u.AwaitReady("api")

	u.has(w.diff(0, "--path apps --strict"), "touches no HelmRelease")
	w.write(configMap("cfg", "a: 2"), web, api, sealed("one"))
	u.has(w.diff(0, "--path apps --strict"), "web upgrade a: 1 -> 2\n", "1 of 1")
	for removed, path := range map[string]string{"b: 1, ": "b", ", e: 1": "c[0].e"} {
		w.write(cfg, strings.Replace(web, removed, "", 1), api, sealed("one"))
		u.has(w.diff(0, "--path apps --strict"), "web upgrade "+path+": removed 1")
	}
	w.write(cfg, api, sealed("two"))
	u.has(w.diff(2, "--path apps --strict"), "api unknown", "web uninstall")
}

func TestTheActionChecksTheLastCommitAndWritesASummary(t *testing.T) {
	w := newUser(t).newWorkTree()
	var action struct {
		Runs struct{ Steps []struct{ Name, Run string } }
	}
	content, err := os.ReadFile("../../action.yml")
	w.Must(err)
	w.Must(yaml.Unmarshal(content, &action))
	script, summary := action.Runs.Steps[len(action.Runs.Steps)-1].Run, filepath.Join(t.TempDir(), "summary")
	env := []string{"INPUT_PATH=apps", "INPUT_BASE_REF=HEAD^", "INPUT_STRICT=false", "INPUT_VARS=A=$(one) two\n\nB=3\n", "GITHUB_STEP_SUMMARY=" + summary}

	w.commit(helmRelease("web", echoChart))
	w.commit(helmRelease("web", echoChart+", later: 1, values: {a: '${A}'}"))
	w.has(w.shell(2, script, env...), "spec.later is no field")
	w.shell(0, script, append(env, "INPUT_ALLOW_FIELDS=spec.x, spec.later")...)

	written, err := os.ReadFile(summary)
	w.Must(err)
	w.has(string(written), "**Flux would refuse the change", "`a`: added `\"$(one) two\"`")
}

func TestDiffSaysWhatIsWrongWithItsFlags(t *testing.T) {
	w := newUser(t).newWorkTree()
	w.commit(helmRelease("web", echoChart))
	for flags, want := range map[string]string{
		"--path aps --base-ref HEAD":                       "no such file",
		"--path apps/all.yaml --base-ref HEAD":             "is a file",
		"--path .. --base-ref HEAD":                        "must be in a Git work tree",
		"--path apps --base-ref=--all":                     "Git has no commit",
		"--path apps -f apps":                              "either --path or -f",
		"-f apps --base-ref HEAD":                          "--base-ref needs --path",
		"--path apps --base-ref HEAD --var " + password:    "--var must be KEY=VALUE",
		"--path apps --base-ref HEAD --kube-version new":   "--kube-version must be",
		"-f - --base apps --kustomization apps </dev/null": "holds no manifest",
	} {
		w.has(w.diff(1, flags), want)
	}
}

func TestDiffSaysThatABranchBehindItsBaseSeemsToUndoIt(t *testing.T) {
	w := newUser(t).newWorkTree()
	first := w.commit(helmRelease("web", echoChart))
	newer := w.commit(helmRelease("web", echoChart), helmRelease("api", echoChart))
	w.lacks(w.diff(0, "--path apps --base-ref "+first), "has commits")

	w.git("checkout", "--quiet", first)

	w.has(w.diff(0, "--path apps --base-ref "+newer), newer+" has commits that HEAD lacks", "--base-ref "+first)
}
