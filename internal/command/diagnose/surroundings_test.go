package diagnose

import (
	"strings"
	"testing"
	"time"
)

func TestItSaysWhereAMissingSourceIs(t *testing.T) {
	const optional = `spec: {targetNamespace: shop, valuesFrom: [{kind: ConfigMap, name: cfg}, {kind: ConfigMap, name: extra, optional: true}]}`
	missing := func(name string, sources ...string) scene {
		return scene{patches: list(optional), data: map[string]string{name: gone}, around: &around{sources: sources}}
	}
	inUse := missing("extra", "ConfigMap apps extra2")
	inUse.others = map[string]scene{"api": {patches: list(`spec: {valuesFrom: [{kind: ConfigMap, name: extra2}]}`)}}
	tell(t, map[string]story{
		"in targetNamespace":        {scene: missing("cfg", "ConfigMap shop cfg"), codes: "SourceMissing!", says: list("it is in shop, the targetNamespace")},
		"in any other namespace":    {scene: missing("cfg", "ConfigMap far cfg"), codes: "SourceMissing!", says: list("in the namespace far")},
		"with a generator's suffix": {scene: missing("cfg", "ConfigMap apps cfg-7h2k9g5mtb"), codes: "SourceMissing!", says: list("cfg-7h2k9g5mtb", "disableNameSuffixHash")},
		"of the other kind":         {scene: missing("cfg", "Secret apps cfg"), codes: "SourceMissing!", says: list("a Secret of that name")},
		"optional and misplaced":    {scene: missing("extra", "ConfigMap shop extra"), codes: "SourceMisplaced", says: list("targetNamespace")},
		"optional and misspelt":     {scene: missing("extra", "ConfigMap apps extras"), codes: "SourceMisplaced", says: list("did you mean extras?")},
		"optional, with another key": {
			scene: scene{patches: list(optional), data: map[string]string{"extra": keyless}}, codes: "SourceMisplaced", says: list("values.yml"),
		},
		"optional, and another team's":    {scene: missing("extra", "ConfigMap far extra")},
		"optional, and another release's": {scene: inUse},
		"where the user may not look": {
			scene: scene{patches: list(optional), data: map[string]string{"extra": gone}, around: &around{err: errForbidden}}, says: list("is somewhere else: you may not read it"),
		},
	})
}

func TestItFollowsAReleaseToItsChart(t *testing.T) {
	from := func(namespace, name string) string {
		return `spec: {chart: {spec: {chart: app, version: 9.9.9, sourceRef: {kind: HelmRepository, namespace: ` + namespace + `, name: ` + name + `}}}}`
	}
	charts := &around{charts: map[string]string{
		"HelmRepository flux-system charts": `{"status": {"artifact": {"lastUpdateTime": "` + ago(3*time.Hour) + `"}}}`,
		"HelmRepository flux-system down":   `{"status": {"conditions": [{"type": "Ready", "status": "False", "reason": "Failed"}]}}`,
		"HelmChart apps app":                `{"spec": {"sourceRef": {"kind": "GitRepository", "name": "fleet"}}}`,
	}}
	waiting := func(patch string) scene {
		return scene{patches: list(patch), around: &around{charts: charts.charts}, conditions: notReady("SourceNotReady", "no 'app' chart with version matching '9.9.9' found")}
	}
	tell(t, map[string]story{
		"a misspelt namespace, which leaves no condition": {
			scene: scene{patches: list(neverTried, from("flux-systme", "charts")), conditions: []condition{}, around: charts},
			codes: "ChartUnavailable!", says: list("the namespace flux-systme", "did you mean flux-system?"), never: list("down"),
		},
		"a forgotten namespace": {scene: waiting(from("apps", "charts")), codes: "ChartUnavailable!", says: list("one of that name in flux-system")},
		"a misspelt name":       {scene: waiting(from("flux-system", "chart")), codes: "ChartUnavailable!", says: list("did you mean charts?")},
		"a version that the index lacks": {
			scene: waiting(from("flux-system", "charts")), codes: "ChartUnavailable!", says: list("no version 9.9.9", "3h old", "flux reconcile source helm charts -n flux-system"),
		},
		"a source that fails": {scene: waiting(from("flux-system", "down")), codes: "ChartUnavailable", says: list("flux get sources helm down -n flux-system")},
		"through a chartRef":  {scene: waiting(`spec: {chartRef: {kind: HelmChart, name: app}}`), codes: "ChartUnavailable!", says: list("GitRepository apps/fleet")},
	})
}

func TestItKnowsWhatHelmsRecordMeans(t *testing.T) {
	const preserves = `{spec: {upgrade: {preserveValues: true}}, status: {history: [{version: 2, status: deployed, configDigest: "sha256:00"}]}}`
	twin := func(patch string) scene {
		return scene{around: &around{}, others: map[string]scene{"api": {patches: list(`spec: {releaseName: web}`, patch)}}}
	}
	tell(t, map[string]story{
		"half uninstalled by Flux": {
			scene: scene{conditions: notReady("StateError", "unable to determine state for release with status 'uninstalling'")},
			codes: "UninstallUnfinished!", says: list("helm uninstall web -n apps --no-hooks", "deletes all"),
		},
		"half uninstalled by hand":  {scene: scene{conditions: stalled("has no deployed releases"), patches: list(`status: {history: null}`), around: &around{uninstalling: 1}}, codes: "UninstallUnfinished!"},
		"half uninstalled long ago": {scene: scene{conditions: stalled("x"), patches: list(failedOnce), around: &around{uninstalling: 1}}, codes: "RetriesExhausted!"},
		"a twin":                    {scene: twin(`{}`), codes: "ReleaseShared!", says: list("apps/api has the same Helm release")},
		"a suspended twin":          {scene: twin(suspended), codes: "ReleaseShared"},
		"stored elsewhere":          {scene: twin(`spec: {storageNamespace: other}`)},
		"on another cluster":        {scene: twin(`spec: {kubeConfig: {secretRef: {name: remote}}}`)},
		"a preserved key": {
			scene: scene{patches: list(preserves), around: &around{deployed: map[string]any{"password": "hunter2", "old": 1}}},
			codes: "ValuesPreserved", says: list("preserveValues keeps old deployed", "every interval (1h)"),
		},
		"the same, without the storage": {scene: scene{patches: list(preserves), around: &around{}}, codes: "ValuesPreserved", says: list("keeps a key", "forbidden")},
		"nothing to preserve":           {scene: scene{patches: list(preserves), around: &around{deployed: map[string]any{"password": "x"}}}},
	})
}

func TestItSaysWhatBecomesOfAValueAtATargetPath(t *testing.T) {
	at := func(more string) string {
		return `{spec: {valuesFrom: [{kind: Secret, name: cfg, targetPath: password` + more + `}]}, status: {lastAttemptedReleaseActionDuration: 1s}}`
	}
	holding := func(content string) map[string]string { return map[string]string{"cfg": content} }
	tell(t, map[string]story{
		"whole":   {scene: scene{patches: list(at("")), data: holding("hunter2")}},
		"escaped": {scene: scene{patches: list(at("")), data: holding(`a\,b`)}, codes: "ValuesNotApplied"},
		"a list":  {scene: scene{patches: list(at("")), data: holding(`{a,b}`)}, codes: "ValuesNotApplied"},
		"cut": {
			scene: scene{patches: list(at("")), data: holding("cn=hunter2,dc=example")}, codes: "ValuesNotApplied ValueCut", says: list("literal: true", "backslash"), never: list("example"),
		},
		"cut, on an older Flux": {
			scene: scene{patches: list(at("")), data: holding("hunter2,"), around: &around{noLiteral: true}}, codes: "ValueCut", says: list(noLiteral), never: list("literal: true"),
		},
		"refused, on an older Flux": {
			scene: scene{patches: list(at("")), data: holding("a,hunter2"), around: &around{noLiteral: true}}, codes: "ValuesInvalid!", says: list(noLiteral), never: list("literal: true"),
		},
		"literal, and ignored": {scene: scene{patches: list(at(", literal: true")), data: holding("hunter2,")}, codes: "LiteralUnsupported ValueCut", values: ValuesCurrent},
		"under an inline value": {
			scene: scene{patches: list(at(""), `spec: {values: {password: hunter2}}`), data: holding("other")}, codes: "ValueOverridden", values: ValuesCurrent,
		},
	})
}

func TestItTellsBusyFromStuck(t *testing.T) {
	const later = `metadata: {generation: 3}`
	asked := list(requested(ago(time.Hour)))
	waitsForDB := scene{
		patches: list(`spec: {timeout: 1s, dependsOn: [{name: db}]}`), conditions: notReady("DependencyNotReady", "x"), others: map[string]scene{"db": {conditions: upgrading()}},
	}
	failure := is("Released", "False", "UpgradeFailed", upgradeFailure+"boom")
	retrying := func(failures string, conditions ...condition) scene {
		return scene{patches: list(failedOnce, `{spec: {upgrade: {strategy: {name: RetryOnFailure}}}, status: {failures: `+failures+`}}`), conditions: append(conditions, failure)}
	}
	between := []condition{is("Reconciling", "True", "ProgressingWithRetry", "retrying after 5m0s"), is("Ready", "False", "UpgradeFailed", failure.Message)}
	tell(t, map[string]story{
		"queued": {
			scene: scene{patches: asked, around: &around{}, others: map[string]scene{"api": {conditions: upgrading()}}}, codes: "RequestNotHandled", says: list("queued"), never: list("down"),
		},
		"behind an action that was abandoned": {
			scene: scene{patches: asked, conditions: []condition{old(is("Ready", "True", "", ""))}, around: &around{}, others: map[string]scene{"api": {conditions: []condition{old(upgrading()[0]), old(upgrading()[1])}}}},
			codes: "RequestNotHandled!", says: list("may be down"),
		},
		"suspended in a rollout":          {scene: scene{patches: list(suspended, later), conditions: upgrading()}, codes: "SuspendedStale", says: list("still running")},
		"suspended while it was waiting":  {scene: scene{patches: list(suspended), conditions: notReady("SourceNotReady", "x")}, codes: "SuspendedStale! NotReady"},
		"at work in name only":            {scene: scene{conditions: upgrading()[1:]}, codes: "StaleStatus!", says: list(force)},
		"behind a slow dependency":        {scene: waitsForDB, codes: "DependencyNotReady"},
		"after one attempt":               {scene: retrying("1", between...), codes: "NotReady", says: list("boom")},
		"during the second":               {scene: retrying("1", upgrading()...), codes: "NotReady", says: list("boom")},
		"after the second":                {scene: retrying("2", between...), codes: "NotReady!", says: list("boom")},
		"during the third":                {scene: retrying("2", upgrading()...), codes: "NotReady!", says: list("boom")},
		"during an attempt with new ones": {scene: retrying("0", upgrading()...)},
	})
}

func TestItSaysWhatAFailureWasAndWhatRunsNow(t *testing.T) {
	remedied := func(reason, message string) scene {
		return scene{conditions: append(stalled("x"), is("Remediated", "True", reason, message)), patches: list(failedOnce)}
	}
	job := `Job.batch "web-migrate" is invalid: spec.template: Invalid value: ` + strings.Repeat(`{"a":1}`, 500) + ": field is immutable"
	const words = "password: hunter2\n# the field is immutable for web, or is invalid\n"
	tell(t, map[string]story{
		"an immutable field": {
			scene: scene{conditions: stalled(job), patches: list(fromSecret), data: map[string]string{"creds": words}}, codes: "RetriesExhausted!",
			says: list(`the Job web-migrate ("field is immutable")`, `"web-migrate" is invalid`, "}: field is immutable", "Revert the change"),
		},
		"rolled back":     {scene: remedied("RollbackSucceeded", "Helm rollback to previous release apps/web.v4 with chart"), codes: "RetriesExhausted!", says: list("rolled back to revision 4")},
		"uninstalled":     {scene: remedied("UninstallSucceeded", ""), codes: "RetriesExhausted!", says: list("has uninstalled the release")},
		"half applied":    {scene: scene{conditions: stalled("x"), patches: list(failedOnce)}, codes: "RetriesExhausted!", says: list("Revision 2", "half applied")},
		"nothing applied": {scene: scene{conditions: notReady("UpgradeFailed", "x")}, codes: "NotReady", says: list("Revision 1 is still the deployed one")},
	})
}
