package release

import (
	"testing"

	"github.com/values-watcher/values-watcher/internal/flux/source"
)

func TestHelmsRecordAndNotReadySaysWhatIsDeployed(t *testing.T) {
	const (
		ready = `conditions: [{type: Ready, status: "True"}, {type: Released, status: "True", lastTransitionTime: "2026-03-01T12:00:30Z"}]`
		began = `lastDeployed: "2026-03-01T12:00:00Z"`
		undo  = `{version: 2, status: failed, configDigest: "sha256:a"}, {version: 1, status: superseded, configDigest: "sha256:a"}`
	)
	for name, c := range map[string]struct {
		status           string
		deployed, undone bool
	}{
		"an upgrade":                    {ready + `, history: [{version: 2, status: deployed, configDigest: "sha256:a"}]`, true, false},
		"a digest that Helm never had":  {ready + `, history: [{version: 2, status: deployed, configDigest: "sha256:b"}]`, false, false},
		"a digest in another algorithm": {ready + `, history: [{version: 2, status: deployed, configDigest: "sha512:b"}]`, true, false},
		"a force that was rolled back": {
			ready + `, failures: 1, upgradeFailures: 1, history: [{version: 3, status: deployed, configDigest: "sha256:a", action: rollback}, ` + undo + `]`, false, true,
		},
		"the same, with no action named": {
			ready + `, failures: 1, upgradeFailures: 1, history: [{version: 3, status: deployed, configDigest: "sha256:a"}, ` + undo + `]`, false, true,
		},
		"a revert to what a rollback runs": {ready + `, history: [{version: 3, status: deployed, configDigest: "sha256:a", action: rollback}, ` + undo + `]`, true, false},
		"a retry that succeeded": {
			ready + `, failures: 1, upgradeFailures: 1, history: [{version: 3, status: deployed, configDigest: "sha256:a", action: upgrade}, ` + undo + `]`, true, false,
		},
		"a force whose template failed": {
			ready + `, failures: 1, lastAttemptedReleaseActionDuration: 50ms, history: [{version: 1, status: deployed, ` + began + `}]`, false, true,
		},
		"a slow success after such a failure": {
			ready + `, failures: 1, lastAttemptedReleaseActionDuration: 30s, history: [{version: 2, status: deployed, ` + began + `}]`, true, false,
		},
		"an ignored test, at the gate": {
			`failures: 1, history: [{version: 1, status: deployed}], conditions: [{type: Ready, status: "False", reason: DependencyNotReady}, ` +
				`{type: Reconciling, status: "True"}, {type: TestSuccess, status: "False"}]`, true, false,
		},
	} {
		rel := decode(t, `{metadata: {generation: 1}, spec: {test: {ignoreFailures: true}, upgrade: {remediation: {retries: 3}}}, `+
			`status: {observedGeneration: 1, lastAttemptedGeneration: 1, lastAttemptedConfigDigest: "sha256:a", `+c.status+`}}`)
		if rel.Deployed() != c.deployed || rel.Undone() != c.undone || rel.Failed() {
			t.Errorf("%s: deployed %t, undone %t, failed %t", name, rel.Deployed(), rel.Undone(), rel.Failed())
		}
	}
}

func TestOnlyWhatItsOwnChartWroteIsAReleasesOwnWrite(t *testing.T) {
	rel := decode(t, `{metadata: {name: web}, status: {history: [{version: 1, lastDeployed: "2026-03-01T12:00:00Z"}], `+
		`conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-03-01T12:00:30Z"}]}}`)
	during, after := ParseTime("2026-03-01T12:00:10Z"), ParseTime("2026-03-01T12:01:00Z")
	for name, c := range map[string]struct {
		key source.KeyContent
		own bool
	}{
		"its chart":                 {source.KeyContent{Writer: source.HelmWriter, RenderedBy: &rel.Key, WrittenAt: during}, true},
		"a person, on its object":   {source.KeyContent{Writer: "kubectl-edit", RenderedBy: &rel.Key, WrittenAt: during}, false},
		"another release's chart":   {source.KeyContent{Writer: source.HelmWriter, RenderedBy: &Key{Name: "db"}, WrittenAt: during}, false},
		"a hook, during its action": {source.KeyContent{Writer: source.HelmWriter, WrittenAt: during}, true},
		"a hook, afterwards":        {source.KeyContent{Writer: source.HelmWriter, WrittenAt: after}, false},
	} {
		if own := rel.Wrote(source.Reading{Last: c.key}); own != c.own {
			t.Errorf("%s: own write %t", name, own)
		}
	}
}
