package release

import (
	"testing"

	"k8s.io/apimachinery/pkg/labels"
)

const (
	oneRevision = `history: [{version: 4, status: deployed, configDigest: "sha256:aa", chartVersion: "1.0.0"}]`
	attempted   = `observedGeneration: 2, lastAttemptedGeneration: 2, lastAttemptedRevision: "1.0.0", lastAttemptedConfigDigest: "sha256:aa", `
	isReady     = `{type: Ready, status: "True"}`
	hasBegun    = `{type: Reconciling, status: "True", message: Fulfilling prerequisites}`
	upgrades    = `{type: Ready, status: Unknown, message: "Running 'upgrade' action"}, {type: Reconciling, status: "True", message: "Running 'upgrade' action"}`
	isHeld      = `generation: 2, annotations: {valueswatcher.dev/held: "true"}`
)

func gated(t *testing.T, metadata, conditions, status string) *Release {
	t.Helper()
	return decode(t, `{metadata: {`+metadata+`}, status: {conditions: [`+conditions+`], `+status+`}}`).WithGate(Gate{Gated: true})
}

func TestReleaseStandsAtItsGateOnlyWithWorkThatIsRefused(t *testing.T) {
	const deployed, trying = attempted + oneRevision, `lastAttemptedGeneration: 2, lastAttemptedConfigDigest: "sha256:bb", ` + oneRevision
	pass := func(text string) string {
		return `generation: 3, annotations: {valueswatcher.dev/pass: "` + text + `"}`
	}
	const testsRollback = `{type: Ready, status: "False", reason: RollbackSucceeded}, {type: Reconciling, status: "True", message: "Running 'test' action with timeout of 5m0s"}`
	for name, c := range map[string]struct {
		metadata, conditions, status string
		closed                       bool
		phase                        Phase
	}{
		"nothing pending":             {"generation: 2", isReady, deployed, false, Idle},
		"a held source":               {isHeld, isReady, deployed, true, Idle},
		"Flux got there first":        {isHeld, isReady + "," + hasBegun, deployed, true, AtGate},
		"held during an upgrade":      {isHeld, upgrades, trying, true, Running},
		"a test of a rollback runs":   {isHeld, testsRollback, deployed, true, Running},
		"its values are not recorded": {isHeld, testsRollback, trying, true, AtGate},
		"its spec is not recorded":    {"generation: 3", testsRollback, deployed, true, AtGate},
		"an upgrade that was refused": {"generation: 2", upgrades, deployed, false, AtGate},
		"restored":                    {"generation: 1", upgrades, "", true, AtGate},
		"a first install":             {"generation: 1", hasBegun, "", false, Preparing},
		"failed":                      {isHeld, `{type: Released, status: "False"}`, deployed, false, Idle},
		"a new spec":                  {"generation: 3", isReady, deployed, true, AtGate},
		"a new spec from a chart":     {"generation: 3, labels: {helm.toolkit.fluxcd.io/name: all}", isReady, deployed, false, Queued},
		"a pass":                      {pass("3 4 * *"), isReady, deployed, false, Queued},
		"a pass for any generation":   {pass("* 4 * *"), isReady, deployed, false, Queued},
		"a pass for another one":      {pass("2 4 * *"), isReady, deployed, true, AtGate},
		"a pass that has ended":       {pass("3 3 * *"), isReady, deployed, true, AtGate},
		"a pass far ahead":            {pass("3 6 * *"), isReady, deployed, true, AtGate},
		"a pass with a part missing":  {pass("3 4 *"), isReady, deployed, true, AtGate},
		"a pass with no generation":   {pass("x 4 * *"), isReady, deployed, true, AtGate},
	} {
		if rel := gated(t, c.metadata, c.conditions, c.status); rel.GateClosed() != c.closed || rel.Phase() != c.phase {
			t.Errorf("%s: closed %t in the phase %s", name, rel.GateClosed(), rel.Phase())
		}
	}
}

func TestOnlyAnAttemptThatNeededAPassHasBypassedTheGate(t *testing.T) {
	const next = `lastAttemptedGeneration: 2, lastAttemptedRevision: "1.0.0", lastAttemptedConfigDigest: "sha256:bb", `
	pass := func(text string) string {
		return `generation: 2, annotations: {valueswatcher.dev/pass: "` + text + `"}`
	}
	const failed = `{type: Released, status: "False"}`
	for name, c := range map[string]struct {
		metadata, conditions, after string
		want                        bool
	}{
		"no pass":                      {"generation: 2", isReady, next + oneRevision, true},
		"a pass for other values":      {pass("2 4 1.0.0 sha256:cc"), isReady, next + oneRevision, true},
		"a pass for another chart":     {pass("2 4 2.0.0 sha256:bb"), isReady, next + oneRevision, true},
		"its pass":                     {pass("2 4 1.0.0 sha256:cc,sha256:b"), isReady, next + oneRevision, false},
		"the same attempt":             {"generation: 2", isReady, attempted + oneRevision, false},
		"a fix":                        {"generation: 2", failed, next + oneRevision, false},
		"recorded after it has failed": {"generation: 2", failed, next + "history: [{version: 5, status: failed}]", true},
	} {
		before := gated(t, c.metadata, c.conditions, attempted+oneRevision)
		if got := gated(t, c.metadata, c.conditions, c.after).BypassedGate(before); got != c.want {
			t.Errorf("%s: %t", name, got)
		}
	}
}

func TestAnyEditOfTheSpecIsAChangeUnlessItIsKnownToBeHarmless(t *testing.T) {
	rendering := func(spec string) Rendering { return decode(t, `{spec: {`+spec+`}}`).Rendering }
	const chart = `chart: {spec: {chart: app, sourceRef: {kind: HelmRepository, name: one}}}`
	for spec, isChange := range map[string]bool{
		chart + `, interval: 1m, timeout: 1h, suspend: true, dependsOn: [{name: db}]`:             false,
		chart + `, upgrade: {timeout: 1h, remediation: {retries: 3}}, test: null`:                 false,
		`chart: {spec: {chart: app, interval: 1m, sourceRef: {kind: HelmRepository, name: one}}}`: false,
		`chart: {spec: {chart: app, sourceRef: {kind: HelmRepository, name: two}}}`:               true,
		chart + `, upgrade: {remediation: {strategy: uninstall}}`:                                 true,
		chart + `, serviceAccountName: admin`:                                                     true,
		chart + `, kubeConfig: {secretRef: {name: prod}}`:                                         true,
		chart + `, addedByALaterFlux: [1]`:                                                        true,
	} {
		if got := rendering(spec) != rendering(chart); got != isChange {
			t.Errorf("%s: a change: %t", spec, got)
		}
	}
}

func TestScopeCoversOnlyWhatItsWatcherWatches(t *testing.T) {
	shard, err := labels.ParseToRequirements("team=a,tier!=test,!legacy,zone,size>2")
	if err != nil {
		t.Fatal(err)
	}
	all, frozen := []string{""}, NewNamespace("apps", nil, map[string]string{FreezeAnnotation: "true"})
	member := map[string]string{WatchLabel: "enabled", RolloutAnnotation: "g"}
	inShard := labels.Merge(member, labels.Set{"team": "a", "zone": "", "size": "3"})
	for name, c := range map[string]struct {
		scope  Scope
		labels map[string]string
		want   bool
	}{
		"a member":                      {Scope{Namespaces: all}, member, true},
		"a dry run":                     {Scope{}, member, false},
		"its namespace":                 {Scope{Namespaces: []string{"db", "apps"}}, member, true},
		"another namespace":             {Scope{Namespaces: []string{"db"}}, member, false},
		"its shard":                     {Scope{Namespaces: all, Shard: shard}, inShard, true},
		"another shard":                 {Scope{Namespaces: all, Shard: shard}, labels.Merge(inShard, labels.Set{"tier": "test"}), false},
		"no label":                      {Scope{Namespaces: all, NamespaceSettings: true}, nil, false},
		"all releases":                  {Scope{Namespaces: all, NamespaceSettings: true, AllReleases: true}, nil, true},
		"a freeze that it may not read": {Scope{Namespaces: all, AllReleases: true}, nil, false},
	} {
		rel := (&Release{Key: Key{Namespace: "apps"}, Policy: ParsePolicy("apps", c.labels, nil)}).InNamespace(frozen)
		read := ScopeOf(map[string]string{ScopeAnnotation: c.scope.String(), InitialScopeAnnotation: "namespace *"})
		if got := read.Gates(rel, c.labels); got != c.want {
			t.Errorf("%s: %q gates it: %t", name, c.scope, got)
		}
	}
}
