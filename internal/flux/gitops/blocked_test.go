package gitops

import (
	"strings"
	"testing"
)

func TestAWaitForACommitEndsWhereThatCannotGoOn(t *testing.T) {
	const (
		old, awaited = "aaaaaaa", "bbbbbbb"
		address      = "url: 'https://git.example/fleet'"
	)
	fails := func(reason, attempted string) string {
		return `lastAppliedRevision: "main@sha1:aaaaaaa", lastAttemptedRevision: "main@sha1:` + attempted + `", conditions: [{type: Ready, status: "False", reason: ` + reason + `}]`
	}
	has := func(commit string) string { return `artifact: {revision: "main@sha1:` + commit + `"}` }
	for name, c := range map[string]struct {
		// The first two are the spec and the status of the repository. Infra is the status of a Kustomization that does not apply the release.
		fleet, fetched, spec, apps, infra, blocked string
	}{
		"it fails with the commit":      {"", has(awaited), "", fails("BuildFailed", awaited), "", "flux/apps (BuildFailed) cannot apply"},
		"it failed before the commit":   {"", has(awaited), "", fails("BuildFailed", "0000000"), appliedGit(awaited), ""},
		"it is suspended":               {"", has(awaited), "suspend: true", appliedGit(old), "", "is suspended"},
		"it was suspended after it":     {"", has(awaited), "suspend: true", appliedGit(awaited), "", ""},
		"another team's fails":          {"", has(awaited), "", appliedGit(awaited), fails("BuildFailed", awaited), ""},
		"its dependency fails":          {"", has(awaited), "dependsOn: [{name: infra}]", fails("DependencyNotReady", old), fails("BuildFailed", awaited), "flux/infra"},
		"its repository is suspended":   {"suspend: true", has(old), "", appliedGit(old), "", "flux/fleet cannot fetch"},
		"its repository fails":          {"", has(old) + `, conditions: [{type: Ready, status: "False", reason: Gone}]`, "", appliedGit(old), "", "Gone"},
		"it fails once it has the same": {"", has(awaited) + `, conditions: [{type: Ready, status: "False", reason: Gone}]`, "", appliedGit(awaited), "", ""},
	} {
		f := newFlux(t)
		f.set(KindRepository, "fleet", "", address+", "+c.fleet, c.fetched)
		f.set(KindKustomization, "infra", "", fromGit, c.infra)
		f.set(KindKustomization, "apps", "", fromGit+", "+c.spec, c.apps)
		if got := f.target.Awaited(f.rel, nil, nil).Blocked; !strings.Contains(got, c.blocked) || (got == "") != (c.blocked == "") {
			t.Errorf("%s: blocked by %q, want %q", name, got, c.blocked)
		}
	}
}

func TestAReleaseThatAnotherObjectMakesWaitsForThatOnesKustomization(t *testing.T) {
	f := newFlux(t)
	f.rel.AppliedBy = nil
	sets := []Ref{ref(KindKustomization, "sets")}
	f.set(KindKustomization, "broken", "", fromGit, appliedGit("aaaaaaa"))
	f.set(KindKustomization, "first", "", fromGit, appliedGit("bbbbbbb"))
	f.set(KindKustomization, "sets", "", fromGit, appliedGit("aaaaaaa"))
	if got := f.target.Awaited(f.rel, nil, sets); !strings.Contains(got.For, "flux/sets") {
		t.Errorf("before that has the commit: %+v", got)
	}
	f.set(KindKustomization, "sets", "", fromGit, appliedGit("bbbbbbb"))
	if got := f.target.Awaited(f.rel, nil, sets); got != (Obstacle{}) {
		t.Errorf("once it has: %+v", got)
	}
}
