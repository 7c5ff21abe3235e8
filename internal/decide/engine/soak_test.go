package engine_test

import (
	"testing"
	"time"
)

// soaking is a story whose canary has been in its soak of five minutes for two.
func soaking(t *testing.T) *story {
	s := copies(t, soaksFive)
	s.putInAll(better)
	s.Run(2 * time.Minute)
	return s
}

func TestSoakStandsStillWhileTheCanaryIsScaledToZero(t *testing.T) {
	s := soaking(t)
	s.Scale("canary", 0)
	s.Run(time.Hour)
	s.wantEvent("WaitCycle", "Deployment/canary is scaled to zero; scale it up")

	s.Scale("canary", 1)
	s.Run(2 * time.Minute)
	s.wantUpgrades(0, 0)
	s.Run(2 * time.Minute)
	s.wantUpgrades(1, 1)
}

func TestTimeWithoutAWatcherCountsOnlyIfAPodWasReadyAllAlong(t *testing.T) {
	for name, replaced := range map[string]bool{"the same pod": false, "a new pod": true} {
		t.Run(name, func(t *testing.T) {
			s := soaking(t)
			s.Stop()
			s.Run(time.Hour)
			if replaced {
				s.Scale("canary", 1)
			}
			s.start()
			if replaced {
				s.Run(4 * time.Minute)
				s.wantUpgrades(0, 0)
			}
			s.Run(90 * time.Second)
			s.wantUpgrades(1, 1)
		})
	}
}
