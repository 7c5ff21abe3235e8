package engine_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	sim "github.com/values-watcher/values-watcher/test/simulation"
)

func TestFixGoesAtOnceAfterTenQuickEdits(t *testing.T) {
	s := newStory(t)
	s.deploy("web", good)
	s.start()
	for n := range 12 {
		s.edit("web", fmt.Sprint(failing, "\ntry: ", n))
	}
	s.edit("web", better)

	s.wantWebReady()
}

func TestGraceForAnOptionalSourceSurvivesRestartsAndThenEnds(t *testing.T) {
	for name, whileDown := range map[string]bool{"deleted before a restart": false, "deleted while no watcher ran": true} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t)
			s.Put("db", "password: x")
			s.deploy("web", good, sim.ValuesFrom("web", "db?"))
			if s.start(); whileDown {
				s.Stop()
			}
			s.Delete("db")
			s.Run(time.Second)
			for range 5 {
				s.start()
			}
			s.wantTriggers()
			s.start()
			s.start()

			expect(s, "attempts", s.Attempts("web"), 2)
		})
	}
}

func TestTypoInADependencysOwnSourceDoesNotHoldAFix(t *testing.T) {
	s := chain(t, "db", "web")
	s.start()
	s.edit("web", failing)
	s.Put("db", notYAML)
	s.edit("web", better)

	s.wantWebReady()
}

func TestIncidentIsResolvedWhenItsCauseEndsWithNoUpgrade(t *testing.T) {
	for name, restart := range map[string]bool{"running": false, "restarted": true} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t)
			s.Settings.Forwards = true
			s.deploy("web", good)
			s.start()
			if s.edit("web", notYAML); restart {
				s.Stop()
			}
			if s.edit("web", good); restart {
				s.start()
			}
			s.start()

			s.wantTriggers()
			expect(s, "resolutions", s.count("Resolved"), 1)
			expect(s, "state", s.Release("web").State, "")
		})
	}
}

func TestIncidentIsNotResolvedWhileFluxHasAFailureOfItsOwn(t *testing.T) {
	s := newStory(t)
	s.deploy("web", good)
	s.start()
	s.edit("web", failing)
	s.edit("web", notYAML)
	s.edit("web", failing)
	s.Run(time.Hour)

	s.wantState("web", decide.StateStalled)
	expect(s, "resolutions", s.count("Resolved"), 0)
}
