package explain_test

import (
	"testing"

	"github.com/values-watcher/values-watcher/test/flux"
	"github.com/values-watcher/values-watcher/test/harness"
)

func TestATagThatWasNeverPushedIsNotDeliveredUntilItIs(t *testing.T) {
	p := newPipeline(t)
	p.Push("app", flux.Chart{})
	p.installed("web", harness.ChartRef("OCIRepository/app"))
	p.isDelivered()
	app := p.Existing(sourceKind("OCIRepository"), "app")

	app.Patch("spec: {ref: {tag: 2.0.0}}")
	p.awaitLink("chart", "pending")
	p.cannotFetch(app, "OCIArtifactPullFailed")
	p.isBroken("chart", "ChartUnavailable", "OCIRepository", "app")

	p.Push("app", flux.Chart{Version: "2.0.0"})
	p.isDelivered()
	p.has(p.Object("web").Status.LastAttemptedRevision, "2.0.0")
}

func TestAReadyReleaseWhoseHelmRepositoryIsDeletedIsNotDelivered(t *testing.T) {
	p := newPipeline(t)
	p.installed("web")

	p.charts.Delete()

	p.isBroken("chart", "ChartUnavailable", "HelmRepository", "charts")
}

func TestAVersionThatTheRepositoryLacksIsNotDelivered(t *testing.T) {
	p := newPipeline(t)
	p.Publish("HelmRepository/charts", flux.Chart{})
	app := p.Foreign(sourceKind("HelmChart"), "app", "spec: {chart: echo, sourceRef: {kind: HelmRepository, name: charts}}")
	p.installed("web", harness.ChartRef("HelmChart/app"))
	p.leaveUnattended() // so it stays Ready, as it does until its next interval

	app.Patch("spec: {version: 9.9.9}")
	p.isBroken("chart", "ChartUnavailable")

	app.Patch("spec: {version: 1.0.0}")
	p.isDelivered()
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
