package engine_test

import (
	"strings"
	"testing"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	sim "github.com/values-watcher/values-watcher/test/simulation"
)

const crashes = "image: crashes-1"

var (
	member    = []sim.Edit{inGroup, sim.Interval(15 * time.Second)}
	soaksFive = sim.Annotate(release.SoakAnnotation, "5m")
)

// copies starts a story of the gated members canary, cart and search. Each has a source of its own name.
func copies(t *testing.T, canary ...sim.Edit) *story {
	return newGatedStory(t).withCopies(canary...)
}

func (s *story) withCopies(canary ...sim.Edit) *story {
	s.deploy("canary", good, append(append(canary, wave("0")), member...)...)
	s.deploy("cart", good, member...)
	s.deploy("search", good, member...)
	s.Run(10 * time.Minute)
	s.start()
	return s
}

func (s *story) putInAll(content string) {
	for _, name := range []string{"canary", "cart", "search"} {
		s.Put(name, content)
	}
}

// wantUpgrades takes how often Helm has run for cart and for search, beyond their installs.
func (s *story) wantUpgrades(cart, search int) {
	s.t.Helper()
	expect(s, "upgrades of cart and search", [2]int{s.Attempts("cart") - 1, s.Attempts("search") - 1}, [2]int{cart, search})
}

// reactions are what a person on call does to a canary. None of them proves its change.
var reactions = map[string]func(*story){
	"its copy is reverted": func(s *story) { s.Put("canary", good) },
	"it is pinned":         func(s *story) { s.Change("canary", sim.Inline(`{"fail":false,"v":0}`)) },
	"it is suspended":      func(s *story) { s.Change("canary", sim.Suspend(true)) },
	"it is deleted":        func(s *story) { s.Remove("canary") },
	"it is created again": func(s *story) {
		s.Remove("canary")
		s.Run(time.Minute)
		s.deploy("canary", good, append(member[:2:2], wave("0"))...)
	},
}

func TestChangeThatIsNotProvedStaysBarredWhateverIsDoneToTheCanary(t *testing.T) {
	for what, change := range map[string]string{"failed": failing, "soaking": better} {
		for how, react := range reactions {
			t.Run(what+" and "+how, func(t *testing.T) {
				s := copies(t, soaksFive)
				s.putInAll(change)
				s.Run(time.Minute)
				react(s)
				s.Run(time.Hour)
				s.start()
				s.Run(time.Hour)

				s.wantUpgrades(0, 0)
			})
		}
	}
}

func TestBadCommitThatArrivesAfterItsRevertIsStillBarred(t *testing.T) {
	s := copies(t)
	s.edit("canary", failing)
	s.edit("canary", good)
	s.start()
	s.Put("cart", failing)
	s.Run(time.Hour)

	s.wantUpgrades(0, 0)
	s.wantState("cart", decide.StateHalted)
}

func TestChangeThatSucceedsOnARetryGoesOn(t *testing.T) {
	s := copies(t, sim.RetryOnFailure(time.Minute))
	s.Outage = true
	s.putInAll(better)
	s.Run(10 * time.Minute)
	s.wantUpgrades(0, 0)
	s.Outage = false
	s.Run(10 * time.Minute)
	s.wantUpgrades(1, 1)
	s.putInAll(best) // the count of failures that Flux has kept halts nothing
	s.Run(time.Minute)

	s.wantUpgrades(2, 2)
	expect(s, "halts", s.count("RolloutHalted"), 1)
}

func TestHaltLetsAnUnrelatedChangeGo(t *testing.T) {
	s := copies(t)
	s.edit("canary", failing)
	s.Put("cart", failing)
	s.edit("search", good+"\npassword: rotated")

	s.wantUpgrades(0, 1)
}

func TestRevertToWhatAMemberRanBeforeWaitsForNoSoak(t *testing.T) {
	s := copies(t, soaksFive)
	s.putInAll(better)
	s.Run(10 * time.Minute)
	s.start()
	s.putInAll(good)
	s.Run(moment)

	s.wantUpgrades(2, 2)
}

func TestSoakStartsAgainWhenTheCanarysSpecChanges(t *testing.T) {
	s := copies(t, soaksFive)
	s.putInAll(better)
	s.Run(4 * time.Minute)
	s.change("canary", sim.Interval(20*time.Second))
	s.Run(4 * time.Minute)
	s.wantUpgrades(0, 0)
	s.Run(2 * time.Minute)

	s.wantUpgrades(1, 1)
	s.wantEvent("SoakPassed", "the pods are well")
}

func TestCanaryThatStopsBeingReadyInItsSoakMakesNobodyElseTheCanary(t *testing.T) {
	s := copies(t, soaksFive)
	s.deploy("db", good)
	s.change("canary", sim.DependsOn("db"))
	s.putInAll(better)
	s.Run(time.Minute)
	s.Put("db", failing)
	s.Run(time.Hour)
	s.wantUpgrades(0, 0)
	s.Put("db", good)
	s.Run(10 * time.Minute)

	s.wantUpgrades(1, 1)
}

func TestRevertToValuesThatWereStillInTheirSoakWaitsForNoSoakEither(t *testing.T) {
	s := copies(t, soaksFive)
	s.change("cart", sim.Annotate(release.SoakAnnotation, "1d"))
	for _, values := range []string{better, best} {
		s.putInAll(values)
		s.Run(10 * time.Minute)
	}
	s.putInAll(better)
	s.Run(moment)

	expect(s, "upgrades of cart", s.Attempts("cart")-1, 3)
}

func TestCanaryWhosePodsCrashHaltsTheRolloutAndItsRevertUpgradesNoOther(t *testing.T) {
	s := copies(t, soaksFive)
	s.putInAll(crashes)
	s.Run(time.Hour)
	s.wantEvent("RolloutHalted", "has failed its soak", "spares 2")
	s.wantState("canary", decide.StateFailing)
	s.start()
	s.putInAll(good)
	s.Run(time.Hour)

	s.wantUpgrades(0, 0)
	s.wantState("canary", decide.StateCurrent)
}

func TestInstallThatGetsAFurtherChangeInItsSoakHasProvedNothing(t *testing.T) {
	s := copies(t, soaksFive)
	s.Remove("canary")
	s.Run(moment)
	s.Put("canary", crashes)
	s.Create("canary", append([]sim.Edit{soaksFive, wave("0")}, member...)...)
	s.Run(time.Second)
	s.putInAll(crashes)
	s.Put("canary", crashes+"\nown: 1")
	s.Run(time.Hour)

	s.wantUpgrades(0, 0)
}

func TestApprovalDoesNotLetAMemberHaveAFailedChangeTwice(t *testing.T) {
	s := copies(t)
	s.putInAll(failing)
	s.Run(time.Minute)
	s.Approve("cart")
	s.Run(time.Minute)
	s.putInAll(good)
	s.Run(10 * time.Minute)
	attempts := s.Attempts("cart")
	s.Put("cart", failing)
	s.Run(time.Hour)

	expect(s, "further attempts", s.Attempts("cart")-attempts, 0)
	s.wantState("cart", decide.StateHalted)
}

func TestInlineValuesAreStagedAndAHaltedChangeAndItsFixMakeOneRevision(t *testing.T) {
	s := copies(t)
	inline := func(values string) {
		for _, name := range []string{"search", "cart", "canary"} {
			s.Change(name, sim.Inline(`{"host":"`+name+`",`+values+`}`))
		}
		s.Run(10 * time.Minute)
	}
	inline(`"fail":true`)
	s.wantUpgrades(0, 0)
	inline(`"fail":false`)

	s.wantUpgrades(1, 1)
}

func TestSpecThatRunsNoHelmPassesTheGateDuringAHalt(t *testing.T) {
	s := copies(t)
	s.edit("canary", failing)
	s.change("cart", sim.Interval(time.Hour))

	expect(s, "cart is Ready", s.Release("cart").Ready(), true)
	s.wantUpgrades(0, 0)
}

func TestMemberThatWaitsForAFailedReleaseOutsideItsGroupHoldsNobody(t *testing.T) {
	s := copies(t)
	s.deploy("db", good)
	s.change("canary", sim.DependsOn("db"))
	s.edit("db", failing)
	s.putInAll(better)
	s.Run(time.Minute)

	s.wantUpgrades(1, 1)
}

func TestHaltStandsForAMemberThatTheFailedOneDependsOnUntilItIsApproved(t *testing.T) {
	s := copies(t, sim.RetryOnFailure(time.Minute), sim.DependsOn("cart"))
	s.Outage = true
	s.edit("canary", better)
	s.NoFlux = true // until cart's gate has closed
	s.putInAll(better)
	s.Change("cart", sim.Interval(time.Hour)) // a held spec keeps its dependents waiting
	s.Run(time.Minute)
	s.NoFlux, s.Outage = false, false
	s.Reconcile("cart")
	s.Run(time.Second)
	s.Reconcile("canary")
	s.Run(10 * time.Minute)

	s.wantEvent("WaitCycle", "apps/canary", "approve")
	s.wantUpgrades(0, 0)
	s.Approve("cart")
	s.Run(10 * time.Minute)

	s.wantUpgrades(1, 1)
	s.wantState("canary", decide.StateCurrent)
}

func TestPatchesThatAreRefusedBackOffAndTheChangeStillArrives(t *testing.T) {
	s := copies(t)
	s.RefusePatches = true
	s.putInAll(better)
	if s.Run(30 * time.Second); s.PatchErrors == 0 || s.PatchErrors > 40 {
		t.Errorf("%d patches were refused in 30 s", s.PatchErrors)
	}
	s.RefusePatches = false
	s.Run(time.Minute)

	s.wantUpgrades(1, 1)
}

func TestGroupSpansNamespacesOnlyWhereEachSharesIt(t *testing.T) {
	const other = sim.Production + "-web"
	for shares, upgrades := range map[string]int{"": 1, sim.Production: 1, sim.Namespace + " " + sim.Production: 0} {
		t.Run(shares, func(t *testing.T) {
			s := copies(t)
			s.deploy(other, good, inGroup)
			for namespace := range strings.FieldsSeq(shares) {
				s.AnnotateNamespace(namespace, release.SharedRolloutsAnnotation, "other, shop")
			}
			s.edit("canary", failing)
			s.edit(other, failing)

			expect(s, "upgrades in the other namespace", s.Attempts(other)-1, upgrades)
		})
	}
}

func TestCanaryKeepsItsTurnWhileItsValuesAreMerged(t *testing.T) {
	s := newStory(t)
	s.Settings.Debounce = 0
	large := "blob: " + strings.Repeat("x", 100<<10) + "\n"
	s.deploy("canary", large+good, inGroup, wave("0"))
	s.deploy("cart", good, inGroup)
	s.start()
	s.NoFlux, s.Weather.Queue = true, 100*time.Millisecond
	s.Put("canary", large+better)
	s.Put("cart", better)
	s.Run(time.Minute)

	s.wantTriggers("canary request changed")
}

func TestMembersThatHaltEachOtherBothStayHalted(t *testing.T) {
	for _, failed := range []string{"cart", "search"} {
		t.Run(failed, func(t *testing.T) {
			other := map[string]string{"cart": "search", "search": "cart"}[failed]
			s := newGatedStory(t)
			s.deploy(failed, good, append(member[:2:2], soaksFive)...)
			s.deploy(other, good, append(member[:2:2], soaksFive)...)
			s.Run(10 * time.Minute)
			s.start()
			s.edit(other, better)
			s.edit(other, good)
			s.edit(failed, failing)
			s.edit(failed, good)
			s.Run(10 * time.Minute)
			before := s.Attempts(other)
			s.edit(other, failing)
			s.edit(failed, better)
			s.Run(time.Hour)

			expect(s, "further upgrades of "+other, s.Attempts(other)-before, 0)
			s.wantState(failed, decide.StateHalted)
		})
	}
}
