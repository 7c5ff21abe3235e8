package engine_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/fluxcd/pkg/apis/meta"

	"github.com/values-watcher/values-watcher/internal/decide"
	sim "github.com/values-watcher/values-watcher/test/simulation"
	"github.com/values-watcher/values-watcher/test/standin"
)

const neverReady = "rollout: never"

func TestOutcomeAndStateSayWhatBecameOfTheValues(t *testing.T) {
	for name, c := range map[string]struct {
		spec    sim.Edit
		values  string
		outcome decide.Outcome
		state   decide.State
	}{
		"a broken template":         {sim.Remediate(0, ""), noRender, decide.OutcomeFailed, decide.StateFailing},
		"RetryOnFailure":            {sim.RetryOnFailure(10 * time.Minute), neverReady, decide.OutcomeFailed, decide.StateFailing},
		"retries for ever":          {sim.Remediate(-1, ""), neverReady, decide.OutcomeFailed, decide.StateFailing},
		"an upgrade's own timeout":  {sim.Timeouts(6*time.Second, 90*time.Second), "rollout: 18", decide.OutcomeApplied, decide.StateCurrent},
		"two retries and rollbacks": {sim.Remediate(2, ""), neverReady, decide.OutcomeFailed, decide.StateStalled},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t)
			s.deploy("web", "rollout: 4", c.spec)
			s.start()
			s.Put("web", c.values)
			s.Run(10 * time.Minute)

			for range 200 { // through Flux's retries
				s.wantState("web", c.state)
				s.Run(7 * time.Second)
			}
			s.wantTriggers("web request changed")
			s.wantOutcomes(c.outcome)
			s.wantWarnings()
		})
	}
}

func TestRetryThatSucceedsIsNoFailure(t *testing.T) {
	s := newStory(t)
	s.deploy("web", good, sim.Remediate(3, ""))
	s.start()
	s.Outage = true
	s.Put("web", better)
	s.until(func() bool { return s.Attempts("web") == 3 })
	s.Outage = false
	s.Run(time.Hour)

	s.wantOutcomes(decide.OutcomeApplied)
}

func TestChartThatCannotBeFetchedIsAFailureAndNotUnconfirmed(t *testing.T) {
	s := newStory(t)
	s.deploy("web", good)
	s.start()
	s.Weather.DownloadFails = 1
	s.Put("web", better)
	s.Run(time.Hour)

	s.wantTriggers("web request changed")
	s.wantOutcomes(decide.OutcomeFailed)
	s.wantState("web", decide.StateFailing)
	s.wantWarnings()
}

func TestSuspendingStopsTheClock(t *testing.T) {
	s := newStory(t)
	s.deploy("web", good)
	s.start()
	s.edit("web", "rollout: 30")
	s.Change("web", sim.Suspend(true))
	s.Run(time.Hour)
	s.Weather.FluxQueue = time.Minute
	s.Change("web", sim.Suspend(false))
	s.Run(time.Hour)

	s.wantOutcomes(decide.OutcomeApplied)
	s.wantWarnings()
}

func TestReleasesThatQueueForFluxsWorkersAreNotUnconfirmed(t *testing.T) {
	s := newStory(t)
	s.Flux.Workers = 8
	s.Put("shared", good)
	for i := range 36 {
		s.Create(fmt.Sprint("app", i), sim.ValuesFrom("shared"))
	}
	s.Run(moment)
	s.start()
	s.Put("shared", neverReady)
	s.Run(time.Hour)

	s.wantOutcomes(slices.Repeat([]decide.Outcome{decide.OutcomeFailed}, 36)...)
	s.wantWarnings()
}

func TestReleaseThatQueuesBehindOneThatIsNotWatchedIsNotUnconfirmed(t *testing.T) {
	s := newStory(t)
	s.Flux.Workers = 1
	s.deploy("web", good)
	s.deploy("other", good, sim.Label(""), sim.Timeouts(time.Minute, 20*time.Minute))
	s.start()
	s.Put("other", "rollout: 900")
	s.Reconcile("other")
	s.edit("web", better)
	s.Run(time.Hour)

	s.wantOutcomes(decide.OutcomeApplied)
	s.wantWarnings()
}

func TestControllerThatDiesInAnActionLeavesTheTriggerUnconfirmed(t *testing.T) {
	s := newStory(t)
	s.deploy("web", good)
	s.start()
	s.edit("web", "rollout: 30")
	s.CutWatches() // so the last that we see is the running action
	s.Run(time.Hour)

	s.wantOutcomes(decide.OutcomeUnconfirmed)
}

func TestTriggerDuringAFirstInstallIsNoRecovery(t *testing.T) {
	s := newStory(t)
	s.start()
	s.deploy("db", "rollout: 20")
	s.deploy("web", good, sim.DependsOn("db"))
	s.Run(time.Hour)

	s.wantTriggers("web request dependency")
	s.wantOutcomes(decide.OutcomeApplied)
}

func TestFixMadeBeforeTheStartDoesNotWaitForFluxsBackOff(t *testing.T) {
	for name, c := range map[string]struct {
		spec   sim.Edit
		values string
	}{
		"RetryOnFailure":    {sim.RetryOnFailure(time.Hour), failing},
		"retries for ever":  {sim.Remediate(-1, ""), failing},
		"a broken template": {sim.Remediate(0, ""), noRender},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t)
			s.deploy("web", good, c.spec)
			s.Put("web", c.values)
			s.Reconcile("web")
			s.Run(20 * time.Minute)
			s.Put("web", better)
			s.start()

			s.wantWebReady()
			s.wantTriggers("web request missed")
			s.wantOutcomes(decide.OutcomeRecovered)
		})
	}
}

// intoInlineList has the source set an entry of a list that spec.values sets too. Up to 1.0, the inline list wins.
func intoInlineList(hr *standin.HelmRelease) {
	hr.Spec.Values = []byte(`{"list":["inline"]}`)
	hr.Spec.ValuesFrom = []meta.ValuesReference{{Kind: "ConfigMap", Name: "web", TargetPath: "list[0]"}}
}

func TestWatcherLearnsThatAnOldControllerLetsInlineValuesWin(t *testing.T) {
	s := newStory(t)
	s.Flux.Old = true
	s.deploy("web", "one", intoInlineList)
	s.start()
	s.edit("web", "two")

	s.wantTriggers()
	s.wantSkips(decide.SkipCosmetic)
	s.wantState("web", decide.StateCurrent)
}

func TestEditIsNotHiddenByAVariantThatFluxMayNotUse(t *testing.T) {
	for name, old := range map[string]bool{"new": false, "old": true} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t)
			s.Flux.Old = old
			s.deploy("web", "inline", intoInlineList) // every variant gives these values
			s.start()
			s.edit("web", "one")
			s.wantTriggers("web request changed")
			s.edit("web", "two")

			expect(s, "triggers", len(s.Triggers), map[bool]int{false: 2, true: 1}[old])
			expect(s, "attempts", s.Attempts("web"), map[bool]int{false: 3, true: 1}[old])
			s.wantWarnings()
		})
	}
}

func TestResyncFindsALostWakeUpAndSendsNoRequest(t *testing.T) {
	s := newStory(t)
	s.deploy("web", good)
	s.start()
	reads := s.Reads
	s.Engine().Resync(10 * time.Minute)
	s.Run(10 * time.Minute)
	expect(s, "requests", s.Reads-reads+s.Patches, 0)

	s.LoseWakeUps = true
	s.edit("web", better)
	s.LoseWakeUps = false
	s.Run(time.Hour)
	s.wantTriggers()
	s.Engine().Resync(10 * time.Minute)
	s.Run(10*time.Minute + moment)
	s.wantTriggers("web request changed")
}
