package engine_test

import (
	"strings"
	"testing"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	sim "github.com/values-watcher/values-watcher/test/simulation"
	"github.com/values-watcher/values-watcher/test/standin"
)

func TestEachTriggerHasOneOutcome(t *testing.T) {
	for outcome, values := range map[decide.Outcome][2]string{
		decide.OutcomeRecovered: {failing, good}, decide.OutcomeApplied: {good, better}, decide.OutcomeFailed: {good, failing},
	} {
		t.Run(string(outcome), func(t *testing.T) {
			s := newStory(t)
			s.deploy("web", values[0])
			s.start()
			s.Weather.Helm = 10 * time.Second
			s.edit("web", values[1])
			s.wantState("web", decide.StateRequested)
			s.wantOutcomes()
			s.Run(time.Hour)

			s.wantTriggers("web request changed")
			s.wantOutcomes(outcome)
		})
	}
}

func TestTriggerThatFluxIgnoresIsUnconfirmedAfterTwiceTheTimeout(t *testing.T) {
	s := newStory(t)
	s.deploy("web", good)
	s.start()
	s.NoFlux = true
	s.Put("web", better)
	s.untilTriggers(1)
	s.Run(2*sim.Timeout - time.Second)
	s.wantOutcomes()
	s.Run(2 * time.Second)
	s.wantOutcomes(decide.OutcomeUnconfirmed)
	s.wantState("web", decide.StateUnconfirmed)
	s.NoFlux = false
	s.Reconcile("web")
	s.Run(time.Hour)

	s.wantState("web", decide.StateCurrent)
	s.wantWarnings("Unconfirmed")
}

func TestEveryEditIsOneTriggerWithoutAHelmController(t *testing.T) {
	s := newStory(t)
	s.NoFlux = true
	s.deploy("web", good)
	s.start()
	s.edit("web", better)
	s.edit("web", good)
	s.Run(time.Hour)

	s.wantTriggers("web request changed", "web request changed")
}

func TestEachDismissedChangeIsCountedOnceWithItsReason(t *testing.T) {
	for skip, change := range map[decide.Skip]func(*story){
		decide.SkipUnchanged:        func(s *story) { s.Put("web", good) },
		decide.SkipCosmetic:         func(s *story) { s.Put("web", good+" # a note") },
		decide.SkipAlreadyAttempted: func(s *story) { s.FluxWatches = true; s.Put("web", better) },
		decide.SkipSuspended:        func(s *story) { s.change("web", sim.Suspend(true)); s.Put("web", better) },
		decide.SkipSourceMissing:    func(s *story) { s.Delete("web") },
		decide.SkipInvalid:          func(s *story) { s.Put("web", notYAML) },
	} {
		t.Run(string(skip), func(t *testing.T) {
			s := newStory(t)
			s.deploy("web", good)
			s.start()
			change(s)
			s.Run(time.Minute)
			s.Reconcile("web")
			s.Run(time.Hour)

			s.wantSkips(skip)
			expect(s, "patches", s.Patches, 0)
		})
	}
}

func TestEachFaultIsOneWarningWhileItLasts(t *testing.T) {
	for reason, fault := range map[string]func(*story){
		"ValuesInvalid":   func(s *story) { s.Put("web", notYAML) },
		"SourceMissing":   func(s *story) { s.Delete("web") },
		"ValuesTooLarge":  func(s *story) { s.Put("web", "blob: "+strings.Repeat("x", 4<<20)) },
		"SourceForbidden": func(s *story) { s.Forbidden = "web"; s.Put("web", good) },
		"BadSetting":      func(s *story) { s.Change("web", sim.Annotate(release.TriggerAnnotation, "often")) },
	} {
		t.Run(reason, func(t *testing.T) {
			s := newStory(t)
			s.Put("shared", "s: 0")
			s.deploy("web", good, sim.ValuesFrom("shared", "web"))
			s.start()
			s.NoFlux = true
			fault(s)
			s.Run(40 * time.Second)
			s.edit("shared", "s: 1")
			s.change("web", sim.Suspend(true))
			s.change("web", sim.Suspend(false))

			s.wantWarnings(reason)
		})
	}
}

func TestUnreadableLabelIsReportedAndOptsNothingIn(t *testing.T) {
	s := newStory(t)
	s.deploy("web", good, sim.Label("yes-please"))
	s.start()
	s.edit("web", better)

	s.wantTriggers()
	s.wantWarnings("BadSetting")
	s.wantState("web", "")
}

func TestFailedReadIsNotTakenForAMissingSource(t *testing.T) {
	s := newStory(t)
	s.Put("extra", "e: 1")
	s.deploy("web", good, sim.ValuesFrom("web", "extra?"))
	s.start()
	s.Weather.ReadFails = 1
	s.Put("extra", "e: 2")
	s.Run(time.Hour)
	s.wantTriggers()
	s.wantState("web", decide.StateBlocked)
	s.Weather.ReadFails = 0
	s.Run(time.Minute)

	s.wantTriggers("web request changed")
}

func TestFirstReconcileWaitsForTheSourcesAndSaysWhy(t *testing.T) {
	s := newStory(t)
	s.deploy("web", good)
	s.Weather.ReadFails = 1
	s.start()
	count, cause := s.Engine().Unreconciled()
	expect(s, "unreconciled", count, 1)
	expect(s, "there is a cause", cause != nil, true)
	s.Weather.ReadFails = 0
	s.Run(time.Minute)
	count, _ = s.Engine().Unreconciled()
	expect(s, "unreconciled", count, 0)
}

func TestReleaseDeletedBeforeItsFirstReconcileHoldsNothingUp(t *testing.T) {
	s := newStory(t)
	s.deploy("web", good)
	s.Weather.ReadFails = 1
	s.start()
	s.Remove("web")
	s.Run(moment)
	count, _ := s.Engine().Unreconciled()
	expect(s, "unreconciled", count, 0)
}

func TestFailedPatchIsRetriedAndCountedOnceItLands(t *testing.T) {
	s := newStory(t)
	s.deploy("web", good)
	s.start()
	s.Weather.PatchFails = 1
	s.Put("web", better)
	s.Run(time.Hour)
	s.wantTriggers()
	expect(s, "events", len(s.Events), 1)
	s.wantEvent("Held", "patch-retry")
	s.Weather.PatchFails = 0
	s.Run(time.Minute)

	s.wantTriggers("web request changed")
	expect(s, "errors were counted", s.PatchErrors > 0, true)
}

func TestPatchWhoseReplyIsLostIsCountedAndNotSentAgain(t *testing.T) {
	s := newStory(t)
	s.deploy("web", good)
	s.start()
	s.Weather.ReplyLost, s.Weather.ReleaseWatch = 1, time.Second
	s.Put("web", better)
	s.Run(time.Hour)

	s.wantTriggers("web request changed")
	s.wantOutcomes(decide.OutcomeApplied)
	expect(s, "patches", s.Patches, 1)
}

func TestLateWatchEventDoesNotUndoOurOwnPatch(t *testing.T) {
	s := newStory(t)
	s.Settings.Debounce = 0
	s.Put("ca", "one")
	s.deploy("web", good, alsoWatch)
	s.Weather.ReleaseWatch = 20 * time.Second
	s.start() // writes the state, whose event arrives after the next patch
	s.Put("ca", "two")
	s.Run(17 * time.Second)
	s.wantOutcomes()
	s.wantState("web", decide.StateRequested)
	s.Run(time.Hour)

	s.wantTriggers("web force changed")
	expect(s, "patch errors", s.PatchErrors, 0)
}

func TestStatusThatIsAheadOfOurReadsTriggersNothing(t *testing.T) {
	s := newStory(t)
	s.FluxWatches = true
	s.deploy("web", good)
	s.start()
	s.Weather.SourceWatch = time.Minute
	s.Put("web", better)
	s.Run(time.Hour)

	s.wantTriggers()
}

func TestValuesRevertedWhileFluxDownloadsTheChartWin(t *testing.T) {
	s := newStory(t)
	s.deploy("web", good)
	s.start()
	s.Weather.Helm = 10 * time.Second
	s.edit("web", better)
	s.Put("web", good)
	s.Run(time.Hour)

	s.wantTriggers("web request changed", "web request missed")
}

func TestChangeToAKubeConfigIsARequest(t *testing.T) {
	s := newStory(t)
	s.Put("remote", "one")
	s.deploy("web", good, func(hr *standin.HelmRelease) { hr.Spec.KubeConfig.ConfigMapRef.Name = "remote" })
	s.start()
	s.edit("remote", "two")

	s.wantTriggers("web request changed")
}

func TestV2beta1IsOnlyEverRequested(t *testing.T) {
	s := newStory(t)
	s.Flux.Version = release.V2beta1
	s.deploy("web", failing, alwaysForce, retries("3"))
	s.start()
	s.edit("web", good)
	s.Run(time.Hour)

	s.wantTriggers("web request changed")
	s.wantOutcomes(decide.OutcomeRecovered)
}

func TestDryRunCountsEachChangeOnceAndWritesNothing(t *testing.T) {
	s := newStory(t)
	s.Settings.DryRun = true
	s.Put("ca", "one")
	s.deploy("web", good, alsoWatch)
	s.start()
	s.edit("web", better)
	s.edit("ca", "two")
	s.Run(time.Hour)

	s.wantTriggers("web dry-run changed", "web dry-run changed")
	expect(s, "patches and events", s.Patches+len(s.Events), 0)
}

func TestNothingIsRememberedOfDeletedReleases(t *testing.T) {
	s := chain(t, "migration", "app")
	s.start()
	s.Put("migration", failing)
	s.edit("app", better)
	s.Remove("app")
	s.CutWatches()
	s.Remove("migration")
	s.Relist()
	s.Run(time.Hour)

	releases, sources := s.Engine().Size()
	expect(s, "releases, sources and states", releases+sources+len(s.States), 0)
}
