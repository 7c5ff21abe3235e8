package engine_test

import (
	"testing"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	sim "github.com/values-watcher/values-watcher/test/simulation"
)

// scheduled starts a story, at midnight, of a gated release that Flux reconciles every ten seconds.
func scheduled(t *testing.T, settings ...string) *story {
	s := newGatedStory(t)
	s.deploy("web", good, sim.Interval(10*time.Second), sim.Annotate(settings...))
	s.start()
	return s
}

func TestEditsPileUpUntilTheWindowOpensOrTheFreezeEndsAndMakeOneUpgrade(t *testing.T) {
	for key, value := range map[string]string{release.WindowAnnotation: "Mon-Sun 02:00-03:00", release.FreezeAnnotation: "2026-01-01T02:00:00Z"} {
		t.Run(key, func(t *testing.T) {
			s := scheduled(t, key, value)
			s.edit("web", better)
			s.change("web", sim.Inline(`{"replicas":2}`))
			s.Run(time.Hour)
			s.start()
			s.Run(2 * time.Hour)

			s.wantEvent("Held", "on the HelmRelease", "until 2026-01-01T02:00:00Z")
			expect(s, "attempts", s.Attempts("web"), 2)
			s.wantTriggerAt(0, 2*time.Hour)
			s.wantWarnings()
		})
	}
}

func TestReleaseCannotLiftItsNamespacesFreeze(t *testing.T) {
	s := scheduled(t, release.FreezeAnnotation, "false")
	s.AnnotateNamespace(sim.Namespace, release.FreezeAnnotation, "true")
	s.Put("web", better)
	s.Run(time.Hour)
	s.wantEvent("Held", "the freeze on the Namespace apps")
	expect(s, "attempts", s.Attempts("web"), 1)
	s.AnnotateNamespace(sim.Namespace, release.FreezeAnnotation, "")
	s.Run(moment)

	expect(s, "attempts", s.Attempts("web"), 2)
}

func TestWindowThatCannotBeReadHoldsTheChange(t *testing.T) {
	s := scheduled(t, release.WindowAnnotation, "at night")
	s.Put("web", better)
	s.Run(2 * time.Hour)

	s.wantWarnings("BadSetting")
	expect(s, "attempts", s.Attempts("web"), 1)
}

func TestApprovalIsForOneChangeAndAFixNeedsNone(t *testing.T) {
	s := scheduled(t, release.FreezeAnnotation, "true")
	s.edit("web", failing)
	s.Approve("web")
	s.Run(moment)
	s.wantState("web", decide.StateStalled)
	s.edit("web", better)
	s.wantWebReady()
	s.Put("web", failing)
	s.Run(time.Hour)

	expect(s, "attempts", s.Attempts("web"), 3)
	expect(s, "approvals", s.count("Approved"), 1)
}

func TestApprovalPassesAHaltForOneMemberOnly(t *testing.T) {
	s := copies(t)
	s.Outage = true
	s.putInAll(better)
	s.Run(time.Minute)
	s.Outage = false
	s.Approve("cart")
	s.Run(time.Hour)

	s.wantUpgrades(1, 0)
}

func TestWindowsOfAReleaseAndItsDependencyThatNeverOverlapStillDeliver(t *testing.T) {
	s := scheduled(t, release.WindowAnnotation, "Mon-Sun 01:00-01:10; Mon-Sun 03:00-03:10")
	s.deploy("db", good, sim.Interval(10*time.Second), sim.Annotate(release.WindowAnnotation, "Mon-Sun 02:00-02:10"))
	s.change("web", sim.DependsOn("db"))
	s.Triggers = nil
	s.Put("db", better)
	s.Put("web", better)
	s.Run(4 * time.Hour)

	s.wantTriggers("db request changed", "web request changed")
	s.wantTriggerAt(1, 3*time.Hour)
}

func TestWindowThatIsShorterThanTheWaitForACommitStillDelivers(t *testing.T) {
	s := fromGit(t, good)
	s.change("web", sim.Annotate(release.WindowAnnotation, "Mon-Sun 02:00-02:03"))
	s.Commit("web", better, false) // apps never applies it
	s.Run(48 * time.Hour)

	s.wantTriggers("web request changed")
	s.wantTriggerAt(0, 26*time.Hour)
}

func TestNewCommitGetsTheWholeWaitInTheNextWindow(t *testing.T) {
	s := fromGit(t, good)
	s.change("web", sim.Annotate(release.WindowAnnotation, "Mon-Sun 02:00-02:03; Mon-Sun 04:00-05:00"))
	s.Commit("web", better, false)
	s.Run(3 * time.Hour)
	s.Commit("web", best, false)
	s.Run(3 * time.Hour)

	s.wantTriggers("web request changed")
	s.wantTriggerAt(0, 4*time.Hour+s.Settings.RevisionWait)
}
