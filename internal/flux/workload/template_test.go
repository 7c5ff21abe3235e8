package workload

import (
	"fmt"
	"testing"
)

func TestATemplateIsUndoneOnlyByAnotherWriterSinceHelm(t *testing.T) {
	const (
		applied = `spec: {template: {metadata: {annotations: {checksum: new, empty: null}}, spec: {misspelt: 1, containers: [
			{name: app, image: new, resources: {limits: {cpu: 1000m, memory: null}}}]}}}`
		limits        = ", resources: {limits: {cpu: 1}}"
		restartedAt   = "kubectl.kubernetes.io/restartedAt"
		asApplied     = "image: new" + limits
		after, before = "2026-01-01T00:00:05Z", "2025-12-31T23:00:00Z"
	)
	inApp := func(fields string) string {
		return `{"f:spec": {"f:containers": {'k:{"name":"app"}': ` + fields + `}}}`
	}
	inEnv := func(name string) string { return inApp(`{"f:env": {'k:{"name":"` + name + `"}': {"f:value": {}}}}`) }
	annotation := func(name string) string { return `{"f:metadata": {"f:annotations": {"f:` + name + `": {}}}}` }
	image := inApp(`{"f:image": {}}`)
	for name, tc := range map[string]struct {
		annotations, app, manager, at, owns string
		edited                              string
	}{
		"defaults":                        {"checksum: new", asApplied + ", imagePullPolicy: Always", "helm-controller", after, inApp(`{"f:imagePullPolicy": {}}`), ""},
		"a webhook's image":               {"checksum: new", "image: mirror/new" + limits, "helm-controller", after, image, ""},
		"a webhook's removal":             {"checksum: new", "image: new", "helm-controller", after, inApp(`{"f:resources": {"f:limits": {"f:cpu": {}}}}`), ""},
		"a restart":                       {"checksum: new, restartedAt: now", asApplied, "kubectl-rollout", after, annotation("restartedAt"), ""},
		"an undo of a second restart":     {"checksum: new, " + restartedAt + ": earlier", asApplied, "kubectl", after, annotation(restartedAt), ""},
		"an undo past a restart":          {"checksum: old, " + restartedAt + ": earlier", asApplied, "kubectl", after, annotation("checksum"), "checksum"},
		"Reloader's variable":             {"checksum: new", asApplied + ", env: [{name: STAKATER_A, value: b}]", "Reloader", after, inEnv("STAKATER_A"), ""},
		"an addition from before":         {"checksum: new", asApplied + ", env: [{name: A, value: b}]", "kubectl-set", before, inEnv("A"), ""},
		"an undo of an undo":              {"checksum: new", asApplied, "kubectl", after, image, ""},
		"an undo of the image":            {"checksum: new", "image: mirror/old" + limits, "kubectl", after, image, "spec.containers[app].image"},
		"an undo of a removed annotation": {"checksum: new, inject: x", asApplied, "kubectl", after, annotation("inject"), "inject"},
		"an undo of a checksum":           {"checksum: old", asApplied, "kubectl", after, annotation("checksum"), "metadata.annotations.checksum"},
		"an undo of an addition":          {"checksum: new", "image: new", "helm-controller", after, inApp(`{"f:resources": {}}`), "resources.limits.cpu"},
		"an undo of a removal":            {"checksum: new", asApplied + ", env: [{name: A, value: b}]", "k9s", after, inEnv("A"), "env[A].value"},
		"an undo in a list owned as one":  {"checksum: new", "image: old" + limits, "kubectl", after, `{"f:spec": {"f:containers": {}}}`, "image"},
	} {
		t.Run(name, func(t *testing.T) {
			w := object(t, Deployment, fmt.Sprintf(`
metadata: {managedFields: [{manager: %s, time: %q, fieldsV1: {"f:spec": {"f:template": %s}}}]}
spec: {template: {metadata: {annotations: {%s}}, spec: {containers: [{name: app, %s}]}}}`, tc.manager, tc.at, tc.owns, tc.annotations, tc.app), well())
			want := Well
			if tc.edited != "" {
				want = Undone
			}
			expect(t, Judge(Snapshot{Workloads: []Workload{w}}, chart(t, Deployment, applied), at(10)), want, tc.edited)
		})
	}
}

func TestANodeSelectorIsOwnedAsAWhole(t *testing.T) {
	for manager, want := range map[string]Wellness{"helm-controller": Well, "kubectl": Undone} {
		w := object(t, Deployment, `
metadata: {managedFields: [{manager: `+manager+`, time: "2026-01-01T00:00:05Z", fieldsV1: {"f:spec": {"f:template": {"f:spec": {"f:nodeSelector": {}}}}}}]}
spec: {template: {spec: {nodeSelector: {os: linux}}}}`, well())
		applied := chart(t, Deployment, "spec: {template: {spec: {nodeSelector: {os: linux, pool: big}}}}")
		expect(t, Judge(Snapshot{Workloads: []Workload{w}}, applied, at(10)), want, "")
	}
}
