package release

import (
	"slices"
	"strings"
	"testing"
)

// holding names the predicates that are true of a release.
func holding(r *Release) string {
	var names []string
	for name, holds := range map[string]bool{
		"ready": r.Ready(), "exhausted": r.OutOfRetries(), "outstanding": r.Outstanding(), "idle": r.AtRest(),
		"running": r.Phase() == Running, "force": r.ForcePending(), "reset": r.ResetPending(),
		"in-hand": r.PendingInHand(), "stale-failure": r.StaleFailure(),
	} {
		if holds {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func TestFluxsStatusIsReadAsFluxMeansIt(t *testing.T) {
	var (
		yes     = Condition{Status: "True"}
		unknown = Condition{Status: "Unknown"}
		failed  = Condition{Status: "False", Reason: "UpgradeFailed"}
		badYAML = Condition{Status: "False", Reason: "ValuesError"}
	)
	stalled := func(reason string) Condition { return Condition{Status: "True", Reason: reason} }
	for name, c := range map[string]struct {
		status Status
		want   string
	}{
		"healthy":                   {Status{Ready: yes}, "idle ready"},
		"upgrading":                 {Status{Ready: unknown, Reconciling: yes}, "running"},
		"backing off":               {Status{Ready: badYAML, Reconciling: yes}, ""},
		"out of retries":            {Status{Ready: failed, Stalled: stalled("RetriesExceeded")}, "exhausted idle"},
		"nothing to roll back to":   {Status{Ready: failed, Stalled: stalled("MissingRollbackTarget")}, "exhausted idle"},
		"stalled and in progress":   {Status{Ready: unknown, Stalled: stalled("RetriesExceeded")}, "exhausted idle"},
		"stalled on something else": {Status{Stalled: stalled("AccessDenied")}, "idle"},
		"no longer stalled":         {Status{Stalled: Condition{Status: "False", Reason: "RetriesExceeded"}}, "idle"},
		"broken template reverted":  {Status{Ready: failed, Latest: Revision{3, true}}, "idle stale-failure"},
		"the same without history":  {Status{Ready: failed}, "idle stale-failure"},
		"last revision failed":      {Status{Ready: failed, Latest: Revision{3, false}}, "idle"},
		"failed, to be retried":     {Status{Ready: failed, Reconciling: yes, Latest: Revision{3, true}}, ""},
	} {
		c.status.ObservedGeneration, c.status.AttemptedGeneration = 2, 2
		if got := holding(&Release{Generation: 2, Status: c.status}); got != c.want {
			t.Errorf("%s: %q, want %q", name, got, c.want)
		}
	}
}

func TestTheStatusOfAnEarlierGenerationDoesNotCount(t *testing.T) {
	for name, c := range map[string]struct {
		observed, attempted int64
		want                string
	}{
		"never seen":                {0, 0, ""},
		"just edited":               {1, 1, ""},
		"attempted, not observed":   {1, 2, "idle"},
		"observed, not attempted":   {2, 1, "ready"},
		"attempts are not recorded": {2, 0, "idle ready"},
	} {
		status := Status{ObservedGeneration: c.observed, AttemptedGeneration: c.attempted, Ready: Condition{Status: "True"}}
		if got := holding(&Release{Generation: 2, Status: status}); got != c.want {
			t.Errorf("%s: %q, want %q", name, got, c.want)
		}
	}
}

func TestAForceOrResetIsPendingOnlyWithItsRequest(t *testing.T) {
	for name, c := range map[string]struct {
		tokens, handled Tokens
		reconciling     string
		want            string
	}{
		"annotations stripped":     {Tokens{}, Tokens{"a", "a", "a"}, "", "idle"},
		"handled":                  {Tokens{"a", "a", "a"}, Tokens{"a", "a", "a"}, "", "idle"},
		"request":                  {Tokens{"b", "", ""}, Tokens{"a", "", ""}, "True", "outstanding"},
		"left from an old request": {Tokens{"b", "a", "a"}, Tokens{}, "", "outstanding"},
		"force":                    {Tokens{"b", "b", ""}, Tokens{"a", "a", ""}, "", "force outstanding"},
		"force, Flux at work":      {Tokens{"b", "b", ""}, Tokens{}, "True", "force in-hand outstanding"},
		"force taken up":           {Tokens{"b", "b", ""}, Tokens{"a", "b", ""}, "", "force in-hand outstanding"},
		"reset":                    {Tokens{"b", "", "b"}, Tokens{}, "", "outstanding reset"},
		"reset, Flux at work":      {Tokens{"b", "", "b"}, Tokens{}, "True", "in-hand outstanding reset"},
		"reset taken up":           {Tokens{"b", "", "b"}, Tokens{"a", "", "b"}, "", "in-hand outstanding reset"},
	} {
		status := Status{AttemptedGeneration: 2, Handled: c.handled, Reconciling: Condition{Status: c.reconciling}}
		if got := holding(&Release{Generation: 2, Tokens: c.tokens, Status: status}); got != c.want {
			t.Errorf("%s: %q, want %q", name, got, c.want)
		}
	}
}
