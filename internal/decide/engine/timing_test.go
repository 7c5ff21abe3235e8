package engine_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	sim "github.com/values-watcher/values-watcher/test/simulation"
)

func TestEditsASecondApartAreOneTriggerAfterTheDebounce(t *testing.T) {
	s := newStory(t)
	s.Put("shared", "s: 0")
	s.deploy("web", good, sim.ValuesFrom("shared", "web"))
	s.start()
	s.Put("shared", "s: 1")
	s.Run(time.Second)
	s.wantState("web", decide.StateWaiting)
	last := s.Elapsed()
	s.edit("web", better)

	s.wantTriggers("web request changed")
	s.wantTriggerAt(0, last+2*time.Second)
	s.wantEvent("ReconcileRequested", "ConfigMap/shared key values.yaml, ConfigMap/web key values.yaml changed")
	expect(s, "attempts", s.Attempts("web"), 2)
}

func TestSteadyEditsDelayATriggerByFiveDebouncesAtMost(t *testing.T) {
	s := newStory(t)
	s.deploy("web", good)
	s.start()
	first := s.Elapsed()
	for i := range 14 {
		s.Put("web", fmt.Sprintf("v: %d", i+1))
		s.Run(900 * time.Millisecond)
	}
	last := s.Elapsed() - 900*time.Millisecond
	s.Run(moment)

	s.wantTriggers("web request changed", "web request changed")
	s.wantTriggerAt(0, first+10*time.Second)
	s.wantTriggerAt(1, last+2*time.Second)
}

func TestReleaseCanSetItsOwnDebounce(t *testing.T) {
	for _, debounce := range []time.Duration{0, 20 * time.Second} {
		t.Run(debounce.String(), func(t *testing.T) {
			s := newStory(t)
			s.deploy("web", good, sim.Annotate(release.DebounceAnnotation, debounce.String()))
			s.start()
			at, reads := s.Elapsed(), s.Reads
			s.Put("web", better)
			s.Run(time.Minute)

			s.wantTriggers("web request changed")
			s.wantTriggerAt(0, at+debounce)
			expect(s, "reads", s.Reads-reads, 1)
			expect(s, "patches", s.Patches, 1)
		})
	}
}

func TestEditThatIsUndoneWithinTheDebounceTriggersNothing(t *testing.T) {
	s := newStory(t)
	s.deploy("web", good)
	s.start()
	s.Put("web", better)
	s.Run(time.Second)
	s.edit("web", good)

	s.wantTriggers()
	s.wantState("web", decide.StateCurrent)
}

func TestSourceThatReturnsWithinTheGraceTriggersNothing(t *testing.T) {
	for _, from := range []string{"extra", "extra?"} {
		t.Run(from, func(t *testing.T) {
			s := newStory(t)
			s.Put("extra", "e: 1")
			s.deploy("web", good, sim.ValuesFrom("web", from))
			s.start()
			s.Delete("extra")
			s.Run(29 * time.Second)
			s.wantState("web", decide.StateWaiting)
			s.Put("extra", "e: 1")
			s.Run(time.Hour)

			s.wantTriggers()
			s.wantWarnings()
		})
	}
}

func TestOptionalSourceThatStaysAwayIsDeliveredAfterTheGrace(t *testing.T) {
	s := newStory(t)
	s.Put("extra", "e: 1")
	s.deploy("web", good, sim.ValuesFrom("web", "extra?"))
	s.start()
	at := s.Elapsed()
	s.Delete("extra")
	s.Run(time.Hour)

	s.wantTriggers("web request changed")
	s.wantTriggerAt(0, at+30*time.Second)
}

func TestReleaseIsSparedFluxsBackOffEachTimeItsSourceReturns(t *testing.T) {
	s := newStory(t)
	s.deploy("web", good)
	s.start()
	for range 2 {
		s.Delete("web")
		s.Reconcile("web")
		s.Run(10 * time.Minute)
		s.wantState("web", decide.StateBlocked)
		s.edit("web", good)
		s.wantWebReady()
	}
	s.wantTriggers("web request unblocked", "web request unblocked")
	s.wantWarnings("SourceMissing", "SourceMissing")
}

func TestFlappingSourceIsThrottledAndItsLastValueDelivered(t *testing.T) {
	s := newStory(t)
	s.Settings.FlapBurst, s.Settings.Debounce = 3, 0
	s.deploy("web", good)
	s.start()
	first := s.Elapsed()
	for i := range 30 {
		s.Writer = []string{"operator-a", "operator-b"}[i%2]
		s.edit("web", fmt.Sprintf("v: %d", i+1))
	}
	s.wantState("web", decide.StateThrottled)
	s.Run(time.Hour)

	expect(s, "triggers", len(s.Triggers), 6)
	for n := 1; n <= 3; n++ {
		s.wantTriggerAt(2+n, first+time.Duration(n)*time.Minute)
	}
	s.wantWarnings("Throttled")
	s.wantEvent("Throttled", "ConfigMap/web", "operator-a, operator-b")
	s.wantState("web", decide.StateCurrent)
}

func TestFlappingIsReportedAgainAfterACalm(t *testing.T) {
	s := newStory(t)
	s.Settings.FlapBurst = 1
	s.deploy("web", good)
	s.start()
	for _, values := range [][]string{{better, best}, {good, better}} {
		s.edit("web", values[0])
		s.edit("web", values[1])
		s.Run(time.Hour)
	}
	s.wantWarnings("Throttled", "Throttled")
}

func TestBurstOfZeroStillDeliversOnceAnInterval(t *testing.T) {
	s := newStory(t)
	s.Settings.FlapBurst = 0
	s.deploy("web", good)
	s.start()
	s.edit("web", better)
	s.edit("web", best)
	s.Run(time.Hour)

	s.wantTriggers("web request changed", "web request changed")
	s.wantTriggerAt(1, s.Triggers[0].At+time.Minute-time.Millisecond)
}

func TestFlapIntervalOfZeroThrottlesNothing(t *testing.T) {
	s := newStory(t)
	s.Settings.FlapInterval = 0
	s.deploy("web", good)
	s.start()
	for i := range 20 {
		s.edit("web", fmt.Sprintf("v: %d", i+1))
	}
	expect(s, "triggers", len(s.Triggers), 20)
}

func TestLargeValuesAreMergedApartAndStillCompared(t *testing.T) {
	s := newStory(t)
	large := "blob: " + strings.Repeat("x", 100<<10) + "\n"
	s.deploy("web", large+good)
	s.start()
	s.edit("web", large+good+" # a note")
	s.wantTriggers()
	s.edit("web", large+better)
	s.wantTriggers("web request changed")
}

func TestValuesThatChangeWhileTheyAreMergedAreStillOneTrigger(t *testing.T) {
	s := newStory(t)
	large := "blob: " + strings.Repeat("x", 100<<10) + "\n"
	s.deploy("web", large+good)
	s.start()
	s.NoFlux, s.Weather.Queue = true, 100*time.Millisecond
	s.Put("web", large+better)
	s.Run(2350 * time.Millisecond) // the debounce is over, and the merge is in its queue
	s.Put("web", large+best)
	s.Run(time.Minute)

	s.wantTriggers("web request changed")
}

func TestSlowMergeOfValuesThatWereRevertedTriggersNothing(t *testing.T) {
	s := newStory(t)
	s.deploy("web", good)
	s.start()
	s.Put("web", better)
	s.Run(time.Second)
	finish := s.Engine().BeginMerge(s.Release("web").Key)
	s.edit("web", good)
	finish()
	s.Run(time.Hour)

	s.wantTriggers()
}

func TestSourceThatChangesFasterThanItIsMergedStillTriggers(t *testing.T) {
	s := newStory(t)
	s.Settings.Debounce = 0
	large := "blob: " + strings.Repeat("x", 100<<10) + "\n"
	s.deploy("web", large+good)
	s.start()
	s.NoFlux, s.Weather.Queue = true, 100*time.Millisecond
	for i := range 20 {
		s.Put("web", fmt.Sprintf("%sv: %d", large, i+1))
		s.Run(50 * time.Millisecond)
	}
	expect(s, "it has triggered", len(s.Triggers) > 0, true)
}
