package engine_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	sim "github.com/values-watcher/values-watcher/test/simulation"
)

// These are waits that nothing in the cluster calls for, and that would not end by themselves.

func TestRevertOfInlineValuesInTheirSoakWaitsForNoTurn(t *testing.T) {
	s := copies(t, soaksFive)
	s.change("cart", sim.Annotate(release.SoakAnnotation, "1d"))
	for _, values := range []string{`{"w":1}`, `{"w":2}`, `{"w":1}`} {
		s.Run(10 * time.Minute)
		for _, name := range []string{"canary", "cart"} {
			s.Change(name, sim.Inline(values))
		}
	}
	s.Run(moment)

	s.wantUpgrades(3, 0)
}

func TestCanaryBehindAFailedReleaseHoldsNobodyWhileItWaitsForItsWindow(t *testing.T) {
	s := copies(t, sim.Annotate(release.WindowAnnotation, "Mon-Sun 22:00-23:00"))
	s.deploy("db", good)
	s.change("canary", sim.DependsOn("db"))
	s.edit("db", failing)
	s.putInAll(better)
	s.Run(time.Minute)

	s.wantUpgrades(1, 1)
}

func TestMemberWithATypoHoldsNoReleaseThatItDependsOn(t *testing.T) {
	s := newGatedStory(t)
	s.Put("shared", good)
	s.deploy("cart", good, append(member[:2:2], sim.ValuesFrom("shared"))...)
	s.deploy("db", good, sim.ValuesFrom("shared"), sim.DependsOn("cart"))
	s.deploy("canary", good, append(member[:2:2], wave("0"), sim.ValuesFrom("shared", "canary"), sim.DependsOn("db"))...)
	s.start()
	s.edit("canary", notYAML)
	s.edit("shared", better)
	s.Run(time.Minute)

	expect(s, "attempts of cart", s.Attempts("cart"), 2)
}

func TestMemberWithATypoHoldsNoChangeOfAnothersSpec(t *testing.T) {
	s := newGatedStory(t)
	s.Put("shared", good)
	s.deploy("canary", good, append(member[:2:2], wave("0"), sim.ValuesFrom("shared", "canary"))...)
	s.deploy("cart", good, append(member[:2:2], sim.ValuesFrom("shared"))...)
	s.start()
	s.edit("canary", notYAML)
	s.change("cart", sim.Inline(`{"replicas":2}`))

	expect(s, "attempts of cart", s.Attempts("cart"), 2)
}

func TestChangeThatTheCanaryNeverTriedIsNotBarred(t *testing.T) {
	s := copies(t)
	s.NoFlux = true
	s.putInAll(better)
	s.Run(moment)
	s.edit("canary", best)
	s.NoFlux = false
	s.Reconcile("canary")
	s.Reconcile("cart")
	s.Run(time.Minute)

	s.wantUpgrades(1, 1)
}

func TestChangeThatFluxHasTurnedBackAtADependencyPassesTheHoldsAgain(t *testing.T) {
	s := copies(t)
	s.deploy("db", good)
	s.change("canary", sim.DependsOn("db"))
	s.NoFlux = true
	s.putInAll(failing)
	s.Run(moment) // the canary has been let go
	s.NoFlux = false
	s.Put("db", failing)
	s.Reconcile("db")
	s.Run(time.Second)
	s.Reconcile("canary")
	s.Run(2 * time.Minute)
	s.wantUpgrades(1, 0)
	s.Put("db", good)
	s.Run(time.Hour)

	expect(s, "attempts of the canary", s.Attempts("canary"), 1)
	s.wantState("canary", decide.StateHalted)
}

func TestMemberWhoseOwnValueNeverRestsStaysReady(t *testing.T) {
	s := copies(t)
	s.edit("canary", good+"\ntoken: 0")
	notReady := 0
	for i := 1; i <= 90; i++ {
		s.edit("canary", fmt.Sprint(good, "\ntoken: ", i))
		if i > 30 && !s.Release("canary").Ready() {
			notReady++
		}
	}
	expect(s, "times not Ready", notReady, 0)

	s.Put("canary", better+"\ntoken: last") // the other members have this path too
	s.Run(100 * time.Millisecond)
	expect(s, "held", s.Release("canary").Held, true)
}

func TestEditsOfValuesThatStayInvalidMoveNoGate(t *testing.T) {
	s := copies(t)
	s.edit("canary", notYAML)
	s.Run(time.Minute)
	patches := s.Patches
	for i := range 5 {
		s.edit("canary", fmt.Sprint(notYAML, i))
	}

	expect(s, "patches", s.Patches, patches)
}

func TestCommentByHandDoesNotEndTheWaitForTheRestOfACommit(t *testing.T) {
	s := newStory(t)
	s.ApplyApps()
	s.deploy("web", good, sim.AppliedBy(sim.Apps))
	s.start()
	s.Commit("web", better, false)
	s.Run(moment)
	s.edit("web", better+" # a note")

	s.wantTriggers()
}

func TestApprovalOutlastsTheReadsOfItsOwnEdit(t *testing.T) {
	s := newStory(t)
	s.Put("shared", good)
	s.deploy("web", good, sim.ValuesFrom("shared", "web"))
	s.start()
	s.change("web", sim.Annotate(release.FreezeAnnotation, "true"))
	s.Put("web", "w: 1")
	s.Put("shared", better)
	s.Approve("web")
	s.Put("shared", best) // as if the watcher had read only a part of the edit
	s.Run(500 * time.Millisecond)
	s.edit("shared", better)

	expect(s, "attempts", s.Attempts("web"), 2)
}

func TestReleaseIsNotCurrentWhileFluxUpgradesItForANewSpec(t *testing.T) {
	s := newStory(t)
	s.deploy("web", good)
	s.start()
	s.change("web", sim.Inline(`{"rollout":20}`))
	s.wantState("web", decide.StateWaiting)
	s.Run(time.Minute)

	s.wantState("web", decide.StateCurrent)
}
