package engine_test

import (
	"slices"
	"testing"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/schedule"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	sim "github.com/values-watcher/values-watcher/test/simulation"
)

// chain starts a story of healthy releases that share a source, each depending on the one before.
func chain(t *testing.T, names ...string) *story {
	s := newStory(t)
	s.Put("shared", "s: 0")
	for i, name := range names {
		s.deploy(name, good, sim.ValuesFrom("shared", name), sim.DependsOn(names[max(i-1, 0):i]...))
	}
	return s
}

func TestSharedEditReachesEachDependencyFirst(t *testing.T) {
	s := chain(t, "schema", "migration", "app") // against the order of their names
	s.Weather.Helm = 10 * time.Second
	s.start()
	s.Put("shared", "s: 1")
	for n, name := range []string{"schema", "migration"} {
		s.untilTriggers(n + 1)
		s.until(func() bool { return s.Release(name).AtRest() })
		done := s.Elapsed()
		s.untilTriggers(n + 2)
		s.wantTriggerAt(n+1, done-step)
	}
	s.wantTriggers("schema request changed", "migration request changed", "app request changed")
}

func TestOrderHoldsForChangesMadeWhileTheWatcherWasDown(t *testing.T) {
	s := chain(t, "migration", "app")
	s.Put("shared", "s: 1")
	s.start()

	s.wantTriggers("migration request missed", "app request missed")
	s.wantWarnings()
}

func TestOrderHoldsThroughAReleaseThatIsNotWatched(t *testing.T) {
	s := chain(t, "schema", "middle", "app")
	s.Change("middle", sim.Label(""))
	s.Weather.Helm = 10 * time.Second
	s.start()
	s.edit("shared", "s: 1")
	s.wantTriggers("schema request changed")
	s.wantState("app", decide.StateWaiting)
	s.Run(time.Minute)

	s.wantTriggers("schema request changed", "app request changed")
}

func TestWaitForAFailedDependencyEndsAndCostsNothingMeanwhile(t *testing.T) {
	s := chain(t, "migration", "app")
	s.start()
	at := s.Elapsed()
	s.Put("migration", failing)
	s.edit("app", better)
	s.Run(moment) // the hold is reported and noted
	reconciles := s.Reconciles
	s.Run(9*time.Minute - moment)
	if s.Reconciles > reconciles+1 { // the deadline of the migration's trigger
		t.Errorf("%d reconciles while nothing happened", s.Reconciles-reconciles)
	}
	s.Run(time.Minute)

	s.wantTriggers("migration request changed", "app request changed")
	s.wantTriggerAt(1, at+2*time.Second+10*time.Minute)
	s.wantEvent("ReconcileRequested", "gave up waiting for the dependency apps/migration")
}

func TestWaitEndsWhenTheDependencyNoLongerHasAChangeToApply(t *testing.T) {
	for name, end := range map[string]func(*story){
		"fixed":     func(s *story) { s.Put("migration", good) },
		"suspended": func(s *story) { s.Change("migration", sim.Suspend(true)) },
		"opted out": func(s *story) { s.Change("migration", sim.Label("disabled")) },
		"deleted":   func(s *story) { s.Remove("migration") },
	} {
		t.Run(name, func(t *testing.T) {
			s := chain(t, "migration", "app")
			s.start()
			s.Put("migration", notYAML)
			s.edit("app", better)
			s.wantTriggers()
			end(s)
			s.Run(moment)

			s.wantTriggers("app request changed")
		})
	}
}

func TestWaitEndsWhenADependencysSourceTurnsOutUnchanged(t *testing.T) {
	s := chain(t, "migration", "app")
	s.start()
	s.Put("app", better)
	s.Run(time.Second)
	s.Weather.Reply = 3 * time.Second
	s.Put("migration", good)
	s.Run(2 * time.Second)
	s.wantState("migration", decide.StateCurrent)
	s.Run(moment)

	s.wantTriggers("app request changed")
}

func TestDependencyWaitOfZeroKeepsNoOrder(t *testing.T) {
	s := chain(t, "migration", "app")
	s.Settings.DependencyWait = 0
	s.start()
	s.Put("migration", notYAML)
	s.edit("app", better)

	s.wantTriggers("app request changed")
}

func TestCycleOfDependenciesHoldsNothingUp(t *testing.T) {
	for _, names := range [][]string{{"a"}, {"a", "b"}, {"a", "b", "c"}} {
		t.Run(names[len(names)-1], func(t *testing.T) {
			s := chain(t, names...)
			s.change("a", sim.DependsOn(names[len(names)-1]))
			s.start()
			s.edit("shared", "s: 1")

			for _, name := range names {
				expect(s, name+" was triggered", slices.ContainsFunc(s.Triggers, func(t sim.Trigger) bool { return t.Release == name }), true)
			}
		})
	}
}

func TestReleasesThatDependOnEachOtherDoNotWaitForEachOther(t *testing.T) {
	for _, wait := range []time.Duration{time.Second, schedule.Noticeable, time.Minute} {
		t.Run(wait.String(), func(t *testing.T) {
			s := chain(t, "a", "b")
			s.change("a", sim.DependsOn("b"))
			s.Settings.DependencyWait = wait
			s.start()
			s.edit("shared", "s: 1")

			expect(s, "triggers", len(s.Triggers), 2)
		})
	}
}

func TestChainRecoversInSecondsOnceItsFirstLinkIsFixed(t *testing.T) {
	s := newStory(t)
	s.deploy("db", failing)
	s.deploy("api", good, sim.DependsOn("db"))
	s.deploy("web", good, sim.DependsOn("api"))
	s.start()
	expect(s, "web waits", s.Release("web").Status.Ready.Reason, release.ReasonDependencyNotReady)
	s.edit("db", good)
	s.wantWebReady()
	s.Run(time.Hour)

	s.wantTriggers("db request changed", "api request dependency", "web request dependency")
}

func TestDependentIsNotAskedWhileAnotherOfItsDependenciesIsNotReady(t *testing.T) {
	s := newStory(t)
	s.deploy("db", failing)
	s.deploy("cache", failing)
	s.deploy("web", good, sim.DependsOn("db", "cache"))
	s.start()
	s.edit("db", good)
	s.edit("cache", good)

	s.wantTriggers("db request changed", "cache request changed", "web request dependency")
}

func TestOrderHoldsForAForceSentBeforeARestart(t *testing.T) {
	s := chain(t, "migration", "app")
	s.Put("ca", "one")
	s.Change("migration", alsoWatch)
	s.start()
	s.Weather.FluxQueue = time.Minute
	s.edit("ca", "two")
	s.start()
	s.edit("app", better)
	s.wantTriggers("migration force changed")
	s.Run(time.Minute)

	s.wantTriggers("migration force changed", "app request changed")
}

func TestChangeThatADependencyHasFailedWithIsHeldUntilItsFixGoesDownTheChain(t *testing.T) {
	for name, restart := range map[string]bool{"running": false, "restarted": true} {
		t.Run(name, func(t *testing.T) {
			s := chain(t, "migrate", "api", "web")
			s.start()
			if s.edit("shared", failing); restart {
				s.Start()
			}
			s.Run(24 * time.Hour)
			s.wantTriggers("migrate request changed")
			s.wantEvent("Held", "the dependency apps/migrate, which has failed with ConfigMap/shared")
			expect(s, "hold", s.Holds["web"], schedule.FailedDependency)
			s.Put("shared", "s: 1\nrollout: 20")
			s.Run(time.Hour)

			s.wantTriggers("migrate request changed", "migrate request changed", "api request changed", "web request changed")
			expect(s, "web went after the rollouts of the others", s.Triggers[3].At-s.Triggers[1].At > 40*time.Second, true)
			expect(s, "attempts", s.Attempts("web"), 2)
		})
	}
}

func TestChangeThatAnUnwatchedDependencyHasFailedWithIsHeld(t *testing.T) {
	s := chain(t, "migrate", "api", "web")
	s.Change("migrate", sim.Label(""))
	s.Change("api", sim.Label(""))
	s.start()
	s.Put("shared", failing)
	s.Reconcile("migrate")
	s.Run(time.Hour)
	s.wantTriggers()
	s.Change("migrate", sim.Suspend(true))
	s.Run(2 * time.Minute)

	s.wantTriggers("web request changed")
}
