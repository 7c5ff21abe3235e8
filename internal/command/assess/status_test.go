package assess

import (
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// withStatus assesses a release of generation 2 that reads the Secret db, which could not be read.
func withStatus(t *testing.T, status string) *Assessment {
	t.Helper()
	obj := &release.HelmRelease{}
	document := "{apiVersion: helm.toolkit.fluxcd.io/v2, metadata: {namespace: apps, name: web, generation: 2}, spec: {valuesFrom: [{kind: Secret, name: db}]}, status: {" + status + "}}"
	if err := yaml.Unmarshal([]byte(document), obj); err != nil {
		t.Fatal(err)
	}
	return New(Input{Object: obj, View: source.View{{Use: obj.Release().Uses()[0]}}, Settings: &decide.Settings{}})
}

func TestAnyTraceOfAGenerationShowsThatFluxHasSeenIt(t *testing.T) {
	for status, unseen := range map[string]bool{
		"observedGeneration: 2":                                                                                 false,
		"observedGeneration: 1, lastAttemptedGeneration: 2":                                                     false,
		"observedGeneration: 1, conditions: [{type: Reconciling, observedGeneration: 2}]":                       false,
		"observedGeneration: 1, lastAttemptedGeneration: 1, conditions: [{type: Ready, observedGeneration: 1}]": true,
	} {
		if got := withStatus(t, status).GenerationUnseen(); got != unseen {
			t.Errorf("%s: unseen is %t", status, got)
		}
	}
}

func TestTheLastFailureIsTheCauseAndNotTheRollbackAfterIt(t *testing.T) {
	const ready = "{type: Ready, status: 'False', reason: RollbackSucceeded}, "
	for conditions, want := range map[string]string{
		ready + "{type: Released, status: 'False', reason: UpgradeFailed}":                                   "UpgradeFailed",
		ready + "{type: Released, status: 'True'}, {type: TestSuccess, status: 'False', reason: TestFailed}": "TestFailed",
		"{type: Ready, status: Unknown}, {type: Stalled, status: 'True', reason: RetriesExceeded}":           "RetriesExceeded",
	} {
		if got := withStatus(t, "conditions: ["+conditions+"]").LastFailure().Reason; got != want {
			t.Errorf("%s: got %q, want %q", conditions, got, want)
		}
	}
}

func TestAValuesErrorBlamesOnlyAnEntryThatTheReleaseHas(t *testing.T) {
	const about = "could not resolve Secret chart values reference 'apps/db' with key 'values.yaml': "
	for message, want := range map[string]struct{ blamed, missing bool }{
		about + `secrets "db" not found`:                       {true, true},
		about + "key not found":                                {true, true},
		about + "the value 'key not found' is no map":          {true, false},
		strings.Replace(about, "db", "x", 1) + "key not found": {false, false},
	} {
		use, missing := withStatus(t, fmt.Sprintf("conditions: [{type: Ready, message: %q}]", message)).Blamed()
		if (use != nil) != want.blamed || missing != want.missing {
			t.Errorf("%s: got %v and %t, want %+v", message, use, missing, want)
		}
	}
}
