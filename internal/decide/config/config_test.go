package config

import (
	"strings"
	"testing"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
)

func TestCheckNamesTheFlagThatIsWrong(t *testing.T) {
	for flag, spoil := range map[string]func(*Run){
		"":                                  func(r *Run) { r.EventsAddr, r.LabelSelector = "http://receiver/", "a in (b), !c" },
		"--debounce":                        func(r *Run) { r.Debounce = -time.Second },
		"--missing-grace":                   func(r *Run) { r.MissingGrace = 721 * time.Hour },
		"--flap-interval":                   func(r *Run) { r.FlapInterval = -1 },
		"--dependency-wait":                 func(r *Run) { r.DependencyWait = -1 },
		"--revision-wait":                   func(r *Run) { r.RevisionWait = -1 },
		"--rollout-parallel":                func(r *Run) { r.RolloutParallel = 0 },
		"--stalled-retry-interval":          func(r *Run) { r.StalledRetryInterval = 0 },
		"--flap-burst":                      func(r *Run) { r.FlapBurst = -1 },
		"--stalled-retries":                 func(r *Run) { r.StalledRetries = -1 },
		"--concurrent":                      func(r *Run) { r.Concurrent = 0 },
		"--watch-namespaces:":               func(r *Run) { r.Namespaces = []string{"apps", ""} }, // "" would be all of them
		"--watch-label-selector":            func(r *Run) { r.LabelSelector = "a=(" },
		"--events-addr":                     func(r *Run) { r.EventsAddr = "receiver:80" },
		"--leader-election-retry-period":    func(r *Run) { r.Election.RetryPeriod = 0 },
		"--leader-election-renew-deadline":  func(r *Run) { r.Election.RenewDeadline = time.Second },
		"--leader-election-lease-duration,": func(r *Run) { r.Election.LeaseDuration = 2500 * time.Millisecond },
		"--leader-election-namespace:":      func(r *Run) { r.Election.Namespace = "Flux" },
	} {
		r := Run{
			Settings: decide.Settings{FlapBurst: 1, StalledRetryInterval: time.Second, RolloutParallel: 1}, Concurrent: 1,
			Election: Election{Enabled: true, Namespace: "flux", LeaseDuration: 3 * time.Second, RenewDeadline: 2 * time.Second, RetryPeriod: time.Second},
		}
		spoil(&r)
		named := ""
		if err := r.Check(); err != nil {
			named = strings.Fields(err.Error())[0]
		}
		if named != flag {
			t.Errorf("got an error about %q, want one about %q", named, flag)
		}
	}
}
