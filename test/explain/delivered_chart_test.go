package explain_test

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/values-watcher/values-watcher/test/flux"
	"github.com/values-watcher/values-watcher/test/harness"
)

// fromRegistry installs web from the OCIRepository app, and returns that.
func (p pipeline) fromRegistry() harness.Foreign {
	p.T.Helper()
	p.Push("app", flux.Chart{})
	p.installed("web", harness.ChartRef("OCIRepository/app"))
	p.isDelivered()
	return p.Existing(sourceKind("OCIRepository"), "app")
}

func TestATagThatWasNeverPushedIsNotDeliveredUntilItIs(t *testing.T) {
	p := newPipeline(t)
	app := p.fromRegistry()

	app.Patch("spec: {ref: {tag: 2.0.0}}")
	p.awaitLink("chart", "pending")
	p.cannotFetch(app, "OCIArtifactPullFailed")
	p.isBroken("chart", "ChartUnavailable", "OCIRepository", "app")

	p.Push("app", flux.Chart{Version: "2.0.0"})
	p.isDelivered()
	p.has(p.Object("web").Status.LastAttemptedRevision, "2.0.0")
}

func TestAChartThatFluxHasYetToTakeIsAwaited(t *testing.T) {
	p := newPipeline(t)
	p.fromRegistry()
	p.leaveUnattended()

	p.Push("app", flux.Chart{Version: "2.0.0"})

	p.isAwaited("", "")
}

func TestANewTagOnASuspendedOCIRepositoryIsNotDelivered(t *testing.T) {
	p := newPipeline(t)
	app := p.fromRegistry()
	revision, _, _ := unstructured.NestedString(app.Get().Object, "status", "artifact", "revision")
	p.leaveUnattended()

	app.Patch("spec: {suspend: true}")
	fetched(app, revision) // source-controller notes each generation of a suspended source, and fetches nothing
	p.exits(0, "")

	app.Patch("spec: {ref: {tag: 2.0.0}}")
	fetched(app, revision)
	p.exits(2, "", "OCIRepository", "suspended")
}

func TestAReadyReleaseWhoseOCIRepositoryIsDeletedIsNotDelivered(t *testing.T) {
	p := newPipeline(t)
	p.fromRegistry().Delete()
	p.isBroken("chart", "ChartUnavailable", "OCIRepository", "app")
}

func TestAReadyReleaseWhoseHelmRepositoryFailsOrIsDeletedIsNotDelivered(t *testing.T) {
	p := newPipeline(t)
	p.installed("web")
	p.isDelivered()

	p.charts.Patch("spec: {url: 'https://gone.example'}")
	p.cannotFetch(p.charts, "Failed")
	p.isBroken("chart", "ChartUnavailable", "HelmRepository", "charts")

	p.charts.Delete()
	p.isBroken("chart", "ChartUnavailable", "HelmRepository", "charts")

	p.Foreign(helmRepositoryKind, "charts", "spec: {type: oci, url: 'oci://registry.example'}") // which never gets a status
	p.isDelivered()
}

func TestAVersionThatTheRepositoryLacksIsNotDelivered(t *testing.T) {
	t.Parallel()
	for name, ref := range map[string]bool{"in a HelmChart": true, "in the release": false} {
		t.Run(name, func(t *testing.T) {
			p := newPipeline(t)
			p.Publish("HelmRepository/charts", flux.Chart{})
			pin := func(version string) { p.Patch("web", "spec: {chart: {spec: {version: "+version+"}}}") }
			if ref {
				app := p.Foreign(sourceKind("HelmChart"), "app", "spec: {chart: echo, sourceRef: {kind: HelmRepository, name: charts}}")
				pin = func(version string) { app.Patch("spec: {version: " + version + "}") }
				p.installed("web", harness.ChartRef("HelmChart/app"))
				p.leaveUnattended() // so it stays Ready, as it does until its next interval
			} else {
				p.installed("web")
			}

			pin("9.9.9")
			p.isBroken("chart", "ChartUnavailable")

			pin("1.0.0")
			p.isDelivered()
		})
	}
}

func TestAChartFromAGitRepositoryThatFailsIsNotDelivered(t *testing.T) {
	p := newPipeline(t)
	fleet := p.newFleet()
	p.Publish("GitRepository/fleet", flux.Chart{})
	p.installed("web", "spec: {chart: {spec: {sourceRef: {kind: GitRepository, name: fleet}}}}")
	p.isDelivered()

	fleet.Patch("spec: {ref: {branch: typo}}")
	p.cannotFetch(fleet.Foreign, "GitOperationFailed")

	p.isBroken("chart", "ChartUnavailable", "GitRepository", "fleet")
}
