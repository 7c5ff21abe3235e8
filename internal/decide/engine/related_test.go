package engine_test

import (
	"testing"
	"time"

	"github.com/fluxcd/pkg/apis/meta"

	"github.com/values-watcher/values-watcher/internal/decide"
	sim "github.com/values-watcher/values-watcher/test/simulation"
	"github.com/values-watcher/values-watcher/test/standin"
)

// ship gives the canary an image from one registry, and the others the same from another.
func (s *story) ship(image string, to ...string) {
	for _, name := range to {
		s.Put(name, "image: "+image+map[bool]string{true: "-staging", false: "-production"}[name == "canary"])
	}
	s.Run(time.Second)
}

var everyone = []string{"cart", "search", "canary"}

func registries(t *testing.T) *story {
	s := copies(t, soaksFive)
	s.ship("good-1", everyone...)
	s.Run(time.Hour)
	return s
}

func TestFailureInAnEarlierWaveBarsALaterOnesOwnValueAtThatPath(t *testing.T) {
	for name, c := range map[string]struct {
		react    func(*story)
		upgrades int
	}{
		"nothing is done":               {func(*story) {}, 1},
		"only the canary is reverted":   {func(s *story) { s.ship("good-1", "canary") }, 1},
		"only the canary is fixed":      {func(s *story) { s.ship("good-3", "canary") }, 1},
		"the canary is deleted":         {func(s *story) { s.Remove("canary") }, 1},
		"all are reverted":              {func(s *story) { s.ship("good-1", everyone...) }, 1},
		"all are fixed":                 {func(s *story) { s.ship("good-3", everyone...) }, 2},
		"production gets the fix first": {func(s *story) { s.ship("good-3", "cart", "search"); s.Run(time.Minute); s.ship("good-3", "canary") }, 2},
		"all are reverted, and production gets another image": {func(s *story) {
			s.ship("good-1", everyone...)
			s.Run(time.Hour)
			s.ship("good-3", "cart", "search")
		}, 2},
	} {
		t.Run(name, func(t *testing.T) {
			s := registries(t)
			s.ship("crashes-2", everyone...)
			s.Run(10 * time.Minute)
			s.wantState("cart", decide.StateHalted)
			c.react(s)
			s.Run(time.Minute)
			s.start()
			s.Run(time.Hour)

			s.wantUpgrades(c.upgrades, c.upgrades)
		})
	}
}

func TestRelatedChangeThatArrivesAfterTheCanarysRevertIsBarred(t *testing.T) {
	s := registries(t)
	s.ship("crashes-2", "canary")
	s.Run(10 * time.Minute)
	s.ship("good-1", "canary")
	s.Run(10 * time.Minute)
	s.ship("crashes-2", "cart")
	s.Run(time.Hour)

	s.wantUpgrades(1, 1)
}

func TestSecondCommitInASoakGoesThroughTheWaves(t *testing.T) {
	s := registries(t)
	s.ship("good-2", everyone...)
	s.Run(time.Minute)
	s.ship("good-3", everyone...)
	s.Run(4 * time.Minute)
	s.wantUpgrades(1, 1)
	s.Run(5 * time.Minute)

	s.wantUpgrades(2, 2)
}

func TestOtherPathsAndOtherValuesInOneWaveDoNotWait(t *testing.T) {
	s := registries(t)
	s.change("cart", soaksFive)
	s.ship("crashes-2", "canary")
	s.Put("cart", "image: good-1-production\nreplicas: 2")
	s.Put("search", "image: good-1-production\nreplicas: 3")
	s.Run(moment)

	s.wantUpgrades(2, 2)
}

func TestOneKeyAtDifferentTargetPathsIsOneChange(t *testing.T) {
	at := func(path string) sim.Edit {
		return func(hr *standin.HelmRelease) {
			hr.Spec.ValuesFrom = []meta.ValuesReference{{Kind: "ConfigMap", Name: "tag", ValuesKey: "values.yaml", TargetPath: path}}
		}
	}
	s := newGatedStory(t)
	s.Put("tag", "good-1")
	s.Create("canary", inGroup, wave("0"), soaksFive, at("image"))
	s.Create("cart", inGroup, at("cart.tag"))
	s.Run(time.Hour)
	s.start()
	s.Put("tag", "crashes-2")
	s.Run(time.Hour)

	s.wantBatches("canary")
	s.wantState("cart", decide.StateHalted)
}

func TestLaterWaveThatGetsACommitFirstIsNotTiedToTheCanarysEarlierChange(t *testing.T) {
	s := newGatedStory(t)
	s.Commit("cart", "image: good-1-production", false)
	s.ApplyApps()
	s.deploy("canary", "image: good-1-staging", inGroup, wave("0"), soaksFive, sim.AppliedBy(sim.Apps))
	s.Create("cart", inGroup, sim.AppliedBy(sim.Config))
	s.Run(time.Hour)
	s.start()
	s.edit("canary", "image: good-2-staging")
	s.Commit("cart", "image: good-3-production", false)
	s.Run(time.Minute)
	s.Put("canary", "image: good-3-staging")
	s.ApplyApps()
	s.Run(time.Hour)

	s.wantBatches("canary | canary | cart")
}

func TestCanaryWhoseDependencyIsDeletedLeavesTheOthersStuck(t *testing.T) {
	s := copies(t)
	s.deploy("db", good)
	s.change("canary", sim.DependsOn("db"))
	s.Remove("db")
	s.putInAll(better)
	s.Run(time.Hour)

	s.wantUpgrades(0, 0)
	s.wantEvent("WaitCycle", "apps/canary, which waits for a dependency that is missing")
}

func TestChangeThatComesToProductionFirstWhileTheCanarySoaksARevertIsNotBarred(t *testing.T) {
	s := registries(t)
	s.ship("crashes-2", everyone...)
	s.Run(10 * time.Minute)
	s.ship("good-1", everyone...)
	s.Run(time.Minute)
	s.ship("good-3", "cart", "search")
	s.Run(time.Minute)
	s.ship("good-3", "canary")
	s.Run(time.Hour)

	s.wantUpgrades(2, 2)
}

func TestValueThatTheCanaryHasGoneBackToIsNotTakenForItsFailedOne(t *testing.T) {
	s := copies(t)
	for _, values := range []string{"image: good-1", "image: refused-2", "image: good-1"} {
		s.edit("canary", values)
	}
	s.edit("cart", "image: good-1")

	s.wantUpgrades(1, 0)
}
