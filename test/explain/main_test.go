// Package explain_test runs the commands, all but run, against a real API server.
package explain_test

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/test/flux"
	"github.com/values-watcher/values-watcher/test/harness"
)

// password is planted in Secrets. As a name it is invalid, so Helm fails and quotes it.
const password = "Canary_9f3kQ"

func TestMain(m *testing.M) { harness.Main(m) }

// user runs the commands in a World.
type user struct {
	*harness.World
	config *rest.Config
}

func newUser(t *testing.T) user {
	t.Helper()
	t.Parallel()
	w := harness.New(t)
	return user{w, w.Cluster.Config}
}

// newGitUser is newUser in a second cluster, which has the CRDs of Kustomizations.
func newGitUser(t *testing.T) user {
	t.Helper()
	t.Parallel()
	w := harness.Shared(t, "git", harness.Options{Flux: flux.Options{Git: true}})
	return user{w, w.Cluster.Config}
}

// viewer returns a user who may read ConfigMaps and HelmReleases, in the World's namespace only.
func (u user) viewer() user {
	u.T.Helper()
	u.Apply(fmt.Sprintf(`
apiVersion: v1
kind: ServiceAccount
metadata: {name: viewer, namespace: %[1]s}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: viewer, namespace: %[1]s}
rules: [{apiGroups: ["", helm.toolkit.fluxcd.io], resources: [helmreleases, configmaps], verbs: [get, list]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: viewer, namespace: %[1]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: viewer}
subjects: [{kind: ServiceAccount, name: viewer, namespace: %[1]s}]
`, u.Namespace))
	var err error
	u.config, err = u.Cluster.As(u.T.Context(), u.Namespace, "viewer")
	u.Must(err)
	u.Await(func() error { // RBAC takes a moment
		_, stderr, code := u.Command(u.config, "status", "-n", u.Namespace)
		return harness.Unless(code == 0, "%s", stderr)
	})
	return u
}

// command returns all that a command prints, which must hold no Secret, no digest and no escape code.
func (u user) command(args ...string) (stdout, stderr string, code int) {
	u.T.Helper()
	stdout, stderr, code = u.Command(u.config, args...)
	u.lacks(stdout+stderr, password, base64.RawStdEncoding.EncodeToString([]byte(password)), "sha256:", "\x1b", `\u001b`, "\u009b", "\u202e")
	return stdout, stderr, code
}

// run is command with an exit code to expect.
func (u user) run(wantCode int, args ...string) (stdout, stderr string) {
	u.T.Helper()
	stdout, stderr, code := u.command(args...)
	if code != wantCode {
		u.T.Fatalf("%v exited with %d, want %d:\n%s%s", args, code, wantCode, stdout, stderr)
	}
	return stdout, stderr
}

// explain waits until a release has these findings, where a stuck one ends in "!", and returns the text about
// it. The real helm-controller often reconciles once more, and for that moment the findings are others.
func (u user) explain(name string, want ...string) (text string) {
	u.T.Helper()
	wantCode := 0
	if strings.Contains(strings.Join(want, ""), "!") {
		wantCode = 2
	}
	u.Await(func() error {
		var code int
		text, _, code = u.command("explain", name, "-n", u.Namespace, "--check")
		var got []string
		for _, title := range findingTitle.FindAllStringSubmatch(text, -1) {
			got = append(got, strings.Replace(title[1], " (stuck)", "!", 1))
		}
		return harness.Unless(slices.Equal(got, want) && code == wantCode, "got %v and exit code %d, want %v and %d:\n%s", got, code, want, wantCode, text)
	})
	return text
}

var findingTitle = regexp.MustCompile(`(?m)^  ([A-Z]\w+(?: \(stuck\))?)$`)

// awaitRow waits until status prints this text, but for padding, and returns its notes.
func (u user) awaitRow(row string) (stderr string) {
	u.T.Helper()
	u.Await(func() error {
		var stdout string
		stdout, stderr = u.run(0, "status", "-n", u.Namespace)
		return harness.Unless(strings.Contains(squeeze(stdout), row), "%q is not in:\n%s", row, stdout)
	})
	return stderr
}

func (u user) has(text string, wanted ...string) {
	u.T.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			u.T.Errorf("%q is not in:\n%s", want, text)
		}
	}
}

func (u user) lacks(text string, unwanted ...string) {
	u.T.Helper()
	for _, s := range unwanted {
		if strings.Contains(text, s) {
			u.T.Errorf("%q is in:\n%q", s, text)
		}
	}
}

// stall makes a release that is out of retries, because of a value in the Secret of the same name.
func (u user) stall(name string) {
	u.T.Helper()
	u.Source("Secret/"+name, "values.yaml", "name: "+password)
	u.Release(name, harness.From("Secret/"+name))
	u.AwaitStalled(name)
	u.settle(name)
}

// settle uses up the reconcile that the real helm-controller often has in its queue, which would pick up the test's next edit.
func (u user) settle(name string) {
	u.T.Helper()
	u.Reconcile(name)
	u.AwaitRelease(name, "idle", (*release.Release).AtRest)
}

// staged makes a release that no controller sees, with these old conditions, each written "Type Status Reason message".
func (u user) staged(name, spec string, conditions ...string) {
	u.T.Helper()
	u.Release(name, harness.NoController, spec)
	for i, c := range conditions {
		f := strings.SplitN(c, " ", 4)
		conditions[i] = fmt.Sprintf(`{type: %s, status: %q, reason: %s, message: %+q, observedGeneration: 1, lastTransitionTime: "2020-01-01T00:00:00Z"}`, f[0], f[1], f[2], f[3])
	}
	u.PatchStatus(name, fmt.Sprintf("status: {observedGeneration: 1, conditions: [%s]}", strings.Join(conditions, ", ")))
}

// squeeze removes the padding of tables.
func squeeze(text string) string {
	var lines []string
	for line := range strings.Lines(text) {
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	return strings.Join(lines, "\n")
}
