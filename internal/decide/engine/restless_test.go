package engine_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
	sim "github.com/values-watcher/values-watcher/test/simulation"
)

func TestCanaryWithABusySourceStillBarsAChangeThatItGaveUp(t *testing.T) {
	s := copies(t, soaksFive)
	s.Settings.FlapInterval = 0
	s.start()
	s.edit("canary", better+"\ntick: 0")
	for tick := range 40 {
		s.edit("canary", fmt.Sprint(good, "\ntick: ", tick+1))
	}
	s.Put("cart", better) // its copy comes late
	s.Run(time.Hour)

	s.wantUpgrades(0, 0)
	s.wantState("cart", decide.StateHalted)
}

func TestSoakEndsBehindADependencyWhoseSourceNeverRests(t *testing.T) {
	s := copies(t, soaksFive)
	s.deploy("db", good)
	s.change("canary", sim.DependsOn("db"))
	for tick := range 200 {
		if tick == 30 {
			s.putInAll(better)
		}
		s.Put("db", fmt.Sprint("rollout: 20\ntick: ", tick))
		s.Run(10 * time.Second)
	}

	s.wantUpgrades(1, 1)
}
