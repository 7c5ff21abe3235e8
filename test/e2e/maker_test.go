package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/test/flux"
	"github.com/values-watcher/values-watcher/test/harness"
	"github.com/values-watcher/values-watcher/test/proxy"
)

const (
	synced     = "{syncedResourceVersion: $GENERATION-a, conditions: [{type: Ready, status: 'True'}]}"
	cannotSync = "{syncedResourceVersion: 1-a, conditions: [{type: Ready, status: 'False', reason: SecretSyncedError}]}"
	newKey     = "spec: {dataFrom: [{extract: {key: new}}]}"
	bothNew    = "{user: new, password: new}"
)

var withPassword = from("ConfigMap/values", "Secret/db")

// withMaker is a world at its first commit. The Kustomization config applies web's user, and secrets the
// ExternalSecret that makes the Secret db. The test plays external-secrets, and no owner reference links the two.
func withMaker(t *testing.T, env *harness.Env, patches ...string) (*harness.World, harness.Foreign) {
	t.Helper()
	t.Parallel()
	w := env.World(t)
	commit(w, 1, "user: old")
	kustomize(w, "secrets", 1, 1)
	maker := w.Foreign(harness.ExternalSecret, "vault", "spec: {target: {name: db}}\n"+w.AppliedBy("secrets"))
	password(w, "old")
	maker.SetStatus(synced)
	w.Release("web", append([]string{withPassword}, patches...)...)
	settle(w, "web")
	return w, maker
}

func password(w *harness.World, password string) {
	w.T.Helper()
	w.Source("Secret/db", "values.yaml", "password: "+password)
}

// editMaker has the Kustomization secrets apply the second commit.
func editMaker(w *harness.World, maker harness.Foreign) {
	w.T.Helper()
	fetch(w, "fleet", 2)
	kustomize(w, "secrets", 2, 1)
	maker.PatchAs("kustomize-controller", newKey)
	kustomize(w, "secrets", 2, 2)
}

// heldFor waits until the watcher's note on web has this in it.
func heldFor(w *harness.World, what string) {
	w.T.Helper()
	w.Await(func() error {
		state := w.Object("web").Metadata.Annotations["valueswatcher.dev/state"]
		return unless(strings.Contains(state, what), "the state is %q", state)
	})
}

func TestCommitWaitsForTheSecretThatItAsksFor(t *testing.T) {
	t.Parallel()
	env := harness.NewEnv(t, harness.Options{Flux: flux.Options{Git: true}})
	for name, scenario := range map[string]func(*testing.T, *harness.Env){
		"the user comes first": userFirst, "the password comes first": passwordFirst, "behind the gate, with a restart": makerBehindTheGate,
		"the Secret stays as it is": secretStays, "the maker fails": makerFails, "another commit comes": anotherCommit,
		"another commit comes within the debounce": commitWithinDebounce, "the user's Kustomization skips the commit": skippedCommit,
		"an also-watch Secret": lookedUpSecret, "a kubeconfig": madeKubeConfig,
		"without the rights": withoutMakerRights, "the CRD comes later": makerInstalledLater,
	} {
		t.Run(name, func(t *testing.T) { scenario(t, env) })
	}
}

func userFirst(t *testing.T, env *harness.Env) {
	w, maker := withMaker(t, env)
	x := w.Watch("--debounce=1s")

	commit(w, 2, "user: new")
	x.AwaitMetric(1, "held_releases", "hold=revision")
	editMaker(w, maker)

	heldFor(w, "to make the Secret db")
	contains(t, w.AwaitEvent("web", "Held").Message, "the ExternalSecret "+w.Namespace+"/vault to make the Secret db")
	explained, _ := command(w, "explain web")
	contains(t, explained, "Held", "externalsecret vault")
	password(w, "new")
	maker.SetStatus(synced)
	equal(t, "revision", revision(w.AwaitDeployed("web", bothNew)), 2)
	contains(t, w.AwaitEvent("web", "ReconcileRequested").Message, "at 0000002")
	equal(t, "reads of a maker", len(x.Proxy.Requests("get", "externalsecrets")), 0)
}

func passwordFirst(t *testing.T, env *harness.Env) {
	w, maker := withMaker(t, env)
	x := w.Watch("--debounce=2s")

	editMaker(w, maker)
	maker.SetStatus(synced)
	password(w, "new")

	x.AwaitMetric(1, "held_releases", "hold=revision")
	heldFor(w, "to reach the Kustomization "+w.Namespace+"/config")
	commit(w, 2, "user: new")
	equal(t, "revision", revision(w.AwaitDeployed("web", bothNew)), 2)
}

func makerBehindTheGate(t *testing.T, env *harness.Env) {
	w, maker := withMaker(t, env, inShop)
	x := w.WatchGated()
	x.AwaitState("web", "current")

	editMaker(w, maker)
	commit(w, 2, "user: new")
	x.AwaitMetric(1, "held_releases", "hold=revision")
	x.Stop()
	w.WatchGated()

	heldFor(w, "to make the Secret db")
	password(w, "new")
	maker.SetStatus(synced)
	equal(t, "revision", revision(w.AwaitDeployed("web", bothNew)), 2)
}

func secretStays(t *testing.T, env *harness.Env) {
	w, maker := withMaker(t, env)
	x := w.Watch("--debounce=1s")
	editMaker(w, maker)
	commit(w, 2, "user: new")
	heldFor(w, "to make the Secret db")

	reported := time.Now()
	maker.SetStatus(synced)

	x.AwaitMetric(1, "triggers_total")
	equal(t, "it left a debounce for the Secret to show", time.Since(reported) >= time.Second, true)
	w.AwaitDeployed("web", "{user: new, password: old}")
}

func makerFails(t *testing.T, env *harness.Env) {
	w, maker := withMaker(t, env)
	x := w.Watch("--revision-wait=3s")

	editMaker(w, maker)
	maker.SetStatus(cannotSync)
	commit(w, 2, "user: new")

	contains(t, w.AwaitEvent("web", "ReconcileRequested").Message, "gave up waiting for the ExternalSecret "+w.Namespace+"/vault (SecretSyncedError)")
	w.AwaitDeployed("web", "{user: new, password: old}")
	kustomize(w, "secrets", 3, 3)
	commit(w, 3, "user: newer")
	w.AwaitDeployed("web", "{user: newer, password: old}")
	equal(t, "times that it gave up", strings.Count(x.Log(), "gave up waiting"), 1)
}

func anotherCommit(t *testing.T, env *harness.Env) {
	w, maker := withMaker(t, env)
	x := w.Watch()
	editMaker(w, maker)
	commit(w, 2, "user: misspelt")
	x.AwaitMetric(1, "held_releases", "hold=revision")

	kustomize(w, "secrets", 3, 3)
	commit(w, 3, "user: new")

	heldFor(w, "to make the Secret db")
	password(w, "new")
	maker.SetStatus(synced)
	equal(t, "revision", revision(w.AwaitDeployed("web", bothNew)), 2)
}

func commitWithinDebounce(t *testing.T, env *harness.Env) {
	w, maker := withMaker(t, env)
	editMaker(w, maker)
	w.Watch("--debounce=2s")
	commit(w, 2, "user: new")

	kustomize(w, "secrets", 3, 3)
	commit(w, 3, "user: new")

	heldFor(w, "to make the Secret db")
	password(w, "new")
	maker.SetStatus(synced)
	equal(t, "revision", revision(w.AwaitDeployed("web", bothNew)), 2)
}

func skippedCommit(t *testing.T, env *harness.Env) {
	w, maker := withMaker(t, env)
	editMaker(w, maker)
	maker.SetStatus(cannotSync)
	w.Watch("--debounce=1s")

	fetch(w, "fleet", 3)
	kustomize(w, "secrets", 3, 3)
	kustomize(w, "config", 3, 1)
	w.ApplyValues("config", "values", "user: new")
	kustomize(w, "config", 3, 3)

	heldFor(w, "to make the Secret db")
	password(w, "new")
	maker.SetStatus(synced)
	equal(t, "revision", revision(w.AwaitDeployed("web", bothNew)), 2)
}

func lookedUpSecret(t *testing.T, env *harness.Env) {
	w, maker := withMaker(t, env, fromValues, setting("also-watch", "Secret/db"))
	w.Watch("--debounce=1s")
	editMaker(w, maker)
	commit(w, 2, "user: new")
	heldFor(w, "to make the Secret db")

	password(w, "new")
	maker.SetStatus(synced)

	equal(t, "revision", revision(w.AwaitDeployed("web", "user: new")), 2)
}

func madeKubeConfig(t *testing.T, env *harness.Env) {
	w, maker := withMaker(t, env)
	w.Release("remote", fromValues, harness.NoController, "spec: {kubeConfig: {secretRef: {name: db, key: values.yaml}}}")
	x := w.Watch()

	editMaker(w, maker)
	commit(w, 2, "user: new")

	contains(t, w.AwaitEvent("remote", "Held").Message, "to make the Secret db")
	password(w, "new")
	maker.SetStatus(synced)
	x.AwaitMetric(2, "triggers_total")
	equal(t, "lists of makers, for two releases", len(x.Proxy.Requests("list", "externalsecrets")), 1)
}

func withoutMakerRights(t *testing.T, env *harness.Env) {
	w, maker := withMaker(t, env)
	p := w.Proxy(w.Shipped())
	p.SetFault(proxy.On("", "externalsecrets", proxy.Refuse(http.StatusForbidden)))
	x := w.Start(p).AwaitReady()

	editMaker(w, maker)
	commit(w, 2, "user: new")

	w.AwaitDeployed("web", "{user: new, password: old}")
	equal(t, "times that it says so", strings.Count(x.Log(), "ExternalSecret is forbidden"), 1)
	equal(t, "errors in the log", strings.Contains(x.Log(), `"level":"error"`), false)
	equal(t, "requests for them", len(p.Requests("", "externalsecrets")), 1)
}

// makerInstalledLater is the only scenario that installs the kind SealedSecret.
func makerInstalledLater(t *testing.T, env *harness.Env) {
	const unsealed = "{observedGeneration: $GENERATION, conditions: [{type: Synced, status: 'True'}]}"
	w := fromGit(t, env, "user: old", from("ConfigMap/values", "Secret/db?"))
	settle(w, "web")
	x := w.Watch()
	equal(t, "it speaks of the missing kind", strings.Contains(x.Log(), "SealedSecret"), false)

	maker := w.Foreign(harness.SealedSecret, "db", w.AppliedBy("apps"))
	commit(w, 2, "user: new")
	w.GitObject(gitops.KindKustomization, "apps", fromFleet, fmt.Sprintf("{lastAttemptedRevision: 'main@sha1:0000002', "+
		"lastAppliedRevision: 'main@sha1:0000001', inventory: {entries: [{id: %s_db_bitnami.com_SealedSecret, v: v1alpha1}]}}", w.Namespace))
	w.Await(func() error {
		return unless(len(x.Proxy.Requests("watch", "sealedsecrets")) > 0, "they are not watched")
	})
	kustomize(w, "apps", 2, 2)

	heldFor(w, "the SealedSecret "+w.Namespace+"/db to make the Secret db")
	password(w, "new")
	maker.SetStatus(unsealed)
	equal(t, "revision", revision(w.AwaitDeployed("web", bothNew)), 2)
}
