package explain_test

import (
	"fmt"
	"testing"

	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/test/harness"
)

func TestValuesFromAnArtifactWaitForTheChartThatALaterKustomizationPins(t *testing.T) {
	u := newGitUser(t)
	applied := func(name string, n int) {
		u.GitObject(gitops.KindKustomization, name, "{sourceRef: {kind: OCIRepository, name: fleet}}", fmt.Sprintf(
			"{lastAttemptedRevision: 'v1@sha256:f%[1]d', lastAppliedRevision: 'v1@sha256:f%[1]d', lastAppliedOriginRevision: 'main@sha1:%07[1]d'}", n))
	}
	applied("config", 1)
	applied("charts", 1)
	u.Apply(fmt.Sprintf(`{apiVersion: source.toolkit.fluxcd.io/v1, kind: OCIRepository, metadata: {name: app, namespace: %[1]s,
		labels: {kustomize.toolkit.fluxcd.io/name: charts, kustomize.toolkit.fluxcd.io/namespace: %[1]s}}}`, u.Namespace))
	u.ApplyValues("config", "cfg", "a: 1")
	u.Release("web", harness.From("ConfigMap/cfg"), harness.NoController, "spec: {chart: null, chartRef: {kind: OCIRepository, name: app}}")
	x := u.Watch()

	applied("config", 2)
	u.ApplyValues("config", "cfg", "a: 2")

	awaited := "to reach the Kustomization " + u.Namespace + "/charts"
	u.has(u.AwaitEvent("web", "Held").Message, awaited)
	u.has(u.output(1, "wait", "--revision=0000002", "--timeout=3s"), "the commit 0000002 "+awaited)
	for _, patch := range x.Patches("web") { // its note of the hold is one
		u.lacks(patch.Body, release.RequestedAt)
	}
	applied("charts", 2)
	x.AwaitMetric(1, "triggers_total")
}
