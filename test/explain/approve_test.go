package explain_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/test/harness"
)

var frozen = harness.Setting("freeze", "true")

// installed makes a release, and waits until Flux has nothing more in hand.
func (u user) installed(name string, patches ...string) {
	u.T.Helper()
	u.Release(name, patches...)
	u.AwaitInstalled(name)
}

// awaitState waits until the watcher has stored a state that fits.
func (u user) awaitState(name, what string, fits func(release.State) bool) {
	u.T.Helper()
	u.AwaitRelease(name, what, func(r *release.Release) bool {
		state, _ := release.ParseState(r.State)
		return fits(state)
	})
}

func hasRecord(s release.State) bool { return s.Changes != "" }

func awaitsApproval(s release.State) bool { return s.Approval != "" }

// mayPatchReleases gives the viewer that right too.
func (u user) mayPatchReleases() {
	u.T.Helper()
	u.Apply(fmt.Sprintf(`
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: viewer, namespace: %s}
rules:
- {apiGroups: ["", helm.toolkit.fluxcd.io], resources: [helmreleases, configmaps], verbs: [get, list]}
- {apiGroups: [helm.toolkit.fluxcd.io], resources: [helmreleases], verbs: [patch]}
`, u.Namespace))
}

func TestApproveShowsTheChangeAndLetsItThroughAFreezeOnce(t *testing.T) {
	u := newUser(t)
	u.Values("values", "image: a")
	u.Source("Secret/db", "values.yaml", "pw: old")
	u.installed("web", harness.From("ConfigMap/values", "Secret/db"), frozen, "spec: {values: {replicas: 1}}")
	u.Watch()
	u.awaitState("web", "recorded", hasRecord)
	stdout, _ := u.run(0, "approve", "web", "-n", u.Namespace, "--yes")
	u.has(stdout, "Nothing to approve")

	u.Values("values", "image: b")
	u.Source("Secret/db", "values.yaml", "pw: "+password)
	u.awaitState("web", "held", awaitsApproval)

	stdout, stderr := u.run(1, "approve", "web", "-n", u.Namespace)
	u.has(stdout+stderr, "\n  image", "\n  pw", "the end of the freeze on the HelmRelease", "no terminal", "--yes")
	u.lacks(stdout, "replicas")
	if token := u.Get("web").Approved; token != "" {
		t.Fatalf("it has written %q without a yes", token)
	}
	u.run(0, "approve", "web", "-n", u.Namespace, "--yes")
	u.AwaitDeployed("web", "{image: b, replicas: 1, pw: "+password+"}")
	u.AwaitEvent("web", "Approved")
	u.AwaitRelease("web", "free of the approval", func(r *release.Release) bool { return r.Approved == "" })

	u.Values("values", "image: c")
	u.awaitState("web", "held again", awaitsApproval)
}

func TestWhoMayPatchAReleaseMayApproveItWithoutReadingItsSecretOrNamespace(t *testing.T) {
	u := newUser(t)
	u.annotateNamespace("freeze", "true")
	u.Source("Secret/db", "values.yaml", "pw: old")
	u.installed("web", harness.From("Secret/db"))
	u.Watch()
	u.awaitState("web", "recorded", hasRecord)
	u.Source("Secret/db", "values.yaml", "pw: "+password)
	u.awaitState("web", "held", awaitsApproval)

	viewer := u.viewer()
	_, stderr := viewer.run(1, "approve", "web", "-n", u.Namespace, "--yes")
	u.has(stderr, "needs the right to patch the release")

	u.mayPatchReleases()
	u.Await(func() error { // RBAC takes a moment
		stdout, stderr, code := viewer.command("approve", "web", "-n", u.Namespace, "--yes")
		return harness.Unless(code == 0 && strings.Contains(stdout, "paths could not be shown"), "%s%s", stdout, stderr)
	})
	u.AwaitDeployed("web", "pw: "+password)
}

func TestApproveWritesNothingWhereNoApprovalWouldHelp(t *testing.T) {
	u := newUser(t)
	for name, c := range map[string]struct {
		patches []string
		want    string
	}{
		"unwatched": {[]string{frozen, harness.Unlabelled}, "is not watched"},
		"unstaged":  {nil, "need no approval"},
		"suspended": {[]string{frozen, "spec: {suspend: true}"}, "is suspended"},
		"missing":   {[]string{frozen, harness.From("ConfigMap/absent")}, "values that are missing"},
	} {
		u.Release(name, append(c.patches, harness.NoController)...)
		before := u.Get(name).ResourceVersion
		_, stderr := u.run(1, "approve", name, "-n", u.Namespace, "--yes")
		if u.has(stderr, c.want); u.Get(name).ResourceVersion != before {
			t.Errorf("%s has been written", name)
		}
	}
	u.Release("new", frozen, harness.NoController, "spec: {values: {a: 1}}")
	u.has(u.output(0, "approve", "new", "--yes"), "Nothing to approve")
}

func TestApproveNamesTheHoldThatItDoesNotPass(t *testing.T) {
	u := newUser(t)
	u.Values("values", "name: good")
	u.installed("db", harness.From("ConfigMap/values"))
	u.installed("web", harness.From("ConfigMap/values"), frozen, "spec: {dependsOn: [{name: db}]}")
	u.Values("values", "name: NOT_VALID")
	u.Reconcile("db")
	u.AwaitStalled("db")

	stdout, _ := u.run(0, "approve", "web", "-n", u.Namespace, "--yes")
	u.has(stdout, "still waits for", "the hold failed-dependency")
}

// annotateNamespace gives the user's Namespace one of the watcher's annotations.
func (u user) annotateNamespace(name, value string) {
	u.T.Helper()
	u.Apply(fmt.Sprintf("apiVersion: v1\nkind: Namespace\nmetadata: {name: %s, annotations: {valueswatcher.dev/%s: %q}}", u.Namespace, name, value))
}
