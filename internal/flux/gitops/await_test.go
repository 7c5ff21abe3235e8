package gitops

import (
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// flux is a catalog, and a user who waits for the commit bbbbbbb.
type flux struct {
	*testing.T
	catalog *Catalog
	target  *Target
	rel     *release.Release
}

// newFlux has a release that the Kustomization apps applies.
func newFlux(t *testing.T) *flux {
	catalog := NewCatalog()
	return &flux{t, catalog, NewTarget(catalog, "bbbbbbb"), &release.Release{AppliedBy: new(ref(KindKustomization, "apps").Key)}}
}

// set takes an object of generation 2, which the Kustomization parent has applied.
func (f *flux) set(kind, name, parent, spec, status string) {
	f.Helper()
	var obj Resource
	const manifest = `{metadata: {namespace: flux, name: %s, generation: 2,
		labels: {kustomize.toolkit.fluxcd.io/name: %q, kustomize.toolkit.fluxcd.io/namespace: flux}}, spec: {%s}, status: {%s}}`
	if err := yaml.Unmarshal(fmt.Appendf(nil, manifest, name, parent, spec, status), &obj); err != nil {
		f.Fatal(err)
	}
	f.catalog.Set(obj.Entry(kind))
	f.target.Notice(ref(kind, name))
}

func (f *flux) waits(want string) {
	f.Helper()
	if got := f.target.Awaited(f.rel, nil, nil).For; !strings.Contains(got, want) || (got == "") != (want == "") {
		f.Errorf("waits for %q, want %q", got, want)
	}
}

const (
	fromGit = "sourceRef: {kind: GitRepository, name: fleet}"
	fromOCI = "sourceRef: {kind: OCIRepository, name: artifact}"
)

func appliedGit(commit string) string {
	return fmt.Sprintf(`lastAttemptedRevision: "main@sha1:%[1]s", lastAppliedRevision: "main@sha1:%[1]s"`, commit)
}

func appliedOCI(digest, commit string) string {
	return fmt.Sprintf(`lastAttemptedRevision: "v1@sha256:%[1]s", lastAppliedRevision: "v1@sha256:%[1]s", lastAppliedOriginRevision: "main@sha1:%s"`, digest, commit)
}

func pushed(digest, repository, commit string) string {
	return fmt.Sprintf(`artifact: {revision: "v1@sha256:%s", metadata: {org.opencontainers.image.source: %q, org.opencontainers.image.revision: "main@sha1:%s"}}`,
		digest, repository, commit)
}

func TestACommitIsFoundInTheArtifactThatWasPushedFromIt(t *testing.T) {
	const checking = `lastAttemptedRevision: "v1@sha256:2", lastAppliedRevision: "v1@sha256:1", lastAppliedOriginRevision: "main@sha1:aaaaaaa", `
	for name, arrive := range map[string]func(*flux){
		"applied": func(f *flux) { f.set(KindKustomization, "apps", "", fromOCI, appliedOCI("2", "bbbbbbb1")) },
		"applied, and not healthy": func(f *flux) {
			f.set(KindKustomization, "apps", "", fromOCI, checking+`conditions: [{type: Ready, status: "False", reason: HealthCheckFailed}],
				history: [{metadata: {revision: "v1@sha256:2", originRevision: "main@sha1:bbbbbbb1"}}]`)
		},
		"in its health checks": func(f *flux) {
			f.set(KindKustomization, "apps", "", fromOCI, checking+`conditions: [{type: Reconciling, message: Running health checks}]`)
			f.waits("a Kustomization to apply")
			f.set(KindOCI, "artifact", "", "", pushed("2", "", "bbbbbbb1"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFlux(t)
			f.set(KindKustomization, "apps", "", fromOCI, appliedOCI("1", "aaaaaaa")+`, history: [{metadata: {revision: "v1@sha256:0", originRevision: "main@sha1:bbbbbbb1"}}]`)
			f.waits("a Kustomization to apply the commit bbbbbbb")
			arrive(f)
			f.waits("")
		})
	}
}

func TestACommitThatCameThroughGitIsStillAwaitedInAnArtifactOfThatRepository(t *testing.T) {
	for repository, want := range map[string]string{
		"git@git.example:team/fleet.git": "the commit bbbbbbb to reach the Kustomization flux/apps",
		"":                               "the commit bbbbbbb to reach the Kustomization flux/apps",
		"https://git.example/team/other": "",
	} {
		f := newFlux(t)
		f.set(KindRepository, "fleet", "", fleet, fetched("bbbbbbb", 1))
		f.set(KindOCI, "artifact", "", "", pushed("1", repository, "aaaaaaa"))
		f.set(KindKustomization, "apps", "", fromOCI, appliedOCI("1", "aaaaaaa"))
		f.set(KindKustomization, "root", "", fromGit, appliedGit("bbbbbbb"))
		f.waits(want)
		f.set(KindKustomization, "apps", "", fromOCI, appliedOCI("2", "bbbbbbb"))
		f.waits("")
	}
}

func TestACommitThatCameInAnArtifactIsStillAwaitedFromItsBranch(t *testing.T) {
	f := newFlux(t)
	f.set(KindRepository, "fleet", "", fleet, fetched("aaaaaaa", 1))
	f.set(KindKustomization, "apps", "", fromGit, appliedGit("aaaaaaa"))
	f.set(KindOCI, "artifact", "", "", pushed("2", "https://git.example/team/fleet", "bbbbbbb"))
	f.set(KindKustomization, "other", "", fromOCI, appliedOCI("2", "bbbbbbb"))
	f.waits("to reach the Kustomization flux/apps")
}

func TestValuesWaitForTheChartThatALaterKustomizationPins(t *testing.T) {
	f := newFlux(t)
	f.rel.Chart = release.ChartObject{Kind: KindOCI, Key: ref(KindOCI, "app").Key, FollowsCommits: true}
	f.rel.Status.AttemptedChart = "1.0.0+111111111111"
	f.set(KindOCI, "app", "charts", "", `observedGeneration: 2, artifact: {revision: "1.0.0@sha256:1111111111111111"}`)
	f.set(KindKustomization, "charts", "", fromGit, appliedGit("aaaaaaa")+`, conditions: [{type: Ready, status: "False", reason: DependencyNotReady}]`)
	f.set(KindKustomization, "apps", "", fromGit, appliedGit("bbbbbbb"))
	f.waits("the commit bbbbbbb to reach the Kustomization flux/charts (DependencyNotReady)")
	f.set(KindOCI, "app", "charts", "", `observedGeneration: 1, artifact: {revision: "1.0.0@sha256:1111111111111111"}`)
	f.set(KindKustomization, "charts", "", fromGit, appliedGit("bbbbbbb"))
	f.waits("the OCIRepository flux/app to act on its new spec")
	f.set(KindOCI, "app", "charts", "", `observedGeneration: 2, artifact: {revision: "2.0.0@sha256:2222222222222222"}`)
	f.waits("Flux to take up the new chart")
	f.rel.Status.AttemptedChart = "2.0.0sha256:2222222222222222"
	f.waits("")
}

func TestACommitIsAwaitedInTheParentThatCanEditAKustomization(t *testing.T) {
	f := newFlux(t)
	f.set(KindKustomization, "root", "root", fromGit, appliedGit("aaaaaaa"))
	f.set(KindKustomization, "apps", "root", fromGit, appliedGit("bbbbbbb"))
	f.waits("to reach the Kustomization flux/root")
	f.set(KindKustomization, "apps", "root", fromGit, appliedGit("bbbbbbb")+", observedGeneration: 1")
	f.set(KindKustomization, "root", "root", fromGit, appliedGit("bbbbbbb"))
	f.waits("the Kustomization flux/apps to act on its new spec")
	f.set(KindKustomization, "apps", "root", fromGit, appliedGit("bbbbbbb")+`, observedGeneration: 1,
		conditions: [{type: Ready, status: Unknown, observedGeneration: 2}, {type: Reconciling, message: Running health checks}]`)
	f.waits("")
}

func TestTheCatalogSaysWhatAKustomizationWaitsFor(t *testing.T) {
	f, apps, infra := newFlux(t), ref(KindKustomization, "apps"), ref(KindKustomization, "infra")
	f.set(KindRepository, "fleet", "", fleet, fetched("b", 1))
	f.set(KindKustomization, "crds", "", fromGit, `conditions: [{type: Ready, status: "True"}]`)
	f.set(KindKustomization, "infra", "", fromGit+", healthChecks: [{kind: HelmRelease}]", appliedGit("b"))
	f.set(KindKustomization, "apps", "", fromGit+", dependsOn: [{name: crds}, {name: infra}, {name: unknown}]", appliedGit("a"))
	c := f.catalog
	if got := fmt.Sprint(c.HealthChecksBefore(apps), c.HealthChecksBefore(infra), c.Behind(apps.Key), c.Behind(infra.Key)); got != "[flux/infra] [] true false" {
		t.Error(got)
	}
}
