package gitops

import (
	"encoding/json"
	"fmt"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/values-watcher/values-watcher/internal/flux/release"
)

func ref(kind, name string) Ref { return Ref{kind, release.Key{Namespace: "flux", Name: name}} }

func set(t *testing.T, c *Catalog, kind, name, spec, status string) {
	t.Helper()
	encoded, err := yaml.YAMLToJSON(fmt.Appendf(nil, "{metadata: {namespace: flux, name: %s}, spec: {%s}, status: {%s}}", name, spec, status))
	var obj Resource
	if err != nil || json.Unmarshal(encoded, &obj) != nil {
		t.Fatalf("cannot read %s %s: %v", spec, status, err)
	}
	c.Set(obj.Entry(kind))
}

func fetched(commit string, second int) string {
	return fmt.Sprintf(`artifact: {revision: "main@sha1:%s", lastUpdateTime: "2026-01-01T00:00:%02dZ"}`, commit, second)
}

const fleet = `url: "https://git.example/team/fleet", ref: {branch: main}`

func TestAChartAwaitsACommitOnlyFromTheSameRepositoryAndRef(t *testing.T) {
	const building = `, conditions: [{type: Reconciling, status: "True"}]`
	const built = `, conditions: [{type: Ready, status: "True", message: "packaged 'app' chart with version '2.0.0'"}], artifact: {revision: `
	for name, c := range map[string]struct {
		spec, has string
		second    int
		chart     string
		want      bool
	}{
		"behind":                      {fleet, "old", 1, "", true},
		"there":                       {fleet, "new", 30, "", false},
		"there, and being built":      {fleet, "new", 30, building, true},
		"there, but for the artifact": {fleet, "new", 30, built + `1.0.0}`, true},
		"there, with the artifact":    {fleet, "new", 30, built + `2.0.0}`, false},
		"ahead":                       {fleet, "newer", 30, "", false},
		"the same one through SSH":    {`url: "ssh://git@GIT.example:22/team/fleet.git", ref: {name: refs/heads/main}`, "old", 1, "", true},
		"another repository":          {`url: "https://git.example/team/charts", ref: {branch: main}`, "old", 1, "", false},
		"another port":                {`url: "https://git.example:8443/team/fleet", ref: {branch: main}`, "old", 1, "", false},
		"a tag":                       {`url: "https://git.example/team/fleet", ref: {branch: main, tag: v1}`, "old", 1, "", false},
		"a repository that is idle":   {fleet + ", suspend: true", "old", 1, "", false},
	} {
		catalog := NewCatalog()
		set(t, catalog, KindRepository, "fleet", fleet, fetched("new", 20))
		set(t, catalog, KindKustomization, "config", "sourceRef: {kind: GitRepository, name: fleet}", `lastAttemptedRevision: "main@sha1:new"`)
		set(t, catalog, KindRepository, "charts", c.spec, fetched(c.has, c.second))
		set(t, catalog, KindChart, "web", "sourceRef: {kind: GitRepository, name: charts}",
			`observedSourceArtifactRevision: "refs/heads/main@sha1:`+c.has+`"`+c.chart)

		commit, _ := catalog.Attempted(ref(KindKustomization, "config").Key)
		if got := catalog.Awaits(ref(KindChart, "web"), commit); got != c.want {
			t.Errorf("%s: awaits %t", name, got)
		}
	}
}

func TestKustomizationsOfOneSourceKeepOrderWhateverItsKind(t *testing.T) {
	const from = "sourceRef: {kind: OCIRepository, name: fleet}"
	catalog := NewCatalog()
	apply := func(name, digest, more string) {
		set(t, catalog, KindKustomization, name, from, fmt.Sprintf(`lastAttemptedRevision: "v1@sha256:%s", %s`, digest, more))
	}
	awaits := func(commit Commit, want bool, when string) {
		t.Helper()
		if got := catalog.Awaits(ref(KindKustomization, "apps"), commit); got != want {
			t.Errorf("%s: awaits %t", when, got)
		}
	}
	const appliedA = `lastAppliedRevision: "v1@sha256:a"`
	apply("config", "a", appliedA)
	apply("apps", "a", appliedA)
	apply("config", "b", appliedA)
	b, _ := catalog.Attempted(ref(KindKustomization, "config").Key)
	awaits(b, true, "not begun")
	apply("config", "c", appliedA)
	apply("apps", "c", appliedA)
	awaits(b, true, "being applied")
	apply("config", "d", appliedA)
	apply("apps", "c", appliedA+`, conditions: [{type: Ready, status: "False", reason: HealthCheckFailed}]`)
	awaits(b, false, "a later one applied, and not healthy")
	apply("apps", "c", appliedA+`, conditions: [{type: Ready, status: Unknown}]`)
	awaits(b, false, "tried again")
}

func TestARefThatIsSetBackMakesItsOldCommitTheLatest(t *testing.T) {
	catalog := NewCatalog()
	for second, commit := range []string{"a", "b", "a"} {
		set(t, catalog, KindRepository, "fleet", fleet, fetched(commit, second))
	}
	const from = "sourceRef: {kind: GitRepository, name: fleet}"
	set(t, catalog, KindKustomization, "config", from, `lastAttemptedRevision: "main@sha1:a"`)
	set(t, catalog, KindKustomization, "apps", from, `lastAttemptedRevision: "main@sha1:b", lastAppliedRevision: "main@sha1:b"`)
	if commit, _ := catalog.Attempted(ref(KindKustomization, "config").Key); !catalog.Awaits(ref(KindKustomization, "apps"), commit) {
		t.Error("the commit that was undone counts as the later one")
	}
}
