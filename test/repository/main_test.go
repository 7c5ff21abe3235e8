// Package repository_test runs diff on Git repositories and on manifests, with no cluster.
package repository_test

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/values-watcher/values-watcher/internal/command/apply"
	"github.com/values-watcher/values-watcher/internal/command/diagnose"
	"github.com/values-watcher/values-watcher/internal/command/inspect"
	"github.com/values-watcher/values-watcher/internal/command/manifest"
	"github.com/values-watcher/values-watcher/internal/command/preview"
	"github.com/values-watcher/values-watcher/internal/command/render"
	"github.com/values-watcher/values-watcher/internal/command/render/helm"
	"github.com/values-watcher/values-watcher/internal/command/repository"
	"github.com/values-watcher/values-watcher/internal/command/repository/kustomize"
	"github.com/values-watcher/values-watcher/internal/command/schema"
)

// All tests share the worker processes.
var (
	builder  repository.Builder
	renderer render.Renderer
)

func TestMain(m *testing.M) {
	helm.ServeIfWorker()
	kustomize.ServeIfWorker()
	var stop func()
	builder, stop = kustomize.New()
	defer stop()
	renderer = helm.New(render.Options{KubeVersion: "1.34"})
	defer renderer.Close()
	m.Run()
}

// password is planted in Secrets, and must be in no report.
const password = "Canary9f3kQ"

// files are contents by path. One that is gone is deleted, and one that begins with link is a symbolic link.
type files map[string]string

const (
	gone = "\x00gone"
	link = "\x00link"
)

func (f files) with(more files) files {
	all := files{}
	maps.Copy(all, f)
	maps.Copy(all, more)
	return all
}

func (f files) write(t testing.TB, top string) {
	for name, content := range f {
		name = filepath.Join(top, name)
		must(t, os.RemoveAll(name))
		target, isLink := strings.CutPrefix(content, link)
		if content == gone {
			continue
		}
		must(t, os.MkdirAll(filepath.Dir(name), 0o700))
		if isLink {
			must(t, os.Symlink(target, name))
		} else {
			must(t, os.WriteFile(name, []byte(content), 0o600))
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func git(t testing.TB, top string, args ...string) string {
	t.Helper()
	cmd := exec.Command("git", append([]string{"-C", top, "-c", "user.name=test", "-c", "user.email=test@example.test"}, args...)...)
	cmd.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("git %v: %v\n%s", args, err, out)
	}
	return string(out)
}

// commit returns a repository with one commit.
func commit(t testing.TB, content files) (top string) {
	top = t.TempDir()
	content.write(t, top)
	git(t, top, "init", "--quiet")
	git(t, top, "add", "--all")
	git(t, top, "commit", "--quiet", "--message=main")
	return top
}

func object(apiVersion, kind, name, rest string) string {
	namespace, name, _ := strings.Cut(name, "/")
	return fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata: {name: %q, namespace: %q}\n%s\n", apiVersion, kind, name, namespace, rest)
}

func annotated(manifest, annotations string) string {
	return strings.Replace(manifest, "metadata: {", "metadata: {annotations: {"+annotations+"}, ", 1)
}

func source(kind, name, spec string) string {
	return object("source.toolkit.fluxcd.io/v1", kind, name, "spec: {interval: 1h, "+spec+"}")
}

const fromFleet = "sourceRef: {kind: GitRepository, name: flux-system}"

// kustomization has the source of the root and prunes, unless the spec says otherwise.
func kustomization(name, path, spec string) string {
	for _, standard := range []string{fromFleet, "prune: true"} {
		if field, _, _ := strings.Cut(standard, ":"); !strings.Contains(spec, field) {
			spec = standard + ", " + spec
		}
	}
	return object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "flux-system/"+name, "spec: {interval: 1h, path: '"+path+"', "+spec+"}")
}

// release has the chart of the HelmRepository, unless the spec names one.
func release(name, spec string) string {
	if !strings.Contains(spec, "chart") {
		spec = "chart: {spec: {chart: app, version: 1.0.0, sourceRef: {kind: HelmRepository, name: charts}}}, " + spec
	}
	return object("helm.toolkit.fluxcd.io/v2", "HelmRelease", "apps/"+name, "spec: {interval: 1h, "+spec+"}")
}

func configMap(name, data string) string { return object("v1", "ConfigMap", name, "data: {"+data+"}") }

func encrypted(name, key, ciphertext string) string {
	return object("v1", "Secret", name, fmt.Sprintf("stringData: {%s: 'ENC[AES256_GCM,data:%s]'}\nsops: {mac: 'ENC[AES256_GCM,data:%[2]s]'}", key, ciphertext))
}

const (
	fromCfg  = "valuesFrom: [{kind: ConfigMap, name: cfg}]"
	withVars = "decryption: {provider: sops}, postBuild: {substituteFrom: [{kind: ConfigMap, name: vars}]}"
)

// fleet is the repository that each story starts from.
var fleet = files{
	"cluster/sync.yaml": source("GitRepository", "flux-system/flux-system", "url: 'https://git.test/fleet', ref: {branch: main}") + kustomization("flux-system", "./cluster", ""),
	"cluster/apps.yaml": kustomization("apps", "./apps", withVars),
	"cluster/vars.yaml": configMap("flux-system/vars", "ENV: prod"),
	"apps/space.yaml":   "{apiVersion: v1, kind: Namespace, metadata: {name: apps}}",
	"apps/charts.yaml":  source("HelmRepository", "apps/charts", "url: 'https://charts.test'"),
	"apps/web/web.yaml": release("web", fromCfg),
	"apps/web/cfg.yaml": configMap("apps/cfg", "values.yaml: 'a: 1'"),
	"apps/api.yaml":     release("api", "values: {env: '${ENV}'}"),
}

var editCfg = files{"apps/web/cfg.yaml": configMap("apps/cfg", "values.yaml: 'a: 2'")}

// verdict is the mildest flag that a change fails.
type verdict string

const (
	passes      verdict = ""
	failsStrict verdict = "--strict"
	failsCheck  verdict = "--check"
)

// story is a change to the fleet, and what diff must say of it.
type story struct {
	// before is laid over the fleet and committed, and after over that.
	before, after files
	variables     map[string]string
	allowed       []string
	render        bool
	// effects is each release with its effect, such as "api upgrade, web none". The report must have says, and lack lacks.
	effects, says, lacks string
	verdict              verdict
}

func (s story) proposal() inspect.Proposal {
	proposal := inspect.Proposal{
		Options:  apply.Options{Namespace: "default", Variables: s.variables, Schema: &schema.Checker{Allowed: s.allowed, Unknown: manifest.IsUnknown}},
		Progress: func(int, int) {},
	}
	if s.render {
		proposal.Renderer = renderer
	}
	return proposal
}

func (s story) diff(t testing.TB, top string) preview.Diff {
	repo, err := repository.Open(t.Context(), filepath.Join(top, "cluster"), builder)
	must(t, err)
	defer repo.Close()
	workTree, err := repo.WorkTree()
	must(t, err)
	base, err := repo.At("HEAD")
	must(t, err)
	proposal := s.proposal()
	proposal.Input = apply.Input{Commit: workTree, Path: repo.Path}
	diff, err := inspect.DiffFromBase(t.Context(), apply.Input{Commit: base, Path: repo.Path}, proposal, diagnose.Options{})
	must(t, err)
	return diff
}

func (s story) check(t testing.TB, diff preview.Diff) {
	t.Helper()
	var effects []string
	lines := slices.Concat(diff.Failures, diff.NotChecked)
	for _, r := range diff.Releases {
		effects, lines = append(effects, r.Name+" "+string(r.Effect)), slices.Concat(lines, []string{r.Message}, r.Warnings, r.NotChecked)
		for _, c := range r.Changes {
			lines = append(lines, fmt.Sprintf("%s: %v -> %v", c.Path, cmp.Or(c.From, &preview.ValueReport{}).Value, cmp.Or(c.To, &preview.ValueReport{}).Value))
		}
		for _, o := range r.Objects {
			lines = append(lines, o.Kind+"/"+o.Name+" "+o.Type)
		}
	}
	report, got := strings.Join(lines, "\n"), passes
	if diff.Objections(false) != "" {
		got = failsCheck
	} else if diff.Objections(true) != "" {
		got = failsStrict
	}
	hasUnwanted := strings.Contains(report, password) || strings.Contains(report, "values-watcher-") || s.lacks != "" && strings.Contains(report, s.lacks)
	if strings.Join(effects, ", ") != s.effects || got != s.verdict || !strings.Contains(report, s.says) || hasUnwanted {
		t.Errorf("got %q and the verdict %q, want %q and %q, with %q and without %q, in:\n%s", effects, got, s.effects, s.verdict, s.says, s.lacks, report)
	}
}

func tell(t *testing.T, stories map[string]story) {
	t.Parallel()
	for name, s := range stories {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			top := commit(t, fleet.with(s.before))
			s.after.write(t, top)
			s.check(t, s.diff(t, top))
		})
	}
}
