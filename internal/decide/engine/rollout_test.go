package engine_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/schedule"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	sim "github.com/values-watcher/values-watcher/test/simulation"
	"github.com/values-watcher/values-watcher/test/standin"
)

const takesTen = "rollout: 10"

var inGroup = sim.Annotate(release.RolloutAnnotation, "shop")

func wave(n string) sim.Edit { return sim.Annotate(release.WaveAnnotation, n) }

// group starts a story of healthy members that share a source. A name such as b2 has its wave at its end.
func group(t *testing.T, names string, edits ...sim.Edit) *story {
	return newStory(t).withGroup(names, edits...)
}

func (s *story) withGroup(names string, edits ...sim.Edit) *story {
	s.Put("shared", good)
	for name := range strings.FieldsSeq(names) {
		s.Create(name, append([]sim.Edit{sim.ValuesFrom("shared"), inGroup, func(hr *standin.HelmRelease) {
			if len(name) > 1 {
				wave(name[1:])(hr)
			}
		}}, edits...)...)
	}
	s.Run(moment)
	return s
}

// wantBatches takes the releases triggered so far. A bar stands between triggers that are over five seconds apart.
func (s *story) wantBatches(want string) {
	s.t.Helper()
	var batches []string
	var batch []string
	for i, trigger := range s.Triggers {
		batch = append(batch, trigger.Release)
		if i+1 == len(s.Triggers) || s.Triggers[i+1].At-trigger.At > moment {
			slices.Sort(batch)
			batches, batch = append(batches, strings.Join(batch, " ")), nil
		}
	}
	expect(s, "triggers", strings.Join(batches, " | "), want)
}

func TestChangeGoesToOneMemberAndThenWaveByWave(t *testing.T) {
	s := group(t, "a2 b2 c d e y0 z0")
	s.Settings.RolloutParallel = 2
	s.start()
	s.Put("shared", takesTen)
	s.Run(time.Hour)

	s.wantBatches("y0 | z0 | c d | e | a2 b2")
	s.wantWarnings()
}

func TestOthersFollowOnlyOnceAMemberHasSoaked(t *testing.T) {
	for name, restart := range map[string]bool{"running": false, "restarted": true} {
		t.Run(name, func(t *testing.T) {
			s := group(t, "a0 b")
			s.Change("a0", sim.Annotate(release.SoakAnnotation, "5m"))
			s.start()
			s.Put("shared", better)
			if s.Run(time.Minute); restart {
				s.Start()
			}
			s.Run(time.Hour)

			s.wantBatches("a0 | b")
			expect(s, "soak", (s.Triggers[1].At - s.Triggers[0].At).Truncate(3*time.Second), 5*time.Minute)
		})
	}
}

func TestBadValueStopsAtOneMemberAndItsRevertUpgradesNoOther(t *testing.T) {
	for name, c := range map[string]struct {
		spec    sim.Edit
		restart bool
	}{
		"Stalled":        {sim.Remediate(0, ""), false},
		"restarted":      {sim.Remediate(0, ""), true},
		"RetryOnFailure": {sim.RetryOnFailure(time.Minute), false},
		"rolled back":    {sim.Remediate(2, ""), false},
	} {
		t.Run(name, func(t *testing.T) {
			s := group(t, "a b c d e f", c.spec)
			s.start()
			s.Put("shared", neverReady)
			if s.Run(10 * time.Minute); c.restart {
				s.Start()
			}
			s.Run(time.Hour)
			s.wantBatches("a")
			s.wantState("f", decide.StateHalted)
			s.wantEvent("RolloutHalted", "the rollout shop", "spares 5 of its 6 members")
			s.wantEvent("Held", "apps/a, which has failed")
			once := map[string]bool{}
			for _, event := range s.Events {
				if event.Warning {
					once[event.Release.Key.Name+" "+event.Reason+" "+event.Once] = true
				}
			}
			expect(s, "warnings, by the name that the API server keeps unique", len(once), 1)
			s.Put("shared", good)
			s.Run(time.Hour)

			s.wantBatches("a | a")
			s.wantState("f", decide.StateCurrent)
			expect(s, "attempts of another", s.Attempts("f"), 1)
		})
	}
}

func TestHaltEndsOnlyWithAFixOrWhenTheFailedMemberIsTakenOut(t *testing.T) {
	for name, c := range map[string]struct {
		end  func(*story)
		want string
	}{
		"fixed":            {func(s *story) { s.Put("a", "other: 1") }, "a | a | b c"},
		"suspended":        {func(s *story) { s.Change("a", sim.Suspend(true)) }, "a"},
		"out of the group": {func(s *story) { s.Change("a", sim.Annotate(release.RolloutAnnotation, "")) }, "a | b | c"},
		"deleted":          {func(s *story) { s.Remove("a") }, "a"},
	} {
		t.Run(name, func(t *testing.T) {
			s := group(t, "a b c")
			s.Put("a", good)
			s.change("a", sim.ValuesFrom("shared", "a"))
			s.start()
			s.Put("a", failing)
			s.Put("shared", takesTen)
			s.Run(time.Hour)
			c.end(s)
			s.Run(time.Hour)

			s.wantBatches(c.want)
		})
	}
}

func TestFailedMemberOfALateWaveGetsItsFixAtOnce(t *testing.T) {
	s := group(t, "a0 b2 c2")
	s.Settings.RolloutParallel = 1
	s.start()
	s.Put("shared", better)
	s.untilTriggers(2)
	s.Outage = true
	s.Run(time.Hour)
	s.Outage, s.Triggers = false, nil
	s.Put("shared", takesTen)
	s.Run(time.Hour)

	s.wantBatches("b2 | a0 | c2")
}

func TestLaterWaveWhoseCopyIsEditedFirstDoesNotGoFirst(t *testing.T) {
	s := newStory(t)
	s.deploy("canary", good, inGroup, wave("0"))
	s.deploy("bulk", good, inGroup)
	s.start()
	s.Put("bulk", takesTen)
	s.Run(time.Second)
	s.Put("canary", takesTen)
	s.Run(time.Hour)

	s.wantBatches("canary | bulk")
}

func TestRolloutStartsOnlyOnceTheCommitHasReachedEveryMember(t *testing.T) {
	s := newStory(t)
	s.Commit("bulk", good, false)
	s.ApplyApps()
	s.deploy("canary", good, inGroup, wave("0"), sim.AppliedBy(sim.Apps))
	s.Create("bulk", inGroup, sim.AppliedBy(sim.Config))
	s.start()
	s.Commit("bulk", takesTen, false)
	s.Run(time.Minute)
	expect(s, "hold", s.Holds["bulk"], schedule.GroupRevision)
	s.Put("canary", takesTen)
	s.ApplyApps()
	s.Run(time.Hour)

	s.wantBatches("canary | bulk")
}

func TestDependsOnWinsOverWavesAndIsReported(t *testing.T) {
	for _, wait := range []time.Duration{0, time.Second, 10 * time.Minute} {
		t.Run(wait.String(), func(t *testing.T) {
			s := group(t, "a0 b c2")
			s.Settings.DependencyWait = wait
			s.change("a0", sim.DependsOn("c2"))
			s.start()
			s.Put("shared", takesTen)
			s.Run(time.Minute)

			s.wantBatches("c2 | a0 | b")
			s.wantWarnings("BadSetting")
			s.wantEvent("BadSetting", "apps/c2", "dependsOn wins")
		})
	}
}

func TestGroupsThatDependOnEachOtherCrosswiseDoNotDeadlock(t *testing.T) {
	s := group(t, "a0 b2 x0 y2")
	other := sim.Annotate(release.RolloutAnnotation, "other")
	s.Change("a0", sim.DependsOn("y2"))
	s.Change("x0", other, sim.DependsOn("b2"))
	s.change("y2", other)
	s.start()
	s.Put("shared", takesTen)
	s.Run(time.Minute)

	s.wantBatches("y2 | a0 | b2 | x0")
}

func TestDependentOutsideTheGroupWaitsOutALongSoak(t *testing.T) {
	s := group(t, "a0 b")
	s.Change("a0", sim.Annotate(release.SoakAnnotation, "1h"))
	s.Create("web", sim.ValuesFrom("shared"), sim.DependsOn("b"))
	s.start()
	s.Put("shared", takesTen)
	s.Run(2 * time.Hour)

	s.wantBatches("a0 | b | web")
}

func TestSettingThatCannotBeReadLetsNoMemberJumpItsGroup(t *testing.T) {
	s := group(t, "a b c9")
	s.Change("a", wave("first"))
	s.Change("b", sim.Annotate(release.RolloutAnnotation, "my shop"))
	s.start()
	s.Put("shared", takesTen)
	s.Run(time.Hour)
	s.wantBatches("c9 | a")
	s.wantWarnings("BadSetting", "BadSetting")
	s.change("b", inGroup)

	s.wantBatches("c9 | a | b")
}

func TestWorkOfARolloutGrowsInStepWithItsGroup(t *testing.T) {
	workEach := func(t *testing.T, members int) (reconciles, writes int) {
		s := group(t, "")
		s.Trace = nil
		for i := range members {
			s.Create(fmt.Sprint("app", i), sim.ValuesFrom("shared"), inGroup)
		}
		s.Run(moment)
		s.start()
		before := s.Record
		s.Put("shared", "rollout: 1")
		s.Run(time.Hour)
		expect(s, "triggers", len(s.Triggers), members)
		return (s.Reconciles - before.Reconciles) / members, (s.Patches + s.GroupWrites - before.Patches - before.GroupWrites) / members
	}
	for _, members := range []int{20, 200} {
		t.Run(fmt.Sprint(members), func(t *testing.T) {
			if reconciles, writes := workEach(t, members); reconciles > 30 || writes > 7 {
				t.Errorf("%d reconciles and %d writes for each member", reconciles, writes)
			}
		})
	}
}

func TestFailedPatchDoesNotKeepAMembersPlaceForEver(t *testing.T) {
	s := group(t, "a0 b")
	s.Put("own", good)
	s.change("b", sim.ValuesFrom("shared", "own"))
	s.start()
	s.Weather.PatchFails = 1
	s.Put("own", takesTen)
	s.Run(moment)
	s.Put("shared", "other: 1") // now the canary has a change too, and b must wait for it
	s.Run(moment)
	s.Weather.PatchFails = 0
	s.Run(time.Hour)

	expect(s, "attempts of the canary", s.Attempts("a0"), 2)
	s.wantState("b", decide.StateCurrent)
}
