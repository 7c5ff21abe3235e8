package explain_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/values-watcher/values-watcher/test/harness"
)

// ranAt is the status of a Kustomization whose last run was then.
func ranAt(at time.Time) string {
	return fmt.Sprintf("{history: [{lastReconciled: %q, lastReconciledDuration: 50ms, lastReconciledStatus: ReconciliationSucceeded}]}", at.UTC().Format(time.RFC3339))
}

func TestNoCommandEventOrLogShowsASecretWhicheverWayItCame(t *testing.T) {
	u := newGitUser(t)
	const fromVars = "{postBuild: {substituteFrom: [{kind: Secret, name: %s}]}}"
	u.Source("Secret/vars", "PW", password)
	u.Source("Secret/rotated", "PW", "the next one")
	u.GitObject("Kustomization", "apps", fmt.Sprintf(fromVars, "vars"), "{}")
	u.GitObject("Kustomization", "behind", fmt.Sprintf(fromVars, "rotated"), ranAt(time.Now().Add(-time.Hour)))
	u.ApplyValues("apps", "passed-on", password)
	u.GitObject("Kustomization", "child", "{postBuild: {substituteFrom: [{kind: ConfigMap, name: passed-on}]}}", "{}")

	// As a name the password is invalid, so Helm fails and quotes it.
	planted := fmt.Sprintf("{name: %[1]s, db: {url: 'pg://u:%[1]s@db'}, level: info}", password)
	for _, by := range []string{"apps", "behind", "child", "deleted"} {
		u.ApplyValues(by, by, planted)
		u.Release(by, harness.From("ConfigMap/"+by))
	}
	u.Release("inline", u.AppliedBy("apps"), fmt.Sprintf("spec: {values: {name: %[1]s, db: [%[1]s]}}", password))
	u.Release("key", u.AppliedBy("apps"), harness.NoController, "spec: {values: {users: {"+password+": admin}}}")
	u.Source("Secret/db", "values.yaml", fmt.Sprintf("{name: %[1]s, db: {pw:%[1]s, users: [%[1]s]}}", password), "pw", "a,"+password+"=b")
	u.Release("secret", harness.From("Secret/db", "Secret/db:pw@pw"))
	releases := []string{"apps", "behind", "child", "deleted", "inline", "secret"}
	for _, name := range releases {
		u.AwaitStalled(name)
		u.has(u.Object(name).Condition("Ready").Message, password)
		u.store(name, 7, "deployed", fmt.Sprintf(`{"db": {"url": %[1]q, "pw:%[2]s": null}}`, password, password))
	}

	u.has(u.output(0, "values", "apps"), "db.url (masked)", "level info")
	u.has(u.output(0, "values", "behind"), "level (masked)", "Secret/rotated may have changed since")
	u.has(u.output(0, "explain", "apps"), "[redacted]")
	u.has(u.output(0, "values", "key"), "users.(masked) admin")
	viewer := u.viewer()
	for who, names := range map[user][]string{u: releases, viewer: {"apps"}} { // each run searches all that is printed
		who.output(0, "status", "--output=json")
		for _, name := range names {
			for _, command := range []string{"values", "history", "diff", "explain"} {
				who.output(0, command, name, "--output=json")
			}
		}
		who.command("wait", "-n", u.Namespace, "--timeout=2s")
	}
	edits := configMap("apps", "db: {url: '${PW}'}") + configMap("behind", "a: 1") + configMap("child", "a: 1") + configMap("deleted", "a: 1") + helmRelease("inline", echoChart)
	secret := func(keys string) string {
		return "---\n{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {" + strings.ReplaceAll(keys, "@", password) + "}}"
	}
	for _, format := range []string{"--output=", "--output=json", "--output=yaml", "--output=markdown"} {
		u.has(u.diff(0, edits+secret("values.yaml: '{db: {pw: a,@2}}', pw: '@3'"), format), "db.url")
	}
	viewer.diff(0, edits)
	for keys, code := range map[string]int{"values.yaml: '*@', pw: a": 0, "values.yaml: '', pw: 'a,@'": 0, "pw:@": 1, "@": 0} {
		u.diff(code, secret(keys))
	}

	watcher := u.Watch("--log-level=debug")
	u.ApplyValues("apps", "apps", "{level: debug, pw:"+password+"}")
	u.Source("Secret/db", "values.yaml", "{db: {other:"+password+"}}", "pw", password)
	for _, name := range []string{"apps", "secret"} {
		u.AwaitReady(name)
		u.Await(func() error { return harness.Unless(len(u.Events(name, "")) > 0, "no event on %s", name) })
	}
	u.lacks(fmt.Sprint(u.Events("", ""))+watcher.Log()+watcher.Metrics(), password)
}
