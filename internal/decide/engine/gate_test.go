package engine_test

import (
	"testing"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/decide/schedule"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	sim "github.com/values-watcher/values-watcher/test/simulation"
	"github.com/values-watcher/values-watcher/test/standin"
)

// halted starts a story in which a has failed, and b, c and d wait at their gates.
func halted(t *testing.T) *story {
	s := newGatedStory(t).withGroup("a b c d", sim.Interval(15*time.Second))
	s.start()
	s.Put("shared", failing)
	s.Run(45 * time.Second)
	return s
}

func TestGateKeepsFluxsIntervalFromApplyingABadValue(t *testing.T) {
	s := halted(t)
	s.Start()
	s.Run(time.Hour)
	for name, attempts := range map[string]int{"a": 2, "b": 1, "c": 1, "d": 1} {
		expect(s, "attempts of "+name, s.Attempts(name), attempts)
	}
	expect(s, "d is Ready and at rest", s.Release("d").Ready() && s.Release("d").AtRest(), true)
	s.wantState("d", decide.StateHalted)
	s.edit("shared", good)

	for _, name := range []string{"b", "c", "d"} {
		expect(s, name+" is Ready", s.Release(name).Ready(), true)
		expect(s, "attempts of "+name, s.Attempts(name), 1)
	}
}

func TestGateClosesBeforeTheDebounceAndOpensWithTheTrigger(t *testing.T) {
	s := newGatedStory(t).withGroup("a b")
	s.start()
	patches := s.Patches
	s.edit("shared", good+" # a note")
	expect(s, "patches for a comment", s.Patches, patches)
	s.Put("shared", better)
	s.Run(100 * time.Millisecond)
	expect(s, "a is held", s.Release("a").Held, true)
	s.untilTriggers(1)

	expect(s, "a is held", s.Release("a").Held, false)
}

func TestMemberThatIsSuspendedAndResumedDoesNotGetABarredChange(t *testing.T) {
	for name, whileSuspended := range map[string]bool{"edited before": false, "edited while it is suspended": true} {
		t.Run(name, func(t *testing.T) {
			s := newGatedStory(t).withGroup("a b", sim.Interval(15*time.Second))
			s.start()
			s.change("b", sim.Suspend(whileSuspended))
			s.Put("shared", failing)
			s.Run(time.Minute)
			s.change("b", sim.Suspend(true))
			s.change("b", sim.Suspend(false))
			s.Run(time.Hour)

			expect(s, "attempts", s.Attempts("b"), 1)
		})
	}
}

func TestGateIsNeverLeftClosed(t *testing.T) {
	whileDown := func(edit sim.Edit) func(*story) {
		return func(s *story) { s.Stop(); s.Change("d", edit); s.Start() }
	}
	leave := sim.Annotate(release.RolloutAnnotation, "")
	for name, end := range map[string]func(*story){
		"fixed":                 func(s *story) { s.Put("shared", better) },
		"values invalid":        func(s *story) { s.Put("shared", notYAML) },
		"source deleted":        func(s *story) { s.Delete("shared") },
		"source replaced":       func(s *story) { s.Put("other", good); s.Change("d", sim.ValuesFrom("other")) },
		"out of the group":      func(s *story) { s.Change("d", leave) },
		"opted out":             func(s *story) { s.Change("d", sim.Label("disabled")) },
		"unlabelled":            func(s *story) { s.Change("d", sim.Label("")) },
		"unlabelled in a gap":   func(s *story) { s.CutWatches(); s.Change("d", sim.Label("")); s.Relist() },
		"unlabelled while down": whileDown(sim.Label("")),
		"ungrouped while down":  whileDown(leave),
		"reverted while down":   func(s *story) { s.Stop(); s.Put("shared", good); s.Start() },
	} {
		t.Run(name, func(t *testing.T) {
			s := halted(t)
			expect(s, "held before", s.Release("d").Held, true)
			end(s)
			s.Run(time.Minute)

			expect(s, "held", s.Release("d").Held, false)
		})
	}
}

func TestPassByHandLetsAHaltedChangeGoAndNoLaterOne(t *testing.T) {
	for name, running := range map[string]bool{"the watcher runs": true, "the watcher is down": false} {
		t.Run(name, func(t *testing.T) {
			s := halted(t)
			if !running {
				s.Stop()
			}
			s.change("d", passByHand(s, "d"))

			expect(s, "attempts", s.Attempts("d"), 2)
		})
	}
}

func passByHand(s *story, name string) sim.Edit {
	return sim.Annotate(release.HeldAnnotation, "", release.PassAnnotation, s.Release(name).OpenPass().String(), release.RequestedAt, "by-hand")
}

func TestPassByHandEndsWithTheNextEdit(t *testing.T) {
	s := scheduled(t, release.FreezeAnnotation, "true")
	s.edit("web", better)
	s.NoFlux = true
	s.change("web", passByHand(s, "web"))
	expect(s, "held", s.Release("web").Held, false)
	s.edit("web", best)
	s.NoFlux = false
	s.Reconcile("web")
	s.Run(time.Hour)

	expect(s, "attempts", s.Attempts("web"), 1)
}

func TestEditWaitsWhileTheWatcherIsDownAndGoesWhenItIsBack(t *testing.T) {
	s := copies(t)
	s.Stop()
	s.putInAll(better)
	s.Run(time.Hour)
	s.wantUpgrades(0, 0)
	s.Start()
	s.Run(time.Minute)

	s.wantUpgrades(1, 1)
	expect(s, "a pass is left", s.Release("cart").Pass != nil, false)
}

func TestHarmlessSpecGoesDuringAFreezeAndAnyOtherWaits(t *testing.T) {
	s := scheduled(t, release.FreezeAnnotation, "true")
	s.change("web", sim.Interval(time.Minute), sim.Timeouts(time.Hour, 0))
	s.wantWebReady()
	s.change("web", func(hr *standin.HelmRelease) { hr.Spec.ServiceAccountName = "other" })
	s.Run(time.Hour)

	expect(s, "hold", s.Holds["web"], schedule.Freeze)
	expect(s, "the spec is attempted", s.Release("web").AttemptedSpec(), false)
}

func TestForceAtAClosedGateIsNotAnsweredAndGoesWithThePass(t *testing.T) {
	s := scheduled(t, release.FreezeAnnotation, "true")
	s.edit("web", better)
	s.change("web", sim.Annotate(release.RequestedAt, "mine", release.ForceAt, "mine"))
	expect(s, "the request is unanswered", s.Release("web").Unanswered(), true)
	s.edit("web", good)
	s.Run(time.Minute)

	expect(s, "attempts", s.Attempts("web"), 2)
	s.wantWebReady()
}

func TestRevertEndsFluxsBackOffAtTheGate(t *testing.T) {
	s := scheduled(t, release.FreezeAnnotation, "true")
	s.FluxWatches = true
	s.Put("web", better)
	s.Run(time.Hour)
	s.FluxWatches = false
	s.edit("web", good)

	expect(s, "at rest", s.Release("web").AtRest(), true)
	expect(s, "attempts", s.Attempts("web"), 1)
}

func TestAnnotationsThatGitPutsBackBlockNothing(t *testing.T) {
	s := scheduled(t, release.FreezeAnnotation, "true")
	s.edit("web", better)
	exported := sim.Annotate(release.HeldAnnotation, "true", release.PassAnnotation, "1 0 0.0 sha256:00", release.FreezeAnnotation, "false")
	for range 30 {
		s.change("web", exported)
	}
	expect(s, "attempts", s.Attempts("web"), 2)
	s.Put("web", best)
	s.change("web", exported)

	expect(s, "attempts", s.Attempts("web"), 3)
	s.wantWarnings()
}

func TestCanaryThatHasCrashedGetsItsFixWhileTheWatcherIsDown(t *testing.T) {
	s := copies(t, soaksFive)
	s.putInAll(crashes)
	s.Run(5 * time.Minute)
	s.wantState("cart", decide.StateHalted)
	s.Stop()
	s.putInAll(better)
	s.Run(time.Minute)

	expect(s, "attempts of the canary", s.Attempts("canary"), 3)
	s.wantUpgrades(0, 0)
}

func TestFluxThatIgnoresTheGateIsAWarning(t *testing.T) {
	s := scheduled(t, release.FreezeAnnotation, "true")
	s.IgnoresGate = true
	s.Put("web", better)
	s.Run(time.Minute)

	s.wantWarnings("NoGate")
	s.wantEvent("NoGate", "does not hold")
}

func TestSpecThatChangesAtTheGateLosesNoChange(t *testing.T) {
	s := halted(t)
	s.change("d", sim.Remediate(1, ""))
	s.Run(time.Minute)
	expect(s, "attempts", s.Attempts("d"), 1)
	s.Change("b", sim.Suspend(true))
	s.Change("c", sim.Suspend(true))
	s.change("a", sim.Annotate(release.RolloutAnnotation, ""))

	expect(s, "it has had its change", s.Attempts("d") > 1, true)
}

func TestDryRunClosesAndOpensNoGate(t *testing.T) {
	s := halted(t)
	s.Settings.DryRun = true
	s.start()
	patches, reconciles := s.Patches, s.Reconciles
	s.edit("shared", good)
	s.edit("shared", better)

	expect(s, "patches", s.Patches, patches)
	expect(s, "it does not loop", s.Reconciles-reconciles < 200, true)
}

func TestReleaseThatIsFrozenWhileSuspendedResumesUnlessItHasAChange(t *testing.T) {
	for values, resumes := range map[string]bool{good: true, better: false} {
		t.Run(values, func(t *testing.T) {
			s := newGatedStory(t)
			s.deploy("web", good)
			s.start()
			s.change("web", sim.Suspend(true))
			s.edit("web", values)
			s.AnnotateNamespace(sim.Namespace, release.FreezeAnnotation, "true")
			s.change("web", sim.Suspend(false))
			s.Run(time.Hour)

			expect(s, "Ready", s.Release("web").Ready(), resumes)
			expect(s, "attempts", s.Attempts("web"), 1)
		})
	}
}
