package watcher

import (
	"strings"
	"testing"
	"time"

	"github.com/values-watcher/values-watcher/internal/decide"
)

func TestCheckNamesTheFlagThatIsWrong(t *testing.T) {
	for flag, spoil := range map[string]func(*Options){
		"":                                  func(r *Options) { r.EventsAddr, r.LabelSelector = "http://receiver/", "a in (b), !c" },
		"--debounce":                        func(r *Options) { r.Debounce = -time.Second },
		"--missing-grace":                   func(r *Options) { r.MissingGrace = 721 * time.Hour },
		"--flap-interval":                   func(r *Options) { r.FlapInterval = -1 },
		"--dependency-wait":                 func(r *Options) { r.DependencyWait = -1 },
		"--revision-wait":                   func(r *Options) { r.RevisionWait = -1 },
		"--rollout-parallel":                func(r *Options) { r.RolloutParallel = 0 },
		"--stalled-retry-interval":          func(r *Options) { r.StalledRetryInterval = 0 },
		"--flap-burst":                      func(r *Options) { r.FlapBurst = -1 },
		"--stalled-retries":                 func(r *Options) { r.StalledRetries = -1 },
		"--concurrent":                      func(r *Options) { r.Concurrent = 0 },
		"--watch-namespaces:":               func(r *Options) { r.Namespaces = []string{"apps", ""} }, // "" would be all of them
		"--watch-label-selector":            func(r *Options) { r.LabelSelector = "a=(" },
		"--key-secret:":                     func(r *Options) { r.KeySecret = "Key" },
		"--events-addr":                     func(r *Options) { r.EventsAddr = "receiver:80" },
		"--leader-election-retry-period":    func(r *Options) { r.Election.RetryPeriod = 0 },
		"--leader-election-renew-deadline":  func(r *Options) { r.Election.RenewDeadline = time.Second },
		"--leader-election-lease-duration,": func(r *Options) { r.Election.LeaseDuration = 2500 * time.Millisecond },
		"--leader-election-namespace:":      func(r *Options) { r.Election.Namespace = "Flux" },
	} {
		r := Options{
			Settings: decide.Settings{FlapBurst: 1, StalledRetryInterval: time.Second, RolloutParallel: 1}, Concurrent: 1, KeySecret: "key",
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
