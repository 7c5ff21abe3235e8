package explain_test

import (
	"strconv"
	"testing"

	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/test/harness"
)

// waiting starts wait, and returns once it watches. The function returns its output, and checks its exit code.
func (u user) waiting(args ...string) func(wantCode int) string {
	u.T.Helper()
	through := u.Proxy(u.config)
	var output string
	exited := make(chan int, 1)
	go func() {
		stdout, stderr, code := u.Command(through.Config, append([]string{"wait", "-n", u.Namespace, "--timeout=90s"}, args...)...)
		output = squeeze(stdout + stderr)
		exited <- code
	}()
	u.Await(func() error {
		return harness.Unless(len(through.Requests("watch", "helmreleases")) > 0, "wait is not watching")
	})
	return func(wantCode int) string {
		u.T.Helper()
		if code := <-exited; code != wantCode {
			u.T.Fatalf("wait exited with %d, want %d:\n%s", code, wantCode, output)
		}
		u.lacks(output, password)
		return output
	}
}

func TestWaitEndsOnlyWhenTheNewValuesAreReady(t *testing.T) {
	u := newUser(t)
	u.shop()
	u.has(u.output(0, "wait"), "2 of 2 releases are delivered")
	u.Values("common", "rollout: 2")
	u.has(u.output(1, "wait", "--timeout=3s"), "web waiting Flux has not attempted", "timed out after 3s")

	end := u.waiting()
	u.Watch()
	u.has(end(0), "web: Flux is running a Helm action", "2 of 2 releases are delivered")
	u.has(u.Rendered("web", "values"), "rollout")
}

func TestWaitCountsOnlyAFailureWithTheCurrentValues(t *testing.T) {
	u := newUser(t)
	u.stall("web")
	u.has(u.output(2, "wait", "web"), "web failed it has failed with the current values", "[redacted]")

	u.Source("Secret/web", "values.yaml", "a: 1")
	end := u.waiting("web")
	u.Watch()
	end(0)

	u.Source("Secret/web", "values.yaml", "breakTemplate: true")
	u.has(u.output(2, "wait", "-o", "json"), `"state": "failed"`)
}

func TestWaitFailsAtOnceForAReleaseThatCannotGetItsValues(t *testing.T) {
	u := newUser(t)
	u.shop()
	u.Values("common", "a: 1")
	end := u.waiting("web")
	u.DeleteSource("ConfigMap/common")
	u.has(end(2), "web failed ConfigMap/common key values.yaml is missing")

	u.Patch("web", "spec: {suspend: true}")
	u.Values("common", "a: 2")
	u.has(u.output(2, "wait", "web"), "it is suspended")
}

func TestWaitNoticesAHaltInAnotherNamespace(t *testing.T) {
	u := newUser(t)
	canary := u.Neighbour()
	for wave, w := range []*harness.World{canary, u.World} {
		w.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: " + w.Namespace + ", annotations: {valueswatcher.dev/shared-rollouts: " + u.Namespace + "}}}")
		w.Values("common", "a: 1")
		w.Release("web", harness.From("ConfigMap/common"), harness.Setting("rollout", u.Namespace), harness.Setting("wave", strconv.Itoa(wave)), "spec: {timeout: 3s}")
		w.AwaitInstalled("web")
		user{w, u.config}.annotateNamespace("shared-rollouts", u.Namespace)
		w.Values("common", "rollout: never")
	}
	end := u.waiting("web")
	u.Watch()
	u.has(end(2), canary.Namespace+"/web, which has failed and halts the rollout")
}

func TestWaitIsNotGreenForNothing(t *testing.T) {
	u := newUser(t)
	u.has(u.output(1, "wait"), "no HelmRelease matches in the namespace")
	u.has(u.output(1, "wait", "web"), "not found")
	u.has(u.output(1, "wait", "--revision="), "must be a commit's hash")
	u.has(u.output(1, "wait", "--revision=1a2b3c4"), "needs to list and watch Flux's Kustomizations")
}

func TestWaitFirstWaitsForTheCommitToReachEveryPart(t *testing.T) {
	u := newGitUser(t)
	applied := func(name, commit string) {
		u.GitObject(gitops.KindKustomization, name, "{interval: 1h, prune: true, sourceRef: {kind: GitRepository, name: fleet}}",
			"{lastAttemptedRevision: 'main@sha1:"+commit+"', lastAppliedRevision: 'main@sha1:"+commit+"'}")
	}
	applied("config", "1111111111")
	applied("apps", "1111111111")
	u.ApplyValues("config", "cfg", "a: 1")
	u.Release("web", harness.From("ConfigMap/cfg"), u.AppliedBy("apps"))
	u.AwaitInstalled("web")
	u.has(u.output(1, "wait", "--revision=2222222", "--timeout=3s"), "waiting for a Kustomization to apply the commit 2222222")
	applied("config", "2222222222")
	u.has(u.output(1, "wait", "--revision=2222222", "--timeout=3s"), "to reach the Kustomization "+u.Namespace+"/apps")

	end := u.waiting("--revision=2222222")
	applied("apps", "2222222222")
	u.has(end(0), "1 of 1")
}
