package engine_test

import (
	"testing"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	sim "github.com/values-watcher/values-watcher/test/simulation"
	"github.com/values-watcher/values-watcher/test/standin"
)

// withLookup starts a story of a healthy release that also watches the source ca.
func withLookup(t *testing.T) *story {
	s := newStory(t)
	s.Put("ca", "one")
	s.deploy("web", good, alsoWatch)
	s.start()
	return s
}

// withForcesRolledBack starts a story an hour after an also-watch change for which every upgrade fails.
func withForcesRolledBack(t *testing.T) *story {
	s := withLookup(t)
	s.change("web", sim.Remediate(5, ""))
	s.Outage = true
	s.Put("ca", "two")
	s.Run(time.Hour)
	return s
}

// swallow has Flux end early on the next trigger, and leaves it waiting to try again.
func (s *story) swallow() {
	s.t.Helper()
	s.Weather.DownloadFails = 1
	s.untilTriggers(len(s.Triggers) + 1)
	s.until(func() bool { return !s.Release("web").Outstanding() })
	s.Weather.DownloadFails = 0
}

func TestCommentOnAStalledReleaseForcesOnce(t *testing.T) {
	s := newStory(t)
	s.deploy("web", failing)
	s.deploy("fragile", failing, uninstalls)
	s.start()
	s.Put("web", failing+" # try again")
	s.Put("fragile", failing+" # try again")
	s.Run(time.Hour)

	s.wantTriggers("web force touched")
	s.wantWarnings("ForceRefused")
	s.edit("fragile", failing+" # and again")
	s.wantWarnings("ForceRefused", "ForceRefused")
}

func TestRevertedTemplateBreakIsForcedOnlyWhereFluxNeedsIt(t *testing.T) {
	for name, last := range map[string][]string{"new": nil, "old": {"web force escalated"}} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t)
			s.Flux.Old = name == "old"
			s.deploy("web", good)
			s.start()
			s.Put("web", noRender)
			s.Run(10 * time.Minute)
			s.Put("web", good)
			s.Run(time.Hour)

			s.wantTriggers(append([]string{"web request changed", "web request changed"}, last...)...)
			s.wantWebReady()
			s.wantOutcomes(decide.OutcomeFailed, decide.OutcomeRecovered)
		})
	}
}

func TestSwallowedForceIsRepeated(t *testing.T) {
	s := withLookup(t)
	s.Put("ca", "two")
	s.swallow()
	s.Run(time.Hour)

	s.wantTriggers("web force changed", "web force changed")
	expect(s, "attempts", s.Attempts("web"), 2)
	s.wantOutcomes(decide.OutcomeApplied)
}

func TestForceThatIsSwallowedTwiceIsGivenUpWithAWarning(t *testing.T) {
	s := withLookup(t)
	s.Put("ca", "two")
	s.swallow()
	s.until(func() bool { return s.Release("web").AtRest() })
	s.swallow()
	s.Run(time.Hour)
	s.wantState("web", decide.StateUnconfirmed)
	s.start()

	s.wantTriggers("web force changed", "web force changed")
	s.wantWarnings("Unconfirmed")
	s.wantOutcomes(decide.OutcomeUnconfirmed)
}

func TestSwallowedForceIsRepeatedAfterARestart(t *testing.T) {
	s := withLookup(t)
	s.Put("ca", "two")
	s.swallow()
	s.start()

	s.wantTriggers("web force changed", "web force changed")
}

func TestUpgradeThatBeganBeforeAForceDoesNotAnswerIt(t *testing.T) {
	for name, restart := range map[string]bool{"running": false, "restarted": true} {
		t.Run(name, func(t *testing.T) {
			s := withLookup(t)
			s.Weather.Helm = 10 * time.Second
			s.Put("web", better)
			s.until(func() bool { return s.Attempts("web") == 2 })
			s.Put("ca", "two")
			if s.swallow(); restart {
				s.Start()
			}
			s.Run(time.Hour)

			s.wantTriggers("web request changed", "web force changed", "web force changed")
			expect(s, "attempts", s.Attempts("web"), 3)
		})
	}
}

func TestClearedFailureCountsDoNotAnswerAForce(t *testing.T) {
	s := withLookup(t)
	s.change("web", sim.Remediate(1, ""))
	s.edit("web", failing) // rolled back, and Stalled
	s.Put("web", good)
	s.Put("ca", "two")
	s.swallow()
	attempts := s.Attempts("web")
	s.Run(time.Hour)

	s.wantTriggers("web request changed", "web force changed", "web force changed")
	expect(s, "further attempts", s.Attempts("web")-attempts, 1)
}

func TestSwallowedForceIsRepeatedEvenIfFluxSeesASourceReturnFirst(t *testing.T) {
	s := withLookup(t)
	s.Settings.MissingGrace = 0
	s.start()
	s.Put("ca", "two")
	s.untilTriggers(1)
	s.Delete("web")
	s.Run(moment)
	s.Weather.SourceWatch = time.Minute
	s.Put("web", good)
	s.Run(time.Hour)

	s.wantTriggers("web force changed", "web force changed")
}

func TestSwallowedForceIsNotRepeatedOnceTheReleaseHasRecovered(t *testing.T) {
	s := newStory(t)
	s.deploy("web", good)
	s.edit("web", failing)
	s.start()
	s.Put("web", failing+" # try again")
	s.swallow()
	s.Put("web", good)
	s.Run(time.Hour)

	s.wantTriggers("web request missed", "web force touched")
	s.wantOutcomes(decide.OutcomeFailed, decide.OutcomeRecovered)
}

func TestForcedInstallIsNotRepeatedAfterARestart(t *testing.T) {
	s := newStory(t)
	s.Outage = true
	s.Put("ca", "one")
	s.deploy("web", good, alsoWatch, func(hr *standin.HelmRelease) { hr.Spec.Install.Remediation.RemediateLastFailure = new(true) })
	s.Outage = false
	s.start()
	s.edit("ca", "two") // revision 1 again, with the same failure counts
	s.wantWebReady()
	s.start()

	s.wantTriggers("web force changed")
}

func TestDryRunCountsAStoredForceOnce(t *testing.T) {
	s := withLookup(t)
	s.Put("ca", "two")
	s.swallow()
	s.Settings.DryRun = true
	s.start()
	s.Run(time.Hour)

	s.wantTriggers("web force changed", "web dry-run changed")
}

func TestUsersOutstandingForceAndResetMoveToOurRequest(t *testing.T) {
	s := newStory(t)
	s.deploy("web", good)
	s.start()
	s.NoFlux = true
	s.Change("web", sim.Annotate(release.RequestedAt, "mine", release.ForceAt, "mine", release.ResetAt, "mine"))
	s.edit("web", better)

	s.wantTriggers("web request changed")
	token := s.Release("web").Tokens.Requested
	expect(s, "tokens", s.Release("web").Tokens, release.Tokens{Requested: token, Force: token, Reset: token})
	expect(s, "the token is a time", release.ParseTime(token).IsZero(), false)
}

func TestTriggerWaitsWhileFluxActsOnAUsersForce(t *testing.T) {
	s := newStory(t)
	s.deploy("web", good)
	s.start()
	s.Weather.Helm = 10 * time.Second
	s.change("web", sim.Annotate(release.RequestedAt, "mine", release.ForceAt, "mine"))
	s.edit("web", better)
	s.wantTriggers()
	s.Run(time.Hour)

	s.wantTriggers("web request changed")
	expect(s, "forceAt", s.Release("web").Tokens.Force, "mine")
}

func TestLookupThatChangesWhileTheReleaseIsRolledBackArrivesWithTheRevert(t *testing.T) {
	for name, restart := range map[string]bool{"running": false, "restarted": true} {
		t.Run(name, func(t *testing.T) {
			s := withLookup(t)
			s.change("web", sim.Remediate(1, ""))
			s.edit("web", failing)
			s.edit("ca", "two")
			if s.edit("web", failing+" # try again"); restart {
				s.start()
			}
			s.wantTriggers("web request changed")
			s.Put("web", good)
			s.Run(time.Hour)

			s.wantTriggers("web request changed", "web force changed")
			s.wantState("web", decide.StateCurrent)
		})
	}
}

func TestLookupThatWentWithBadValuesIsForcedAgainAfterTheirRevert(t *testing.T) {
	s := withLookup(t)
	s.change("web", sim.Remediate(1, ""))
	s.Put("web", failing)
	s.edit("ca", "two")
	s.start()
	s.Put("web", good)
	s.Run(time.Hour)

	s.wantTriggers("web force changed", "web request changed", "web force changed")
	s.wantState("web", decide.StateCurrent)
}

func TestForceThatIsRolledBackIsAFailureAndIsRepeatedOnce(t *testing.T) {
	s := withForcesRolledBack(t)
	s.start()
	s.Run(time.Hour)

	s.wantWebReady()
	s.wantTriggers("web force changed", "web force changed")
	s.wantState("web", decide.StateFailing)
	expect(s, "outcomes that say applied", s.Outcomes[decide.OutcomeApplied], 0)
}

func TestForceWhoseReplyIsLostIsKnownByItsTokenAfterAGap(t *testing.T) {
	s := withLookup(t)
	s.Weather.ReplyLost = 1
	s.Put("ca", "two")
	s.Run(time.Second)
	s.CutWatches()
	s.Run(moment)
	s.change("web", sim.Annotate(release.RequestedAt, "mine"))
	s.Relist()
	s.Run(time.Hour)

	s.wantTriggers("web force changed")
	expect(s, "attempts", s.Attempts("web"), 2)
}

func TestNewSpecForWhichHelmDoesNotRunBringsNoThirdForce(t *testing.T) {
	s := withForcesRolledBack(t)
	s.Change("web", sim.Interval(time.Minute))
	s.Run(time.Hour)

	s.wantTriggers("web force changed", "web force changed")
	s.wantState("web", decide.StateFailing)
}
