package explain_test

import (
	"fmt"
	"testing"

	"github.com/values-watcher/values-watcher/test/harness"
)

func (u user) store(name string, number int, status, config string) {
	u.T.Helper()
	u.StoreRevision(name, number, fmt.Sprintf(`{"version": %d, "info": {"status": %q, "last_deployed": "2026-01-02T03:04:05.6Z", "description": %q},
		"chart": {"metadata": {"version": "1.0.0"}}, "config": %s}`, number, status, password, config))
}

func (u user) output(wantCode int, args ...string) string {
	u.T.Helper()
	stdout, stderr := u.run(wantCode, append(args, "-n", u.Namespace)...)
	return squeeze(stdout + stderr)
}

func TestValuesNamesEachOriginAndWhatItOverrides(t *testing.T) {
	u := newUser(t)
	u.Values("common", "log: {level: info, json: true}\nlogin: 1")
	u.Source("Secret/db", "pw", password)
	u.Release("web", harness.NoController, harness.From("ConfigMap/common", "Secret/db:pw@db.password"), "spec: {values: {log: {level: warn}}}")

	u.has(u.output(0, "values", "web"), "db.password (masked) Secret/db key pw\nlog.json true ConfigMap/common key values.yaml\n"+
		"log.level warn spec.values ConfigMap/common key values.yaml\nlogin 1")
	u.lacks(u.output(0, "values", "web", ".log"), "login", "db.password")
	u.has(u.output(1, "values", "web", "log.levl"), "did you mean log.level?")
	shown, _, _ := u.Command(u.config, "values", "web", "-n", u.Namespace, "--show-secrets")
	u.has(shown, password)

	viewer := u.viewer()
	u.has(viewer.output(0, "values", "web"), "log.json true", "Not checked:", "Secret/db in "+u.Namespace+": you may not read it")
	u.has(viewer.diff(0, configMap("common", "log: {level: info}\nlogin: 1")), "web unknown not checked: Secret/db", "log.json: removed true", "you may not read it")
	u.has(viewer.diff(2, configMap("common", "["), "--check"), "web invalid")
	u.has(viewer.output(0, "history", "web"), "Helm's storage", "you may not read it")
	u.has(viewer.output(1, "wait", "web"), "cannot tell", "you may not read it")
}

func TestHistoryAndDiffReadHelmsStorage(t *testing.T) {
	u := newUser(t)
	storage := user{u.Neighbour(), u.config}
	u.Values("cfg", "a: 3\nbig: 1000000")
	u.Release("web", harness.NoController, harness.From("ConfigMap/cfg"), "spec: {releaseName: shop, storageNamespace: "+storage.Namespace+"}")
	storage.store("shop", 9, "superseded", `{"a": 1, "gone": "`+password+`", "big": 1000000}`)
	storage.store("shop", 10, "deployed", `{"a": 2, "big": 1000000}`)
	storage.store("shop", 11, "failed", `{"a": 2, "big": 1000000, "new": {"x": 1}}`)

	u.has(u.output(0, "history", "web"), "9 2026-01-02T03:04:05Z 1.0.0 superseded Helm has kept no earlier revision to compare with\n"+
		"10 2026-01-02T03:04:05Z 1.0.0 deployed a: changed\ngone: removed\n11 2026-01-02T03:04:05Z 1.0.0 failed new.x: added")
	u.has(u.output(0, "diff", "web"), "web upgrade a: (masked) -> 3\n1 of 1")
	u.has(u.output(0, "diff", "web", "--show-secrets"), "a: 2 -> 3")
	u.Patch("web", "spec: {kubeConfig: {secretRef: {name: remote}}}")
	u.has(u.output(0, "history", "web"), "Not checked:", "on another cluster")
}
