package engine_test

import (
	"testing"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	sim "github.com/values-watcher/values-watcher/test/simulation"
)

func TestRevertToAValueThatNoLongerWorksStopsAtOneMember(t *testing.T) {
	s := newGatedStory(t).withGroup("a b c d e f g h", soaksFive)
	s.start()
	s.Put("shared", better)
	s.Run(time.Hour)
	s.Outage, s.Triggers = true, nil
	s.Put("shared", good)
	s.Run(time.Hour)

	s.wantBatches("a")
	s.wantState("h", decide.StateHalted)
}

func TestRevertSkipsSoaksForADayAndOneMemberStillGoesFirst(t *testing.T) {
	const wasWell = takesTen + "\nv: 0"
	for after, want := range map[time.Duration]string{time.Hour: "a | b c", 25 * time.Hour: "a"} {
		t.Run(after.String(), func(t *testing.T) {
			s := newGatedStory(t).withGroup("a b c", soaksFive)
			s.start()
			for _, values := range []string{wasWell, better} {
				s.Put("shared", values)
				s.Run(time.Hour)
			}
			s.Run(after)
			s.Triggers = nil
			s.Put("shared", wasWell)
			s.Run(time.Minute)

			s.wantBatches(want)
		})
	}
}

func TestRevertOfAMemberThatNeverLeftTheOldValueProvesNothing(t *testing.T) {
	const wasWell = takesTen + "\nv: 0"
	s := newGatedStory(t).withGroup("a b c d")
	s.start()
	s.Put("shared", wasWell)
	s.Run(time.Hour)
	s.SetTrouble("d", sim.Refused)
	s.Put("shared", better)
	s.Run(time.Hour)
	s.SetTrouble("d", sim.NoTrouble)
	s.Triggers = nil
	s.Put("shared", wasWell)
	s.Run(time.Hour)

	s.wantBatches("d | a | b c")
}

func TestRevertPassesAWindowAndAFreezeForADay(t *testing.T) {
	for key, value := range map[string]string{release.WindowAnnotation: "Sun 02:00-03:00", release.FreezeAnnotation: "true"} {
		for after, attempts := range map[time.Duration]int{23 * time.Hour: 3, 25 * time.Hour: 2} {
			t.Run(key+after.String(), func(t *testing.T) {
				s := scheduled(t, key, value)
				s.change("web", sim.Interval(time.Hour))
				s.edit("web", crashes)
				s.Approve("web")
				s.Run(after)
				s.start()
				s.edit("web", good)
				expect(s, "attempts", s.Attempts("web"), attempts)
				s.edit("web", crashes) // the revert of a revert is an ordinary change

				expect(s, "attempts", s.Attempts("web"), attempts)
			})
		}
	}
}

func TestRevertedChangeCanBeAppliedAgainThoughSeveralHaveGivenItUp(t *testing.T) {
	s := newGatedStory(t).withGroup("a0 b c", soaksFive)
	s.Run(time.Hour)
	s.start()
	s.Put("shared", better)
	s.Run(7 * time.Minute)
	s.Put("shared", good)
	s.Run(time.Hour)
	s.Put("shared", better)
	s.Run(time.Hour)

	for _, name := range []string{"a0", "b", "c"} {
		expect(s, "attempts of "+name, s.Attempts(name), 4)
	}
}
