package explain_test

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/values-watcher/values-watcher/test/harness"
)

// makerKind is how an operator is asked for the Secret db, and how it reports.
type makerKind struct {
	kind       schema.GroupVersionKind
	name, spec string
	// In a status, $SYNCED stands for the generation that last succeeded.
	succeeded, failed string
}

var (
	// It has no observedGeneration, and syncedResourceVersion moves only with a success.
	externalSecret = makerKind{
		harness.ExternalSecret, "from-vault", "spec: {target: {name: db}}",
		"{syncedResourceVersion: $SYNCED-5f0c1a, conditions: [{type: Ready, status: 'True', reason: SecretSynced, message: secret synced}]}",
		"{syncedResourceVersion: $SYNCED-5f0c1a, conditions: [{type: Ready, status: 'False', reason: SecretSyncedError, message: could not get secret data}]}",
	}
	sealedSecret = makerKind{
		harness.SealedSecret, "db", "spec: {encryptedData: {values.yaml: AgA=}}",
		"{observedGeneration: $GENERATION, conditions: [{type: Synced, status: 'True'}]}",
		"{observedGeneration: $GENERATION, conditions: [{type: Synced, status: 'False', message: no key could decrypt secret}]}",
	}
	certificate = makerKind{
		harness.Certificate, "db-tls", "spec: {secretName: db}",
		"{conditions: [" + conditionOf("Ready", "True", "Ready") + "]}",
		"{conditions: [" + conditionOf("Ready", "False", "DoesNotExist") + "]}",
	}
	// Its controller's message quotes the Secret.
	unknownMaker = makerKind{
		schema.GroupVersionKind{Group: "db.example", Version: "v1", Kind: "Login"}, "shop", "spec: {user: shop}",
		"{conditions: [" + conditionOf("Ready", "True", "Made") + "]}",
		"{conditions: [{type: Ready, status: 'False', reason: Refused, message: " + password + " is refused, observedGeneration: $GENERATION}]}",
	}
)

// secretMaker plays the operator of one object.
type secretMaker struct {
	harness.Foreign
	of     makerKind
	p      pipeline
	synced int64
}

func (p pipeline) newMaker(of makerKind) *secretMaker {
	p.T.Helper()
	return &secretMaker{Foreign: p.Foreign(of.kind, of.name, of.spec), of: of, p: p}
}

func (m *secretMaker) report(status string) {
	m.SetStatus(strings.ReplaceAll(status, "$SYNCED", fmt.Sprint(m.synced)))
}

func (m *secretMaker) makes(values string) {
	m.p.Source("Secret/db", "values.yaml", values)
	m.p.PatchSource("Secret/db", m.Owns())
	m.synced = m.Get().GetGeneration()
	m.report(m.of.succeeded)
}

func (m *secretMaker) fails() { m.report(m.of.failed) }

// forEachMaker runs a test for each kind, with an object of it that has no status yet.
func forEachMaker(t *testing.T, test func(p pipeline, m *secretMaker), kinds ...makerKind) {
	t.Parallel()
	for _, of := range kinds {
		t.Run(of.kind.Kind, func(t *testing.T) {
			p := newPipeline(t)
			test(p, p.newMaker(of))
		})
	}
}

func TestAnOldSecretWhoseMakerFailsIsNotDelivered(t *testing.T) {
	forEachMaker(t, func(p pipeline, m *secretMaker) {
		m.makes("pw: " + password)
		p.installed("web", harness.From("Secret/db"))
		p.isDelivered()

		m.Patch("spec: {edited: true}")
		p.awaitLink("makers", "pending")
		m.fails()
		p.isBroken("makers", "MakerFailed", m.Kind.Kind, m.Name)

		m.makes("pw: new")
		p.Reconcile("web")
		p.isDelivered()
	}, externalSecret, unknownMaker)
}

func TestAMakerThatHasYetToSeeItsRepairIsAwaited(t *testing.T) {
	p := newPipeline(t)
	m := p.newMaker(sealedSecret)
	m.makes("a: 1")
	p.installed("web", harness.From("Secret/db"))
	m.fails()

	m.Patch("spec: {encryptedData: {values.yaml: AgB=}}")
	p.awaitLink("makers", "pending")

	end := p.waiting("web")
	m.makes("a: 1")
	end(0)
}

func TestAMakersPassingFailureDoesNotFailWait(t *testing.T) {
	p := newPipeline(t)
	m := p.newMaker(externalSecret)
	m.makes("a: 1")
	p.installed("web", harness.From("Secret/db"))
	m.fails()

	p.exits(1, "--timeout=3s", "web waiting")
}

func TestAMissingSecretNamesItsMakerAndIsNotToBeCreatedByHand(t *testing.T) {
	forEachMaker(t, func(p pipeline, m *secretMaker) {
		m.fails()
		p.Release("web", harness.From("Secret/db"))
		p.AwaitReason("web", "ValuesError")

		text := p.output(0, "explain", "web")
		p.has(text, "MakerFailed", "SourceMissing", m.Kind.Kind, m.Name)
		p.lacks(strings.ToLower(text), "create it")
	}, externalSecret, sealedSecret, certificate)
}

func TestWaitFollowsACommitToTheKustomizationOfASecretsMaker(t *testing.T) {
	p := newPipeline(t)
	fleet := p.newFleet()
	apps, secrets := fleet.kustomization("apps"), fleet.kustomization("secrets")
	m := p.newMaker(externalSecret)
	m.Patch(p.AppliedBy("secrets"))
	m.makes("a: 1")
	p.installed("web", harness.From("Secret/db"), p.AppliedBy("apps"))

	fleet.failsOn(secrets, "ReconciliationFailed")
	fleet.applies(apps, p.commit(2))

	p.exits(2, "--revision="+p.commit(2), "Kustomization", "secrets")
}

// A ResourceSet labels what it makes, sets no owner reference, and has its generation only in its conditions.
func (p pipeline) madeByResourceSet() string {
	return "metadata: {labels: {resourceset.fluxcd.controlplane.io/name: tenants, resourceset.fluxcd.controlplane.io/namespace: " + p.Namespace + "}}"
}

func setBuilds(set harness.Foreign) {
	set.SetStatus("{conditions: [" + conditionOf("Ready", "True", "ReconciliationSucceeded") + "]}")
}

func TestWaitFollowsACommitThroughAResourceSetAndPastAnotherTeamsKustomization(t *testing.T) {
	p := newPipeline(t)
	fleet := p.newFleet()
	sets := fleet.kustomization("sets")
	fleet.applies(sets, p.commit(1))
	set := p.Foreign(harness.ResourceSet, "tenants", p.AppliedBy("sets"))
	setBuilds(set)
	p.installed("web", p.madeByResourceSet())
	fleet.failsOn(fleet.kustomization("other-team"), "BuildFailed")
	fleet.applies(fleet.kustomization("third-team"), p.commit(2))
	p.exits(1, "--timeout=5s --revision="+p.commit(2), "web waiting", "sets")

	set.Patch("spec: {inputs: [{a: 2}]}")
	fleet.applies(sets, p.commit(2))
	p.exits(1, "--timeout=5s --revision="+p.commit(2), "web waiting", "ResourceSet")

	setBuilds(set)
	p.exits(0, "--revision="+p.commit(2))
}
