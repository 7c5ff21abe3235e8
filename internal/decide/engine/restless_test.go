package engine_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/values-watcher/values-watcher/internal/api"
	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	sim "github.com/values-watcher/values-watcher/test/simulation"
	"github.com/values-watcher/values-watcher/test/standin"
)

func TestCanaryWithABusySourceStillBarsAChangeThatItGaveUp(t *testing.T) {
	s := copies(t, soaksFive)
	s.Settings.FlapInterval = 0
	s.start()
	s.edit("canary", better+"\ntick: 0")
	for tick := range 40 {
		s.edit("canary", fmt.Sprint(good, "\ntick: ", tick+1))
	}
	s.Put("cart", better) // its copy comes late
	s.Run(time.Hour)

	s.wantUpgrades(0, 0)
	s.wantState("cart", decide.StateHalted)
}

func TestSoakEndsBehindADependencyWhoseSourceNeverRests(t *testing.T) {
	s := copies(t, soaksFive)
	s.deploy("db", good)
	s.change("canary", sim.DependsOn("db"))
	for tick := range 200 {
		if tick == 30 {
			s.putInAll(better)
		}
		s.Put("db", fmt.Sprint("rollout: 20\ntick: ", tick))
		s.Run(10 * time.Second)
	}

	s.wantUpgrades(1, 1)
}

func TestDroppedForceIsRepeatedThoughADependencyHasALaterChangeWaiting(t *testing.T) {
	s := newStory(t)
	s.Put("ca", "one")
	s.deploy("db", good, sim.Annotate(release.DebounceAnnotation, "1h"))
	s.deploy("web", good, alsoWatch, sim.DependsOn("db"), func(hr *standin.HelmRelease) { hr.Spec.Interval.Duration = time.Minute })
	s.start()
	s.Put("ca", "two")
	s.swallow()
	s.Put("db", better)
	s.Run(3 * s.Settings.DependencyWait)

	expect(s, "attempts", s.Attempts("web"), 2)
}

func TestGateOfAMemberWithABusySourceStaysClosedWhenTheCanaryIsDeleted(t *testing.T) {
	const well = "image: good-0"
	for name, after := range map[string]int{"in its soak": 2, "when it has failed": 60} {
		t.Run(name, func(t *testing.T) {
			s := newGatedStory(t)
			s.deploy("canary", well, append([]sim.Edit{wave("0"), soaksFive}, member...)...)
			s.deploy("cart", well+"\ntick: 0", member...)
			s.Run(10 * time.Minute)
			s.start()
			values := well
			for tick := range 200 {
				switch tick {
				case 40:
					values = crashes
					s.Put("canary", crashes)
				case 40 + after:
					s.Remove("canary")
				}
				s.edit("cart", fmt.Sprint(values, "\ntick: ", tick+1))
			}

			expect(s, "the gate is closed", s.Release("cart").Held, true)
		})
	}
}

func TestWaitForADependencyInAnotherGroupEndsThoughItsSourceNeverRests(t *testing.T) {
	s := copies(t)
	s.deploy("db", good, sim.Annotate(release.RolloutAnnotation, "databases"))
	s.change("cart", sim.DependsOn("db"))
	for tick := range 300 {
		if tick == 20 {
			s.Put("cart", better)
		}
		s.Put("db", fmt.Sprint("tick: ", tick))
		s.Run(3 * time.Second)
	}

	s.wantUpgrades(1, 0)
}

func TestCanaryWithABusySourceDoesNotStarveTheOthersOfAChangeThatItHasPassed(t *testing.T) {
	s := copies(t, sim.Annotate(release.SoakAnnotation, "30s"))
	s.Settings.FlapInterval, s.Settings.RolloutParallel = 0, 1
	s.start()
	s.putInAll(takesTen)
	s.untilTriggers(2)
	for tick := range 40 {
		s.Put("canary", fmt.Sprint(takesTen, "\ntick: ", tick))
		s.Run(3 * time.Second)
	}

	s.wantUpgrades(1, 1)
}

func TestCanaryThatIsEditedFasterThanItSoaksLeavesTheOthersStuckUntilItRests(t *testing.T) {
	s := copies(t, sim.Annotate(release.SoakAnnotation, "2m"))
	s.putInAll(better)
	for tick := range 20 {
		s.edit("canary", fmt.Sprint(better, "\ntick: ", tick))
		s.Run(25 * time.Second)
	}
	s.wantUpgrades(0, 0)
	s.wantEvent("WaitCycle", "after apps/canary, which is edited faster than it soaks")
	expect(s, "warnings", s.count("WaitCycle"), 2)
	expect(s, "phase", s.Group("shop").Status.Phase, api.Stuck)
	s.Run(5 * time.Minute)

	s.wantUpgrades(1, 1)
}

func TestMemberFollowsADependencyThatHasDeployedAProvedChangeAndNeverRests(t *testing.T) {
	s := copies(t)
	s.change("cart", sim.Annotate(release.SoakAnnotation, "2m"))
	s.change("search", sim.DependsOn("cart"))
	for tick := range 400 {
		if tick == 200 {
			s.Put("canary", better)
			s.Put("search", better)
		}
		s.Put("cart", fmt.Sprint([]string{good, better}[tick/200], "\nrollout: 20\ntick: ", tick))
		s.Run(3 * time.Second)
	}

	expect(s, "upgrades of search", s.Attempts("search")-1, 1)
}

// A source that is written on a timer can keep in step with the throttle.
func TestThrottledTriggerIsRepeatedAtOnceIfItsValuesMoveOnBeforeFluxReadsThem(t *testing.T) {
	s := newGatedStory(t)
	s.Settings.FlapBurst = 1
	s.withCopies()
	s.edit("canary", better)
	s.Weather.FluxQueue, s.Weather.SourceWatch = time.Second, 2*time.Second
	attempts, triggers := s.Attempts("canary"), len(s.Triggers)
	s.Put("canary", best)
	for range 1000 {
		if s.Run(100 * time.Millisecond); len(s.Triggers) > triggers {
			break
		}
	}
	s.Put("canary", best+"\ntick: 1")
	s.Run(10 * time.Second)

	expect(s, "upgrades", s.Attempts("canary")-attempts, 1)
	expect(s, "triggers", len(s.Triggers)-triggers, 2)
}

func TestSoakGoesOnWhileFluxTakesFurtherValuesOfACanaryWithoutAGate(t *testing.T) {
	s := newStory(t)
	s.Settings.FlapBurst, s.Settings.FlapInterval = 1, time.Hour
	s.deploy("canary", good, inGroup, wave("0"), soaksFive, sim.Interval(time.Minute))
	s.deploy("cart", good, member...)
	s.Run(10 * time.Minute)
	s.start()
	s.Put("cart", better)
	for tick := range 20 {
		s.Put("canary", fmt.Sprint(better, "\ntick: ", tick))
		s.Run(25 * time.Second)
	}

	expect(s, "upgrades of cart", s.Attempts("cart")-1, 1)
}
