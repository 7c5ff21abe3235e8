package engine_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/schedule"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// withChart tells a story once where the watcher can read the chart's object, and once where it may not.
func withChart(t *testing.T, tell func(*story)) {
	for _, hidden := range []bool{false, true} {
		t.Run(fmt.Sprint("hidden: ", hidden), func(t *testing.T) {
			s := newGatedStory(t)
			s.HidesChart = hidden
			tell(s)
		})
	}
}

func TestGoodChartIsProvedOnceAndThenReachesAll(t *testing.T) {
	withChart(t, func(s *story) {
		s.withCopies(soaksFive).SetChart(1)
		s.Run(4 * time.Minute)
		expect(s, "attempts of the canary", s.Attempts("canary"), 2)
		s.wantUpgrades(0, 0)
		s.Run(4 * time.Minute)

		s.wantUpgrades(1, 1)
		s.wantState("search", decide.StateCurrent)
	})
}

func TestBadChartStopsAtTheCanaryAndItsRevertCostsTheOthersNothing(t *testing.T) {
	withChart(t, func(s *story) {
		s.withCopies().SetBadChart(1)
		s.Run(time.Hour)
		s.wantState("cart", decide.StateHalted)
		expect(s, "cart shows that it is not deployed", s.Release("cart").Status.Reconciling.True(), true)
		s.SetChart(0)
		s.Run(time.Minute)

		s.wantUpgrades(0, 0)
		s.wantState("cart", decide.StateCurrent)
		s.wantState("canary", decide.StateCurrent)
	})
}

func TestChartWaitsForAFreezeAndAnApprovalIsForOneChart(t *testing.T) {
	s := scheduled(t, release.FreezeAnnotation, "true")
	s.SetChart(1)
	s.Run(time.Hour)
	s.Stop()
	s.Approve("web")
	s.SetChart(2)
	s.Start()
	s.Run(time.Hour)
	expect(s, "attempts", s.Attempts("web"), 1)
	s.Approve("web")
	s.Run(moment)

	expect(s, "chart", s.Release("web").Status.ChartRevision, "0.2")
}

func TestChangeWaitsForAChartThatCannotBeBuiltAndSaysWhy(t *testing.T) {
	s := scheduled(t, release.FreezeAnnotation, "false")
	s.GitObject(gitops.KindChart, "stand-in", func(o *gitops.Resource) {
		o.Metadata.Generation, o.Status.Conditions = 2, []release.WrittenCondition{{Type: "Ready", Status: "False", Reason: "InvalidChartReference"}}
	})
	s.Put("web", better)
	s.Run(time.Minute)
	expect(s, "hold", s.Holds["web"], schedule.Chart)
	s.wantEvent("Held", "HelmChart apps/stand-in (InvalidChartReference)")
	s.GitObject(gitops.KindChart, "stand-in", func(o *gitops.Resource) { o.Status.ObservedGeneration = 2 })
	s.Run(moment)

	expect(s, "attempts", s.Attempts("web"), 2)
}

func TestGateClosesFullyBeforeAChartOfAnotherNameIsBuilt(t *testing.T) {
	s := scheduled(t, release.FreezeAnnotation, "true")
	s.GitObject(gitops.KindChart, "stand-in", func(o *gitops.Resource) { o.Metadata.Generation, o.Spec.Chart = 2, "another" })
	s.Run(100 * time.Millisecond)

	expect(s, "held", s.Release("web").HeldFor, release.HeldQuietly)
}
