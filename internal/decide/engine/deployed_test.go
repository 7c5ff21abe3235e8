package engine_test

import (
	"testing"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	sim "github.com/values-watcher/values-watcher/test/simulation"
)

// joinsLate has cart opt in with an edit waiting, after the canary has failed with "v: 1" and "zone: b".
func joinsLate(t *testing.T, runs, wants string) *story {
	s := newStory(t)
	s.deploy("canary", good, inGroup, wave("0"))
	s.deploy("cart", runs, inGroup, sim.Label(""))
	s.start()
	s.edit("canary", "v: 1\nzone: b\n"+failing)
	s.edit("cart", wants)
	s.change("cart", sim.Label("enabled"))
	s.Run(time.Minute)
	return s
}

func TestMemberThatJoinsWithAChangeIsNotHaltedByAValueThatItAlreadyRuns(t *testing.T) {
	s := joinsLate(t, "zone: b\npassword: 1", "zone: b\npassword: 2")

	expect(s, "upgrades of cart", s.Attempts("cart")-1, 1)
	expect(s, "halts", s.count("RolloutHalted"), 0)
}

func TestMemberThatJoinsWithTheChangeThatHasFailedIsHalted(t *testing.T) {
	s := joinsLate(t, "zone: a", "zone: b")

	expect(s, "upgrades of cart", s.Attempts("cart")-1, 0)
	s.wantState("cart", decide.StateHalted)
}

// forceWaits has the force for an also-watch change wait for a freeze, on a release that has no gate.
func forceWaits(t *testing.T) *story {
	s := newStory(t)
	s.Put("ca", "ca: 0")
	s.deploy("web", good, alsoWatch)
	s.start()
	s.change("web", sim.Annotate(release.FreezeAnnotation, "true"))
	return s
}

func (s *story) thaw() {
	s.Run(time.Minute)
	s.change("web", sim.Annotate(release.FreezeAnnotation, ""))
	s.Run(time.Minute)
}

func TestUpgradeThatRendersAnAlsoWatchChangeSparesItsForce(t *testing.T) {
	s := forceWaits(t)
	s.edit("ca", "ca: 1")
	s.change("web", sim.Inline(`{"replicas":2}`))
	s.thaw()

	s.wantTriggers()
	s.wantState("web", decide.StateCurrent)
}

func TestUpgradeThatMayNotHaveRenderedAnAlsoWatchChangeSparesNoForce(t *testing.T) {
	for name, play := range map[string]func(*story){
		"it began before the change": func(s *story) {
			s.change("web", sim.Inline(`{"rollout":20}`))
			s.edit("ca", "ca: 1")
		},
		"it began before the change, and the watch tells of it later": func(s *story) {
			s.Weather.ReleaseWatch = 20 * time.Second
			s.change("web", sim.Inline(`{"replicas":2}`))
			s.edit("ca", "ca: 1")
			s.Run(time.Minute)
			s.Weather.ReleaseWatch = 0
		},
		"the source changed again": func(s *story) {
			s.edit("ca", "ca: 1")
			s.change("web", sim.Inline(`{"rollout":20}`))
			s.edit("ca", "ca: 2")
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := forceWaits(t)
			play(s)
			s.thaw()

			expect(s, "forces", s.count("UpgradeForced"), 1)
		})
	}
}

func TestForceRendersTheNewestAlsoWatchContentThoughTheWatchLags(t *testing.T) {
	s := forceWaits(t)
	s.edit("ca", "ca: 1")
	s.Weather.SourceWatch = 30 * time.Second
	s.Put("ca", "ca: 2")
	s.Reconcile("web")
	s.Run(time.Second)
	s.change("web", sim.Annotate(release.FreezeAnnotation, ""))
	s.Run(5 * time.Minute)

	s.wantTriggers("web force changed")
}

func TestForceThatMetBadValuesDoesNotUseUpTheRepeatForTheGoodOnes(t *testing.T) {
	s := newStory(t)
	s.Put("ca", "ca: 0")
	s.deploy("web", good, alsoWatch, sim.Remediate(1, ""))
	s.start()
	s.Put("ca", "ca: 1")
	s.edit("web", failing)
	s.Run(time.Minute)
	s.SetTrouble("web", sim.RefusedOnce)
	s.edit("web", good)
	s.Run(5 * time.Minute)

	expect(s, "forces", s.count("UpgradeForced"), 3)
	s.wantState("web", decide.StateCurrent)
}
