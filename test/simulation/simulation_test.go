package simulation

import (
	"flag"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/values-watcher/values-watcher/internal/flux/release"
)

var (
	schedules = flag.Uint64("schedules", 3000, "how many random schedules to run")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first schedule")
)

// A long run goes on after a failure, and names the further seeds.
func TestWatcherKeepsItsPromisesWhateverHappens(t *testing.T) {
	const maxFailures = 50
	defer debug.SetGCPercent(debug.SetGCPercent(1000)) // the heap is tiny, so collections would take a third of the time
	var next, failed atomic.Uint64
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for n := next.Add(1) - 1; n < *schedules && failed.Load() < maxFailures; n = next.Add(1) - 1 {
				seed := *firstSeed + n
				switch violations := Play(seed, nil, nil).Violations(); {
				case len(violations) == 0:
				case failed.Add(1) == 1:
					t.Error(report(seed))
				default:
					t.Errorf("seed %d: %s", seed, violations[0])
				}
			}
		})
	}
	workers.Wait()
}

// Long runs have found a fault with each of these.
func TestSchedulesThatOnceFailed(t *testing.T) {
	for _, seed := range []uint64{153272, 157397, 256408, 455749, 571469, 805807, 831999, 897766} {
		if len(Play(seed, nil, nil).Violations()) > 0 {
			t.Error(report(seed))
		}
	}
}

func report(seed uint64) string {
	var trace strings.Builder
	violations := Play(seed, &trace, nil).Violations()
	return fmt.Sprintf("seed %d:\n%s\n%s\nreplay with: go test ./test/simulation -run Promises -seed=%d -schedules=1",
		seed, &trace, strings.Join(violations, "\n"), seed)
}

func TestASeedReplaysTheSameTrace(t *testing.T) {
	for seed := range uint64(30) {
		if first, second := report(seed), report(seed); first != second {
			t.Fatalf("first:\n%s\nsecond:\n%s", first, second)
		}
	}
}

// Each case spoils the watcher's patches as a broken rule would.
func TestSimulationCatchesABrokenWatcher(t *testing.T) {
	for violation, spoil := range map[string]func(release.Annotations){
		"has not had its final values attempted": func(c release.Annotations) { delete(c, release.RequestedAt) },
		"was forced, and no rule allows it":      func(c release.Annotations) { c[release.ForceAt] = c[release.RequestedAt] },
		"had an outstanding force dropped":       func(c release.Annotations) { delete(c, release.ForceAt) },
		"had a reset started or dropped":         func(c release.Annotations) { c[release.ResetAt] = c[release.RequestedAt] },
		"not ours to write":                      func(c release.Annotations) { c["other"] = new("x") },
	} {
		t.Run(violation, func(t *testing.T) {
			for seed := range uint64(2000) {
				found := Play(seed, nil, func(w *World) { w.Admit = spoil }).Violations()
				if slices.ContainsFunc(found, func(v string) bool { return strings.Contains(v, violation) }) {
					return
				}
			}
			t.Error("no schedule showed it")
		})
	}
}
