package engine_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/values-watcher/values-watcher/internal/api"
	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/change"
	"github.com/values-watcher/values-watcher/internal/decide/schedule"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	sim "github.com/values-watcher/values-watcher/test/simulation"
)

// wantChanges takes each change of the group shop as "paths: releases state, ...".
func (s *story) wantChanges(want ...string) {
	s.t.Helper()
	var got []string
	for _, c := range s.Group("shop").Status.Changes {
		var steps []string
		for _, step := range c.Steps {
			steps = append(steps, strings.ReplaceAll(strings.Join(step.Releases, " "), "apps/", "")+" "+string(step.State))
		}
		got = append(got, fmt.Sprintf("%s: %s", strings.Join(c.Paths, " "), strings.Join(steps, ", ")))
	}
	expect(s, "changes", strings.Join(got, " | "), strings.Join(want, " | "))
}

func TestRecordShowsEachChangeOnceAndOnlyWhileItIsOpen(t *testing.T) {
	s := registries(t)
	s.wantChanges()
	expect(s, "phase", s.Group("shop").Status.Phase, api.Idle)
	for _, image := range []string{"good-2", "good-3", "crashes-4"} {
		s.ship(image, everyone...)
		s.Run(moment)
	}
	s.wantChanges("image: canary soaking, cart search waiting")
	s.Run(time.Hour)
	s.wantChanges("image: canary failed, cart search waiting")
	status := s.Group("shop").Status
	expect(s, "summary", fmt.Sprint(status.Phase, status.Counts, status.HaltedBy, " ", status.Changes[0].HaltedBy), "Halted{3 2 0 0 1 0}canary apps/canary")
	s.ship("good-1", everyone...)
	s.Run(moment)

	s.wantChanges()
}

func TestGroupIsNotIdleWhileAnInstallSoaks(t *testing.T) {
	s := newGatedStory(t)
	s.start()
	s.Commit("shared", good, false)
	s.Create("canary", sim.ValuesFrom("shared"), inGroup, soaksFive)
	s.Run(time.Minute)
	status := s.Group("shop").Status
	expect(s, "soaking", status.Counts.Soaking, 1)
	expect(s, "phase", status.Phase, api.Progressing)
	s.Run(time.Hour)

	expect(s, "phase", s.Group("shop").Status.Phase, api.Idle)
}

func TestChangeKeepsItsCommitThroughLaterCommitsAndARestart(t *testing.T) {
	s := newGatedStory(t)
	s.Commit("shared", good, false)
	s.Create("canary", sim.ValuesFrom("shared"), inGroup)
	s.Create("cart", sim.ValuesFrom("shared"), inGroup)
	s.Run(moment)
	s.start()
	s.Commit("shared", failing, false)
	s.Run(time.Minute)
	commit := s.Group("shop").Status.Changes[0].Commit
	s.wantEvent("ReconcileRequested", "at "+commit)
	s.Commit("other", good, false)
	s.start()

	s.wantChanges("fail v: canary failed, cart waiting") // v has been removed
	expect(s, "there is a commit", commit != "", true)
	expect(s, "commit", s.Group("shop").Status.Changes[0].Commit, commit)
}

func TestLostOrRestoredRecordMakesNothingLessCareful(t *testing.T) {
	losses := map[string]func(s *story, older *api.RolloutGroup){
		"deleted":         func(s *story, _ *api.RolloutGroup) { s.SetGroup("shop", nil) },
		"restored":        func(s *story, older *api.RolloutGroup) { s.SetGroup("shop", older) },
		"its key is lost": func(s *story, _ *api.RolloutGroup) { s.Key = change.SealingKey{2} },
		"a source is made again": func(s *story, _ *api.RolloutGroup) {
			s.Delete("cart")
			s.Put("cart", failing)
		},
		"the members are replaced": func(s *story, _ *api.RolloutGroup) {
			s.Change("cart", sim.Annotate(release.StateAnnotation, ""))
			s.Change("search", sim.Annotate(release.StateAnnotation, ""))
		},
	}
	for loss, lose := range losses {
		for how, react := range reactions {
			t.Run(loss+" and "+how, func(t *testing.T) {
				s := copies(t, soaksFive)
				older := s.Group("shop")
				s.putInAll(failing)
				s.Run(time.Minute)
				react(s)
				s.Run(time.Minute)
				s.Stop()
				lose(s, older)
				s.start()
				s.Run(time.Hour)

				s.wantUpgrades(0, 0)
				expect(s, "phase", s.Group("shop").Status.Phase, api.Halted)
			})
		}
	}
}

func TestGoodChangeGoesOnAfterItsRecordIsLost(t *testing.T) {
	for name, down := range map[string]bool{"running": false, "restarted": true} {
		t.Run(name, func(t *testing.T) {
			s := copies(t, soaksFive)
			s.putInAll(better)
			s.Run(time.Minute)
			if s.SetGroup("shop", nil); down {
				s.Start()
			}
			s.Run(moment)
			expect(s, "phase", s.Group("shop").Status.Phase, api.Progressing)
			s.wantUpgrades(0, 0)
			s.Run(5 * time.Minute)

			s.wantUpgrades(1, 1)
		})
	}
}

func TestCanaryThatIsDeletedWhileTheWatcherIsDownStillBarsItsChange(t *testing.T) {
	s := copies(t, soaksFive)
	s.putInAll(better)
	s.Run(time.Minute)
	s.Stop()
	s.Remove("canary")
	s.start()
	s.Run(time.Hour)

	s.wantUpgrades(0, 0)
}

func TestWithoutTheCRDOnlyAFixAndAnApprovedChangeGo(t *testing.T) {
	s := newGatedStory(t)
	s.NoCRD = true
	s.withCopies()
	s.edit("cart", failing)
	s.Run(time.Minute)
	expect(s, "hold", s.Holds["cart"], schedule.Record)
	s.wantEvent("WaitCycle", "the CRD rolloutgroups.valueswatcher.dev is not installed")
	s.Approve("cart")
	s.Run(moment)
	s.edit("cart", better)
	s.putInAll(best)
	s.Run(time.Minute)
	s.wantUpgrades(2, 0)
	s.wantEvent("WaitCycle", "after apps/canary", "is not installed")
	s.NoCRD = false
	s.Run(time.Minute)

	s.wantUpgrades(3, 1)
	s.wantState("search", decide.StateCurrent)
}

func TestRecordGoesWithTheLastMember(t *testing.T) {
	for name, down := range map[string]bool{"running": false, "restarted": true} {
		t.Run(name, func(t *testing.T) {
			s := copies(t)
			if down {
				s.Stop()
			}
			s.Remove("canary")
			s.Remove("cart")
			if s.Change("search", sim.Annotate(release.RolloutAnnotation, "")); down {
				s.Start()
			}
			s.Run(moment)

			expect(s, "record", s.Group("shop"), nil)
		})
	}
}

func TestApprovalsEventNamesWhoGaveItAndWhy(t *testing.T) {
	s := scheduled(t, release.FreezeAnnotation, "true")
	s.edit("web", better)
	state, _ := release.ParseState(s.Release("web").State)
	s.change("web", sim.Annotate(release.ApprovedAnnotation, state.Approval+" by ada: the \x1b[2J outage"))

	s.wantEvent("Approved", `Approved by ada: the \x1b[2J outage`)
}

func TestRestartInAHaltWritesNothing(t *testing.T) {
	s := copies(t)
	s.putInAll(failing)
	s.Run(time.Hour)
	s.start()
	s.Run(time.Hour)
	before, version := s.Patches, s.Group("shop").ResourceVersion
	s.Weather.Request, s.Weather.Queue = 300*time.Millisecond, 300*time.Millisecond
	s.start()
	s.Run(time.Hour)

	expect(s, "patches", s.Patches, before)
	expect(s, "the version of the record", s.Group("shop").ResourceVersion, version)
}

func TestEndlessRetriesOfTheFailedMemberCostTheOthersNoWrite(t *testing.T) {
	s := copies(t, sim.RetryOnFailure(time.Minute))
	s.putInAll(neverReady)
	s.Run(10 * time.Minute)
	before := s.Patches
	s.Run(time.Hour)

	expect(s, "patches", s.Patches, before)
}

func TestTurnIsTakenThoughTheReplyToItsWriteIsLost(t *testing.T) {
	s := copies(t)
	s.Put("canary", better)
	s.Run(s.Settings.Debounce - time.Millisecond)
	s.Weather.ReplyLost = 1
	s.Run(100 * time.Millisecond)
	s.Weather.ReplyLost = 0
	s.Run(2 * time.Second)

	expect(s, "triggers", len(s.Triggers), 1)
}
