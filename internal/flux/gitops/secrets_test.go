package gitops

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

const (
	external = "apiVersion: external-secrets.io/v1, kind: ExternalSecret"
	sealed   = "apiVersion: bitnami.com/v1alpha1, kind: SealedSecret"

	ofSecrets = "labels: {kustomize.toolkit.fluxcd.io/name: secrets, kustomize.toolkit.fluxcd.io/namespace: flux}"
	byFlux    = `{manager: kustomize-controller, time: "2026-01-01T00:00:05Z"}`
)

// vault is a catalog in which the Kustomization config applies a release's ConfigMap, and secrets the maker of its Secret db.
type vault struct {
	*testing.T
	catalog *Catalog
	now     time.Time
	head    Commit
	db      source.Reading
}

func newVault(t *testing.T) *vault {
	v := &vault{T: t, catalog: NewCatalog(), now: time.Unix(1000, 0)}
	v.catalog.Now = func() time.Time { return v.now }
	v.db.ID = source.ID{Kind: source.Secret, Namespace: "flux", Name: "db"}
	v.commit(1, "config", "secrets")
	return v
}

// commit has these Kustomizations apply a commit, a minute later.
func (v *vault) commit(n int, appliers ...string) {
	v.now = v.now.Add(time.Minute)
	set(v.T, v.catalog, KindRepository, "fleet", fleet, fetched(fmt.Sprint(n), n))
	for _, name := range appliers {
		set(v.T, v.catalog, KindKustomization, name, fromGit, appliedGit(fmt.Sprint(n)))
	}
	v.head, _ = v.catalog.Attempted(ref(KindKustomization, "config").Key)
}

// maker takes an object as the watch hands it over. Its name is db, unless the metadata has another.
func (v *vault) maker(typeMeta, metadata, spec, status string) {
	v.Helper()
	if !strings.HasPrefix(metadata, "name:") {
		metadata = "name: db, " + metadata
	}
	encoded, err := yaml.YAMLToJSON(fmt.Appendf(nil, "{%s, metadata: {namespace: flux, %s, %s}, spec: {%s}, status: {%s}}", typeMeta, ofSecrets, metadata, spec, status))
	var m Maker
	if err != nil || json.Unmarshal(encoded, &m) != nil {
		v.Fatalf("cannot read %s %s %s: %v", metadata, spec, status, err)
	}
	_, kind, _ := strings.Cut(typeMeta, "kind: ")
	if entry := m.Entry(kind); !v.catalog.Has(entry) {
		v.catalog.Set(entry)
	}
}

func (v *vault) waits(want string) {
	v.Helper()
	got, _ := v.catalog.AwaitedPart([]Commit{v.head}, &release.Release{}, source.View{v.db})
	if !strings.Contains(got.For, want) || (got.For == "") != (want == "") {
		v.Errorf("waits for %q, want %q", got.For, want)
	}
}

func synced(version, ready string) string {
	return fmt.Sprintf(`syncedResourceVersion: %s, conditions: [{type: Ready, status: %q, reason: SecretSyncedError}]`, version, ready)
}

func unsealed(generation int, status string) string {
	return fmt.Sprintf(`observedGeneration: %d, conditions: [{type: Synced, status: %q}]`, generation, status)
}

func TestACommitThatEditsAMakerWaitsUntilTheSecretIsMade(t *testing.T) {
	const edited, annotated, making = "generation: 2", "generation: 1, annotations: {force-sync: now}", "flux/db to make the Secret db"
	for name, c := range map[string]struct{ kind, metadata, spec, status, want string }{
		"not synced yet":             {external, edited, "", synced("1-a", "True"), "the ExternalSecret " + making},
		"synced":                     {external, edited, "", synced("2-a", "True"), ""},
		"failed":                     {external, edited, "", synced("1-a", "False"), "flux/db (SecretSyncedError) to make"},
		"synced, then failed":        {external, edited, "", synced("2-a", "False"), ""},
		"annotated":                  {external, annotated, "", synced("1-a", "True"), making},
		"annotated and synced":       {external, annotated, "", synced("1-b", "True"), ""},
		"created once":               {external, edited, "refreshPolicy: CreatedOnce", synced("1-a", "True"), ""},
		"never refreshed":            {external, edited, "refreshInterval: '0'", synced("1-a", "True"), ""},
		"refreshed only on a change": {external, edited, "refreshPolicy: OnChange, refreshInterval: 0s", synced("1-a", "True"), making},
		"making another Secret":      {external, edited, "target: {name: other}", synced("1-a", "True"), ""},
		"a second one that merges":   {external, "name: extra, generation: 1", "target: {name: db, creationPolicy: Merge}", "", "flux/extra to make the Secret db"},
		"not unsealed yet":           {sealed, edited, "", unsealed(1, "True"), "the SealedSecret " + making},
		"unsealed":                   {sealed, edited, "", unsealed(2, "True"), ""},
		"cannot be unsealed":         {sealed, edited, "", unsealed(2, "False"), "flux/db (NotSynced) to make"},
		"sealed, and annotated":      {sealed, annotated, "", unsealed(1, "True"), ""},
		"never given a status":       {sealed, edited, "", "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			v := newVault(t)
			v.maker(c.kind, "generation: 1", "", map[string]string{external: synced("1-a", "True"), sealed: unsealed(1, "True")}[c.kind])
			v.commit(2, "config")
			v.waits("the commit 2 to reach the Kustomization flux/secrets")
			v.maker(c.kind, c.metadata, c.spec, c.status)
			v.commit(2, "secrets")
			v.waits(c.want)

			v.commit(3, "config", "secrets") // it does not edit the maker
			v.waits("")
		})
	}
}

func TestAChangeCanBeOfAnyCommitAfterTheLastThatWasAppliedBeforeIt(t *testing.T) {
	v := newVault(t)
	v.commit(2, "config")
	second := v.now
	v.commit(3, "secrets")
	v.commit(4, "config")
	v.commit(5, "config")
	for at, want := range map[time.Time]string{second.Add(-time.Second): "2", second: "3", v.now.Add(-time.Second): "5", v.now: "5"} {
		if got := v.catalog.FirstSince(at, v.head); Short(got.ID) != want {
			t.Errorf("%v after the second commit: %q, want %q", at.Sub(second), got.ID, want)
		}
	}
}

func TestAMakerIsWaitedForThoughItsEditShowsBeforeItsKustomizationsAttempt(t *testing.T) {
	v := newVault(t)
	v.commit(2)
	v.maker(sealed, "generation: 2", "", unsealed(1, "True"))
	v.commit(2, "config", "secrets")
	v.waits("to make the Secret")
}

func TestAnEditIsNotOfACommitThatOnlyAnotherGitRepositoryHasFetched(t *testing.T) {
	v := newVault(t)
	v.commit(2, "config", "secrets")
	set(t, v.catalog, KindRepository, "quicker", fleet, fetched("3", 3))
	v.maker(sealed, "generation: 2", "", unsealed(2, "False"))
	v.waits("to make the Secret")

	v.commit(3, "config", "secrets")
	v.waits("")
}

func TestAKustomizationWhoseHealthCheckHangsOnAFailingMakerIsNotWaitedFor(t *testing.T) {
	const checking = `, conditions: [{type: Ready, status: Unknown}, {type: Reconciling, message: Running health checks}]`
	v := newVault(t)
	v.maker(external, "generation: 1", "", synced("1-a", "True"))
	set(t, v.catalog, KindKustomization, "secrets", fromGit, appliedGit("1")+checking)
	v.commit(2, "config")
	v.waits("to reach the Kustomization flux/secrets")

	v.maker(external, "generation: 1", "", synced("1-a", "False"))
	v.waits("")

	set(t, v.catalog, KindKustomization, "secrets", fromGit, appliedGit("1")) // it is free now, and the commit may mend the maker
	v.waits("to reach the Kustomization flux/secrets")
}

func TestAMakerThatIsDeletedOrFromAnotherRepositoryIsNotWaitedFor(t *testing.T) {
	for name, end := range map[string]func(*vault){
		"deleted": func(v *vault) { v.catalog.Remove(ref(KindSealedSecret, "db")) },
		"another repository": func(v *vault) {
			set(v.T, v.catalog, KindKustomization, "secrets", "sourceRef: {kind: GitRepository, name: other}", appliedGit("1"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			v := newVault(t)
			v.maker(sealed, "generation: 2", "", unsealed(1, "True"))
			v.waits("to make the Secret")
			end(v)
			v.waits("")
		})
	}
}

func TestOnlyASecretThatFollowsFluxsEditOfItsMakerComesWithACommit(t *testing.T) {
	for name, c := range map[string]struct {
		writes string
		after  time.Duration
		want   bool
	}{
		"before the status":       {byFlux, -time.Second, true},
		"a moment after it":       {byFlux + `, {manager: external-secrets, subresource: status, time: "2026-01-01T00:00:09Z"}`, time.Second, true},
		"rotated in the vault":    {byFlux, time.Hour, false},
		"the edit was not Flux's": {byFlux + `, {manager: kubectl-annotate, time: "2026-01-01T00:00:09Z"}`, 0, false},
	} {
		t.Run(name, func(t *testing.T) {
			v := newVault(t)
			metadata := "generation: 2, managedFields: [" + c.writes + "]"
			v.maker(external, metadata, "", synced("1-a", "True"))
			v.now = v.now.Add(time.Minute)
			v.maker(external, metadata, "", synced("2-a", "True"))
			v.db.Last.ChangedAt = v.now.Add(c.after)
			if got := v.catalog.BringerOfSecret(v.db, 2*time.Second); (got != nil) != c.want {
				t.Errorf("brought by %v", got)
			}
		})
	}
}

func TestAMakerMovesWithItsEditItsSecretAndTheCommitThatIsWaitedFor(t *testing.T) {
	v := newVault(t)
	var awaited []Commit
	step := func(what string, moves bool, act func()) {
		t.Helper()
		v.now = v.now.Add(time.Minute)
		act()
		if _, at := v.catalog.LastMakerMove(awaited, source.View{v.db}); at.Equal(v.now) != moves {
			t.Errorf("%s: moved at %v, and it is %v", what, at, v.now)
		}
	}
	step("edited", true, func() { v.maker(external, "generation: 2", "", synced("1-a", "True")) })
	step("made", true, func() { v.maker(external, "generation: 2", "", synced("2-a", "True")) })
	step("a refresh fails", false, func() { v.maker(external, "generation: 2", "", synced("2-a", "False")) })
	step("the commit is applied", true, func() { v.commit(2, "config", "secrets"); awaited = []Commit{v.head} })
	step("a later one is", false, func() { v.commit(3, "config", "secrets") })
}
