package release

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// storedVersion1 are annotations as they stand on users' releases. Every later
// release must open them whole: add to them, and never edit one.
var storedVersion1 = map[string]StoredState{
	`{"version":1,"retry":{"scope":"54cca461342de3a8","count":2,"last":"2026-03-01T12:30:45.123456789Z"}}`: {
		Retry: Retry{Scope: "54cca461342de3a8", Count: 2, Last: time.Date(2026, 3, 1, 12, 30, 45, 123456789, time.UTC)},
	},
	`{"version":1,"lookups":{"ConfigMap/ca:ca.crt":"absent","Secret/db-tls":"0f1e2d3c4b5a69788796a5b4c3d2e1f0"}}`: {
		Lookups: map[string]string{"ConfigMap/ca:ca.crt": "absent", "Secret/db-tls": "0f1e2d3c4b5a69788796a5b4c3d2e1f0"},
	},
	`{"version":1,"retry":{"scope":"00ff00ff00ff00ff","count":1,"last":"2026-03-01T12:00:00Z"},` +
		`"lookups":{"Secret/db":"absent"},"forcedAfter":"4/3/2/1"}`: {
		Retry:       Retry{Scope: "00ff00ff00ff00ff", Count: 1, Last: time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)},
		Lookups:     map[string]string{"Secret/db": "absent"},
		ForcedAfter: "4/3/2/1",
	},
	`{"version":1,"forcedAfter":"1/1/1/0","undeployed":true,"forcedAgain":"00ff","missingSince":"2026-03-01T12:00:00Z","incident":true,` +
		`"wait":{"hold":"throttled","for":"its next trigger"},"approval":"0a1b","changes":"c2VhbGVk"}`: {
		ForcedAfter: "1/1/1/0", Undeployed: true, ForcedAgain: "00ff", MissingSince: time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC), Incident: true,
		Wait: NotedWait{Hold: "throttled", For: "its next trigger"}, Approval: "0a1b", Changes: "c2VhbGVk",
	},
}

func TestStoredVersion1StateOpensWhole(t *testing.T) {
	for annotation, want := range storedVersion1 {
		got, err := ParseState(annotation)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: error %v (-want +got):\n%s", annotation, err, diff)
		}
	}
}

func TestUnchangedStateIsNotRewritten(t *testing.T) {
	for annotation, state := range storedVersion1 {
		if got := state.Encode(); got != annotation {
			t.Errorf("%s is written as %s", annotation, got)
		}
	}
}

func TestNothingToKeepIsNoAnnotation(t *testing.T) {
	state, err := ParseState("")
	if err != nil || state.Encode() != "" || (StoredState{Lookups: map[string]string{}}).Encode() != "" {
		t.Errorf("state %+v, error %v", state, err)
	}
}

// The scope and the mark are stored too. Another spelling of them would refill
// the retries, or lose a force, on an upgrade of the watcher.
func TestStoredRetriesBelongToOneGenerationChartAndDigest(t *testing.T) {
	state := StoredState{Retry: Retry{Scope: "54cca461342de3a8", Count: 2}}
	for name, c := range map[string]struct {
		edit    func(*Release)
		retried int
	}{
		"the same attempt":  {func(*Release) {}, 2},
		"it failed again":   {func(r *Release) { r.Status.Failures++ }, 2},
		"spec edited":       {func(r *Release) { r.Generation++ }, 0},
		"new chart":         {func(r *Release) { r.Status.AttemptedChart = "1.2.4" }, 0},
		"new values":        {func(r *Release) { r.Status.AttemptedDigest = "sha256:def" }, 0},
		"release recreated": {func(r *Release) { r.UID = "uid-2" }, 0},
	} {
		r := &Release{UID: "uid-1", Generation: 7, Status: Status{AttemptedChart: "1.2.3", AttemptedDigest: "sha256:abc"}}
		c.edit(r)
		if got := state.Retried(r); got != c.retried {
			t.Errorf("%s: retried %d times, want %d", name, got, c.retried)
		}
	}
	r := Release{Status: Status{Latest: Revision{Number: 4}, Failures: 3, InstallFailures: 2, UpgradeFailures: 1}}
	if got := r.AttemptMark(); got != "4/3/2/1" {
		t.Errorf("AttemptMark() = %s", got)
	}
}

var unreadableState = map[string]string{
	`hunter2`:                            "not JSON",
	`null`:                               "not JSON",
	`{}`:                                 "not JSON",
	`{"version":"1"}`:                    "not JSON",
	`{"version":1,"lookups":{"a":"b"`:    "not JSON",
	`{"version":1,"lookups":["a"]}`:      "not JSON",
	`{"version":1,"retry":{"count":-1}}`: "not JSON",
	`{"version":1,"retry":{"last":"hunter2"}}`:                   "not JSON",
	`{"version":1,"retry":{"last":"9999-12-31T23:00:00-02:00"}}`: "not JSON",
	`{"version":2,"retry":[1]}`:                                  "version 2, from a later",
	`{"retry":{"last":1772366400},"version":2}`:                  "version 2, from a later",
}

func TestCorruptOrLaterStateIsReportedAndNotHalfRead(t *testing.T) {
	for annotation, cause := range unreadableState {
		state, err := ParseState(annotation)
		if err == nil || !cmp.Equal(state, StoredState{}) {
			t.Errorf("%s gives %+v, error %v", annotation, state, err)
		} else if message := new(Release).StateProblem(err); !strings.Contains(message, StateAnnotation) ||
			!strings.Contains(message, cause) || strings.Contains(message, "hunter2") {
			t.Errorf("%s gives %q, want the key and %q", annotation, message, cause)
		}
	}
}

// State that changed on its way through the annotation would be rewritten for ever.
func FuzzStateThatOpensSurvivesARoundTrip(f *testing.F) {
	for annotation := range storedVersion1 {
		f.Add(annotation)
	}
	for annotation := range unreadableState {
		f.Add(annotation)
	}
	f.Add(`{"version":1,"retry":{"count":1,"last":"2026-03-01T12:00:00+05:30"},"lookups":{},"unknown":1}`)
	f.Add(`{"version":1,"forcedAfter":"1/0/0/0"}`)
	f.Fuzz(func(t *testing.T, annotation string) {
		state, err := ParseState(annotation)
		if err != nil {
			return
		}
		encoded := state.Encode()
		again, err := ParseState(encoded)
		if err != nil || again.Encode() != encoded || again.Retry != state.Retry || len(again.Lookups) != len(state.Lookups) {
			t.Errorf("%+v is written as %s and read as %+v, error %v", state, encoded, again, err)
		}
	})
}
