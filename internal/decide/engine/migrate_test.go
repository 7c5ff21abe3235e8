package engine_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/values-watcher/values-watcher/internal/api"
	"github.com/values-watcher/values-watcher/internal/decide/change"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	sim "github.com/values-watcher/values-watcher/test/simulation"
)

// asBefore starts a story as commit 77368b2's simulation would, whose releases named no chart.
func asBefore(t *testing.T) *story {
	s := newGatedStory(t)
	s.HidesChart = true
	return s.withCopies(soaksFive)
}

// storeAs gives the members the annotations that commit 77368b2 has written in the same story. Each line is: STORY RELEASE STATE.
func (s *story) storeAs(story string) {
	lines, err := os.ReadFile("testdata/states-77368b2.txt")
	if err != nil {
		s.t.Fatal(err)
	}
	s.Stop()
	s.SetGroup("shop", nil)
	for line := range strings.Lines(string(lines)) {
		if fields := strings.Fields(line); fields[0] == story {
			s.Change(fields[1], sim.Annotate(release.StateAnnotation, fields[2]))
		}
	}
}

func TestWhatAnEarlierVersionHasStoredIsMigratedWithItsHalts(t *testing.T) {
	for name, react := range map[string]func(*story){
		"failed":   func(*story) {},
		"reverted": func(s *story) { s.Put("canary", good) },
		"deleted":  func(s *story) { s.Remove("canary") },
	} {
		t.Run(name, func(t *testing.T) {
			s := asBefore(t)
			s.putInAll(failing)
			s.Run(time.Minute)
			react(s)
			s.Run(time.Minute)
			s.storeAs(name)
			s.Triggers = nil
			s.start()
			state, _ := release.ParseState(s.Release("cart").State)
			expect(s, "the old field", state.Changes, "")
			s.start()
			s.Run(time.Hour)
			s.wantTriggers()
			expect(s, "phase", s.Group("shop").Status.Phase, api.Halted)
			expect(s, "who halts it", s.Group("shop").Status.HaltedBy, "canary")
			s.putInAll(better)
			s.Run(time.Hour)

			s.wantUpgrades(1, 1)
		})
	}
}

func TestSoakOfAnEarlierVersionGoesOn(t *testing.T) {
	s := asBefore(t)
	s.putInAll(better)
	s.Run(2 * time.Minute)
	s.storeAs("soaking")
	s.start()
	s.Run(2 * time.Minute)
	s.wantUpgrades(0, 0)
	s.Run(70 * time.Second)

	s.wantUpgrades(1, 1)
}

func TestNothingThatIsStoredOpensWithoutTheWatchersKey(t *testing.T) {
	s := copies(t)
	s.change("canary", sim.ValuesFrom(), sim.Inline(`{"v":1}`))
	state, _ := release.ParseState(s.Release("canary").State)
	for name, sealed := range map[string]string{"apps/canary": state.History, "apps/shop": s.Group("shop").Status.Record} {
		var opened any
		expect(s, name+" opens with a key of zeros", change.SealingKey{}.Open(name, sealed, &opened), false)
		expect(s, name+" opens under another name", s.Key.Open("apps/cart", sealed, &opened), false)
		expect(s, name+" opens", s.Key.Open(name, sealed, &opened), true)
	}
}
