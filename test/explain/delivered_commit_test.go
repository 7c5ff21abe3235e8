package explain_test

import (
	"crypto/sha256"
	"fmt"
	"testing"

	"github.com/values-watcher/values-watcher/test/harness"
)

// commit returns the hash of the World's nth commit. No other World has it, since wait looks in all namespaces.
func (p pipeline) commit(n int) string {
	return fmt.Sprintf("%.20x", sha256.Sum256(fmt.Append(nil, p.Namespace, n)))
}

// gitFleet is the GitRepository fleet. Its methods play source-controller and kustomize-controller.
type gitFleet struct {
	harness.Foreign
	p pipeline
}

func (p pipeline) newFleet() gitFleet {
	p.T.Helper()
	f := gitFleet{p.Foreign(sourceKind("GitRepository"), "fleet", "spec: {url: 'https://git.example/"+p.Namespace+"', ref: {branch: main}}"), p}
	f.fetches(p.commit(1))
	return f
}

func (f gitFleet) fetches(commit string) { fetched(f.Foreign, "main@sha1:"+commit) }

func (f gitFleet) kustomization(name string) harness.Foreign {
	return f.p.Foreign(kustomizationKind, name, "spec: {interval: 10m, prune: true, sourceRef: {kind: GitRepository, name: fleet}}")
}

func (f gitFleet) reports(kustomization harness.Foreign, applied, attempted, conditions string) {
	kustomization.SetStatus(fmt.Sprintf("{observedGeneration: $GENERATION, lastAppliedRevision: 'main@sha1:%s', lastAttemptedRevision: 'main@sha1:%s', conditions: [%s]}",
		applied, attempted, conditions))
}

func (f gitFleet) applies(kustomization harness.Foreign, commit string) {
	f.reports(kustomization, commit, commit, conditionOf("Ready", "True", "ReconciliationSucceeded"))
}

// failsOn has a Kustomization that applied the first commit fail on the second.
func (f gitFleet) failsOn(kustomization harness.Foreign, reason string) {
	f.fetches(f.p.commit(2))
	f.reports(kustomization, f.p.commit(1), f.p.commit(2), conditionOf("Reconciling", "True", "ProgressingWithRetry")+", "+conditionOf("Ready", "False", reason))
}

// fromGit installs web and its values from the first commit, and returns the Kustomization apps.
func (p pipeline) fromGit() (gitFleet, harness.Foreign) {
	p.T.Helper()
	fleet := p.newFleet()
	apps := fleet.kustomization("apps")
	fleet.applies(apps, p.commit(1))
	p.ApplyValues("apps", "values", "a: 1")
	p.installed("web", harness.From("ConfigMap/values"), p.AppliedBy("apps"))
	return fleet, apps
}

func TestAnEditThatTheKustomizationCannotApplyIsNotDelivered(t *testing.T) {
	p := newPipeline(t)
	fleet, apps := p.fromGit()
	p.isDelivered()

	fleet.failsOn(apps, "ReconciliationFailed") // as on an immutable ConfigMap

	p.isBroken("commit", "CommitsBlocked", "Kustomization", "apps")
	p.exits(2, "--revision="+p.commit(2), "Kustomization", "apps")
}

func TestAKustomizationsFailureFromBeforeTheCommitDoesNotCount(t *testing.T) {
	p := newPipeline(t)
	fleet, apps := p.fromGit()
	fleet.failsOn(apps, "BuildFailed")
	p.isAwaited("", "--revision="+p.commit(3))

	end := p.waiting("web", "--revision="+p.commit(3))
	fleet.fetches(p.commit(3))
	fleet.applies(apps, p.commit(3))

	end(0)
	p.isDelivered()
}

func TestAnotherReleasesFailedHealthCheckDoesNotFailThisOne(t *testing.T) {
	p := newPipeline(t)
	fleet, apps := p.fromGit()

	fleet.failsOn(apps, "HealthCheckFailed")

	p.exits(0, "--revision="+p.commit(2))
}

func TestWaitForACommitFailsWhenItsKustomizationIsSuspended(t *testing.T) {
	p := newPipeline(t)
	fleet, apps := p.fromGit()
	apps.Patch("spec: {suspend: true}")
	fleet.applies(apps, p.commit(1))

	fleet.fetches(p.commit(2))

	p.exits(2, "--revision="+p.commit(2), "apps", "suspended")
}

func TestWaitForACommitFailsWhenItsRepositoryCannotFetchIt(t *testing.T) {
	p := newPipeline(t)
	fleet, _ := p.fromGit()

	p.cannotFetch(fleet.Foreign, "GitOperationFailed")
	p.exits(2, "--revision="+p.commit(2), "GitRepository", "fleet")

	fleet.Patch("spec: {suspend: true}")
	fleet.fetches(p.commit(1))
	p.exits(2, "--revision="+p.commit(2), "GitRepository", "suspended")
}

func TestAKustomizationsDependencyIsAwaitedUntilItFails(t *testing.T) {
	p := newPipeline(t)
	fleet, apps := p.fromGit()
	infra := fleet.kustomization("infra")
	apps.Patch("spec: {dependsOn: [{name: infra}]}")
	fleet.fetches(p.commit(2))
	fleet.reports(infra, p.commit(1), p.commit(2), conditionOf("Reconciling", "True", "Progressing")+", "+conditionOf("Ready", "Unknown", "Progressing"))
	fleet.reports(apps, p.commit(1), p.commit(1), conditionOf("Ready", "False", "DependencyNotReady"))
	p.isAwaited("commit", "--revision="+p.commit(2))

	fleet.failsOn(infra, "ReconciliationFailed")

	p.exits(2, "--revision="+p.commit(2), "infra")
}
