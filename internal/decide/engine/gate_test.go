package engine_test

import (
	"testing"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	sim "github.com/values-watcher/values-watcher/test/simulation"
)

// halted starts a story in which a has failed, and b, c and d wait at their gates.
func halted(t *testing.T) *story {
	s := group(t, "a b c d", sim.Gate(true), sim.Interval(15*time.Second))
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
	expect(s, "phase", s.Release("d").Phase(), release.AtGate)
	s.wantState("d", decide.StateHalted)
	s.edit("shared", good)

	for _, name := range []string{"b", "c", "d"} {
		expect(s, name+" is Ready", s.Release(name).Ready(), true)
		expect(s, "attempts of "+name, s.Attempts(name), 1)
	}
}

func TestGateClosesBeforeTheDebounceAndOpensWithTheTrigger(t *testing.T) {
	s := group(t, "a b", sim.Gate(true))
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
			s := group(t, "a b", sim.Gate(true), sim.Interval(15*time.Second))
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

func TestGateThatIsOpenedByHandStaysOpenUntilTheNextChange(t *testing.T) {
	s := halted(t)
	s.NoFlux = true
	s.change("d", sim.Annotate(release.HeldAnnotation, ""))
	expect(s, "held", s.Release("d").Held, false)
	s.edit("shared", better)

	expect(s, "held after the next change", s.Release("d").Held, true)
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
