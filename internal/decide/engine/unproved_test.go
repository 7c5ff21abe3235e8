package engine_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	sim "github.com/values-watcher/values-watcher/test/simulation"
)

// In these stories the canary's trial is cut across by something that keeps Helm from its next run.

// heldInSoak has the canary's next spec wait at its gate, a minute into the soak of a change.
func heldInSoak(t *testing.T, change string) *story {
	s := copies(t, soaksFive)
	s.putInAll(change)
	s.Run(moment)
	s.change("canary", sim.Annotate(release.FreezeAnnotation, "true"))
	s.change("canary", sim.Inline(`{"replicas":2}`))
	return s
}

func TestSoakStartsAgainAndEndsWhileTheCanarysNextSpecWaitsAtItsGate(t *testing.T) {
	s := heldInSoak(t, better)
	s.Run(5*time.Minute - 2*moment)
	s.wantUpgrades(0, 0)
	s.Run(time.Minute)

	s.wantUpgrades(1, 1)
}

func TestPodsThatCrashWhileTheCanarysNextSpecWaitsHaltTheRollout(t *testing.T) {
	s := heldInSoak(t, crashes)
	s.Run(time.Hour)

	s.wantUpgrades(0, 0)
	s.wantState("cart", decide.StateHalted)
}

func TestUpgradeThatEndsWhileTheCanarysNextSpecWaitsIsProof(t *testing.T) {
	s := copies(t)
	s.putInAll(takesTen)
	s.Run(moment)
	s.Change("canary", sim.Annotate(release.FreezeAnnotation, "true"), sim.Inline(`{"replicas":2}`))
	s.Run(time.Minute)

	s.wantUpgrades(1, 1)
}

// recordedOnly has Flux record cart's values without running Helm, and then turn it back at its dependency.
func recordedOnly(t *testing.T, values string) *story {
	s := copies(t)
	s.deploy("db", good)
	s.change("cart", sim.DependsOn("db"))
	s.SetTrouble("cart", sim.NoRights)
	s.edit("cart", values)
	s.edit("db", failing)
	s.Run(time.Minute)
	s.SetTrouble("cart", sim.NoTrouble)
	return s
}

func TestValuesThatFluxHasRecordedWithoutRunningHelmAreOnTrial(t *testing.T) {
	s := recordedOnly(t, failing)
	s.edit("search", failing)
	s.wantEvent("WaitCycle", "after apps/cart, which waits for a dependency that has failed")
	s.edit("db", good)
	s.Run(time.Hour)

	s.wantUpgrades(1, 0)
	s.wantState("search", decide.StateHalted)
}

func TestValuesThatFluxHasRecordedWithoutRunningHelmStillArrive(t *testing.T) {
	s := recordedOnly(t, better)
	s.edit("db", good)
	s.Run(time.Minute)

	s.wantUpgrades(1, 0)
	s.wantState("cart", decide.StateCurrent)
}

// overtaken has the canary let go with a change, which is replaced in its own source before Flux reads that.
func overtaken(s *story) *story {
	s.withCopies()
	s.NoFlux = true
	s.putInAll(better)
	s.Run(moment)
	s.Weather.SourceWatch = 20 * time.Second
	s.NoFlux = false
	return s
}

func TestChangeThatFluxHasPassedOverForANewerOneIsNotBarred(t *testing.T) {
	s := overtaken(newGatedStory(t))
	s.Put("canary", best)
	s.Reconcile("canary")
	s.Run(time.Minute)

	s.wantUpgrades(1, 1)
}

func TestChangeThatFluxMayHaveTriedUnseenIsBarredUnlessTheGateShowsThatItHasNot(t *testing.T) {
	for gate, want := range map[bool]decide.State{false: decide.StateHalted, true: decide.StateCurrent} {
		t.Run(fmt.Sprint("gate: ", gate), func(t *testing.T) {
			s := newStory(t)
			s.Gate = gate
			overtaken(s).CutWatches()
			s.Put("canary", best)
			s.Reconcile("canary")
			s.Run(moment)
			s.Relist()
			s.Run(time.Minute)

			s.wantState("cart", want)
		})
	}
}

func TestHaltDoesNotGiveWayToTheFixOfTheFailedMember(t *testing.T) {
	s := copies(t, sim.DependsOn("cart"))
	s.edit("canary", failing)
	s.edit("cart", failing)
	s.Run(time.Minute)
	s.change("cart", sim.Interval(time.Hour)) // a held spec keeps its dependents waiting
	s.edit("canary", better)
	s.Run(time.Hour)
	s.wantUpgrades(0, 0)
	s.wantEvent("WaitCycle", "only a person can end", "apps/canary")
	s.edit("cart", better)
	s.Run(2 * time.Minute)

	s.wantUpgrades(1, 0)
	s.wantState("canary", decide.StateCurrent)
}

func TestChangeThatFailsAfterALaterEditHasOvertakenItGoesNoFurther(t *testing.T) {
	for name, stop := range map[string]func(*story){
		"a typo":              func(s *story) { s.Put("canary", notYAML) },
		"a failed dependency": func(s *story) { s.Put("db", failing) },
	} {
		t.Run(name, func(t *testing.T) {
			s := copies(t)
			s.deploy("db", good)
			s.change("canary", sim.DependsOn("db"))
			s.putInAll(neverReady)
			s.Run(moment)
			s.edit("canary", neverReady+"\nown: 1")
			stop(s)
			s.Run(time.Hour)

			s.wantUpgrades(0, 0)
		})
	}
}
