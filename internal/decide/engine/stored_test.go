package engine_test

import (
	"strings"
	"testing"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	sim "github.com/values-watcher/values-watcher/test/simulation"
)

// wantRetryAfter checks a retry's distance from the last one, which jitter may stretch by a tenth.
func (s *story) wantRetryAfter(n int, from, delay time.Duration) {
	s.t.Helper()
	if got := s.Triggers[n].At - from; got < delay || got > delay+delay/10+2*moment {
		s.t.Errorf("retry %d came after %s, want %s", n+1, got, delay)
	}
}

func TestRetriesDoubleAndEndWhateverTheRestarts(t *testing.T) {
	for name, restartEvery := range map[string]time.Duration{"no restart": 6 * time.Hour, "restarts": 6 * time.Minute} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t)
			s.deploy("web", failing, retries("3"))
			started := s.Elapsed()
			for s.Elapsed() < 6*time.Hour {
				s.Start()
				s.Run(restartEvery)
			}

			s.wantTriggers("web force retry", "web force retry", "web force retry")
			s.wantRetryAfter(0, started, 5*time.Minute)
			s.wantRetryAfter(1, s.Triggers[0].At, 10*time.Minute)
			s.wantRetryAfter(2, s.Triggers[1].At, 20*time.Minute)
			expect(s, "patches", s.Patches, 3)
			s.wantEvent("UpgradeForced", "retry 3 of 3")
			s.wantState("web", decide.StateStalled)
			once := map[string]bool{}
			for _, event := range s.Events[3:] {
				once[event.Reason+" "+event.Once] = event.Once != ""
			}
			expect(s, "names of the closing warning", len(once), 1)
			expect(s, "it can be told after a restart", once["RetriesExhausted "+s.Events[3].Once], true)
		})
	}
}

func TestRetryRecoversFromAnOutageAndLeavesNoState(t *testing.T) {
	s := newStory(t)
	s.Settings.StalledRetries, s.Outage = 3, true
	s.deploy("web", good)
	s.start()
	s.Run(6 * time.Minute)
	s.Outage = false
	s.Run(time.Hour)

	s.wantTriggers("web force retry", "web force retry")
	s.wantOutcomes(decide.OutcomeFailed, decide.OutcomeRecovered)
	expect(s, "state", s.Release("web").State, "")
}

func TestNewValuesGetRetriesOfTheirOwn(t *testing.T) {
	s := newStory(t)
	s.deploy("web", failing, retries("1"))
	s.start()
	s.Run(time.Hour)
	s.Put("web", failing+"\n"+better)
	s.Run(time.Hour)

	s.wantTriggers("web force retry", "web request changed", "web force retry")
	s.wantWarnings("RetriesExhausted", "RetriesExhausted")
}

func TestValuesThatStalledDuringAGapInTheWatchWaitTheWholeInterval(t *testing.T) {
	s := newStory(t)
	s.FluxWatches = true
	s.deploy("web", failing, retries("1"))
	s.start()
	s.Run(4 * time.Minute)
	s.CutWatches()
	s.edit("web", failing+"\n"+better)
	stalled := s.Elapsed()
	s.Relist()
	s.Run(time.Hour)

	s.wantTriggers("web force retry")
	s.wantRetryAfter(0, stalled, 5*time.Minute)
}

func TestReleaseThatIsStalledBesideReconciliationInProgressIsRetried(t *testing.T) {
	s := newStory(t)
	s.deploy("web", failing, retries("1"))
	s.Delete("web")
	s.change("web", sim.Annotate(release.RequestedAt, "first"))
	s.Put("web", failing)
	s.change("web", sim.Annotate(release.RequestedAt, "second"))
	expect(s, "Ready", s.Release("web").Status.Ready.Status, "Unknown")
	s.start()
	s.Run(time.Hour)

	s.wantTriggers("web force retry")
}

func TestReleaseThatMayNotBeForcedIsNotRetried(t *testing.T) {
	s := newStory(t)
	s.Settings.StalledRetries = 2
	s.deploy("gentle", failing, neverForce)
	s.deploy("fragile", failing, uninstalls, alwaysForce)
	s.deploy("none", failing, retries("0"))
	s.start()
	s.Run(time.Hour)

	s.wantTriggers()
	s.wantWarnings("ForceRefused")
}

func TestUnreadableStateIsReportedOnceAndLeftAlone(t *testing.T) {
	for state, cause := range map[string]string{"{": "not JSON", `{"version":2,"retry":[]}`: "later values-watcher"} {
		t.Run(cause, func(t *testing.T) {
			s := newStory(t)
			s.Put("ca", "one")
			s.deploy("web", failing, retries("1"), alsoWatch, sim.Annotate(release.StateAnnotation, state))
			s.start()
			s.Run(time.Hour)
			expect(s, "patches", s.Patches, 0)
			s.Put("ca", "two")
			s.Run(time.Hour)

			s.wantTriggers("web force changed")
			s.wantWarnings("BadSetting")
			s.wantEvent("BadSetting", release.StateAnnotation, cause)
			expect(s, "state", s.Release("web").State, state)

			s.Change("web", sim.Annotate(release.StateAnnotation, ""))
			s.Run(time.Hour)
			s.wantTriggers("web force changed", "web force retry")
		})
	}
}

func TestToolThatStripsOrPinsOurStateStartsNoLoop(t *testing.T) {
	for name, pinned := range map[string]string{"strips": "", "pins": `{"version":1,"lookups":{"ConfigMap/ca":"00"}}`} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t)
			s.Put("ca", "one")
			s.deploy("web", failing, retries("2"), alsoWatch)
			s.start()
			for range 200 {
				s.Change("web", sim.Annotate(release.StateAnnotation, pinned))
				s.Run(time.Minute)
			}

			s.wantTriggers("web force retry", "web force retry")
			if s.Patches > 6 { // each new state, and that once more
				t.Errorf("%d patches", s.Patches)
			}
		})
	}
}

func TestWebhookThatUndoesOurPatchesStartsNoLoop(t *testing.T) {
	s := newStory(t)
	s.Admit = func(changes release.Annotations) { clear(changes) }
	s.Put("ca", "one")
	s.deploy("web", good, alsoWatch)
	s.start()
	s.edit("web", better)
	for range 20 {
		s.CutWatches()
		s.Relist()
		s.Run(time.Minute)
	}

	s.wantTriggers("web request changed", "web request missed", "web request missed")
	s.wantState("web", decide.StateUnconfirmed)
	s.wantWarnings("Unconfirmed")
}

func TestAlsoWatchForcesForAChangeAndNotForOptingIn(t *testing.T) {
	s := newStory(t)
	s.Put("ca", "one")
	s.deploy("web", good)
	s.start()
	s.change("web", alsoWatch)
	s.wantTriggers()
	s.edit("ca", "two")

	s.wantTriggers("web force changed")
	expect(s, "patches: the baseline, the force, and that it is deployed", s.Patches, 3)
	s.change("web", sim.Annotate(release.AlsoWatchAnnotation, ""))
	expect(s, "state", s.Release("web").State, "")
}

func TestAlsoWatchFindsAChangeMadeWhileTheWatcherWasDown(t *testing.T) {
	s := newStory(t)
	s.Put("ca", "one")
	s.deploy("web", good, alsoWatch)
	s.start()
	s.Stop()
	s.Put("ca", "two")
	s.start()
	s.start()

	s.wantTriggers("web force changed")
	expect(s, "patches: the baseline, the force, and that it is deployed", s.Patches, 3)
}

func TestAlsoWatchSourceThatIsRecreatedTheSameIsNoChange(t *testing.T) {
	s := newStory(t)
	s.Put("ca", "one")
	s.deploy("web", good, alsoWatch)
	s.start()
	s.Delete("ca")
	s.Run(moment)
	s.edit("ca", "one")
	s.start()

	s.wantTriggers()
}

func TestAlsoWatchAddedToASuspendedReleaseIsDeliveredOnResume(t *testing.T) {
	s := newStory(t)
	s.Put("ca", "one")
	s.deploy("web", good)
	s.start()
	s.change("web", sim.Suspend(true), alsoWatch)
	s.edit("ca", "two")
	expect(s, "patches", s.Patches, 0)
	s.change("web", sim.Suspend(false))

	s.wantTriggers("web force changed")
}

func TestMistypedAlsoWatchLosesNoChange(t *testing.T) {
	s := newStory(t)
	s.Put("ca", "one")
	s.deploy("web", good, alsoWatch)
	s.start()
	s.change("web", sim.Annotate(release.AlsoWatchAnnotation, "ConfigMap ca"))
	s.change("web", alsoWatch)
	s.wantTriggers()
	s.Change("web", sim.Annotate(release.AlsoWatchAnnotation, "ConfigMap/ca, oops"))
	expect(s, "the state is kept", strings.Contains(s.Release("web").State, "ConfigMap/ca"), true)
	s.edit("ca", "two")
	s.change("web", alsoWatch)

	s.wantTriggers("web force changed")
}

func TestRetryIsCountedEvenIfItsReplyIsLostAndItsTokenReplaced(t *testing.T) {
	for name, cut := range map[string]bool{"seen by the watch": false, "during a gap in the watch": true} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t)
			s.deploy("web", failing, retries("1"))
			s.start()
			if s.Weather.ReplyLost, s.Weather.Reply = 1, 10*time.Second; cut {
				s.CutWatches()
			}
			s.Admit = func(release.Annotations) {
				s.After(time.Second, func() {
					s.Change("web", sim.Annotate(release.RequestedAt, "mine", release.ForceAt, "an old one"))
				})
			}
			s.Run(10 * time.Minute)
			s.Relist()
			s.Run(time.Hour)

			expect(s, "attempts", s.Attempts("web"), 2)
			s.wantTriggers("web force retry")
		})
	}
}
